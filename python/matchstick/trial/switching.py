"""Runs a script under a bisection's switches: gates that are off, other compile options, or a workaround."""

import inspect
import sys
from pathlib import Path
from typing import Any

import torch

from matchstick import gates
from matchstick.internals import gating, hooks
from matchstick.places import EXPORTING, Json

INDUCTOR_ONLY = ("mode", "options")


def _leave_uncompiled(name: str) -> None:
    main = sys.modules["__main__"]
    classes = [value for value in vars(main).values() if isinstance(value, type) and value.__module__ == "__main__"]
    for owner in (main, *classes):
        if inspect.isfunction(function := vars(owner).get(name)):
            setattr(owner, name, torch.compiler.disable(function))


def _exported_as_far_as(step: str, function: Any, options: Json) -> Any:
    script = sys.modules["__main__"]

    def build(args: Any) -> Any:
        program = script.export_call(
            function, args, **{key: options[key] for key in {"strict", "dynamic"} & {*options}}
        )
        if step == "decompose":
            program = program.run_decompositions(None if options[step] is True else options[step])
        return program.module()

    return script.built_once(function, build)


def apply(switches: Json, log: Path, outcome: Json) -> None:
    if switches.get("gated"):
        gates.set_switches(switches, log)
        outcome["caveats"] = gating.install(switches.get("detail", False))
    preludes, compile_plainly = [switches.get("prelude", "")], torch.compile

    def switched_compile(real_compile: hooks.Around, function: Any, **options: Any) -> Any:
        # Here, and not before the script, so that the script's own settings do not undo it.
        while preludes:
            exec(preludes.pop(), {"torch": torch})
            _leave_uncompiled(switches.get("uncompiled", ""))
        changes = {name: eval(code) for name, code in switches.get("options", {}).items()}
        entry = getattr(real_compile, "__name__", "")
        if "backend" in changes and entry in EXPORTING:
            return _exported_as_far_as(changes["backend"], function, options)
        if "backend" in changes and entry == "through_compile_fx":
            return compile_plainly(function, **changes)
        if changes.get("backend", options.get("backend", "inductor")) != options.get("backend", "inductor"):
            options = {name: value for name, value in options.items() if name not in INDUCTOR_ONLY}
        return real_compile(function, **(options | changes))

    hooks.around_compile(switched_compile)
