"""Watches the gradients that flow into a call's outputs, and out of it into what it read."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import torch

from matchstick.internals import autograd, tensors

Edge = tuple[int, int]  # A node's number and one of its slots; or the id of a leaf, and -1.


def on_gradients(
    outputs: Any, before: Callable[[dict[int, Any]], None], after: Callable[[Any], None] | None = None
) -> None:
    """Calls `before` with the gradients that reach the outputs, by position, once for each node behind them.

    `after` gets those that the node has made.
    """
    positions: dict[Any, list[tuple[int, int]]] = {}
    for index, output in enumerate(tensors.tree_leaves(outputs)):
        if isinstance(output, torch.Tensor) and output.grad_fn is not None:
            positions.setdefault(output.grad_fn, []).append((index, output.output_nr))
    for node, slots in positions.items():
        node.register_prehook(
            lambda sent, slots=slots: before({index: sent[slot] for index, slot in slots if sent[slot] is not None})
        )
        if after is not None:
            node.register_hook(lambda produced, _sent: after(produced))


def _edge(node: Any, slot: int) -> Edge:
    return (id(node.variable), -1) if hasattr(node, "variable") else (autograd.number(node), slot)


def edge_of(tensor: Any) -> Edge:
    return (id(tensor), -1) if tensor.grad_fn is None else _edge(tensor.grad_fn, tensor.output_nr)


def _add(sums: dict[Edge, Any], edge: Edge, gradient: Any) -> None:
    sums[edge] = sums[edge] + gradient if edge in sums else gradient


class Tap:
    """Listens in on the program's own backward, through the nodes that were made from the number `since` on.

    Those nodes hold it, so it must hold none of them.
    """

    def __init__(self, outputs: dict[Any, Any], since: int, on_first: Callable[[], None]) -> None:
        self.sent: dict[Any, Any] = {}  # From outside the call, by the key of the output.
        self.produced: dict[Edge, Any] = {}
        self.ends: set[Edge] = set()
        self.leaks = False  # A gradient came in where no known output is.
        self.on_first: Callable[[], None] | None = on_first
        self._open = True
        self._inside: dict[Edge, Any] = {}  # What reached an output from a later part of the same call.
        self._keys = {edge_of(tensor): key for key, tensor in reversed(outputs.items())}
        self._fed: set[Edge] = set()
        for node in autograd.inner_nodes(outputs.values(), since):
            routes = []
            for index, (earlier, slot) in enumerate(node.next_functions):
                if earlier is not None:
                    inner, edge = autograd.is_inner(earlier, since), _edge(earlier, slot)
                    (self._fed if inner else self.ends).add(edge)
                    routes += [(index, edge, inner)] if not inner or edge in self._keys else []
            node.register_prehook(functools.partial(self._before, autograd.number(node)))
            if routes:
                node.register_hook(functools.partial(self._after, routes))

    def _before(self, node: int, sent: tuple[Any, ...]) -> None:
        if self.on_first is not None:
            self.on_first()
            self.on_first = None
        for slot, gradient in enumerate(sent if self._open else ()):
            if gradient is None:
                continue
            if (edge := (node, slot)) not in self._keys:
                self.leaks |= edge not in self._fed
            elif edge not in self._inside:
                self.sent[self._keys[edge]] = gradient.detach().clone()
            elif (outside := gradient.detach() - self._inside[edge]).any():
                self.sent[self._keys[edge]] = outside

    def _after(self, routes: list[tuple[int, Edge, bool]], produced: tuple[Any, ...], _sent: Any) -> None:
        # The tensor itself is kept: while something else holds it, autograd does not write to it.
        for index, edge, inner in routes if self._open else ():
            if produced[index] is not None:
                _add(self._inside if inner else self.produced, edge, produced[index])

    def close(self) -> None:
        self._open, self.on_first = False, None
        self.sent, self.produced, self._inside = {}, {}, {}


def differentiate(outputs: list[Any], sent: list[Any], since: int, take: Callable[[Any, Any], None]) -> None:
    """Runs a backward of our own. `take` gets each leaf with its gradient or None, which is then let go at once."""
    waiting: collections.Counter[int] = collections.Counter()
    leaves = {id(output): output for output in outputs if output.grad_fn is None}
    sums = {(id(output), -1): seed for output, seed in zip(outputs, sent, strict=True) if output.grad_fn is None}

    def divert(routes: list[tuple[int, int]], produced: tuple[Any, ...], _sent: Any) -> tuple[Any, ...]:
        passed = list(produced)
        for index, leaf in routes:
            if passed[index] is not None:
                _add(sums, (leaf, -1), passed[index])
            passed[index] = None
            waiting[leaf] -= 1
            if not waiting[leaf]:
                take(leaves.pop(leaf), sums.pop((leaf, -1), None))
        return tuple(passed)

    handles = []
    for node in autograd.inner_nodes(outputs, since):
        ends = [(index, end.variable) for index, (end, _) in enumerate(node.next_functions) if hasattr(end, "variable")]
        leaves |= {id(leaf): leaf for _, leaf in ends}
        waiting.update(id(leaf) for _, leaf in ends)
        if ends:
            handles.append(node.register_hook(functools.partial(divert, [(index, id(leaf)) for index, leaf in ends])))
    seeds = [seed.to(output.dtype, copy=True) for output, seed in zip(outputs, sent, strict=True)]
    if wanted := list(leaves.values()):
        with autograd.hooks_lifted(wanted):
            torch.autograd.grad(outputs, wanted, seeds, allow_unused=True)
    for handle in handles:
        handle.remove()
    for identity, leaf in leaves.items():
        take(leaf, sums.get((identity, -1)))
