"""Looking at tensors, symbolic sizes and the containers that hold them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

DispatchMode = TorchDispatchMode
tree_leaves = _pytree.tree_leaves
tree_map = _pytree.tree_map


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """For looking at real tensors while the program's or the compiler's modes are on."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def autocasts() -> dict[str, Any]:
    return {device: torch.get_autocast_dtype(device) for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)}


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def hint(value: Any) -> Any:
    """The number behind a symbolic scalar, without adding a guard."""
    return value.node.hint if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else value


def symbol(value: Any) -> str:
    """The expression of a symbolic scalar, or "" if it is a constant."""
    symbolic = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) and value.node.expr.free_symbols
    return str(value) if symbolic else ""


def dynamic_dimensions(tensor: Any) -> dict[int, str]:
    weak = dict.fromkeys(getattr(tensor, "_dynamo_weak_dynamic_indices", ()), "dynamic")
    return weak | dict.fromkeys(getattr(tensor, "_dynamo_dynamic_indices", ()), "marked")


def is_zero_tensor(tensor: Any) -> bool:
    return bool(tensor._is_zerotensor())


def is_wrapper(tensor: Any) -> bool:
    """Whether the tensor has no plain storage of its own: a subclass such as DTensor, a sparse or a batched tensor."""
    return bool(
        hasattr(tensor, "__tensor_flatten__")
        or tensor.layout != torch.strided
        or tensor.is_nested
        or tensor.is_quantized
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def is_fake(tensor: Any) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def negated_view(tensor: Any) -> Any:
    return torch._neg_view(tensor)


def storage_identity(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def module_members(module: Any) -> dict[str, Any]:
    """A module's own attributes, parameters, buffers and submodules, without nn.Module's bookkeeping."""
    bookkeeping = vars(torch.nn.Module())
    own = {name: value for name, value in vars(module).items() if name not in bookkeeping}
    return {**own, **module._parameters, **module._buffers, **module._modules}
