"""Checks that a step such as torch.export gives a model that returns the same as the one that it was given."""

import contextlib
from typing import Any

import torch

from matchstick.accuracy import results
from matchstick.accuracy.draws import same_random_state
from matchstick.accuracy.results import Findings, Incomparable, Results, Variant, cause_of, keyed
from matchstick.accuracy.undo import Run, Undo


class StepCheck:
    """Made before the step. Both models are run on its example, and whatever they change is taken back."""

    def __init__(self, model: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.model, self.args, self.kwargs = model, args, kwargs
        self.undo = Undo({"self": model, **{f"${index}": value for index, value in enumerate(args)}, **kwargs})
        self.reference = self._run(model, contextlib.nullcontext())
        if self.reference.error is not None:
            raise Incomparable(f"its source cannot be run on the example ({cause_of(self.reference.error)})")

    def _run(self, model: Any, variant: Variant) -> Run:
        def outputs() -> Results:
            found = keyed("outputs", model(*self.args, **self.kwargs))
            return {key: value.clone() for key, value in found.items()}

        return self.undo.attempt(outputs, torch.no_grad(), variant)

    def compare(self, made: Any, findings: Findings) -> None:
        def rerun(variant: Variant) -> Results:
            if (run := self._run(self.model, variant)).error is not None:
                raise Incomparable("it fails when it is run again") from run.error
            found: Results = run.result
            return found

        if (run := self._run(made, contextlib.nullcontext())).error is not None:
            findings.raises(None, run.error)
        elif not same_random_state(run.random_state, self.reference.random_state):
            raise Incomparable("it draws other random numbers than its source")
        elif not self.reference.result:
            raise Incomparable("it returns no values")
        else:
            for key in self.reference.result.keys() - run.result.keys():
                findings.diverge(key, "is missing")
            results.compare(run.result, self.reference.result, rerun, findings)
        if findings.divergences and self.undo.asks_if_compiled:
            raise Incomparable("it asks whether it is being exported, and so may differ on purpose")
