"""Level 4: compares every compiled call with eager, until one is wrong."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch

from matchstick.accuracy import tracer
from matchstick.accuracy.calls import CallCheck, copy_arguments, on_gradients, random_state_kept
from matchstick.accuracy.results import Findings, compare
from matchstick.accuracy.shadow import Shadow, with_decisions
from matchstick.capture import copies, tracing
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.log import Log
from matchstick.capture.reporter import Reporter
from matchstick.internals import configs, dynamo, hooks, tensors
from matchstick.places import Json
from matchstick.record.values import Store


class Checker:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.done = False
        self._in_shadow = False
        self._in_decisions = False
        self._said: set[str] = set()
        self._decisions: dict[int, Callable[..., Any] | None] = {}
        self._shadows: dict[int, tuple[Shadow, Callable[..., Any]]] = {}
        self._backwards: dict[CallCheck, tuple[RecordedGraph, dict[int, Any]]] = {}

    def _once(self, event: str, text: str = "") -> None:
        if event + text not in self._said:
            self._said.add(event + text)
            self.reporter.note(event, text=text)

    @contextlib.contextmanager
    def _checking(self, what: str, place: Callable[[], Json]) -> Iterator[Findings]:
        findings = Findings()
        try:
            with (
                mock.patch.object(self.reporter, "muted", True),
                random_state_kept(),
                hooks.without_saved_tensor_hooks(),
            ):
                yield findings
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
            findings.caveat(f"{what} could not be checked ({cause})")
        for caveat in findings.caveats:
            self._once("caveat", caveat)
        if findings.rounding:
            self._once("rounding")
        if findings.divergences and not self.done:
            self.done = True
            outcome = {"divergences": findings.divergences, "caveats": findings.caveats}
            self.reporter.report_wrong_result(outcome, place())

    def before_call(self, graph: RecordedGraph, compiled: Callable[..., Any], args: Sequence[Any]) -> CallCheck | None:
        if self.done or graph.uncompiled is None:
            return None
        if any(isinstance(value, torch.Tensor) and tensors.is_wrapper(value) for value in args):
            self._once("caveat", "graphs that take tensor subclasses or sparse tensors were not checked")
            return None
        return CallCheck(graph.uncompiled, compiled, args)

    def _place(self, graph: RecordedGraph, check: CallCheck, fresh: bool) -> Json:
        with check.modes():
            return {"call": graph.record_failing(check.arguments, fresh)}

    def after_call(
        self, graph: RecordedGraph, check: CallCheck, args: Sequence[Any], outputs: Any, fresh: bool
    ) -> None:
        with self._checking("a graph", lambda: self._place(graph, check, fresh)) as findings:
            check.forward(args, outputs, findings, if_random=False)
            self._once("compared")
            if check.random:
                self._check_shadow(graph, check)
            else:
                on_gradients(outputs, functools.partial(self._add_gradients, graph, check))
                if findings.gross and not findings.divergences and not self._in_decisions:
                    self._check_decisions(graph, check)

    def _check_decisions(self, graph: RecordedGraph, check: CallCheck) -> None:
        """One near tie can excuse everything after it, so the graph's decisions are checked one by one."""
        if graph.id not in self._decisions:
            module = with_decisions(graph.uncompiled, copy_arguments(check.arguments)[0])
            self._decisions[graph.id] = module and dynamo.compile_with(graph.backend, module)
        if (compiled := self._decisions[graph.id]) is not None:
            with mock.patch.object(self, "_in_decisions", True):
                compiled(*copy_arguments(check.arguments)[0])

    def _check_shadow(self, graph: RecordedGraph, check: CallCheck) -> None:
        """The shadow is compiled like any function, and so is itself watched, checked and, if it is wrong, captured."""
        if self._in_shadow:
            raise RuntimeError("it draws random numbers inside a subgraph or a custom op")
        args, _ = copy_arguments(check.arguments)
        shadow = self._shadows[graph.id][0] if graph.id in self._shadows else Shadow(graph.uncompiled)
        drawn = shadow.draw(copy_arguments(check.arguments)[0])
        if graph.id not in self._shadows:
            self._shadows[graph.id] = (shadow, dynamo.compile_with(graph.backend, shadow.module))
        with mock.patch.object(self, "_in_shadow", True):
            outputs = tensors.tensors_in(self._shadows[graph.id][1](*args, *drawn))
        if tracked := [output for output in outputs if output.requires_grad]:
            torch.autograd.backward(tracked, [torch.randn_like(output) for output in tracked])

    def _add_gradients(self, graph: RecordedGraph, check: CallCheck, gradients: dict[int, Any]) -> None:
        sent = self._backwards.setdefault(check, (graph, {}))[1]
        sent.update({index: gradient.detach().clone() for index, gradient in gradients.items()})

    def after_backward(self) -> None:
        backwards, self._backwards = self._backwards, {}
        for check, (graph, gradients) in backwards.items():
            if gradients and not self.done and not configs.checks_forward_only():
                place = functools.partial(self._gradient_place, graph, check)
                with self._checking("a backward", place) as findings:
                    check.backward(gradients, findings)

    def _gradient_place(self, graph: RecordedGraph, check: CallCheck) -> Json:
        with check.modes():
            return {"call": graph.record(check.arguments, Store(graph.log.data)), **graph.backward}

    def check_tracer(self, log: Log, call: dynamo.CompiledCall) -> None:
        """Graphs are checked against themselves, which cannot show that Dynamo traced the wrong one."""
        if self.done or self.reporter.muted:
            return
        if (obstacle := copies.obstacle() or tracer.obstacle(call)) is not None:
            self._once("caveat", f"Dynamo's tracing was not checked against the Python itself: {obstacle}")
            return

        def run(function: Callable[..., Any], variant: Any) -> Any:
            return copies.run_in_copy(lambda: tracer.results_of(function, call, variant), log.data)

        with self._checking("Dynamo's tracing", lambda: tracing.explain_wrong_result(log, call)) as findings:
            eager = run(call.function, contextlib.nullcontext())
            if eager is None:
                raise RuntimeError("the function has effects outside its process, or fails uncompiled")
            # If this copy fails, so will the call itself, and that is reported in its own right.
            traced = run(call.compiled, contextlib.nullcontext()) or {}
            compare(traced, eager, lambda variant: run(call.function, variant) or {}, findings, float64=False)
