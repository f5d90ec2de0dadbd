"""An ATen graph as compiler/driver/declared_graph.cc reads it: nodes, PyTorch's own fake values, and effects."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.node import map_arg

from matchstick.internals import lowering
from matchstick.places import Json, source_of

# The functions of sizes that the compiler has rules for. They run in Python when an operand is no integer.
SIZE_FUNCTIONS = {
    **{
        getattr(operator, name): f"operator.{name}"
        for name in ("add", "sub", "mul", "floordiv", "mod", "pow", "neg", "getitem")
    },
    **{getattr(torch, name): f"torch.{name}" for name in ("sym_min", "sym_max", "sym_sum")},
}
SPELLED_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
CONSTANTS = {
    *(getattr(torch, name) for name in SPELLED_DTYPES.split()),
    *(torch.strided, torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d),
}


class _OnlyInPython(Exception):
    pass


def _device(device: Any) -> str:
    return f"cuda:{torch.cuda.current_device()}" if device.type == "cuda" and device.index is None else str(device)


def _constant(value: Any) -> Any:
    if isinstance(value, str) or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, float):
        return {"code": repr(float(value)) if math.isfinite(value) else f"float('{value}')"}
    if isinstance(value, torch.device) and value.type in ("cpu", "cuda"):
        return {"code": f"torch.device('{'cpu' if value.type == 'cpu' else _device(value)}')"}
    if (
        value is None
        or isinstance(value, bool)
        or (isinstance(value, torch.dtype | torch.layout | torch.memory_format) and value in CONSTANTS)
    ):
        return {"code": str(value)}
    raise _OnlyInPython


def _value(fake: Any, aliases: bool = False) -> Any:
    if isinstance(fake, tuple | list):
        return [_value(item, aliases) for item in fake]
    if isinstance(fake, torch.SymInt) or type(fake) is int:
        return {"int": lowering.size_expression(fake)}
    if (
        not isinstance(fake, torch.Tensor)
        or fake.layout != torch.strided
        or fake.is_nested
        or fake.device.type not in ("cpu", "cuda")
    ):
        return None if fake is None else {}
    value = {
        "dtype": str(fake.dtype).removeprefix("torch."),
        "device": _device(fake.device),
        "sizes": [lowering.size_expression(size) for size in fake.shape],
    }
    order = None if aliases else lowering.dense_order(fake)
    return value if order is None else value | {"order": order}


class Declaration:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.hosts: list[Callable[[list[Any]], Any]] = []
        self.constants: list[Any] = []  # The graph's attributes, which are passed after its inputs.
        self.values: Json = {}
        self.effects: Json = {}
        inputs, results = [], []
        calls: list[Json] = []
        for node in module.graph.nodes:
            if node.op == "output":
                results = [self._result(result, calls) for result in node.args[0]]
            elif node.op == "call_function":
                calls.append(self._call(node))
            else:
                inputs.append(node)
                self.values[node.name] = _value(node.meta.get("val"))
        inputs.sort(key=lambda node: node.op == "get_attr")
        self.constants += [operator.attrgetter(node.target)(module) for node in inputs if node.op == "get_attr"]
        nodes = [{"name": node.name, "kind": "input"} for node in inputs] + calls
        self.document = {
            "graph": {"nodes": nodes, "result": {"tuple": results}},
            "values": self.values,
            "effects": self.effects,
        }

    def _argument(self, value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return {"node": value.name}
        return (
            {"list": [self._argument(item) for item in value]} if isinstance(value, tuple | list) else _constant(value)
        )

    def _host(self, name: str, function: Callable[[list[Any]], Any]) -> None:
        self.effects.setdefault(name, {})["host"] = len(self.hosts)
        self.hosts.append(function)

    def _result(self, result: Any, calls: list[Json]) -> Any:
        if isinstance(result, torch.fx.Node | int | float | None):
            return self._argument(result)
        name = f"result.{len(self.hosts)}"
        self._host(name, lambda _: result)
        self.values[name] = {}
        calls.append({"name": name, "target": "python.constant"})
        return {"node": name}

    def _call(self, node: Any) -> Json:
        record = {"name": node.name, "source": source_of(node)}
        function, schema = node.target, lowering.schema_of(node.target)
        given = schema.bind(node.args, node.kwargs) if schema else node.args
        self.effects[node.name] = dict(schema.effects) if schema else {"ordered": function not in SIZE_FUNCTIONS}
        # Without a value there is nothing to expect of it.
        self.values[node.name] = _value(node.meta.get("val", node), "aliases" in self.effects[node.name])
        try:
            if (
                schema
                and schema.is_dispatched
                and not any(
                    self.values[each.name] == {} and not lowering.is_boxable(each.meta.get("val"))
                    for each in node.all_input_nodes
                )
            ):
                return record | {"target": f"torch.ops.{function}", "args": [self._argument(value) for value in given]}
            if function in SIZE_FUNCTIONS and not node.kwargs:
                arguments = [self._argument(value) for value in given]
                self._host(node.name, lambda operands: function(*operands))
                return record | {"target": SIZE_FUNCTIONS[function], "args": arguments}
        except _OnlyInPython:
            pass
        return record | self._in_python(node, given)

    def _in_python(self, node: Any, given: Any) -> Json:
        """For what the dispatcher cannot call, such as a higher-order op. Its arguments are the nodes that it reads."""
        operands, function, arguments = (
            node.all_input_nodes,
            lowering.callable_of(node.target),
            (node.args, node.kwargs),
        )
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
        return {"target": f"python.{name}", "args": [{"node": each.name} for each in operands]}
