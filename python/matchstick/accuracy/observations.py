"""What a caller can see of a Python value, as results that can be compared: each under an expression that gives it."""

import collections
import enum
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch

from matchstick.accuracy import state
from matchstick.accuracy.reach import ATOMS, Reach, is_users_class, item_path
from matchstick.accuracy.results import Fact, Results, as_result
from matchstick.internals import autograd

DEEPEST = 12
_SEQUENCES = (list, tuple, collections.deque)


def _kind(value: Any) -> str:
    """A value of another kind breaks its caller. One that only has another class often does not."""
    if isinstance(value, torch.Tensor | int | float | complex) or type(value).__module__ == "numpy":
        return "a number or a tensor"
    kinds = ((_SEQUENCES, "a sequence"), (dict, "a dict"), (set | frozenset, "a set"), (str, "a str"))
    return next(
        (name for classes, name in kinds if isinstance(value, classes)), "None" if value is None else "an object"
    )


def _key_text(key: Any) -> str:
    return repr(key) if type(key) in ATOMS or isinstance(key, enum.Enum) else "..."


def changed_keys(place: state.Place, before: state.Contents, after: state.Contents) -> list[Any]:
    old, new = (dict(zip(keys or range(len(values)), values, strict=True)) for keys, values in (before, after))
    return [key for key in old | new if key not in old or key not in new or old[key] is not new[key]]


class Observer:
    """`values_of` gives a tensor as it was at the end of the run that is observed."""

    def __init__(self, reach: Reach, values_of: Callable[[Any], Any] = lambda tensor: tensor, most: int = 5000) -> None:
        self.reach, self.values_of, self.most = reach, values_of, most
        self.skipped = ""  # What was met that cannot be compared.
        self.results: Results = {}
        self.tracked: dict[str, Any] = {}  # The tensors that require a gradient, by path.
        self._seen: set[int] = set()

    def fact(self, expression: str, text: Any, aspect: str = "state") -> None:
        self.results[aspect, expression] = Fact(str(text))

    def value(self, value: Any, path: str, aspect: str, library: bool = False, depth: int = 0) -> None:
        """Of a `library`'s own books only the numbers are taken."""
        if len(self.results) > self.most or depth > DEEPEST:
            self.skipped = "more than can be compared"
            return
        if not library:
            self.fact(f"type({path}).__name__", _kind(value))
            self.fact(f"type({path}).__name__", type(value).__name__, "types")
        if type(value).__module__ == "numpy" and getattr(value, "dtype", None) is not None:
            numeric = value.dtype.kind in "biufc"
            value = torch.from_numpy(sys.modules["numpy"].array(value)) if numeric else value.tolist()
        if (result := as_result(value)) is not None:
            self._number(value, result, path, aspect, library)
        elif isinstance(value, torch.Tensor):
            self.skipped = f"a {type(value).__name__} whose values cannot be read"
        elif type(value) in ATOMS or isinstance(value, enum.Enum):
            if not library:
                self.fact(path, re.sub(r"\d+\.\d+(e[-+]?\d+)?|0x[0-9a-f]+", "...", repr(value)))
        elif id(value) in self.reach.paths and not isinstance(value, tuple):
            if not library and not callable(value):
                self.fact(f"{path} is {self.reach.paths[id(value)][1]}", True)
        elif id(value) not in self._seen:
            self._seen.add(id(value))
            self._parts(value, path, aspect, library, depth + 1)

    def _number(self, value: Any, result: Any, path: str, aspect: str, library: bool) -> None:
        self.results[aspect, path] = self.values_of(result)
        if not isinstance(value, torch.Tensor):
            return
        if not library:
            self.fact(f"{path}.requires_grad", value.requires_grad, "types")
        if value.requires_grad:
            self.tracked[path] = value
        if autograd.in_forward_mode() and result.is_floating_point():
            tangent = autograd.tangent_of(value)
            self.results["tangents", path] = torch.zeros_like(result) if tangent is None else tangent.detach()

    def _parts(self, value: Any, path: str, aspect: str, library: bool, depth: int) -> None:
        parts: Iterable[tuple[str, Any]] = ()
        if isinstance(value, dict):
            entries = list(dict.items(value))  # In one go, since another thread may be changing it.
            parts = [(item_path(path, key, index), item) for index, (key, item) in enumerate(entries)]
            self._shape(path, tuple(value), None, library)
        elif isinstance(value, _SEQUENCES):
            parts = [(f"{path}[{index}]", item) for index, item in enumerate(value)]
            self._shape(path, None, len(value), library)
        elif isinstance(value, set | frozenset) and not library:
            self.fact(path, sorted(map(_key_text, value)))
        elif not callable(value) and hasattr(value, "__dict__"):
            library |= not is_users_class(type(value))
            names = [name for name in vars(value) if not (library and name.startswith("_"))]
            parts = [(f"{path}.{name}", vars(value)[name]) for name in names]
            if not library:
                self.fact(f"sorted(vars({path}))", sorted(names))
        for part, item in parts:
            self.value(item, part, aspect, library, depth)

    def _shape(self, path: str, keys: tuple[Any, ...] | None, length: int | None, library: bool) -> None:
        if not library and keys is not None:
            self.fact(f"list({path})", f"[{', '.join(map(_key_text, keys))}]")
        elif not library:
            self.fact(f"len({path})", length)

    def place(self, place: state.Place, contents: state.Contents, keys: Iterable[Any]) -> None:
        """`keys` are those that either run has changed."""
        held = dict(zip(contents[0] or range(len(contents[1])), contents[1], strict=True))
        if isinstance(place, state.Cache):
            return None
        if isinstance(place, state.RandomState):
            return self.fact(place.path, f"from the state {hash(str(contents[0])) % 10**6}", "random")
        if isinstance(place, state.Opaque):
            return self.value(contents[1][0], place.path, "inputs")
        if isinstance(place.target, set):
            return self.value(set(contents[1]), place.path, "inputs", place.library)
        if not isinstance(place, state.Namespace):
            self._shape(place.path, contents[0] if isinstance(place, state.Entries) else None, len(held), place.library)
        positions = {key: index for index, key in enumerate(held)}
        for key in keys:
            if isinstance(place, state.Namespace):
                if str(key).startswith("_" if place.library else "__"):
                    continue
                if not place.library:
                    there = f"hasattr({place.path}, {key!r})" if place.path else f"{key!r} in globals()"
                    self.fact(there, key in held)
            if key in held:
                if isinstance(place, state.Namespace):
                    path = place.path_of(key)
                else:
                    path = item_path(place.path, key, positions[key])
                self.value(held[key], path, "inputs", place.library)
        return None
