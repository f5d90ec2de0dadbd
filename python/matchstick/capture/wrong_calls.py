"""Cases for a call that is wrong as a whole, though each graph is right: its Python, its state and its history."""

import collections
import contextlib
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from matchstick.accuracy import state
from matchstick.accuracy.effects import SideEffect
from matchstick.accuracy.observations import changed_keys
from matchstick.accuracy.whole import WholeCheck, parameter_names
from matchstick.capture.log import Log
from matchstick.capture.tracing import backend_for
from matchstick.extract import classes
from matchstick.extract.extractor import Extractor
from matchstick.extract.functions import CodeKey, code_key
from matchstick.internals import dynamo, randomness, tensors
from matchstick.places import Json, is_installed
from matchstick.record import sources
from matchstick.record.sources import Invocation
from matchstick.record.surroundings import current_modes
from matchstick.record.values import Store

MAX_FUNCTIONS = 12
Change = tuple[state.Place, state.Contents, state.Contents]


def call_model(model: Any, *args: Any, **kwargs: Any) -> Any:
    return model(*args, **kwargs)


def _invocation(whole: WholeCheck) -> Invocation:
    function, names = whole.function, parameter_names(whole.function)
    args = [(names[index] if index < len(names) else "x", value) for index, value in enumerate(whole.args)]
    if not isinstance(function, types.FunctionType) or not sources.can_stand_alone(function.__code__):
        function, args = call_model, [("model", function), *args]
    with whole.modes():
        return Invocation(function, args, dict(whole.kwargs), current_modes())


@dataclass
class EarlierCall:
    invocation: Invocation
    places: list[state.Place]
    ran: set[CodeKey]

    @staticmethod
    def of(whole: WholeCheck) -> "EarlierCall":
        return EarlierCall(_invocation(whole), whole.undo.reach.places, whole.undo.ran)

    @contextlib.contextmanager
    def restored(self) -> Iterator[list[Change]]:
        """Things are as they were before this call, for the length of the block. It gets what has changed since."""
        places = [place for place in self.places if place.owner is not None]
        changes = [(each, each.initial, now) for each in places if not each.same(now := each.read(), each.initial)]
        try:
            for place, then, _ in changes:
                place.write(then)
            yield changes
        finally:
            for place, _, now in changes:
                place.write(now)


def _assignments(extractor: Extractor, change: Change, names: set[str], back: bool = False) -> Iterator[str]:
    """Statements that make the change, or take it `back`."""
    place, then, now = change
    old, new = (dict(zip(*contents, strict=False)) for contents in (then, now))
    wanted, owner = old if back else new, place.owner
    if isinstance(place, state.Items):
        name, items = extractor.expression(owner), extractor.expression(list(now[1]))
        yield f"{name}.clear(); {name}.{'update' if isinstance(owner, set) else 'extend'}({items})"
    elif isinstance(place, state.Entries) and owner is not place.target:
        table = place.path.rpartition(".")[2]
        yield from [f"{extractor.expression(owner)}.{table}.clear()"] if old.keys() - new.keys() else ()
        added = {key: hook for key, hook in new.items() if key not in old or old.keys() - new.keys()}
        yield from classes.hook_lines(extractor, owner, extractor.expression(owner), {table: added})
    for key in changed_keys(place, then, now) if isinstance(place, state.Namespace) or owner is place.target else ():
        if isinstance(place, state.Entries):
            target = f"{extractor.expression(owner)}[{extractor.expression(key)}]"
        elif not isinstance(place, state.Namespace) or key not in names:
            continue
        elif place.path:
            extractor.mentioned.add(key)
            target = f"{extractor.expression(owner)}.{key}"
        elif key in old:
            target = extractor.variable(old[key], key)
        else:
            continue
        if key in wanted or not back:
            yield f"{target} = {extractor.unbound(wanted[key], str(key))}" if key in wanted else f"del {target}"


def _setups(changes: list[Change], lasting: list[Change], names: set[str], extractor: Extractor) -> list[list[str]]:
    """For the two calls. Classes and functions are defined only once, so each run must first set those back."""
    extractor.pinned |= {id(place.owner) for place, _, _ in changes}
    defined_once = [change for change in changes if isinstance(change[0].owner, type) or not change[0].path]
    resets = [line for change in defined_once + lasting for line in _assignments(extractor, change, names, back=True)]
    return [resets, [line for change in changes for line in _assignments(extractor, change, names)]]


def _inner_cases(whole: WholeCheck, backend: dynamo.Backend, log: Log, backward: bool) -> tuple[list[Json], Any]:
    """No line is known to be at fault, so each of the user's own functions is a suspect."""
    ranks: dict[types.CodeType, int] = {}
    results = []

    def rank(code: types.CodeType) -> int | None:
        if not ranks or (not is_installed(code.co_filename) and len(ranks) < MAX_FUNCTIONS):
            ranks.setdefault(code, len(ranks))
        return ranks.get(code)

    def program() -> None:
        with whole.modes():
            results.append(sources.tracked_keys(whole.function(*whole.args, **whole.kwargs)))

    cases = None
    with contextlib.suppress(SideEffect):
        if (survey := whole.undo.attempt(lambda: sources.survey(program, rank, [])).result) is not None:
            survey.ran |= whole.undo.ran
            for pick in survey.picks.values():
                pick.tracked = pick.tracked if backward else None
            cases = whole.undo.attempt(lambda: sources.cases(program, survey, backend, log.data, [])).result
    by_length = sorted(cases or [], key=lambda case: sum(len(part["text"]) for part in case["definitions"]))
    return by_length, results[0] if results and backward else None


def explain(
    log: Log,
    call: dynamo.CompiledCall,
    whole: WholeCheck,
    earlier: EarlierCall | None,
    backends: list[dynamo.Backend],
    backward: bool,
    plain: dynamo.Backend | None = None,
) -> Json:
    """The tracer alone is tried first, as `plain`. If the call passes that way, it is tried with its own backend."""
    plain, last, names = plain or backend_for(call), _invocation(whole), whole.undo.reach.names
    cases, tracked = _inner_cases(whole, plain, log, backward)
    ran = {code_key(call_model.__code__), *whole.undo.ran, *(earlier.ran if earlier else ())}
    lasting = [(each, each.initial, now) for each, now in whole.changed.items() if isinstance(each.owner, type)]

    def add(calls: list[Invocation], backend: dynamo.Backend, changes: list[Change]) -> None:
        def setups(extractor: Extractor) -> list[list[str]]:
            passed = collections.Counter(id(value) for each in calls for _, value in each.arguments().values())
            extractor.pinned |= {identity for identity, count in passed.items() if count > 1}
            return _setups(changes, lasting, names, extractor)[: len(calls)]

        with contextlib.suppress(Exception):  # Some object may resist, and another case may still do.
            cases.append(sources.case_of(calls, ran, backend, Store(log.data), tracked, setups))

    with whole.undo.rewound(), tensors.undisturbed():
        for backend in [plain, *(each for each in backends[:1] if each.choice != "eager")]:
            add([last], backend, [])
            if earlier is not None and earlier.invocation.arguments().keys() == last.arguments().keys():
                with earlier.restored() as changes:
                    add([earlier.invocation, last], backend, changes)
    return {
        "sources": [case | {"catches": whole.raised is not None} for case in cases],
        "settings": [randomness.SAME_DRAWS] * whole.random,
    }
