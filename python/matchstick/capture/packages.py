"""The hooks on AOTInductor: building a package, and the calls of one that is loaded."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from matchstick.capture.exports import Exports, archive_identity, record_exported
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.reporter import Activity
from matchstick.internals import dynamo, exporting, tensors
from matchstick.internals.hooks import Around
from matchstick.probe import Phase

Run = Callable[[RecordedGraph, Around, tuple[Any, ...]], Any]


@dataclass
class _Source:
    """The program that a package was built from."""

    graph: RecordedGraph
    spec: Any
    versions: list[int] | None = None  # Of its weights, while the package has a copy of just those.

    def weights(self) -> list[int]:
        return list(map(tensors.version, self.graph.signature.constants.values())) if self.graph.signature else []


class Packages:
    """`run` makes a watched call of a graph."""

    def __init__(self, exports: Exports, run: Run) -> None:
        self.exports, self.reporter, self.run = exports, exports.reporter, run
        self._built: dict[tuple[int, ...], _Source] = {}
        self._loaded: weakref.WeakKeyDictionary[Any, _Source | str] = weakref.WeakKeyDictionary()

    def around_building(self, build: Around, module: Any, args: Any, kwargs: Any = None, **how: Any) -> Any:
        source = None
        if (log := self.exports.begin()) is not None:
            with self.reporter.recording():
                options, spec = exporting.telling_options(how.get("inductor_configs")), exporting.input_spec(module)
                keywords = {"options": options} if options else {}
                backend = dynamo.Backend(None, "inductor", keywords, compiler="through_aot_inductor")
                inputs = exporting.flat_inputs(spec, args, kwargs)
                source = _Source(record_exported(log, module, inputs, backend), spec)
                source.versions = source.weights()
                if self.exports.checker is not None:
                    source.graph.uncompiled = exporting.flat_module(module)
                    source.graph.written = dynamo.written_inputs(module)
        if source is None:
            return build(module, args, kwargs, **how)
        activity = Activity(Phase.COMPILING, source.graph, source.graph.latest["id"], inputs, fresh=True)
        with self.exports.during(activity, lambda _error: activity.exact_place()):
            package = build(module, args, kwargs, **how)
        self._built[archive_identity(package)] = source
        return package

    def around_loading(self, load: Around, file: Any, *args: Any, **kwargs: Any) -> Any:
        model = load(file, *args, **kwargs)
        if self.exports.begin() is not None:
            name = os.path.basename(file) if isinstance(file, str | os.PathLike) else "in memory"
            self._loaded[model] = self._built.get(archive_identity(file) or (-1,), name)
        return model

    def around_update(self, update: Around, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(source := self._loaded.get(model), _Source):
            source.versions = None
        return update(model, *args, **kwargs)

    def around_call(self, call: Around, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        source = self._loaded.get(model)
        if source is None or (log := self.exports.begin()) is None:
            return call(model, *args, **kwargs)
        checker = self.exports.checker
        if checker is not None:
            checker.coverage.counts["calls"] += 1
        if isinstance(source, str) or source.graph.log is not log:
            return self._call_without_source(str(source), model, lambda: call(model, *args, **kwargs))
        try:
            flat = tuple(exporting.flat_inputs(source.spec, args, kwargs))
        except (KeyError, IndexError, RuntimeError, ValueError, TypeError):  # The package will say what is wrong.
            return call(model, *args, **kwargs)
        graph = source.graph
        if checker is not None and graph.uncompiled is not None and (why := self._why_incomparable(source)):
            graph.uncompiled = None
            checker.coverage.gap("the calls of a package", why)

        def compiled(*flat: Any) -> Any:
            own_args, own_kwargs = source.spec.unflatten(flat)
            return call(model, *own_args, **own_kwargs)

        with torch.no_grad():
            result = self.run(graph, compiled, flat)
        if checker is not None:
            checker.coverage.counts["calls_compared"] += graph.uncompiled is not None
        return result

    @staticmethod
    def _why_incomparable(source: _Source) -> str:
        if source.graph.signature and source.graph.written & source.graph.signature.constants.keys():
            return "it changes buffers of its own, which cannot be read back"
        return "" if source.weights() == source.versions else "its weights are no longer those of the model"

    def _call_without_source(self, name: str, model: Any, call: Callable[[], Any]) -> Any:
        why = f"the package {name} was not built by this process, so the program behind it is unknown"
        if (checker := self.exports.checker) is not None:
            for standing in ("graphs", "graphs_due"):
                checker.coverage.graph(standing, -id(model))
            checker.coverage.gap("the calls of a package", f"{why}. They were only watched for errors and crashes")
            checker.coverage.write()
        advice = "Build and call it in one script, or give what torch.export.save wrote to `matchstick minify`"
        activity = Activity(Phase.RUNNING, caveats=[f"{why[0].upper()}{why[1:]}. {advice}"])
        with self.exports.during(activity, lambda _error: activity.recorded_place()):
            return call()
