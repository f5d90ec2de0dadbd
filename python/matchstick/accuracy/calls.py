"""Checks one call of a compiled function. Everything that is run for the check runs on copies."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from matchstick.accuracy.results import Findings, Results, Variant, compare, compare_aliasing, keyed
from matchstick.accuracy.variants import Float64, wider
from matchstick.internals import tensors


def random_state() -> list[Any]:
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]


def set_random_state(state: list[Any]) -> None:
    for set_state, value in zip((torch.set_rng_state, torch.cuda.set_rng_state), state, strict=False):
        set_state(value)


def drew_since(state: list[Any]) -> bool:
    return not all(map(torch.equal, state, random_state()))


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    state = random_state()
    try:
        yield
    finally:
        set_random_state(state)


def copy_arguments(args: Sequence[Any], widen: bool = False) -> tuple[list[Any], list[Any]]:
    """Copies with the same layouts, sharing and flags; and for each, the leaf that collects its gradient, or None."""
    storages: dict[tuple[int, Any], Any] = {}
    tracked: dict[tuple[int, Any], tuple[Any, Any]] = {}
    known: dict[int, tuple[Any, Any]] = {}

    def copy(tensor: Any) -> tuple[Any, Any]:
        key = (tensors.storage_identity(tensor), tensor.dtype if widen else None)
        if key not in storages:
            whole = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())
            storages[key] = whole.to(wider(tensor.dtype) if widen else tensor.dtype, copy=True)
        flat, leaf = storages[key] if widen else storages[key].view(tensor.dtype), None
        if tensor.requires_grad and not tensor.is_leaf:  # The function may write to it, which a leaf forbids.
            if key not in tracked:
                leaf = flat.detach().requires_grad_()
                tracked[key] = (leaf.clone(), leaf)
            flat, leaf = tracked[key]
        view = flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        view = tensors.negated_view(view) if tensor.is_neg() else view
        view = view.conj() if tensor.is_conj() else view
        if isinstance(tensor, torch.nn.Parameter):
            view = torch.nn.Parameter(view, tensor.requires_grad)
        elif leaf is None:
            view = view.detach().requires_grad_(tensor.requires_grad)
        vars(view).update(vars(tensor))
        return view, view if leaf is None and tensor.requires_grad else leaf

    for value in args:
        plain = isinstance(value, torch.Tensor) and not tensors.is_zero_tensor(value)
        with torch.inference_mode(plain and value.is_inference()), torch.enable_grad():
            if id(value) not in known:
                known[id(value)] = copy(value) if plain else (value, None)
    return [known[id(value)][0] for value in args], [known[id(value)][1] for value in args]


class CallCheck:
    """Made before the call, while the arguments still have their values."""

    def __init__(self, eager: Callable[..., Any], compiled: Callable[..., Any], args: Sequence[Any]) -> None:
        self.eager, self.compiled = eager, compiled
        self.arguments, _ = copy_arguments(args)
        self.random_state = random_state()
        self.random = False  # Whether the function draws random numbers. Known after `forward`.
        self.grad_enabled = torch.is_grad_enabled()
        self.autocasts = tensors.autocasts()

    @contextlib.contextmanager
    def modes(self) -> Iterator[None]:
        """Those of the call, which are over by the time that its backward is checked."""
        with contextlib.ExitStack() as stack, torch.set_grad_enabled(self.grad_enabled):
            for device, dtype in self.autocasts.items():
                stack.enter_context(torch.autocast(device, dtype))
            yield

    def _run(self, function: Callable[..., Any], variant: Variant, gradients: dict[int, Any] | None = None) -> Results:
        args, leaves = copy_arguments(self.arguments, widen=isinstance(variant, Float64))
        with random_state_kept(), variant:
            set_random_state(self.random_state)
            with self.modes():
                outputs = tensors.tree_leaves(function(*args))
            self.random |= drew_since(self.random_state)
            if gradients is None:
                return keyed("inputs", args) | keyed("outputs", outputs)
            sent = {index: gradient for index, gradient in gradients.items() if outputs[index].requires_grad}
            wanted = {index: leaf for index, leaf in enumerate(leaves) if leaf is not None}
            if not sent or not wanted:
                return {}
            seeds = [gradient.to(outputs[index].dtype, copy=True) for index, gradient in sent.items()]
            found = torch.autograd.grad(
                [outputs[index] for index in sent], list(wanted.values()), seeds, allow_unused=True
            )
        pairs = zip(wanted.items(), found, strict=True)
        return {("gradients", index): torch.zeros_like(leaf) if grad is None else grad for (index, leaf), grad in pairs}

    def forward(self, args: Sequence[Any], outputs: Any, findings: Findings, if_random: bool = True) -> None:
        eager = self._run(self.eager, contextlib.nullcontext())
        if self.random and not if_random:
            return
        compiled = keyed("inputs", list(args)) | keyed("outputs", outputs)
        in_order = {key: eager[key] for aspect in ("outputs", "inputs") for key in eager if key[0] == aspect}
        compare(compiled, in_order, lambda variant: self._run(self.eager, variant), findings)
        compare_aliasing(compiled, eager, findings)

    def backward(self, gradients: dict[int, Any], findings: Findings) -> None:
        """`gradients` are those that the real backward sent into the outputs, by position."""
        compiled = self._run(self.compiled, contextlib.nullcontext(), gradients)
        eager = self._run(self.eager, contextlib.nullcontext(), gradients)
        compare(compiled, eager, lambda variant: self._run(self.eager, variant, gradients), findings)


def on_gradients(
    outputs: Any, before: Callable[[dict[int, Any]], None], after: Callable[[], None] | None = None
) -> None:
    """Calls `before` with the gradients that reach the outputs, by position, once for each node behind them."""
    positions: dict[Any, list[tuple[int, int]]] = {}
    for index, output in enumerate(tensors.tree_leaves(outputs)):
        if isinstance(output, torch.Tensor) and output.grad_fn is not None:
            positions.setdefault(output.grad_fn, []).append((index, output.output_nr))
    for node, slots in positions.items():
        node.register_prehook(
            lambda sent, slots=slots: before({index: sent[slot] for index, slot in slots if sent[slot] is not None})
        )
        if after is not None:
            node.register_hook(lambda _produced, _sent: after())
