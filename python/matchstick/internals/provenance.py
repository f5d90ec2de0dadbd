"""Which nodes of Dynamo's graph each kernel was made of. It is kept as comments in Inductor's wrapper code."""

import functools
import json
import linecache
from dataclasses import dataclass
from typing import Any

import torch

from matchstick.internals.hooks import before

_MARK = "# matchstick: "
_CACHE_TAG = "matchstick_provenance_1"  # A graph that was cached without the comments would not do.


def key_of(node: Any) -> str:
    """The same for a node of Dynamo's graph and for all that comes of it, in the forward and the backward."""
    stack = node.meta.get("source_fn_stack") or node.meta.get("fwd_source_fn_stack")
    return str(stack[0][0]) if stack else ""


def _comment(scheduled: list[Any]) -> None:
    from torch._inductor.virtualized import V

    def origins(part: Any) -> Any:
        """A library's op has those of all that was still to be fused into its arguments, too."""
        own = part.node.get_origin_node() if part.is_extern() else None
        return [own] if own is not None and key_of(own) else part.node.get_origins()

    buffers = {
        name: sorted({key_of(origin) for origin in origins(part)} - {""})
        for node in scheduled
        for part in node.get_nodes()
        for name in (part.get_buffer_names() if part.node is not None else ())
    }
    if not V.graph.cpp_wrapper and not getattr(V.graph, "fx_wrapper", False):
        V.graph.wrapper_code.writeline(_MARK + json.dumps(buffers))


@functools.cache
def start() -> None:
    from torch._inductor.codegen.cpp import KernelGroup
    from torch._inductor.scheduler import Scheduler

    def before_node(_scheduler: Any, node: Any) -> None:
        if not node.is_extern() and getattr(node.get_device(), "type", "cpu") != "cpu":
            _comment([node])

    before(KernelGroup, "call_kernel", lambda group, *_args, **_kwargs: _comment(group.scheduled_nodes))
    before(Scheduler, "codegen_extern_call", lambda _scheduler, node: _comment([node]))
    before(Scheduler, "enter_context", before_node)
    torch.compiler.config.cache_key_tag += _CACHE_TAG


@dataclass(eq=False)
class Kernel:
    buffers: dict[str, list[str]]  # The keys of the nodes behind each one that it writes.
    name: str = ""

    @property
    def generated(self) -> bool:
        return self.name.startswith(("cpp_", "triton_"))

    def sources(self) -> set[str]:
        return {key for keys in self.buffers.values() for key in keys}


@functools.cache
def kernels_by_line(file: str) -> dict[int, Kernel]:
    """Empty unless the file is a wrapper of Inductor's."""
    table: dict[int, Kernel] = {}
    kernel = None
    for number, line in enumerate(map(str.strip, linecache.getlines(file)), 1):
        if line.startswith(_MARK):
            kernel = Kernel(json.loads(line.removeprefix(_MARK)))
        elif line.startswith(("return", "def ")):
            kernel = None
        elif kernel is not None:
            table[number] = kernel
            called = line.partition("(")[0].rpartition(" = ")[2]
            if not kernel.name and called.startswith(("cpp_", "triton_", "extern_kernels.", "torch.ops.")):
                kernel.name = called.removesuffix(".run")
    return table


def is_wrapper(code: Any) -> bool:
    return (code.co_name == "call" or code.co_name.startswith("partition_")) and bool(kernels_by_line(code.co_filename))
