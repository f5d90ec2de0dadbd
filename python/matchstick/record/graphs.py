"""FX graphs in the engine's IR."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick import exporter
from matchstick.extract.distributed import group_name
from matchstick.extract.extractor import Extractor
from matchstick.extract.operators import grid_chooser
from matchstick.internals import ops, tensors
from matchstick.places import Json
from matchstick.record import higher_order
from matchstick.record.values import Unsupported, is_scalar

Origins = Sequence[tuple[str, bool]]  # As dynamo.input_origins gives them.

_LAYOUT_OF = re.compile(r"(.*)\.(size|stride|storage_offset)\(\)(?:\[(\d+)\])?")
_NAME_IN_ORIGIN = re.compile(r"\['?(\w+)'?\]|\.([A-Za-z]\w*)")
_CONTEXT: Json = {"name": "ctx", "kind": "input", "yields": "object"}


def yields(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "tensor"
    if isinstance(value, tuple | list):
        return "tuple"
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) or is_scalar(value):
        return "scalar"
    return "nothing" if value is None else "object"


def _symbols(value: Any) -> list[str]:
    if isinstance(value, torch.Tensor) and value.is_nested:  # Dynamo treats those in its own way.
        return []
    symbols = [tensors.symbol(size) for size in (value.shape if isinstance(value, torch.Tensor) else [value])]
    return symbols if any(symbols) else []


def _input_label(origin: str) -> str:
    names = [key or attribute for key, attribute in _NAME_IN_ORIGIN.findall(origin)]
    words = [name for name in names if not name.isdigit() and name not in ("self", "args", "kwargs")]
    return "x" if not words or words[-1].startswith("___") else words[-1]


def _falling_back(record: Json) -> list[Json]:
    """The node inside the block that has Inductor call PyTorch's own kernel for it."""
    block, args = f"{record['name']}.fallback", [{"code": '{"fallback_to_eager": True}'}]
    enter = {"name": block, "target": "enter.torch.fx.traceback.annotate", "args": args, "yields": "object"}
    return [enter, record, {"name": f"{block}.end", "target": "leave", "args": [{"node": block}], "yields": "nothing"}]


@dataclass
class Signature:
    """How a call of the FX graph maps to the inputs and outputs of the recorded one."""

    inputs: dict[str, int] = field(default_factory=dict)  # The position of each input among the arguments.
    boxed: set[str] = field(default_factory=set)  # Python numbers that are passed as tensors.
    constants: dict[str, Any] = field(default_factory=dict)  # Tensors that the graph holds, which become inputs.
    held: dict[str, int] = field(default_factory=dict)  # The positions of those, where a check adds its copies of them.
    outputs: list[str] = field(default_factory=list)
    tracked: list[str] = field(default_factory=list)  # The outputs that require a gradient.
    doubtful: bool = False  # It has an op that Dynamo may refuse to trace again.

    def bind(self, args: Sequence[Any]) -> dict[str, Any]:
        values = {name: args[position] for name, position in self.inputs.items()}
        copies = {name: args[position] for name, position in self.held.items() if position < len(args)}
        return values | {name: values[name].item() for name in self.boxed} | self.constants | copies


def write_graph(module: Any, extractor: Extractor, origins: Origins) -> tuple[Json, Signature]:
    body = _Body(module, extractor, Signature(), {})
    body.write_inputs(origins or [("", False)] * len(body.placeholders))
    results = tensors.tree_leaves(body.write_calls())
    outputs = [body.argument(output) for output in results]
    body.signature.outputs = [output.get("node", "") if isinstance(output, dict) else "" for output in outputs]
    for name, result in zip(body.signature.outputs, results, strict=True):
        if name and getattr(tensors.example_of(result), "requires_grad", False):
            body.signature.tracked.append(name)
    graph = {"nodes": body.nodes, "result": {"tuple": outputs}, "subgraphs": list(body.subgraphs.values())}
    return graph, body.signature


