"""Runs a script under a bisection's switches: gates that are off, other compile options, or a workaround."""

import inspect
import sys
from pathlib import Path
from typing import Any

import torch

from matchstick import gates
from matchstick.internals import gating, hooks
from matchstick.places import Json

INDUCTOR_ONLY = ("mode", "options")


def _leave_uncompiled(name: str) -> None:
    main = sys.modules["__main__"]
    classes = [value for value in vars(main).values() if isinstance(value, type) and value.__module__ == "__main__"]
    for owner in (main, *classes):
        if inspect.isfunction(function := vars(owner).get(name)):
            setattr(owner, name, torch.compiler.disable(function))


def apply(switches: Json, log: Path, outcome: Json) -> None:
    if switches.get("gated"):
        gates.set_switches(switches, log)
        outcome["caveats"] = gating.install(switches.get("detail", False))
    preludes = [switches.get("prelude", "")]

    def switched_compile(real_compile: hooks.Around, function: Any, **options: Any) -> Any:
        # Here, and not before the script, so that the script's own settings do not undo it.
        while preludes:
            exec(preludes.pop(), {"torch": torch})
            _leave_uncompiled(switches.get("uncompiled", ""))
        changes = {name: eval(code) for name, code in switches.get("options", {}).items()}
        if changes.get("backend", options.get("backend", "inductor")) != options.get("backend", "inductor"):
            options = {name: value for name, value in options.items() if name not in INDUCTOR_ONLY}
        return real_compile(function, **(options | changes))

    hooks.around_compile(switched_compile)
