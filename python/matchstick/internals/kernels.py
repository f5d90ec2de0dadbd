"""The Triton kernel that a failure happened in, as a script of its own."""

import ast
import linecache
import pprint
import re
from types import FrameType
from typing import Any

import torch

from matchstick.places import Json

_LAUNCH = re.compile(r"\s*(\w+)\.run\(")
_HEADER = "# A kernel that Inductor generated, by itself. It fails as repro.py does.\n"
_OPTIONS = ("num_warps", "num_stages", "num_ctas", "debug", "sanitize_overflow", "enable_fp_fusion")


def _source(tuner: Any) -> str:
    """Its module, without Inductor's own decorator and with only the imports that are then used."""
    tree = ast.parse("".join(linecache.getlines(tuner.fn.fn.__code__.co_filename)))
    for function in (each for each in tree.body if isinstance(each, ast.FunctionDef)):
        function.decorator_list = [each for each in function.decorator_list if "heuristics" not in ast.unparse(each)]
    tree.body = [each for each in tree.body if not isinstance(each, ast.Expr)]
    used = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
    for statement in [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]:
        statement.names = [each for each in statement.names if (each.asname or each.name.partition(".")[0]) in used]
        if not statement.names:
            tree.body.remove(statement)
    return ast.unparse(tree)


def _compiling(tuner: Any, names: Json) -> str:
    meta, target = names["compile_meta"], names["target"]
    parts = {"signature": meta["signature"], "constexprs": meta["constants"], "attrs": meta["configs"][0]}
    options = {key: value for key, value in names["options"].items() if key in _OPTIONS}
    return "\n".join(
        [
            _source(tuner),
            "",
            *(f"{name} = {pprint.pformat(value, width=110, sort_dicts=False)}" for name, value in parts.items()),
            f"source = triton.compiler.ASTSource({tuner.fn.__name__}, signature, constexprs, attrs)",
            f"target = triton.backends.compiler.GPUTarget({target.backend!r}, {target.arch!r}, {target.warp_size})",
            f"triton.compile(source, target=target, options={options!r})",
        ]
    )


def _launching(tuner: Any, names: Json) -> str:
    """The tensors are zeros, since the device can no longer be read."""
    config = tuner.launchers[0].config
    args, grid = tuner._interpret_args_grid(names["args"], config)
    values = [
        f'torch.zeros({each.untyped_storage().nbytes() // each.element_size()}, dtype={each.dtype}, device="cuda")'
        if isinstance(each, torch.Tensor)
        else repr(each)
        for each in args
    ]
    keywords = config.kwargs | {"num_warps": config.num_warps, "num_stages": config.num_stages}
    values += [f"{name}={value!r}" for name, value in keywords.items()]
    launch = "".join([f"{tuner.fn.__name__}[{grid}](\n", *(f"    {value},\n" for value in values), ")"])
    return f"import torch\n{_source(tuner)}\n\n{launch}\ntorch.cuda.synchronize()"


def failed_kernel(walk: list[tuple[FrameType, int]]) -> Json:
    """The measurements `kernel` and `kernel_script`, as far as the frames show them."""
    lines = (
        linecache.getline(frame.f_code.co_filename, line) for frame, line in walk if frame.f_code.co_name == "call"
    )
    found: Json = next(({"kernel": launch[1]} for line in lines if (launch := _LAUNCH.match(line))), {})
    for frame, _ in walk:
        tuner, write = frame.f_locals.get("self"), {"_precompile_config": _compiling, "run": _launching}
        if frame.f_code.co_name in write and hasattr(tuner, "launchers") and hasattr(tuner, "inductor_meta"):
            script = write[frame.f_code.co_name](tuner, frame.f_locals)
            found = {"kernel": tuner.fn.__name__, "kernel_script": f"{_HEADER}{script}\n"}  # type: ignore[union-attr]
    return found