class _Body(exporter.Exporter):
    """The graph or one of its subgraphs, which all share the signature and the table of subgraphs."""

    def __init__(self, module: Any, extractor: Extractor, signature: Signature, subgraphs: Json, prefix: str = ""):
        super().__init__(module)
        self.extractor, self.signature, self.subgraphs, self.prefix = extractor, signature, subgraphs, prefix
        self.stand_ins: dict[Any, Any] = {}  # The arguments for FX nodes that get no node of their own.

    def write_inputs(self, origins: Origins) -> None:
        by_origin = {origin: node for node, (origin, _) in zip(self.placeholders, origins, strict=True)}
        derived = []
        for position, (node, (origin, boxed)) in enumerate(zip(self.placeholders, origins, strict=True)):
            layout = _LAYOUT_OF.fullmatch(origin)
            if layout and layout[1] in by_origin:
                args = [{"node": by_origin[layout[1]].name}, *([int(layout[3])] if layout[3] else [])]
                if node.users:
                    derived.append(self.describe(node, kind="method", target=layout[2], args=args, label=layout[2]))
                continue
            label = _input_label(origin) if origin else node.name
            record = self.describe(node, kind="input", origin=origin, label=label)
            if boxed and all(user.target == "item" for user in node.users):
                self.stand_ins |= dict.fromkeys(node.users, {"node": node.name})  # noqa: RUF024
                record |= {"yields": "scalar", "symbols": ["number"]}
                self.signature.boxed.add(node.name)
            self.signature.inputs[node.name] = position
            self.nodes.append(record)
        self.nodes += derived

    def describe(self, node: Any, **fields: Any) -> Json:
        value = tensors.example_of(node)
        label = re.sub(r"(_default)?(_\d+)*$", "", node.name)
        return {"name": node.name, "yields": yields(value), "symbols": _symbols(value), "label": label} | fields

    def write_parameters(self, count: int | None = None) -> None:
        for node in self.placeholders[:count]:
            label = re.sub(r"^l_|(_+\d*)+$", "", node.name).rpartition("parameters_")[2]
            self.nodes.append(self.describe(node, kind="input", label=label))

    def write_call(self, node: Any) -> None:
        if node.op == "call_module":
            raise Unsupported(f"it calls the module {node.target} as a whole")
        if node not in self.stand_ins and getattr(node.target, "__name__", "") != "lazy_load_decompositions":
            record = self.describe(node) | self.replayable_call(node)
            falls_back = node.meta.get("custom", {}).get("fallback_to_eager")
            switches = record["target"].startswith("enter.") or record["target"] == "leave"
            self.nodes += _falling_back(record) if falls_back and not switches else [record]

    def replayable_call(self, node: Any) -> Json:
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
        elif name == "flex_attention" and (call := higher_order.flex_call(node)) is not None:
            return self.flex_attention(node, call)
        elif name == "tag_activation_checkpoint":
            target, kwargs = "torch.utils.checkpoint.checkpoint", {"use_reentrant": False} | kwargs
        elif (public := ops.PUBLIC_EQUIVALENTS.get(node.target)) is not None:
            target = public
        elif (adapter := higher_order.adapter(self.extractor, node.target)) is not None:
            target = adapter
        else:
            self.signature.doubtful |= higher_order.may_not_replay(node.target)
            target = self.extractor.target(node.target)
        record = self.call(node, target, args, kwargs)
        if "c10d" in target and args and isinstance(args[-1], str):
            record["args"][-1] = {"code": group_name(self.extractor, args[-1])}
        return record | {"kind": kind}

    def leaf(self, value: Any) -> Any:
        if not isinstance(value, torch.fx.Node):
            return self.extractor.leaf(value)
        if value.op == "get_attr" and value not in self.stand_ins:
            self.stand_ins[value] = self.write_attribute(value)
        return self.stand_ins.get(value, {"node": value.name})

    def write_attribute(self, node: Any) -> Json:
        value = self.attribute(node)
        if isinstance(value, torch.fx.GraphModule):
            body = self.nested(node)
            body.write_parameters()
            return body.finish(body.write_calls())
        if isinstance(value, torch.Tensor) and not self.prefix:
            self.signature.constants[node.name] = value
            self.nodes.append({"name": node.name, "kind": "input", "label": "constant"})
            return {"node": node.name}
        return {"code": self.extractor.expression(value)}

    def nested(self, node: Any) -> "_Body":
        prefix = f"{self.prefix}{node.target}_"
        return _Body(self.attribute(node), self.extractor, self.signature, self.subgraphs, prefix)

    def finish(self, result: Any, grad_mode: bool = True) -> Json:
        name, result = self.prefix.rstrip("_"), self.argument(result)
        nodes = [node for node in self.nodes if grad_mode or not node.get("target", "").endswith("set_grad_enabled")]
        self.subgraphs[name] = {"name": name, "nodes": nodes, "result": result}
        return {"subgraph": name}

    def on_context(self, target: str, values: list[Any]) -> None:
        args = [{"node": "ctx"}, *map(self.argument, values)]
        record = {"name": f"ctx.{len(self.nodes)}", "yields": "nothing", "args": args}
        self.nodes.append(record | {"target": target, "kind": "function" if target == "setattr" else "method"})

    def autograd_function(self, node: Any) -> Json:
        """Dynamo passes what forward saves as further results and arguments. A class passes it through `ctx`."""
        forward, backward = self.nested(node.args[0]), self.nested(node.args[1])
        # Older releases give each subgraph a context too, as a first argument that it does not use.
        contexts = len(forward.placeholders) - len(node.args[2:])
        forward.write_parameters()
        forward.nodes[:contexts] = [_CONTEXT]
        results, saved = forward.write_calls()
        kept = [value for value in saved if isinstance(tensors.example_of(value), torch.Tensor)]
        if kept:
            forward.on_context("save_for_backward", kept)
        for method, key in (("mark_non_differentiable", "non_differentiable_idx"), ("mark_dirty", "dirty_idx")):
            if marked := [tensors.tree_leaves(results)[index] for index in node.kwargs.get(key, ())]:
                forward.on_context(method, marked)

        gradients = len(backward.placeholders) - len(saved)
        backward.write_parameters(gradients)
        backward.nodes[:contexts] = [_CONTEXT]
        for index, (value, parameter) in enumerate(zip(saved, backward.placeholders[gradients:], strict=True)):
            attribute = "saved_tensors" if value in kept else f"saved_{index}"
            read: Json = {"target": "getattr", "args": [{"node": "ctx"}, attribute]}
            if value in kept:
                backward.nodes.append(read | {"name": f"ctx.saved.{index}", "yields": "tuple", "label": "saved"})
                read = {"target": "operator.getitem", "args": [{"node": f"ctx.saved.{index}"}, kept.index(value)]}
            else:
                forward.on_context("setattr", [attribute, value])
            backward.nodes.append(backward.describe(parameter, **read))
        subgraphs = [forward.finish(results, grad_mode=False), backward.finish(backward.write_calls(), grad_mode=False)]
        record = self.call(node, "autograd_function", node.args[2:])
        return record | {"args": subgraphs + record["args"], "label": "results"}

    def triton_launch(self, node: Any) -> Json:
        kernel, constants = ops.triton_launch(node.kwargs)
        grids = [self.argument(tuple(grid)) for grid in node.kwargs["grid"]]  # One for each config.
        grid = grids[0]
        if any(other != grid for other in grids):
            grid = self.add_object(f"{node.name}.grids", grid_chooser(self.extractor, kernel), grids, "grid")
        subscript = [{"code": self.extractor.expression(kernel)}, grid]
        launcher = self.add_object(f"{node.name}.grid", "operator.getitem", subscript, "launch")
        record = self.call(node, "__call__", [], node.kwargs["kwargs"] | constants)
        for keyword in record["kwargs"]:
            if (block := ops.descriptor_block(node.kwargs, keyword["name"])) is not None:
                maker = self.extractor.module("triton.tools.tensor_descriptor") + ".TensorDescriptor.from_tensor"
                args = [keyword["value"], self.argument(list(block))]
                keyword["value"] = self.add_object(f"{node.name}.{keyword['name']}", maker, args, "descriptor")
        return record | {"kind": "method", "args": [launcher]}

    def flex_attention(self, node: Any, call: higher_order.FlexCall) -> Json:
        """As a call of the public function."""
        function, mask_class, closure = higher_order.flex_names(self.extractor)

        def closed(role: str, subgraph: Any, captured: Sequence[Any]) -> Json:
            args = [self.argument(each) for each in (subgraph, *captured)]
            return self.add_object(f"{node.name}.{role}", closure, args, role) if captured else args[0]

        extra = [{"name": "score_mod", "value": closed("score_mod", *call.score)}]
        if call.blocks:
            keywords = exporter.keywords(call.mask_keywords, self.leaf)
            keywords.append({"name": "mask_mod", "value": closed("mask_mod", *call.mask)})
            args, maker = [self.argument(each) for each in call.blocks], f"{mask_class}.from_kv_blocks"
            mask = self.add_object(f"{node.name}.mask", maker, args, "block_mask", kwargs=keywords)
            extra.append({"name": "block_mask", "value": mask})
        record = self.call(node, function, node.args[:3], call.keywords)
        record["kwargs"][:0] = extra
        if not call.scaled:
            self.stand_ins |= dict.fromkeys(node.users, {"node": node.name})  # noqa: RUF024
            return record | {"yields": "tensor", "label": "out"}
        self.stand_ins |= {user: {"node": user.args[0].name} for user in call.scaled}
        return record | {"label": "results"}

    def add_object(self, name: str, target: str, args: list[Any], label: str, **fields: Any) -> Json:
        self.nodes.append({"name": name, "target": target, "args": args, "yields": "object", "label": label} | fields)
        return {"node": name}
