"""Makes the call that one of PyTorch's own files describes, so that it can be watched like any program's.

    python -m matchstick.pytorch_files minifier_launcher.py|repro.py|fx_graph_runnable.py|model.pt2 [flags]

torch is imported only once a script has set its variables.
"""

import argparse
import ast
import contextlib
import functools
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

BAD_INPUT = 2
# Variables that are about the machine which wrote the script, or that turn PyTorch's own minifier on.
_STALE_VARIABLE = re.compile(r"os\.environ\[.\w*(DIR|PATH|HOME|REPRO|DEBUG|TRACE|DISABLE.\])")
_SAVED_DATA = re.compile(r"(.*/)?(checkpoints|exported_program\.pt2)")


def refuse(message: str) -> NoReturn:
    print(f"matchstick: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)


@contextlib.contextmanager
def reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        refuse(
            f"cannot load {file} ({cause}). Check that it is whole, that its saved data is beside it or in --save-dir, "
            "and that this environment has the PyTorch and the custom ops that it was written with."
        )


def runnable(program: Any, file: Path) -> Any:
    if program.example_inputs is None:
        refuse(f"{file} holds no example inputs. Save the program again with its example_inputs set.")
    return program


def load_archive(file: Path) -> Any:
    import torch

    with reading(file):
        return runnable(torch.export.load(file), file)


def saved_data(recorded: str, script: Path, given: str | None) -> str:
    """A script names its data by the absolute path at which it was written, and both may have moved since."""
    name = Path(recorded).name
    if given is not None:
        return given if name == "checkpoints" else str(Path(given, name))
    places = [Path(recorded), script.parent / name, script.parent / "checkpoints" / name, script.parent.parent / name]
    return str(next((place for place in places if place.exists()), recorded))


def split_script(script: Path, save_dir: str | None) -> list[types.CodeType]:
    """What the script defines, and its main block."""
    statements = [
        statement
        for statement in ast.parse(script.read_bytes(), script).body
        if not (isinstance(statement, ast.Assign) and _STALE_VARIABLE.match(ast.unparse(statement.targets[0])))
    ]
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _SAVED_DATA.fullmatch(node.value):
            node.value = saved_data(node.value, script, save_dir)
    main = [part for part in statements if isinstance(part, ast.If) and "__name__" in ast.unparse(part.test)]
    if not main:
        raise ValueError("it has no `if __name__ == '__main__'` block")
    parts = (statements[: statements.index(main[0])], main[0].body)
    return [compile(ast.Module(part, []), script, "exec") for part in parts]


def replay_program(flags: argparse.Namespace, program: Any, options: dict[str, Any] | None, aot_first: bool) -> None:
    import torch

    from matchstick.internals import exporting

    args, kwargs = program.example_inputs
    # Only torch.compile's results are compared with eager's.
    if flags.accuracy or flags.backend or not aot_first:
        module = program.module(check_guards=False)
        dynamic = flags.tracing_mode == "symbolic" or None
        with torch.no_grad():
            torch.compile(module, backend=flags.backend or "inductor", dynamic=dynamic)(*args, **kwargs)
    if not flags.backend:
        exporting.run_aot_inductor(program, options)


def replay(flags: argparse.Namespace, kind: str, subject: Any, load_args: Any = None, **recorded: Any) -> None:
    import torch

    from matchstick.internals import dynamo, repro_scripts

    if kind == "aoti":
        return replay_program(flags, runnable(subject, flags.file), recorded.get("config_patches"), aot_first=True)
    with reading(flags.file):
        save_dir = None if flags.no_save_dir else flags.save_dir or recorded.get("save_dir")
        args = repro_scripts.read_inputs(load_args, save_dir)
    backend = flags.backend or (dynamo.inductor_alone if kind == "after_aot" else recorded.get("backend", "inductor"))
    if not callable(backend) and backend not in torch.compiler.list_backends(exclude_tags=()):
        refuse(f"{flags.file} needs a backend that is not registered here ({backend}). Name one with --backend.")
    dynamic = (flags.tracing_mode or recorded.get("tracing_mode")) == "symbolic" or None
    devices = [value.device.type for value in args if isinstance(value, torch.Tensor) and not value.is_cpu]
    autocast = bool(recorded.get("autocast")) if flags.autocast is None else flags.autocast
    with torch.autocast(devices[0] if devices else "cpu", enabled=autocast):
        outputs = torch.compile(subject, backend=backend, dynamic=dynamic)(*args)
    if not flags.only_fwd:
        repro_scripts.run_backward_if_needed(outputs)
    return None


def run_script(flags: argparse.Namespace) -> None:
    module = sys.modules["pytorch_repro"] = types.ModuleType("pytorch_repro")
    module.__file__ = str(flags.file)
    sys.path.insert(0, str(flags.file.parent))
    with reading(flags.file):
        definitions, main = split_script(flags.file, flags.save_dir)
        exec(definitions, vars(module))
    from matchstick.internals import repro_scripts

    repro_scripts.turn_own_debugging_off()
    repro_scripts.divert_run_repro(functools.partial(replay, flags))
    exec(main, vars(module))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--autocast", action=argparse.BooleanOptionalAction)
    for name in ("--accuracy", "--only-fwd", "--no-save-dir"):
        parser.add_argument(name, action="store_true")
    for name in ("--save-dir", "--backend", "--tracing-mode"):
        parser.add_argument(name)
    flags = parser.parse_args()
    if flags.file.suffix == ".pt2":
        replay_program(flags, load_archive(flags.file), None, aot_first=False)
    else:
        run_script(flags)


if __name__ == "__main__":
    main()
