"""Turns live objects into expressions, and collects the definitions that those need."""

import collections
import contextlib
import enum
import functools
import random
import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from matchstick.extract import classes, distributed, functions, literals, operators, patches, subclasses
from matchstick.extract.definitions import Definitions, TooMuchToExtract
from matchstick.extract.rehearsal import drop_what_cannot_run
from matchstick.internals import dynamo, tensors
from matchstick.internals.subclasses import is_subclass, is_transparent
from matchstick.places import Json, is_platform

Built = TypeVar("Built")

MAX_ITEMS = 100_000
MAX_ARRAY_ELEMENTS = 1000


class Extractor(Definitions):
    """Knows how to write each kind of value."""

    def leaf(self, value: Any) -> Json:
        """A constant among the arguments of a graph node."""
        return {"code": self.expression(tensors.hint(value))}

    def target(self, function: Any) -> str:
        """The dotted name of what a graph node calls."""
        name = self.expression(function)
        if isinstance(function, types.FunctionType) and not is_platform(function.__code__.co_filename):
            self.once(("allowed", name), lambda: str(self.define(name, f"torch.compiler.allow_in_graph({name})")))
        return name

    def finish_with_patches(self) -> list[Json]:
        """Patches come last, since one may keep the function that it replaces."""
        lines: dict[tuple[int, str], str] = {}
        count = -1
        while count != len(self.finish()):
            count = len(self.definitions)
            for owner, name, member in list(patches.find(self)):
                lines[id(owner), name] = f"{self.expression(owner)}.{name} = {self.expression(member, name)}"
        for (_, name), line in lines.items():
            self.define(f".{name}", line)
        return self.definitions

    def _expression(self, value: Any, hint: str) -> str:
        if isinstance(value, torch.Tensor) and is_transparent(value) and is_subclass(value):
            made = subclasses.expression(self, value, lambda part: self._expression(part, f"{hint}_part"))
            return self.named(literals.with_flags(made, value), hint)
        if isinstance(value, torch.Tensor):
            made = literals.tensor_code(value)
            if value.numel() <= literals.MAX_SPELLED_ELEMENTS:
                return made
            return self.named(made, hint, "has random values in place of those of a large tensor")
        if isinstance(value, tuple | list | set | frozenset | dict) and len(value) > MAX_ITEMS:
            raise TooMuchToExtract(f"it needs a {type(value).__name__} of more than {MAX_ITEMS} items")
        registered: list[Callable[[Any, str], str | None]]
        registered = [functools.partial(module.expression, self) for module in (operators, distributed)]
        for write in (self._container, self._wrapper, *registered, self._named):
            if (code := write(value, hint)) is not None:
                return code
        if isinstance(value, types.FunctionType):
            return self.function(value, hint)
        return classes.class_of(self, value) if isinstance(value, type) else classes.instance(self, value, hint)

    def _container(self, value: Any, hint: str) -> str | None:
        if type(value) in (tuple, list, set, frozenset) or (isinstance(value, tuple) and hasattr(value, "_fields")):
            self.remember(value, "None")  # For one that holds itself.
            items = ", ".join(self.expression(item, hint) for item in list(value))
            if type(value) is tuple:
                return f"({items}{',' * (len(value) == 1)})"
            if isinstance(value, tuple):
                return f"{self.expression(type(value))}({items})"
            return f"[{items}]" if type(value) is list else f"{type(value).__name__}([{items}])"
        if type(value) in (dict, collections.OrderedDict, collections.defaultdict):
            self.remember(value, "None")
            entries = [(self.expression(key), self.member(key, item, str(key))) for key, item in list(value.items())]
            code = "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
            if isinstance(value, collections.defaultdict):
                code = f"{self.expression(value.default_factory)}, {code}"
            return code if type(value) is dict else f"{self.expression(type(value))}({code})"
        if type(value) is collections.deque:
            return f"{self.expression(type(value))}({self.expression(list(value), hint)}, {value.maxlen})"
        if (made := literals.standard_object(value)) is not None:
            return f"{self.module(made[0])}.{made[1]}"
        if isinstance(value, slice):
            return f"slice{self.expression((value.start, value.stop, value.step))}"
        if (
            type(value).__module__ == "numpy"
            and hasattr(value, "tolist")
            and getattr(value, "size", 0) <= MAX_ARRAY_ELEMENTS
        ):
            array = f"{self.module('numpy')}.array({self.expression(value.tolist())}, dtype={str(value.dtype)!r})"
            return array if value.ndim else f"{array}[()]"
        return None

    def _wrapper(self, value: Any, hint: str) -> str | None:
        """What Python or torch makes out of another function."""
        if (unwrapped := dynamo.unwrap_compiler_decorator(value)) is not None:
            inner = self.expression(unwrapped[0], hint)
            return f"torch.compiler.disable({inner})" if unwrapped[1] else inner
        if isinstance(value, types.MethodType | types.BuiltinMethodType) and value.__self__ is vars(random)["_inst"]:
            return f"{self.module('random')}.{value.__name__}"
        if isinstance(value, types.MethodType):
            self.mentioned.add(value.__name__)
            return f"{self.expression(value.__self__, hint)}.{value.__name__}"
        if type(value) is functools.partial:
            parts = [self.expression(part, hint) for part in (value.func, *value.args)]
            parts += [f"**{self.expression(value.keywords)}"] * bool(value.keywords)
            return f"{self.module('functools')}.partial({', '.join(parts)})"
        if type(value) in (staticmethod, classmethod):
            return f"{type(value).__name__}({self.expression(value.__func__, hint)})"
        if type(value) is property:
            return f"property({self.expression(value.fget, hint)}, {self.expression(value.fset, hint)})"
        cached = isinstance(value, functools._lru_cache_wrapper)
        if not cached and not (isinstance(value, types.FunctionType) and is_platform(value.__code__.co_filename)):
            return None
        wrapped = getattr(value, "__wrapped__", None)
        if not isinstance(wrapped, types.FunctionType) or not self.extracts(wrapped.__code__.co_filename):
            return None
        inner = self.expression(wrapped, hint)
        if cached:
            return f"{self.module('functools')}.lru_cache({inner})"
        if value.__code__.co_filename == contextlib.__file__:
            return f"{self.module('contextlib')}.contextmanager({inner})"
        return inner

    def _named(self, value: Any, hint: str) -> str | None:
        if isinstance(value, types.ModuleType):
            return None if self.extracts(getattr(value, "__file__", None)) else self.module(value.__name__)
        if isinstance(value, types.FunctionType):
            extracted = self.extracts(value.__code__.co_filename) and functions.has_source(value.__code__)
        else:
            extracted = classes.is_extracted(self, value if isinstance(value, type) else type(value))
        if extracted:
            return f"{self.expression(type(value))}.{value.name}" if isinstance(value, enum.Enum) else None
        if (name := literals.public_name(value)) is not None:
            return name
        found = literals.importable_name(value)
        return None if found is None else f"{self.module(found[0])}.{found[1]}"


def extract_what_ran(
    ran: set[functions.CodeKey] | None, build: Callable[[Extractor], Built], spelt: set[str] | None = None
) -> tuple[Built, list[Json]]:
    """Builds again until the code that is extracted mentions no attribute that was left out.

    Without `ran` the libraries' code is not seen, and `spelt` may say what that mentions.
    """
    attributes = (spelt or set()) if ran is None else set()
    while True:
        extractor = Extractor(ran, attributes)
        built = build(extractor)
        definitions = extractor.finish_with_patches()
        if extractor.mentioned <= attributes:
            return built, drop_what_cannot_run(definitions)
        attributes = attributes | extractor.mentioned
