"""The hooks on torch.export and AOTInductor. What those compile on the way is not watched."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from matchstick.capture import graphs, tracing
from matchstick.capture.log import Log
from matchstick.capture.reporter import Activity, Reporter
from matchstick.internals import dynamo, exporting
from matchstick.internals.hooks import Around
from matchstick.places import Json
from matchstick.probe import Phase


class Exports:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.busy = False

    def _begin(self) -> Log | None:
        return None if self.busy or self.reporter.activity.phase != Phase.IDLE else self.reporter.begin()

    @contextlib.contextmanager
    def _during(self, activity: Activity, place: Callable[[BaseException], Json]) -> Iterator[None]:
        previous, self.busy = self.reporter.enter(activity), True
        try:
            yield
        except BaseException as error:
            self.reporter.report_exception(error, functools.partial(place, error))
            raise
        finally:
            self.busy = False
            self.reporter.enter(previous)

    def around_export(self, export: Around, module: Any, args: Any, kwargs: Any = None, *more: Any, **how: Any) -> Any:
        if (log := self._begin()) is None:
            return export(module, args, kwargs, *more, **how)
        keywords = {"strict": True} if how.get("strict", True) else {}
        backend = dynamo.Backend(None, "inductor", keywords, compiler="through_export")
        call = dynamo.CompiledCall(module, None, tuple(args), dict(kwargs or {}), fullgraph=True, dynamic=None)

        def place(error: BaseException) -> Json:
            self.reporter.enter(Activity())
            return tracing.explain_export(log, error, call, backend)

        with self._during(Activity(Phase.TRACING), place):
            return export(module, args, kwargs, *more, **how)

    def around_aot_inductor(self, build: Around, module: Any, args: Any, kwargs: Any = None, **how: Any) -> Any:
        activity = None
        if (log := self._begin()) is not None:
            with self.reporter.recording():
                options = exporting.telling_options(how.get("inductor_configs"))
                inputs = exporting.flat_inputs(module, args, kwargs)
                keywords = {"options": options} if options else {}
                backend = dynamo.Backend(None, "inductor", keywords, compiler="through_aot_inductor")
                with torch.no_grad():
                    graph = graphs.record_graph(log, module, inputs, backend)
                activity = Activity(Phase.COMPILING, graph, graph.latest["id"], inputs, fresh=True)
        if activity is None:
            return build(module, args, kwargs, **how)
        with self._during(activity, lambda _error: activity.exact_place()):
            return build(module, args, kwargs, **how)
