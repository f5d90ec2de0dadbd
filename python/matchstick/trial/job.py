"""One job, in the process that was forked for it."""

import ast
import contextlib
import faulthandler
import fcntl
import gc
import json
import math
import os
import resource
import socket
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
THREAD_GRACE_SECONDS = 0.2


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


def with_hooks(script: bytes, timed: bool) -> ast.Module:
    tree = ast.parse(script)
    decorators = dict.fromkeys(ENTRY_POINTS, "entry_point") | ({"measure": "alone"} if timed else {})
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name in decorators:
            decorator = ast.Name(decorators[statement.name], ast.Load())
            statement.decorator_list.append(ast.copy_location(decorator, statement))
    return tree


def share_the_machine(lock: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Jobs compile side by side. The result decorates a function that waits for the others, and then keeps them out."""
    machine = os.open(f"{lock}.{socket.gethostname()}", os.O_CREAT | os.O_RDWR)
    fcntl.flock(machine, fcntl.LOCK_SH)

    def alone(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            fcntl.flock(machine, fcntl.LOCK_EX)
            return function(*args)

        return call

    return alone


def script_figures() -> Json:
    """A script that measures itself keeps its numbers in a dict of this name."""
    figures = getattr(sys.modules["__main__"], "figures", None)
    items = figures.items() if isinstance(figures, dict) else ()
    return {str(name): value for name, value in items if isinstance(value, int | float) and math.isfinite(value)}


def threads_left() -> int:
    """How many would keep a real interpreter from exiting. It ends those of an executor itself."""
    deadline, left = time.monotonic() + THREAD_GRACE_SECONDS, 0
    for thread in threading.enumerate():
        if thread.daemon or thread is threading.current_thread():
            continue
        stack = failures.stack_of(sys._current_frames().get(thread.ident or 0))
        if stack and not any("/concurrent/futures/" in frame["file"] for frame in stack):
            thread.join(max(deadline - time.monotonic(), 0))
            left += thread.is_alive()
    return left


def run_in_mode(job: Json, warm: bool, outcome: Json, finish: Callable[[], None]) -> None:
    script = Path("repro.py").read_bytes()
    alone = share_the_machine(job["timing_lock"]) if job["timing_lock"] else None
    if job["confined"]:
        confining.confine(os.path.dirname(job["folder"]))
    if not warm:
        # Nearly all of an eager run is imports. The compiled one is left exactly as it would be.
        if job["mode"] == "eager":
            gc.set_threshold(50_000)
        return execute(script, job, {})
    from matchstick.internals import configs, hooks
    from matchstick.trial import builds, comparing, observing, reaching, step_cost, switching, syntax

    configs.use_graph_cache(job["folder"])
    if job["mode"] in ("eager", "observe"):
        observing.leave_uncompiled(outcome)
    else:
        reaching.follow(outcome, job["reach"], finish)
    if job["dry"]:
        builds.skip(parse=False)
    if job["mode"] == "observe":
        expressions = syntax.SyntaxObserver(script.decode(), job["sources"], outcome)
        nodes = observing.Observer(Path(job["home"], "data"), outcome)
        return execute(expressions.script, job, {"observe": nodes, "observe_expression": expressions})
    names = {"entry_point": hooks.entry_point} | ({"alone": alone} if alone else {})
    yardstick = (job["switches"] or {}).get("yardstick")
    if cost := yardstick and step_cost.StepCost():
        cost.run_yardstick(lambda: execute(with_hooks(yardstick.encode(), timed=False), job, names))
    if job["switches"]:
        switching.apply(job["switches"], Path(job["folder"], GATE_LOG), outcome)
    compared = comparing.every_call(job["aspect"], job["whole_calls"], outcome)
    with compared if job["mode"] == "compared" else contextlib.nullcontext():
        execute(with_hooks(script, timed=bool(alone) and job["mode"] != "eager"), job, names)
    if cost and alone and not outcome.get("divergences"):
        with contextlib.suppress(Exception):  # The script has passed, whatever comes of calling it again.
            outcome["measurements"] = alone(cost.measure)()
    return None


def sample_before_timeout(seconds: float, save: Callable[[Json], bool]) -> None:
    """Samples this thread in the second half of a limit: the job's, if any, and then each that the script sets."""
    thread, set_timer = threading.get_ident(), faulthandler.dump_traceback_later
    starts = 0

    def start(limit: float) -> None:
        nonlocal starts
        mine = starts = starts + 1

        def sample() -> None:
            time.sleep(limit / 2)
            failures.sample_stacks(thread, limit / 2, lambda stacks: mine == starts and save({"stacks": stacks}))

        failures.in_background(sample)

    def set_timer_and_start(timeout: float, *args: Any, **kwargs: Any) -> None:
        if figures := script_figures():
            save({"measurements": figures})
        set_timer(timeout, *args, **kwargs)
        start(timeout)

    faulthandler.dump_traceback_later = set_timer_and_start
    if seconds:
        start(seconds)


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

    def finish() -> None:
        save({"ending": "finished", "imported": imported()})
        os._exit(0)

    if outcome:
        save({})
    probe.watch(report_crash)
    probe.enter(probe.Phase.RUNNING, 0, threading.get_native_id())
    sample_before_timeout(job["sample_seconds"], save)
    try:
        run_in_mode(job, warm, outcome, finish)
        ending: Json = {"ending": "finished"}
    except SystemExit as stop:
        ending = {"ending": "exited", "code": stop.code if isinstance(stop.code, int) else int(stop.code is not None)}
    except BaseException as error:
        with failures.memory_limit_lifted():
            ending = failures.describe_exception(error)
    faulthandler.cancel_dump_traceback_later()
    left = threads_left()
    if figures := script_figures() | ({"threads_left": left} if left else {}):
        ending["measurements"] = figures | ending.get("measurements", {})
    save(ending | {"peak_bytes": failures.memory_bytes(), "imported": imported()})
