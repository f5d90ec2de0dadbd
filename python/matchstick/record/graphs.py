"""FX graphs in the engine's IR."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from matchstick.extract.extractor import Extractor
from matchstick.extract.operators import extract_process_group
from matchstick.internals import dynamo, ops, tensors
from matchstick.places import Json, source_of
from matchstick.record import higher_order
from matchstick.record.values import Unsupported, is_scalar

_LAYOUT_OF = re.compile(r"(.*)\.(size|stride|storage_offset)\(\)(?:\[(\d+)\])?")
_NAME_IN_ORIGIN = re.compile(r"\['?(\w+)'?\]|\.([A-Za-z]\w*)")


def yields(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "tensor"
    if isinstance(value, tuple | list):
        return "tuple"
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) or is_scalar(value):
        return "scalar"
    return "nothing" if value is None else "object"


def constant(value: Any, extractor: Extractor, convert: Any = None) -> Any:
    """An argument. `convert` handles the items of containers."""
    convert = convert or (lambda item: constant(item, extractor))
    if type(value) is str or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [convert(item) for item in value]}
    if isinstance(value, dict):
        return {"dict": [convert(part) for entry in value.items() for part in entry]}
    if isinstance(value, slice):
        return {"slice": [convert(value.start), convert(value.stop), convert(value.step)]}
    return {"code": extractor.expression(tensors.hint(value))}


def compile_options(backend: dynamo.Backend, extractor: Extractor) -> list[Json]:
    if backend.choice is dynamo.inductor_alone:
        others = compile_options(replace(backend, choice="inductor"), extractor)
        return [{"name": "backend", "value": {"code": "inductor_alone"}}, *others]
    keywords = backend.keywords if backend.is_inductor else {"backend": backend.choice} | backend.keywords
    return [{"name": name, "value": constant(value, extractor)} for name, value in keywords.items()]


def _example(node: Any) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def _symbols(value: Any) -> list[str]:
    symbols = [tensors.symbol(size) for size in (value.shape if isinstance(value, torch.Tensor) else [value])]
    return symbols if any(symbols) else []


def _input_label(origin: str) -> str:
    names = [key or attribute for key, attribute in _NAME_IN_ORIGIN.findall(origin)]
    words = [name for name in names if not name.isdigit() and name not in ("self", "args", "kwargs")]
    return "x" if not words or words[-1].startswith("___") else words[-1]


@dataclass
class Signature:
    """How a call of the FX graph maps to the inputs and outputs of the recorded one."""

    inputs: dict[str, int] = field(default_factory=dict)  # The position of each input among the arguments.
    boxed: set[str] = field(default_factory=set)  # Python numbers that are passed as tensors.
    constants: dict[str, Any] = field(default_factory=dict)  # Tensors that the graph holds, which become inputs.
    outputs: list[str] = field(default_factory=list)
    doubtful: bool = False  # It has an op that Dynamo may refuse to trace again.

    def bind(self, args: Sequence[Any]) -> dict[str, Any]:
        values = {name: args[position] for name, position in self.inputs.items()}
        return values | {name: values[name].item() for name in self.boxed} | self.constants


class GraphWriter:
    def __init__(self, extractor: Extractor) -> None:
        self.extractor = extractor
        self.subgraphs: dict[str, Json] = {}
        self.signature = Signature()

    def write(self, module: Any, origins: Sequence[tuple[str, bool]] = ()) -> Json:
        graph = _Body(self, module, "").outermost(origins)
        return graph | {"subgraphs": list(self.subgraphs.values())}


class _Body:
    def __init__(self, writer: GraphWriter, module: Any, prefix: str) -> None:
        self.writer = writer
        self.extractor = writer.extractor
        self.module = module
        self.prefix = prefix
        self.nodes: list[Json] = []
        self.stand_ins: dict[Any, Any] = {}  # The arguments for FX nodes that get no node of their own.

    def outermost(self, origins: Sequence[tuple[str, bool]]) -> Json:
        signature = self.writer.signature
        placeholders = self.module.graph.find_nodes(op="placeholder")
        origins = origins or [("", False)] * len(placeholders)
        by_origin = {origin: node for node, (origin, _) in zip(placeholders, origins, strict=True)}
        derived = []
        for position, (node, (origin, boxed)) in enumerate(zip(placeholders, origins, strict=True)):
            layout = _LAYOUT_OF.fullmatch(origin)
            if layout and layout[1] in by_origin:
                args = [{"node": by_origin[layout[1]].name}, *([int(layout[3])] if layout[3] else [])]
                derived += [self.describe(node, kind="method", target=layout[2], args=args, label=layout[2])] * bool(
                    node.users
                )
                continue
            record = self.describe(
                node, kind="input", origin=origin, label=_input_label(origin) if origin else node.name
            )
            if boxed and all(user.target == "item" for user in node.users):
                self.stand_ins |= dict.fromkeys(node.users, {"node": node.name})  # noqa: RUF024
                record |= {"yields": "scalar", "symbols": ["number"]}
                signature.boxed.add(node.name)
            signature.inputs[node.name] = position
            self.nodes.append(record)
        self.nodes += derived
        outputs = [self.argument(output) for output in tensors.tree_leaves(self.calls())]
        signature.outputs = [output.get("node", "") if isinstance(output, dict) else "" for output in outputs]
        return {"nodes": self.nodes, "result": {"tuple": outputs}}

    def describe(self, node: Any, **fields: Any) -> Json:
        value = _example(node)
        label = re.sub(r"(_default)?(_\d+)*$", "", node.name)
        return {"name": node.name, "yields": yields(value), "symbols": _symbols(value), "label": label} | fields

    def parameters(self, count: int | None = None) -> list[Any]:
        placeholders: list[Any] = self.module.graph.find_nodes(op="placeholder")
        for node in placeholders[:count]:
            label = re.sub(r"^l_|(_+\d*)+$", "", node.name).rpartition("parameters_")[2]
            self.nodes.append(self.describe(node, kind="input", label=label))
        return placeholders

    def calls(self, grad_mode: bool = True) -> Any:
        """Writes every call, and returns the FX graph's result."""
        for node in self.module.graph.nodes:
            if node.op == "output":
                return node.args[0]
            if node.op == "call_module":
                raise Unsupported(f"it calls the module {node.target} as a whole")
            if node.op in ("call_function", "call_method") and node not in self.stand_ins:
                record = self.call(node)
                if grad_mode or not record["target"].endswith("set_grad_enabled"):
                    self.nodes.append(record)
        return ()

    def call(self, node: Any) -> Json:
        name = getattr(node.target, "__name__", "")
        args, kwargs, kind = list(node.args), dict(node.kwargs), "function"
        if node.op == "call_method":
            kind, target = "method", node.target
        elif name in ops.BLOCK_TARGETS:
            target = ops.BLOCK_TARGETS[name]
        elif name == "autograd_function_apply":
            return self.autograd_function(node)
        elif name == "triton_kernel_wrapper_mutation":
            return self.triton_launch(node)
        elif name == "tag_activation_checkpoint":
            target, kwargs = "torch.utils.checkpoint.checkpoint", {"use_reentrant": False} | kwargs
        elif (public := ops.PUBLIC_EQUIVALENTS.get(node.target)) is not None:
            target = public
        elif (adapter := higher_order.adapter(self.extractor, node.target)) is not None:
            target = adapter
        else:
            self.writer.signature.doubtful |= higher_order.may_not_replay(node.target)
            target = self.extractor.target(node.target)
        written = [self.argument(value) for value in args]
        if "c10d" in target and args and isinstance(args[-1], str):
            written[-1] = {"code": extract_process_group(self.extractor, args[-1])}
        keywords = [{"name": key, "value": self.argument(value)} for key, value in kwargs.items()]
        return self.describe(node, kind=kind, target=target, args=written, kwargs=keywords, source=source_of(node))

    def argument(self, value: Any) -> Any:
        if not isinstance(value, torch.fx.Node):
            return constant(value, self.extractor, self.argument)
        if value.op == "get_attr" and value not in self.stand_ins:
            self.stand_ins[value] = self.attribute(value)
        return self.stand_ins.get(value, {"node": value.name})

    def attribute(self, node: Any) -> Json:
        value = operator.attrgetter(node.target)(self.module)
        if isinstance(value, torch.fx.GraphModule):
            body = self.nested(node)
            body.parameters()
            return body.finish(body.argument(body.calls()))
        if isinstance(value, torch.Tensor) and not self.prefix:
            self.writer.signature.constants[node.name] = value
            self.nodes.append({"name": node.name, "kind": "input", "label": "constant"})
            return {"node": node.name}
        return {"code": self.extractor.expression(value)}

    def nested(self, node: Any) -> "_Body":
        return _Body(self.writer, operator.attrgetter(node.target)(self.module), f"{self.prefix}{node.target}_")

    def finish(self, result: Any) -> Json:
        name = self.prefix.rstrip("_")
        self.writer.subgraphs[name] = {"name": name, "nodes": self.nodes, "result": result}
        return {"subgraph": name}

    def on_context(self, target: str, args: list[Any]) -> None:
        record = {"name": f"ctx.{len(self.nodes)}", "yields": "nothing", "args": [{"node": "ctx"}, *args]}
        self.nodes.append(record | {"target": target, "kind": "function" if target == "setattr" else "method"})

    def autograd_function(self, node: Any) -> Json:
        """Dynamo passes what forward saves as further results and arguments. A class passes it through `ctx`."""
        forward, backward = self.nested(node.args[0]), self.nested(node.args[1])
        for body in (forward, backward):
            body.nodes.append({"name": "ctx", "kind": "input", "yields": "object"})
        # Older releases give each subgraph a context too, as a first argument that it does not use.
        contexts = len(forward.parameters()) - len(node.args[2:])
        del forward.nodes[1 : 1 + contexts]
        results, saved = forward.calls(grad_mode=False)
        kept = [value for value in saved if isinstance(_example(value), torch.Tensor)]
        if kept:
            forward.on_context("save_for_backward", [forward.argument(value) for value in kept])
        for method, key in (("mark_non_differentiable", "non_differentiable_idx"), ("mark_dirty", "dirty_idx")):
            if marked := [tensors.tree_leaves(results)[index] for index in node.kwargs.get(key, ())]:
                forward.on_context(method, [forward.argument(value) for value in marked])

        gradients = len(backward.module.graph.find_nodes(op="placeholder")) - len(saved)
        parameters = backward.parameters(gradients)[gradients:]
        del backward.nodes[1 : 1 + contexts]
        for index, (value, parameter) in enumerate(zip(saved, parameters, strict=True)):
            attribute = "saved_tensors" if value in kept else f"saved_{index}"
            read: Json = {"target": "getattr", "args": [{"node": "ctx"}, attribute]}
            if value in kept:
                backward.nodes.append(read | {"name": f"ctx.saved.{index}", "yields": "tuple", "label": "saved"})
                read = {
                    "target": "operator.getitem",
                    "args": [{"node": f"ctx.saved.{index}"}, kept.index(value)],
                }
            else:
                forward.on_context("setattr", [attribute, forward.argument(value)])
            backward.nodes.append(backward.describe(parameter, **read))
        subgraphs = [
            forward.finish(forward.argument(results)),
            backward.finish(backward.argument(backward.calls(grad_mode=False))),
        ]
        args = subgraphs + [self.argument(value) for value in node.args[2:]]
        return self.describe(node, target="autograd_function", args=args, source=source_of(node), label="results")

    def triton_launch(self, node: Any) -> Json:
        kernel, constants = ops.triton_launch(node.kwargs)
        # An autotuned kernel has a grid for each of its configs. The largest covers the work of any.
        grid = max(node.kwargs["grid"], key=lambda sizes: [size if isinstance(size, int) else 0 for size in sizes])
        launcher = f"{node.name}.grid"
        subscript = [{"code": self.extractor.expression(kernel)}, self.argument(tuple(grid))]
        self.nodes.append(
            {"name": launcher, "target": "operator.getitem", "args": subscript, "yields": "object", "label": "launch"}
        )
        keywords = [
            {"name": key, "value": self.argument(value)} for key, value in (node.kwargs["kwargs"] | constants).items()
        ]
        return self.describe(
            node, kind="method", target="__call__", args=[{"node": launcher}], kwargs=keywords, source=source_of(node)
        )
