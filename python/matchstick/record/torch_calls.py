"""A graph made by watching an eager run: the program's torch-level calls, up to the line at which tracing failed."""

import contextlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from matchstick import exporter
from matchstick.extract.extractor import Extractor
from matchstick.internals import dynamo, tensors
from matchstick.places import Json, is_platform, source_line
from matchstick.record.graphs import yields
from matchstick.record.surroundings import current_modes, how_compiled
from matchstick.record.values import BUDGET_BYTES, LARGEST_BYTES, Store


class _PastTheLine(BaseException):
    pass


class _Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, line: tuple[str, int], store: Store) -> None:
        super().__init__()
        self.line, self.store, self.extractor = line, store, Extractor()
        store.extractor = self.extractor
        self.nodes: list[Json] = []
        self.values: Json = {}
        self.outputs: list[Json] = []
        self._names: dict[int, tuple[Any, str]] = {}  # Holding each tensor keeps its id from being used again.

    def _add(self, value: Any, **fields: Any) -> Json:
        name = f"value_{len(self.nodes)}"
        self.nodes.append({"name": name, "yields": yields(value), **fields})
        if isinstance(value, torch.Tensor):
            self._names[id(value)] = (value, name)
        return {"node": name}

    def _leaf(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return self.extractor.leaf(value)
        if id(value) not in self._names:
            self.values[self._add(value, kind="input", label="x")["node"]] = self.store.describe(value)
        return {"node": self._names[id(value)][1]}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        frame = next(
            each for each, _ in traceback.walk_stack(sys._getframe()) if not is_platform(each.f_code.co_filename)
        )
        line = (frame.f_code.co_filename, frame.f_lineno)
        at_line = line == self.line
        if self.outputs and not at_line:
            raise _PastTheLine
        written = [exporter.argument(value, self._leaf) for value in args]
        keywords = exporter.keywords(kwargs or {}, self._leaf)
        result = function(*args, **kwargs or {})
        name = function.__name__
        if not tensors.tensors_in(result) and name != "__setitem__":
            return result
        if name == "__get__":
            call: Json = {"target": "getattr", "args": [*written, function.__self__.__name__]}
        elif name in ("__getitem__", "__setitem__"):
            call = {"target": f"operator.{name.strip('_')}", "args": written}
        elif getattr(torch.Tensor, name, None) is function:
            call = {"kind": "method", "target": name, "args": written}
        else:
            call = {"target": self.extractor.expression(function), "args": written}
        node = self._add(result, kwargs=keywords, source=source_line(*line, frame.f_code.co_name), **call)
        for index, item in enumerate(result if isinstance(result, tuple | list) else ()):
            self._add(item, target="operator.getitem", args=[node, index], label="part")
        self.outputs += [node] * at_line
        return result


def case(program: Callable[[], Any], line: tuple[str, int], backend: dynamo.Backend, data: Path) -> Json | None:
    recorder = _Recorder(line, Store(data, LARGEST_BYTES, BUDGET_BYTES))
    modes, compiled = current_modes(), how_compiled(backend, recorder.extractor)
    with contextlib.suppress(_PastTheLine, Exception), recorder:
        program()
    if not recorder.outputs:
        return None
    return {
        "road": "the program's torch calls",
        "graph": {"nodes": recorder.nodes, "result": {"tuple": recorder.outputs}},
        "calls": [{"values": recorder.values, "modes": modes}],
        "storages": recorder.store.storages,
        **compiled,
        "definitions": recorder.extractor.finish(),
    }
