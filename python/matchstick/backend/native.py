"""The part of the compiler that links LibTorch. It is built once for each PyTorch, so it can never meet another."""

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import importlib.util
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

import torch

from matchstick.command import NATIVE

MODULE = "matchstick_runtime"
INCLUDE = NATIVE / "include"
TORCH = Path(torch.__file__).parent
SOURCES = ("observing", "operators", "pool", "executor", "multipliers", "python")


class BuildError(RuntimeError):
    pass


def cache_folder() -> Path:
    library = NATIVE / "libmatchstick_compiler.so"
    try:
        ask = ctypes.CDLL(str(library)).matchstick_cache_folder
    except OSError as error:
        raise BuildError(f"Cannot load the backend's compiler: {error}. Install Matchstick again.") from error
    ask.restype = ctypes.c_char_p
    return Path(os.fsdecode(ask()))


@functools.cache
def nvrtc() -> str:
    """The copy that came with a CUDA build of PyTorch, or ""."""
    return str(min(TORCH.parent.glob("nvidia/*/lib/libnvrtc.so.*"), default=""))


def compiler_flags() -> list[str]:
    return [
        *("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-fopenmp", f"-I{INCLUDE}"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *("-isystem", str(TORCH / "include"), "-isystem", sysconfig.get_path("include")),
    ]


def _build(library: Path) -> None:
    if not torch.compiled_with_cxx11_abi():
        raise BuildError("The backend needs a PyTorch with the C++11 ABI. Install PyTorch 2.9 or later.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError("The backend needs Python's headers. Install python3-dev, or its like on your system.")
    print(f"matchstick: building the runtime for PyTorch {torch.__version__}, once", file=sys.stderr)
    compiler, partial = os.environ.get("CXX") or "g++", library.with_suffix(".partial")
    command = [compiler, *compiler_flags(), "-w", "-shared", "-fvisibility-inlines-hidden"]
    command += ["-x", "c++", "-", "-o", str(partial)]
    for folder in (NATIVE, TORCH / "lib"):
        command += [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", str(folder)]
    command += ["-lmatchstick_compiler", "-ltorch_python", "-ltorch_cpu", "-lc10", "-ldl"]
    # As one unit, since nearly all the time goes on LibTorch's headers.
    unit = "".join(f"#include <compiler/runtime/{name}.cc>\n" for name in SOURCES)
    try:
        done = subprocess.run(command, input=unit, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildError(
            f"The backend needs a C++ compiler, and cannot run {compiler}. Install g++, or set CXX."
        ) from error
    if done.returncode != 0:
        raise BuildError(
            f"{compiler} could not build the backend for PyTorch {torch.__version__}. It needs GCC 11 or later, and "
            f"PyTorch 2.9 to 2.14. The minifier works without it. The compiler said:\n{done.stderr[:4000]}"
        )
    contents = partial.read_bytes()
    partial.write_bytes(contents + _trailer(contents))
    partial.rename(library)


def _trailer(contents: bytes) -> bytes:
    return b"\nmatchstick runtime, format 1: " + hashlib.sha256(contents).hexdigest().encode()


def _is_whole(library: Path) -> bool:
    with contextlib.suppress(OSError):
        contents = library.read_bytes()
        return contents.endswith(_trailer(contents[: -len(_trailer(b""))]))
    return False


@functools.cache
def identity() -> str:
    """A digest of what the runtime is built from."""
    # A PyTorch built from source keeps its version from one build to the next, but not its library's date.
    built = TORCH / "lib/libtorch_cpu.so"
    date = built.exists() and built.stat().st_mtime_ns
    builds = (torch.__version__, torch.version.git_version, date, sys.version, compiler_flags())
    digest = hashlib.sha256(repr(builds).encode())
    for source in sorted(INCLUDE.rglob("*.[hc]*")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def runtime() -> ModuleType:
    library = cache_folder() / "runtimes" / f"torch-{torch.__version__}-{identity()}.so"
    if not _is_whole(library):
        try:
            library.parent.mkdir(parents=True, exist_ok=True)
            with library.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _is_whole(library):
                    _build(library)
        except OSError as error:
            raise BuildError(
                f"Cannot write {library}: {error.strerror}. Set MATCHSTICK_CACHE to another folder."
            ) from error
    spec = importlib.util.spec_from_file_location(MODULE, library)
    assert spec is not None
    try:
        return importlib.util.module_from_spec(spec)
    except ImportError as error:
        raise BuildError(f"Cannot load the backend's runtime: {error}. Delete {library} to build it again.") from error
