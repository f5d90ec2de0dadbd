"""Finds the state that running code can reach.

It follows an attribute or a global only once code that names it is about to run. So a trainer's dataset is never
walked, though the model that is compiled may hold the trainer.
"""

import argparse
import collections
import collections.abc
import enum
import functools
import inspect
import io
import pickle
import random
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import torch

from matchstick.accuracy import state
from matchstick.accuracy.effects import FirstCallEffect, SideEffect
from matchstick.extract import classes
from matchstick.internals import tensors
from matchstick.places import is_installed, is_platform

MOST_OBJECTS = 200_000
LARGEST_ARRAY_BYTES = 16 << 20
ATOMS = {type(None), bool, int, float, complex, str, bytes, range, slice, torch.dtype, torch.device, torch.Size}
_PLAIN_HOLDERS = (types.SimpleNamespace, argparse.Namespace, collections.UserDict, collections.UserList)
_CACHED_FUNCTION = type(functools.cache(len))
_USERS, _LIBRARY, _TORCH, _PYTHON = range(4)


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> frozenset[str]:
    return frozenset([*code.co_names, *(constant for constant in code.co_consts if isinstance(constant, str))])


def is_users(file: str) -> bool:
    return not is_installed(file) and not is_platform(file)


def looks_up_names(code: types.CodeType) -> bool:
    """Whether it is the user's, and may get at attributes that it does not name."""
    return not names_in(code).isdisjoint(("getattr", "vars", "__dict__")) and is_users(code.co_filename)


def item_path(path: str, key: Any, index: int) -> str:
    plain = type(key) in ATOMS or isinstance(key, enum.Enum)
    return f"{path}[{key!r}]" if plain else f"list({path}.values())[{index}]"


def _owner_of_module(name: str) -> int:
    root = name.partition(".")[0]
    if root == "torch" or root in sys.stdlib_module_names:
        return _TORCH if root == "torch" else _PYTHON
    return _LIBRARY if is_installed(getattr(sys.modules.get(name), "__file__", None) or "") else _USERS


@functools.lru_cache(maxsize=4096)
def _owner(cls: type) -> int:
    return _owner_of_module(str(cls.__module__))


def is_users_class(cls: type) -> bool:
    return _owner(cls) == _USERS or issubclass(cls, _PLAIN_HOLDERS)


def _generator(value: Any, path: str) -> state.RandomState | None:
    if isinstance(value, torch.Generator):
        return state.RandomState(f"{path}.get_state().tolist()", value.get_state, value.set_state, torch.Tensor.tolist)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return state.RandomState(f"{path}.random()", value.getstate, value.setstate, lambda whole: whole)
    if not type(value).__module__.startswith("numpy.random"):
        return None
    if hasattr(value, "get_state"):
        return state.RandomState(f"{path}.random()", value.get_state, value.set_state, pickle.dumps)
    bits = getattr(value, "bit_generator", None)
    put = functools.partial(setattr, bits, "state")
    return None if bits is None else state.RandomState(f"{path}.random()", lambda: bits.state, put, pickle.dumps)


