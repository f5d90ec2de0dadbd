"""Looking at tensors, symbolic sizes and the containers that hold them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

tree_leaves = _pytree.tree_leaves
tree_map = _pytree.tree_map
EXPORT_DIMS = "_matchstick_dims"  # While a failed export is recorded: the code of each Dim of a tensor.
HOOK_TABLES = {
    "_forward_pre_hooks": "register_forward_pre_hook",
    "_forward_hooks": "register_forward_hook",
    "_backward_pre_hooks": "register_full_backward_pre_hook",
    "_backward_hooks": "register_full_backward_hook",
}
_FAKE_MODE = torch._C._TorchDispatchModeKey.FAKE
_BOOKS = [name for name, value in vars(torch.nn.Module()).items() if isinstance(value, dict | set)]


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    """For runs in which nothing is traced."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A subclass goes first, and this mode then sees what it does to its plain parts."""
        wrapped = types and any(hasattr(each, "__tensor_flatten__") for each in types)
        if wrapped and not isinstance(operator, torch._ops.HigherOrderOperator):
            return NotImplemented
        if torch._C._get_dispatch_mode(_FAKE_MODE) is not None:  # As when DTensor works out a result's sizes.
            return operator(*args, **kwargs or {})
        return self.dispatch(operator, args, kwargs or {})

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return operator(*args, **kwargs)


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """For looking at real tensors while the program's or the compiler's modes are on."""
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch._C._DisableFuncTorch():
        yield


def autocasts() -> dict[str, Any]:
    return {device: torch.get_autocast_dtype(device) for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)}


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def example_of(node: Any) -> Any:
    """What the tracer had for an FX node, or None."""
    return node.meta.get("example_value", node.meta.get("val"))


def hint(value: Any) -> Any:
    """The number behind a symbolic scalar, without adding a guard."""
    while isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        value = getattr(value.node, "hint", None)  # The size of a jagged dimension has none.
    return value


def symbol(value: Any) -> str:
    """The expression of a symbolic scalar, or "" if it is a constant."""
    node = value.node if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else None
    symbolic = hasattr(node, "expr") and value.node.expr.free_symbols
    return str(value) if symbolic else ""


def dynamic_dimensions(tensor: Any) -> dict[int, str]:
    weak = dict.fromkeys(getattr(tensor, "_dynamo_weak_dynamic_indices", ()), "dynamic")
    marked = dict.fromkeys(getattr(tensor, "_dynamo_dynamic_indices", ()), "marked")
    return {**weak, **marked, **getattr(tensor, EXPORT_DIMS, {})}


def is_zero_tensor(tensor: Any) -> bool:
    return bool(tensor._is_zerotensor())


def _dispatches(cls: type) -> bool:
    """The compiler's own fake tensors do too, but they stand for plain ones."""
    if cls is torch.Tensor or cls is torch.nn.Parameter:
        return False
    owner = next((base for base in cls.__mro__ if "__torch_dispatch__" in vars(base)), torch.Tensor)
    return owner is not torch.Tensor and not owner.__module__.startswith("torch._subclasses")


def is_wrapper(tensor: Any) -> bool:
    """Whether the tensor has no plain storage of its own: a subclass such as DTensor, a sparse or a batched tensor."""
    return bool(
        hasattr(tensor, "__tensor_flatten__")
        or _dispatches(type(tensor))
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


def module_tables(module: Any) -> tuple[list[Any], dict[str, Any], list[Any]]:
    """The dicts of a module's members; those of its hooks, by name; and all the containers of its bookkeeping."""
    own = vars(module)
    members = [own[name] for name in ("_parameters", "_buffers", "_modules") if isinstance(own.get(name), dict)]
    hooks = {name: own[name] for name in HOOK_TABLES if name in own}
    return members, hooks, [own[name] for name in _BOOKS if name in own]


def hook_registration(module: Any, table: str, key: int) -> tuple[str, str]:
    """The method that puts a hook into that table, and the keywords that this one was given."""
    flags = {"with_kwargs": getattr(module, f"{table}_with_kwargs", ())}
    flags["always_call"] = getattr(module, f"{table}_always_called", ())
    return HOOK_TABLES[table], "".join(f", {name}=True" for name, keys in flags.items() if key in keys)


def version(tensor: Any) -> int:
    """How often it has been changed in place. An inference tensor does not count that."""
    return 0 if tensor.is_inference() else int(tensor._version)


def set_version(tensor: Any, number: int) -> None:
    if tensor._version != number:
        torch._C._autograd._unsafe_set_version_counter((tensor,), (number,))


@contextlib.contextmanager
def without_autocast_cache() -> Iterator[None]:
    """A cast weight in that cache would tie our autograd graph to the program's."""
    enabled = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(enabled)


def has_dispatch_mode() -> bool:
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._functorch.peek_interpreter_stack())


def local(value: Any) -> Any:
    """The plain tensor that the result of a collective stands for."""
    return value.trigger_wait() if type(value).__name__ == "AsyncCollectiveTensor" else value


def are_one(left: Any, right: Any) -> bool:
    """Whether two tensors of one dtype and shape read the same memory in the same way."""
    ours, theirs = ((each.data_ptr(), each.stride(), each.is_neg(), each.is_conj()) for each in (left, right))
    return ours == theirs


def viewed_as(flat: Any, tensor: Any) -> Any:
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def moved_to(tensor: Any, storage: Any) -> Any:
    """The same view of another storage."""
    view = viewed_as(torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage), tensor)
    view = negated_view(view) if tensor.is_neg() else view
    return view.conj() if tensor.is_conj() else view


def modes_now() -> Callable[[], contextlib.AbstractContextManager[None]]:
    """The grad and autocast modes, for entering again once they are over."""
    grad_enabled, dtypes = torch.is_grad_enabled(), autocasts()

    @contextlib.contextmanager
    def again() -> Iterator[None]:
        with contextlib.ExitStack() as stack, torch.set_grad_enabled(grad_enabled):
            for device in {*dtypes, *autocasts()}:
                stack.enter_context(torch.autocast(device, dtypes.get(device), enabled=device in dtypes))
            with without_autocast_cache():
                yield

    return again
