"""Minifies an OOM and a device-side assert on a real GPU, and a failure that turns out not to need one."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import torch

def backend(graph, inputs):
    def run(*args):
        if any(node.target == "sinh" for node in graph.graph.nodes):
            {fault}
        return graph(*args)
    return run

def model(x):
    return (x.relu() + 1).sinh().softmax(-1) * x

torch.compile(model, backend=backend)(torch.randn(64, 64, device="cuda")).sum().item()
"""
ON_GPU = "args[0].is_cuda and "
# What the backend does wrong, the options, the kind of failure, and whether its repro needs a GPU.
FAULTS = [
    (ON_GPU + "args[0].new_empty(2**30)", ["--memory-limit", "3G"], "oom", True),
    (ON_GPU + "args[0].flatten()[torch.full([1], 2**20, device=args[0].device)].cpu()", [], "error", True),
    ("raise KeyError('sinh')", [], "error", False),
]

for fault, options, kind, needs_gpu in FAULTS:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(PROGRAM.format(fault=fault))
        command = [sys.executable, "-c", "from matchstick.command import main; main()", "run", "--out", "out", *options]
        subprocess.run([*command, "--", sys.executable, "train.py"], cwd=folder, check=True)
        result = json.loads(Path(folder, "out", "result.json").read_text())
        found = (result["failure"]["kind"], result["ops"]["after"], "a GPU" in result.get("needs", []))
        assert found == (kind, 1, needs_gpu), result
        print(f"verified in {result['trials']} trials: {result['failure']['message']}", flush=True)
