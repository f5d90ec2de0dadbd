#!/usr/bin/env python3
"""Measures what --performance adds to a healthy program's step, once its graphs have been sampled."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import time, torch, transformers
from torch import nn

torch.set_num_threads(1)

def training(model, *args, loss=lambda out: out.square().mean()):
    optimizer, compiled = torch.optim.SGD(model.parameters(), 1e-4), torch.compile(model)
    return lambda: (optimizer.zero_grad(), loss(compiled(*args)).backward(), optimizer.step())

norm = torch.compile(lambda x, weight: nn.functional.silu(nn.functional.rms_norm(x, [1024], weight)))
rows, weight = torch.randn(512, 1024), torch.randn(1024)
config = transformers.LlamaConfig(
    vocab_size=512, hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=4, use_cache=False
)
mlp = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 8))
steps = {
    "one fused kernel": lambda: norm(rows, weight),
    "a small MLP, training": training(mlp, torch.randn(64, 256)),
    "a 2-layer Llama, training": training(
        transformers.LlamaForCausalLM(config), torch.randint(512, (4, 32)), loss=lambda out: out.logits.square().mean()
    ),
}
for name, step in steps.items():
    times = []
    for _ in range(400):
        start = time.thread_time()
        step()
        times.append(time.thread_time() - start)
    print(name, sorted(times)[len(times) // 10], sep=":")
"""


def step_seconds(folder: Path, watched: bool) -> dict[str, float]:
    variables = {"REPRO_AFTER": "auto", "REPRO_PERFORMANCE": "1", "REPRO_SLOW_COMPILE": "3600"} if watched else {}
    done = subprocess.run(
        [sys.executable, "train.py"], cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    )
    return {name: float(seconds) for name, seconds in (line.split(":") for line in done.stdout.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "train.py").write_text(PROGRAM)
        pairs = [
            [step_seconds(Path(scratch), each) for each in (False, True)] for _ in range(parser.parse_args().pairs)
        ]
    for name in pairs[0][0]:
        added = sorted(watched[name] / plain[name] - 1 for plain, watched in pairs)
        alone = 1000 * statistics.median(plain[name] for plain, _ in pairs)
        middle = statistics.median(added)
        print(f"{name}: {alone:.2f} ms alone, {middle:+.1%} watched ({added[0]:+.1%} to {added[-1]:+.1%})")


if __name__ == "__main__":
    main()
