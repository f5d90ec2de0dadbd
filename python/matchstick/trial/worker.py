"""A worker: reads one job a line from stdin, runs it in a fork, and answers with its outcome.

    python -m matchstick.trial.worker inductor|dynamo|fresh KERNEL_CACHE SHARED_CACHE [zygote|torch|compiler]

The first argument says how far to warm up. A warm worker may be a zygote, which only forks others. A fresh worker has a
cache of its own and runs one job, which starts as a new interpreter would, or with torch or its compiler just imported.
"""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from matchstick import gates, probe, secrecy
from matchstick.places import Json
from matchstick.trial import caches, warming, zygote
from matchstick.trial.job import GATE_LOG, OUTCOME, run_job

KEPT_OUTPUT_BYTES = 4096
POLL_SECONDS = 0.01
WATCHDOG_MESSAGE = re.compile(rb"Timeout \(\d+:\d\d:\d\d")  # What faulthandler prints at a script's own limit.
# What a pass of Triton's prints before it fails: an error of MLIR's or LLVM's, or a failed assertion.
DIAGNOSTIC = re.compile(
    rb"^(?:(?:\S+:\d+:\d+|loc\(.*\)): error: |LLVM ERROR: |.*: (?=Assertion `))(.{1,300})", re.MULTILINE
)
KEPT_START_BYTES = 1 << 14


@dataclass
class Child:
    """A fork that waits for its job."""

    process: int
    orders: int
    output: int


def fork_child(warm: bool, private: list[int], prepare: Callable[[], Json] = dict) -> Child:
    (output, child_output), (child_orders, orders) = os.pipe(), os.pipe()
    process = os.fork()
    if process == 0:
        try:
            os.setpgid(0, 0)
            for stream in (1, 2):
                os.dup2(child_output, stream)
            for descriptor in (output, child_output, orders, *private):
                os.close(descriptor)
            outcome = prepare()
            with open(child_orders, "rb") as order:
                job = json.load(order)
            run_job(job, warm, outcome)
        except OSError as error:  # A full disk has no room for the outcome, so the engine learns of it from the output.
            os.write(2, f"{error}\n".encode(errors="replace"))
        finally:
            os._exit(0)
    os.close(child_output)
    os.close(child_orders)
    return Child(process, orders, output)


def supervise(child: int, output: int, requests: int, seconds: float) -> tuple[int | None, bytes]:
    """Returns the wait status, or None if the job is cut short, and the start and end of what was printed."""
    deadline = time.monotonic() + seconds
    tail, open_pipes = b"", [output]
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        ready = select.select([requests, *open_pipes], [], [], 0 if ended else POLL_SECONDS)[0]
        if requests in ready:  # An empty line ends the job. Otherwise the engine has gone.
            if os.read(requests, 1):
                return None, tail
            probe.kill_descendants()
            sys.exit(1)
        if ready:
            chunk = os.read(output, 1 << 16)
            tail += chunk
            tail = tail[:KEPT_START_BYTES] + tail[KEPT_START_BYTES:][-(1 << 17) :]
            open_pipes = open_pipes if chunk else []
        if ended or time.monotonic() > deadline:
            return status if ended else None, tail


def oom_kills() -> int:
    """How many processes this host's kernel has killed for want of memory, a control group's included."""
    with contextlib.suppress(OSError), open("/proc/vmstat") as counters:
        return sum(int(line.split()[1]) for line in counters if line.startswith("oom_kill "))
    return 0


