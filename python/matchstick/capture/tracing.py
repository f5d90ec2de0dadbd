"""Failures that belong to no graph. The call is run again uncompiled, to record the Python that leads to them."""

import copy
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from matchstick.capture import copies
from matchstick.capture.log import Log
from matchstick.extract.functions import CodeKey, code_key, outer_values
from matchstick.extract.literals import constant_code
from matchstick.internals import dynamo, hooks, tensors
from matchstick.places import Json, is_platform
from matchstick.record import failures, sources, torch_calls
from matchstick.record.sources import Invocation, Survey
from matchstick.record.values import Store

Line = tuple[str, int]
Runner = Callable[[Callable[[], Any]], Any]

INNER_FUNCTIONS = 3
_FILE_ERRORS = {"OSError", "EOFError", "StopIteration", "UnsupportedOperation"}


def backend_for(call: dynamo.CompiledCall) -> dynamo.Backend:
    """What fails before a backend is called needs none, and fails soonest without."""
    keywords = {"fullgraph": True} if call.fullgraph else {}
    keywords |= {} if call.dynamic is None else {"dynamic": call.dynamic}
    return dynamo.under_ddp(dynamo.with_guard_filter(dynamo.Backend(None, "eager", keywords), dynamo.hooks_of(call)))


def _uncompiled(function: Callable[[], Any]) -> Callable[[], Any]:
    return hooks.tracing_stopped()(function)


def _user_lines(error: BaseException, start: types.CodeType, with_tracebacks: bool = False) -> list[Line]:
    """The lines that led to the error, innermost first, as far as the function at which tracing began."""
    lines: list[Line] = []
    for link in failures.chain_of(error):
        lines += [(file, line) for file, line, _ in reversed(dynamo.user_stack(link))]
        walk = list(traceback.walk_tb(link.__traceback__)) if with_tracebacks else []
        lines += [(frame.f_code.co_filename, line) for frame, line in reversed(walk)]
    return [*(line for line in lines if not is_platform(line[0])), (start.co_filename, start.co_firstlineno)]


def _whole(call: dynamo.CompiledCall) -> Callable[[], Any]:
    return _uncompiled(lambda: call.function(*call.args, **call.kwargs))


@dataclass
class _Trail:
    """What the tracer left of a failure."""

    frame: Invocation  # The function that it was tracing, which has not begun to run.
    call: dynamo.CompiledCall
    lines: list[Line]  # Innermost first.
    inlined: set[CodeKey]
    backend: dynamo.Backend

    def rank(self, code: types.CodeType) -> int | None:
        own = {line for _, _, line in code.co_lines()} | {code.co_firstlineno}
        return next((i for i, (file, line) in enumerate(self.lines) if file == code.co_filename and line in own), None)

    def follow(self, log: Log) -> Json:
        run = copies.runner(log.data, vars(self.frame), self.call.function, self.call.args, self.call.kwargs)
        place = self._follow(_uncompiled(self.frame.run), log, run)
        code = self.frame.function.__code__
        # What follows a graph break has no source of its own. The whole call has, but part of that has already run, so
        # if it fails now, that says nothing about the program.
        if "eager" not in place and not is_platform(code.co_filename) and not sources.can_stand_alone(code):
            place["sources"] = place.get("sources", []) + self._follow(_whole(self.call), log, run).get("sources", [])
        return place

    def _follow(self, program: Callable[[], Any], log: Log, run: Runner) -> Json:
        survey: Survey | None = run(lambda: sources.survey(program, self.rank, self.lines[:1]))
        if survey is None:
            return {}
        if survey.failure is not None:
            # A copy's files are closed, and reading one is no fault of the program's.
            return {} if survey.failure["exceptions"][0]["type"] in _FILE_ERRORS else {"eager": survey.failure}
        survey.ran |= self.inlined
        # The further out a function is, the more it takes to extract. The outermost stays, since it surely fails.
        inner_first = sorted(survey.picks.items(), key=lambda entry: entry[1].rank)
        survey.picks = dict(inner_first[:INNER_FUNCTIONS] + inner_first[-1:])
        lines = [line for _, line in self.lines]
        place: Json = {"sources": run(lambda: sources.cases(program, survey, self.backend, log.data, lines)) or []}
        if survey.arguments:
            place["caveats"] = [survey.arguments[min(survey.arguments)]]
        if self.lines and (calls := run(lambda: torch_calls.case(program, self.lines[0], self.backend, log.data))):
            place["torch_calls"] = calls
        return place


def explain(log: Log, error: BaseException, frame: Any, backend: dynamo.Backend | None) -> Json:
    """Called while `error` is leaving the tracer. The result has the fields of its failure event."""
    place: Json = {"caveats": [sources.describe_arguments(frame.f_code, frame.f_locals)]}
    call = dynamo.outermost_compiled_call(sys._getframe())
    if call is None:
        return place
    inlined = {code_key(code) for code in dynamo.inlined_code(error)}
    lines = _user_lines(error, frame.f_code)
    return place | _Trail(Invocation.of(frame), call, lines, inlined, backend or backend_for(call)).follow(log)


def explain_ahead_of_time(log: Log, error: BaseException, call: dynamo.CompiledCall, backend: dynamo.Backend) -> Json:
    """Unless it is strict, torch.export runs the user's code itself, and so has it in the traceback."""
    root: Any = dynamo.called_object(call.function)
    forward = getattr(root, "forward", root)
    function = getattr(forward, "__func__", forward)
    if not isinstance(function, types.FunctionType):
        return {}
    lines = _user_lines(error, function.__code__, with_tracebacks=True)
    values = [*([] if function is forward else [forward.__self__]), *call.args]
    names = [*function.__code__.co_varnames[: function.__code__.co_argcount], *["x"] * len(values)]
    invocation = Invocation(function, list(zip(names, values, strict=False)), call.kwargs, [])
    return _Trail(invocation, call, lines, set(), backend).follow(log)


class Recompiles:
    """Keeps the last few calls that made each function compile, to show what differs between them."""

    def __init__(self, count: int = 2) -> None:
        self._count = count
        self._calls: dict[types.CodeType, list[Invocation]] = {}

    def remember(self, frame: Any) -> None:
        code = frame.f_code
        if is_platform(code.co_filename) or not sources.can_stand_alone(code):
            return
        call = Invocation.of(frame)
        arguments = (call.args, call.kwargs)
        modules = [leaf for leaf in tensors.tree_leaves(arguments) if isinstance(leaf, torch.nn.Module)]
        shared = tensors.tensors_in([arguments, *([*each.parameters(), *each.buffers()] for each in modules)])
        call.args, call.kwargs = copy.deepcopy(arguments, {id(tensor): tensor for tensor in shared})
        outer = outer_values(call.function)
        call.constants = {name: value for name, value in outer.items() if constant_code(value) is not None}
        self._calls[code] = [*self._calls.get(code, []), call][-self._count :]

    def explain(self, log: Log, frame: Any) -> Json:
        calls, outermost = self._calls.get(frame.f_code, []), dynamo.outermost_compiled_call(sys._getframe())
        if len(calls) < self._count or outermost is None:
            return {}

        def record() -> Json:
            both = _uncompiled(lambda: [copy.deepcopy(call).run() for call in calls])
            survey = sources.survey(both, lambda _code: None, [])
            return sources.case_of(calls, survey.ran, backend_for(outermost), Store(log.data))

        case = copies.runner(log.data, [vars(call) for call in calls])(record)
        return {"sources": [case] if case else []}
