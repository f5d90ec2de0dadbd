"""PyTorch's own account of what compiling costs: its timers, what its caches save, its recompiles and graph breaks."""

import collections
import contextlib
import ctypes
import functools
import os
import re
import time
import types
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from matchstick.internals import hooks
from matchstick.places import Json, is_platform, source_line

_SAVING = "add_ephemeral_timeout_increase_for_distributed"  # Each cache calls it on a hit, with the nanoseconds saved.
_REASON = re.compile(r"(?:\d+/)*(\d+)\S*: (.*?)(?:\s+#.*)?$", re.MULTILINE)
_STACK_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')
_COMPARED = re.compile(r"((?:len\()?[\w.\[\]']+\)?) == ")
_spent: collections.Counter[str] = collections.Counter()


@functools.cache
def watch_inductor() -> None:
    from torch._functorch._aot_autograd import autograd_cache
    from torch._inductor import codecache, cpp_builder, cpu_vec_isa

    def starting_up(original: hooks.Around, owner: Any, *args: Any) -> Any:
        start = time.monotonic()
        try:
            return original(owner, *args)
        finally:
            if getattr(owner, "_precompiling", True):
                _spent["startup"] += time.monotonic() - start  # type: ignore[assignment]

    hooks.wrap(cpu_vec_isa.VecISA, "check_build", starting_up)
    hooks.wrap(cpp_builder.CppBuilder, "build", starting_up)
    for name, cache in (("saved by AOTAutograd", autograd_cache), ("saved by Inductor", codecache)):
        hooks.before(cache, _SAVING, lambda nanoseconds, name=name: _spent.update({name: nanoseconds / 1e9}))


def timers() -> dict[str, float]:
    """The seconds so far."""
    return {name: sum(each) for name, each in list(torch._dynamo.utils.compilation_time_metrics.items())} | _spent


def spent_since(earlier: dict[str, float]) -> Json:
    """As fields of a compile's event."""
    phases = {name: round(seconds - earlier.get(name, 0), 3) for name, seconds in timers().items()}
    # A hit in the first cache goes on to the second.
    saved = max(phases.pop("saved by AOTAutograd", 0), phases.pop("saved by Inductor", 0))
    startup = phases.pop("startup", 0)
    return {"saved": saved, "startup": startup, "phases": {name: each for name, each in phases.items() if each >= 0.05}}


def guard_failures(code: types.CodeType) -> list[str]:
    """Each recompile adds one for every earlier compile."""
    return list(map(str, torch._dynamo.utils.guard_failures.get(code, ())))


def describe_recompile(failures: list[str], frame: Any) -> Json:
    """Why the latest compile would not do. Only a number is shown of the value that was met."""
    reasons = [(int(found[1]), found[2], text) for text in failures if (found := _REASON.match(text))]
    if not reasons:
        return {}
    _, guard, text = max(reasons)
    fields: Json = {"guard": guard, "at_limit": len(reasons) >= torch._dynamo.config.recompile_limit}
    if frames := [each for each in _STACK_FRAME.findall(text) if not is_platform(each[0])]:
        fields["guard_line"] = source_line(frames[-1][0], int(frames[-1][1]), frames[-1][2])
    value: Any = None
    if actual := re.search(r"actual (\d+)", guard):
        value = int(actual[1])
    elif compared := _COMPARED.match(guard):
        with contextlib.suppress(Exception):  # It only reads what the guard itself has just read.
            value = eval(compared[1], {"G": frame.f_globals}, dict(frame.f_locals))
    return fields | ({"value": repr(value)} if isinstance(value, int | float) else {})


def break_after(output_graph: Any) -> Json | None:
    """The graph break that ended this graph, if one did."""
    reason = output_graph.compile_subgraph_reason
    if reason is None or not reason.graph_break or not reason.user_stack:
        return None
    last = [each for each in reason.user_stack if not is_platform(each.filename)] or reason.user_stack
    words = str(reason.reason).strip().partition("\n")[0]
    return {"line": source_line(last[-1].filename, last[-1].lineno or 0, last[-1].name), "reason": words}


def uses_cuda_graphs(options: Any) -> bool:
    return torch.cuda.is_initialized() and bool(
        (options or {}).get("triton.cudagraphs", torch._inductor.config.triton.cudagraphs)
    )


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Generated kernels may ask for a fixed number of threads, and so OpenMP is told to give none."""
    threads, openmp = torch.get_num_threads(), ctypes.CDLL(None)
    limit = getattr(openmp, "omp_set_max_active_levels", lambda _levels: None)
    levels = getattr(openmp, "omp_get_max_active_levels", lambda: 1)()
    torch.set_num_threads(1)
    limit(0)
    try:
        yield
    finally:
        limit(levels)
        torch.set_num_threads(threads)


@contextlib.contextmanager
def allocations() -> Iterator[list[int]]:
    """Afterwards the list has the bytes of each allocation in turn. A release is negative."""
    sizes: list[int] = []
    # The profiler reads this when it first starts, and would otherwise log each start and stop.
    quiet = mock.patch.dict(os.environ, KINETO_LOG_LEVEL=os.environ.get("KINETO_LOG_LEVEL", "6"))
    with quiet, torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        yield sizes
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    sizes += filter(None, (event.nbytes() for event in events))


@functools.cache
def _profilers() -> "weakref.WeakSet[Any]":
    """Those that have begun to warm up from now on."""
    seen: weakref.WeakSet[Any] = weakref.WeakSet()
    hooks.before(torch.autograd.profiler.profile, "_prepare_trace", seen.add)
    return seen


def is_profiling() -> bool:
    warming = any(each.entered and each.kineto_results is None for each in _profilers())
    return warming or bool(torch._C._autograd._profiler_enabled())
