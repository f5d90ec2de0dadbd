"""Puts one op in place of attention that is written out by hand. compiler/driver/written_attention.cc finds it."""

import builtins
import functools
import json
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from matchstick.backend import native
from matchstick.exporter import Exporter
from matchstick.internals import lowering, tensors
from matchstick.places import Json

_LIBRARY = torch.library.Library(lowering.NAMESPACE, "FRAGMENT")
_OPERANDS = "Tensor query, Tensor key, Tensor value, Tensor? mask, float scale, bool replaces"
_LIBRARY.define(f"attention({_OPERANDS}) -> Tensor")
_LIBRARY.define(f"attention_backward(Tensor gradient, {_OPERANDS}) -> (Tensor, Tensor, Tensor)")
_OPS = getattr(torch.ops, lowering.NAMESPACE)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    """Not the output, which the program is free to change, as it is that of a product."""
    ctx.save_for_backward(*inputs[:4])
    ctx.settings = inputs[4:]


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    return *_OPS.attention_backward.default(gradient, *ctx.saved_tensors, *ctx.settings), None, None, None


def _shares(query: Any, key: Any, mask: Any, scale: float, replaces: bool) -> Any:
    scores = query @ key.mT * scale + (0 if mask is None else mask)
    return (scores.masked_fill(mask.isneginf(), -math.inf) if replaces else scores).softmax(-1).to(query.dtype)


# These two run only for operands that the routine cannot take, such as empty ones.
def _attend(query: Any, key: Any, value: Any, mask: Any, scale: float, replaces: bool) -> Any:
    return _shares(query, key, mask, scale, replaces) @ value


def _attend_backward(gradient: Any, query: Any, key: Any, value: Any, mask: Any, scale: float, replaces: bool) -> Any:
    shares, of_shares = _shares(query, key, mask, scale, replaces), gradient @ value.mT
    of_scores = shares * (of_shares - (shares * of_shares).sum(-1, keepdim=True)) * scale
    return of_scores @ key, of_scores.mT @ query, shares.mT @ gradient


_LIBRARY.impl("attention", _attend, "CPU")
_LIBRARY.impl("attention_backward", _attend_backward, "CPU")
torch.library.register_fake(_OPS.attention.default, lambda query, *_: query.new_empty(query.shape))
torch.library.register_fake(_OPS.attention_backward.default, lambda _, *rest: tuple(map(torch.empty_like, rest[:3])))
torch.library.register_autograd(_OPS.attention.default, _backward, setup_context=_save)


def _target(node: Any) -> str:
    if node.op == "call_method":
        return str(node.target)
    name = getattr(node.target, "__name__", "")
    known = (
        each
        for each in (builtins, operator, math, torch, torch.nn.functional)
        if getattr(each, name, None) is node.target
    )
    return next((f"{each.__name__}.{name}" for each in known), "unknown")


def _value(example: Any) -> Any:
    if isinstance(example, torch.SymInt | torch.SymFloat | int | float):
        return "number"
    if not lowering.is_plain_example(example):
        return None
    return {
        "dtype": tensors.dtype_name(example.dtype),
        "device": example.device.type,
        "sizes": [lowering.size_expression(size) for size in example.shape],
        "requires_grad": example.requires_grad,
    }


class _Description(Exporter):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        given = [*self.placeholders, *module.graph.find_nodes(op="get_attr")]
        self.nodes += [{"name": node.name, "kind": "input"} for node in given]
        graph = {"nodes": self.nodes, "result": self.argument(self.write_calls())}
        values = {node.name: _value(tensors.example_of(node)) for node in module.graph.nodes}
        self.document = {"graph": graph, "values": values, "threads": torch.get_num_threads()}

    def leaf(self, value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return {"node": value.name}
        return {"code": repr(value) if type(value) in (float, bool, type(None)) else "..."}

    def write_call(self, node: Any) -> None:
        self.nodes.append(self.call(node, _target(node), node.args, node.kwargs))


def _fused(found: Json, operand: Callable[[str], Any], rank: int) -> Any:
    """Only functions of torch are called, since AOTAutograd's cache refuses a method of what has no example."""
    dtype = getattr(torch, found["dtype"])
    query, key, value = (torch.ops.aten.to.dtype(operand(found[name]), dtype) for name in ("query", "key", "value"))
    if found["key_is_turned"]:
        key = torch.transpose(key, -2, -1)
    for factor in found["factors"]:
        query = (torch.div if factor["divides"] else torch.mul)(query, operand(factor["node"]))
    masks = []
    for each in found["masks"]:
        mask = operand(each["node"])
        if "fill" in each:
            seen = torch.logical_not(mask) if each["hides"] else mask
            hidden: Any = -math.inf
            if each["fill"] is not None:
                # A row that is filled all along shares evenly, whatever its query is.
                some = torch.any(seen, -1, True)
                query, hidden = torch.where(some, query, 0.0), torch.where(some, hidden, 0.0)
            mask = torch.ops.aten.to.dtype(torch.where(seen, 0.0, hidden), torch.float32)
        masks.append(mask)
    mask = torch.ops.aten.to.dtype(functools.reduce(torch.add, masks), torch.float32) if masks else None
    settings = found["scale"], any("fill" in each for each in found["masks"])
    if rank == 4:
        return _OPS.attention.default(query, key, value, mask, *settings)
    batches = (torch.unsqueeze(each, 0) for each in (query, key, value))
    return torch.squeeze(_OPS.attention.default(*batches, mask, *settings), 0)


def _replace(graph: Any, found: Json, nodes: dict[str, Any]) -> None:
    chain = [nodes[name] for name in found["nodes"]]
    last, before = chain[-1], chain[-1].prev
    tracer = torch.fx.proxy.GraphAppendingTracer(graph)
    with graph.inserting_before(last):
        result = _fused(found, lambda name: torch.fx.Proxy(nodes[name], tracer), tensors.example_of(last).dim()).node
    while (before := before.next) is not last:
        before.meta["stack_trace"] = last.meta.get("stack_trace")
    result.meta = last.meta
    last.replace_all_uses_with(result)
    nodes[last.name] = result
    for node in reversed(chain):
        graph.erase_node(node)


def fuse(module: Any, is_on: Callable[[str, str], bool]) -> None:
    """In Dynamo's graph and in its subgraphs, in place."""
    parts = [each for each in module.modules() if isinstance(each, torch.fx.GraphModule)]
    if any(lowering.transforms_autograd(node) for part in parts for node in part.graph.nodes):
        return
    for part in parts:
        if not any(_target(node).endswith("softmax") for node in part.graph.nodes):
            continue
        nodes = {node.name: node for node in part.graph.nodes}
        for found in json.loads(native.runtime().find_written_attention(json.dumps(_Description(part).document))):
            if is_on("written_attention", found["nodes"][-1]):
                _replace(part.graph, found, nodes)
                part.recompile()
