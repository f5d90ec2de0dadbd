"""The results of a whole call of the user's function. For a copy of the process, since the call has its effects."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from matchstick.accuracy.results import Results, Variant, keyed
from matchstick.internals import dynamo, hooks, tensors


def obstacle(call: dynamo.CompiledCall) -> str | None:
    module = getattr(call.function, "__self__", None) or getattr(call.function, "__wrapped__", None)
    shared = isinstance(module, torch.nn.Module) and any(weight.is_shared() for weight in module.parameters())
    return "the model is in shared memory" if shared else None


def _leaves_behind(outputs: list[Any], boundary: list[Any]) -> list[Any]:
    """The tensors that would collect a gradient from `outputs`, not looking past the call's own arguments."""
    seen = {tensor.grad_fn for tensor in boundary} | {None}
    pending, leaves = [output.grad_fn for output in outputs], []
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            leaves += [node.variable] if hasattr(node, "variable") else []
            pending += [earlier for earlier, _ in node.next_functions]
    return leaves


def results_of(function: Callable[..., Any], call: dynamo.CompiledCall, variant: Variant) -> Results:
    arguments = tensors.tensors_in((call.args, call.kwargs))
    for tensor in arguments:
        if not tensors.is_wrapper(tensor) and tensor.is_shared():  # As a DataLoader's batches are.
            tensor.data = tensor.data.clone()
    with variant, hooks.tracing_stopped() if function is call.function else contextlib.nullcontext():
        outputs = function(*call.args, **call.kwargs)
        results = keyed("outputs", outputs) | keyed("inputs", arguments)
        tracked = [leaf for leaf in tensors.tensors_in(outputs) if leaf.grad_fn]
        # Both copies have the program's addresses, so `id` names the same weight in each.
        wanted = {id(leaf): leaf for leaf in _leaves_behind(tracked, arguments) if isinstance(leaf, torch.nn.Parameter)}
        wanted |= {index: tensor for index, tensor in enumerate(arguments) if tensor.requires_grad}
        if tracked and wanted:
            generator = torch.Generator().manual_seed(0)
            seeds = [torch.randn(output.shape, generator=generator).to(output) for output in tracked]
            gradients = torch.autograd.grad(tracked, list(wanted.values()), seeds, allow_unused=True)
            results |= {
                ("gradients", key): grad for key, grad in zip(wanted, gradients, strict=True) if grad is not None
            }
    return {key: value.detach().resolve_conj().resolve_neg().clone() for key, value in results.items()}
