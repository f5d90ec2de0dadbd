"""Writes FX graphs in the engine's IR, as ir/graph_json.cc reads it: for recorded cases, and for the backend."""

import abc
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from matchstick.places import Json, source_of

Leaf = Callable[[Any], Any]


def argument(value: Any, leaf: Leaf, lists_only: bool = False) -> Any:
    """`leaf` writes what is no string, integer or container. With `lists_only`, a list is the only container."""
    if type(value) is str or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, list | tuple):
        tag, items = "list" if lists_only or isinstance(value, list) else "tuple", value
    elif isinstance(value, dict) and not lists_only:
        tag, items = "dict", [part for entry in value.items() for part in entry]
    elif isinstance(value, slice) and not lists_only:
        tag, items = "slice", [value.start, value.stop, value.step]
    else:
        return leaf(value)
    return {tag: [argument(item, leaf, lists_only) for item in items]}


def keywords(values: Mapping[str, Any], leaf: Leaf) -> list[Json]:
    return [{"name": name, "value": argument(value, leaf)} for name, value in values.items()]


class Exporter(abc.ABC):
    lists_only = False

    def __init__(self, module: Any) -> None:
        self.module = module
        self.placeholders: list[Any] = module.graph.find_nodes(op="placeholder")
        self.nodes: list[Json] = []

    @abc.abstractmethod
    def leaf(self, value: Any) -> Any:
        """The argument for an FX node or a constant."""

    @abc.abstractmethod
    def write_call(self, node: Any) -> None:
        """Adds to `nodes` whatever stands for the call."""

    def write_calls(self) -> Any:
        """Returns the FX graph's result."""
        for node in self.module.graph.nodes:
            if node.op == "output":
                return node.args[0]
            if node.op.startswith("call_"):
                self.write_call(node)
        return ()

    def argument(self, value: Any) -> Any:
        return argument(value, self.leaf, self.lists_only)

    def call(self, node: Any, target: str, args: Iterable[Any], kwargs: Mapping[str, Any] | None = None) -> Json:
        written = {"args": [self.argument(value) for value in args], "kwargs": keywords(kwargs or {}, self.leaf)}
        return {"name": node.name, "target": target, "source": source_of(node)} | written

    def attribute(self, node: Any) -> Any:
        return operator.attrgetter(node.target)(self.module)