def serve(job: Json, child: Child, requests: int) -> Json:
    started, earlier_kills = time.monotonic(), oom_kills()
    with contextlib.suppress(BrokenPipeError), open(child.orders, "w") as order:
        json.dump(job, order)
    status, tail = supervise(child.process, child.output, requests, job["seconds"])
    probe.kill_descendants()
    os.close(child.output)

    outcome: Json = {}
    with contextlib.suppress(OSError, ValueError):
        outcome = json.loads(Path(job["folder"], OUTCOME).read_bytes())
    code = None if status is None else os.waitstatus_to_exitcode(status)
    if WATCHDOG_MESSAGE.search(tail):
        outcome.setdefault("measurements", {})["watchdog"] = 1
    if "PassManager" in str(outcome.get("exceptions")) and (said := DIAGNOSTIC.search(tail)):
        outcome.setdefault("measurements", {})["diagnostic"] = said[1].decode(errors="replace")
    if code is None:
        outcome["ending"] = "timed out"
    elif code < 0:
        outcome |= {"ending": "signal", "code": -code}
        if kills := oom_kills() - earlier_kills:
            outcome.setdefault("measurements", {})["oom_kills"] = kills
    elif code > 0 or "ending" not in outcome:
        outcome |= {"ending": "exited", "code": code or 1}
    return outcome | {
        "gates": gates.read_log(Path(job["folder"], GATE_LOG)),
        "seconds": time.monotonic() - started,
        "output": tail[-KEPT_OUTPUT_BYTES:].decode(errors="replace"),
    }


def relay(job: Json, shared: str, environment: dict[str, str]) -> Json:
    """Has a fresh worker run the job, on this host."""
    command = [sys.executable, "-m", "matchstick.trial.worker", "fresh", job["folder"] + "_kernels", shared]
    environment = environment | ({"TORCH_COMPILE_DISABLE": "1"} if job["mode"] == "eager" else {})
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as fresh:
        assert fresh.stdin is not None and fresh.stdout is not None
        fresh.stdout.readline()
        os.write(fresh.stdin.fileno(), json.dumps(job | {"relayed": False}).encode() + b"\n")
        outcome: Json = json.loads(fresh.stdout.readline() or '{"ending": "lost"}')
    probe.kill_descendants()
    return outcome


def take_turn_on_gpus() -> None:
    """The steps of a Slurm allocation all see the same GPUs. Each makes another of them its first."""
    visible, turn = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","), int(os.environ.pop("MATCHSTICK_GPU_TURN", 0))
    if turn := turn % len(visible):
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(visible[turn:] + visible[:turn])


def main() -> None:
    mode, kernels, shared = sys.argv[1:4]
    role, warm = "".join(sys.argv[4:]), mode != "fresh"
    take_turn_on_gpus()
    environment = dict(os.environ)
    # Whatever is imported or run may print or read; only this loop may use the engine's pipes.
    private = [os.dup(0), os.dup(1)]
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.filterwarnings("ignore", message=".*use of fork")
    # Without it, Dynamo strips its own frames from some tracebacks.
    os.environ["TORCHDYNAMO_VERBOSE"] = "1"
    borrow = caches.isolate(Path(kernels), Path(shared))
    if warm:
        warming.import_compiler(mode == "inductor")
    if role == "zygote":
        select.select(private[:1], [], [])  # Until a worker is asked for.
    if warm:
        borrow()
    greeting = warming.warm_up(mode == "inductor", Path(kernels)) if warm else {}
    if role == "zygote":
        os.close(private[1])
        connection = zygote.fork_workers(private[0])
        private = [connection, os.dup(connection)]
    probe.adopt_orphans()
    early = None
    if role and not warm:  # The fork comes first, since an import may start CUDA's driver.
        early = fork_child(warm, private, lambda: warming.import_ahead(role == "compiler", Path(shared).parent))
    requests, replies = os.fdopen(private[0], "rb"), os.fdopen(private[1], "wb")

    def reply(message: Json) -> None:
        replies.write(secrecy.json_line(message))
        replies.flush()

    reply(greeting)
    for job in map(json.loads, filter(bytes.strip, requests)):
        if not warm:
            borrow()
        if job["relayed"]:
            outcome = relay(job, shared, environment)
        else:
            outcome = serve(job, early or fork_child(warm, private), private[0])
        imported = outcome.pop("imported", [])
        reply(outcome)
        if imported:
            warming.import_likewise(imported)


if __name__ == "__main__":
    main()
