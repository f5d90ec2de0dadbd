"""One job, in the process that was forked for it."""

import ast
import contextlib
import faulthandler
import gc
import json
import os
import resource
import sys
import threading
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matchstick import probe
from matchstick.places import ENTRY_POINTS, Json
from matchstick.record import failures
from matchstick.trial import confining

OUTCOME = "outcome.json"
GATE_LOG = "gates.jsonl"


def limit_memory(allowance: int) -> None:
    """Only the soft limit is set, so that a script can set its own."""
    used = failures.memory_bytes("VmData")
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + allowance if hard < 0 else min(used + allowance, hard), hard))
    with contextlib.suppress(OSError):  # If the machine runs short all the same, the kernel takes the trial first.
        Path("/proc/self/oom_score_adj").write_text("1000")


def execute(script: Any, job: Json, names: Json) -> None:
    """Runs the script as the main module. Its data files are in the job's home."""
    main = types.ModuleType("__main__")
    vars(main).update(names, __file__=os.path.join(job["home"], "repro.py"))
    sys.modules["__main__"] = main
    sys.argv = ["repro.py"]
    exec(compile(script, os.path.join(job["folder"], "repro.py"), "exec"), vars(main))


def with_entry_points_hooked(script: bytes) -> ast.Module:
    tree = ast.parse(script)
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name in ENTRY_POINTS:
            statement.decorator_list.append(ast.copy_location(ast.Name("entry_point", ast.Load()), statement))
    return tree


def run_in_mode(job: Json, warm: bool, outcome: Json, before_build: Callable[[], None]) -> None:
    script = Path("repro.py").read_bytes()
    if job["confined"]:
        confining.confine(os.path.dirname(job["folder"]))
    if not warm:
        # Nearly all of an eager run is imports. The compiled one is left exactly as it would be.
        if job["mode"] == "eager":
            gc.set_threshold(50_000)
        return execute(script, job, {})
    from matchstick.internals import configs, hooks
    from matchstick.trial import comparing, observing, switching, syntax

    configs.use_graph_cache(job["folder"])
    if job["mode"] in ("eager", "observe"):
        observing.leave_uncompiled(outcome)
    else:
        outcome["before_build"] = True
        hooks.before_build(before_build)
    if job["mode"] == "observe":
        expressions = syntax.SyntaxObserver(script.decode(), job["sources"], outcome)
        nodes = observing.Observer(Path(job["home"], "data"), outcome)
        return execute(expressions.script, job, {"observe": nodes, "observe_expression": expressions})
    if job["switches"]:
        switching.apply(job["switches"], Path(job["folder"], GATE_LOG), outcome)
    compared = comparing.every_call(job["aspect"], job["whole_calls"], outcome)
    with compared if job["mode"] == "compared" else contextlib.nullcontext():
        return execute(with_entry_points_hooked(script), job, {"entry_point": hooks.entry_point})


def sample_before_timeout(seconds: float, keep: Callable[[Any], bool]) -> None:
    """Samples this thread in the second half of the limit, which starts anew when the script sets its timer."""
    thread, set_timer = threading.get_ident(), faulthandler.dump_traceback_later
    starts = 0

    def start() -> None:
        nonlocal starts
        mine = starts = starts + 1

        def sample() -> None:
            time.sleep(seconds / 2)
            failures.sample_stacks(thread, seconds / 2, lambda stacks: mine == starts and keep(stacks))

        failures.in_background(sample)

    def set_timer_and_start(*args: Any, **kwargs: Any) -> None:
        set_timer(*args, **kwargs)
        start()

    faulthandler.dump_traceback_later = set_timer_and_start
    start()


def run_job(job: Json, warm: bool, outcome: Json) -> None:
    """`outcome` has what is known beforehand, which is reported however the job ends."""
    os.chdir(job["folder"])
    sys.path[0] = job["home" if job["imports_from_home"] else "folder"]
    sys.dont_write_bytecode |= job["imports_from_home"]
    limit_memory(job["memory_bytes"])
    process = os.getpid()
    known = set(sys.modules)
    saving = threading.RLock()

    def save(fields: Json) -> bool:
        """Not in a fork that the script has made. A crash's stack comes from a copy of the process."""
        with saving:
            if "ending" not in outcome and process in (os.getpid(), os.getppid() if "stacks" in fields else 0):
                outcome.update(fields)
                partial = Path(job["folder"], OUTCOME + ".partial")
                partial.write_bytes(json.dumps(outcome, ensure_ascii=False).encode(errors="replace"))
                partial.rename(partial.with_name(OUTCOME))
            return "ending" not in outcome

    def report_crash(_signal: int) -> None:
        save({"stacks": [failures.stack_of(sys._getframe(1))]})

    def imported() -> list[str]:
        new = [name for name in list(sys.modules) if name not in known] if warm else []
        return [
            name for name in new if name.startswith(("torch.", "sympy.", "triton.")) and "compile_tasks" not in name
        ]

    def before_build() -> None:
        outcome["before_build"] = False
        if job["stop_at_build"]:
            save({"ending": "finished", "imported": imported()})
            os._exit(0)

    if outcome:
        save({})
    probe.watch(report_crash)
    probe.enter(probe.Phase.RUNNING, 0, threading.get_native_id())
    if job["sample_seconds"]:
        sample_before_timeout(job["sample_seconds"], lambda stacks: save({"stacks": stacks}))
    try:
        run_in_mode(job, warm, outcome, before_build)
        ending: Json = {"ending": "finished"}
    except SystemExit as stop:
        ending = {"ending": "exited", "code": stop.code if isinstance(stop.code, int) else int(stop.code is not None)}
    except BaseException as error:
        with failures.memory_limit_lifted():
            ending = failures.describe_exception(error)
    faulthandler.cancel_dump_traceback_later()
    save(ending | {"peak_bytes": failures.memory_bytes(), "imported": imported()})
