"""The text that the program's own code writes to the files that it opens during a call."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

from matchstick.accuracy import effects
from matchstick.accuracy.reach import is_users
from matchstick.places import WRITING

MOST_BYTES = 1 << 16
_NUMBER = re.compile(rb"-?\d+\.\d+(?:e[-+]?\d+)?")  # Not whole numbers, which are more often times and ids.


class WrittenFiles:
    def __init__(self) -> None:
        self._starts: dict[int, dict[str, int]] = {}  # By thread: where the new text of each file begins.
        sys.addaudithook(self._on_event)

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or not args[2] & WRITING or isinstance(args[0], int) or effects.guarded():
            return
        starts, frame = self._starts.get(threading.get_ident()), sys._getframe(1)
        while frame.f_back is not None and "pathlib" in frame.f_code.co_filename:
            frame = frame.f_back
        if starts is not None and is_users(frame.f_code.co_filename):
            path = os.path.abspath(os.fsdecode(args[0]))
            starts.setdefault(path, os.path.getsize(path) if args[2] & os.O_APPEND and os.path.isfile(path) else 0)

    @contextlib.contextmanager
    def numbers(self) -> Iterator[dict[str, list[float]]]:
        """After the block, the result has the decimal numbers that were written in it, by the name of their file."""
        found: dict[str, list[float]] = {}
        starts = self._starts[threading.get_ident()] = {}
        try:
            yield found
        finally:
            self._starts.pop(threading.get_ident(), None)
            for path in filter(os.path.isfile, starts):
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    file.seek(starts[path])
                    found[os.path.basename(path)] = list(map(float, _NUMBER.findall(file.read(MOST_BYTES))))
