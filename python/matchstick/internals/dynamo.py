"""What Dynamo knows of a compile: the call that led to it, its backend and its inputs."""

import ctypes
import re
import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._dynamo import eval_frame, external_utils, output_graph

from matchstick.internals import distributed, subclasses, tensors
from matchstick.internals.hooks import Around, hide_our_frames, set_eval_frame, wrap

_ASSIGNING_OPERATORS = ("setitem", "iadd", "isub", "imul", "itruediv")
_TIMING_COUNTERS = (".benchmark_cpu", ".benchmark_gpu", "select_algorithm_autotune")


@dataclass
class CompiledCall:
    """A call of what torch.compile returned."""

    function: Callable[..., Any]
    context: Any  # One for each call of torch.compile.
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    fullgraph: bool
    dynamic: bool | None


def _is_compiled_call(frame: types.FrameType) -> bool:
    return frame.f_code.co_name == "compile_wrapper" and frame.f_globals is vars(eval_frame)


def compiled_call_in(frame: types.FrameType) -> CompiledCall | None:
    if not _is_compiled_call(frame):
        return None
    names = frame.f_locals
    context = names["self"]
    fullgraph, dynamic = bool(getattr(context, "fullgraph", False)), getattr(context, "_dynamic", None)
    return CompiledCall(names["fn"], context, names["args"], names["kwargs"], fullgraph, dynamic)


def outermost_compiled_frame(frame: types.FrameType | None) -> types.FrameType | None:
    outermost = None
    while frame is not None:
        outermost = frame if _is_compiled_call(frame) else outermost
        frame = frame.f_back
    return outermost


def outermost_compiled_call(frame: types.FrameType | None) -> CompiledCall | None:
    outermost = outermost_compiled_frame(frame)
    return outermost and compiled_call_in(outermost)


