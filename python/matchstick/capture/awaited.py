"""Holds what a backward will need. A program may keep its autograd graphs, so their hooks hold only a ticket."""

import collections
import itertools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(eq=False)
class Ticket:
    group: int
    number: int


class Awaited(Generic[Value]):
    """A value goes when its ticket does, or when its group has `most` later ones."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._numbers = itertools.count()
        self._groups: dict[int, dict[int, Value]] = collections.defaultdict(dict)

    def add(self, group: int, value: Value) -> Ticket:
        ticket, values = Ticket(group, next(self._numbers)), self._groups[group]
        values[ticket.number] = value
        weakref.finalize(ticket, values.pop, ticket.number, None)
        for number in list(values)[: -self._most]:
            values.pop(number, None)
        return ticket

    def get(self, ticket: Ticket) -> Value | None:
        return self._groups[ticket.group].get(ticket.number)

    def values(self) -> list[Value]:
        return [value for values in list(self._groups.values()) for value in list(values.values())]

    def drop(self, is_done: Callable[[Value], bool]) -> None:
        for values in list(self._groups.values()):
            for number in [number for number, value in list(values.items()) if is_done(value)]:
                values.pop(number, None)