class Reach:
    def __init__(self, on_tensor: Callable[[Any], None]) -> None:
        self.places: list[state.Place] = []
        self.paths: dict[int, tuple[Any, str]] = {}  # Of every object that was met, by its id.
        self.tensors: list[Any] = []
        self.names: set[str] = set()
        self._on_tensor = on_tensor
        self._waiting: dict[str, list[tuple[Any, str, bool]]] = {}  # Values, by the name that leads to them.
        self._partly: dict[int, state.Namespace] = {}  # Those of which only some values were followed, by their owner.
        self.add(vars(random)["_inst"], "random")
        self.numpy: state.Place | None = None
        if (numpy := sys.modules.get("numpy.random")) is not None:
            self.add(numpy.random.__self__, "numpy.random")
            self.numpy = self.places[-1]

    def enter(self, code: types.CodeType, names: dict[str, Any]) -> None:
        """Before `code` runs with those globals. A library's globals are its own caches, and are left alone."""
        if id(names) not in self.paths and is_users(code.co_filename):
            self.paths[id(names)] = (names, "globals()")
            self._add_namespace(state.Namespace(names, "", owner=names))
        self.mention(names_in(code))

    def open_all(self, frame: types.FrameType) -> None:
        """Follows every attribute of the objects that the frame starts from."""
        named = (frame.f_globals.get(name) for name in frame.f_code.co_names)
        for owner in (*frame.f_locals.values(), *named):
            if not isinstance(owner, types.ModuleType) and (place := self._partly.pop(id(owner), None)) is not None:
                self._follow(place, whole=True)

    def mention(self, names: collections.abc.Set[str]) -> None:
        new = names - self.names
        self.names |= new
        for name in self._waiting.keys() & new:
            for value, path, library in self._waiting.pop(name):
                self.add(value, path, library)
        for name in sorted({"grad", "data", "requires_grad", "requires_grad_"} & new):
            for tensor in self.tensors:
                self._add_part(tensor, name)

    def add(self, value: Any, path: str, library: bool = False) -> None:
        if type(value) in ATOMS or id(value) in self.paths:
            return
        if len(self.paths) > MOST_OBJECTS:
            raise SideEffect(f"it can reach more than {MOST_OBJECTS} objects")
        self.paths[id(value)] = (value, path)
        if isinstance(value, torch.Tensor):
            self.tensors.append(value)
            self._on_tensor(value)
            for name in {"grad", "data", "requires_grad", "requires_grad_"} & self.names:
                self._add_part(value, name)
        elif isinstance(value, torch.nn.Module):
            self._add_module(value, path)
        elif isinstance(value, types.FunctionType | types.MethodType | functools.partial):
            self._add_function(value, path)
        elif isinstance(value, type | types.ModuleType):
            self._add_definition(value, path)
        else:
            self._add_items(value, path, library)
            self._add_object(value, path)

    def _add_part(self, tensor: Any, name: str) -> None:
        """What an assignment can change, which no op shows."""
        path = self.paths[id(tensor)][1]
        if name == "data" and not tensors.is_wrapper(tensor):
            put = functools.partial(setattr, tensor, "data")
            with tensors.undisturbed():
                self.places.append(state.Opaque(f"{path}.data", lambda: tensor.data, put, torch.Tensor.data_ptr))
        elif name != "data" and tensor.is_leaf:
            self.places.append(state.Attributes(tensor, [name.rstrip("_")], path))
            self.add(tensor.grad if name == "grad" else None, f"{path}.grad")

    def _add_namespace(self, place: state.Namespace, whole: bool = False) -> None:
        self.places.append(place)
        if not whole:
            self._partly[id(place.owner)] = place
        self._follow(place, whole)

    def _follow(self, place: state.Namespace, whole: bool) -> None:
        for name, value in zip(*place.initial, strict=True):
            if type(value) in ATOMS or id(value) in self.paths:
                continue
            if whole or name in self.names:
                self.add(value, place.path_of(name), place.library)
            else:
                self._waiting.setdefault(name, []).append((value, place.path_of(name), place.library))

    def _add_module(self, module: Any, path: str) -> None:
        if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin) and hasattr(module, "_initialize_hook"):
            raise FirstCallEffect("it initialises a lazy module")
        members, hooks, books = tensors.module_tables(module)
        self.paths |= {id(table): (table, path) for table in books}
        for table in members:
            self._add_namespace(state.Namespace(table, path, owner=module), whole=True)
        for name, table in hooks.items():
            self.places.append(state.Entries(table, f"{path}.{name}", library=True, owner=module))
            for hook in table.values():
                self.add(hook, f"{path}.{name}")
        self._add_namespace(state.Namespace(vars(module), path, not is_users_class(type(module)), module))
        self.add(type(module), type(module).__name__)

    def _add_function(self, function: Any, path: str) -> None:
        if isinstance(function, types.MethodType):
            self.add(function.__self__, path)
            self.add(function.__func__, path)
        elif isinstance(function, functools.partial):
            self.add(function.func, f"{path}.func")
            self.add(function.args, f"{path}.args")
            self.add(function.keywords, f"{path}.keywords")
        else:
            library = not is_users(function.__code__.co_filename)
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                if id(cell) not in self.paths:
                    self.paths[id(cell)] = (cell, name)
                    self._add_namespace(state.Cell(cell, name, library), whole=True)
            if not library:
                self.add(function.__defaults__, f"{path}.__defaults__")
                self._add_namespace(state.Namespace(vars(function), path, owner=function))

    def _add_definition(self, value: Any, path: str) -> None:
        if isinstance(value, type) and _owner(value) == _USERS:
            self._add_namespace(state.Attributes(value, None, path))
            # Python calls some methods without any code naming them.
            for name, member in list(vars(value).items()):
                self.add(classes.function_in(member), f"{path}.{name}")
            for base in value.__bases__:
                self.add(base, base.__name__)
        elif is_users(vars(value).get("__file__") or torch.__file__) and id(vars(value)) not in self.paths:
            self.paths[id(vars(value))] = (vars(value), f"vars({path})")
            self._add_namespace(state.Namespace(vars(value), path, owner=value))

    def _add_items(self, value: Any, path: str, library: bool) -> None:
        items: Any = enumerate(value) if isinstance(value, tuple) else ()
        if isinstance(value, dict | list | set | collections.deque):
            place = (state.Entries if isinstance(value, dict) else state.Items)(value, path, library, value)
            self.places.append(place)
            keys, values = place.initial
            items = zip(keys or range(len(values)), values, strict=True)
        for index, (key, item) in enumerate(items):
            if type(item) not in ATOMS:
                self.add(item, item_path(path, key, index), library)

    def _add_array(self, array: Any, path: str) -> None:
        if array.flags.writeable and array.nbytes > LARGEST_ARRAY_BYTES:
            raise SideEffect(f"it uses a NumPy array of over {LARGEST_ARRAY_BYTES >> 20} MiB")
        if array.flags.writeable:
            put = functools.partial(array.__setitem__, ...)
            self.places.append(state.Opaque(path, array.copy, put, type(array).tobytes))

    def _add_object(self, value: Any, path: str) -> None:
        cls: Any = type(value)
        if (generator := _generator(value, path)) is not None:
            self.places.append(generator)
        elif cls.__module__ == "numpy" and cls.__name__ == "ndarray":
            self._add_array(value, path)
        elif isinstance(value, threading.local):
            self._add_namespace(state.Namespace(vars(value), path, owner=value))
        elif cls is _CACHED_FUNCTION:
            self.places.append(state.Cache(value, path))
            self.add(value.__wrapped__, f"{path}.__wrapped__")
        elif isinstance(value, io.IOBase):
            if value not in (sys.__stdout__, sys.__stderr__):
                raise SideEffect("it uses an open file")
        elif isinstance(value, collections.abc.Iterator) and _owner(cls) != _USERS:
            raise SideEffect("it uses an iterator, which cannot be set back")
        elif not isinstance(value, enum.Enum) and (_owner(cls) != _PYTHON or isinstance(value, _PLAIN_HOLDERS)):
            library = not is_users_class(cls)
            slots = [name for base in cls.__mro__ for name, slot in _slots(base)]
            if slots:
                self._add_namespace(state.Attributes(value, slots, path, library))
            if cls.__dictoffset__:
                self._add_namespace(state.Namespace(object.__getattribute__(value, "__dict__"), path, library, value))
            self.add(cls, cls.__name__)


@functools.lru_cache(maxsize=4096)
def _slots(cls: type) -> list[tuple[str, Any]]:
    declared = "__slots__" in vars(cls)
    return [(name, slot) for name, slot in vars(cls).items() if declared and inspect.ismemberdescriptor(slot)]
