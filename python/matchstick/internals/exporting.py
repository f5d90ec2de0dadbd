"""The private side of torch.export and AOTInductor."""

import copy
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import _pytree

from matchstick.internals import tensors
from matchstick.internals.hooks import AOT_COMPILE, COMPILE_FX, Around, wrap

EXPORT = "torch.export._trace"
AOT_INDUCTOR = "torch._inductor"
PACKAGES = "torch.export.pt2_archive._package"
# How the result is packaged, and what PyTorch's own minifier does.
_INCIDENTAL_OPTIONS = ("aot_inductor.package", "aot_inductor.dump_aoti_minifier", "aot_inductor.repro_level")


def import_all() -> set[str]:
    return {
        importlib.import_module(name).__name__ for name in (EXPORT, AOT_INDUCTOR, PACKAGES, COMPILE_FX, AOT_COMPILE)
    }


def around_export(around: Around) -> None:
    """`around(original, module, args, kwargs, ..., strict=)`."""
    wrap(sys.modules[EXPORT], "_export", around)


def around_aot_inductor(around: Around) -> None:
    """`around(original, graph_module, args, kwargs, inductor_configs=, ...)`."""
    wrap(sys.modules[AOT_INDUCTOR], "_aoti_compile_and_package_inner", around)


def around_steps(decomposing: Around, saving: Around, loading: Around) -> None:
    """Each gets the original, and then its arguments."""
    wrap(torch.export.ExportedProgram, "run_decompositions", decomposing)
    wrap(torch.export, "save", saving)
    wrap(torch.export, "load", loading)


def around_packages(loading: Around, calling: Around, updating: Around) -> None:
    """`loading(original, file, ...)` returns a model, and `calling(original, model, *args, **kwargs)` runs it.

    `updating(original, model, ...)` gives it other weights.
    """
    wrap(sys.modules[PACKAGES], "_load_aoti", loading)
    wrap(sys.modules[PACKAGES].AOTICompiledModel, "__call__", calling)
    wrap(sys.modules[PACKAGES].AOTICompiledModel, "load_constants", updating)


def weight_versions(program: Any) -> list[int]:
    return [tensors.version(each) for each in tensors.tensors_in([program.state_dict, program.constants])]


def runnable(program: Any) -> Any:
    return program.module(check_guards=False)


def flat_module(module: Any) -> Any:
    """A copy of an exported program's module that takes its `flat_inputs`, and returns a flat tuple."""
    graph = copy.deepcopy(module.graph)
    graph.set_codegen(torch.fx.graph.CodeGen())
    return torch.fx.GraphModule(module, graph)


def input_spec(module: Any) -> Any:
    return module._in_spec


def dim_code(dim: Any) -> str | None:
    """For a dimension in dynamic_shapes. None if it is static."""
    if dim is None or isinstance(dim, int):
        return None
    if not hasattr(dim, "__name__"):
        bounds = ", ".join(f"{end}={value}" for end in ("min", "max") if (value := getattr(dim, end, None)) is not None)
        return f"torch.export.Dim.{dim.type.name}" + f"({bounds})" * bool(bounds)
    root = getattr(dim, "root", dim)
    limited = isinstance(root.max, int) and root.max < sys.maxsize - 1
    code = f"torch.export.Dim({root.__name__!r}" + f", min={root.min}" * (root.min > 0) + f", max={root.max}" * limited
    return str(dim.__name__.replace(root.__name__, code + ")"))


def named_dims(module: Any, args: Any, kwargs: Any, shapes: Any) -> list[tuple[Any, dict[int, str]]]:
    """Each tensor that dynamic_shapes speaks of, with the code of its Dims."""
    if hasattr(shapes, "dynamic_shapes"):
        shapes = shapes.dynamic_shapes(module, args, kwargs)

    def walk(value: Any, spec: Any) -> Iterator[tuple[Any, dict[int, str]]]:
        specs = spec.items() if isinstance(spec, dict) else enumerate(spec) if isinstance(spec, list | tuple) else ()
        if isinstance(value, torch.Tensor):
            yield value, {at % value.dim(): code for at, dim in specs if (code := dim_code(dim))}
        elif isinstance(value, dict | list | tuple):
            items = list(value.values()) if isinstance(value, dict) and not isinstance(spec, dict) else value
            for key, inner in specs:
                yield from walk(items[key], inner)

    return list(walk(torch.export.dynamic_shapes._combine_args(module, args, kwargs), shapes))


def flat_inputs(spec: Any, args: Any, kwargs: Any) -> list[Any]:
    """In the order of the placeholders of the module that has this `input_spec`."""
    return list(_pytree.tree_flatten_spec((tuple(args), dict(kwargs or {})), spec))


def telling_options(options: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (options or {}).items() if name not in _INCIDENTAL_OPTIONS}


def run_aot_inductor(program: Any, options: dict[str, Any] | None) -> None:
    """Compiles, loads and runs in one call, so that a failure in any of them is seen."""
    args, kwargs = program.example_inputs
    options = telling_options(options) | {"aot_inductor.package": True}
    module = program.module(check_guards=False)
    torch._inductor._aoti_compile_and_package_inner(module, args, kwargs, load_and_run=True, inductor_configs=options)
