"""An ATen graph as compiler/driver/declared_graph.cc reads it: nodes, PyTorch's own fake values, and effects."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.node import map_arg

from matchstick.exporter import Exporter
from matchstick.internals import lowering, tensors
from matchstick.places import Json

# The functions of sizes that the compiler has rules for. They run in Python when an operand is no integer.
SIZE_OPERATORS = ("add", "sub", "mul", "floordiv", "mod", "pow", "neg", "getitem")
SIZE_FUNCTIONS = {getattr(operator, name): f"operator.{name}" for name in SIZE_OPERATORS}
SIZE_FUNCTIONS |= {getattr(torch, name): f"torch.{name}" for name in ("sym_min", "sym_max", "sym_sum")}
SPELLED_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
CONSTANTS = {
    *(getattr(torch, name) for name in SPELLED_DTYPES.split()),
    *(torch.strided, torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d),
}


class _OnlyInPython(Exception):
    pass


@dataclass(frozen=True)
class SizeFunction:
    """The one kind of host function that can be stored."""

    function: Callable[..., Any]

    def __call__(self, operands: list[Any]) -> Any:
        return self.function(*operands)


def _device(device: Any) -> str:
    return f"cuda:{torch.cuda.current_device()}" if device.type == "cuda" and device.index is None else str(device)


def _constant(value: Any) -> Any:
    if isinstance(value, float):
        return {"code": repr(float(value)) if math.isfinite(value) else f"float('{value}')"}
    if isinstance(value, torch.device) and value.type in ("cpu", "cuda"):
        return {"code": f"torch.device('{'cpu' if value.type == 'cpu' else _device(value)}')"}
    spelled = isinstance(value, torch.dtype | torch.layout | torch.memory_format) and value in CONSTANTS
    if spelled or isinstance(value, bool | None):
        return {"code": str(value)}
    raise _OnlyInPython


def _value(fake: Any, aliases: bool = False) -> Any:
    if isinstance(fake, tuple | list):
        return [_value(item, aliases) for item in fake]
    if isinstance(fake, torch.SymInt) or type(fake) is int:
        return {"int": lowering.size_expression(fake)}
    strided = isinstance(fake, torch.Tensor) and fake.layout == torch.strided and not fake.is_nested
    if not strided or fake.device.type not in ("cpu", "cuda"):
        return None if fake is None else {}
    value = {
        "dtype": tensors.dtype_name(fake.dtype),
        "device": _device(fake.device),
        "sizes": [lowering.size_expression(size) for size in fake.shape],
    }
    order = None if aliases else lowering.dense_order(fake)
    return value if order is None else value | {"order": order}


class Declaration(Exporter):
    lists_only = True

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        attributes = module.graph.find_nodes(op="get_attr")
        self.constants = [self.attribute(node) for node in attributes]  # They are passed after the graph's inputs.
        self.hosts: list[Callable[[list[Any]], Any]] = []
        self.values: Json = {node.name: _value(node.meta.get("val")) for node in (*self.placeholders, *attributes)}
        self.effects: Json = {}
        self.nodes += [{"name": name, "kind": "input"} for name in self.values]
        graph = {"nodes": self.nodes, "result": {"tuple": [self._result(result) for result in self.write_calls()]}}
        self.document = {"graph": graph, "values": self.values, "effects": self.effects}

    def leaf(self, value: Any) -> Any:
        return {"node": value.name} if isinstance(value, torch.fx.Node) else _constant(value)

    def _host(self, name: str, function: Callable[[list[Any]], Any]) -> None:
        self.effects.setdefault(name, {})["host"] = len(self.hosts)
        self.hosts.append(function)

    def _result(self, result: Any) -> Any:
        if isinstance(result, torch.fx.Node | int | float | None):
            return self.argument(result)
        name = f"result.{len(self.hosts)}"
        self._host(name, lambda _: result)
        self.values[name] = {}
        self.nodes.append({"name": name, "target": "python.constant"})
        return {"node": name}

    def write_call(self, node: Any) -> None:
        function, schema = node.target, lowering.schema_of(node.target)
        given = schema.bind(node.args, node.kwargs) if schema else node.args
        self.effects[node.name] = dict(schema.effects) if schema else {"ordered": function not in SIZE_FUNCTIONS}
        # Without a value there is nothing to expect of it.
        self.values[node.name] = _value(node.meta.get("val", node), "aliases" in self.effects[node.name])
        try:
            self.nodes.append(self._dispatched(node, schema, given))
        except _OnlyInPython:
            self.nodes.append(self._in_python(node, given))

    def _dispatched(self, node: Any, schema: lowering.Schema | None, given: Any) -> Json:
        function, objects = node.target, (each for each in node.all_input_nodes if self.values[each.name] == {})
        if schema and schema.is_dispatched and all(lowering.is_boxable(each.meta.get("val")) for each in objects):
            return self.call(node, f"torch.ops.{function}", given)
        if function not in SIZE_FUNCTIONS or node.kwargs:
            raise _OnlyInPython
        record = self.call(node, SIZE_FUNCTIONS[function], given)
        self._host(node.name, SizeFunction(function))
        return record

    def _in_python(self, node: Any, given: Any) -> Json:
        """For what the dispatcher cannot call, such as a higher-order op. Its arguments are the nodes that it reads."""
        operands, arguments = node.all_input_nodes, (node.args, node.kwargs)
        function = lowering.callable_of(node.target)
        effects = self.effects[node.name]

        def positions(position: int) -> list[int]:
            found: list[Any] = []
            map_arg(given[position], found.append)
            return [operands.index(each) for each in found]

        if lowering.schema_of(node.target):
            effects["writes"] = [found for position in effects.get("writes", []) for found in positions(position)]
            if "aliases" in effects:
                effects["aliases"] = positions(effects["aliases"])[0]
        elif lowering.may_write(node.target):
            effects["writes"] = list(range(len(operands)))

        def call(values: list[Any]) -> Any:
            args, kwargs = map_arg(arguments, dict(zip(operands, values, strict=True)).__getitem__)
            return function(*args, **kwargs)

        self._host(node.name, call)
        name = "".join(letter if letter.isalnum() else "_" for letter in getattr(node.target, "__name__", "call"))
        return self.call(node, f"python.{name}", operands)
