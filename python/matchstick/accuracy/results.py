"""Measures a compiled call's results against eager's. The rule that judges them is the engine's."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick import probe
from matchstick.accuracy.variants import Float64, Jitter
from matchstick.internals import configs, tensors
from matchstick.places import Json

JITTERED_RUNS = 8
MAX_DIVERGENCES = 20
_NOUNS = {"outputs": "output", "inputs": "argument", "gradients": "the gradient of argument"}

Key = tuple[str, int]  # An aspect, and a position among the call's outputs or arguments.
Results = dict[Key, Any]
Variant = contextlib.AbstractContextManager[Any]


@dataclass
class Findings:
    divergences: list[Json] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    rounding: bool = False  # Something differed, though not by enough.
    gross: bool = False  # Something differed by far, even if rounding then explained it.

    def caveat(self, text: str) -> None:
        if text not in self.caveats:
            self.caveats.append(text)


def keyed(aspect: str, values: Any) -> Results:
    """The tensors and numbers among `values`."""
    results = {}
    for index, value in enumerate(tensors.tree_leaves(values)):
        if isinstance(value, bool | int | float) and aspect == "outputs":
            results[aspect, index] = torch.tensor(value, dtype=torch.int64 if isinstance(value, int) else torch.float64)
        elif isinstance(value, torch.Tensor) and not tensors.is_wrapper(value) and not value.is_meta:
            results[aspect, index] = value.detach()
    return results


def _numbers(tensor: Any) -> Any:
    plain = tensor.resolve_conj().resolve_neg().cpu()
    plain = torch.view_as_real(plain) if plain.is_complex() else plain
    return torch.empty(plain.shape, dtype=torch.float64, device="cpu").copy_(plain).view(-1)


def _distance(left: Any, right: Any) -> Any:
    same = (left == right) | (left.isnan() & right.isnan())
    return torch.where(same, 0, (left - right).abs().nan_to_num(math.inf, math.inf))


def _divergence(key: Key, detail: str, severity: float, error: float = 0) -> Json:
    detail = f"{_NOUNS[key[0]]} {key[1]} {detail}"
    return {"aspect": key[0], "index": key[1], "detail": detail, "severity": severity, "error": error}


class _Pair:
    """One result, compiled and eager, with how far eager's has been seen to move."""

    def __init__(self, compiled: Any, eager: Any) -> None:
        self.shape = eager.shape
        self.compiled, self.eager = _numbers(compiled), _numbers(eager)
        self.spread = torch.zeros_like(self.eager)
        inexact = eager.is_floating_point() or eager.is_complex()
        self.epsilon = torch.finfo(eager.dtype).eps if inexact else 0.0
        if not inexact:  # Large integers may differ by less than a double can tell.
            hidden = (compiled != eager).cpu().reshape(-1) & (self.compiled == self.eager)
            self.compiled = torch.where(hidden, self.eager.nextafter(self.eager * 2), self.compiled)

    def add(self, variant: Any) -> None:
        if variant is None or variant.shape != self.shape:
            self.spread.fill_(math.inf)
        else:
            self.spread = torch.maximum(self.spread, _distance(_numbers(variant), self.eager))

    def compare(self) -> probe.Comparison:
        arrays = (self.compiled.data_ptr(), self.eager.data_ptr(), self.spread.data_ptr())
        return probe.compare(*arrays, self.eager.numel(), self.epsilon)

    def describe(self, key: Key) -> Json:
        comparison = self.compare()
        compiled, eager = float(self.compiled[comparison.worst]), float(self.eager[comparison.worst])
        count = f"{comparison.wrong} of {self.eager.numel()} elements"
        detail = f"differs in {count}, at worst {compiled:.6g} where eager has {eager:.6g}"
        error = abs(compiled - eager)
        return _divergence(key, detail, comparison.severity, error if math.isfinite(error) else 0)


def compare(
    compiled: Results, eager: Results, rerun: Callable[[Variant], Results], findings: Findings, float64: bool = True
) -> None:
    """`rerun` gives eager's results under a variant. It is called only for as long as something looks wrong."""
    suspects, found = {}, {}
    for key in (key for key in eager if key in compiled):
        ours, theirs = compiled[key], eager[key]
        if configs.checks_floats_only() and not (theirs.is_floating_point() or theirs.is_complex()):
            continue
        if (types := probe.compare_types(ours, theirs)).wrong:
            detail = f"is {ours.dtype} {list(ours.shape)} where eager has {theirs.dtype} {list(theirs.shape)}"
            found[key] = _divergence(key, detail, types.severity)
        elif not torch.equal(ours, theirs):
            pair = _Pair(ours, theirs)
            comparison = pair.compare()
            findings.rounding |= comparison.different > 0
            findings.gross |= comparison.gross
            if comparison.wrong:
                suspects[key] = pair

    variants: list[Variant] = [*[Float64()] * float64, *(Jitter(seed) for seed in range(JITTERED_RUNS))]
    again = rerun(contextlib.nullcontext()) if suspects else {}
    for key, pair in suspects.items():
        pair.add(again.get(key))
        if pair.spread.any():
            findings.caveat("eager is not deterministic here, so elements that vary between its runs were excused")
    for variant in variants:
        if not (suspects := {key: pair for key, pair in suspects.items() if pair.compare().wrong}):
            break
        try:
            results = rerun(variant)
        except Exception as error:
            what = "in float64" if isinstance(variant, Float64) else "with other rounding"
            findings.caveat(
                f"eager could not be run {what} ({type(error).__name__}), so rounding was judged without that"
            )
            continue
        for key, pair in suspects.items():
            pair.add(results.get(key))
    found |= {key: pair.describe(key) for key, pair in suspects.items() if pair.compare().wrong}
    findings.divergences += [found[key] for key in eager if key in found][:MAX_DIVERGENCES]


def compare_aliasing(compiled: Results, eager: Results, findings: Findings) -> None:
    keys = [key for key in eager if key in compiled and eager[key].numel() > 0]
    ours, theirs = ([results[key].untyped_storage().data_ptr() for key in keys] for results in (compiled, eager))
    if (found := probe.compare_aliasing(ours, theirs)).severity:
        verb = "shares" if ours[found.result] and ours[found.result] == ours[found.other] else "does not share"
        aspect, index = keys[found.other]
        detail = f"{verb} memory with {_NOUNS[aspect]} {index}, unlike in eager"
        findings.divergences.append(_divergence(keys[found.result], detail, found.severity) | {"aspect": "aliasing"})
