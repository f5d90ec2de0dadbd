"""What checking costs a training step: GPT-2 with dropout under bfloat16 autocast, plain and with each check.

Usage: check_cost.py [--sizes tiny small] [--steps N] [--rounds N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Layers, width, vocabulary and length of a sequence.
SIZES = {"tiny": (1, 128, 512, 64), "small": (2, 256, 8192, 64), "medium": (4, 512, 16384, 128)}
CHECKS = {"plain": [], "--accuracy": ["--accuracy"], "--non-finite": ["--non-finite"]}
WARM_STEPS = 6
PROGRAM = """
import json, resource, sys, time
import torch
from transformers import GPT2Config, GPT2LMHeadModel

layers, width, vocabulary, length, steps = map(int, sys.argv[1:])
torch.manual_seed(0)
config = GPT2Config(vocab_size=vocabulary, n_embd=width, n_layer=layers, n_head=4, n_positions=length, use_cache=False,
                    bos_token_id=0, eos_token_id=0)
net = GPT2LMHeadModel(config).train()
model, optimizer, seconds = torch.compile(net), torch.optim.AdamW(net.parameters(), lr=1e-3), []
for step in range(steps):
    ids = (torch.randint(0, vocabulary, (4, 1)) + torch.arange(length)) % vocabulary
    start = time.process_time()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        loss = model(input_ids=ids, labels=ids).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    seconds.append(time.process_time() - start)
print(json.dumps({"seconds": seconds, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}))
"""


def measure(folder: Path, size: str, options: list[str], steps: int) -> tuple[float, float]:
    """The mean CPU time of a step after the first few, and the peak memory of the whole run in MiB."""
    command = [sys.executable, "train.py", *map(str, SIZES[size]), str(steps)]
    if options:
        command = [str(Path(sys.executable).with_name("matchstick")), "run", *options, "--", *command]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # Threads that wait would count as CPU time.
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != (3 if options else 0):
        sys.exit(f"{size} {options} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    figures = json.loads(done.stdout.splitlines()[-1])
    return statistics.mean(figures["seconds"][WARM_STEPS:]), figures["peak"] / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--steps", type=int, default=46)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    print("| Size | Check | A step, ms | Times plain | Peak, MiB | Times plain |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "train.py").write_text(PROGRAM)
        for size in arguments.sizes:
            measure(folder, size, [], WARM_STEPS + 1)  # So that every run finds the same caches.
            rounds = [
                {name: measure(folder, size, options, arguments.steps) for name, options in CHECKS.items()}
                for _ in range(arguments.rounds)
            ]
            medians = {name: [statistics.median(one[name][at] for one in rounds) for at in (0, 1)] for name in CHECKS}
            for name, (seconds, peak) in medians.items():
                ratios = seconds / medians["plain"][0], peak / medians["plain"][1]
                print(
                    f"| {size} | {name} | {seconds * 1e3:.1f} | {ratios[0]:.2f} | {peak:.0f} | {ratios[1]:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
