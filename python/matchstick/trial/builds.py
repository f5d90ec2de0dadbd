"""The C++ builds of warm workers, which share one cache. A kernel's takes longer than the rest of a trial."""

import contextlib
import functools
import re
import subprocess
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from matchstick.internals import hooks

# Not a compiler that was killed or a full disk, which need not happen again.
_ERROR_IN_SOURCE = re.compile(rb":\d+:\d+: error: ")
_kernels = types.SimpleNamespace(built=True, parsed=True)


def is_error_in_source(output: bytes) -> bool:
    return _ERROR_IN_SOURCE.search(output) is not None


def skip(parse: bool) -> None:
    """From now on a kernel does nothing. It may still be parsed, which takes under half the time of its build."""
    _kernels.built, _kernels.parsed = False, parse
    hooks.load_no_kernels()


def _kernel_of(command: Any) -> Path | None:
    words = command if isinstance(command, list) else []
    return next((Path(word) for word in words if str(word).endswith(".main.cpp")), None)


@contextlib.contextmanager
def refused() -> Iterator[None]:
    """A compile does all that comes before the build of its first kernel, and then raises."""

    def around(run: hooks.Around, *args: Any, **kwargs: Any) -> Any:
        if args and _kernel_of(args[0]):
            raise InterruptedError("no kernel is built here")
        return run(*args, **kwargs)

    with mock.patch.object(subprocess, "run", functools.partial(around, subprocess.run)):
        yield


def _atomically(run: hooks.Around, command: list[str], cache: Path, **kwargs: Any) -> Any:
    """Inductor takes any file that exists for a finished build, and a trial may be killed at any moment."""
    at = command.index("-o") + 1
    output = Path(command[at])
    if output.suffix not in (".so", ".o", ".gch", ".pch") or not output.is_relative_to(cache):
        return run(command, **kwargs)
    partial = output.with_name(output.name + ".partial")  # Inductor holds the file's lock.
    done = run([*command[:at], str(partial), *command[at + 1 :]], **kwargs)
    if done.returncode == 0:
        partial.rename(output)
    return done


def _parse(run: hooks.Around, command: list[str], kernel: Path, **kwargs: Any) -> Any:
    sound = kernel.with_suffix(".sound")
    if sound.exists() or not _kernels.parsed:
        return subprocess.CompletedProcess(command, 0, b"")
    done = run([*command, "-fsyntax-only"], **kwargs)
    if done.returncode == 0:
        sound.touch()
    return done


def share(cache: Path) -> None:
    """Inductor keeps the kernels that it has built, under a digest of source and flags. This keeps its errors too."""

    def around(run: hooks.Around, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or not isinstance(args[0], list) or "-o" not in args[0][:-1]:
            return run(*args, **kwargs)
        kernel = _kernel_of(args[0])
        errors = kernel.with_suffix(".errors") if kernel and kernel.is_relative_to(cache) else None
        if errors and errors.exists():
            raise subprocess.CalledProcessError(1, args[0], errors.read_bytes())
        try:
            if kernel and errors and not _kernels.built:
                return _parse(run, args[0], kernel, **kwargs)
            return _atomically(run, args[0], cache, **kwargs)
        except subprocess.CalledProcessError as error:
            output = error.output if isinstance(error.output, bytes) else b""
            if errors and error.returncode == 1 and is_error_in_source(output):
                errors.with_suffix(".partial").write_bytes(output)
                errors.with_suffix(".partial").rename(errors)
            raise

    hooks.wrap(subprocess, "run", around)
