"""The hooks in a watched program. They record, and never change what it computes, raises or returns."""

import atexit
import contextlib
import functools
import operator
import os
import sys
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matchstick.accuracy.gradients import on_gradients
from matchstick.accuracy.results import cause_of
from matchstick.accuracy.shadow import copy_module
from matchstick.capture import copies, gpu_calls, graphs, tracing
from matchstick.capture.checking import Checker
from matchstick.capture.crossings import Crossings
from matchstick.capture.direct import DirectCalls, place_in
from matchstick.capture.exports import Exports
from matchstick.capture.graphs import PendingBackward, RecordedGraph
from matchstick.capture.log import Log, Request
from matchstick.capture.packages import Packages
from matchstick.capture.profiler import Profiler
from matchstick.capture.reporter import Activity, Reporter
from matchstick.internals import autograd, configs, dynamo, exporting, gpus, hooks, tensors
from matchstick.places import Json
from matchstick.probe import Phase
from matchstick.record import failures

Function = Callable[..., Any]


def _unboxed(args: Sequence[Any]) -> list[Any]:
    return [*args[0], *args[1:]]


class Watch:
    def __init__(self, request: Request) -> None:
        self._inductor_is_hooked = False
        self._hooks: set[str] = set()
        self._fired: set[str] = set()
        self.take_up(request)

    def take_up(self, request: Request) -> None:
        """Starts afresh. The hooks stay, and serve the new request."""
        self.request = request
        self.reporter = Reporter(request)
        self.checker = Checker(self.reporter) if request.level == 4 or request.non_finite else None
        self.crossings = Crossings(request.rerun) if request.rerun else None
        self.recompiles = tracing.Recompiles() if request.recompiles else None
        self.profiler = Profiler(self.reporter, self._number_of) if request.performance else None
        self._pass = autograd.Pass()
        self._differentiable: Activity | None = None  # The latest backward whose gradients can be differentiated.
        self._calls = 0  # The outermost ones in progress.
        self._functions: dict[types.CodeType, int] = {}
        self._failed_compile: tuple[BaseException, RecordedGraph, Json] | None = None
        self.exports = Exports(self.reporter, self.checker)
        self.packages = Packages(self.exports, self._run)
        self.direct = DirectCalls(self.exports, self._watched, self.checker is not None)
        self._thread = threading.local()

    def install(self, imported: set[str]) -> None:
        """Adds the hooks that are needed and not yet there."""
        needed = {"compiler"} | imported | ({"calls"} if self.checker or self.crossings else set())
        new, self._hooks = needed - self._hooks, needed | self._hooks
        if "compiler" in new:
            hooks.keep_tracer_out()
            hooks.around_dynamo(self.around_tracing, self.around_backend)
            hooks.around_backward(self.around_backward)
            gpu_calls.on_first_simulated_read(self._note_read)
            os.register_at_fork(after_in_child=self._after_fork)
        if exporting.AOT_INDUCTOR in new:
            exporting.around_aot_inductor(self._later("packages.around_building"))
        if exporting.PACKAGES in new:
            exporting.around_packages(
                *(self._later(f"packages.around_{step}") for step in ("loading", "call", "update"))
            )
        if exporting.EXPORT in new:
            exporting.around_export(self._later("exports.around_export"))
            exporting.around_steps(
                *(self._later(f"exports.around_{step}") for step in ("decomposing", "saving", "loading"))
            )
        if hooks.COMPILE_FX in new:
            hooks.around_compile_fx(self._later("direct.around_compile_fx"))
        if hooks.AOT_COMPILE in new:
            hooks.around_aot_compile(self._later("direct.around_aot_compile"))
        if "calls" in new:
            dynamo.around_compiled_calls(self.around_call)

    def _later(self, method: str) -> Function:
        """For a method of one of the parts that `take_up` replaces."""
        return lambda *args, **kwargs: operator.attrgetter(method)(self)(*args, **kwargs)

    def _number_of(self, code: types.CodeType) -> int:
        return self._functions.setdefault(code, len(self._functions) + 1)

    def _profiling(self) -> Profiler | None:
        return None if self.profiler is None or self.reporter.muted or self.profiler.sampling else self.profiler

    def _note_read(self, line: str) -> None:
        if self.reporter.begin() is not None:
            self.reporter.note("read", line=line)

    def _after_fork(self) -> None:
        self.reporter.after_fork()
        self.checker = self.checker and Checker(self.reporter)
        self.profiler = self.profiler and Profiler(self.reporter, self._number_of)
        self.exports.checker = self.exports.checker and self.checker

    def around_tracing(self, trace: Function, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        self._fired.add("tracing")
        log = None if hooks.is_ours(frame.f_code) or self.exports.busy else self.reporter.begin()
        if log is None:
            return trace(converter, frame, *args, **kwargs)
        if self.crossings is not None and not self.reporter.muted and not self.crossings.admits(frame):
            return dynamo.leave_uncompiled(frame)
        if self.request.suppressed or self.recompiles is not None:
            configs.configure("_dynamo", "suppress_errors", False)
        if self.recompiles is not None:
            configs.configure("_dynamo", "fail_on_recompile_limit_hit", True)
            with self.reporter.recording():
                self.recompiles.remember(frame)
        previous, self._thread.hooks = self.reporter.enter(Activity(Phase.TRACING)), converter.hooks
        try:
            with profiler.tracing(frame) if (profiler := self._profiling()) else contextlib.nullcontext():
                traced = trace(converter, frame, *args, **kwargs)
            if self._failed_compile is not None and not self.reporter.muted:
                self.reporter.note("swallowed", text=cause_of(failures.chain_of(self._failed_compile[0])[-1]))
            return traced
        except BaseException as error:
            self.reporter.report_exception(error, functools.partial(self._place_of, log, error, frame))
            raise
        finally:
            self._failed_compile = None
            self.reporter.enter(previous)

    def _place_of(self, log: Log, error: BaseException, frame: Any) -> Json:
        self.reporter.enter(Activity())
        if self.recompiles is not None and type(error).__name__ == "FailOnRecompileLimitHit":
            return self.recompiles.explain(log, frame)
        if self._failed_compile is None or self._failed_compile[0] not in failures.chain_of(error):
            return tracing.explain(log, error, frame, None)
        _, graph, place = self._failed_compile
        if graph.signature and not graph.signature.doubtful:
            return place
        return place | tracing.explain(log, error, frame, graph.backend)

    def around_backend(self, compile_graph: Function, output_graph: Any, module: Any, inputs: list[Any]) -> Any:
        self._fired.add("compiling")
        if copies.inside():
            return module.forward
        graph, boxed = None, bool(inputs) and isinstance(inputs[0], list)
        if not self.exports.busy and (log := self.reporter.begin()) is not None:
            with self.reporter.recording():
                graph = self._record(log, output_graph, module, inputs, boxed)
        if graph is None:
            return compile_graph(output_graph, module, inputs)
        if (
            graph.backend.is_inductor
            and (self.request.after != "dynamo" or self.profiler)
            and not self._inductor_is_hooked
        ):
            self._inductor_is_hooked = True
            hooks.around_inductor(self.around_inductor)
        self.reporter.gpu_calls.note_memory()
        activity = Activity(Phase.COMPILING, graph, graph.latest["id"], _unboxed(inputs) if boxed else inputs, True)
        if self.direct.ahead is not None:  # Its real backend is called only once the tracer has returned.
            self.direct.traced = graph
            self.reporter.enter(activity)
            return compile_graph(output_graph, module, inputs)
        previous = self.reporter.enter(activity)
        try:
            with configs.without_autograd_cache() if self.request.after == "aot" else contextlib.nullcontext():
                return self._watched(graph, compile_graph(output_graph, module, inputs), boxed)
        except KeyboardInterrupt as error:
            self.reporter.report_exception(error, activity.recorded_place)
            raise
        except Exception as error:
            # Dynamo may yet start over, or fall back to eager. It is a failure only if it leaves the tracer.
            if "Restart" not in type(error).__name__:
                self._failed_compile = (error, graph, place_in(activity, error))
            raise
        finally:
            self.reporter.enter(previous)

    def _record(self, log: Log, output_graph: Any, module: Any, inputs: list[Any], boxed: bool) -> RecordedGraph:
        function = self._number_of(dynamo.traced_code(output_graph))
        backend = dynamo.with_guard_filter(dynamo.backend_of(output_graph), getattr(self._thread, "hooks", None))
        backend = self.direct.ahead or dynamo.under_ddp(backend)
        if boxed:
            with contextlib.suppress(Exception):  # It is then left to the ATen graph.
                module, inputs = dynamo.flattened(module, inputs), _unboxed(inputs)
        graph = graphs.record_dynamo_graph(log, output_graph, module, inputs, backend, function)
        if (self.checker or self.profiler) and (graph.signature or not boxed):
            graph.uncompiled, graph.written = copy_module(module), dynamo.written_inputs(module)
        if profiler := self._profiling():
            profiler.add_graph(graph, output_graph, module, boxed)
        return graph

    def around_inductor(self, compile_graph: Function, module: Any, fakes: Any, *args: Any, **kwargs: Any) -> Any:
        activity = self.reporter.activity
        if activity.graph is not None and self.request.after != "dynamo" and self.reporter.begin() is not None:
            with self.reporter.recording():
                reals, backward = activity.args or (), bool(kwargs.get("is_backward"))
                graphs.record_aten_graph(activity.graph, module, fakes, reals, backward)
        late = activity.graph if activity.phase == Phase.BACKWARD else None
        with (
            profiler.compiling_backward(late) if (profiler := self._profiling()) and late else contextlib.nullcontext()
        ):
            return compile_graph(module, fakes, *args, **kwargs)

    def _watched(self, graph: RecordedGraph, compiled: Function, boxed: bool = False) -> Function:
        def call(*args: Any) -> Any:
            try:
                if boxed:
                    return self._run_boxed(graph, compiled, args)
                if graph.uncompiled is not None and copies.inside():
                    return graph.uncompiled(*args)
                # A fork of the program has a log of its own, which does not hold this graph.
                if graph.log is not self.reporter.log or self.reporter.off:
                    return compiled(*args)
                if (profiler := self._profiling()) and graph.id in profiler.graphs:
                    return profiler.around_call(graph, compiled, args, self._run)
                return self._run(graph, compiled, args)
            except BaseException as error:
                hooks.hide_our_frames(error)
                raise

        return call

    def _run_boxed(self, graph: RecordedGraph, compiled: Function, args: tuple[Any, ...]) -> Any:
        """Compiled autograd's graph empties its list as it goes, to free each tensor early. Only a check holds them."""
        activity, count = Activity(Phase.RUNNING, graph, graph.latest["id"]), len(args[0])
        if graph.log is not self.reporter.log or self.reporter.off:
            return compiled(*args)
        if self.checker is None:
            with self.reporter.during(activity, lambda _error: activity.recorded_place()):
                return compiled(*args)
        flat = _unboxed(args)
        args[0].clear()
        return self._run(graph, lambda *flat: compiled(list(flat[:count]), *flat[count:]), tuple(flat))

    def _run(self, graph: RecordedGraph, compiled: Function, args: tuple[Any, ...]) -> Any:
        activity, check = Activity(Phase.RUNNING, graph, args=args), None
        with self.reporter.recording():
            activity.call, activity.fresh = graph.begin_call(args)
            self.reporter.gpu_calls.note_call(graph.id, activity.call)
            activity.kept = gpu_calls.host_copies(args) if (self.request.rerun or {}).get("keeps_inputs") else None
            check = self.checker and self.checker.before_graph(graph, compiled, args, activity.fresh)
        previous = self.reporter.enter(activity)
        try:
            outputs = compiled(*args)
        except BaseException as error:
            self.reporter.report_exception(error, activity.exact_place)
            raise
        finally:
            self.reporter.enter(previous)
        leaves = tensors.tree_leaves(outputs)
        if any(getattr(leaf, "grad_fn", None) is not None for leaf in leaves):
            backward = PendingBackward(graph, args, leaves)
            on_gradients(leaves, functools.partial(self._enter_backward, backward, activity.call), self._leave_backward)
        if self.checker and check:
            with self.reporter.recording():
                self.checker.after_graph(check, args, outputs)
        return outputs

    @hooks.untraced
    def _enter_backward(self, backward: PendingBackward, call: int, gradients: dict[int, Any]) -> None:
        graph = backward.graph
        if graph.log is not self.reporter.log:
            return
        if graph.add_gradients(gradients):
            with self.reporter.recording():
                self.reporter.note("backward", graph=graph.id, **graph.backward)
        backward.add_pass(self._pass)
        self.reporter.gpu_calls.note_memory()
        activity = Activity(Phase.BACKWARD, graph, call, backward=backward)
        self._differentiable = activity if self._pass.differentiable else self._differentiable
        self.reporter.enter(activity)

    @hooks.untraced
    def _leave_backward(self, _produced: Any) -> None:
        self.reporter.enter(Activity())

    def around_backward(self, backward: Function, *args: Any, **kwargs: Any) -> Any:
        previous = self.reporter.activity
        outermost = self._begin_backward(previous, args)
        try:
            if outermost and self.crossings and not self._calls and not self.reporter.muted:
                result = self.crossings.around_backward(self._pass, lambda: backward(*args, **kwargs))
            else:
                result = backward(*args, **kwargs)
        except BaseException as error:
            self._end_backward(previous, outermost, error)
            raise
        self._end_backward(previous, outermost, None)
        return result

    @hooks.untraced
    def _begin_backward(self, previous: Activity, args: tuple[Any, ...]) -> bool:
        if previous.phase != Phase.IDLE or autograd.in_backward() or copies.inside():
            return False
        if self.profiler and self.profiler.sampling:
            return False
        self._pass = autograd.Pass.of(args)
        if self.checker is not None:
            with self.reporter.recording():
                self.checker.before_backward(self._pass)
        return True

    @hooks.untraced
    def _end_backward(self, previous: Activity, outermost: bool, error: BaseException | None) -> None:
        cut_short = self.reporter.end_backward(previous)
        if error is not None and cut_short is None and autograd.is_from_compiled_backward(error):
            cut_short = self._differentiable
        if error is not None and cut_short is not None:
            self.reporter.report_exception(error, cut_short.recorded_place)
        if outermost:
            self._pass = autograd.Pass()  # It holds the roots.
            if self.checker is not None:
                with self.reporter.recording():
                    self.checker.after_backward(failed=error is not None)
            if (profiler := self._profiling()) and error is None:
                profiler.sample_waiting()

    def around_call(self, call: dynamo.CompiledCall, make_it: Callable[[], Any]) -> Any:
        if self.exports.busy or self.reporter.activity.phase != Phase.IDLE or self.reporter.muted:
            return make_it()
        if copies.inside() or self.reporter.begin() is None:
            return make_it()
        if self.checker is not None:
            make_it = functools.partial(self.checker.around_call, call, make_it)
        self._calls += 1
        try:
            if self.crossings is None or autograd.in_backward():
                return make_it()
            return self.crossings.around_call(call, make_it)
        finally:
            self._calls -= 1

    def conclude(self, fatal: BaseException | None) -> None:
        with self.reporter.recording():
            if fatal is not None:
                self.reporter.report_fatal(fatal)
            if self.crossings is not None:
                self.crossings.at_exit(fatal)

    def finish(self) -> None:
        if self.profiler is not None and self.reporter.log is not None:
            self.profiler.finish()
        if self.checker is not None:
            with self.reporter.recording():
                self.checker.coverage.write(always=True)

    def at_exit(self, give_up: Callable[[str], None]) -> None:
        for what, count in zip(("tracing", "compiling"), dynamo.work_done(), strict=True):
            if count and what not in self._fired and not self.direct.was_ahead:
                return give_up(f"the hook on its {what} was never called")
        self.finish()
        error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
        if self.reporter.collectives is not None:
            with self.reporter.recording():
                self.reporter.collectives.write(finished=error is None and not self.reporter.has_failed)
        if error is not None or "pytest" in sys.modules:
            # Test runners set these too, for an exception that they caught further up the stack.
            self.conclude(error if trace is not None and trace.tb_frame.f_back is None else None)
        return None


_watch: Watch | None = None


def start(start_folder: str, stderr: int, give_up: Callable[[str], None], imported: set[str]) -> None:
    """For the rest of the process. It is called again as more of the modules that have hooks are `imported`."""
    global _watch
    if _watch is None:
        request, complaints = Request.from_environment(start_folder, stderr)
        _watch = Watch(request)
        for complaint in complaints:
            _watch.reporter.say(complaint)
        _watch.install(imported)
        gpus.limit_once_cuda_starts()
        atexit.register(_watch.at_exit, give_up)
    _watch.install(imported)


@contextlib.contextmanager
def temporarily(request: Request) -> Iterator[Watch]:
    """Afterwards nothing is recorded, whatever was before."""
    global _watch
    _watch = _watch or Watch(request)
    _watch.take_up(request)
    _watch.install(exporting.import_all())
    try:
        yield _watch
    finally:
        _watch.take_up(Request(request.start_folder, request.stderr))
        _watch.reporter.off = True
