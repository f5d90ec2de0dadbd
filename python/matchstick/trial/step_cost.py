"""Times a script's compiled step beside that of another script, the yardstick, which has run in the same process."""

import contextlib
import statistics
from collections.abc import Callable
from typing import Any

from matchstick.accuracy.calls import CallCheck, Known
from matchstick.internals import hooks
from matchstick.performance.steps import Steps, wall_clock
from matchstick.places import Json

FEWEST_PAIRS, MOST_PAIRS, SECONDS = 7, 400, 2.0


class StepCost:
    def __init__(self) -> None:
        self._first: CallCheck | None = None  # The first compiled call of the script that is running.
        self._backward = False
        self._yardstick: Steps | None = None
        hooks.around_compile(self._around_compile)
        hooks.around_backward(self._around_backward)

    def _around_compile(self, real_compile: hooks.Around, function: Any, **options: Any) -> Callable[..., Any]:
        compiled = real_compile(function, **options)

        def call(*args: Any) -> Any:
            self._first = self._first or CallCheck(function, compiled, args, Known())
            return compiled(*args)

        return call

    def _around_backward(self, backward: hooks.Around, *args: Any, **kwargs: Any) -> Any:
        self._backward = True
        return backward(*args, **kwargs)

    def _take(self) -> Steps | None:
        """The step has then run, so all of it is compiled."""
        steps = Steps(self._first, None if self._backward else ()) if self._first else None
        if steps is not None:
            steps.prepare(steps.check.compiled)()
        self._first, self._backward = None, False
        return steps

    def run_yardstick(self, script: Callable[[], None]) -> None:
        with contextlib.suppress(Exception):  # There is then nothing to compare with.
            with contextlib.suppress(AssertionError):  # A wrong result takes as long as a right one.
                script()
            self._yardstick = self._take()
        self._first, self._backward = None, False

    def measure(self) -> Json:
        own = self._take()
        if own is None or self._yardstick is None:
            return {}
        pairs: list[list[float]] = []
        while len(pairs) < FEWEST_PAIRS or (len(pairs) < MOST_PAIRS and sum(map(sum, pairs)) < SECONDS):
            pair = [0.0, 0.0]
            for side in (0, 1) if len(pairs) % 2 else (1, 0):
                steps = (self._yardstick, own)[side]
                step, start = steps.prepare(steps.check.compiled), wall_clock()
                step()
                pair[side] = wall_clock() - start
            pairs.append(pair)
        return {
            "yardstick_seconds": statistics.median(before for before, _ in pairs),
            "step_ratio": statistics.median(after / before for before, after in pairs),
        }
