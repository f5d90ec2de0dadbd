"""Functions that the program or a library has put on a class or module of Python's or torch's own."""

import inspect
import types
from collections.abc import Iterator
from typing import Any

import torch

from matchstick.extract import classes, functions
from matchstick.extract.definitions import Definitions


def _owners(extractor: Definitions) -> list[Any]:
    met = [torch, torch.nn.functional, torch.Tensor, torch.nn.Module, *extractor.met()]
    modules = [value for value in met if type(value) is types.ModuleType]
    kinds = {value if isinstance(value, type) else type(value): None for value in met}
    bases = {base: None for kind in kinds for base in kind.__mro__}
    return [
        *(module for module in modules if not extractor.extracts(vars(module).get("__file__"))),
        *(base for base in bases if not classes.is_extracted(extractor, base)),
    ]


def find(extractor: Definitions) -> Iterator[tuple[Any, str, Any]]:
    """Each patch that ran and that the extracted code mentions: its owner, its name and itself."""
    for owner in _owners(extractor):
        for name in sorted(extractor.mentioned.intersection(vars(owner))):
            member = vars(owner)[name]
            function = member.fget if isinstance(member, property) else member
            if not callable(function) or isinstance(function, type):
                continue
            layers = (function, inspect.unwrap(function))
            codes = [layer.__code__ for layer in layers if isinstance(layer, types.FunctionType)]
            if any(functions.code_key(code) in (extractor.ran or ()) for code in codes):
                yield owner, name, member
