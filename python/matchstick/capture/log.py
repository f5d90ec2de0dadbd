"""The run folder of a watched process: its events, its data, its state, and the watcher that outlives it."""

import contextlib
import itertools
import json
import os
import resource
import shutil
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from matchstick import probe, secrecy
from matchstick.command import ENGINE, NATIVE, engine_environment
from matchstick.internals import gpus
from matchstick.record.surroundings import current_environment

FORMAT = 1


def is_interactive() -> bool:
    return hasattr(sys, "ps1")  # IPython sets it too.


@dataclass
class Request:
    """What the environment asks of a watched process."""

    start_folder: str
    stderr: int
    after: str = "auto"
    level: int = 2
    suppressed: bool = False
    recompiles: bool = False
    non_finite: bool = False
    performance: bool = False
    check_from: int = 0
    check_every: int = 1
    rerun: dict[str, Any] | None = None  # The orders for one of the runs of --rerun.
    # These two are set by `matchstick run`, which is then this process's parent and takes the watcher's part.
    processes: str = ""
    timeout: float = 0
    disposable: bool = False  # The process may be ended as soon as it has shown a failure.

    def checks(self, step: int) -> bool:
        return self.level == 4 and step >= self.check_from and (step - self.check_from) % self.check_every == 0

    @staticmethod
    def from_environment(start_folder: str, stderr: int) -> "tuple[Request, list[str]]":
        """With a complaint for each variable whose default had to be used."""
        complaints = []

        def choice(name: str, allowed: tuple[str, ...], default: str) -> str:
            value = os.environ.get(name, "").strip().lower() or default
            if value not in allowed:
                complaints.append(f"{name} must be one of {', '.join(allowed)}, not {value!r}. Using {default}.")
            return value if value in allowed else default

        def number(name: str, least: int) -> int:
            value = os.environ.get(name, "").strip() or str(least)
            if not value.isdecimal() or int(value) < least:
                complaints.append(f"{name} must be a whole number of at least {least}, not {value!r}. Using {least}.")
            return max(int(value), least) if value.isdecimal() else least

        request = Request(
            start_folder,
            stderr,
            after=choice("REPRO_AFTER", ("auto", "dynamo", "aot"), "auto"),
            level=int(choice("REPRO_LEVEL", ("1", "2", "3", "4"), "2")),
            suppressed=choice("REPRO_SUPPRESSED", ("0", "1"), "0") == "1",
            recompiles=choice("REPRO_RECOMPILES", ("0", "1"), "0") == "1",
            non_finite=choice("REPRO_NON_FINITE", ("0", "1"), "0") == "1",
            performance=choice("REPRO_PERFORMANCE", ("0", "1"), "0") == "1",
            check_from=number("REPRO_CHECK_FROM", 0),
            check_every=number("REPRO_CHECK_EVERY", 1),
            rerun=json.loads(os.environ.get("MATCHSTICK_RERUN") or "null"),
            processes=os.environ.get("MATCHSTICK_PROCESSES", ""),
            timeout=float(os.environ.get("MATCHSTICK_TIMEOUT", 0)),
            disposable=bool(os.environ.get("MATCHSTICK_PROCESSES")),
        )
        return request, complaints


class Log:
    def __init__(self, request: Request, on_crash: Callable[[int], None]) -> None:
        rank = f"_rank{os.environ['RANK']}" if os.environ.get("RANK", "").isdigit() else ""
        debug = os.path.join(request.start_folder, os.environ.get("TORCH_COMPILE_DEBUG_DIR", ""), "matchstick_debug")
        root = Path(request.processes or debug)
        self.folder = _new_folder(root, f"run_{time.strftime('%Y%m%d_%H%M%S')}{rank}_{os.getpid()}")
        self.data = self.folder / "data"
        self.supervised = bool(request.processes)
        self._ids = itertools.count(1)
        self._watcher = -1
        try:
            self.data.mkdir()
            shutil.copyfile(NATIVE / "launcher.txt", self.folder / "minifier_launcher.py")
            limit = max(resource.getrlimit(resource.RLIMIT_DATA)[0], 0) or gpus.requested_limit()
            process = {"after": request.after, "level": request.level, "torch": str(torch.__version__)}
            self.add("process", **process, memory_limit=limit, environment=current_environment())
            with open(self.folder / "state", "w+b") as state:
                probe.watch(on_crash, state.fileno(), -1 if self.supervised else self._start_watcher(request.stderr))
        except OSError:
            self.abandon()
            raise

    def _start_watcher(self, stderr: int) -> int:
        ours, theirs = socket.socketpair()
        with theirs:
            streams = enumerate((theirs.fileno(), stderr, stderr))
            actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in streams]
            command = ["matchstick", "__watch", str(self.folder)]
            os.posix_spawn(ENGINE, command, engine_environment(), file_actions=actions)
        # The socket must outlive Python's own shutdown, since the exit status is known only after it.
        self._watcher = ours.detach()
        return self._watcher

    def next_id(self) -> int:
        return next(self._ids)

    def add(self, event: str, **fields: Any) -> None:
        line = secrecy.json_line({"format": FORMAT, "event": event, **fields})
        with open(self.folder / "events.jsonl", "ab") as events:
            events.write(line)

    def leave_to_parent(self) -> None:
        """In a fork, which must not keep the watcher waiting."""
        with contextlib.suppress(OSError):
            os.close(self._watcher)

    def abandon(self) -> None:
        """After a write has failed. An empty folder tells `matchstick run` so."""
        probe.detach()
        shutil.rmtree(self.data, ignore_errors=True)
        for name in ("events.jsonl", "collectives.json", "state", "minifier_launcher.py"):
            with contextlib.suppress(OSError):
                (self.folder / name).unlink()
        if not self.supervised:
            with contextlib.suppress(OSError):
                self.folder.rmdir()
                self.folder.parent.rmdir()


def _new_folder(root: Path, name: str) -> Path:
    for attempt in itertools.count():
        folder = root / (f"{name}_{attempt}" if attempt else name)
        with contextlib.suppress(FileExistsError) if root.is_dir() else contextlib.nullcontext():
            folder.mkdir(parents=True)
            break
    return folder
