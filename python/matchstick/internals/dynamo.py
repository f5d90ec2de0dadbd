"""What Dynamo knows of a compile: the call that led to it, its backend and its inputs."""

import re
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._dynamo import eval_frame, output_graph

from matchstick.internals.hooks import Around, wrap

_TIMING_COUNTERS = (".benchmark_cpu", ".benchmark_gpu", "select_algorithm_autotune")


@dataclass
class CompiledCall:
    """A call of what torch.compile returned."""

    function: Callable[..., Any]
    compiled: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    fullgraph: bool
    dynamic: bool | None


def compiled_call_in(frame: types.FrameType) -> CompiledCall | None:
    if frame.f_code.co_name != "compile_wrapper" or frame.f_globals is not vars(eval_frame):
        return None
    names = frame.f_locals
    cells = tuple(types.CellType(names.get(name)) for name in frame.f_code.co_freevars)
    compiled = types.FunctionType(frame.f_code, frame.f_globals, closure=cells)
    context = names["self"]
    fullgraph, dynamic = bool(getattr(context, "fullgraph", False)), getattr(context, "_dynamic", None)
    return CompiledCall(names["fn"], compiled, names["args"], names["kwargs"], fullgraph, dynamic)


def outermost_compiled_call(frame: types.FrameType | None) -> CompiledCall | None:
    call = None
    while frame is not None:
        call = compiled_call_in(frame) or call
        frame = frame.f_back
    return call


def before_compiled_call(callback: Callable[[CompiledCall], None]) -> None:
    """For outermost calls. The function that is wrapped runs just before each, while tracing is still off."""

    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(2)
        call = compiled_call_in(caller)
        if call is not None and outermost_compiled_call(caller.f_back) is None:
            callback(call)
        return original(*args, **kwargs)

    wrap(eval_frame, "_callback_from_stance", around)


@dataclass
class Backend:
    callable: Any  # As Dynamo calls it.
    choice: Any  # As the user passed it: a name or a function.
    keywords: dict[str, Any]  # The other arguments of torch.compile.
    compiler: str = "torch.compile"  # Or the entry point that a script calls in its place.

    @property
    def is_inductor(self) -> bool:
        return isinstance(self.choice, str) and self.choice == "inductor"


def inductor_alone(graph: Any, inputs: Any) -> Any:
    """A backend for a graph that has been through AOTAutograd. The engine has the same one as text, for scripts."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._inductor.compile_fx import compile_fx_inner

    return aot_autograd(fw_compiler=compile_fx_inner, keep_inference_input_mutations=True)(graph, inputs)


def backend_of(graph: Any) -> Backend:
    function = graph.compiler_fn
    while True:
        splitter = getattr(function, "__self__", None)  # DistributedDataParallel's.
        inner = getattr(splitter, "backend_compile_fn", None) or getattr(function, "_torchdynamo_orig_backend", None)
        if inner is None:
            break
        function = inner
    keywords: dict[str, Any] = {"fullgraph": True} if graph.root_tx.one_graph else {}
    if getattr(function, "dynamic", None) is not None:
        keywords["dynamic"] = function.dynamic
    if isinstance(function, torch._TorchCompileInductorWrapper):
        return Backend(function, "inductor", keywords | ({"options": function.config} if function.config else {}))
    if not isinstance(function, torch._TorchCompileWrapper):
        return Backend(function, function, keywords)
    backends, name = torch._dynamo.backends.registry._BACKENDS, function.compiler_name
    builtin = name in backends and getattr(function.compiler_fn, "__module__", "").startswith("torch.")
    choice = name if builtin or backends.get(name) is not None else function.compiler_fn
    return Backend(function, choice, keywords | function.kwargs)


def compile_with(backend: Backend, module: Any) -> Callable[..., Any]:
    compiled: Callable[..., Any] = torch._dynamo.optimize(backend.callable, nopython=True)(module)
    return compiled


def unwrap_compiler_decorator(function: Any) -> tuple[Any, bool] | None:
    """What torch.compile or torch.compiler.disable was applied to, and whether it was the latter."""
    if isinstance(function, eval_frame.OptimizedModule):
        return function._orig_mod, False
    if isinstance(function, types.FunctionType) and function.__globals__ is vars(eval_frame):
        inner = getattr(function, "_torchdynamo_orig_callable", None)
        return None if inner is None else (inner, getattr(function, "_torchdynamo_disable", False))
    return None


def traced_code(graph: Any) -> types.CodeType:
    code: types.CodeType = graph.root_tx.f_code
    return code


def input_origins(graph: Any) -> list[tuple[str, bool]]:
    """For each input: where Dynamo found it, and whether it is a Python number that is passed as a tensor."""
    inputs = [("" if each.source is None else each.source.name, each.pass_arg_as_tensor) for each in graph.graphargs]
    return [(str(name() if callable(name) else name), boxed) for name, boxed in inputs]


def specialised_scalars(graph: Any) -> dict[str, int | float]:
    """The numbers that this compile took as constants, by origin. A later compile may take them as inputs."""
    from torch._dynamo import pgo

    code = traced_code(graph)
    place = (code.co_filename, code.co_firstlineno, code.co_name)
    return {
        origin: entry.scalar
        for key, state in pgo.get_code_state().items()
        if (key.filename, key.firstlineno, key.name) == place
        for origin, entry in state.automatic_dynamic.items()
        if isinstance(entry.scalar, int | float)
    }


def work_done() -> tuple[int, int]:
    """By Dynamo's own count: the frames that it has traced, and the graphs that it has compiled."""
    counters = torch._dynamo.utils.counters
    return counters.get("frames", {}).get("total", 0), counters.get("stats", {}).get("unique_graphs", 0)


def kernels_timed() -> int:
    """Each timing by Inductor's benchmarker counts, and each autotuning, whose timings may be in other processes."""
    counts = torch._dynamo.utils.counters.get("inductor", {})
    return sum(count for name, count in counts.items() if name.endswith(_TIMING_COUNTERS))


def forget_timings() -> None:
    torch._dynamo.utils.counters.pop("inductor", None)


def user_stack(error: BaseException) -> list[tuple[str, int, str]]:
    """The file, line and function of each frame that Dynamo was tracing when it raised, outermost first."""
    return [(frame.filename, frame.lineno or 0, frame.name) for frame in getattr(error, "real_stack", None) or ()]


def inlined_code(error: BaseException) -> list[types.CodeType]:
    """Every function that Dynamo had entered when it raised."""
    trace = error.__traceback__
    while trace is not None:
        output = getattr(trace.tb_frame.f_locals.get("self"), "output", None)
        if isinstance(output, output_graph.OutputGraph):
            return list(getattr(output.tracing_context, "traced_code", ()))
        trace = trace.tb_next
    return []


def failing_guard() -> str:
    """The guard behind the latest recompile of the function that has recompiled most."""
    failures: list[Any] = max(torch._dynamo.utils.guard_failures.values(), key=len, default=[])
    return re.sub(r"^[\d/]+: |\s+#.*", "", str(failures[-1]).partition("\n")[0]) if failures else ""
