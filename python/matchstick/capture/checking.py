"""Decides which of a program's calls are compared with eager, and how, until one is wrong.

A call is compared as a whole, against the same call as plain Python. Its graphs are also compared one by one: in their
first calls, when the whole cannot be compared, and to find out which of them makes the whole wrong.
"""

import collections
import contextlib
import functools
import math
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick import probe
from matchstick.accuracy import screen, undo
from matchstick.accuracy.calls import OtherDraws
from matchstick.accuracy.draws import random_state_kept
from matchstick.accuracy.effects import FirstCallEffect, SideEffect, Unobservable
from matchstick.accuracy.gradients import on_gradients
from matchstick.accuracy.results import Findings, Incomparable, cause_of
from matchstick.accuracy.whole import WholeCheck
from matchstick.capture import non_finite, wrong_calls
from matchstick.capture.awaited import Awaited, Ticket
from matchstick.capture.coverage import Coverage
from matchstick.capture.graph_checks import GraphCall, GraphChecks
from matchstick.capture.graphs import RecordedGraph
from matchstick.capture.reporter import Reporter, is_reported
from matchstick.internals import autograd, configs, distributed, dynamo, hooks, subclasses, tensors
from matchstick.places import Json, calling_line
from matchstick.record.values import kind_of

CALLS_CHECKED_ALONE = 4
MOST_WAITING = 32  # Calls of one function whose references wait for their backward.
_PYTHON, _PYTHONS_GRADIENTS = "the Python around the graphs", "the gradients of the Python around the graphs"
_OTHER_DRAWS = "eager could not be given the same random numbers"


@dataclass
class _Function:
    """What torch.compile returned."""

    steps: int = 0
    noise: screen.Noise = field(default_factory=screen.Noise)
    plan: tuple[int, ...] = ()
    refusal: tuple[type[SideEffect], str] | None = None  # Why it cannot be run twice.
    earlier: wrong_calls.EarlierCall | None = None
    waiting: "collections.deque[weakref.ref[WholeCheck]]" = field(default_factory=collections.deque)


@dataclass(eq=False)
class _Step:
    call: dynamo.CompiledCall
    number: int
    line: Json
    due: bool
    earlier: wrong_calls.EarlierCall | None = None
    whole: WholeCheck | None = None
    graphs: list[GraphCall] = field(default_factory=list)  # Those that returned.
    entered: set[int] = field(default_factory=set)


@dataclass
class _Attempt:
    made: bool = False
    other_draws: bool = False


