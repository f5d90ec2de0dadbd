"""The places that running some code can change. Each can be read, and set back to what was read."""

import collections
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch

Contents = tuple[tuple[Any, ...], tuple[Any, ...]]  # Keys, and values. A sequence has no keys.


class Place:
    """`path` is an expression for the object, in which `$0` stands for the call's first argument."""

    def __init__(self, target: Any, path: str, library: bool = False, owner: Any = None) -> None:
        self.target, self.path = target, path
        self.owner = owner  # The object that a statement would name to change it, if one could.
        self.library = library  # It is a library's own business, which may keep other books when it is compiled.
        self.initial = self.read()

    def read(self) -> Contents:
        raise NotImplementedError

    def write(self, contents: Contents) -> None:
        raise NotImplementedError

    def same(self, left: Contents, right: Contents) -> bool:
        return len(left[1]) == len(right[1]) and all(map(operator.is_, left[1], right[1])) and left[0] == right[0]


class Items(Place):
    """A list, a deque or a set."""

    def read(self) -> Contents:
        return (), tuple(self._base().__iter__(self.target))

    def _base(self) -> Any:
        return next(base for base in (list, set, collections.deque) if isinstance(self.target, base))

    def write(self, contents: Contents) -> None:
        base = self._base()
        base.clear(self.target)
        (base.update if base is set else base.extend)(self.target, contents[1])


class Entries(Place):
    """A dict. A subclass's own methods are passed by, since they may do more."""

    def _base(self) -> Any:
        return collections.OrderedDict if isinstance(self.target, collections.OrderedDict) else dict

    def read(self) -> Contents:
        base = self._base()
        return tuple(base.keys(self.target)), tuple(base.values(self.target))

    def write(self, contents: Contents) -> None:
        base = self._base()
        base.clear(self.target)
        for key, value in zip(*contents, strict=True):
            base.__setitem__(self.target, key, value)


class Namespace(Place):
    """The dict of an object's attributes, or with an empty path that of some globals."""

    def read(self) -> Contents:
        return tuple(self.target), tuple(self.target.values())

    def write(self, contents: Contents) -> None:
        wanted = dict(zip(*contents, strict=True))
        for name in self.target.keys() - wanted.keys():
            del self.target[name]
        self.target.update(wanted)

    def path_of(self, key: Any) -> str:
        if str(key).isidentifier():
            return f"{self.path}.{key}" if self.path else str(key)
        return f"getattr({self.path}, {key!r})"


class Attributes(Namespace):
    """Attributes that are in no dict that can be written: slots, a class's own, or a tensor's gradient."""

    def __init__(self, target: Any, names: Iterable[str] | None, path: str, library: bool = False) -> None:
        self.names = names and tuple(names)  # None for all of a class's.
        super().__init__(target, path, library, None if isinstance(target, torch.Tensor) else target)

    def read(self) -> Contents:
        if self.names is None:
            return tuple(vars(self.target)), tuple(vars(self.target).values())
        present = tuple(name for name in self.names if hasattr(self.target, name))
        return present, tuple(getattr(self.target, name) for name in present)

    def write(self, contents: Contents) -> None:
        wanted, held = (dict(zip(*each, strict=True)) for each in (contents, self.read()))
        owner: Any = type if isinstance(self.target, type) else object
        for name in held.keys() - wanted.keys():
            owner.__delattr__(self.target, name)
        for name, value in wanted.items():
            if name not in held or held[name] is not value:
                owner.__setattr__(self.target, name, value)


class Cell(Namespace):
    """A variable of an enclosing function, which reads like a global."""

    def __init__(self, cell: Any, name: str, library: bool) -> None:
        self.name = name
        super().__init__(cell, "", library, cell)

    def read(self) -> Contents:
        try:
            return (self.name,), (self.target.cell_contents,)
        except ValueError:
            return (), ()

    def write(self, contents: Contents) -> None:
        if contents[1]:
            self.target.cell_contents = contents[1][0]
        else:
            del self.target.cell_contents


class Opaque(Place):
    """State that only functions can get at, such as an array's elements. `key` tells two of its states apart."""

    def __init__(self, path: str, get: Callable[[], Any], put: Callable[[Any], Any], key: Callable[[Any], Any]) -> None:
        self.get, self.put, self.key = get, put, key
        super().__init__(None, path)

    def read(self) -> Contents:
        state = self.get()
        return (self.key(state),), (state,)

    def write(self, contents: Contents) -> None:
        self.put(contents[1][0])

    def same(self, left: Contents, right: Contents) -> bool:
        return left[0] == right[0]


class RandomState(Opaque):
    """A generator of random numbers. Its path is an expression that shows its state."""


class Cache(Opaque):
    """That of functools, which Dynamo passes by. No single entry can be removed, so it can only be made empty again."""

    def __init__(self, function: Any, path: str) -> None:
        def put(filled: bool) -> None:
            if not filled:
                function.cache_clear()

        super().__init__(path, lambda: function.cache_info().currsize > 0, put, bool)
