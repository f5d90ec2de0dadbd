"""Measures a compiled call's results against eager's. The rule that judges them is the engine's."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from matchstick import probe
from matchstick.accuracy import screen
from matchstick.accuracy.draws import drew_since, random_state
from matchstick.accuracy.variants import Float64, Jitter
from matchstick.internals import autograd, configs, subclasses, tensors
from matchstick.places import Json

JITTERED_RUNS = 8
MAX_DIVERGENCES = 20
MAX_TEXT = 120
# Of a larger tensor only its worst elements and an even sample are judged, so that no copy of a weight is held.
WHOLE_ELEMENTS, WORST_ELEMENTS, SAMPLED_ELEMENTS = 1 << 16, 1 << 8, 1 << 15
NOT_DETERMINISTIC = "the program is not deterministic, so whatever varies between its uncompiled runs was excused"
_NOUNS = {"outputs": "output", "strides": "output", "inputs": "argument", "gradients": "the gradient of argument"}
_NOUNS |= {"activations": "the gradient of output", "tangents": "the tangent of output"}

Key = tuple[str, int | str]  # An aspect, and a position among a graph's outputs or arguments, or else an expression.
Results = dict[Key, Any]  # Tensors and facts.
Variant = contextlib.AbstractContextManager[Any]
Sink = Callable[[Key, Any], None]


class Fact(NamedTuple):
    """A result that is no number, and must be the very same."""

    text: str


class Incomparable(Exception):
    """Says why there is no reference to compare with."""


def by_position(key: Key) -> str:
    return f"{_NOUNS[key[0]]} {key[1]}" if isinstance(key[1], int) else key[1]


def cause_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


@dataclass
class Findings:
    name: Callable[[Key], str] = by_position
    divergences: list[Json] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    rounding: bool = False  # Something differed, though not by enough.
    gross: bool = False  # Something differed by far, even if rounding then explained it.
    error: float = 0  # The largest relative one of any whole tensor.

    def caveat(self, text: str) -> None:
        if text not in self.caveats:
            self.caveats.append(text)

    def diverge(self, key: Key, how: str, severity: float = 1e6, **fields: Any) -> None:
        place = {"index": key[1]} if isinstance(key[1], int) else {"expression": key[1]}
        if len(self.divergences) < MAX_DIVERGENCES:
            what = self.name(key)
            found = {"aspect": key[0], "what": what, "detail": f"{what} {how}", "severity": severity}
            self.divergences.append(found | place | fields)

    def raises(self, eager: BaseException | None, compiled: BaseException | None) -> None:
        ours, theirs = ("returns" if each is None else f"raises {cause_of(each)}" for each in (compiled, eager))
        detail = f"the call {ours}, where eager {theirs}"
        self.divergences.append({"aspect": "exception", "what": "the call", "detail": detail, "severity": 1e6})


def as_result(value: Any) -> Any:
    """A tensor for a tensor that has values of its own or for a number, and otherwise None."""
    if isinstance(value, bool | int | float) and (not isinstance(value, int) or abs(value) < 2**63):
        return torch.tensor(value, dtype=torch.int64 if isinstance(value, int) else torch.float64, device="cpu")
    if not isinstance(value := tensors.local(value), torch.Tensor) or value.is_meta:
        return None
    with torch._C.DisableTorchFunctionSubclass():
        return subclasses.numbers(value) if tensors.is_wrapper(value) else value.detach()


def keyed(aspect: str, values: Any) -> Results:
    """The tensors among `values`, and of outputs the numbers and the tangents too."""
    results: Results = {}
    for index, value in enumerate(tensors.tree_leaves(values)):
        if (aspect == "outputs" or isinstance(value, torch.Tensor)) and (result := as_result(value)) is not None:
            results[aspect, index] = result
            if aspect == "outputs" and autograd.in_forward_mode() and result.is_floating_point():
                tangent = autograd.tangent_of(value)
                results["tangents", index] = torch.zeros_like(result) if tangent is None else tangent.detach()
    return results


def _distance(left: Any, right: Any) -> Any:
    same = (left == right) | (left.isnan() & right.isnan())
    return torch.where(same, 0, (left - right).abs().nan_to_num(math.inf, math.inf))


def _sample(compiled: Any, eager: Any) -> Any:
    ours, theirs = (screen.as_real(each).reshape(-1).float() for each in (compiled, eager))
    worst = screen.ratios(_distance(ours, theirs), theirs.nan_to_num(0, 0, 0)).topk(WORST_ELEMENTS).indices
    even = torch.arange(0, len(theirs), len(theirs) // SAMPLED_ELEMENTS | 1, device=worst.device)
    return torch.cat([worst, even]).unique()


class _Pair:
    """One result, compiled and eager, with how far eager's has been seen to move."""

    def __init__(self, compiled: Any, eager: Any, error: screen.Error) -> None:
        self.shape, self.error = eager.shape, error
        self.sample = _sample(compiled, eager) if eager.numel() > WHOLE_ELEMENTS else None
        self.compiled, self.eager = self._numbers(compiled), self._numbers(eager)
        self.spread = torch.zeros_like(self.eager)
        inexact = eager.is_floating_point() or eager.is_complex()
        self.epsilon = torch.finfo(eager.dtype).eps if inexact else 0.0
        if not inexact:  # Large integers may differ by less than a double can tell.
            hidden = (self._numbers(compiled != eager) > 0) & (self.compiled == self.eager)
            self.compiled = torch.where(hidden, self.eager.nextafter(self.eager * 2), self.compiled)

    def _numbers(self, tensor: Any) -> Any:
        flat = screen.as_real(tensor).reshape(-1)
        flat = flat if self.sample is None else flat[self.sample]
        return torch.empty(flat.shape, dtype=torch.float64, device="cpu").copy_(flat)

    def add(self, variant: Any) -> bool:
        """Returns whether eager's result has moved so far."""
        if isinstance(variant, Fact) or variant.shape != self.shape:  # Rounding decides even its size.
            self.spread.fill_(math.inf)
        else:
            self.spread = torch.maximum(self.spread, _distance(self._numbers(variant), self.eager))
        return bool(self.spread.any())

    def compare(self) -> probe.Comparison:
        arrays = (self.compiled.data_ptr(), self.eager.data_ptr(), self.spread.data_ptr())
        return probe.compare(*arrays, self.eager.numel(), self.epsilon)

    def is_wrong(self) -> bool:
        return bool(self.compare().wrong)

    def report(self, key: Key, findings: Findings, noise: screen.Noise) -> None:
        if not (comparison := self.compare()).wrong:
            moved = [screen.error_of(self.spread, self.eager)] if self.epsilon else []
            return noise.learn(key, self.error, *moved)
        compiled, eager = float(self.compiled[comparison.worst]), float(self.eager[comparison.worst])
        count = f"{comparison.wrong} of {self.eager.numel()}{'' if self.sample is None else ' sampled'} elements"
        how = f"differs in {count}, at worst" if self.shape else "is"
        error = abs(compiled - eager)
        fields = {"error": error if math.isfinite(error) else 0}
        return findings.diverge(key, f"{how} {compiled:.6g} where eager has {eager:.6g}", comparison.severity, **fields)


