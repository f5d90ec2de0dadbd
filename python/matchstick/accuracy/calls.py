"""Checks one call of a compiled graph. Everything that is run for the check runs on copies."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick.accuracy import gradients, results, screen
from matchstick.accuracy.copying import copy_arguments
from matchstick.accuracy.draws import (
    Collectives,
    Draws,
    random_state,
    random_state_kept,
    same_random_state,
    set_random_state,
)
from matchstick.accuracy.results import Comparison, Findings, Incomparable, Key, Results, Sink, Variant, keyed
from matchstick.accuracy.variants import Float64
from matchstick.internals import distributed, subclasses, tensors

_PLAIN: Variant = contextlib.nullcontext()
_ALONE = "it has a collective, and the other ranks do not check a graph with it at the same point"


class OtherDraws(Incomparable):
    """Eager could not be given the random numbers that the compiled call drew."""


class EagerRaises(Exception):
    """Its cause is what eager raised, where the compiled call returned."""


@dataclass
class Known:
    """What the earlier checks of a graph have taught."""

    noise: screen.Noise = field(default_factory=screen.Noise)
    communicates: bool = False
    joined: dict[str, bool] = field(default_factory=dict)  # By process group: whether all its ranks check too.
    held: int = 0  # So many of the last arguments stand for tensors that the compiled graph holds.
    same_draws: bool = False  # Eager gets the compiled graph's random numbers, by itself or under the plan.
    may_imitate: bool = False
    plan: tuple[int, ...] = ()  # That of `Draws`.
    borne_out: set[tuple[int, ...]] = field(default_factory=set)  # Plans that held for the function's other graphs.


@dataclass
class Backward:
    sent: dict[int, Any] = field(default_factory=dict)  # The gradients that reached the outputs, by position.
    observed: Collection[int] = ()  # The outputs whose own gradients the program looks at.
    twice: bool = False  # The gradients are differentiated in their turn.


class CallCheck:
    """Made before the call, while the arguments still have their values. `shared` is as for `copy_arguments`."""

    def __init__(
        self,
        eager: Callable[..., Any],
        compiled: Callable[..., Any],
        args: Sequence[Any],
        known: Known,
        shared: Collection[int] = (),
    ) -> None:
        self.eager, self.compiled, self.known, self.shared = eager, compiled, known, shared
        own = iter(copy_arguments([value for position, value in enumerate(args) if position not in shared])[0])
        self.arguments = [value if position in shared else next(own) for position, value in enumerate(args)]
        self._versions = self._shared_versions()
        self.random_state = self._state_after = random_state()
        self.random = False  # Whether the function draws random numbers.
        self.modes = tensors.modes_now()
        self._collectives: list[tuple[Any, Any]] = []
        self._drew_alike = True

    def _shared_versions(self) -> list[int]:
        return [tensors.version(self.arguments[position]) for position in self.shared]

    def ended(self) -> None:
        """Just after the compiled call."""
        self._state_after = random_state()
        self.random = not same_random_state(self.random_state, self._state_after)

    def copies(self, widen: bool = False) -> tuple[list[Any], list[Any]]:
        return copy_arguments(self.arguments, widen, self.shared)

    def _join(self, group: str, what: str) -> None:
        """A collective that only this rank repeats would pair with the next real one of the others."""
        if group not in self.known.joined and distributed.has_peers():
            self.known.joined[group] = distributed.all_join(group, what)
        if not self.known.joined.get(group, True):
            raise Incomparable(_ALONE)

    @contextlib.contextmanager
    def _running(self, variant: Variant, draws: Draws | None, seed: int | None) -> Iterator[None]:
        if self._shared_versions() != self._versions:
            raise Incomparable("its weights had been changed by then")
        if any(subclasses.is_freed(self.arguments[position]) for position in self.shared):
            raise Incomparable("its weights had been freed by then, and were too large to copy")
        if not all(self.known.joined.values()):
            raise Incomparable(_ALONE)
        with random_state_kept(), contextlib.ExitStack() as stack:
            set_random_state(self.random_state)
            if seed is not None:
                torch.manual_seed(seed)
            if draws is not None and self.known.communicates:
                stack.enter_context(Collectives(self._collectives, self._join))
            if draws is not None and (draws.plan or draws.listing):
                stack.enter_context(draws)
            with variant:
                yield

    def _forward(self, variant: Variant, draws: Draws | None, seed: int | None = None) -> Results:
        """Without `draws` it is the compiled graph that is run."""
        args, _ = self.copies(widen=isinstance(variant, Float64))
        with self._running(variant, draws, seed), self.modes():
            outputs = (self.compiled if draws is None else self.eager)(*args)
            if draws is not None and seed is None:
                self.random |= not same_random_state(self.random_state, random_state())
                self._drew_alike = same_random_state(self._state_after, random_state())
        return keyed("outputs", outputs) | keyed("inputs", args)

    def _reference(self) -> Results:
        known = self.known
        try:
            eager = self._forward(_PLAIN, Draws(known.plan))
        except (Incomparable, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise EagerRaises from error
        if self.random and not known.same_draws and not known.plan and known.may_imitate:
            self._forward(_PLAIN, listed := Draws(listing=True))
            known.may_imitate, known.plan = False, (len(listed.made),) if listed.made else ()
            listed.prepare()
            known.same_draws = known.plan in known.borne_out
            eager = self._forward(_PLAIN, Draws(known.plan))
        return eager

    def _draws_hold(self, compiled: Results, run: Callable[[int | None], Results], findings: Findings) -> bool:
        """Whether eager had the compiled call's random numbers. It did if other ones agree far worse.

        If not, a NaN still shows something. Raises OtherDraws if nothing else can.
        """
        if not self.random or (self.known.same_draws and self._drew_alike):
            return True
        inexact = {key: ours for key, ours in compiled.items() if ours.is_floating_point() and ours.numel()}
        doubtful = [key for key, ours in inexact.items() if not ours.isfinite().all()]
        runs = [run(seed) for seed in (None, 1, 2)] if doubtful or self._drew_alike else []
        for key, ours in inexact.items() if runs and self._drew_alike else ():
            if all(key in each and each[key].shape == ours.shape for each in runs):
                same, *others = (screen.measure(ours, each[key]).whole for each in runs)
                if same * (10 if ours.numel() >= 16 else 300) < min(others):
                    self.known.same_draws = True
                    self.known.borne_out.add(self.known.plan)
                    return True
        for key in (key for key in doubtful if all(key in each and each[key].isfinite().all() for each in runs)):
            findings.diverge(key, "is not finite, where eager's is whatever it draws")
        if findings.divergences or not self._drew_alike:
            raise OtherDraws
        return False

    def forward(self, real: tuple[Sequence[Any], Any] | None, findings: Findings, strides: bool = False) -> None:
        """`real` has the call's own arguments and outputs. Without it the compiled graph is run again."""

        def run(variant: Variant = _PLAIN, seed: int | None = None) -> Results:
            return self._forward(variant, Draws(self.known.plan, variant=variant), seed)

        self.known.noise.tick()
        eager = self._reference()
        compiled = keyed("outputs", real[1]) | keyed("inputs", list(real[0])) if real else self._forward(_PLAIN, None)
        sure = self._draws_hold(compiled, lambda seed: run(seed=seed), findings)
        results.compare(compiled, eager, run, findings, self.known.noise if sure else None)
        if findings.divergences and not sure:
            findings.divergences.clear()
            raise OtherDraws
        results.compare_aliasing(compiled, eager, findings)
        if strides:
            results.compare_strides(compiled, eager, findings)

    def _backward(self, how: Backward, variant: Variant, draws: Draws | None, sink: Sink, seed: Any = None) -> None:
        args, leaves = self.copies(widen=isinstance(variant, Float64))
        leaves = leaves[: len(leaves) - self.known.held]
        keys: dict[int, Key] = {id(leaf): ("gradients", at) for at, leaf in enumerate(leaves) if leaf is not None}

        def take(tensor: Any, gradient: Any) -> None:
            if id(tensor) in keys:
                sink(keys.pop(id(tensor)), torch.zeros_like(tensor) if gradient is None else gradient.detach())

        with self._running(variant, draws, seed):
            with self.modes():
                outputs = tensors.tree_leaves((self.compiled if draws is None else self.eager)(*args))
            made = len(draws.made) if draws else 0
            sent = {index: gradient for index, gradient in how.sent.items() if outputs[index].requires_grad}
            roots, wanted = [outputs[index] for index in sent], [leaf for leaf in leaves if leaf is not None]
            seeds = [gradient.to(outputs[index].dtype, copy=True) for index, gradient in sent.items()]
            if sent and wanted and (how.twice or how.observed):
                observed = [index for index in how.observed if outputs[index].requires_grad]
                keys |= {id(outputs[index]): ("activations", index) for index in observed}
                wanted += [outputs[index] for index in observed]
                for tensor, gradient in zip(wanted, _gradients(roots, wanted, seeds, how.twice), strict=True):
                    take(tensor, gradient)
            elif sent:
                gradients.differentiate(roots, seeds, 0, take)
            for leaf in wanted:
                take(leaf, None)
        if draws and len(draws.made) > made and self.known.plan:
            raise OtherDraws

    def backward(self, how: Backward, findings: Findings) -> None:
        def parts(seed: int | None) -> Results:
            found: Results = {}
            self._backward(
                how, _PLAIN, Draws(self.known.plan), lambda key, each: found.update({key: _part(each)}), seed
            )
            return found

        compiled, comparison = Results(), Comparison(findings, self.known.noise)
        self._backward(how, _PLAIN, None, compiled.__setitem__)
        unsure = self.random and not (self.known.same_draws and self._drew_alike)
        if unsure and not self._draws_hold({key: _part(each) for key, each in compiled.items()}, parts, findings):
            raise OtherDraws

        def take(key: Key, eager: Any) -> None:
            if key in compiled:
                with tensors.undisturbed():
                    comparison.add(key, compiled.pop(key), eager)

        self._backward(how, _PLAIN, Draws(self.known.plan), take)
        plan = self.known.plan
        comparison.settle(lambda variant, sink: self._backward(how, variant, Draws(plan, variant=variant), sink))


def _part(gradient: Any) -> Any:
    """A sample that is not finite if the whole is not."""
    flat = results.as_result(gradient).reshape(-1)
    return flat[:: len(flat) // screen.SAMPLED | 1] + 0 * flat.abs().max() if len(flat) else flat


def _gradients(roots: list[Any], wanted: list[Any], seeds: list[Any], twice: bool) -> Sequence[Any]:
    found: Sequence[Any] = torch.autograd.grad(roots, wanted, seeds, create_graph=twice, allow_unused=True)
    if not twice:
        return found
    with torch.enable_grad():
        squares = [each.square().sum() for each in found if each is not None and each.requires_grad]
    return torch.autograd.grad(squares, wanted, allow_unused=True) if squares else [None] * len(wanted)
