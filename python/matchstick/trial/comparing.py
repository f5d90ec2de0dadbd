"""Measures every compiled call of a script, in the way that the user's program was measured."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch

from matchstick.accuracy import screen
from matchstick.accuracy.calls import Backward, CallCheck, EagerRaises, Known, OtherDraws
from matchstick.accuracy.effects import SideEffect
from matchstick.accuracy.gradients import on_gradients
from matchstick.accuracy.results import Findings, Incomparable, by_position
from matchstick.accuracy.undo import Run
from matchstick.accuracy.whole import WholeCheck, parameter_names
from matchstick.internals import autograd, distributed, dynamo, hooks, randomness, tensors
from matchstick.places import EXPORTING, Json
from matchstick.probe import is_minor


class _Measurer:
    def __init__(self, aspect: str, outcome: Json) -> None:
        self.aspect, self.outcome = aspect, outcome
        self.calls = 0
        self.busy = False
        self.how = autograd.Pass()
        self.after_backward: dict[Any, Callable[[], None]] = {}
        outcome.update(divergences=[], caveats=outcome.get("caveats", []))

    @contextlib.contextmanager
    def measuring(self, name: Any, call: int) -> Iterator[Findings]:
        """A minor difference counts only where it is the very one that is being reduced."""
        findings, self.busy = Findings(name), True
        try:
            yield findings
        except OtherDraws:  # Nothing that a repro could assert.
            findings.divergences.clear()
        except EagerRaises as raised:
            findings.raises(raised.__cause__, None)
        except (Incomparable, SideEffect) as reason:
            findings.caveat(f"a call was not compared: {reason}")
        finally:
            self.busy = False
        wanted = [
            each for each in findings.divergences if each["aspect"] == self.aspect or not is_minor(each["aspect"])
        ]
        self.outcome["divergences"] += [each | {"call": call} for each in wanted]
        self.outcome["caveats"] += [each for each in findings.caveats if each not in self.outcome["caveats"]]

    def graph_call(self, function: Any, compiled: Any, known: Known, *args: Any) -> Any:
        check, how, names = CallCheck(function, compiled, args, known), Backward(), parameter_names(function)
        outputs = compiled(*args)
        check.ended()
        number, self.calls, known.noise = self.calls, self.calls + 1, screen.Noise()
        leaves = tensors.tree_leaves(outputs)

        def name(key: Any) -> str:
            own = names[key[1]] if key[0] in ("inputs", "gradients") and key[1] < len(names) else ""
            return by_position(key) if not own else own if key[0] == "inputs" else f"the gradient of {own}"

        def check_backward() -> None:
            how.observed = [at for at, each in enumerate(leaves) if getattr(each, "retains_grad", False)]
            with self.measuring(name, number) as findings:
                check.backward(how, findings)

        def reach(sent: dict[int, Any]) -> None:
            how.sent |= {at: gradient.detach().clone() for at, gradient in sent.items()}
            how.twice, self.after_backward[check] = self.how.differentiable, check_backward

        with self.measuring(name, number) as findings:
            check.forward((args, outputs), findings, strides=self.aspect == "strides")
        on_gradients(outputs, reach)
        return outputs

    def whole_call(self, function: Any, compiled: Any, known: Known, *args: Any) -> Any:
        number, self.calls, whole = self.calls, self.calls + 1, None
        with self.measuring(by_position, number):
            # The script is confined, so it may write files.
            whole = WholeCheck(dynamo.CompiledCall(function, None, args, {}, False, None), screen.Noise(), (), "")
        if whole is None:
            return compiled(*args)

        def check_backward() -> None:
            with self.measuring(whole.name, number) as findings:
                whole.backward(findings)

        real = Run()
        try:
            real.result = compiled(*args)
        except Exception as error:
            if dynamo.is_compilers(error):
                raise
            real.error = error
        with self.measuring(whole.name, number) as findings:
            whole.forward(real, () if known.same_draws else None, findings)
            for divergence in findings.divergences:
                divergence["raised"] = real.error is not None
            whole.listen(lambda: self.after_backward.update({whole: check_backward}))
        if real.error is not None:
            raise real.error
        return real.result

    def around_backward(self, backward: hooks.Around, *args: Any, **kwargs: Any) -> Any:
        if self.busy or autograd.in_backward() or tensors.has_dispatch_mode():
            return backward(*args, **kwargs)
        self.how = autograd.Pass.of(args)
        result = backward(*args, **kwargs)
        while self.after_backward:
            self.after_backward.pop(next(iter(self.after_backward)))()
        return result


def _compare_runs(outcome: Json) -> None:
    """The script runs the whole program twice, and compares what its compiled calls return."""
    assert_close = torch.testing.assert_close

    def note_difference(*results: Any, **tolerances: Any) -> None:
        try:
            assert_close(*results, **tolerances)
        except (AssertionError, TypeError) as error:
            detail = "the compiled calls return other results than in an uncompiled run"
            outcome["divergences"] = [{"aspect": "program", "detail": detail, "severity": 1e6}] * isinstance(
                error, AssertionError
            )
            raise

    torch.testing.assert_close = note_difference


@contextlib.contextmanager
def every_call(aspect: str, whole: bool, outcome: Json) -> Iterator[None]:
    """`aspect` is what the case looks for. With `whole`, what is compiled is the user's Python, and not a graph."""
    measurer = _Measurer(aspect, outcome)

    def checking_compile(real_compile: hooks.Around, function: Any, **options: Any) -> Callable[..., Any]:
        # An exported program is not meant to repeat what the Python does besides returning.
        exports = getattr(real_compile, "__name__", "") in EXPORTING
        compiled = real_compile(function, **options)
        measure = measurer.whole_call if whole and not exports else measurer.graph_call
        if measurer.busy or dynamo.is_inside_an_op():
            return compiled  # type: ignore[no-any-return]
        known = Known(same_draws=randomness.draws_as_eager(options.get("backend"), options.get("options")))
        known.same_draws |= getattr(real_compile, "__name__", "") == "through_export"
        known.communicates = distributed.has_peers()
        measurer.calls = 0
        return lambda *args: measure(function, compiled, known, *args)

    def stop_if_wrong(*_results: Any, **_tolerances: Any) -> None:
        """Stands in for the script's own comparison, which would end a loop of attempts at the first rounding error."""
        if outcome["divergences"]:
            raise AssertionError

    if aspect == "program":
        _compare_runs(outcome)
    else:
        hooks.around_compile(checking_compile)
        hooks.around_backward(measurer.around_backward)
        torch.testing.assert_close = stop_if_wrong
    try:
        yield
    except Exception as error:
        innermost = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-1]
        scripts_own = isinstance(error, AssertionError) and innermost.f_code.co_name == "<module>"
        if not outcome["divergences"] and not scripts_own:
            raise