class _FactPair:
    """Two facts that differ. A near tie can decide even the length of a list, so they too may be excused."""

    def __init__(self, compiled: Fact, eager: Fact) -> None:
        self.compiled, self.eager, self.varies = compiled, eager, False

    def add(self, variant: Any) -> bool:
        self.varies |= not isinstance(variant, Fact) or variant != self.eager
        return self.varies

    def is_wrong(self) -> bool:
        return not self.varies

    def report(self, key: Key, findings: Findings, _noise: screen.Noise) -> None:
        if not self.varies:
            findings.diverge(key, f"is {self.compiled.text[:MAX_TEXT]} where eager has {self.eager.text[:MAX_TEXT]}")


class _Plain(contextlib.AbstractContextManager[None]):
    drew = False

    def __enter__(self) -> None:
        self._state = random_state()

    def __exit__(self, *error: Any) -> None:
        self.drew |= drew_since(self._state)


class Comparison:
    """Takes the results one at a time, and keeps only a little of those that are in doubt."""

    def __init__(self, findings: Findings, noise: screen.Noise | None = None) -> None:
        self.findings, self.noise = findings, noise or screen.Noise()
        self.suspects: dict[Key, _Pair | _FactPair] = {}

    def add(self, key: Key, ours: Any, theirs: Any) -> None:
        if isinstance(ours, Fact) or isinstance(theirs, Fact):
            if type(ours) is type(theirs) and ours != theirs:
                self.suspects[key] = _FactPair(ours, theirs)
            return
        if getattr(ours, "placements", None) != getattr(theirs, "placements", None):
            self.findings.caveat(f"{self.findings.name(key)} is placed otherwise than in eager, and was not compared")
            return
        ours, theirs = as_result(ours), as_result(theirs)
        inexact = theirs.is_floating_point() or theirs.is_complex()
        if not inexact and configs.checks_floats_only():
            return
        if (types := probe.compare_types(ours, theirs)).wrong:
            how = f"is {ours.dtype} {list(ours.shape)} where eager has {theirs.dtype} {list(theirs.shape)}"
            self.findings.diverge(key, how, types.severity)
        elif not tensors.are_one(ours, theirs) and not torch.equal(ours, theirs):
            self._screen(key, ours, theirs, probe.tolerance(torch.finfo(theirs.dtype).eps) if inexact else 0)

    def _screen(self, key: Key, ours: Any, theirs: Any, tolerance: float) -> None:
        error = screen.measure(ours, theirs)
        if tolerance and math.isfinite(error.whole):
            self.findings.error = max(self.findings.error, error.whole)
        if error.worst <= tolerance or self.noise.explains(key, error):
            self.findings.rounding = True
            return
        pair = _Pair(ours, theirs, error)
        comparison = pair.compare()
        self.findings.rounding |= comparison.different > 0
        self.findings.gross |= comparison.gross
        if comparison.wrong:
            self.suspects[key] = pair

    def add_all(self, compiled: Results, eager: Results) -> None:
        for key in (key for key in eager if key in compiled):
            self.add(key, compiled[key], eager[key])

    def settle(self, rerun: Callable[[Variant, Sink], None]) -> None:
        """`rerun` hands over eager's results under a variant. It is called only while something looks wrong."""
        moved: list[bool] = []

        def take(key: Key, result: Any) -> None:
            if key in self.suspects:
                with tensors.undisturbed():
                    moved.append(self.suspects[key].add(result if isinstance(result, Fact) else as_result(result)))

        plain, first = _Plain(), Jitter(0)
        if self.suspects:
            rerun(plain, take)
        if any(moved):
            self.findings.caveat(NOT_DETERMINISTIC)
        variants: list[Variant] = [first, *map(Jitter, range(1, JITTERED_RUNS))]
        # Only a run under a dispatch mode tells in which dtypes the random numbers are drawn.
        variants.insert(int(plain.drew), Float64(first.samples))
        for variant in variants:
            if not any(pair.is_wrong() for pair in self.suspects.values()):
                break
            try:
                rerun(variant, take)
            except Exception as error:
                what = "in float64" if isinstance(variant, Float64) else "with other rounding"
                cause = type(error.__cause__ or error).__name__
                self.findings.caveat(f"eager could not be run {what} ({cause}), so rounding was judged without that")
        for key, pair in self.suspects.items():
            pair.report(key, self.findings, self.noise)


