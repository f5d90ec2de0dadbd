"""Follows how far into the compiler a trial gets, and ends it once it is past the point at which the failure came."""

import re
from collections.abc import Callable
from typing import Any

from matchstick.internals import hooks
from matchstick.places import Json
from matchstick.trial import builds

POINTS = ("tracing", "aot", "source", "syntax", "all")
# What a C++ compiler finds only once it generates code.
_LATE_ERROR = re.compile(r"internal compiler error|inlining failed|\basm\b|Assembler messages|ld returned")


def follow(outcome: Json, furthest: str, finish: Callable[[], None]) -> None:
    """`finish` does not return."""

    def reach(point: str) -> None:
        outcome["reach"] = max(point, outcome["reach"], key=POINTS.index)
        if POINTS.index(point) > POINTS.index(furthest):
            finish()

    def around_build(build: hooks.Around, *args: Any, **kwargs: Any) -> Any:
        reach("syntax")
        try:
            module = build(*args, **kwargs)
        except Exception as error:
            said = str(error) if type(error).__name__ == "CppCompileError" else ""
            if not builds.is_error_in_source(said.encode(errors="replace")) or _LATE_ERROR.search(said):
                reach("all")
            raise
        reach("all")
        return module

    outcome["reach"] = POINTS[0]
    if furthest == "syntax":
        builds.skip(parse=True)
    seen = hooks.before_lowering(lambda: reach("source") if outcome["reach"] == "aot" else None)
    hooks.before_inductor(lambda: reach("aot" if seen else "source"))
    hooks.around_build(around_build, lambda: reach("all"))
