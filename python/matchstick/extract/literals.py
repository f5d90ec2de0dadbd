"""Expressions for the values that need no definition: constants, tensors, and what torch or Python can name."""

import cmath
import contextvars
import enum
import importlib
import inspect
import logging
import operator
import pathlib
import random
import re
import sys
import threading
from typing import Any

import torch

from matchstick.internals import ops, tensors

MAX_SPELLED_ELEMENTS = 64
ALWAYS_IMPORTED = {"torch", "torch.nn", "torch.nn.functional", "torch.compiler.config", "torch._dynamo.config"}
_NAMESPACES = (
    *("builtins", "operator", "math", "torch", "torch.nn", "torch.nn.functional", "torch.linalg", "torch.fft"),
    *("torch.special", "torch.autograd", "torch.compiler", "torch.fx", "torch.Tensor", *ops.PRIVATE_NAMESPACES),
)


def scalar_code(value: Any) -> str:
    """Also for nested lists of scalars. Python has no literals for the `inf` and `nan` that it prints."""
    if isinstance(value, list):
        return f"[{', '.join(map(scalar_code, value))}]"
    kind = "complex" if isinstance(value, complex) else "float"
    return f'{kind}("{value}")' if isinstance(value, float | complex) and not cmath.isfinite(value) else repr(value)


def constant_code(value: Any) -> str | None:
    if value is Ellipsis:
        return "..."
    if value is None or type(value) in (bool, int, float, complex, bytes, range):
        return scalar_code(value)
    if type(value) is str:
        return repr(value)
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format | torch.Size):
        return str(value)
    return f'torch.device("{value}")' if isinstance(value, torch.device) else None


def standard_object(value: Any) -> tuple[str, str] | None:
    """The module and the call that make a fresh one of the standard library's objects that have no visible state."""
    if isinstance(value, contextvars.ContextVar):
        return "contextvars", f"ContextVar({value.name!r}, default=None)"
    if isinstance(value, torch.Generator):
        return "torch", f'Generator("{value.device}").manual_seed(0)'
    if type(value) is random.Random and value is not vars(random)["_inst"]:
        return "random", "Random(0)"
    if isinstance(value, re.Pattern):
        return "re", f"compile({value.pattern!r}, {value.flags})"
    if isinstance(value, logging.Logger):
        return "logging", f"getLogger({value.name!r})"
    if isinstance(value, pathlib.PurePath):
        return "pathlib", f"Path({str(value)!r})"
    if type(value) in (type(threading.Lock()), type(threading.RLock())):
        return "threading", "RLock()"
    return ("builtins", "object()") if type(value) is object else None


def tensor_code(tensor: Any, spelled: int = MAX_SPELLED_ELEMENTS) -> str:
    """The exact values of a small tensor, and random ones of the same range for a larger."""
    with tensors.undisturbed():
        plain = tensor.detach()
        shape = str(tuple(plain.shape))
        keywords = "" if plain.dtype == torch.float32 else f", dtype={plain.dtype}"
        keywords += "" if plain.device.type == "cpu" else f', device="{plain.device}"'
        if plain.is_meta or tensors.is_wrapper(plain) or plain.numel() == 0:
            code = f"torch.zeros({shape}{keywords})"
        elif plain.numel() <= spelled:
            code = f"torch.tensor({scalar_code(plain.tolist())}{keywords})"
        elif plain.is_floating_point() or plain.is_complex():
            code = f"torch.randn({shape}{keywords})"
        else:
            code = f"torch.randint({int(plain.min())}, {int(plain.max()) + 1}, {shape}{keywords})"
    return with_flags(code, tensor)


def with_flags(code: str, tensor: Any) -> str:
    if isinstance(tensor, torch.nn.Parameter):
        return f"torch.nn.Parameter({code}{'' if tensor.requires_grad else ', requires_grad=False'})"
    return code + (".requires_grad_()" if tensor.requires_grad else "")


def _resolve(module: str, path: str) -> Any:
    """None if the module has no such member."""
    try:
        return operator.attrgetter(path)(importlib.import_module(module)) if path else importlib.import_module(module)
    except AttributeError:
        return None


def public_name(value: Any) -> str | None:
    """The usual name of one of torch's or Python's own functions and classes."""
    name = getattr(value, "__name__", None)
    if not isinstance(name, str) or not name.isidentifier():
        return None
    if isinstance(value, ops.HigherOrderOperator):
        return f"torch.ops.higher_order.{name}"
    for namespace in _NAMESPACES:
        root, _, path = namespace.partition(".")
        for spelling in (name, name.partition("_")[2] if namespace.endswith(name.partition("_")[0]) else name):
            if inspect.getattr_static(_resolve(root, path), spelling, None) is value:
                return f"{namespace}.{spelling}".removeprefix("builtins.")
    return None


def importable_name(value: Any) -> tuple[str, str] | None:
    """The module and the dotted name in it under which the value can be imported."""
    if isinstance(value, enum.Enum):
        found = importable_name(type(value))
        return found and (found[0], f"{found[1]}.{value.name}")
    module = getattr(value, "__module__", None) or type(value).__module__
    if module == "__main__" or module not in sys.modules:
        return None
    for home in (module.partition("._")[0], module) if module.startswith("torch.distributed.") else (module,):
        for name in (getattr(value, "__qualname__", None), getattr(value, "__name__", None)):
            if isinstance(name, str) and name and (_resolve(home, name),) == (value,):
                return home, name
    return next(((module, name) for name, member in vars(sys.modules[module]).items() if member is value), None)
