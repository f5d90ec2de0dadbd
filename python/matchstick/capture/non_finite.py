"""Looks for NaNs and infinities in what compiled code makes, at the cost of reading it once."""

import collections
import math
from typing import Any

import torch

from matchstick.internals import tensors

ALWAYS_EXAMINED = 16


def total_of(values: Any) -> Any:
    """A number that is not finite if an element is not, or None. It stays on its device until it is read."""
    plain = [each for each in tensors.tensors_in(values) if each.is_floating_point() and not tensors.is_wrapper(each)]
    with torch.no_grad():
        sums = [each.sum(dtype=torch.float64 if each.dtype == torch.float64 else torch.float32) for each in plain]
        return torch.stack([each.to(sums[0]) for each in sums]).sum() if sums else None


class Suspicions:
    """A mask of -inf or a loss scaler's overflow comes again and again, and is examined ever more rarely."""

    def __init__(self) -> None:
        self._counts: collections.Counter[Any] = collections.Counter()

    def raised_by(self, total: Any, where: Any) -> bool:
        if total is None or math.isfinite(number := float(total)):
            return False
        key = (where, math.isnan(number))
        self._counts[key] += 1
        return self._counts[key] <= ALWAYS_EXAMINED or self._counts[key].bit_count() == 1
