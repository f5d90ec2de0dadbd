"""Ways to run eager that change only its rounding. How far a result moves under them is what rounding can explain."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import torch

from matchstick.internals import autograd, ops, tensors

_WIDER = {
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
    torch.complex64: torch.complex128,
}
_UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}


def wider(dtype: Any) -> Any:
    return _WIDER.get(dtype, dtype)


def _widen(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(wider(value.dtype))
    return wider(value) if isinstance(value, torch.dtype) else value


def _computes_afresh(operator: Any) -> bool:
    if isinstance(operator, ops.HigherOrderOperator) or "c10d" in operator.namespace:
        return False
    writes = ops.traits(operator).declares_writes
    return not (operator.is_view or writes or torch.Tag.nondeterministic_seeded in operator.tags)


def _in_float64(operator: Any, args: Any, kwargs: Any) -> Any:
    return tensors.tree_map(_widen, operator(*tensors.tree_map(_widen, args), **tensors.tree_map(_widen, kwargs)))


def _samples(operator: Any) -> bool:
    seeded = torch.Tag.nondeterministic_seeded in getattr(operator, "tags", ())
    return seeded and "attention" not in operator.__name__ and "rnn" not in operator.__name__


def _sample_as(dtype: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    def narrow(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.to(dtype) if value.dtype == wider(dtype) else value
        return dtype if value is wider(dtype) else value

    result = operator(*tensors.tree_map(narrow, args), **tensors.tree_map(narrow, kwargs))
    return (
        args[0].copy_(result) if operator.__name__.partition(".")[0].endswith("_") else tensors.tree_map(_widen, result)
    )


class _WidenOnDemand(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Some functions refuse mixed dtypes before they reach any op."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return function(*args, **kwargs or {})
        except RuntimeError as error:
            if "type" not in str(error) or function.__name__.endswith("_") or function is torch.autograd.grad:
                raise
        return function(*tensors.tree_map(_widen, args), **tensors.tree_map(_widen, kwargs or {}))


class Float64(tensors.DispatchMode):
    """Computes in float64, casts and autocast notwithstanding. Weights are widened op by op, and not copied.

    A wider dtype would get other random numbers, so each draw is made in the dtype that `samples` has for it.
    """

    def __init__(self, samples: Sequence[tuple[Any, Any]] = ()) -> None:
        super().__init__()
        self._samples, self._count = samples, 0

    def __enter__(self) -> Any:
        self._functions = _WidenOnDemand()
        self._functions.__enter__()
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        self._functions.__exit__(*error)

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if _samples(operator) and self._samples:
            (expected, dtype), self._count = self._samples[self._count], self._count + 1
            if expected is not operator:
                raise RuntimeError("it draws other random numbers")
            return _sample_as(dtype, operator, args, kwargs)
        # Autograd insists that a gradient has the dtype of its tensor.
        narrows = operator is torch.ops.aten._to_copy.default and autograd.in_backward()
        if _computes_afresh(operator) and not narrows:
            return _in_float64(operator, args, kwargs)
        return operator(*args, **kwargs)


class Jitter(tensors.DispatchMode):
    """Adds noise to the last bits of every element that had to be rounded, and fills uninitialised memory.

    An odd seed has the opposite noise of the even one before it, so that a value near a threshold goes both ways.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.generator = torch.Generator().manual_seed(seed // 2)
        self.samples: list[tuple[Any, Any]] = []  # The ops that drew random numbers, each with its dtype.

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        if operator.__name__.partition(".")[0] in _UNINITIALISED:
            return result.fill_(self._garbage(result))
        leaves = tensors.tensors_in(result)
        if _samples(operator):
            inexact = [each for each in (*leaves, *tensors.tensors_in(args)) if each.is_floating_point()]
            self.samples.append((operator, inexact[0].dtype if inexact else torch.float64))
        if not _computes_afresh(operator) or not any(leaf.is_floating_point() for leaf in leaves):
            return result
        exact: list[Any] = [None] * len(leaves)
        with contextlib.suppress(Exception):  # With no float64 kernel, every element counts as rounded.
            exact = tensors.tensors_in(_in_float64(operator, args, kwargs))
        for leaf, reference in zip(leaves, exact, strict=True):
            writable = not tensors.is_wrapper(leaf) and not tensors.is_zero_tensor(leaf) and 0 not in leaf.stride()
            if writable and leaf.is_floating_point() and leaf.element_size() > 1:
                self._perturb(leaf, reference)
        return result

    def _garbage(self, tensor: Any) -> float:
        """Two seeds give two values, since the memory that eager was given may have held either."""
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return self.seed % 2
        return float(torch.finfo(tensor.dtype).max) if self.seed % 2 else math.nan

    def _perturb(self, tensor: Any, exact: Any) -> None:
        units = 1 if tensor.element_size() == 2 else 8
        # Drawing in float32 is several times as fast as in float64.
        noise = torch.randn(tensor.shape, generator=self.generator, dtype=torch.float32)
        noise = noise.to(tensor.device, torch.promote_types(tensor.dtype, torch.float32))
        scale = (-1) ** self.seed * units * torch.finfo(tensor.dtype).eps
        noisy = noise.mul_(scale).add_(1).mul_(tensor).to(tensor.dtype)
        if tensor.dtype == torch.float64:
            exact = tensor.float()
        comparable = exact is not None and exact.shape == tensor.shape
        tensor.copy_(torch.where(tensor == exact, tensor, noisy) if comparable else noisy)
