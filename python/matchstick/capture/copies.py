"""Runs the user's code again, where it can change nothing that the program sees: in a fork, or else with an undo."""

import contextlib
import os
import pickle
import random
import signal
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from matchstick.accuracy import effects
from matchstick.accuracy.undo import Undo
from matchstick.internals import autograd, configs, distributed

Result = TypeVar("Result")

LIMIT_SECONDS = 1800
COLLECTIVE_SECONDS = 60  # A fork that calls a collective waits for ever.


def inside() -> bool:
    return effects.guarded()


def can_fork() -> bool:
    return not torch.cuda.is_initialized() and autograd.can_run_in_a_fork(fork)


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


def _isolate(reply: int) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {reply, nothing}:
        os.dup2(nothing, descriptor)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(COLLECTIVE_SECONDS if distributed.is_started() else LIMIT_SECONDS)


def runner(data: Path, *roots: Any) -> Callable[[Callable[[], Any]], Any]:
    """What it runs gives None if it fails or has effects. `roots` are the objects that such code starts from."""
    if can_fork():
        return lambda function: _run_in_copy(function, data)

    def run_in_place(function: Callable[[], Any]) -> Any:
        try:
            return Undo({"roots": roots}, str(data)).attempt(function).result
        except effects.SideEffect:
            return None

    return run_in_place


def _run_in_copy(function: Callable[[], Result], data: Path) -> Result | None:
    """None if the copy died, or tried to write anywhere but in `data` and the compiler's cache."""
    state = random.getstate()
    answers, reply = os.pipe()

    def send_result() -> None:
        random.setstate(state)
        _isolate(reply)
        with effects.refused(str(data)):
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
