"""The backend beside Inductor: compile times with cold caches and with warm ones, and steady speed.

    .venv/bin/python tools/bench/compiler_speed.py [--device cuda] [WORKLOAD...]

A workload is a kernel or a model of tests/backend/models.py, and "llama:train" adds the backward pass. Each runs in a
process of its own, with caches that hold only an unrelated function. So what is paid once for a machine is not
counted: Inductor's probes and precompiled header, and our runtime. A second process then finds the caches warm.
"""

import argparse
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from matchstick import backend

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "backend"))
models = importlib.import_module("models")

ROUNDS = 15
ROUND_SECONDS = 0.08
GPU_ROWS = 32768


def make_step(workload: str, device: str) -> tuple[Callable[[Any], Callable[[], Any]], int]:
    """Returns what makes one step under a backend, or under None for eager, and the bytes that a kernel must move."""
    name, _, training = workload.partition(":")
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    moved = 0
    if name in models.KERNELS:
        function, args = models.make_kernel(name, **({"rows": GPU_ROWS} if device == "cuda" else {}))
        args = [each.to(device) for each in args]
        moved = sum(each.nbytes for each in (*args, function(*args)))
    else:
        function, inputs = models.make_model(name)
        function.train(bool(training)).to(device)
        kwargs = {key: value.to(device) for key, value in inputs(4, 128).items()}

    def under(chosen: Any) -> Callable[[], Any]:
        compiled = torch.compile(function, backend=chosen) if chosen else function

        def step() -> None:
            with torch.set_grad_enabled(bool(training)):
                result = compiled(*args, **kwargs)
                if training:
                    function.zero_grad()
                    result[0].mean().backward()

        return step

    return under, moved


def seconds_of(step: Callable[[], Any], calls: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls


def count_time(owner: Any, name: str, total: list[float]) -> None:
    original = getattr(owner, name)

    def timed(*args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        result = original(*args, **kwargs)
        total.append(time.perf_counter() - started)
        return result

    setattr(owner, name, timed)


def warm_up(device: str) -> None:
    from torch._inductor import cpu_vec_isa

    if device == "cpu" and not cpu_vec_isa.pick_vec_isa():
        sys.exit("Inductor would emit scalar code here, so it is no fair peer.")
    backend.native.runtime()
    os.environ["MATCHSTICK_CACHE"] = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    for chosen in ("inductor", backend.compile_graph):
        torch.compile(lambda x: (x @ x).cos().sum(0), backend=chosen)(
            torch.ones(99, 99, device=device, requires_grad=True)
        ).sum().backward()


def measure(workload: str, device: str, warm: bool) -> dict[str, float]:
    from torch._inductor import compile_fx

    under, moved = make_step(workload, device)
    # Or whichever came first would pay for what Dynamo imports and reads once.
    under("aot_eager")()
    torch.compiler.reset()

    theirs: list[float] = []
    declaring: list[float] = []
    count_time(compile_fx, "_compile_fx_inner", theirs)
    count_time(backend.CompiledGraph, "__init__", declaring)
    earlier = {each.graph for each in backend.compilations()}
    steps = {"inductor": under("inductor"), "matchstick": under(backend.compile_graph), "eager": under(None)}
    figures = {f"first_{name}": seconds_of(step) for name, step in steps.items()}
    if warm:
        return figures
    figures["graph_inductor"] = sum(theirs)
    figures["graph_matchstick"] = sum(declaring) + sum(
        each.seconds for each in backend.compilations() if each.graph not in earlier
    )
    if moved and device == "cuda":
        source = torch.empty(moved // 2, dtype=torch.uint8, device=device)
        target = source.clone()
        steps["copy"] = lambda: target.copy_(source)
    calls = max(2, round(ROUND_SECONDS / seconds_of(steps["inductor"], 3)))
    rounds = [{name: (step(), seconds_of(step, calls))[1] for name, step in steps.items()} for _ in range(ROUNDS)]
    return figures | {name: statistics.median(each[name] for each in rounds) for name in steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=[*models.KERNELS, *models.MODELS, *(f"{name}:train" for name in models.MODELS)]
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--warm", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        warm_up(options.device)
        return print(
            json.dumps(measure(options.workloads[0], options.device, options.warm) if options.workloads[0] else {})
        )

    def alone(workload: str, cache: Path, *flags: str) -> Any:
        command = [sys.executable, __file__, "--alone", "--device", options.device, *flags, workload]
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])

    scratch = tempfile.TemporaryDirectory()
    cache, warmed = Path(scratch.name, "cache"), Path(scratch.name, "warmed")
    alone("", cache)
    cache.rename(warmed)

    print(
        "| Workload | Graph to callable | First call | Warm first call | Steady | Against eager | A call, ms |"
        + " Of a copy's bandwidth |" * (options.device == "cuda")
    )
    table = []
    for workload in options.workloads:
        shutil.copytree(warmed, cache)
        got = alone(workload, cache)
        got |= {f"warm_{key}": seconds for key, seconds in alone(workload, cache, "--warm").items()}
        shutil.rmtree(cache)
        table.append(
            [got[f"{part}inductor"] / got[f"{part}matchstick"] for part in ("graph_", "first_", "warm_first_", "")]
            + [got["eager"] / got["matchstick"]]
        )
        cells = [f"{ratio:.2f}" for ratio in table[-1]] + [f"{got['matchstick'] * 1e3:.3g}"]
        cells += [f"{got['copy'] / got['matchstick']:.0%}"] if "copy" in got else []
        print(f"| {workload} | {' | '.join(cells)} |", flush=True)
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*table, strict=True)]
    print(f"| Geometric mean | {' | '.join(means)} | |")
    return None


if __name__ == "__main__":
    main()
