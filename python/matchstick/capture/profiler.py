"""--performance in a watched program: times its compiles, samples each graph once, and counts calls after that."""

import collections
import contextlib
import statistics
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from matchstick import probe
from matchstick.accuracy.calls import CallCheck
from matchstick.capture import tracing
from matchstick.capture.graph_checks import GraphChecks
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.reporter import Activity, Reporter
from matchstick.internals import autograd, costs, distributed, dynamo, provenance, tensors
from matchstick.performance import safety
from matchstick.performance.sample import measure
from matchstick.performance.steps import Steps
from matchstick.places import Json, outermost_forward, source_line
from matchstick.probe import Phase

Function = Callable[..., Any]

GAPS_TO_TIME = 8  # After each graph break.
RECOMPILES_TO_SHOW = 3
BRIEF_SECONDS = 0.005
MOST_CALLS_BEFORE_A_BACKWARD = 1000


@dataclass
class _Graph:
    recorded: RecordedGraph
    line: Json
    graph_break: Json | None
    calls: int = 0
    brief: bool = False  # Its call is short, and no other check needs to see it.
    waiting: tuple[CallCheck, int] | None = None  # Its first call, until the program has made that one's backward.
    gaps: list[float] = field(default_factory=list)


def _first_line(code: types.CodeType) -> Json:
    name = code.co_name.replace("torch_dynamo_resume_in_", "the rest of ").partition("_at_")[0]
    return source_line(code.co_filename, code.co_firstlineno, name if name.startswith("the rest") else code.co_name)


