"""The hooks on torch.export, and on what is then done to a program. What those compile on the way is not watched."""

import contextlib
import functools
import weakref
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import torch

from matchstick.accuracy.results import Findings
from matchstick.accuracy.screen import Noise
from matchstick.accuracy.steps import StepCheck
from matchstick.accuracy.whole import WholeCheck
from matchstick.capture import graphs, tracing, wrong_calls
from matchstick.capture.checking import Checker
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.log import Log
from matchstick.capture.reporter import Activity, Reporter
from matchstick.internals import dynamo, exporting, tensors
from matchstick.internals.hooks import Around
from matchstick.places import Json, calling_line
from matchstick.probe import Phase


def archive_identity(file: Any) -> tuple[int, ...]:
    """It stays the same when a .pt2 is moved, or read from memory."""
    with contextlib.suppress(OSError, ValueError, AttributeError, zipfile.BadZipFile), contextlib.ExitStack() as stack:
        if hasattr(file, "tell"):
            stack.callback(file.seek, file.tell())
        return tuple(entry.CRC for entry in stack.enter_context(zipfile.ZipFile(file)).infolist())
    return ()


def record_exported(log: Log, module: Any, inputs: list[Any], backend: dynamo.Backend) -> RecordedGraph:
    origins = [(f"[{node.name!r}]", False) for node in module.graph.find_nodes(op="placeholder")]
    with torch.no_grad():
        graph = graphs.record_graph(log, module, inputs, backend, origins)
    graph.origins, graph.has_run = [origin[2:-2] for origin, _ in origins], True
    return graph


@contextlib.contextmanager
def _dims_noted(module: Any, args: Any, kwargs: Any, shapes: Any) -> Iterator[None]:
    named = []
    with contextlib.suppress(Exception):  # They may be just what export has refused.
        named = exporting.named_dims(module, args, kwargs, shapes)
    try:
        for tensor, dims in named:
            setattr(tensor, tensors.EXPORT_DIMS, dims)
        yield
    finally:
        for tensor, _ in named:
            vars(tensor).pop(tensors.EXPORT_DIMS, None)


class Exports:
    def __init__(self, reporter: Reporter, checker: Checker | None) -> None:
        self.reporter = reporter
        self.checker = checker if reporter.request.level == 4 else None
        self.busy = False
        self._saved: dict[
            tuple[int, ...], tuple[Callable[[], Any], list[int]]
        ] = {}  # With the versions of its weights.

    def begin(self) -> Log | None:
        free = not self.busy and not self.reporter.muted and self.reporter.activity.phase == Phase.IDLE
        return self.reporter.begin() if free else None

    @contextlib.contextmanager
    def during(self, activity: Activity, place: Callable[[BaseException], Json]) -> Iterator[None]:
        self.busy = True
        try:
            with self.reporter.during(activity, place):
                yield
        finally:
            self.busy = False

    def around_export(self, export: Around, module: Any, args: Any, kwargs: Any = None, *more: Any, **how: Any) -> Any:
        if (log := self.begin()) is None:
            return export(module, args, kwargs, *more, **how)
        keywords = {"strict": True} if how.get("strict", True) else {}
        backend = dynamo.Backend(None, "inductor", keywords, compiler="through_export")
        call = dynamo.CompiledCall(module, None, tuple(args), dict(kwargs or {}), fullgraph=True, dynamic=None)
        dims = functools.partial(_dims_noted, module, args, kwargs, more[0] if more else how.get("dynamic_shapes"))

        def place(error: BaseException) -> Json:
            self.reporter.enter(Activity())
            with dims():
                return tracing.explain_ahead_of_time(log, error, call, backend)

        def place_wrong() -> Json:
            with dims(), torch.no_grad():
                return wrong_calls.explain(log, call, WholeCheck(call, Noise(), ()), None, [], False, backend)

        check = self._begin_check("an exported program", log, lambda: module, args, kwargs)
        with self.during(Activity(Phase.TRACING), place):
            program = export(module, args, kwargs, *more, **how)
        self._end_check("an exported program", check, program, place_wrong)
        return program

    def around_decomposing(
        self, decompose: Around, program: Any, decomp_table: Any = None, *more: Any, **how: Any
    ) -> Any:
        table = decomp_table if type(decomp_table) is dict else True  # Anything else is the default, or close to it.
        make = functools.partial(decompose, program, decomp_table, *more, **how)
        return self._step("a decomposed program", program, {"decompose": table}, make)

    def around_saving(self, save: Around, ep: Any, f: Any, **how: Any) -> Any:
        result = self._step("", ep, {"reload": True}, lambda: save(ep, f, **how))
        with self.reporter.recording():
            self._saved[archive_identity(f)] = (weakref.ref(ep), exporting.weight_versions(ep))
        return result

    def around_loading(self, load: Around, f: Any, **how: Any) -> Any:
        saved, versions = self._saved.get(archive_identity(f) or (-1,), (lambda: None, []))
        if (program := saved()) is None:
            return load(f, **how)
        unchanged = exporting.weight_versions(program) == versions
        if not unchanged and self.checker is not None:
            self.checker.coverage.gap("a loaded program", "the model's weights have changed since it was saved")
        return self._step("a loaded program" * unchanged, program, {"reload": True}, lambda: load(f, **how))

    def _step(self, what: str, program: Any, keywords: dict[str, Any], make: Callable[[], Any]) -> Any:
        """`what` names the program that `make` makes of this one, if it makes any."""
        if not getattr(program, "example_inputs", None) or (log := self.begin()) is None:
            return make()
        args, kwargs = program.example_inputs

        def place(_error: BaseException | None = None) -> Json:
            module = exporting.runnable(program)
            inputs = exporting.flat_inputs(exporting.input_spec(module), args, kwargs)
            backend = dynamo.Backend(None, "inductor", keywords, compiler="through_export")
            return {"call": record_exported(log, module, inputs, backend).latest["id"]}

        check = self._begin_check(what, log, lambda: exporting.runnable(program), args, kwargs) if what else None
        with self.during(Activity(Phase.COMPILING), place):
            made = make()
        self._end_check(what, check, made, place)
        return made

    def _begin_check(self, what: str, log: Log, model: Callable[[], Any], args: Any, kwargs: Any) -> Any:
        if self.checker is None or self.checker.done:
            return None
        number = log.next_id()
        self.checker.coverage.counts["calls"] += 1
        for standing in ("graphs", "graphs_due"):
            self.checker.coverage.graph(standing, number)
        with self.checker.attempt(what):
            return number, StepCheck(model(), args, kwargs or {})
        return None

    def _end_check(
        self, what: str, check: tuple[int, StepCheck] | None, program: Any, place: Callable[[], Json]
    ) -> None:
        if self.checker is None:
            return
        findings, coverage = Findings(lambda key: f"output {key[1]} of {what}"), self.checker.coverage
        with self.reporter.recording():
            if check is not None:
                with self.checker.attempt(what) as attempt:
                    check[1].compare(exporting.runnable(program), findings)
                if attempt.made:
                    coverage.graph("graphs_compared", check[0])
                    coverage.counts["calls_compared"] += 1
                    coverage.add(findings, 0)
                    self.checker.report(findings, 0, calling_line(), place)
            coverage.write()
