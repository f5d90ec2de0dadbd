"""Every use of a private name of PyTorch's. When a release moves one, this is the package to change."""

import contextlib
import ctypes
import functools
import importlib
import os
import re
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo
from torch._dynamo import convert_frame, eval_frame, output_graph
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

DispatchMode = TorchDispatchMode
tree_leaves = _pytree.tree_leaves
tree_map = _pytree.tree_map
OPERATOR_TYPES = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
HigherOrderOperator = torch._ops.HigherOrderOperator
# Where torch's built-in functions live, since they do not know their own module.
PRIVATE_NAMESPACES = ("torch._C", "torch._C._nn", "torch._C._autograd", "torch._C._functorch", "torch._VF")
# Dynamo's records of `with` blocks.
BLOCK_TARGETS = {
    "_enter_autocast": "enter.torch.autocast",
    "_exit_autocast": "leave",
    "_enter_inference_mode": "enter.torch.inference_mode",
    "_exit_inference_mode": "leave",
}
PUBLIC_EQUIVALENTS = {torch._C._set_grad_enabled: "torch.set_grad_enabled", torch._C._nn.pad: "torch.nn.functional.pad"}
CONFIG_MODULES = (
    "torch._dynamo.config",
    "torch._inductor.config",
    "torch._functorch.config",
    "torch.fx.experimental._config",
    "torch.compiler.config",
)

Around = Callable[..., Any]

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame


def wrap(owner: Any, name: str, around: Around) -> None:
    """Calls `around(original, ...)` in place of the function, and keeps our frames out of its tracebacks."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return around(original, *args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    setattr(owner, name, wrapper)


def is_ours(code: types.CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


def keep_tracer_out() -> None:
    """Our hooks are on the stack when a compiled function calls backward()."""
    torch._dynamo.trace_rules.SKIP_DIRS.append(_PACKAGE)
    torch._dynamo.trace_rules._recompile_re()


def untraced(function: Around) -> Around:
    """Keeps Dynamo out of all that the function calls, too."""

    @functools.wraps(function)
    def wrapper(*args: Any) -> Any:
        tracer = _set_eval_frame(None)
        try:
            return function(*args)
        finally:
            _set_eval_frame(tracer)

    return wrapper


def is_control_flow(error: BaseException) -> bool:
    """Activation checkpointing ends each recomputation by raising this through the compiled code."""
    return type(error).__name__ == "_StopRecomputationError"


def without_saved_tensor_hooks() -> contextlib.AbstractContextManager[Any]:
    """Checkpointing must not take the tensors that a check saves for the program's own."""
    if torch._C._autograd._top_saved_tensors_default_hooks(True) is None:
        return contextlib.nullcontext()
    hooks: contextlib.AbstractContextManager[Any] = torch.autograd.graph.saved_tensors_hooks(
        torch.Tensor.detach, lambda x: x
    )
    return hooks


def before_saving(callback: Callable[[Any], None]) -> None:
    """torch.save opens its file in C++, where Python's audit hooks do not see it."""

    def around(original: Around, target: Any) -> Any:
        callback(target)
        return original(target)

    wrap(torch.serialization, "_open_zipfile_writer", around)


def hide_our_frames(error: BaseException) -> None:
    trace = error.__traceback__
    while trace is not None and is_ours(trace.tb_frame.f_code):
        trace = trace.tb_next
    error.__traceback__ = trace


def around_tracing(around: Around) -> None:
    """`around(original, converter, frame, ...)`. What it raises reaches the program."""
    wrap(convert_frame.CatchErrorsWrapper, "__call__", around)


def around_backend(around: Around) -> None:
    """`around(original, output_graph, graph_module, inputs)`, for any backend and with real inputs."""
    wrap(output_graph.OutputGraph, "call_user_compiler", around)


def around_inductor(around: Around) -> None:
    """`around(original, graph_module, fake_inputs, ..., is_backward=)`. An AOTAutograd cache hit skips it."""
    from torch._inductor import compile_fx

    wrap(compile_fx, "_compile_fx_inner", around)


