"""What a graph can call: operators, custom ops, Triton kernels and collectives."""

import functools
from dataclasses import dataclass
from typing import Any

import torch

from matchstick.internals import tensors

OPERATOR_TYPES = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
HigherOrderOperator = torch._ops.HigherOrderOperator
# Where torch's built-in functions live, since they do not know their own module.
PRIVATE_NAMESPACES = ("torch._C", "torch._C._nn", "torch._C._autograd", "torch._C._functorch", "torch._VF")
# Dynamo's records of `with` blocks.
BLOCK_TARGETS = {
    "_enter_autocast": "enter.torch.autocast",
    "_exit_autocast": "leave",
    "_enter_inference_mode": "enter.torch.inference_mode",
    "_exit_inference_mode": "leave",
}
PUBLIC_EQUIVALENTS = {torch._C._set_grad_enabled: "torch.set_grad_enabled", torch._C._nn.pad: "torch.nn.functional.pad"}


@dataclass(frozen=True)
class Traits:
    declares_writes: bool = False
    writes: bool = False  # It may, whatever it declares.
    reshapes: bool = False  # In place.
    allocates: bool = False
    communicates: bool = False


@functools.cache
def traits(operator: Any) -> Traits:
    if isinstance(operator, HigherOrderOperator):
        return Traits(writes=False)
    declared, name = operator._schema.is_mutable, operator._schema.name
    return Traits(
        declares_writes=declared,
        writes=declared or any(argument.name == "running_mean" for argument in operator._schema.arguments),
        reshapes=torch.Tag.inplace_view in operator.tags,
        allocates=name == "aten::lift_fresh" or not any(result.alias_info for result in operator._schema.returns),
        communicates="c10d" in operator.namespace and not name.endswith(("wait_tensor", "wrap_tensor_autograd")),
    )


def written_by(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """Batch norm updates its statistics without declaring that."""
    schema = operator._schema.arguments
    given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    declared = [argument.name for argument in schema if argument.alias_info and argument.alias_info.is_write]
    return tensors.tensors_in([given.get(name) for name in (*declared, "running_mean", "running_var")])


def awaited(result: Any) -> Any:
    return torch.ops._c10d_functional.wait_tensor(result).clone()


def operator_name(operator: Any) -> str:
    """ "namespace::name"."""
    return str(getattr(operator, "overloadpacket", operator)._qualified_op_name)


@dataclass
class CustomOp:
    name: str
    schema: str
    mutated: list[str]
    function: Any
    fake: Any
    backward: Any
    setup_context: Any
    kernels: dict[str, Any]


def custom_op(name_or_definition: Any) -> CustomOp | None:
    """The parts of an op that was made with torch.library.custom_op."""
    from torch._library import custom_ops

    made = custom_ops.OPDEFS.get(name_or_definition) if isinstance(name_or_definition, str) else name_or_definition
    if not isinstance(made, custom_ops.CustomOpDef):
        return None
    arguments = made._opoverload._schema.arguments
    mutated = [argument.name for argument in arguments if argument.alias_info and argument.alias_info.is_write]
    kernels = {}
    for device, wrapper in made._backend_fns.items():
        inner = getattr(wrapper, "__wrapped__", wrapper)
        cells = dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))
        if device is not None and "fn" in cells and cells["fn"].cell_contents is not made._init_fn:
            kernels[device] = cells["fn"].cell_contents
    parts = (made._init_fn, made._abstract_fn, made._backward_fn, made._setup_context_fn)
    return CustomOp(made._qualname, made._schema, mutated, *parts, kernels)


def triton_launch(keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The kernel and the constant arguments of a node that launches a user's Triton kernel."""
    from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table as table

    return table.get_kernel(keywords["kernel_idx"]), table.get_constant_args(keywords["constant_args_idx"])


def descriptor_block(keywords: dict[str, Any], argument: str) -> Any:
    """The block shape, if such a node passes that tensor to its kernel as a TMA descriptor."""
    kind, fields = (keywords.get("tma_descriptor_metadata") or {}).get(argument, ("", ()))
    return fields[0] if kind == "stable" else None
