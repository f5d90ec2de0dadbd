"""Random numbers: their state, and giving eager the very ones that Inductor's kernels draw."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from matchstick.accuracy.variants import Jitter
from matchstick.internals import ops, randomness, tensors

# The ops that Inductor turns into draws from a seed of their own. On a CPU, dropout calls `bernoulli_`.
_KINDS = {"bernoulli_.float": "rand", "native_dropout.default": "rand", "rand.default": "rand"}
_KINDS |= {"rand_like.default": "rand", "randn.default": "randn", "randn_like.default": "randn"}


def random_state() -> list[Any]:
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]


def set_random_state(state: list[Any]) -> None:
    for set_state, value in zip((torch.set_rng_state, torch.cuda.set_rng_state), state, strict=False):
        set_state(value)


def same_random_state(left: list[Any], right: list[Any]) -> bool:
    return all(map(torch.equal, left, right))


def drew_since(state: list[Any]) -> bool:
    return not same_random_state(state, random_state())


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    state = random_state()
    try:
        yield
    finally:
        set_random_state(state)


def _is_no_dropout(name: str, args: Any) -> bool:
    return name.startswith("bernoulli_") and not args[0].is_floating_point()


def _laid_out_like(flat: Any, like: Any) -> Any:
    order = sorted(range(like.dim()), key=lambda dim: -like.stride(dim))
    return flat.view([like.shape[dim] for dim in order]).permute([order.index(dim) for dim in range(like.dim())])


class Draws(tensors.DispatchMode):
    """Lists the draws that are made. With a `plan` it makes them as Inductor would.

    The plan has the number of draws in each graph, since a graph takes all its seeds at once. It is only a guess at
    what the compiler did, and so is believed only once the results have borne it out.
    """

    def __init__(self, plan: Sequence[int] = (), listing: bool = False, variant: Any = None) -> None:
        super().__init__()
        self.plan, self.listing = list(plan), listing
        # A draw next to dropout's rate may be decided by rounding, so such draws go both ways under noise.
        self._lean = (-1) ** variant.seed if isinstance(variant, Jitter) else 0
        self.made: list[tuple[str, Any]] = []  # The kind and the device of each.
        self._seeds: list[Any] = []

    def prepare(self) -> None:
        """Builds the kernels for such draws as were made."""
        for kind, device in self.made:
            randomness.kernel(kind, device)

    def _draw(self, kind: str, like: Any) -> Any:
        if not self._seeds:
            self._seeds = list(randomness.seeds(self.plan.pop(0), like.device))
        return _laid_out_like(randomness.kernel(kind, like.device)(self._seeds.pop(0), like.numel()), like)

    @staticmethod
    @functools.cache
    def _rounded(rate: float, dtype: Any) -> float:
        with tensors.undisturbed():
            return float(torch.tensor(rate, dtype=dtype, device="cpu"))

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator.__name__
        if name not in _KINDS or kwargs.get("generator") is not None or _is_no_dropout(name, args):
            return operator(*args, **kwargs)
        like = args[0]
        if name.startswith("rand"):
            like = torch.empty_like(like, **kwargs) if "like" in name else torch.empty(like, **kwargs)
        self.made.append((_KINDS[name], like.device))
        if not self.plan and not self._seeds:
            return operator(*args, **kwargs)
        drawn = self._draw(_KINDS[name], like)
        if name.startswith("rand"):
            return like.copy_(drawn)
        rate = args[1] if name.startswith("native_dropout") else 1 - (args[1] if args[1:] else 0.5)
        kept = drawn > self._rounded(rate, like.dtype) * (1 + self._lean * torch.finfo(like.dtype).eps)
        if name.startswith("bernoulli_"):
            return like.copy_(kept)
        return kept * like * (1 / (1 - args[1])), kept


class Collectives(tensors.DispatchMode):
    """Makes each collective only once, and repeats its result after that.

    Every rank makes the first run, but only a rank in doubt makes more. Where another rounding moves what is sent, what
    comes back is moved as far.
    """

    def __init__(self, known: list[tuple[Any, Any]], before_making: Callable[[str, str], None]) -> None:
        """`before_making` gets the name of the group, and a description of the collective."""
        super().__init__()
        self.known, self.before_making, self.count = known, before_making, 0

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not ops.traits(operator).communicates:
            return operator(*args, **kwargs)
        sent, self.count = tensors.tensors_in(args)[0], self.count + 1
        if self.count > len(self.known):
            if isinstance(args[-1], str):
                self.before_making(args[-1], operator.__name__)
            before = sent.clone()
            self.known.append((before, tensors.tree_map(ops.awaited, operator(*args, **kwargs))))
        before, result = self.known[self.count - 1]
        moved = (sent - before).square().mean().sqrt() if sent.is_floating_point() and sent.numel() else 0
        generator = torch.Generator().manual_seed(self.count)

        def again(part: Any) -> Any:
            return part + torch.randn(part.shape, generator=generator).to(part) * moved if moved else part.clone()

        return sent.copy_(again(result)) if ops.traits(operator).writes else tensors.tree_map(again, result)