def _rebind(frame: types.FrameType, name: str, value: Any) -> None:
    frame.f_locals[name] = value
    if sys.version_info < (3, 13):
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def around_compiled_calls(around: Callable[[CompiledCall, Callable[[], Any]], Any]) -> None:
    """`around(call, make_it)` stands in for each outermost call. Tracing is on only inside `make_it`."""

    def stand_in_for(call: CompiledCall, frame: types.FrameType) -> Around:
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            tracer = set_eval_frame(None)

            def make_it() -> Any:
                set_eval_frame(tracer)
                try:
                    return call.function(*args, **kwargs)
                finally:
                    set_eval_frame(None)

            try:
                _rebind(frame, "fn", call.function)
                # The function is shared with other threads, and one of those may have got here first.
                return around(call, make_it) if sys._getframe(1) is frame else make_it()
            except BaseException as error:
                hide_our_frames(error)
                raise
            finally:
                set_eval_frame(tracer)

        eval_frame.skip_code(stand_in.__code__)
        vars(stand_in)["stands_in"] = True
        return stand_in

    # This runs just before the function is called, and so works for what was compiled before our hooks were there.
    def before_call(original: Around, *args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe(2)
        call = compiled_call_in(frame)
        if call and not hasattr(call.function, "stands_in") and outermost_compiled_call(frame.f_back) is None:
            _rebind(frame, "fn", stand_in_for(call, frame))
        return original(*args, **kwargs)

    wrap(eval_frame, "_callback_from_stance", before_call)


def called_object(function: Any) -> Any:
    """The module or other object that the user compiled, where Dynamo has wrapped it in a function."""
    if getattr(function, "__code__", None) and function.__code__.co_filename == external_utils.__file__:
        function = getattr(function, "__wrapped__", function)
    through_call = getattr(function, "__name__", "") in ("_wrapped_call_impl", "__call__")
    return getattr(function, "__self__", function) if through_call else function


def leave_uncompiled(frame: Any) -> Any:
    """The tracer's answer for a frame that is to run as it is."""
    return torch._dynamo.types.ConvertFrameReturn(
        frame_exec_strategy=torch._dynamo.types.FrameExecStrategy(*[torch._dynamo.types.FrameAction.SKIP] * 2)
    )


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


def under_ddp(backend: Backend) -> Backend:
    """A DistributedDataParallel that is running splits each graph before its backend gets it."""
    keywords = distributed.ddp_keywords()
    return (
        backend if keywords is None else replace(backend, keywords=backend.keywords | keywords, compiler="through_ddp")
    )


def hooks_of(call: CompiledCall) -> Any:
    return getattr(call.context, "_hooks", None)


def with_guard_filter(backend: Backend, hooks: Any) -> Backend:
    """torch.compile takes this option out of those that it hands to the backend."""
    if (keep := getattr(hooks, "guard_filter_fn", None)) is None:
        return backend
    options = (backend.keywords.get("options") or {}) | {"guard_filter_fn": keep}
    return replace(backend, keywords=backend.keywords | {"options": options})


def backend_of(graph: Any) -> Backend:
    return backend_behind(graph.compiler_fn, graph.root_tx.one_graph)


def backend_behind(function: Any, fullgraph: bool) -> Backend:
    while True:
        splitter = getattr(function, "__self__", None)  # DistributedDataParallel's.
        inner = getattr(splitter, "backend_compile_fn", None) or getattr(function, "_torchdynamo_orig_backend", None)
        if inner is None:
            break
        function = inner
    keywords: dict[str, Any] = {"fullgraph": True} if fullgraph else {}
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


def is_compilers(error: BaseException) -> bool:
    return type(error).__module__.startswith(("torch._dynamo", "torch._inductor", "torch._subclasses"))


def is_inside_an_op() -> bool:
    """Ops such as cond call torch.compile themselves. Ask from a stand-in for that."""
    return "/torch/" in sys._getframe(3).f_code.co_filename


def cache_hits() -> int:
    counters = torch._dynamo.utils.counters
    return int(counters["aot_autograd"]["autograd_cache_hit"] + counters["inductor"]["fxgraph_cache_hit"])


def _storages(tensor: Any) -> set[int]:
    return set(map(tensors.storage_identity, subclasses.leaves(tensor)))


def written_inputs(module: Any) -> set[str]:
    """The names of the arguments, and of the tensors that it holds, whose memory the graph may write to."""
    written = set()
    for node in module.graph.nodes:
        name = str(getattr(node.target, "__name__", node.target)).partition(".")[0]
        in_place = (name.endswith("_") and name not in ("and_", "or_")) or name in _ASSIGNING_OPERATORS
        in_place |= node.kwargs.get("inplace") is True
        unknown = isinstance(node.target, torch._ops.HigherOrderOperator) or "batch_norm" in name
        all_lists = in_place and name.startswith("_fused_")  # An optimizer's step.
        operands = (
            node.all_input_nodes
            if unknown or all_lists
            else [node.args[:1] if in_place else (), node.kwargs.get("out")]
        )
        for operand in tensors.tree_leaves(operands) if node.op.startswith("call") else ():
            values = tensors.tensors_in(tensors.example_of(operand) if isinstance(operand, torch.fx.Node) else None)
            written |= {part for each in values if not (unknown and each.requires_grad) for part in _storages(each)}
    sources = [node for node in module.graph.nodes if node.op in ("placeholder", "get_attr")]
    return {
        name
        for name, value in ((node.name, tensors.example_of(node)) for node in sources)
        if not isinstance(value, torch.Tensor) or tensors.version(value) or _storages(value) & written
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


def failing_guard(code: types.CodeType | None = None) -> str:
    """The guard behind the latest recompile of that function, or else of the one that has recompiled most."""
    table = torch._dynamo.utils.guard_failures
    failures: list[Any] = table.get(code, []) if code else max(table.values(), key=len, default=[])
    return re.sub(r"^[\d/]+: |\s+#.*", "", str(failures[-1]).partition("\n")[0]) if failures else ""


def flattened(module: Any, inputs: Sequence[Any]) -> Any:
    """Compiled autograd's graph takes a list, and calls autograd's nodes by names that only this process knows.

    This is the same graph in ATen ops, and takes the list's tensors one by one, before the other arguments.
    """
    count = len(inputs[0])
    with torch.no_grad():
        return _retraced(lambda *args: module(list(args[:count]), *args[count:]), [*inputs[0], *inputs[1:]])


def with_examples(module: Any, inputs: Sequence[Any]) -> Any:
    """A graph from symbolic_trace knows nothing of its values, and calls modules. It is traced again, into ops."""
    known = any(tensors.example_of(node) is not None for node in module.graph.nodes)
    return module if known else _retraced(module, inputs, pre_dispatch=True)


def _retraced(function: Any, inputs: Sequence[Any], **how: Any) -> Any:
    from torch.fx.experimental.proxy_tensor import make_fx

    with tensors.undisturbed(), torch._guards.tracing(None):
        trace = make_fx(lambda *args: function(*args), tracing_mode="fake", _allow_non_fake_inputs=True, **how)
        traced = trace(*map(tensors.hint, inputs))
    for node in traced.graph.nodes:
        node.meta.pop("stack_trace", None)
    return traced