def compare(
    compiled: Results,
    eager: Results,
    rerun: Callable[[Variant], Results],
    findings: Findings,
    noise: screen.Noise | None = None,
) -> None:
    def hand_over(variant: Variant, sink: Sink) -> None:
        for key, result in rerun(variant).items():
            sink(key, result)

    comparison = Comparison(findings, noise)
    comparison.add_all(compiled, eager)
    comparison.settle(hand_over)


def compare_aliasing(compiled: Results, eager: Results, findings: Findings) -> None:
    keys = [key for key in eager if key in compiled and key[0] != "tangents" and eager[key].numel() > 0]
    ours, theirs = ([results[key].untyped_storage().data_ptr() for key in keys] for results in (compiled, eager))
    if (found := probe.compare_aliasing(ours, theirs)).severity:
        verb = "shares" if ours[found.result] and ours[found.result] == ours[found.other] else "does not share"
        how = f"{verb} memory with {findings.name(keys[found.other])}, unlike in eager"
        findings.diverge(keys[found.result], how, found.severity, aspect="aliasing")


def compare_strides(compiled: Results, eager: Results, findings: Findings) -> None:
    for key in (key for key in eager if key[0] == "outputs" and key in compiled):
        ours, theirs = compiled[key], eager[key]
        if ours.shape == theirs.shape and not probe.same_layout(ours.shape, ours.stride(), theirs.stride()):
            how = f"has the strides {ours.stride()} where eager has {theirs.stride()}"
            place: Json = {"expression": f"{key[1]}.stride()"} if isinstance(key[1], str) else {}
            findings.diverge(key, how, aspect="strides", **place)
