"""All that is measured of one graph."""

import contextlib
import gc
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

from matchstick.accuracy.draws import drew_since, random_state, random_state_kept
from matchstick.internals import costs, hooks
from matchstick.performance import kernels
from matchstick.performance.steps import Steps, seconds_queued, time_pairs, wall_clock
from matchstick.places import Json

STEPS_FOR_A_LEAK = 3


def _memory(steps: Steps, function: Callable[..., Any]) -> tuple[int, int]:
    """The peak of a step, and the least that each of a few leaves behind."""
    peaks: list[int] = []
    kept: list[int] = []
    while len(kept) < STEPS_FOR_A_LEAK and all(kept):
        step = steps.prepare(function)
        with costs.allocations() as sizes:
            step()
            if kept:  # Garbage is no leak.
                gc.collect()
        peaks.append(max(itertools.accumulate(sizes, initial=0)))
        kept.append(max(sum(sizes), 0))
    return min(peaks), min(kept)


def measure(steps: Steps) -> Json:
    """The fields of a sample's event. The program's random state and tensors stay as they were."""
    with hooks.without_saved_tensor_hooks(), contextlib.ExitStack() as stack:
        with random_state_kept():
            state = random_state()
            for function in (steps.check.eager, steps.check.compiled):
                steps.prepare(function)()
            draws = drew_since(state)
        if draws:  # Otherwise that would only undo the draws of other threads.
            stack.enter_context(random_state_kept())
        clock = wall_clock
        times = time_pairs(steps, clock, None if torch.cuda.is_initialized() else seconds_queued)
        if busy := times is None:
            stack.enter_context(costs.one_thread())
            times = time_pairs(steps, clock := time.thread_time)
        fields: Json = {"one_thread": busy, "backward": bool(steps.differentiated), **(times or {})}
        fields["regions"] = kernels.regions(steps, clock)
        for side, function in (("eager", steps.check.eager), ("compiled", steps.check.compiled)):
            fields[f"{side}_peak"], fields[f"{side}_kept"] = _memory(steps, function)
        if fields["compiled_peak"] > fields["eager_peak"]:
            fields["buffer"] = kernels.largest_buffer(steps)
        return fields
