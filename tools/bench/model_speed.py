"""Whole models at real widths: the backend's steady speed beside Inductor's, and as a share of the machine's peak.

    .venv/bin/python tools/bench/model_speed.py [--autotune] [WORKLOAD...]

A workload is a model of tests/backend/models.py, with any of ":train", ":autocast" and ":dynamic". "decode" generates
tokens one by one with a pretrained DistilGPT2, which it downloads, and which ":bfloat16" converts. For inference,
Inductor has `freezing` on.
"""

import argparse
import copy
import ctypes
import importlib
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "backend"))
models = importlib.import_module("models")

Step = Callable[[], Any]
FAMILIES = ("llama", "gpt2", "bert", "resnet", "convnext")
KINDS = ("", ":train", ":autocast", ":train:autocast")
WORKLOADS = [*(name + kind for kind in KINDS for name in FAMILIES), "llama:dynamic"]
WORKLOADS += ["decode", "decode:autocast", "decode:bfloat16"]
TOKENS = 16
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS = 3, 15, 8


def seconds_of(step: Step) -> float:
    """On one thread, CPU time leaves out whatever else ran on that core."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    started = clock()
    step()
    return clock() - started


class Peaks:
    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
            source = Path(__file__).with_name("peaks.cc")
            subprocess.run([os.environ.get("CXX", "g++"), *flags, source, "-o", f"{folder}/peaks.so"], check=True)
            self.library = ctypes.CDLL(f"{folder}/peaks.so")
        for function in (self.library.multiply, self.library.multiply_bfloat16, self.library.stream):
            function.restype = ctypes.c_double
        self.data, self.sink = torch.ones(100_003_000), (ctypes.c_float * 16)()

    def rate(self, function: Any, *args: Any) -> float:
        done: list[float] = []
        seconds = seconds_of(lambda: done.append(function(torch.get_num_threads(), *args, self.sink)))
        return done[0] / seconds

    def flops(self, narrow: bool) -> float:
        functions = [self.library.multiply, self.library.multiply_bfloat16] if narrow else [self.library.multiply]
        return max(self.rate(each, ctypes.c_int64(10_000_000), ctypes.c_float(1)) for each in functions)

    def bandwidth(self) -> float:
        return self.rate(self.library.stream, ctypes.c_void_p(self.data.data_ptr()), ctypes.c_int64(self.data.numel()))


def gradient_flops(gradient: Any, _images: Any, weight: Any, *rest: Any, **_shapes: Any) -> int:
    """Of a convolution's backward, from shapes. PyTorch's own formula counts a grouped one as if it were dense."""
    return 2 * math.prod(gradient) * math.prod(weight[1:]) * int(sum(rest[-1][:2]))


def decoding(flags: list[str]) -> tuple[Any, Callable[[Any], Any]]:
    hf = importlib.import_module("transformers")
    model = hf.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    model.to(torch.bfloat16 if "bfloat16" in flags else torch.float32)
    caches: dict[Any, Any] = {}

    def generate(run: Any) -> Any:
        if run not in caches:
            caches[run] = hf.StaticCache(config=model.config, max_cache_len=128)
            model(input_ids=torch.tensor([[464]]), past_key_values=caches[run])  # It allocates at its first use.
        caches[run].reset()
        token = torch.tensor([[464]])
        for _ in range(TOKENS):
            logits = run(input_ids=token, past_key_values=caches[run]).logits
            token = logits.argmax(-1)
        return logits

    return model, generate


def batches(name: str, flags: list[str]) -> tuple[Any, Callable[[Any], Any]]:
    model, inputs = models.make_model(name, width=384 if name == "convnext" else 768)
    # Without bfloat16 instructions, PyTorch's own products take many seconds over a larger batch.
    batch = 1 if "autocast" in flags else 4
    given = [inputs(batch, length) for length in ((96, 128, 160) if "dynamic" in flags else (128,))]

    def call(run: Any) -> Any:
        for each in given:
            result = run(**each)
            if "train" in flags:
                run.zero_grad()
                with torch.autocast("cpu", enabled=False):
                    result.loss.backward()
        return result.logits

    return model.train("train" in flags), call


def measure(workload: str, autotune: bool, peaks: Peaks) -> dict[str, float]:
    """Each figure is the median over rounds, in which the backends and the peaks take turns."""
    name, *flags = workload.split(":")
    model, call = decoding(flags) if name == "decode" else batches(name, flags)
    narrow = "autocast" in flags or "bfloat16" in flags

    def step_of(run: Any) -> Step:
        def step() -> Any:
            autocast = torch.autocast("cpu", torch.bfloat16, enabled="autocast" in flags)
            with torch.set_grad_enabled("train" in flags), autocast:
                return call(run)

        return step

    settings: dict[str, Any] = {"matchstick": {"backend": "matchstick"}, "inductor": {}}
    if autotune and "train" not in flags:
        settings["autotuned"] = {"mode": "max-autotune"}
    torch.compiler.reset()
    steps = {}
    for key, chosen in settings.items():
        steps[key] = step_of(torch.compile(copy.deepcopy(model), dynamic="dynamic" in flags, **chosen))
        with torch._inductor.config.patch(freezing=key != "matchstick" and "train" not in flags):
            steps[key]()
    counter = FlopCounterMode(display=False, custom_mapping={torch.ops.aten.convolution_backward: gradient_flops})
    with counter, torch.set_grad_enabled("train" in flags):
        expected = call(model)
    if not narrow:
        torch.testing.assert_close(steps["matchstick"](), expected, rtol=2e-3, atol=2e-3)
    weights = sum(each.nbytes for each in model.parameters()) * (TOKENS if name == "decode" else 1)

    rounds: list[dict[str, float]] = []
    started = time.perf_counter()
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and time.perf_counter() - started < SECONDS):
        flops, bandwidth = peaks.flops(narrow), peaks.bandwidth()
        seconds = {key: seconds_of(step) for key, step in steps.items()}
        ours = seconds.pop("matchstick")
        shares = {"arithmetic": counter.get_total_flops() / flops / ours, "bandwidth": weights / bandwidth / ours}
        rounds.append({key: each / ours for key, each in seconds.items()} | shares)
        rounds[-1] |= {"ms": ours * 1e3}
    return {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--autotune", action="store_true", help="for inference, compare with max-autotune too")
    options = parser.parse_args()
    if not importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa():
        sys.exit("Inductor would emit scalar code here, so it is no fair peer.")
    peaks = Peaks()
    print("| Workload | Against Inductor | Against max-autotune | Of the peak | A call, ms |")
    table = []
    for workload in options.workloads:
        table.append(got := measure(workload, options.autotune, peaks))
        limit = max("arithmetic", "bandwidth", key=got.__getitem__)
        autotuned = f"{got['autotuned']:.2f}" if "autotuned" in got else ""
        cells = [workload, f"{got['inductor']:.2f}", autotuned, f"{got[limit]:.0%} of {limit}", f"{got['ms']:.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    ratios = [each["inductor"] for each in table]
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, median {statistics.median(ratios):.2f}")
    rates = [(peaks.flops(narrow=False), peaks.flops(narrow=True), peaks.bandwidth()) for _ in range(MOST_ROUNDS)]
    wide, narrow, read = (statistics.median(each) / 1e9 for each in zip(*rates, strict=True))
    print(f"Peaks on {torch.get_num_threads()} threads: {wide:.0f} GFLOP/s, {narrow:.0f} in bfloat16, {read:.1f} GB/s")


if __name__ == "__main__":
    main()
