"""Runs the user's code in a fork of the program, where it can change nothing that the program sees."""

import contextlib
import os
import pickle
import random
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import torch

from matchstick.internals import configs, hooks, ops

Result = TypeVar("Result")

LIMIT_SECONDS = 1800
COLLECTIVE_SECONDS = 60  # A fork that calls a collective waits for ever.
_WRITING = os.O_WRONLY | os.O_RDWR
_CHANGES_FILES = {"os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.truncate", "os.link", "os.symlink", "os.chmod"}
_STARTS_PROCESSES = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
_REACHES_OUT = {"socket.connect", "socket.sendto", "os.kill", *_STARTS_PROCESSES}
_inside = False


class SideEffect(BaseException):
    """Not an Exception, so that the user's handlers let it through."""


def inside() -> bool:
    return _inside


def can_fork() -> bool:
    return not torch.cuda.is_initialized()


def fork(work: Callable[[], int | None]) -> int:
    """Starts a fork that does the work, and exits with the status that it returns, or with 1."""
    configs.release_threads()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        process, status = os.fork(), 1
    if process:
        return process
    try:
        status = work() or 0
    finally:
        os._exit(status)


def obstacle() -> str | None:
    """Why a fork cannot be relied on to run any function, if so."""
    if not can_fork():
        return "a process that uses CUDA cannot be forked"
    return "a fork cannot take part in collectives" if ops.process_groups() else None


@contextlib.contextmanager
def _without_side_effects(data: Path) -> Iterator[None]:
    global _inside
    writable = (str(data), os.devnull, configs.cache_folder())

    def refuse(event: str, args: tuple[Any, ...]) -> None:
        writes = event in _CHANGES_FILES or (event == "open" and args[2] & _WRITING and not isinstance(args[0], int))
        if _inside and (event in _REACHES_OUT or (writes and not str(args[0]).startswith(writable))):
            raise SideEffect(event)

    sys.dont_write_bytecode = True
    sys.addaudithook(refuse)
    hooks.before_saving(
        lambda target: refuse("open", (target, "w", os.O_WRONLY)) if isinstance(target, str | Path) else None
    )
    _inside = True
    try:
        yield
    finally:
        _inside = False


def _isolate(reply: int) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {reply, nothing}:
        os.dup2(nothing, descriptor)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(COLLECTIVE_SECONDS if ops.process_groups() else LIMIT_SECONDS)


def run_in_place(function: Callable[[], Result], data: Path) -> Result | None:
    """For a process that cannot be forked and has already failed. It guards files, but not the program's objects."""
    with contextlib.suppress(SideEffect, Exception), _without_side_effects(data), hooks.tracing_stopped():
        return function()
    return None


def run_in_copy(function: Callable[[], Result], data: Path) -> Result | None:
    """None if the copy died, or tried to write anywhere but in `data` and the compiler's cache."""
    state = random.getstate()
    answers, reply = os.pipe()

    def send_result() -> None:
        random.setstate(state)
        _isolate(reply)
        with _without_side_effects(data):
            answer = pickle.dumps(function())
        with os.fdopen(reply, "wb") as stream:
            stream.write(answer)

    copy = fork(send_result)
    os.close(reply)
    with os.fdopen(answers, "rb") as stream:
        answer = stream.read()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(copy, 0)
    result: Result | None = pickle.loads(answer) if answer else None
    return result
