"""Changed copies of a graph, which are checked in its place where its own results say too little."""

import copy
import inspect
import operator
from collections.abc import Container, Sequence
from typing import Any

import torch

from matchstick.accuracy.draws import drew_since, random_state
from matchstick.internals import tensors

# Where the functions that are built in, and so have no signature, take their rate of dropout.
_RATE_POSITIONS = dict.fromkeys(("dropout", "dropout_", "native_dropout", "feature_dropout"), 1)
_RATE_POSITIONS["scaled_dot_product_attention"] = 4


def copy_module(module: Any) -> Any:
    """A backend is free to change the graph that it is given."""
    duplicate = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
    for name, child in duplicate.named_children():
        if isinstance(child, torch.fx.GraphModule):
            setattr(duplicate, name, copy_module(child))
    return duplicate


def with_held_arguments(module: Any, names: Container[str]) -> tuple[Any, dict[str, Any]]:
    """A copy that takes those of the tensors that the graph holds as further arguments; and the tensors, by name."""
    held = {
        node.name: value
        for node in module.graph.find_nodes(op="get_attr")
        if node.name in names and isinstance(value := operator.attrgetter(node.target)(module), torch.Tensor)
    }
    if not held:
        return module, held
    graph = (duplicate := copy_module(module)).graph
    first = next(node for node in graph.nodes if node.op != "placeholder" and node.name not in held)
    for node in [node for node in graph.find_nodes(op="get_attr") if node.name in held]:
        with graph.inserting_before(first):
            node.replace_all_uses_with(graph.placeholder(f"held_{node.name}"))
        graph.erase_node(node)
    duplicate.recompile()
    return duplicate, held


def _switch_off_dropout(node: Any) -> None:
    name = getattr(node.target, "__name__", "")
    parameters = list(inspect.signature(node.target).parameters) if inspect.isfunction(node.target) else []
    keyword = "p" if "dropout" in name else "dropout_p"
    position = parameters.index(keyword) if keyword in parameters else _RATE_POSITIONS.get(name)
    if position is not None and position < len(node.args):
        node.update_arg(position, 0.0)
    elif position is not None:
        node.update_kwarg(keyword, 0.0)


class _Run(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph, and notes the nodes that make integers or booleans of floats, and what the random ones drew."""

    def __init__(self, module: Any, args: Sequence[Any]) -> None:
        super().__init__(module)
        self.decisions: list[Any] = []
        self.drawn: dict[Any, Any] = {}
        self.run(*args)

    def run_node(self, node: Any) -> Any:
        operands, state = tensors.tensors_in(self.fetch_args_kwargs_from_env(node)), random_state()
        value = super().run_node(node)
        discrete = isinstance(value, torch.Tensor) and not value.is_floating_point() and not value.is_complex()
        if discrete and any(operand.is_floating_point() for operand in operands):
            self.decisions.append(node)
        if drew_since(state) and isinstance(value, torch.Tensor):
            self.drawn[node] = value.detach().clone()
        return value


def with_decisions(module: Any, args: Sequence[Any]) -> Any:
    """The graph, returning also each integer or boolean that it makes of floats. None if those are all returned."""
    run = _Run(copy_module(module), args)
    output = run.graph.output_node()
    if not (hidden := [node for node in run.decisions if node not in output.all_input_nodes]):
        return None
    output.args = ((*tensors.tree_leaves(output.args), *hidden),)
    run.module.recompile()
    return run.module


class Shadow:
    """The graph with dropout off, and each other random op replaced by an input: a compiler draws in its own way."""

    def __init__(self, module: Any) -> None:
        self._drawing = copy_module(module)
        for part in self._drawing.modules():
            if isinstance(part, torch.fx.GraphModule):
                for node in part.graph.nodes:
                    _switch_off_dropout(node)
                part.recompile()
        self.module: Any = None

    def draw(self, args: Sequence[Any]) -> list[Any]:
        """The further inputs for a call. The first time, this also builds `module`."""
        drawn = _Run(self._drawing, args).drawn
        if self.module is None:
            self.module = self._without({node.name for node in drawn})
        return list(drawn.values())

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
