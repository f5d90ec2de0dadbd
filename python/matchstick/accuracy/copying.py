"""Copies of a call's arguments, for runs that must not touch the program's own."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import torch

from matchstick.accuracy.variants import wider
from matchstick.internals import autograd, subclasses, tensors


def copy_arguments(
    args: Sequence[Any], widen: bool = False, shared: Container[int] = ()
) -> tuple[list[Any], list[Any]]:
    """Copies with the same layouts, sharing and flags; and for each, the leaf that collects its gradient, or None.

    Those at the `shared` positions are only read, and so keep their memory.
    """
    storages: dict[tuple[int, Any], Any] = {}
    tracked: dict[tuple[int, Any], tuple[Any, Any]] = {}
    known: dict[int, tuple[Any, Any]] = {}

    def copied(tensor: Any) -> tuple[Any, Any]:
        key = (tensors.storage_identity(tensor), tensor.dtype if widen else None)
        if key not in storages:
            whole = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())
            storages[key] = whole.to(wider(tensor.dtype) if widen else tensor.dtype, copy=True)
        flat, leaf = storages[key] if widen else storages[key].view(tensor.dtype), None
        if tensor.requires_grad and not tensor.is_leaf:  # The function may write to it, which a leaf forbids.
            if key not in tracked:
                leaf = flat.detach().requires_grad_()
                tracked[key] = (leaf.clone(), leaf)
            flat, leaf = tracked[key]
        view = flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        view = tensors.negated_view(view) if tensor.is_neg() else view
        return view.conj() if tensor.is_conj() else view, leaf

    def rebuilt(tensor: Any) -> tuple[Any, Any]:
        """Never widened, since a subclass may hold its dtype in its own way. Its parts are, op by op."""
        made = subclasses.rebuilt(tensor, torch.clone)
        return (made, None) if tensor.is_leaf else (made.requires_grad_().clone(), made)

    def copy(tensor: Any, shares: bool) -> tuple[Any, Any]:
        wrapper = tensors.is_wrapper(tensor)
        view, leaf = (tensor, None) if shares else rebuilt(tensor) if wrapper else copied(tensor)
        if isinstance(tensor, torch.nn.Parameter):
            view = torch.nn.Parameter(view.detach(), tensor.requires_grad)
        elif leaf is None:
            view = view.detach().requires_grad_(tensor.requires_grad)
        leaf = view if leaf is None and tensor.requires_grad else leaf
        if (tangent := autograd.tangent_of(tensor)) is not None:
            view = torch.autograd.forward_ad.make_dual(view, tangent.to(view.dtype, copy=True))
        vars(view).update({} if wrapper else vars(tensor))
        return view, leaf

    for position, value in enumerate(args):
        plain = isinstance(value, torch.Tensor) and not tensors.is_zero_tensor(value)
        with torch.inference_mode(plain and value.is_inference()), torch.enable_grad():
            if id(value) not in known:
                known[id(value)] = copy(value, position in shared) if plain else (value, None)
    return [known[id(value)][0] for value in args], [known[id(value)][1] for value in args]


def standing_in(compiled: Callable[..., Any], held: Sequence[Any]) -> Callable[..., Any]:
    """For code that writes to the `held` tensors. The result takes copies of those last, and writes to the copies."""

    def swap(copies: Sequence[Any]) -> None:
        for own, copy in zip(held, copies, strict=True):
            kept = own.data.clone()
            own.data.copy_(copy.data)
            copy.data.copy_(kept)

    def call(*args: Any) -> Any:
        versions, copies = [tensors.version(each) for each in held], args[-len(held) :]
        swap(copies)
        try:
            return compiled(*args[: -len(held)])
        finally:
            swap(copies)
            for own, version in zip(held, versions, strict=True):
                tensors.set_version(own, version)

    return call if held else compiled
