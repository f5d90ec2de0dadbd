"""Looks for NaNs and infinities in what compiled code makes, at the cost of reading it once."""

import collections
from typing import Any

import torch

from matchstick.internals import tensors

ALWAYS_EXAMINED = 16
_WIDE_RANGE = (torch.float64, torch.float32, torch.bfloat16)


def total_of(values: Any) -> Any:
    """A number that is not finite if an element is not, or None. It stays on its device until it is read."""
    plain = [each for each in tensors.tensors_in(values) if each.is_floating_point() and not tensors.is_wrapper(each)]
    with torch.no_grad():
        # Only float16 overflows easily. Widening any other dtype would cost a copy.
        sums = [each.sum() if each.dtype in _WIDE_RANGE else each.float().sum() for each in plain]
        return torch.stack([each.to(sums[0]) for each in sums]).sum() if sums else None


class Suspicions:
    """A mask of -inf or a loss scaler's overflow comes again and again, and is examined ever more rarely."""

    def __init__(self) -> None:
        self._counts: collections.Counter[Any] = collections.Counter()

    def is_due(self, key: Any) -> bool:
        self._counts[key] += 1
        return self._counts[key] <= ALWAYS_EXAMINED or self._counts[key].bit_count() == 1
