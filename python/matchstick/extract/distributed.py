"""Process groups, device meshes and placements. Each is written in terms of the world's size, which may shrink.

The engine starts the world itself, for any script that mentions torch.distributed or `world`.
"""

import math
from typing import Any

import torch

from matchstick.extract.definitions import Definitions
from matchstick.internals import distributed, tensors

WORLD = "world"
_SIZE = "torch.distributed.get_world_size()"


def expression(extractor: Definitions, value: Any, hint: str) -> str | None:
    if not distributed.is_started():
        return None
    if isinstance(value, torch.distributed.ProcessGroup):
        return _group(extractor, torch.distributed.get_process_group_ranks(value))
    if distributed.is_mesh(value):
        return extractor.once(("mesh", value), lambda: _mesh(extractor, value))
    if type(value).__module__ == "torch.distributed.tensor.placement_types" and not isinstance(value, type):
        return _placement(extractor, value)
    return None


def group_name(extractor: Definitions, name: str) -> str:
    """For the group that a collective in a graph names."""
    if (ranks := distributed.process_groups().get(name)) is None:
        return repr(name)
    if len(ranks) == torch.distributed.get_world_size():
        return WORLD
    return extractor.once(("name", name), lambda: extractor.named(f"{_group(extractor, ranks)}.group_name", "group"))


def _group(extractor: Definitions, ranks: list[int]) -> str:
    """Real peers need their own groups too. Those are taken to be like this one, if such groups fill the world."""
    size, count = torch.distributed.get_world_size(), len(ranks)
    if count == size:
        return "torch.distributed.group.WORLD"
    step = ranks[1] - ranks[0] if count > 1 else 1
    code = f"torch.distributed.new_group({ranks})"
    regular = step > 0 and ranks == list(range(ranks[0], ranks[-1] + 1, step))
    if regular and size % (count * step) == 0 and ranks[0] % (count * step) < step:
        rows = f"torch.arange({_SIZE}).view(-1, {count}, {step}).mT.reshape(-1, {count}).tolist()"
        code = f"torch.distributed.new_subgroups_by_enumeration({rows})[0]"
    return extractor.once(("group", *ranks), lambda: extractor.named(code, "peers"))


def _mesh(extractor: Definitions, mesh: Any) -> str:
    root, names = distributed.root_mesh(mesh), mesh.mesh_dim_names
    if root is not mesh and names and set(names) <= set(root.mesh_dim_names or ()):
        key = names[0] if len(names) == 1 else names
        return extractor.named(f"{extractor.expression(root)}[{key!r}]", "_".join([*names, "mesh"]))
    with tensors.undisturbed():
        ranks, flat, shape = mesh.mesh.tolist(), mesh.mesh.flatten().tolist(), tuple(mesh.mesh.shape)
    keywords = f", mesh_dim_names={tuple(names)!r}" if names else ""
    code = f"torch.distributed.DeviceMesh({mesh.device_type!r}, {ranks}{keywords})"
    if flat == list(range(torch.distributed.get_world_size())):
        sizes = f"({_SIZE} // {math.prod(shape[1:])}, {', '.join(map(str, shape[1:]))})" if shape[1:] else f"({_SIZE},)"
        code = f"torch.distributed.init_device_mesh({mesh.device_type!r}, {sizes}{keywords})"
    return extractor.named(code, "mesh")


def _placement(extractor: Definitions, placement: Any) -> str | None:
    module, kind = extractor.module("torch.distributed.tensor"), type(placement).__name__
    if kind == "_StridedShard":
        return f"{module}.placement_types.{kind}({placement.dim}, split_factor={placement.split_factor})"
    arguments = {"Shard": ("dim",), "Partial": ("reduce_op",), "Replicate": ()}.get(kind)
    if arguments is None:
        return None
    return f"{module}.{kind}({', '.join(repr(getattr(placement, name)) for name in arguments)})"
