"""An uncompiled run: its compile options, and the value of every node, so that the engine can cut at any of them."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import torch

from matchstick.extract.extractor import Extractor
from matchstick.internals import distributed, hooks
from matchstick.places import Json, is_platform
from matchstick.record.values import Store, Unsupported, is_scalar

LARGEST_BYTES = 16 << 20
BUDGET_BYTES = 256 << 20
MAX_OPTION_TEXT = 120


def _short_argument(value: Any) -> Any:
    text = repr(value) if isinstance(value, int | float | dict) else getattr(value, "__name__", type(value).__name__)
    return value if isinstance(value, str) else {"code": text[:MAX_OPTION_TEXT]}


def leave_uncompiled(outcome: Json) -> None:
    """torch.compile only notes the options that the script gives it."""
    given: Json = {}

    def note(_compile: Any, function: Any, **options: Any) -> Any:
        caller = sys._getframe(2).f_code
        # Module.compile passes the script's on. Ops such as cond have their own.
        if caller.co_name == "compile" or not is_platform(caller.co_filename):
            given.update(options)
            outcome["options"] = [
                {"name": key, "value": _short_argument(value)} for key, value in given.items() if value is not None
            ]
        return function

    outcome["options"] = []
    hooks.around_compile(note, entry_points=False)
    os.environ["TORCH_COMPILE_DISABLE"] = "1"  # For a script that has another entry point.


class _ScriptsNames(Extractor):
    """Writes an object as the name that the script has for it, since a case gets no definitions from a trial."""

    def module(self, name: str) -> str:
        return name

    def define(self, name: str, text: str, note: str = "", also: tuple[str, ...] = ()) -> Json:
        raise Unsupported(name)

    def expression(self, value: Any, hint: str = "value") -> str:
        nameable = isinstance(value, type) or distributed.is_mesh(value)
        for name, known in vars(sys.modules["__main__"]).items() if nameable else ():
            if type(known) is type(value) and known == value:
                return name
        return super().expression(value, hint)


class Observer:
    def __init__(self, data: Path, outcome: Json) -> None:
        data.mkdir(exist_ok=True)
        self.store = Store(data, LARGEST_BYTES, BUDGET_BYTES)
        self.store.extractor = _ScriptsNames()
        self.calls: list[Json] = []
        outcome.update(values=self.calls, storages=self.store.storages)

    def begin(self) -> None:
        self.calls.append({})

    def __call__(self, node: str, value: Any) -> None:
        if isinstance(value, torch.Tensor) or is_scalar(value):
            with contextlib.suppress(Unsupported):
                self.calls[-1][node] = self.store.describe(value, owner=node)