def around_backward(around: Around) -> None:
    wrap(torch.autograd, "_engine_run_backward", around)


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


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """For looking at real tensors while the program's or the compiler's modes are on."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


@contextlib.contextmanager
def tracing_stopped() -> Iterator[None]:
    """For running the user's code as plain Python, even from inside the compiler."""
    tracer, stance = _set_eval_frame(None), eval_frame._stance.stance
    eval_frame._stance.stance = "force_eager"
    try:
        yield
    finally:
        eval_frame._stance.stance = stance
        _set_eval_frame(tracer)


def release_threads() -> None:
    """GNU OpenMP deadlocks in a fork if its pool is alive. The pool is rebuilt when it is next needed."""
    pause_hard = 2
    if (pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)) is not None:
        pause(pause_hard)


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
    registry = torch._dynamo.backends.registry
    installed = registry._BACKENDS.get(function.compiler_name) is not None
    builtin = function.compiler_name in registry._BACKENDS and getattr(
        function.compiler_fn, "__module__", ""
    ).startswith("torch.")
    return Backend(
        function, function.compiler_name if installed or builtin else function.compiler_fn, keywords | function.kwargs
    )


def compile_with(backend: Backend, module: Any) -> Callable[..., Any]:
    compiled: Callable[..., Any] = torch._dynamo.optimize(backend.callable, nopython=True)(module)
    return compiled


def traced_code(graph: Any) -> types.CodeType:
    code: types.CodeType = graph.root_tx.f_code
    return code


def input_origins(graph: Any) -> list[tuple[str, bool]]:
    """For each input: where Dynamo found it, and whether it is a Python number that is passed as a tensor."""
    return [(source_name(argument.source), argument.pass_arg_as_tensor) for argument in graph.graphargs]


def source_name(source: Any) -> str:
    name = "" if source is None else source.name
    return str(name() if callable(name) else name)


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


def changed_configs() -> Iterator[tuple[str, str, Any]]:
    """The module, key and value of each compiler config that is not at its default."""
    for name in CONFIG_MODULES:
        if (module := sys.modules.get(name)) is not None:
            for key, value in module._get_dict(skip_default=True).items():
                if value != module._config[key].default:
                    yield name, key, value


def configure(module: str, key: str, value: Any) -> None:
    setattr(importlib.import_module(f"torch.{module}.config"), key, value)


def without_autograd_cache() -> contextlib.AbstractContextManager[Any]:
    patch: contextlib.AbstractContextManager[Any] = torch._functorch.config.patch(enable_autograd_cache=False)
    return patch


def cache_folder() -> str:
    from torch._inductor.runtime.cache_dir_utils import default_cache_dir

    return os.environ.get("TORCHINDUCTOR_CACHE_DIR") or str(default_cache_dir())


def use_graph_cache(folder: str) -> None:
    """Compiled graphs are cached here, and built kernels where they were."""
    from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
    from torch._inductor.codecache import FxGraphCache

    FxGraphCache._get_tmp_dir = staticmethod(lambda: os.path.join(folder, "fxgraph"))
    AOTAutogradCache._get_tmp_dir = staticmethod(lambda: os.path.join(folder, "aotautograd"))


def before_build(callback: Callable[[], None]) -> None:
    """When Inductor has generated code, and is about to build or load it."""
    from torch._inductor import codecache

    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        callback()
        return original(*args, **kwargs)

    wrap(codecache.PyCodeCache, "load_by_key_path", around)
    wrap(codecache.AotCodeCompiler, "compile", around)


def work_done() -> tuple[int, int]:
    """By Dynamo's own count: the frames that it has traced, and the graphs that it has compiled."""
    counters = torch._dynamo.utils.counters
    return counters.get("frames", {}).get("total", 0), counters.get("stats", {}).get("unique_graphs", 0)


def checks_forward_only() -> bool:
    return bool(torch._dynamo.config.repro_forward_only)


def checks_floats_only() -> bool:
    return bool(torch._dynamo.config.repro_ignore_non_fp)


def import_inductor() -> None:
    importlib.import_module("torch._inductor.compile_fx")


