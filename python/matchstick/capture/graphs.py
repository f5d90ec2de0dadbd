"""Writes each graph and its calls to the log before the compiler sees them. No tensor is kept."""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick.capture.log import Log
from matchstick.extract.extractor import Extractor
from matchstick.extract.literals import scalar_code
from matchstick.internals import autograd, dynamo, subclasses, tensors
from matchstick.places import Json
from matchstick.record.graphs import Origins, Signature, write_graph
from matchstick.record.surroundings import current_modes, how_compiled
from matchstick.record.values import BUDGET_BYTES, LARGEST_BYTES, Store, Unsupported, is_scalar

MAX_CALLS = 8


def _is_whole(value: Json, storages: Json) -> bool:
    recorded = value.get("parts") or [value[key] for key in value if key == "tensor"]
    return all(storages[tensor["storage"]]["fill"].get("kind") != "sampled" for tensor in recorded)


def _needs_code(value: Any) -> bool:
    return tensors.is_wrapper(value) if isinstance(value, torch.Tensor) else not is_scalar(value)


@dataclass
class RecordedGraph:
    log: Log
    id: int
    backend: dynamo.Backend
    signature: Signature | None  # None if the graph could not be recorded.
    scalars: list[int]  # The positions of its symbolic arguments, which tell one shape of call from another.
    calls: dict[tuple[Any, ...], int] = field(default_factory=dict)
    latest: Json = field(default_factory=dict)
    backward: Json = field(default_factory=lambda: {"differentiated": [], "complex_loss": False})
    uncompiled: Any = None  # A copy of the FX graph, where results are checked.
    written: set[str] = field(default_factory=set)  # With it: the nodes that it may write to.
    origins: Sequence[str] = ()
    function: int = 0  # Recompiles of one function share it.
    has_run: bool = False
    failures: int = 0
    extractor: Extractor | None = None  # Kept only for a graph that takes subclasses or objects, whose code it writes.
    defined: int = 0  # How many of its definitions the graph's own event has.

    def begin_call(self, args: Sequence[Any]) -> tuple[int, bool]:
        """The recorded call that stands for this one, and whether it is a record of this very call."""
        known = self.latest["id"]
        call = self.call_for(args)
        fresh, self.has_run = self.latest["id"] != known or not self.has_run, True
        return call, fresh

    def call_for(self, args: Sequence[Any]) -> int:
        """Only the first call of each shape is recorded, and only for the first few shapes."""
        shape = tuple(tensors.hint(args[position]) for position in self.scalars)
        if shape not in self.calls and len(self.calls) < MAX_CALLS:
            self.calls[shape] = self.record(args, Store(self.log.data, LARGEST_BYTES, BUDGET_BYTES))
        return self.calls.get(shape) or self.latest["id"]

    def record(self, args: Sequence[Any], store: Store, earlier: Json | None = None) -> int:
        """Values that `earlier` holds whole are taken from there, since the call may have written to its arguments."""
        store.extractor = self.extractor
        call: Json = {"values": {}, "modes": earlier["call"]["modes"] if earlier else current_modes()}
        call["forward_mode"] = any(autograd.tangent_of(value) is not None for value in args)
        for name, value in self.signature.bind(args).items() if self.signature else ():
            known = earlier["call"]["values"][name] if earlier else {}
            if earlier and "tensor" in known and _is_whole(known, earlier["storages"]):
                names = [each["storage"] for each in (known["tensor"], *known.get("parts", ()))]
                store.storages.update({each: earlier["storages"][each] for each in names})
                call["values"][name] = known
            else:
                call["values"][name] = store.describe(value)
        self.latest = {"id": self.log.next_id(), "graph": self.id, "call": call, "storages": store.storages}
        definitions = self.extractor.finish()[self.defined :] if self.extractor else []
        self.log.add("call", **self.latest, definitions=definitions)
        return int(self.latest["id"])

    def record_failing(self, args: Sequence[Any], fresh: bool, kept: dict[int, Any] | None = None) -> int:
        """`fresh` says that the latest recorded call is this very one. `kept` is as for a Store."""
        if fresh and all(_is_whole(each, self.latest["storages"]) for each in self.latest["call"]["values"].values()):
            return int(self.latest["id"])
        self.failures += 1
        if self.failures > MAX_CALLS:  # The program catches them and goes on.
            return int(self.latest["id"])
        return self.record(args, Store(self.log.data, kept=kept), self.latest if fresh else None)

    def output_names(self, positions: Iterable[int]) -> list[str]:
        return sorted({self.signature.outputs[position] for position in positions} - {""}) if self.signature else []

    def add_gradients(self, gradients: dict[int, Any]) -> bool:
        """Notes which outputs a backward sends gradients into. Returns whether any is new."""
        names = set(self.output_names(gradients))
        if names <= set(self.backward["differentiated"]):
            return False
        self.backward["differentiated"] = sorted(names.union(self.backward["differentiated"]))
        self.backward["complex_loss"] |= any(gradient.is_complex() for gradient in gradients.values())
        return True


