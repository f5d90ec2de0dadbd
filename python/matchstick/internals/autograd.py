"""Looking at autograd's graph and engine."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad


@dataclass
class Pass:
    """One run of the engine."""

    roots: tuple[Any, ...] = ()
    retains: bool = False
    differentiable: bool = False
    inputs: tuple[Any, ...] = ()  # If only some gradients are asked for.

    @staticmethod
    def of(args: tuple[Any, ...]) -> "Pass":
        """From the positional arguments of `_engine_run_backward`."""
        roots, _, retains, differentiable, inputs = (*args, *[()] * 5)[:5]
        return Pass(tuple(roots), bool(retains), bool(differentiable), tuple(inputs))


def next_node_number() -> int:
    return int(torch.autograd._get_sequence_nr())


def number(node: Any) -> int:
    """Later nodes of a thread have higher ones."""
    return int(node._sequence_nr())


def in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def is_inner(node: Any, since: int) -> bool:
    """Whether the node was made from that number on, and is no leaf's."""
    return node is not None and not hasattr(node, "variable") and number(node) >= since


def inner_nodes(outputs: Iterable[Any], since: int) -> list[Any]:
    pending: list[Any] = [getattr(output, "grad_fn", None) for output in outputs]
    seen: dict[Any, None] = {}
    while pending:
        if (node := pending.pop()) not in seen and is_inner(node, since):
            seen[node] = None
            pending += [earlier for earlier, _ in node.next_functions]
    return list(seen)


def boundary(outputs: Iterable[Any], since: int) -> tuple[list[Any], bool]:
    """The leaves that the inner nodes lead to, and whether they lead to older nodes too."""
    outputs = list(outputs)
    ends = [getattr(output, "grad_fn", None) for output in outputs]
    ends += [earlier for node in inner_nodes(outputs, since) for earlier, _ in node.next_functions]
    outer = {end: None for end in ends if end is not None and not is_inner(end, since)}
    leaves = [end.variable for end in outer if hasattr(end, "variable")]
    return leaves, len(leaves) < len(outer)


def edges_from(roots: Iterable[Any]) -> set[tuple[Any, int]]:
    """Each node and slot that a backward from the roots would send a gradient to."""
    edges = {(root.grad_fn, root.output_nr) for root in roots if isinstance(root, torch.Tensor)}
    return edges.union(*(node.next_functions for node in inner_nodes(roots, 0)))


def can_run_in_a_fork(fork: Callable[[Callable[[], None]], int]) -> bool:
    """A build with CUDA refuses to, once the process has run a backward."""

    def backward() -> None:
        with torch.inference_mode(False), torch.enable_grad():
            torch.ones((), requires_grad=True, device="cpu").sin().backward()

    return os.waitpid(fork(backward), 0)[1] == 0


def is_observed(tensor: Any) -> bool:
    """Whether the program will see the gradient of a tensor that is no leaf."""
    return bool(tensor.retains_grad or tensor._backward_hooks)


def hooks_of(leaf: Any) -> list[Any]:
    return [
        hook for table in (leaf._backward_hooks, leaf._post_accumulate_grad_hooks) for hook in (table or {}).values()
    ]


@contextlib.contextmanager
def hooks_lifted(leaves: Iterable[Any]) -> Iterator[None]:
    tables = [(leaf._backward_hooks, dict(leaf._backward_hooks)) for leaf in leaves if leaf._backward_hooks]
    for table, _ in tables:
        table.clear()
    try:
        yield
    finally:
        for table, hooks in tables:
            table.update(hooks)


def in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def tangent_of(value: Any) -> Any:
    return forward_ad.unpack_dual(value).tangent if isinstance(value, torch.Tensor) and in_forward_mode() else None


def is_from_compiled_backward(error: BaseException) -> bool:
    """For a backward that no hook of ours saw begin, such as that of a compiled backward."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace is not None and "/_functorch/_aot_autograd/" in trace.tb_frame.f_code.co_filename
