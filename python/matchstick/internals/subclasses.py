"""Tensors that have no plain storage of their own: subclasses, jagged and sparse tensors."""

from collections.abc import Callable
from typing import Any

import torch

from matchstick.internals import tensors

# The methods that give the parts of a sparse tensor, in the order in which its factory takes them.
SPARSE_PARTS = {
    torch.sparse_coo: ("_indices", "_values"),
    **dict.fromkeys((torch.sparse_csr, torch.sparse_bsr), ("crow_indices", "col_indices", "values")),
    **dict.fromkeys((torch.sparse_csc, torch.sparse_bsc), ("ccol_indices", "row_indices", "values")),
}


def is_dtensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and hasattr(value, "_local_tensor") and hasattr(value, "placements")


def is_jagged(tensor: Any) -> bool:
    return tensor.layout is torch.jagged


def is_transparent(tensor: Any) -> bool:
    """Whether its parts can be had, and it can be built again from those."""
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return False
    return hasattr(tensor, "__tensor_flatten__") or tensor.layout in SPARSE_PARTS or not tensors.is_wrapper(tensor)


def overrides_functions(tensor: Any) -> bool:
    """Whether it is of a class that has a storage of its own, and acts only through __torch_function__."""
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) or tensors.is_fake(tensor)
    return not plain and not tensors.is_wrapper(tensor)


def is_subclass(tensor: Any) -> bool:
    return tensors.is_wrapper(tensor) or overrides_functions(tensor)


def flatten(tensor: Any) -> tuple[dict[str, Any], Any]:
    """The members that the flatten protocol names, which need not all be tensors, and its context."""
    names, context = tensor.__tensor_flatten__()
    return {name: getattr(tensor, name) for name in names}, context


def jagged_parts(tensor: Any) -> tuple[dict[str, Any], dict[str, int]]:
    """The tensors and the numbers that nested_tensor_from_jagged takes, by keyword."""
    parts = {"values": tensor._values, "offsets": tensor._offsets, "lengths": tensor._lengths}
    numbers = {"min_seqlen": tensor._maybe_min_seqlen, "max_seqlen": tensor._maybe_max_seqlen}
    numbers["jagged_dim"] = tensor._ragged_idx if tensor._ragged_idx != 1 else None
    present = [{name: each for name, each in table.items() if each is not None} for table in (parts, numbers)]
    return present[0], present[1]


def leaves(tensor: Any, wait: bool = False) -> list[Any]:
    """The plain tensors inside it, at any depth. With `wait`, the result of a collective is first waited for."""
    tensor = tensors.local(tensor) if wait else tensor
    if not tensors.is_wrapper(tensor):
        return [tensor]
    if tensor.layout in SPARSE_PARTS:
        return [getattr(tensor, method)() for method in SPARSE_PARTS[tensor.layout]]
    members = flatten(tensor)[0].values() if is_transparent(tensor) else ()
    return [leaf for member in members if isinstance(member, torch.Tensor) for leaf in leaves(member, wait)]


def is_freed(tensor: Any) -> bool:
    parts = (part for part in leaves(tensor) if part.numel() and not tensors.is_zero_tensor(part))
    return any(not part.is_meta and part.untyped_storage().nbytes() == 0 for part in parts)


def numbers(tensor: Any) -> Any:
    """A plain tensor with what is to be compared of it, or None. A weight's is never a copy."""
    if tensor.layout is torch.sparse_coo:
        tensor = tensor.detach().coalesce()
    parts = leaves(tensor, wait=True)
    alike = [part for part in parts if part.dtype == tensor.dtype] or parts
    if is_jagged(tensor) or len(alike) <= 1 or isinstance(tensor, torch.nn.Parameter):
        return alike[0].detach() if alike else None
    return torch.cat([part.detach().reshape(-1) for part in alike])


def rebuilt(tensor: Any, copy: Callable[[Any], Any]) -> Any:
    """The same kind of tensor, with no history, around what `copy` makes of its parts."""
    if not tensors.is_wrapper(tensor := tensors.local(tensor)):
        return copy(tensor.detach())
    if tensor.layout in SPARSE_PARTS:
        return tensor.detach().clone()
    members, context = flatten(tensor)
    for name, member in members.items():
        # Jagged tensors fit each other only if they have the very same offsets.
        if isinstance(member, torch.Tensor) and (name == "_values" or not is_jagged(tensor)):
            members[name] = rebuilt(member, copy)
    return type(tensor).__tensor_unflatten__(members, context, tensor.shape, tensor.stride()).detach()
