"""A worker: reads one job a line from stdin, runs it in a fork, and answers with its outcome.

    python -m matchstick.trial.worker inductor|dynamo|fresh KERNEL_CACHE SHARED_CACHE

The first argument says how far to warm up. A fresh worker imports no torch and has a cache of its own, so its job
starts as a new interpreter would.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from matchstick import gates, probe
from matchstick.trial import caches
from matchstick.trial.job import GATE_LOG, OUTCOME, run_job

Json = dict[str, Any]

KEPT_OUTPUT_BYTES = 4096
POLL_SECONDS = 0.01
BUILD_THREADS = 3


def warm_up(inductor: bool) -> Json:
    # The usual check for a GPU starts its driver, after which a fork cannot use it.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    # Workers share the cores, and threads that spin would take them from each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.disable()  # Imports make little garbage, and looking for it takes a third of their time.
    import torch

    from matchstick import internals
    from matchstick.internals import gpus
    from matchstick.trial import comparing, observing, switching, syntax  # noqa: F401

    if inductor:
        internals.import_compiler()
    internals.configure("_inductor", "compile_threads", 1)
    if not torch.cuda.is_available():  # Any compile starts CUDA where there is one.
        with contextlib.suppress(Exception):
            torch.compile(lambda x: x.sin() + 1, backend="inductor" if inductor else "eager")(torch.ones(2))
        torch.compiler.reset()
        internals.configure("_inductor", "compile_threads", BUILD_THREADS)
        gpus.say_there_is_none()
    internals.release_threads()
    gc.freeze()
    gc.enable()
    return {"torch": str(torch.__version__)}


def import_likewise(modules: list[str]) -> None:
    """The compiler imports much on first use, and each fork would do so again. An import might start CUDA, though."""
    import torch

    for name in [] if torch.cuda.is_available() else modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    gc.freeze()


def supervise(child: int, output: int, requests: int, seconds: float) -> tuple[int | None, bytes]:
    """Returns the wait status, or None past the time limit, and the end of what was printed."""
    deadline = time.monotonic() + seconds
    tail, open_pipes = b"", [output]
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        ready = select.select([requests, *open_pipes], [], [], 0 if ended else POLL_SECONDS)[0]
        if requests in ready:  # Nothing is sent during a job, so the engine has gone.
            probe.kill_descendants()
            sys.exit(1)
        if ready:
            chunk = os.read(output, 1 << 16)
            tail = (tail + chunk)[-(1 << 17) :]
            open_pipes = open_pipes if chunk else []
        if ended or time.monotonic() > deadline:
            return status if ended else None, tail


def serve(job: Json, warm: bool, private: list[int]) -> Json:
    started = time.monotonic()
    output, child_output = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            for stream in (1, 2):
                os.dup2(child_output, stream)
            for descriptor in (output, child_output, *private):
                os.close(descriptor)
            run_job(job, warm)
        finally:
            os._exit(0)
    os.close(child_output)
    status, tail = supervise(child, output, private[0], job["seconds"])
    probe.kill_descendants()
    os.close(output)

    outcome: Json = {}
    with contextlib.suppress(OSError, ValueError):
        outcome = json.loads(Path(job["folder"], OUTCOME).read_bytes())
    code = None if status is None else os.waitstatus_to_exitcode(status)
    # The second is a script's own limit. Its watchdog reads the stack of a running thread, which can crash.
    if code is None or (code in (1, -signal.SIGSEGV) and b"Timeout (" in tail):
        outcome["ending"] = "timed out"
    elif code < 0:
        outcome |= {"ending": "signal", "code": -code}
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


def main() -> None:
    mode, kernels, shared = sys.argv[1:]
    environment = dict(os.environ)
    # Whatever is imported or run may print or read; only this loop may use the engine's pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.filterwarnings("ignore", message=".*use of fork")
    probe.adopt_orphans()

    def reply(message: Json) -> None:
        replies.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
        replies.flush()

    # Without it, Dynamo strips its own frames from some tracebacks.
    os.environ["TORCHDYNAMO_VERBOSE"] = "1"
    caches.isolate(Path(kernels), Path(shared))
    reply({} if mode == "fresh" else warm_up(mode == "inductor"))
    private = [requests.fileno(), replies.fileno()]
    for job in map(json.loads, requests):
        outcome = relay(job, shared, environment) if job["relayed"] else serve(job, mode != "fresh", private)
        imported = outcome.pop("imported", [])
        reply(outcome)
        if imported:
            import_likewise(imported)


if __name__ == "__main__":
    main()
