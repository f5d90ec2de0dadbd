"""Checks the calls of a watched program's graphs, and records the one that is wrong."""

import re
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick.accuracy.calls import Backward, CallCheck, EagerRaises, Known
from matchstick.accuracy.copying import standing_in
from matchstick.accuracy.results import Findings, Incomparable, Key, by_position
from matchstick.accuracy.shadow import Shadow, with_decisions, with_held_arguments
from matchstick.capture.graphs import RecordedGraph
from matchstick.internals import autograd, distributed, dynamo, randomness, subclasses, tensors
from matchstick.places import Json, source_of
from matchstick.record.values import Store

LARGEST_COPY_BYTES = 16 << 20
_MEMBER = re.compile(r"\._(?:modules|parameters|buffers)\['([^']+)'\]")
_VARIABLE = re.compile(r"\b[LG]\['(\w+)'\]")


def _is_large(tensor: Any) -> bool:
    return any(part.nbytes > LARGEST_COPY_BYTES for part in subclasses.leaves(tensor))


class GraphChecks:
    """All that is kept about one graph from call to call."""

    def __init__(self, graph: RecordedGraph, borne_out: set[tuple[int, ...]]) -> None:
        self.graph = graph
        module, held = with_held_arguments(graph.uncompiled, graph.written)
        self.module, self.held, backend = module, list(held.values()), graph.backend
        self.inputs = [node for node in module.graph.nodes if node.op == "placeholder"]
        first_held = len(self.inputs) - len(held)
        self.written = {at for at, node in enumerate(self.inputs) if node.name in graph.written or at >= first_held}
        self.origins = [*graph.origins, *held]
        if graph.signature is not None:
            graph.signature.held = {name: at for at, name in enumerate(held, first_held)}
        nodes = [node for part in module.modules() if hasattr(part, "graph") for node in part.graph.nodes]
        as_eager = randomness.draws_as_eager(backend.choice, backend.keywords.get("options"))
        examples = tensors.tensors_in([node.meta.get("example_value") for node in nodes])
        communicates = any("c10d" in str(node.target) for node in nodes) or any(map(subclasses.is_dtensor, examples))
        self.known = Known(communicates=communicates, held=len(held), same_draws=as_eager, borne_out=borne_out)
        self.known.may_imitate = backend.is_inductor and not as_eager
        self.results = tensors.tree_leaves(module.graph.output_node().args)
        self.count = 0  # Of the calls that were checked by themselves.
        self._decisions: list[Callable[..., Any] | None] = []
        self._shadow: tuple[Shadow, Callable[..., Any]] | None = None

    def begin(
        self, compiled: Callable[..., Any], args: Sequence[Any], large: Callable[[Any], bool] = _is_large
    ) -> CallCheck:
        """Weights and large buffers that the graph only reads are not copied."""
        args, compiled = [*args, *self.held], standing_in(compiled, self.held)
        given = {at: value for at, value in enumerate(args) if isinstance(value, torch.Tensor)}
        lasting = not distributed.may_free_weights()
        shared = {
            at
            for at, value in given.items()
            if at not in self.written and ((lasting and isinstance(value, torch.nn.Parameter)) or large(value))
        }
        storages = {at: set(map(tensors.storage_identity, subclasses.leaves(value))) for at, value in given.items()}
        copied = {identity for at in given if at not in shared for identity in storages[at]}
        shared = {at for at in shared if not storages[at] & copied}
        return CallCheck(self.module, compiled, args, self.known, shared)

    def name(self, key: Key) -> str:
        """In the program's own words."""
        aspect, index = key
        if aspect in ("inputs", "gradients") and (origin := dict(enumerate(self.origins)).get(int(index))):
            own = _MEMBER.sub(r".\1", _VARIABLE.sub(r"\1", origin)).removeprefix("self.")
            return own if aspect == "inputs" else f"the gradient of {own}"
        return by_position(key)

    def line_of(self, divergence: Json) -> Json:
        """Where the wrong output was made, or else where the argument was first used."""
        index, nodes = divergence.get("index", -1), self.results
        if divergence["aspect"] in ("inputs", "gradients"):
            nodes = [next(iter(node.users), None) for node in self.inputs]
        return source_of(nodes[index]) if 0 <= index < len(nodes) and isinstance(nodes[index], torch.fx.Node) else {}

    def check_decisions(self, check: CallCheck) -> None:
        """One near tie can excuse everything after it, so the graph's decisions are checked one by one."""
        if not self._decisions:
            module = with_decisions(self.module, check.copies()[0])
            self._decisions = [module and dynamo.compile_with(self.graph.backend, module)]
        if (compiled := self._decisions[0]) is not None:
            compiled(*check.copies()[0])

    def check_shadow(self, check: CallCheck) -> None:
        """The shadow is compiled like any function, and so is itself watched, checked and, if it is wrong, captured."""
        shadow = self._shadow[0] if self._shadow else Shadow(self.module)
        with check.modes():
            drawn = shadow.draw(check.copies()[0])
            self._shadow = self._shadow or (shadow, dynamo.compile_with(self.graph.backend, shadow.module))
            outputs = tensors.tensors_in(self._shadow[1](*check.copies()[0], *drawn))
        if tracked := [output for output in outputs if output.requires_grad]:
            torch.autograd.backward(tracked, [torch.randn_like(output) for output in tracked])


