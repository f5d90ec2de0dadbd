"""The compiler's configs, caches and threads. Importing this does not import torch."""

import contextlib
import ctypes
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from matchstick.internals.imports import ImportWatcher

COMPILER_MODULES = ("torch._dynamo", "torch._inductor.compile_fx")
GPU_COMPILER_MODULES = (*COMPILER_MODULES, "torch._inductor.codegen.cuda_combined_scheduling", "triton.compiler")
_CONFIG_CLASS_MODULE = "torch.utils._config_module"
CONFIG_MODULES = (
    "torch._dynamo.config",
    "torch._inductor.config",
    "torch._functorch.config",
    "torch.fx.experimental._config",
    "torch.compiler.config",
)


def changed_configs() -> Iterator[tuple[str, str, Any]]:
    """The module, key and value of each compiler config that is not at its default."""
    for module in filter(None, map(sys.modules.get, CONFIG_MODULES)):
        for key, value in module._get_dict(skip_default=True).items():
            if value != module._config[key].default:
                yield module.__name__, key, value


@contextlib.contextmanager
def reads_noted() -> Iterator[set[str]]:
    """Collects each dotted name of the configs that the block reads, short of listing them all. It may import torch."""
    names: set[str] = set()

    def start_noting() -> None:
        config_class = sys.modules[_CONFIG_CLASS_MODULE].ConfigModule
        read = config_class.__getattr__

        def noted_read(module: Any, key: str) -> Any:
            value = read(module, key)
            if all(frame.f_code.co_name != "_get_dict" for frame, _ in traceback.walk_stack(sys._getframe())):
                names.add(f"{module.__name__}.{key}")
            return value

        config_class.__getattr__ = noted_read
        undo.callback(setattr, config_class, "__getattr__", read)

    with contextlib.ExitStack() as undo:
        sys.meta_path.insert(0, watcher := ImportWatcher({_CONFIG_CLASS_MODULE}, start_noting))
        undo.callback(sys.meta_path.remove, watcher)
        if _CONFIG_CLASS_MODULE in sys.modules:
            start_noting()
        yield names
    for module in filter(None, map(sys.modules.get, CONFIG_MODULES)):
        names |= {f"{module.__name__}.{key}" for key, entry in module._config.items() if entry.alias in names}


def _module(package: str) -> Any:
    return importlib.import_module(f"torch.{package}.config")


def configure(module: str, key: str, value: Any) -> None:
    setattr(_module(module), key, value)


def without_autograd_cache() -> contextlib.AbstractContextManager[Any]:
    patch: contextlib.AbstractContextManager[Any] = _module("_functorch").patch(enable_autograd_cache=False)
    return patch


def checks_forward_only() -> bool:
    return bool(_module("_dynamo").repro_forward_only)


def checks_floats_only() -> bool:
    return bool(_module("_dynamo").repro_ignore_non_fp)


def cache_folder() -> str:
    from torch._inductor.runtime.cache_dir_utils import default_cache_dir

    return os.environ.get("TORCHINDUCTOR_CACHE_DIR") or str(default_cache_dir())


def redirect_saving(redirect: Callable[[str], str]) -> None:
    """torch.save opens its file in C++, where Python's audit hooks do not see it."""

    def start() -> None:
        serialization: Any = sys.modules["torch.serialization"]
        open_writer = serialization._open_zipfile_writer
        serialization._open_zipfile_writer = lambda target: open_writer(
            redirect(os.fspath(target)) if isinstance(target, str | os.PathLike) else target
        )

    if "torch.serialization" in sys.modules:
        start()
    else:
        sys.meta_path.insert(0, ImportWatcher({"torch.serialization"}, start))


def use_graph_cache(folder: str) -> None:
    """Compiled graphs are cached here, and built kernels where they were."""
    from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
    from torch._inductor.codecache import FxGraphCache

    FxGraphCache._get_tmp_dir = staticmethod(lambda: os.path.join(folder, "fxgraph"))
    AOTAutogradCache._get_tmp_dir = staticmethod(lambda: os.path.join(folder, "aotautograd"))


def probe_cpp_compiler() -> None:
    """Does the slow work that every compile would otherwise repeat, short of compiling."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    with contextlib.suppress(Exception):  # With no C++ compiler, a trial that needs one will say so.
        pick_vec_isa()


def skip_hashing_torch() -> None:
    """The digest of PyTorch's source keeps another version's graphs out of a cache, and a trial's cache is its own."""
    from torch._inductor.codecache import torch_key

    with contextlib.suppress(AttributeError, AssertionError):
        torch_key.set(b"a trial")


def compute_cache_keys() -> None:
    """Each is a digest of a package's files, and is then remembered."""
    from torch._inductor.codecache import torch_key
    from torch._inductor.runtime.triton_compat import triton_key

    torch_key()
    triton_key()


def release_threads() -> None:
    """GNU OpenMP deadlocks in a fork if its pool is alive. The pool is rebuilt when it is next needed."""
    pause_hard = 2
    if (pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)) is not None:
        pause(pause_hard)
