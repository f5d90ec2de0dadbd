"""Watches a single call for the Python API, as `matchstick run` watches a whole program."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import torch

from matchstick import probe
from matchstick.capture import copies, watch
from matchstick.capture.log import Request


def _watched(program: Callable[[], object], request: Request) -> int:
    torch.compiler.reset()  # What is compiled already would pass no hook.
    with watch.temporarily(request) as current:
        try:
            program()
        except Exception as error:
            traceback.print_exc()
            current.conclude(error)
            return 1
        finally:
            current.finish()
            probe.detach()
            sys.stdout.flush()  # A fork exits without doing so.
            sys.stderr.flush()
        current.reporter.note("fatal", failure=-1)
        return 0


def record(program: Callable[[], object], processes: Path, accuracy: bool) -> int:
    """Leaves a run folder in `processes`, and returns the call's ending as a wait status."""
    processes.mkdir(parents=True)
    forked = copies.can_fork()
    request = Request(".", 2, level=4 if accuracy else 2, processes=str(processes.absolute()), disposable=forked)
    if not forked:
        return _watched(program, request) << 8
    sys.stdout.flush()  # Or the fork would print it again.
    fork = copies.fork(lambda: _watched(program, request))
    try:
        return os.waitpid(fork, 0)[1]
    except KeyboardInterrupt:
        os.kill(fork, signal.SIGKILL)
        os.waitpid(fork, 0)
        raise
