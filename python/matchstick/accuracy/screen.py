"""The cheap first comparison, made on the tensors' own device. Only what it doubts is judged by the engine's rule."""

import math
from typing import Any, NamedTuple

import torch

SAMPLED = 4096
MARGIN = 3
FORGOTTEN_AFTER = 200  # Comparisons. What was learnt during a near tie must not excuse the rest of the run.


class Error(NamedTuple):
    """Both are relative: the worst element's to its size and the typical size, and the whole's to its length."""

    worst: float
    whole: float


def as_real(tensor: Any) -> Any:
    plain = tensor.resolve_conj().resolve_neg()
    return torch.view_as_real(plain) if plain.is_complex() else plain


def ratios(distance: Any, eager: Any) -> Any:
    """Each element's distance over its size and the median size. It overwrites `distance`."""
    size = eager.abs()
    sample = size.reshape(-1)[:: size.numel() // SAMPLED | 1]
    typical = sample.masked_fill((sample == 0) | (sample > 1e30), math.nan).nanmedian().nan_to_num(0)
    return distance.div_(size.add_(typical + 1e-30))


def error_of(distance: Any, eager: Any) -> Error:
    whole = torch.linalg.vector_norm(distance) / (torch.linalg.vector_norm(eager) + 1e-30)
    return Error(*torch.stack([ratios(distance, eager).max(), whole]).tolist())


def measure(compiled: Any, eager: Any) -> Error:
    """Not a number if either holds one, or an infinity."""
    if not (eager.is_floating_point() or eager.is_complex()):
        share = float((compiled != eager).sum()) / eager.numel()
        return Error(share, share)
    ours, theirs = as_real(compiled), as_real(eager)
    theirs = theirs if theirs.dtype == torch.float64 else theirs.float()
    return error_of((ours.to(theirs) - theirs).abs_(), theirs)


class Noise:
    """How far each result of one function has been seen to move by rounding alone."""

    def __init__(self) -> None:
        self._levels: dict[Any, tuple[Error, int]] = {}
        self._now = 0

    def tick(self) -> None:
        self._now += 1

    def explains(self, key: Any, error: Error) -> bool:
        level, learnt = self._levels.get(key, (Error(0, 0), 0))
        return error.worst <= level.worst and error.whole <= level.whole and self._now - learnt < FORGOTTEN_AFTER

    def learn(self, key: Any, *errors: Error) -> None:
        if finite := [error for error in errors if math.isfinite(sum(error))]:
            self._levels[key] = (Error(*(MARGIN * max(part) for part in zip(*finite, strict=True))), self._now)
