"""From the frames of a failed compile back to the graph. Of a kernel that would not build, only the name is left."""

import linecache
import re
from types import FrameType
from typing import Any

import torch

_KERNEL = re.compile(r"(?:cpp|triton)_\w*?fused(_\w+_)\d+")


def _kernel_in(frame: FrameType, line: int) -> re.Match[str] | None:
    """It is built where the generated module defines it, or waited for afterwards."""
    if frame.f_code.co_name == "_wait_futures":
        return _KERNEL.match(str(frame.f_locals.get("key")))
    return _KERNEL.match(linecache.getline(frame.f_code.co_filename, line))


def op_of(node: Any) -> str:
    """The ATen op that the node stands for, or was decomposed from."""
    return str(getattr(node.meta.get("original_aten"), "__name__", "")).partition(".")[0]


def nodes_of_failed_kernel(walk: list[tuple[FrameType, int]]) -> list[Any]:
    """Of the ops in the kernel's name, the nodes of the one that is rarest in the graph, and so says most."""
    name = next((found[1] for frame, line in walk if (found := _kernel_in(frame, line))), "")
    owners = (frame.f_locals.get("self") for frame, _ in walk)
    lowering: Any = next((owner for owner in owners if type(owner).__name__ == "GraphLowering"), None)
    by_op: dict[str, list[Any]] = {}
    for node in lowering.graph.nodes if name and lowering else ():
        if (op := op_of(node)) and f"_{op}_" in name:
            by_op.setdefault(op, []).append(node)
    return min(by_op.values(), key=len, default=[])


def nodes_behind(value: Any) -> list[Any]:
    """The graph nodes that one of the compiler's local variables stands for."""
    if isinstance(value, torch.fx.Node):
        return [value]
    if not type(value).__module__.startswith("torch._inductor"):
        return []
    members = getattr(value, "__dict__", {})
    if "snodes" in members:
        return [node for part in members["snodes"] for node in nodes_behind(part)]
    return list(members["origins"]) if members.get("origins") else nodes_behind(members.get("node"))
