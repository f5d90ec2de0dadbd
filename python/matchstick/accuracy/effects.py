"""Keeps a run that the program did not ask for from reaching outside its process, or being seen there."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from matchstick.internals import configs, hooks
from matchstick.places import CHANGES_FILES, REACHES_OUT, STARTS_PROCESSES, WRITING

_WATCHED = {"open", *CHANGES_FILES, *STARTS_PROCESSES, *REACHES_OUT}

_writable: dict[int, tuple[str, ...]] = {}  # By each thread that is guarded.
_hooked = False


class SideEffect(BaseException):
    """Says what the code does that cannot be taken back. Not an Exception, so that its handlers let it through."""


class FirstCallEffect(SideEffect):
    """It is over once the program's own call has had it."""


class Unobservable(SideEffect):
    """A comparison of two whole runs would not see it either."""


def guarded() -> bool:
    return threading.get_ident() in _writable


def _refuse(event: str, args: tuple[Any, ...]) -> None:
    # The hook outlives this module's names, which are None while the interpreter ends.
    if not _writable or event not in _WATCHED or not guarded():
        return
    if event in STARTS_PROCESSES or event in REACHES_OUT:
        raise SideEffect("it starts a program or uses the network")
    writes = event != "open" or (args[2] & WRITING and not isinstance(args[0], int))
    if writes and not str(args[0]).startswith(_writable[threading.get_ident()]):
        raise SideEffect("it writes files")


class _Quiet:
    """Stands in for a standard stream. Other threads still write through it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if guarded() else int(self._stream.write(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _unless_refused(target: str) -> str:
    _refuse("open", (target, "w", os.O_WRONLY))
    return target


def _hook() -> None:
    global _hooked
    _hooked = True
    sys.addaudithook(_refuse)
    configs.redirect_saving(_unless_refused)
    hooks.wrap(logging.Logger, "handle", lambda handle, *record: None if guarded() else handle(*record))


@contextlib.contextmanager
def refused(*writable: str) -> Iterator[None]:
    """The block's thread prints nothing, and may write only under `writable` and to the compiler's cache."""
    if not _hooked:
        _hook()
    thread, before = threading.get_ident(), (sys.stdout, sys.stderr, sys.dont_write_bytecode)
    outer = _writable.get(thread)
    folders = (*writable, *(outer or (os.devnull, configs.cache_folder())))
    sys.stdout, sys.stderr, sys.dont_write_bytecode = _Quiet(sys.stdout), _Quiet(sys.stderr), True
    _writable[thread] = folders
    try:
        yield
    finally:
        sys.stdout, sys.stderr, sys.dont_write_bytecode = before
        del _writable[thread]
        if outer is not None:
            _writable[thread] = outer
