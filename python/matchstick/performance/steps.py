"""A graph's call with its backward, made again on copies; and the clocks that time it."""

import contextlib
import glob
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from matchstick import probe
from matchstick.accuracy.calls import CallCheck
from matchstick.internals import tensors

Clock = Callable[[], float]

BUSY_SHARE = 0.15  # Of the time, spent by our threads in waiting for a core.


@dataclass
class Steps:
    check: CallCheck
    differentiated: Collection[int] | None  # The positions of the outputs that get a gradient. None stands for all.

    def prepare(self, function: Callable[..., Any], between: Callable[[Any], None] | None = None) -> Callable[[], None]:
        """The copies are made now, so that the step is all that is measured. `between` gets the outputs."""
        args, leaves = self.check.copies()

        def step() -> None:
            with self.check.modes():
                outputs = tensors.tree_leaves(function(*args))
            outputs = outputs if self.differentiated is None else [outputs[at] for at in self.differentiated]
            outputs = [each for each in outputs if getattr(each, "requires_grad", False)]
            if between is not None:
                between(outputs)
            if outputs:
                wanted = [leaf for leaf in leaves if leaf is not None]
                torch.autograd.grad(outputs, wanted, list(map(torch.ones_like, outputs)), allow_unused=True)

        return step


def wall_clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_queued() -> float:
    """How long this process's threads have waited for a core, in all."""
    total = 0
    for file in glob.glob("/proc/self/task/*/schedstat"):
        with contextlib.suppress(OSError):  # The thread has ended.
            total += int(Path(file).read_text().split()[1])
    return total / 1e9


def time_pairs(steps: Steps, clock: Clock, queued: Clock | None = None) -> dict[str, list[float]] | None:
    """Times eager and compiled in turn, until the engine's rule is sure. None if `queued` shows a busy machine."""
    times: dict[str, list[float]] = {"eager": [], "compiled": []}
    waited = queued() if queued else 0
    while not probe.timed_enough(times["eager"], times["compiled"], bool(steps.differentiated)):
        for side, function in (("eager", steps.check.eager), ("compiled", steps.check.compiled)):
            step = steps.prepare(function)
            start = clock()
            step()
            times[side].append(clock() - start)
        if queued and queued() - waited > BUSY_SHARE * sum(map(sum, times.values())):
            return None
    return times
