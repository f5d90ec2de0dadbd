"""Expressions that build a tensor subclass or a sparse tensor of plain tensors, by public functions if it can."""

from collections.abc import Callable
from typing import Any

import torch

from matchstick.extract.definitions import Definitions
from matchstick.internals import subclasses, tensors

Part = Callable[[Any], str]  # Gives the expression for a plain tensor.


def expression(extractor: Definitions, tensor: Any, part: Part) -> str:
    """The result has no history, and requires no gradient."""
    with tensors.undisturbed():
        if subclasses.overrides_functions(tensor):
            return _overriding(extractor, tensor, part)
        if not tensors.is_wrapper(tensor):
            return part(tensor.detach())
        if tensor.layout in subclasses.SPARSE_PARTS:
            parts = ", ".join(map(part, subclasses.leaves(tensor.detach())))
            coalesced = ".coalesce()" if tensor.layout is torch.sparse_coo and tensor.is_coalesced() else ""
            return f"{tensor.layout}_tensor({parts}, {tuple(tensor.shape)}){coalesced}"
        write = _dtensor if subclasses.is_dtensor(tensor) else _jagged if subclasses.is_jagged(tensor) else _unflattened
        return write(extractor, tensor, lambda member: expression(extractor, member, part))


def _overriding(extractor: Definitions, tensor: Any, part: Part) -> str:
    code = f"{part(tensor.as_subclass(torch.Tensor).detach())}.as_subclass({extractor.expression(type(tensor))})"
    if not (own := {name: value for name, value in vars(tensor).items() if not name.startswith("_dynamo")}):
        return code

    def define() -> str:
        name = extractor.name("with_attributes")
        extractor.define(
            name, f"def {name}(tensor, attributes):\n    vars(tensor).update(attributes)\n    return tensor"
        )
        return name

    return f"{extractor.once('with_attributes', define)}({code}, {extractor.expression(own)})"


def _dtensor(extractor: Definitions, tensor: Any, inner: Part) -> str:
    local, mesh = subclasses.flatten(tensor)[0]["_local_tensor"], tensor.device_mesh
    implied = list(local.shape)
    for placement, ranks in zip(tensor.placements, mesh.shape, strict=True):
        if hasattr(placement, "dim"):
            implied[placement.dim] *= ranks
    uneven = "" if implied == list(tensor.shape) else f", shape={tuple(tensor.shape)}, stride={tensor.stride()}"
    where = f"{extractor.expression(mesh)}, {extractor.expression(list(tensor.placements))}"
    return f"{extractor.module('torch.distributed.tensor')}.DTensor.from_local({inner(local)}, {where}{uneven})"


def _jagged(_extractor: Definitions, tensor: Any, inner: Part) -> str:
    parts, numbers = subclasses.jagged_parts(tensor)
    keywords = [f"{name}={inner(part)}" for name, part in parts.items()]
    keywords += [f"{name}={tensors.hint(number)}" for name, number in numbers.items()]
    return f"torch.nested.nested_tensor_from_jagged({', '.join(keywords)})"


def _unflattened(extractor: Definitions, tensor: Any, inner: Part) -> str:
    members, context = subclasses.flatten(tensor)
    layout = f"torch.Size({list(map(tensors.hint, tensor.shape))}), {tuple(map(tensors.hint, tensor.stride()))}"
    entries: list[str] = []
    for name, member in members.items():
        code = inner(member) if isinstance(member, torch.Tensor) else extractor.expression(member)
        same = isinstance(member, torch.Tensor) and (member.shape, member.stride()) == (tensor.shape, tensor.stride())
        if same and not entries and code[1:].isdigit():  # It then follows that part when the search shrinks it.
            layout = f"{code}.shape, {code}.stride()"
        entries.append(f"{name!r}: {code}")
    arguments = f"{{{', '.join(entries)}}}, {extractor.expression(context, 'context')}, {layout}"
    return f"{extractor.expression(type(tensor))}.__tensor_unflatten__({arguments})"
