"""Cases whose program is the user's own Python: one function, what it needs, and a call of it."""

import contextlib
import inspect
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from matchstick.extract.extractor import Extractor, extract_what_ran
from matchstick.extract.functions import CodeKey, code_key, has_source, outer_values, spelt_names, unread_parameters
from matchstick.extract.literals import constant_code
from matchstick.extract.rehearsal import with_state_marked
from matchstick.internals import autograd, dynamo, subclasses, tensors
from matchstick.places import Json, is_installed, is_platform
from matchstick.record import failures
from matchstick.record.surroundings import current_modes, how_compiled
from matchstick.record.values import Store, kind_of

MAX_ARGUMENT_TEXT = 60


def can_stand_alone(code: types.CodeType) -> bool:
    resumable = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    return not code.co_flags & resumable and has_source(code)


@dataclass
class Invocation:
    function: types.FunctionType
    args: list[tuple[str, Any]]  # With the names of their parameters.
    kwargs: dict[str, Any]
    modes: list[str]
    constants: dict[str, Any] = field(default_factory=dict)  # Globals that may be different in another call.
    last_line: int = 0  # If set, the function is extracted only this far.

    @staticmethod
    def of(frame: Any) -> "Invocation":
        """From a frame that has not yet begun to run."""
        code, local = frame.f_code, dict(frame.f_locals)
        cells = tuple(types.CellType(local[name]) if name in local else types.CellType() for name in code.co_freevars)
        names, rest, keywords = inspect.getargs(code)
        args = [(name, local[name]) for name in names[: code.co_argcount]]
        args += [(rest, value) for value in local[rest]] if rest else []
        kwargs = {name: local[name] for name in names[code.co_argcount :]} | (local[keywords] if keywords else {})
        return Invocation(types.FunctionType(code, frame.f_globals, closure=cells), args, kwargs, current_modes())

    def arguments(self) -> dict[str, tuple[str, Any]]:
        """The label and value of each, by the name of its input node."""
        return {f"{pair[0]}.{index}": pair for index, pair in enumerate([*self.args, *self.kwargs.items()])}

    def run(self) -> Any:
        return self.function(*(value for _, value in self.args), **self.kwargs)


def describe_arguments(code: types.CodeType, local: dict[str, Any]) -> str:
    def brief(value: Any) -> str:
        if isinstance(value, str | bytes):  # It may be a token or a private record.
            return f"a {type(value).__name__}"
        if isinstance(value, torch.Tensor) and not subclasses.is_transparent(value):
            return f"a {kind_of(value)}, which has no __tensor_flatten__ and is replayed as a plain tensor"
        if isinstance(value, torch.Tensor):
            return f"a {tensors.dtype_name(value.dtype)} tensor of {list(value.shape)}"
        return (constant_code(value) or f"a {type(value).__name__}")[:MAX_ARGUMENT_TEXT]

    names = [name for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if name in local]
    arguments = ", ".join(f"{name} = {brief(local[name])}" for name in names)
    return f"{code.co_name} was called with {arguments or 'nothing'}"


@dataclass
class Pick:
    """Which call of a function to record."""

    rank: int
    ordinal: int = 0
    reached: bool = False  # The failing line ran inside it.
    tracked: list[Any] | None = None  # The keys of its results that require grad; None stands for the result itself.


@dataclass
class Survey:
    ran: set[CodeKey] = field(default_factory=set)
    spelt: set[str] = field(default_factory=set)  # The attributes and keys that such code may read.
    picks: dict[CodeKey, Pick] = field(default_factory=dict)
    arguments: dict[int, str] = field(default_factory=dict)  # Of each ranked function, in words.
    failure: Json | None = None


def tracked_keys(result: Any) -> list[Any]:
    items: Any = result.items() if isinstance(result, dict) else [(None, result)]
    if isinstance(result, tuple | list):
        items = enumerate(result)
    return [key for key, item in items if isinstance(item, torch.Tensor) and item.requires_grad]


def _run_traced(program: Callable[[], Any], on_call: Any) -> None:
    """A trace function that is already there is told of each call too."""
    outer = sys.gettrace()

    def both(*event: Any) -> Any:
        if outer is not None:
            outer(*event)
        return on_call(*event)

    sys.settrace(both)
    try:
        program()
    finally:
        sys.settrace(outer)