@dataclass(eq=False)
class GraphCall:
    """One call, which can still be checked after it has returned."""

    checks: GraphChecks
    check: CallCheck
    step: int
    fresh: bool
    due: bool
    own: bool  # It is a shadow or the like, and no graph of the program's.
    alone: bool = False  # It is checked whether or not the whole call is in doubt.
    compared: bool = False
    gradients_compared: bool = False
    shadowed: bool = False
    raised: BaseException | None = None  # By eager.
    backward: Backward = field(default_factory=Backward)
    outputs: dict[int, "weakref.ref[Any]"] = field(default_factory=dict)  # Those that have a gradient to get.
    produced: list[Any] = field(default_factory=list)  # Totals of the gradients that its backward has made.

    def findings(self) -> Findings:
        return Findings(self.checks.name)

    def compare_forward(self, real: tuple[Sequence[Any], Any] | None, findings: Findings, strides: bool) -> None:
        try:
            self.check.forward(real, findings, strides)
        except EagerRaises as raised:
            self.raised = raised.__cause__
            return
        self.compared = True
        plain = not (self.own or self.check.random or self.checks.known.communicates)
        if findings.gross and not findings.divergences and plain:
            self.checks.check_decisions(self.check)

    def compare_backward(self, findings: Findings) -> None:
        try:
            self.check.backward(self.backward, findings)
        except RuntimeError:
            if not self.backward.twice:
                raise
            self.backward.twice = False  # If compiled code cannot go twice, the program will be told so itself.
            self.check.backward(self.backward, findings)

    def compare_shadow(self) -> None:
        if self.own or self.checks.known.communicates:
            raise Incomparable("it draws random numbers in a subgraph, in a custom op or beside a collective")
        if not self.shadowed:
            self.checks.check_shadow(self.check)
        self.compared = self.shadowed = True

    def note_observed(self, how: autograd.Pass) -> bool:
        """Before a backward: finds the outputs whose gradients the program will look at."""
        live = {index: tensor for index, reference in self.outputs.items() if (tensor := reference()) is not None}
        asked = [index for index, tensor in live.items() if any(tensor is each for each in how.inputs)]
        observed = [index for index, tensor in live.items() if index in asked or autograd.is_observed(tensor)]
        if len(self.outputs) < 2 or not observed:
            return False
        self.backward.observed, self.alone = observed, True
        # If only such a gradient is asked for, autograd does not run the graph's backward at all.
        reached = autograd.edges_from(how.roots) if asked else set()
        for index, tensor in live.items():
            if (tensor.grad_fn, tensor.output_nr) in reached:
                self.backward.sent[index] = torch.ones_like(tensor)
        return bool(self.backward.sent)

    def place(self, backward: bool) -> Json:
        """The fields of the failure's event."""
        graph, check = self.checks.graph, self.check
        fields: Json = {"settings": [randomness.SAME_DRAWS]} if check.random and not self._draws_as_eager() else {}
        with check.modes():
            if not backward:
                return fields | {"call": graph.record_failing(check.arguments, self.fresh)}
            graph.add_gradients(self.backward.sent)
            fields |= {"retained": graph.output_names(self.backward.observed)}
            fields |= {"passes": ["differentiable"]} if self.backward.twice else {}
            return fields | {"call": graph.record(check.arguments, Store(graph.log.data)), **graph.backward}

    def _draws_as_eager(self) -> bool:
        return isinstance(choice := self.checks.graph.backend.choice, str) and "eager" in choice
