"""The work that a worker does once and early, so that its jobs need not."""

import contextlib
import fcntl
import gc
import importlib
import os
import sys
import threading
from pathlib import Path

from matchstick.internals import configs
from matchstick.places import Json

BUILD_THREADS = 3


def import_compiler(inductor: bool) -> None:
    """All of the warming that writes nothing, and so can be done while the user's program still fills the caches."""
    # The usual check for a GPU starts its driver, after which a fork cannot use it.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    # Workers share the cores, and threads that spin would take them from each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.disable()  # Imports make little garbage, and looking for it takes a third of their time.
    from matchstick.trial import comparing, observing, reaching, step_cost, switching, syntax  # noqa: F401

    if inductor:
        import_likewise(list(configs.COMPILER_MODULES))


def warm_up(inductor: bool, kernels: Path) -> dict[str, str]:
    import torch

    from matchstick.internals import dynamo, gpus
    from matchstick.trial import builds

    # Inductor's progress bar takes a lock that all forks would share, and that a killed trial would never give back.
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.set_lock(threading.RLock())
    builds.share(kernels)
    if inductor:
        configs.probe_cpp_compiler()
        configs.skip_hashing_torch()
    configs.configure("_inductor", "compile_threads", 1)
    if not torch.cuda.is_available():  # Any compile starts CUDA where there is one.
        with contextlib.suppress(Exception), builds.refused():
            torch.compile(lambda x: x.sin() + 1, backend="inductor" if inductor else "eager")(torch.ones(2))
        torch.compiler.reset()
        configs.configure("_inductor", "compile_threads", BUILD_THREADS)
        gpus.say_there_is_none()
    elif inductor:
        import_likewise(list(configs.GPU_COMPILER_MODULES))
        with contextlib.suppress(Exception), gpus.start_refused():
            configs.compute_cache_keys()
    dynamo.forget_timings()
    configs.release_threads()
    gc.freeze()
    gc.enable()
    return {"torch": str(torch.__version__)}


def import_likewise(modules: list[str]) -> None:
    """The compiler imports much on first use, and each fork would do so again. What would start CUDA is left out."""
    from matchstick.internals import gpus

    for name in modules:
        with contextlib.suppress(Exception), gpus.start_refused():
            importlib.import_module(name)
    gc.freeze()


def import_ahead(compiler: bool, scratch: Path) -> Json:
    """What a fresh job would begin with. Such workers take turns, to leave the other cores to the search."""
    gc.disable()
    # If an import fails, the script meets the same error.
    with configs.reads_noted() as read, contextlib.suppress(Exception), open(scratch / "importing", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for name in ("torch", *(configs.COMPILER_MODULES if compiler else ("sympy",))):
            importlib.import_module(name)
        if compiler:
            configs.compute_cache_keys()
    gc.freeze()
    gc.enable()
    return {"read_early": sorted(read)}