def survey(
    program: Callable[[], Any], rank: Callable[[types.CodeType], int | None], target: list[tuple[str, int]]
) -> Survey:
    """Runs the program to see what code runs, and in which call of each ranked function the target line first does."""
    found = Survey()
    counts: dict[types.CodeType, int] = {}
    active: dict[types.FrameType, tuple[Pick, int]] = {}

    def on_event(frame: types.FrameType, event: str, result: Any) -> Any:
        pick, ordinal = active[frame]
        if event == "line" and (frame.f_code.co_filename, frame.f_lineno) in target:
            for other, its_ordinal in active.values():
                if not other.reached:
                    other.ordinal, other.reached = its_ordinal, True
        elif event == "return":
            del active[frame]
            if ordinal == pick.ordinal:
                pick.tracked = tracked_keys(result)
        return on_event

    def on_call(frame: types.FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if is_platform(code.co_filename):
            return None
        if code not in counts:
            found.spelt |= spelt_names(code)
        found.ran.add(code_key(code))
        counts[code] = counts.get(code, -1) + 1
        if (place := rank(code)) is not None and place not in found.arguments:
            found.arguments[place] = describe_arguments(code, frame.f_locals)
        if place is None or not can_stand_alone(code):
            return None
        active[frame] = (found.picks.setdefault(code_key(code), Pick(place)), counts[code])
        return on_event

    try:
        _run_traced(program, on_call)
    except Exception as error:
        found.failure = failures.describe_exception(error)
    return found


def no_setups(_extractor: Extractor) -> list[list[str]]:
    return [[]]


def cases(
    program: Callable[[], Any], found: Survey, backend: dynamo.Backend, data: Path, lines: list[int]
) -> list[Json]:
    """Runs the program again, and records each call that was picked as it begins. Lower ranks come first.

    `lines` has the failing line for each rank. A wrong result has none, and is recorded with its backward.
    """
    recorded: list[tuple[int, Json]] = []
    counts: dict[types.CodeType, int] = {}

    innermost = min((pick.rank for pick in found.picks.values()), default=0)

    def record(rank: int, call: Invocation, ran: set[CodeKey] | None, tracked: list[Any] | None) -> None:
        if ran is None and not any(is_installed(file) for file, _, _ in found.ran):
            return
        # Some object may resist, and another function's case may still do.
        with contextlib.suppress(Exception):
            setups = None if lines else no_setups
            recorded.append((rank, case_of([call], ran, backend, Store(data), tracked, setups, found.spelt)))

    def on_call(frame: types.FrameType, _event: str, _argument: Any) -> None:
        code = frame.f_code
        if (pick := found.picks.get(code_key(code))) is not None:
            counts[code] = counts.get(code, -1) + 1
            if counts[code] == pick.ordinal:
                call = Invocation.of(frame)
                tracked = None if lines else pick.tracked
                # What comes after the failing line is seldom needed, and is often the hardest part to extract.
                if pick.rank < len(lines):
                    record(pick.rank, replace(call, last_line=lines[pick.rank]), found.ran, tracked)
                if pick.rank == innermost or not lines:
                    record(pick.rank, call, found.ran, tracked)
                if pick.rank == innermost:  # As a last resort, it imports the libraries and does not copy them.
                    record(sys.maxsize, call, None, tracked)

    _run_traced(program, on_call)
    return [case for _, case in sorted(recorded, key=lambda entry: entry[0])]


def _entry(extractor: Extractor, function: types.FunctionType) -> str:
    """A method is written as a plain function, unless it calls super() and so needs its class."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if "__class__" not in cells:
        return extractor.function(function, "function")
    extractor.mentioned.add(function.__name__)
    return f"{extractor.expression(cells['__class__'].cell_contents)}.{function.__name__}"


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and subclasses.is_transparent(value)


def _input_node(name: str, label: str, value: Any) -> Json:
    dynamic = tensors.dynamic_dimensions(value)
    symbols = [dynamic.get(dim, "") for dim in range(value.dim())] if dynamic else []
    yields = "tensor" if _is_tensor(value) else "object"
    return {"name": name, "kind": "input", "label": label, "yields": yields, "symbols": symbols}


def case_of(
    calls: list[Invocation],
    ran: set[CodeKey] | None,
    backend: dynamo.Backend,
    store: Store,
    tracked: Any = None,
    setups: Callable[[Extractor], list[list[str]]] | None = None,
    spelt: set[str] | None = None,
) -> Json:
    """`tracked` is that of a `Pick`, and `spelt` that of a `Survey`.

    A case that is to be compared with eager has `setups`, which gives the statements before each call. Its arguments
    get names, and its objects are made anew for each run.
    """
    last = calls[-1]
    unread = unread_parameters(last.function.__code__)
    outputs = {"result" if key is None else f"result.{key}": key for key in tracked or [None]}

    def call_record(extractor: Extractor, call: Invocation, setup: list[str]) -> Json:
        def code(value: Any, label: str) -> str:
            named = setups is not None and constant_code(value) is None
            with extractor.reading(label not in unread):
                return extractor.variable(value, label) if named else extractor.expression(value, label)

        def tensor(value: Any) -> Json:
            return store.subclass(value, extractor) if subclasses.is_subclass(value) else store.describe(value)

        values = {
            name: tensor(value) if _is_tensor(value) else {"code": code(value, label)}
            for name, (label, value) in call.arguments().items()
        }
        outer = outer_values(last.function)
        setup = setup + [
            f"{extractor.variable(outer[name], name)} = {extractor.expression(value)}"
            for name, value in call.constants.items()
            if any(other.constants.get(name) != value for other in calls)
        ]
        duals = any(autograd.tangent_of(value) is not None for _, value in call.arguments().values())
        return {"values": values, "modes": call.modes, "setup": setup, "backward": bool(tracked), "forward_mode": duals}

    def build(extractor: Extractor) -> Json:
        statements = setups(extractor) if setups else [[] for _ in calls]
        if last.last_line:
            extractor.last_lines[last.function.__code__] = last.last_line
        nodes = [_input_node(name, *argument) for name, argument in last.arguments().items()]
        args = [{"node": node["name"]} for node in nodes]
        keywords = [{"name": key, "value": args.pop(len(last.args))} for key in last.kwargs]
        target = _entry(extractor, last.function)
        nodes.append({"name": "result", "label": "out", "target": target, "args": args, "kwargs": keywords})
        for name, key in outputs.items():
            if key is not None:
                args = [{"node": "result"}, key]
                nodes.append({"name": name, "label": "out", "target": "operator.getitem", "args": args})
        return {
            "road": f"the source of {last.function.__name__}" + " and an earlier call" * bool(setups and calls[1:]),
            "source_level": True,
            "graph": {"nodes": nodes, "result": {"tuple": [{"node": name} for name in outputs]}},
            "calls": [call_record(extractor, *each) for each in zip(calls, statements, strict=True)],
            "differentiated": list(outputs) if tracked else [],
            "marks_dynamic": any(node.get("symbols") for node in nodes),
            **how_compiled(backend, extractor),
        }

    case, definitions = extract_what_ran(ran, build, spelt)
    return case | {"definitions": with_state_marked(definitions) if setups else definitions, "storages": store.storages}
