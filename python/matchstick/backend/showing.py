"""`matchstick compile`: python -m matchstick.backend.showing PROGRAM TARGET OUT

Graphs are compiled for the target and written down, but run by PyTorch, so that no GPU is needed.
"""

import re
import runpy
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from matchstick import backend
from matchstick.internals import hooks, lowering
from matchstick.pytorch_files import load_archive, refuse


class Shown:
    def __init__(self, options: backend.Options) -> None:
        self.options = options
        self.graphs: list[backend.CompiledGraph] = []

    def aten(self, module: Any, **kind: Any) -> Callable[..., Any]:
        compiled = backend.CompiledGraph(module, self.options, loads=False, **kind)
        self.graphs.append(compiled)

        def call(*inputs: Any) -> Any:
            compiled.specialise([*inputs, *compiled.constants])
            return module(*inputs)

        return lowering.boxed(call)

    def dynamo(self, module: Any, inputs: Any) -> Callable[..., Any]:
        return lowering.through_autograd(module, inputs, self.aten)


def run_archive(file: Path) -> None:
    program = load_archive(file)
    args, kwargs = program.example_inputs
    lowering.mark_exported_sizes(program)
    with torch.no_grad():
        torch.compile(program.module())(*args, **kwargs)


def main(file: Path, target: str, out: Path) -> None:
    earlier = list(out.iterdir()) if out.is_dir() else []
    if out.is_file() or not all(re.fullmatch(r"graph\d+-[\w-]+", each.name) and each.is_dir() for each in earlier):
        refuse(f"{out} holds other things than an earlier compilation. Name an empty folder with --out.")
    shown = Shown(backend.Options(str(out.absolute()), verify=True, architecture=int(target.partition("_")[2] or 0)))

    def compile_and_show(real_compile: hooks.Around, function: Any, **options: Any) -> Any:
        kept = {name: value for name, value in options.items() if name not in ("mode", "options")}
        return real_compile(function, **kept | {"backend": shown.dynamo})

    hooks.around_compile(compile_and_show)
    try:
        backend.native.runtime()
        for folder in earlier:
            shutil.rmtree(folder)
        sys.argv, sys.path[0] = [str(file)], str(file.parent)
        run_archive(file) if file.suffix == ".pt2" else runpy.run_path(str(file), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    except RuntimeError as error:
        if not isinstance(error, backend.native.BuildError) and not re.match("Matchstick|NVRTC|The NVRTC", str(error)):
            raise
        refuse(str(error))
    compilations = [each for graph in shown.graphs for each in graph.compilations()]
    if not compilations:
        refuse(f"{file} compiles nothing. Give a program that calls what torch.compile returns.")
    for each in compilations:
        print(f"{out / each.graph}: kernel launches {len(each.kernels)}, fallbacks {len(each.fallbacks)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
