"""Measures every compiled call of a script, in the way that the user's program was measured."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from matchstick.accuracy.calls import CallCheck, on_gradients
from matchstick.accuracy.results import Findings
from matchstick.internals import hooks
from matchstick.places import Json


@contextlib.contextmanager
def every_call(outcome: Json) -> Iterator[None]:
    findings = Findings()
    findings.caveats.extend(outcome.get("caveats", []))
    outcome.update(divergences=findings.divergences, caveats=findings.caveats)
    backwards: list[tuple[CallCheck, dict[int, Any]]] = []

    def checking_compile(real_compile: hooks.Around, function: Any, **options: Any) -> Callable[..., Any]:
        compiled = real_compile(function, **options)

        def call(*args: Any) -> Any:
            check, gradients = CallCheck(function, compiled, args), dict[int, Any]()
            outputs = compiled(*args)
            # Only the eager backend is bound to draw the same random numbers.
            check.forward(args, outputs, findings, if_random=options.get("backend") == "eager")
            if not check.random or options.get("backend") == "eager":
                on_gradients(outputs, gradients.update)
            backwards.append((check, gradients))
            return outputs

        return call

    def check_gradients(*_results: Any, **_tolerances: Any) -> None:
        """Stands in for the script's own comparison, which would end a loop of attempts at the first rounding error."""
        while backwards:
            check, gradients = backwards.pop(0)
            if gradients:
                check.backward(gradients, findings)
        if findings.divergences:
            raise AssertionError

    hooks.around_compile(checking_compile)
    torch.testing.assert_close = check_gradients
    try:
        yield
    except AssertionError:
        if not findings.divergences:
            raise
