"""From the frames of a failed compile back to the graph."""

import collections
import linecache
import re
from types import FrameType
from typing import Any

import torch

from matchstick.internals.provenance import key_of

_CPP_LINE = re.compile(r"(/\S+\.main\.cpp):(\d+):\d+:")
_STORE = re.compile(r"(?:store\(|^\s*|atomic_add\w*(?:<.*>)?\(&?)((?:in_)?out_ptr\d+)", re.MULTILINE)
_KERNEL = re.compile(r"(?:cpp|triton)_\w*?fused(_\w+_)\d+")


def _kernel_in(frame: FrameType, line: int) -> re.Match[str] | None:
    """It is built where the generated module defines it, or waited for afterwards."""
    if frame.f_code.co_name == "_wait_futures":
        return _KERNEL.match(str(frame.f_locals.get("key")))
    return _KERNEL.match(linecache.getline(frame.f_code.co_filename, line))


def op_of(node: Any) -> str:
    """The ATen op that the node stands for, or was decomposed from."""
    return str(getattr(node.meta.get("original_aten"), "__name__", "")).partition(".")[0]


def names_of(node: Any) -> set[str]:
    """Its own, and that of the node of Dynamo's graph that it comes from."""
    return {node.name, key_of(node)} - {""}


def _outputs_at_fault(kernel: str, wrapper: str, error: str) -> list[str]:
    """The buffers that the kernel writes. Of a C++ kernel's many loops, only those of the one that the error is in."""
    text = "".join(linecache.getlines(wrapper))
    call = re.search(rf"^\s+{kernel}(?:\.run)?\((.*)\)$", text, re.MULTILINE)
    declared = re.search(rf"{kernel} = .*?(?:void +\w+|def \w+)\((.*?)\)", text, re.DOTALL)
    if call is None or declared is None:
        return []
    buffers = dict(zip(re.findall(r"\b(?:in_|out_)+ptr\d+", declared[1]), call[1].split(", "), strict=False))
    written = [name for name in buffers if "out_" in name]
    if place := _CPP_LINE.search(error):
        rest = "".join(linecache.getlines(place[1])[int(place[2]) - 1 :])
        written = _STORE.findall(rest)[:1] or written
    return [buffers[name] for name in written if name in buffers]


def nodes_of_failed_kernel(walk: list[tuple[FrameType, int]], error: str) -> list[Any]:
    """Of the nodes that it was made of, those of the op that is rarest in the graph, and so says most."""
    found = [(kernel, frame) for frame, line in walk if (kernel := _kernel_in(frame, line))]
    owners = (frame.f_locals.get("self") for frame, _ in walk)
    lowering: Any = next((owner for owner in owners if type(owner).__name__ == "GraphLowering"), None)
    if not found or lowering is None:
        return []
    kernel = found[0][0]
    wrapper = next(
        (
            frame.f_code.co_filename
            for frame, _ in walk
            if "async_compile" in frame.f_globals and frame.f_code.co_name == "<module>"
        ),
        "",
    )
    buffers = filter(None, map(lowering.name_to_buffer.get, _outputs_at_fault(kernel[0], wrapper, error)))
    origins = {node for buffer in buffers for node in buffer.get_origins()}
    counts = collections.Counter(map(op_of, lowering.graph.nodes))
    nodes = [node for node in lowering.graph.nodes if op_of(node)]
    nodes = [node for node in nodes if node in origins] or [node for node in nodes if f"_{op_of(node)}_" in kernel[1]]
    rarest = min(map(op_of, nodes), key=counts.__getitem__, default="")
    return [node for node in nodes if op_of(node) == rarest]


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
