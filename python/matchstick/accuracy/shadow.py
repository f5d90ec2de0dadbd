"""Changed copies of a graph, which are checked in its place where its own results say too little."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch

from matchstick.accuracy.calls import drew_since, random_state
from matchstick.internals import tensors

# Where the functions that are built in, and so have no signature, take their rate of dropout.
_RATE_POSITIONS = {
    "scaled_dot_product_attention": 4,
    "dropout": 1,
    "dropout_": 1,
    "native_dropout": 1,
    "feature_dropout": 1,
}


def copy_module(module: Any) -> Any:
    """A backend is free to change the graph that it is given."""
    duplicate = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
    for name, child in duplicate.named_children():
        if isinstance(child, torch.fx.GraphModule):
            setattr(duplicate, name, copy_module(child))
    return duplicate


def _switch_off_dropout(node: Any) -> None:
    name = getattr(node.target, "__name__", "")
    parameters = list(inspect.signature(node.target).parameters) if inspect.isfunction(node.target) else []
    keyword = "p" if "dropout" in name else "dropout_p"
    position = parameters.index(keyword) if keyword in parameters else _RATE_POSITIONS.get(name)
    if position is not None and position < len(node.args):
        node.update_arg(position, 0.0)
    elif position is not None:
        node.update_kwarg(keyword, 0.0)


class _Decisions(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.found: list[Any] = []

    def run_node(self, node: Any) -> Any:
        operands = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
        value = super().run_node(node)
        discrete = isinstance(value, torch.Tensor) and not value.is_floating_point() and not value.is_complex()
        if discrete and any(operand.is_floating_point() for operand in operands):
            self.found.append(node)
        return value


def with_decisions(module: Any, args: Sequence[Any]) -> Any:
    """The graph, returning also each integer or boolean that it makes of floats. None if those are all returned."""
    decisions = _Decisions(copy_module(module))
    decisions.run(*args)
    output = decisions.graph.output_node()
    if not (hidden := [node for node in decisions.found if node not in output.all_input_nodes]):
        return None
    output.args = ((*tensors.tree_leaves(output.args), *hidden),)
    decisions.module.recompile()
    return decisions.module


class _Draws(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.drawn: dict[Any, Any] = {}

    def run_node(self, node: Any) -> Any:
        state = random_state()
        value = super().run_node(node)
        if drew_since(state) and isinstance(value, torch.Tensor):
            self.drawn[node] = value.detach().clone()
        return value


class Shadow:
    """The graph with dropout off, and each other random op replaced by an input: a compiler draws in its own way."""

    def __init__(self, module: Any) -> None:
        self._drawing = copy_module(module)
        for part in self._drawing.modules():
            for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
                _switch_off_dropout(node)
            if isinstance(part, torch.fx.GraphModule):
                part.recompile()
        self.module: Any = None

    def draw(self, args: Sequence[Any]) -> list[Any]:
        """The further inputs for a call. The first time, this also builds `module`."""
        draws = _Draws(self._drawing)
        draws.run(*args)
        if self.module is None:
            self.module = self._without({node.name for node in draws.drawn})
        return list(draws.drawn.values())

    def _without(self, names: set[str]) -> Any:
        module = copy_module(self._drawing)
        graph = module.graph
        for node in [node for node in graph.nodes if node.name in names]:
            with graph.inserting_before(next(other for other in graph.nodes if other.op != "placeholder")):
                drawn = graph.placeholder(f"drawn_{node.name}")
            if str(getattr(node.target, "__name__", node.target)).endswith("_"):
                node.op, node.target, node.args, node.kwargs = "call_method", "copy_", (node.args[0], drawn), {}
            else:
                node.op, node.target, node.args, node.kwargs = "call_method", "clone", (drawn,), {}
        module.recompile()
        return module
