"""The hooks on the ways in that bypass Dynamo's call of a backend: aot_compile, and Inductor's own entry."""

import contextlib
import functools
import threading
import traceback
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from matchstick.accuracy.shadow import copy_module
from matchstick.capture import graphs, tracing
from matchstick.capture.exports import Exports
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.log import Log
from matchstick.capture.reporter import Activity
from matchstick.internals import dynamo
from matchstick.internals.hooks import Around
from matchstick.places import Json
from matchstick.probe import Phase
from matchstick.record import failures

_PIECE = "_matchstick_piece"  # On an exception: the place in the piece that Inductor failed on.


def place_in(activity: Activity, error: BaseException) -> Json:
    """Of a failure to compile the activity's graph."""
    place, chain = activity.exact_place(), failures.chain_of(error)
    if pieces := [vars(link)[_PIECE] for link in chain if _PIECE in vars(link)]:
        return {**pieces[0], "outer": place["call"]}
    frames = (frame for link in chain for frame, _ in traceback.walk_tb(link.__traceback__))
    in_backward = any(frame.f_code.co_name == "_engine_run_backward" for frame in frames)
    signature = activity.graph.signature if activity.graph else None
    return place | ({"traced": signature.tracked} if signature and in_backward else {})


class DirectCalls:
    """`watched` gives a stand-in for a graph's compiled function. With `checks`, results are compared."""

    def __init__(self, exports: Exports, watched: Callable[[RecordedGraph, Around], Around], checks: bool) -> None:
        self.exports, self.reporter, self.watched, self.checks = exports, exports.reporter, watched, checks
        # Inside aot_compile: its backend, and then the graph that it has traced.
        self.ahead: dynamo.Backend | None = None
        self.traced: RecordedGraph | None = None
        self.was_ahead = False
        self._inside: set[int] = set()  # The threads that are in compile_fx.

    def around_aot_compile(self, compile_ahead: Around, function: Any, example_inputs: Any, **how: Any) -> Any:
        self.was_ahead = True
        if (log := self.exports.begin()) is None:
            return compile_ahead(function, example_inputs, **how)
        backend = replace(dynamo.backend_behind(how["backend"], fullgraph=True), compiler="through_aot_compile")

        def place(error: BaseException) -> Json:
            if (activity := self.reporter.enter(Activity())).graph is not None:
                return place_in(activity, error)
            call = dynamo.CompiledCall(function, None, example_inputs[0], example_inputs[1], True, None)
            return tracing.explain_ahead_of_time(log, error, call, backend)

        self.ahead = backend
        try:
            with self.reporter.during(Activity(Phase.TRACING), place):
                return compile_ahead(function, example_inputs, **how)
        finally:
            self.ahead = self.traced = None

    def around_compile_fx(self, compile_fx: Around, *args: Any, **how: Any) -> Any:
        """For a graph that does not come straight from Dynamo: a caller's own, or a piece that a backend has cut."""
        outer, thread = self.reporter.activity, threading.get_ident()
        make = functools.partial(compile_fx, *args, **how)
        if thread in self._inside or self.exports.busy or self.reporter.muted or not (log := self.reporter.begin()):
            return make()
        self._inside.add(thread)
        try:
            if outer.phase == Phase.COMPILING and outer.graph is not None and outer.graph.backend.is_inductor:
                return make() if self.traced is None else self._stand_in(self.traced, make())
            given = dict(zip(("model_", "example_inputs_", "inner", "config_patches"), args, strict=False)) | how
            return self._compile_piece(log, outer, make, given)
        finally:
            self._inside.remove(thread)

    def _compile_piece(self, log: Log, outer: Activity, make: Callable[[], Any], given: dict[str, Any]) -> Any:
        piece, options = None, given.get("config_patches")
        with self.reporter.recording():
            module, inputs = given["model_"], given["example_inputs_"]
            with contextlib.suppress(Exception):  # It is then recorded as it is.
                module = dynamo.with_examples(module, inputs)
            backend = dynamo.Backend(None, "inductor", {"options": options} if options else {}, "through_compile_fx")
            parent = outer.graph.id if outer.graph else 0
            piece = graphs.record_graph(log, module, inputs, backend, parent=parent)
            if piece.signature is None and options:  # They may hold more of their caller than can be written down.
                piece = graphs.record_graph(log, module, inputs, replace(backend, keywords={}), parent=parent)
            piece.has_run = True
            if self.checks and outer.graph is None:
                piece.uncompiled, piece.written = copy_module(module), dynamo.written_inputs(module)
        if piece is None:
            return make()
        activity = Activity(Phase.COMPILING, piece, piece.latest["id"], inputs, fresh=True)
        if outer.phase != Phase.COMPILING:
            with self.reporter.during(activity, functools.partial(place_in, activity)):
                compiled = make()
            return compiled if outer.graph else self._stand_in(piece, compiled)
        self.reporter.enter(activity)
        try:
            return make()
        except Exception as error:
            vars(error)[_PIECE] = activity.exact_place()
            raise
        finally:
            self.reporter.enter(outer)

    def _stand_in(self, graph: RecordedGraph, compiled: Any) -> Any:
        """The caller may use its attributes, so only a plain function is watched."""
        if not isinstance(compiled, types.FunctionType) or hasattr(compiled, "_boxed_call"):
            return compiled
        return functools.wraps(compiled)(self.watched(graph, compiled))
