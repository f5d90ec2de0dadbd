"""The hooks in a watched program. They record, and never change what it computes, raises or returns."""

import atexit
import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from matchstick.accuracy.calls import on_gradients
from matchstick.accuracy.shadow import copy_module
from matchstick.capture import copies, graphs, tracing
from matchstick.capture.checking import Checker
from matchstick.capture.exports import Exports
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.log import Log, Request
from matchstick.capture.reporter import Activity, Reporter
from matchstick.internals import configs, dynamo, exporting, gpus, hooks
from matchstick.places import Json
from matchstick.probe import Phase
from matchstick.record import failures

Function = Callable[..., Any]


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
        self.checker = Checker(self.reporter) if request.level == 4 else None
        self.recompiles = tracing.Recompiles() if request.recompiles else None
        self.explainer = tracing.Explainer()
        self._functions: dict[types.CodeType, int] = {}
        self._failed_compile: tuple[BaseException, RecordedGraph, Json] | None = None
        self.exports = Exports(self.reporter, self.explainer)

    def install(self, imported: set[str]) -> None:
        """Adds the hooks that are needed and not yet there."""
        needed = {"compiler"} | imported | ({"calls"} if self.checker else set())
        new, self._hooks = needed - self._hooks, needed | self._hooks
        if "compiler" in new:
            hooks.keep_tracer_out()
            hooks.around_dynamo(self.around_tracing, self.around_backend, self.around_backward)
            os.register_at_fork(after_in_child=lambda: self.reporter.after_fork())
        if exporting.AOT_INDUCTOR in new:
            exporting.around_aot_inductor(lambda *args, **how: self.exports.around_aot_inductor(*args, **how))
        if exporting.EXPORT in new:
            exporting.around_export(lambda *args, **how: self.exports.around_export(*args, **how))
        if "calls" in new:
            dynamo.before_compiled_call(self.before_compiled_call)

    def around_tracing(self, trace: Function, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        self._fired.add("tracing")
        log = None if hooks.is_ours(frame.f_code) or self.exports.busy else self.reporter.begin()
        if log is None:
            return trace(converter, frame, *args, **kwargs)
        if self.request.suppressed or self.recompiles is not None:
            configs.configure("_dynamo", "suppress_errors", False)
        if self.recompiles is not None:
            with self.reporter.recording():
                self.recompiles.remember(frame)
        previous = self.reporter.enter(Activity(Phase.TRACING))
        try:
            return trace(converter, frame, *args, **kwargs)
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
            return self.explainer.explain(log, error, frame, None)
        _, graph, place = self._failed_compile
        if graph.signature and not (graph.signature.doubtful and copies.can_fork()):
            return place
        return place | self.explainer.explain(log, error, frame, graph.backend)

    def around_backend(self, compile_graph: Function, output_graph: Any, module: Any, inputs: list[Any]) -> Any:
        self._fired.add("compiling")
        if copies.inside():
            return module.forward
        graph = None
        if not self.exports.busy and (log := self.reporter.begin()) is not None:
            with self.reporter.recording():
                function = self._functions.setdefault(dynamo.traced_code(output_graph), len(self._functions) + 1)
                graph = graphs.record_dynamo_graph(log, output_graph, module, inputs, function)
                if self.checker is not None:
                    graph.uncompiled = copy_module(module)
        if graph is None:
            return compile_graph(output_graph, module, inputs)
        if graph.backend.is_inductor and self.request.after != "dynamo" and not self._inductor_is_hooked:
            self._inductor_is_hooked = True
            hooks.around_inductor(self.around_inductor)
        activity = Activity(Phase.COMPILING, graph, graph.latest["id"], inputs, fresh=True)
        previous = self.reporter.enter(activity)
        try:
            with configs.without_autograd_cache() if self.request.after == "aot" else contextlib.nullcontext():
                return self._watched(graph, compile_graph(output_graph, module, inputs))
        except KeyboardInterrupt as error:
            self.reporter.report_exception(error, activity.recorded_place)
            raise
        except Exception as error:
            # Dynamo may yet start over, or fall back to eager. It is a failure only if it leaves the tracer.
            if "Restart" not in type(error).__name__:
                self._failed_compile = (error, graph, activity.exact_place())
            raise
        finally:
            self.reporter.enter(previous)

    def around_inductor(self, compile_graph: Function, module: Any, fakes: Any, *args: Any, **kwargs: Any) -> Any:
        activity = self.reporter.activity
        if activity.graph is not None and self.reporter.begin() is not None:
            with self.reporter.recording():
                reals, backward = activity.args or (), bool(kwargs.get("is_backward"))
                graphs.record_aten_graph(activity.graph, module, fakes, reals, backward)
        return compile_graph(module, fakes, *args, **kwargs)

    def _watched(self, graph: RecordedGraph, compiled: Function) -> Function:
        def call(*args: Any) -> Any:
            try:
                if graph.uncompiled is not None and copies.inside():
                    return graph.uncompiled(*args)
                # A fork of the program has a log of its own, which does not hold this graph.
                if graph.log is not self.reporter.log or self.reporter.off:
                    return compiled(*args)
                return self._run(graph, compiled, args)
            except BaseException as error:
                hooks.hide_our_frames(error)
                raise

        return call

    def _run(self, graph: RecordedGraph, compiled: Function, args: tuple[Any, ...]) -> Any:
        activity, check = Activity(Phase.RUNNING, graph, args=args), None
        with self.reporter.recording():
            activity.call, activity.fresh = graph.begin_call(args)
            check = self.checker and self.checker.before_call(graph, compiled, args)
        previous = self.reporter.enter(activity)
        try:
            outputs = compiled(*args)
        except BaseException as error:
            self.reporter.report_exception(error, activity.exact_place)
            raise
        finally:
            self.reporter.enter(previous)
        on_gradients(outputs, functools.partial(self._enter_backward, graph, activity.call), self._leave_backward)
        if self.checker and check:
            with self.reporter.recording():
                self.checker.after_call(graph, check, args, outputs, activity.fresh)
        return outputs

    @hooks.untraced
    def _enter_backward(self, graph: RecordedGraph, call: int, gradients: dict[int, Any]) -> None:
        if graph.log is not self.reporter.log:
            return
        if graph.add_gradients(gradients):
            with self.reporter.recording():
                self.reporter.note("backward", graph=graph.id, **graph.backward)
        self.reporter.enter(Activity(Phase.BACKWARD, graph, call))

    @hooks.untraced
    def _leave_backward(self) -> None:
        self.reporter.enter(Activity())

    def around_backward(self, backward: Function, *args: Any, **kwargs: Any) -> Any:
        previous = self.reporter.activity
        try:
            result = backward(*args, **kwargs)
        except BaseException as error:
            self._end_backward(previous, error)
            raise
        self._end_backward(previous, None)
        return result

    @hooks.untraced
    def _end_backward(self, previous: Activity, error: BaseException | None) -> None:
        cut_short = self.reporter.end_backward(previous)
        if error is not None and cut_short is not None:
            self.reporter.report_exception(error, cut_short.recorded_place)
        if error is None and self.checker is not None and previous.phase == Phase.IDLE and not copies.inside():
            with self.reporter.recording():
                self.checker.after_backward()

    def before_compiled_call(self, call: dynamo.CompiledCall) -> None:
        if self.checker is not None and self.reporter.activity.phase == Phase.IDLE and (log := self.reporter.begin()):
            with self.reporter.recording():
                self.checker.check_tracer(log, call)

    def conclude(self, fatal: BaseException | None) -> None:
        if self.reporter.log is None:
            return
        with self.reporter.recording():
            if (postponed := self.explainer.catch_up(self.reporter.log)) is not None:
                self.reporter.report(*postponed)
            if fatal is not None:
                self.reporter.report_fatal(fatal)

    def at_exit(self, give_up: Callable[[str], None]) -> None:
        for what, count in zip(("tracing", "compiling"), dynamo.work_done(), strict=True):
            if count and what not in self._fired:
                return give_up(f"the hook on its {what} was never called")
        error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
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