class PendingBackward:
    """What the program does between a call and the end of its backward, since the program may be at fault."""

    def __init__(self, graph: RecordedGraph, args: Sequence[Any], outputs: Sequence[Any]) -> None:
        self.graph = graph
        self.passes: list[str] = []
        self._latest: autograd.Pass | None = None
        self._args, self._outputs = (
            {at: (weakref.ref(each), tensors.version(each)) for at, each in enumerate(values) if torch.is_tensor(each)}
            for values in (args, outputs)
        )

    def add_pass(self, how: autograd.Pass) -> None:
        if how is not self._latest and len(self.passes) < MAX_CALLS:
            self.passes.append("differentiable" if how.differentiable else "retained" if how.retains else "plain")
        self._latest = how

    def place(self) -> Json:
        def changed(table: dict[int, tuple[Any, int]]) -> list[int]:
            live = {at: (tensor, then) for at, (weak, then) in table.items() if (tensor := weak()) is not None}
            return [at for at, (tensor, then) in live.items() if tensors.version(tensor) != then]

        inputs, args = self.graph.signature.inputs if self.graph.signature else {}, changed(self._args)
        names = [name for name, at in inputs.items() if at in args] + self.graph.output_names(changed(self._outputs))
        return self.graph.backward | {"passes": self.passes, "overwritten": names}


def record_graph(
    log: Log, module: Any, inputs: Sequence[Any], backend: dynamo.Backend, origins: Origins = (), **fields: Any
) -> RecordedGraph:
    scalars = [position for position, value in enumerate(inputs) if is_scalar(value)]
    graph = RecordedGraph(log, log.next_id(), backend, None, scalars)
    try:
        extractor = Extractor()
        written, signature = write_graph(module, extractor, origins)
        case = {"graph": written, **how_compiled(backend, extractor), "definitions": list(extractor.finish())}
        graph.signature, graph.defined = signature, len(case["definitions"])
        graph.extractor = extractor if any(map(_needs_code, signature.bind(inputs).values())) else None
        graph.call_for(inputs)
        log.add("graph", id=graph.id, case=case, **fields)
    except OSError:
        raise
    except Exception as error:  # The program must go on, whatever its graph holds.
        reason = str(error) if isinstance(error, Unsupported) else f"{type(error).__name__}: {error}"
        graph.signature = None
        log.add("graph", id=graph.id, unsupported=reason, **fields)
        graph.call_for(inputs)
    return graph


def record_dynamo_graph(
    log: Log, output_graph: Any, module: Any, inputs: Sequence[Any], backend: dynamo.Backend, frame: int
) -> RecordedGraph:
    scalars = {origin: scalar_code(value) for origin, value in dynamo.specialised_scalars(output_graph).items()}
    origins = dynamo.input_origins(output_graph)
    if len(origins) != len(inputs):  # It has been flattened.
        origins = []
    guard = dynamo.failing_guard(dynamo.traced_code(output_graph))
    graph = record_graph(log, module, inputs, backend, origins, frame=frame, scalars=scalars, guard=guard)
    graph.origins, graph.function = [origin for origin, _ in origins], frame
    return graph


def record_aten_graph(
    parent: RecordedGraph, module: Any, fakes: Sequence[Any], reals: Sequence[Any], backward: bool
) -> None:
    """Inductor sees only fake inputs. Each takes the values of the next real tensor like it, if there is one."""

    def layout(tensor: Any) -> Any:
        return tensor.dtype, [tensors.hint(size) for size in (*tensor.shape, *tensor.stride())]

    with tensors.undisturbed():
        remaining = [part for value in tensors.tensors_in(reals) for part in subclasses.leaves(value)]
    inputs = []
    for fake in fakes:
        wanted = layout(fake) if isinstance(fake, torch.Tensor) else None
        index = next((index for index, real in enumerate(remaining) if wanted and layout(real) == wanted), None)
        with tensors.undisturbed():
            inputs.append(fake if index is None else remaining.pop(index).detach())
    keywords = {name: value for name, value in parent.backend.keywords.items() if name != "bucket_cap_mb"}
    backend = dynamo.Backend(None, "inductor", keywords | {"fullgraph": True})
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        record_graph(parent.log, module, inputs, backend, lowers=parent.id, backward=backward)
