"""The private side of torch.export and AOTInductor."""

import importlib
import sys
from typing import Any

import torch
from torch.fx import _pytree

from matchstick.internals.hooks import Around, wrap

EXPORT = "torch.export._trace"
AOT_INDUCTOR = "torch._inductor"
# How the result is packaged, and what PyTorch's own minifier does.
_INCIDENTAL_OPTIONS = ("aot_inductor.package", "aot_inductor.dump_aoti_minifier", "aot_inductor.repro_level")


def import_all() -> set[str]:
    return {importlib.import_module(name).__name__ for name in (EXPORT, AOT_INDUCTOR)}


def around_export(around: Around) -> None:
    """`around(original, module, args, kwargs, ..., strict=)`."""
    wrap(sys.modules[EXPORT], "_export", around)


def around_aot_inductor(around: Around) -> None:
    """`around(original, graph_module, args, kwargs, inductor_configs=, ...)`."""
    wrap(sys.modules[AOT_INDUCTOR], "_aoti_compile_and_package_inner", around)


def flat_inputs(module: Any, args: Any, kwargs: Any) -> list[Any]:
    """In the order of the placeholders of an exported program's module."""
    return list(_pytree.tree_flatten_spec((tuple(args), dict(kwargs or {})), module._in_spec))


def telling_options(options: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (options or {}).items() if name not in _INCIDENTAL_OPTIONS}


def run_aot_inductor(program: Any, options: dict[str, Any] | None) -> None:
    """Compiles, loads and runs in one call, so that a failure in any of them is seen."""
    args, kwargs = program.example_inputs
    options = telling_options(options) | {"aot_inductor.package": True}
    module = program.module(check_guards=False)
    torch._inductor._aoti_compile_and_package_inner(module, args, kwargs, load_and_run=True, inductor_configs=options)
