#!/usr/bin/env python3
"""Measures what Matchstick costs a healthy program under REPRO_AFTER=auto, and Python's start without it."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

from llama_program import llama_program

STARTS = 300


def measure(command: list[str | Path], folder: Path, **variables: str) -> tuple[float, float]:
    """Seconds, and the peak resident memory in MiB."""
    started = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if status != 0:
        sys.exit(f"{command} fails")
    return time.monotonic() - started, usage.ru_maxrss / 1024


def compare_starts(root: Path) -> None:
    """Two empty environments, of which one has the start-up file."""
    times: dict[str, list[float]] = {"without": [], "with": []}
    for name in times:
        venv.create(root / name, symlinks=True)
    shutil.copy(Path(sysconfig.get_path("purelib"), "matchstick.pth"), next(root.glob("with/lib/*/site-packages")))
    for _ in range(STARTS):
        for name, seconds in times.items():
            seconds.append(measure([root / name / "bin/python", "-c", "pass"], root)[0])
    without, installed = (1000 * statistics.median(seconds) for seconds in times.values())
    print(f"Python's start: {without:.2f} ms, and {installed - without:+.2f} ms with Matchstick installed", flush=True)


def compare_runs(root: Path, pairs: int, warm: bool) -> None:
    """With `warm`, every graph is served from the cache, which leaves our share at its largest."""
    runs: dict[str, list[tuple[float, float]]] = {"": [], "auto": []}
    for pair in range(pairs):
        for after in sorted(runs, reverse=pair % 2 == 1):
            if not warm:
                shutil.rmtree(root / "cache", ignore_errors=True)
            variables = {"REPRO_AFTER": after, "TORCHINDUCTOR_CACHE_DIR": str(root / "cache")}
            runs[after].append(measure([sys.executable, "train.py"], root, **variables))
    for column, unit in enumerate(("s", "MiB")):
        plain = statistics.median(run[column] for run in runs[""])
        ratios = sorted(ours[column] / theirs[column] - 1 for ours, theirs in zip(runs["auto"], runs[""], strict=True))
        print(
            f"{'warm' if warm else 'empty'} cache: {plain:.1f} {unit} alone, {statistics.median(ratios):+.1%} watched "
            f"({ratios[0]:+.1%} to {ratios[-1]:+.1%} over {pairs} pairs)",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        compare_starts(root)
        (root / "train.py").write_text(llama_program(2, planted=False, steps=arguments.steps))
        for warm in (False, True):
            compare_runs(root, arguments.pairs, warm)


if __name__ == "__main__":
    main()
