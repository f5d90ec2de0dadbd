"""What a trial on a GPU costs, beside the compile that it contains.

Usage: matchstick run --simulate-gpu sm_90 -- python gpu_trial_cost.py, or on a real GPU without that prefix.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SCRIPT = """
import time
import torch

x = torch.ones(64, 64, device="cuda")
start = time.monotonic()
torch.compile(lambda x: {})(x)
print("compile", time.monotonic() - start)
"""
GRAPHS = [
    "x.sinh() + 1",
    "x.softmax(-1)",
    "torch.nn.functional.layer_norm(x @ x, (64,))",
    "x.cumsum(0).amax(1)",
    "torch.cat([x.cos(), x.t()]).sum(0)",
    "torch.nn.functional.gelu(x @ x).log_softmax(0)",
]
FIELDS = {"seconds": 600, "memory_bytes": 1 << 40, "sample_seconds": 0, "sources": [], "aspect": "", "switches": None}
FIELDS |= {"reach": "all"}
FLAGS = dict.fromkeys(("whole_calls", "confined", "dry", "imports_from_home", "relayed", "timing_lock"), False)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "matchstick.trial.worker", "inductor", *[f"{scratch}/kernels"] * 2]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen(command, env=os.environ | {"REPRO_AFTER": ""}, **pipes) as worker:
            assert worker.stdin is not None and worker.stdout is not None
            requests, replies = worker.stdin, worker.stdout
            replies.readline()

            def run(graph: str, mode: str) -> Any:
                folder = tempfile.mkdtemp(dir=scratch)
                Path(folder, "repro.py").write_text(SCRIPT.format(graph))
                print(json.dumps(FIELDS | FLAGS | {"folder": folder, "home": folder, "mode": mode}), file=requests)
                return json.loads(replies.readline())

            run("x.tan()", "compiled")  # A worker learns from its first trial what to import.
            ratios = []
            for graph in GRAPHS:
                eager, compiled = run(graph, "eager"), run(graph, "compiled")
                trial, inside = eager["seconds"] + compiled["seconds"], float(compiled["output"].split("compile ")[-1])
                ratios.append(trial / inside)
                print(f"{graph}: the trial {trial:.2f} s, its compile {inside:.2f} s, {ratios[-1]:.2f} times")
            requests.close()
    print(f"median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