class Profiler:
    def __init__(self, reporter: Reporter, number_of: Callable[[types.CodeType], int]) -> None:
        request = reporter.request
        self._alone = request.level != 4 and not request.non_finite and not request.rerun
        self._sampler: int | None = None  # The thread that is taking a sample.
        self._turn = threading.Lock()
        costs.is_profiling()  # From now on it knows of those that warm up.
        self.graphs: dict[int, _Graph] = {}
        self._reporter, self._number_of = reporter, number_of
        self._start = time.monotonic()
        self._next_report = 1.0
        self._recompiles = tracing.Recompiles(RECOMPILES_TO_SHOW)
        self._compiles: collections.Counter[types.CodeType] = collections.Counter()
        self._traced: _Graph | None = None
        self._gap: tuple[_Graph, Any, float] | None = None  # A graph that has ended at a break, its caller, and when.

    @property
    def sampling(self) -> bool:
        """What this thread compiles or runs meanwhile is not the program's."""
        return self._sampler == threading.get_ident()

    @contextlib.contextmanager
    def _timing(self, fields: Callable[[], Json]) -> Iterator[None]:
        start, timers, self._gap = time.monotonic(), costs.timers(), None
        yield
        with self._reporter.recording():
            times = {"start": start - self._start, "seconds": time.monotonic() - start}
            if own := fields():
                self._reporter.note("compile", **times, **costs.spent_since(timers), **own)

    @contextlib.contextmanager
    def tracing(self, frame: Any) -> Iterator[None]:
        code, self._traced = frame.f_code, None
        failures, timers = len(costs.guard_failures(code)), costs.timers()

        def fields() -> Json:
            recompile = costs.describe_recompile(costs.guard_failures(code)[failures:], frame)
            if not recompile and costs.timers() == timers:
                return {}  # The frame was skipped.
            graph, line = (self._traced.recorded.id, self._traced.line) if self._traced else (0, _first_line(code))
            return {"function": self._number_of(code), "line": line, "graph": graph} | recompile

        with self._timing(fields):
            yield
        if len(costs.guard_failures(code)) > failures:
            with self._reporter.recording():
                self._note_recompile(frame)

    def _note_recompile(self, frame: Any) -> None:
        """The latest calls are recorded when they first count, and again each time that their number has doubled."""
        self._compiles[frame.f_code] += 1
        with contextlib.suppress(Exception):  # An argument cannot be copied. The graphs may still replay it.
            self._recompiles.remember(frame)
        count, least = self._compiles[frame.f_code], max(int(probe.recompile_count()), RECOMPILES_TO_SHOW)
        if self._reporter.log is not None and count % least == 0 and (count // least).bit_count() == 1:
            place = self._recompiles.explain(self._reporter.log, frame)
            self._reporter.note("recompiled", function=self._number_of(frame.f_code), **place)

    def add_graph(self, graph: RecordedGraph, output_graph: Any, module: Any, boxed: bool) -> None:
        line = _first_line(dynamo.traced_code(output_graph))
        if line["library"] and line["function"] != "forward":  # A library's decorator says little.
            line = outermost_forward(module.graph.nodes) or line
        self._traced = self.graphs[graph.id] = _Graph(graph, line, costs.break_after(output_graph))
        self._skip(
            self._traced, "it is compiled autograd's" if boxed else "its process ended before there was a time for that"
        )
        if graph.backend.is_inductor:
            costs.watch_inductor()
            provenance.start()

    def compiling_backward(self, graph: RecordedGraph) -> contextlib.AbstractContextManager[None]:
        line = self.graphs[graph.id].line if graph.id in self.graphs else {}
        return self._timing(lambda: {"function": graph.function, "line": line, "graph": graph.id, "backward": True})

    def around_call(self, recorded: RecordedGraph, compiled: Function, args: Sequence[Any], run: Function) -> Any:
        """`run(recorded, compiled, args)` makes the call."""
        graph = self.graphs[recorded.id]
        if autograd.in_backward():  # Checkpointing makes it again.
            return run(recorded, compiled, args)
        graph.calls += 1
        if self._gap is not None:
            (earlier, caller, ended), self._gap = self._gap, None
            seconds = time.perf_counter() - ended
            earlier.gaps += [seconds] * (caller is _outermost_caller())
        if graph.calls == 1:
            outputs = self._run_first(graph, compiled, args, run)
        elif graph.brief and graph.calls > GAPS_TO_TIME:
            outputs = self._run_briefly(recorded, compiled, args)
        else:
            outputs = run(recorded, compiled, args)
        if graph.waiting is not None and (
            graph.calls > MOST_CALLS_BEFORE_A_BACKWARD
            or not any(each.requires_grad for each in tensors.tensors_in(outputs))
        ):
            self._sample(graph)
        if time.monotonic() - self._start > self._next_report:
            self._report_usage()
        if graph.graph_break and graph.calls <= GAPS_TO_TIME:
            self._gap = graph, _outermost_caller(), time.perf_counter()
        return outputs

    def _run_briefly(self, recorded: RecordedGraph, compiled: Function, args: Sequence[Any]) -> Any:
        """Following its backward would slow a short call down too much."""
        activity = Activity(Phase.RUNNING, recorded, recorded.latest["id"], args)
        previous = self._reporter.enter(activity)
        try:
            return compiled(*args)
        except BaseException as error:
            self._reporter.report_exception(error, activity.exact_place)
            raise
        finally:
            self._reporter.enter(previous)

    def _skip(self, graph: _Graph, why: str) -> None:
        self._reporter.note(
            "sample", graph=graph.recorded.id, call=graph.recorded.latest["id"], line=graph.line, skipped=why
        )

    def _checks_for(self, graph: _Graph) -> GraphChecks | None:
        checks = GraphChecks(graph.recorded, set())
        if checks.known.communicates or distributed.may_free_weights():
            self._skip(graph, "it calls collectives, which every rank would have to repeat")
        elif costs.uses_cuda_graphs(graph.recorded.backend.keywords.get("options")):
            self._skip(graph, "it is a CUDA graph, whose earlier results another call would overwrite")
        elif not safety.fits_in_eager(checks.module):
            self._skip(graph, "eager might run out of memory on it")
        else:
            return checks
        return None

    def _run_first(self, graph: _Graph, compiled: Function, args: Sequence[Any], run: Function) -> Any:
        """Keeps the call. Weights and large tensors are not copied, unless the call turns out to write to them."""
        sums = None
        with self._reporter.recording():
            if checks := self._checks_for(graph):
                check = checks.begin(compiled, args, safety.is_large)
                sums = {at: safety.checksum(check.arguments[at]) for at in check.shared}
        outputs = run(graph.recorded, compiled, args)
        if sums is not None and checks is not None:
            with self._reporter.recording():
                if written := {at for at, before in sums.items() if safety.checksum(check.arguments[at]) != before}:
                    checks.written |= written
                    check = checks.begin(compiled, args, safety.is_large)
                graph.waiting = check, graph.recorded.latest["id"]
        return outputs

    def sample_waiting(self, all_of_them: bool = False) -> None:
        """Those whose backward has come, while the weights are still as they were."""
        for graph in list(self.graphs.values()):
            if graph.waiting is not None and (all_of_them or graph.recorded.backward["differentiated"]):
                self._sample(graph)

    def _sample(self, graph: _Graph) -> None:
        """If this is no time for it, a later call or the end of the program will do."""
        if autograd.in_backward() or costs.is_profiling() or not self._turn.acquire(blocking=False):
            return
        self._sampler, start, muted = threading.get_ident(), time.monotonic(), self._reporter.muted
        self._reporter.muted |= not self._alone
        try:
            self._measure(graph)
        finally:
            self._sampler, self._reporter.muted = None, muted
            self._start += time.monotonic() - start  # The timeline is the program's own.
            self._turn.release()

    def _measure(self, graph: _Graph) -> None:
        if graph.waiting is None:
            return
        (check, call), graph.waiting, recorded = graph.waiting, None, graph.recorded
        outputs = recorded.signature.outputs if recorded.signature else []
        positions = [at for at, name in enumerate(outputs) if name in recorded.backward["differentiated"]]
        try:
            fields = measure(Steps(check, positions))
        except Exception as error:
            if safety.is_from_signal_handler(error):
                raise
            fields = {"skipped": f"it raised when it was called again ({type(error).__name__}: {error})"}
        graph.brief = self._alone and min(fields.get("compiled", [BRIEF_SECONDS])) < BRIEF_SECONDS
        with self._reporter.recording():
            self._reporter.note("sample", graph=recorded.id, call=call, line=graph.line, calls=graph.calls, **fields)

    def finish(self) -> None:
        self.sample_waiting(all_of_them=True)
        self._report_usage()

    def _report_usage(self) -> None:
        """Ever more seldom, for a program that is killed; and at its end."""
        seconds = time.monotonic() - self._start
        self._next_report = 1.5 * seconds
        breaks: dict[str, Json] = {}
        for graph in list(self.graphs.values()):
            if graph.graph_break:
                entry = breaks.setdefault(str(graph.graph_break), graph.graph_break | {"seconds": 0})
                entry["seconds"] += graph.calls * statistics.median_low(graph.gaps or [0])
        calls = {number: graph.calls for number, graph in list(self.graphs.items())}
        with self._reporter.recording():
            self._reporter.note("usage", seconds=seconds, calls=calls, breaks=list(breaks.values()))


def _outermost_caller() -> Any:
    """The frame of the program's call of what torch.compile returned."""
    return dynamo.outermost_compiled_frame(sys._getframe())
