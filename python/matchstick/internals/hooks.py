"""Where our code is put into PyTorch's, and how it is kept out of sight there."""

import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dynamo import convert_frame, eval_frame, output_graph

Around = Callable[..., Any]
COMPILE_FX = "torch._inductor.compile_fx"
AOT_COMPILE = "torch._dynamo.aot_compile"
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame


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


def before(owner: Any, name: str, callback: Callable[..., None]) -> None:
    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        callback(*args, **kwargs)
        return original(*args, **kwargs)

    wrap(owner, name, around)


def is_ours(code: types.CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


def hide_our_frames(error: BaseException) -> None:
    trace = error.__traceback__
    while trace is not None and is_ours(trace.tb_frame.f_code):
        trace = trace.tb_next
    error.__traceback__ = trace


def keep_tracer_out() -> None:
    """Our hooks are on the stack when a compiled function calls backward()."""
    torch._dynamo.trace_rules.SKIP_DIRS.append(_PACKAGE)
    torch._dynamo.trace_rules._recompile_re()


def untraced(function: Around) -> Around:
    """Keeps Dynamo out of all that the function calls, too."""

    @functools.wraps(function)
    def wrapper(*args: Any) -> Any:
        tracer = set_eval_frame(None)
        try:
            return function(*args)
        finally:
            set_eval_frame(tracer)

    return wrapper


@contextlib.contextmanager
def tracing_stopped() -> Iterator[None]:
    """For running the user's code as plain Python, even from inside the compiler."""
    tracer, stance = set_eval_frame(None), eval_frame._stance.stance
    eval_frame._stance.stance = "force_eager"
    try:
        yield
    finally:
        eval_frame._stance.stance = stance
        set_eval_frame(tracer)


def is_control_flow(error: BaseException) -> bool:
    """Activation checkpointing ends each recomputation by raising this through the compiled code."""
    return type(error).__name__ == "_StopRecomputationError"


def without_saved_tensor_hooks() -> contextlib.AbstractContextManager[Any]:
    """Checkpointing must not take the tensors that a check saves for the program's own."""
    hooked = torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    plain = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda x: x)
    return plain if hooked else contextlib.nullcontext()


class _EntryPoints:
    """What stands around torch.compile stands around a script's own entry points too, and not around both."""

    def __init__(self) -> None:
        self.arounds: list[Around] = []
        self.inside = False

    def __call__(self, entry: Around) -> Around:
        """A decorator."""

        @functools.wraps(entry)
        def innermost(function: Any, **options: Any) -> Any:
            self.inside = True
            try:
                return entry(function, **options)
            finally:
                self.inside = False

        call: Around = innermost
        for around in self.arounds:
            call = functools.update_wrapper(functools.partial(around, call), entry)
        return call


entry_point = _EntryPoints()


def around_compile(around: Around, entry_points: bool = True) -> None:
    """`around(original, function, **options)`, also where torch.compile is a decorator or is given `model=`."""
    original = torch.compile
    entry_point.arounds += [around] * entry_points

    def stand_in(model: Any = None, **options: Any) -> Any:
        if entry_points and entry_point.inside:
            return original(model, **options)
        return functools.partial(stand_in, **options) if model is None else around(original, model, **options)

    torch.compile = stand_in


def around_compile_fx(around: Around) -> None:
    """`around(original, graph_module, inputs, ..., config_patches=)`. It calls itself, with the patches applied."""
    wrap(sys.modules[COMPILE_FX], "compile_fx", around)


def around_aot_compile(around: Around) -> None:
    """`around(original, function, example_inputs, hooks, backend, ...)`."""
    wrap(sys.modules[AOT_COMPILE], "aot_compile_fullgraph", around)


def around_dynamo(tracing: Around, backend: Around) -> None:
    """`tracing(original, converter, frame, ...)`: what it raises reaches the program.
    `backend(original, output_graph, graph_module, inputs)`: for any backend, and with real inputs."""
    wrap(convert_frame.CatchErrorsWrapper, "__call__", tracing)
    wrap(output_graph.OutputGraph, "call_user_compiler", backend)


def around_inductor(around: Around) -> None:
    """`around(original, graph_module, fake_inputs, ..., is_backward=)`. An AOTAutograd cache hit skips it."""
    from torch._inductor import compile_fx

    wrap(compile_fx, "_compile_fx_inner", around)


def before_inductor(callback: Callable[[], None]) -> None:
    """When torch.compile hands a graph to its default backend."""
    before(torch._TorchCompileInductorWrapper, "__call__", lambda *_args, **_kwargs: callback())


def before_lowering(callback: Callable[[], None]) -> bool:
    """When Inductor is given an ATen graph. Returns False, and does nothing, if Inductor is not yet imported."""
    if COMPILE_FX in sys.modules:
        before(sys.modules[COMPILE_FX], "_compile_fx_inner", lambda *_args, **_kwargs: callback())
    return COMPILE_FX in sys.modules


def around_build(around: Around, before_package: Callable[[], None]) -> None:
    """`around(original, ...)` builds and loads the code that Inductor has generated. AOTInductor's has the other."""
    from torch._inductor import codecache

    wrap(codecache.PyCodeCache, "load_by_key_path", around)
    before(codecache.AotCodeCompiler, "compile", lambda *_args, **_kwargs: before_package())


def load_no_kernels() -> None:
    """In place of each C++ kernel's library there is one whose functions do nothing."""
    from torch._inductor import codecache

    class Empty(types.ModuleType):
        def __getattr__(self, name: str) -> Callable[..., None]:
            return lambda *_args: None

    codecache.CppCodeCache._load_library = lambda *_args: Empty("kernel")


def around_backward(around: Around) -> None:
    """`around(original, roots, gradients, retain_graph, create_graph, inputs, ...)`."""
    wrap(torch.autograd, "_engine_run_backward", around)


def compile_nothing() -> None:
    eval_frame._stance.stance = "force_eager"


def allow_calls_without_graphs() -> None:
    """Under fullgraph=True, a call in which no frame was compiled would raise."""
    if hasattr(eval_frame, "set_fullgraph_compiled_frame_count"):
        wrap(eval_frame, "set_fullgraph_compiled_frame_count", lambda count, start: count(start) or 1)