class Checker:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter, self.request = reporter, reporter.request
        self.coverage = Coverage(reporter)
        self.done = False
        self._has_major = self._has_minor = False
        self._thread = threading.local()
        self._functions: weakref.WeakKeyDictionary[Any, _Function] = weakref.WeakKeyDictionary()
        self._graphs: dict[int, GraphChecks] = {}
        self._borne_out: dict[int, set[tuple[int, ...]]] = collections.defaultdict(set)
        self._suspicions = non_finite.Suspicions()
        self._awaited: Awaited[tuple[GraphCall, _Step | None]] = Awaited(MOST_WAITING)
        self._reached: dict[GraphCall, _Step | None] = {}  # By the backward in progress, like the next.
        self._reached_steps: list[_Step] = []
        self._pass = autograd.Pass()

    @contextlib.contextmanager
    def attempt(self, what: str, option: str = "") -> Iterator[_Attempt]:
        """Around a comparison. If it cannot be made, that is noted, and the program goes on."""
        attempt, step, muted = _Attempt(), getattr(self._thread, "step", None), self.reporter.muted
        self._thread.step, self.reporter.muted = None, True
        try:
            with random_state_kept(), hooks.without_saved_tensor_hooks():
                yield attempt
            attempt.made = True
        except OtherDraws:
            attempt.other_draws = True
        except (Incomparable, SideEffect) as reason:
            self.coverage.gap(what, str(reason), "" if isinstance(reason, Unobservable | FirstCallEffect) else option)
        except Exception as error:
            self.coverage.gap(what, f"the check raised {cause_of(error)}", option)
        finally:
            self._thread.step, self.reporter.muted = step, muted

    def report(self, findings: Findings, step: int, line: Json, place: Callable[[], Json], sure: bool = True) -> None:
        """A minor difference is reported only if the program ends without a greater one."""
        major = [each for each in findings.divergences if sure and not probe.is_minor(each["aspect"])]
        divergences = major or ([] if self._has_minor else findings.divergences)
        if self._has_major or not divergences:
            return
        self._has_major, self._has_minor = bool(major), True
        # A check repeats a graph's collectives, so a rank that stopped checking would leave the others waiting.
        self.done = self._has_major and not distributed.has_peers()
        onset = {"what": divergences[0]["what"], "step": step, "line": line, "errors": self.coverage.errors()}
        outcome = {"divergences": divergences, "caveats": findings.caveats, "onset": onset}
        fields: Json = {}
        with self.attempt("the case of a wrong result"):
            fields = place()
        self.coverage.write(always=True)
        self.reporter.report_wrong_result(outcome, fields | {"cache_hits": dynamo.cache_hits()}, minor=not major)

    def around_call(self, call: dynamo.CompiledCall, make_it: Callable[[], Any]) -> Any:
        if self.done or self.reporter.muted:
            return make_it()
        function = self._functions.setdefault(call.context, _Function())
        number, function.steps = function.steps, function.steps + 1
        step = _Step(call, number, {}, self.request.checks(number))
        self.coverage.counts["calls"] += 1
        if step.due:
            with self.reporter.recording():
                self._begin(step, function)
        self._thread.step = step
        try:
            result = make_it()
        except Exception as error:
            if not is_reported(error) or (step.whole is not None and type(step.whole.raised) is type(error)):
                self._end(step, function, undo.Run(error=error))
            raise
        finally:
            self._thread.step = None
        self._end(step, function, undo.Run(result))
        return result

    def _begin(self, step: _Step, function: _Function) -> None:
        step.line, log = calling_line(), self.reporter.begin()
        with self.attempt(_PYTHON, "--rerun"):
            if function.refusal:
                raise function.refusal[0](function.refusal[1])
            if autograd.in_backward() or tensors.has_dispatch_mode():
                raise Incomparable("it is called inside a backward, a transform or a dispatch mode")
            if undo.another_thread_runs_the_program():
                raise Incomparable("another thread runs the program's code meanwhile")
            try:
                step.whole = WholeCheck(step.call, function.noise, function.plan, *([str(log.data)] if log else []))
            except SideEffect as effect:
                function.refusal = None if isinstance(effect, FirstCallEffect) else (type(effect), str(effect))
                raise

    def _end(self, step: _Step, function: _Function, real: undo.Run) -> None:
        with self.reporter.recording():
            whole = step.whole is not None and not self.done and self._compare_whole(step, function, real)
            compared = whole or (bool(step.graphs) and all(call.compared for call in step.graphs))
            self.coverage.counts.update(whole_calls=whole, calls_compared=compared)
            self.coverage.write()

    def _compare_whole(self, step: _Step, function: _Function, real: undo.Run) -> bool:
        whole = step.whole
        assert whole is not None
        drawing = [call.checks.known for call in step.graphs if call.check.random]
        plan = sum((known.plan for known in drawing), ()) if all(known.same_draws for known in drawing) else None
        function.plan, findings = function.plan if plan is None else plan, Findings(whole.name)
        with self.attempt(_PYTHON, "--rerun") as attempt:
            whole.forward(real, plan, findings, minor=not self._has_minor)
        if attempt.other_draws:
            self.coverage.gap(_PYTHON, _OTHER_DRAWS, "--rerun")
        step.earlier, function.earlier = function.earlier, wrong_calls.EarlierCall.of(whole)
        agrees = attempt.made and not findings.divergences
        strides = any(each["aspect"] == "strides" for each in findings.divergences)
        for call in step.graphs:
            if strides or not (call.compared or call.raised or (agrees and not findings.gross)):
                self._compare_forward(call, None, strides)
            self._settle_exception(call, sure=attempt.made, agrees=agrees)
            call.alone |= not attempt.made
        for graph in step.entered if agrees else ():
            self.coverage.graph("graphs_compared", graph)
        if not self._conclude_whole(step, findings, attempt, backward=False) or not self._listen(step, function):
            step.whole = None
            return attempt.made
        return True

    def _conclude_whole(self, step: _Step, findings: Findings, attempt: _Attempt, backward: bool) -> bool:
        whole, log = step.whole, self.reporter.log
        assert whole is not None
        if findings.divergences and whole.undo.asks_if_compiled:
            self.coverage.gap(_PYTHON, "it asks whether it is being compiled, and so may differ on purpose")
            attempt.made = False
        if attempt.made and log is not None:
            self.coverage.add(findings, step.number)
            backends = [call.checks.graph.backend for call in step.graphs]
            explain = functools.partial(wrong_calls.explain, log, step.call, whole, step.earlier, backends, backward)
            self.report(findings, step.number, step.line, explain)
        return attempt.made

    def _listen(self, step: _Step, function: _Function) -> bool:
        whole = step.whole
        assert whole is not None
        if configs.checks_forward_only() or not whole.listen(lambda: self._reached_steps.append(step)):
            return False
        function.waiting.append(weakref.ref(whole))
        if len(function.waiting) > MOST_WAITING and (oldest := function.waiting.popleft()()) is not None:
            oldest.close()
        return True

    def before_graph(self, graph: RecordedGraph, compiled: Any, args: Sequence[Any], fresh: bool) -> GraphCall | None:
        step, own = getattr(self._thread, "step", None), self.reporter.muted
        due = own or (step.due if step else self.request.level == 4)
        self.coverage.graph("graphs", graph.id)
        if step is not None:
            step.entered.add(graph.id)
        if due:
            self.coverage.graph("graphs_due", graph.id)
        if self.done or graph.uncompiled is None or not (due or self.request.non_finite):
            return None
        if opaque := [each for each in tensors.tensors_in(args) if not subclasses.is_transparent(each)]:
            self.coverage.gap("a graph by itself", f"it takes a {kind_of(opaque[0])}, which cannot be copied")
            return None
        try:
            if graph.id not in self._graphs:
                self._graphs[graph.id] = GraphChecks(graph, self._borne_out[graph.function])
            checks = self._graphs[graph.id]
            return GraphCall(checks, checks.begin(compiled, args), step.number if step else 0, fresh, due, own)
        except (torch.OutOfMemoryError, MemoryError):
            self.coverage.graph("graphs_due", graph.id)
            self.coverage.gap("a graph", "there is no memory for a copy of its arguments")
            return None

    def after_graph(self, call: GraphCall, args: Sequence[Any], outputs: Any) -> None:
        step, checks, known = getattr(self._thread, "step", None), call.checks, call.checks.known
        call.check.ended()
        covered = step is not None and step.whole is not None and step.whole.raised is None
        unsure = known.communicates or (call.check.random and not known.same_draws)
        call.alone = call.due and (not covered or unsure or checks.count < CALLS_CHECKED_ALONE)
        checks.count += call.alone
        if step is not None and step.due:
            step.graphs.append(call)
        args = [*args, *checks.held]
        made = (outputs, [args[at] for at in checks.written]) if self.request.non_finite else ()
        if self._is_suspect(call, non_finite.total_of(made), "a result") or call.alone:
            self._compare_forward(call, (args, outputs))
            if step is None or step.whole is None:
                self._settle_exception(call, sure=False, agrees=False)
        leaves = tensors.tree_leaves(outputs)
        call.outputs = {at: weakref.ref(each) for at, each in enumerate(leaves) if getattr(each, "grad_fn", None)}
        if call.outputs and not call.shadowed and not configs.checks_forward_only():
            ticket = self._awaited.add(checks.graph.id, (call, step))
            produced = functools.partial(self._note_produced, ticket) if self.request.non_finite else None
            on_gradients(outputs, functools.partial(self._reach, ticket), produced)

    def _is_suspect(self, call: GraphCall, total: Any, what: str) -> bool:
        """Whether it is not finite, and is to be examined for that."""
        if total is None or call.own or math.isfinite(number := float(total)):
            return False
        self.coverage.graph("graphs_due", call.checks.graph.id)
        self.coverage.counts.setdefault("first_non_finite", call.step)
        self.coverage.counts["non_finite"] += 1
        if call.checks.known.communicates and not call.due:
            self.coverage.gap("a NaN or an infinity", "other ranks would have to examine it too", "--accuracy")
            return False
        examined = self._suspicions.is_due((call.checks.graph.id, what, math.isnan(number)))
        self.coverage.counts["examined"] += examined or call.due
        return examined

    def _compare_graph(self, call: GraphCall, compare: Callable[[Findings], None], backward: bool) -> bool:
        findings = call.findings()
        with self.attempt("the gradients of a graph" if backward else "a graph") as attempt:
            compare(findings)
        if attempt.other_draws and not findings.divergences:
            with self.attempt("a graph") as attempt:
                call.compare_shadow()
            why = f"{_OTHER_DRAWS}, so it was only searched for NaNs, and compared with dropout off"
            self.coverage.gap("what a graph really drew", why, "--rerun")
        if attempt.made and call.compared:
            self.coverage.graph("graphs_compared", call.checks.graph.id)
        self.coverage.add(findings, call.step)
        if findings.divergences:
            line = call.checks.line_of(findings.divergences[0])
            self.report(findings, call.step, line, functools.partial(call.place, backward))
        return attempt.made

    def _compare_forward(self, call: GraphCall, real: tuple[Sequence[Any], Any] | None, strides: bool = False) -> None:
        self._compare_graph(call, lambda findings: call.compare_forward(real, findings, strides), backward=False)

    def _settle_exception(self, call: GraphCall, sure: bool, agrees: bool) -> None:
        """For a graph that raises in eager. If the whole call `agrees`, our way of running it is at fault."""
        if call.raised is not None and not agrees and not dynamo.is_compilers(call.raised):
            findings = call.findings()
            findings.raises(call.raised, None)
            self.report(findings, call.step, {}, functools.partial(call.place, False), sure)
        elif call.raised is not None:
            self.coverage.gap("a graph by itself", f"it cannot be run uncompiled ({cause_of(call.raised)})")

    def _note_produced(self, ticket: Ticket, gradients: Any) -> None:
        if (awaited := self._awaited.get(ticket)) is not None:
            awaited[0].produced.append(non_finite.total_of(gradients))

    def _reach(self, ticket: Ticket, sent: dict[int, Any]) -> None:
        if (awaited := self._awaited.get(ticket)) is None:
            return self.coverage.gap("the gradients of a graph", "too many later calls were made before its backward")
        call, step = awaited
        call.backward.sent |= {at: each.detach().clone() if call.due else each for at, each in sent.items()}
        call.backward.twice = self._pass.differentiable
        self._reached[call] = step
        return None

    def before_backward(self, how: autograd.Pass) -> None:
        self._pass = how
        for call, _ in self._awaited.values() if self.request.level == 4 and not self.reporter.muted else ():
            if call.due and call.note_observed(how):
                self._reached[call] = None

    def after_backward(self, failed: bool) -> None:
        """If the backward `failed`, it may be because an output got no gradient."""
        reached, steps, how = self._reached, self._reached_steps, self._pass
        self._reached, self._reached_steps, self._pass = {}, [], autograd.Pass()
        outcomes = [] if failed else [self._compare_whole_backward(step, how, reached) for step in steps]
        for call in reached:
            suspect = any(self._is_suspect(call, total, "a gradient") for total in call.produced)
            wanted = call.alone or suspect or (call.due and reached[call] not in steps)
            if wanted and (call.backward.observed or not failed):
                outcomes.append(self._compare_backward(call))
            call.backward.sent, call.produced = {}, []
        if reached and not how.retains and not how.differentiable:
            self._awaited.drop(lambda awaited: awaited[0] in reached)
        if (reached or steps) and not self.reporter.muted:
            self.coverage.counts.update(backwards=1, backwards_compared=bool(outcomes) and all(outcomes))
            self.coverage.write()

    def _compare_backward(self, call: GraphCall) -> bool:
        if self.done or not call.backward.sent or call.raised is not None:
            return call.gradients_compared
        call.gradients_compared = self._compare_graph(call, call.compare_backward, backward=True)
        call.backward.sent = {}
        return call.gradients_compared

    def _compare_whole_backward(self, step: _Step, how: autograd.Pass, reached: dict[GraphCall, Any]) -> bool:
        whole = step.whole
        assert whole is not None
        findings = Findings(whole.name)
        with self.attempt(_PYTHONS_GRADIENTS, "--rerun") as attempt:
            if how.inputs or how.differentiable:
                raise Incomparable("only some gradients were asked for, or they are differentiated again")
            if not self.done:
                whole.backward(findings)
        if attempt.other_draws:
            self.coverage.gap(_PYTHONS_GRADIENTS, _OTHER_DRAWS, "--rerun")
        whole.close()
        doubted = not attempt.made or bool(findings.divergences)
        graphs = [self._compare_backward(call) for call in step.graphs if doubted and call in reached]
        made = self._conclude_whole(step, findings, attempt, backward=True)
        step.whole, step.graphs, step.earlier = None, [], None
        return made or (bool(graphs) and all(graphs))