def probe_cpp_compiler() -> None:
    """Does the slow work that every compile would otherwise repeat, short of compiling."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    with contextlib.suppress(Exception):  # With no C++ compiler, a trial that needs one will say so.
        pick_vec_isa()


def hint(value: Any) -> Any:
    """The number behind a symbolic scalar, without adding a guard."""
    return value.node.hint if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else value


def symbol(value: Any) -> str:
    """The expression of a symbolic scalar, or "" if it is a constant."""
    symbolic = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) and value.node.expr.free_symbols
    return str(value) if symbolic else ""


def marked_dimensions(tensor: Any) -> dict[int, str]:
    weak = dict.fromkeys(getattr(tensor, "_dynamo_weak_dynamic_indices", ()), "dynamic")
    return weak | dict.fromkeys(getattr(tensor, "_dynamo_dynamic_indices", ()), "marked")


def is_zero_tensor(tensor: Any) -> bool:
    return bool(tensor._is_zerotensor())


def is_wrapper(tensor: Any) -> bool:
    """Whether the tensor has no plain storage of its own: a subclass such as DTensor, a sparse or a batched tensor."""
    return bool(
        hasattr(tensor, "__tensor_flatten__")
        or tensor.layout != torch.strided
        or tensor.is_nested
        or tensor.is_quantized
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def is_fake(tensor: Any) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def negated_view(tensor: Any) -> Any:
    return torch._neg_view(tensor)


def storage_identity(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def writes_to_arguments(operator: Any) -> bool:
    return bool(operator._schema.is_mutable)


def operator_name(operator: Any) -> str:
    """ "namespace::name"."""
    return str(getattr(operator, "overloadpacket", operator)._qualified_op_name)


@dataclass
class CustomOp:
    name: str
    schema: str
    mutated: list[str]
    function: Any
    fake: Any
    backward: Any
    setup_context: Any
    kernels: dict[str, Any]


def custom_op(name_or_definition: Any) -> CustomOp | None:
    """The parts of an op that was made with torch.library.custom_op."""
    from torch._library import custom_ops

    made = custom_ops.OPDEFS.get(name_or_definition) if isinstance(name_or_definition, str) else name_or_definition
    if not isinstance(made, custom_ops.CustomOpDef):
        return None
    arguments = made._opoverload._schema.arguments
    mutated = [argument.name for argument in arguments if argument.alias_info and argument.alias_info.is_write]
    kernels = {}
    for device, wrapper in made._backend_fns.items():
        inner = getattr(wrapper, "__wrapped__", wrapper)
        cells = dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))
        if device is not None and "fn" in cells and cells["fn"].cell_contents is not made._init_fn:
            kernels[device] = cells["fn"].cell_contents
    parts = (made._init_fn, made._abstract_fn, made._backward_fn, made._setup_context_fn)
    return CustomOp(made._qualname, made._schema, mutated, *parts, kernels)


def unwrap_compiler_decorator(function: Any) -> tuple[Any, bool] | None:
    """What torch.compile or torch.compiler.disable was applied to, and whether it was the latter."""
    if isinstance(function, eval_frame.OptimizedModule):
        return function._orig_mod, False
    if isinstance(function, types.FunctionType) and function.__globals__ is vars(eval_frame):
        inner = getattr(function, "_torchdynamo_orig_callable", None)
        return None if inner is None else (inner, getattr(function, "_torchdynamo_disable", False))
    return None


def triton_launch(keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The kernel and the constant arguments of a node that launches a user's Triton kernel."""
    from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table as table

    return table.get_kernel(keywords["kernel_idx"]), table.get_constant_args(keywords["constant_args_idx"])


def process_groups() -> dict[str, list[int]]:
    """The ranks of each process group, by its name."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    names = torch.distributed.distributed_c10d._world.pg_names
    return {name: torch.distributed.get_process_group_ranks(group) for group, name in names.items()}


def module_members(module: Any) -> dict[str, Any]:
    """A module's own attributes, parameters, buffers and submodules, without nn.Module's bookkeeping."""
    bookkeeping = vars(torch.nn.Module())
    own = {name: value for name, value in vars(module).items() if name not in bookkeeping}
    return {**own, **module._parameters, **module._buffers, **module._modules}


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


def nodes_behind(value: Any) -> list[Any]:
    """The graph nodes that one of the compiler's local variables stands for."""
    if isinstance(value, torch.fx.Node):
        return [value]
    if not type(value).__module__.startswith("torch._inductor"):
        return []
    members = getattr(value, "__dict__", {})
    if "snodes" in members:
        return [node for part in members["snodes"] for node in nodes_behind(part)]
    return list(members["origins"]) if members.get("origins") else nodes_behind(members.get("node"))
