"""Named gates: the optional decisions of a compiler, which `matchstick bisect` turns off one by one.

A backend asks `is_on(name, use)` before each such decision. docs/bisect.md describes the protocol.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matchstick.places import Json

_off: set[str] = set()
_narrowed: dict[str, set[str]] = {}  # Gates that are on only for these uses.
_log: Path | None = None
_seen: set[tuple[str, str]] = set()
_open: list[str] = []


def is_on(name: str, use: str = "") -> bool:
    """Whether to make the decision called `name` here. `use` tells its places apart, and is the same in every run."""
    if is_off(name, use):
        return False
    record(name, use, what=use, remedy=f"import matchstick.gates\nmatchstick.gates.turn_off({name!r})")
    return True


def turn_off(*names: str) -> None:
    """For a workaround: `is_on` answers False for these from now on."""
    _off.update(names)


def is_off(name: str, use: str | None = None) -> bool:
    """Without a use: whether it is off everywhere."""
    if name in _narrowed:
        return use is not None and use not in _narrowed[name]
    return name in _off


def set_switches(switches: Json, log: Path) -> None:
    global _log
    _log = log
    turn_off(*switches.get("off", []))
    _narrowed.update({name: set(uses) for name, uses in switches.get("narrowed", {}).items()})


def _write(entry: Json) -> None:
    """Each line is on disk at once, since the compiler may crash or hang next."""
    if _log is not None:
        with _log.open("a") as log:
            log.write(json.dumps(entry) + "\n")


def record(name: str, use: str, **fields: Any) -> None:
    if _log is not None and (name, use) not in _seen:
        _seen.add((name, use))
        _write({"gate": name, "use": use, "inside": [gate for gate in _open if gate != name], **fields})


@contextlib.contextmanager
def applying(name: str, use: str, **fields: Any) -> Iterator[Json]:
    """Around a use that takes time. The block adds to what is yielded, and sets `idle` if it changed nothing."""
    _write({"gate": name, "use": use, "inside": [gate for gate in _open if gate != name], **fields, "unfinished": True})
    ending: Json = {}
    _open.append(name)
    try:
        yield ending
    finally:
        _open.pop()
    _write({"gate": name, "use": use, "unfinished": False, **ending})


def read_log(log: Path) -> list[Json]:
    """The uses that did something or never ended, in the order in which they began."""
    uses: dict[tuple[str, str], Json] = {}
    for line in log.read_text().splitlines() if log.exists() else []:
        with contextlib.suppress(ValueError):  # The last line may be cut off.
            entry = json.loads(line)
            uses.setdefault((entry["gate"], entry["use"]), {}).update({"idle": False} | entry)
    return [use for use in uses.values() if not use.pop("idle")]
