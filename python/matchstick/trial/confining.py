"""Keeps a reduced form of the user's own code from changing their files.

An edit can turn `rmtree(folder / "tmp")` into `rmtree(folder)`. This guards against such accidents, and not attacks.
"""

import builtins
import io
import os
import socket
import sys
import tempfile
import traceback
from typing import Any

from matchstick.internals import configs
from matchstick.places import CHANGES_FILES, REACHES_OUT, STARTS_PROCESSES, WRITING


def _is_pytorchs_doing() -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return "/torch/" in next((file for file in files if "/torch/" in file or file.endswith("repro.py")), "/torch/")


def confine(scratch: str) -> None:
    """What the script opens for writing elsewhere goes nowhere. Any other change outside `scratch` raises."""
    inside = tuple(
        os.path.join(os.path.realpath(folder), "") for folder in (scratch, tempfile.gettempdir(), "/dev/shm")
    )
    real_open = builtins.open

    def is_outside(path: Any, folder: Any = None) -> bool:
        if isinstance(path, int):
            return False
        base = os.readlink(f"/proc/self/fd/{folder}") if isinstance(folder, int) and folder >= 0 else ""
        parent, name = os.path.split(os.path.join(base, os.fsdecode(path)))
        whole = os.path.join(os.path.realpath(parent), name)
        return whole != os.devnull and not os.path.normpath(whole).startswith(inside)

    def refuse(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            wrong = args[2] & WRITING and is_outside(args[0])
        elif event in ("os.rename", "os.link"):
            wrong = is_outside(args[0], args[2]) or is_outside(args[1], args[3])
        elif event in CHANGES_FILES:
            wrong = is_outside(args[event == "os.symlink"], args[-1] if event != "os.truncate" else None)
        else:
            local = event.startswith("socket.") and getattr(args[0], "family", None) == socket.AF_UNIX
            wrong = (event in STARTS_PROCESSES or event in REACHES_OUT) and not local and not _is_pytorchs_doing()
        if wrong:
            raise PermissionError(f"a trial may not reach outside its own folder ({event})")

    def open_or_discard(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return real_open(os.devnull if set(mode) & set("wax") and is_outside(file) else file, mode, *args, **kwargs)

    builtins.open = io.open = open_or_discard
    sys.dont_write_bytecode = True
    sys.addaudithook(refuse)
    configs.redirect_saving(lambda target: os.devnull if is_outside(target) else target)
