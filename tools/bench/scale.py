#!/usr/bin/env python3
"""Measures the engine's own time and memory on long graphs, and the workers' memory with large weights.

Each case is a chain with one `sinh` in it, which `--test` looks for, so that no time goes to a compiler.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from engine_run import EngineRun, status_of

MIB = 1 << 20


def write_case(folder: Path, count: int, weight_bytes: int) -> None:
    """The chain starts from the sum of a weight, so every trial of its first part reads all of that."""
    (folder / "data").mkdir(parents=True)
    with open(folder / "data/abc.bin", "wb") as weights:
        for _ in range(weight_bytes // MIB):
            weights.write(b"\0\0\x80\x3f" * (MIB // 4))
    nodes: list[dict[str, Any]] = [{"name": "n0", "kind": "input", "label": "weight"}]
    for index in range(1, count):
        target = "sum" if index == 1 else "sinh" if index == count * 3 // 5 else "cos"
        nodes.append({"name": f"n{index}", "kind": "method", "target": target, "args": [{"node": f"n{index - 1}"}]})
    size = weight_bytes // 4
    variant = {
        "road": "a chain",
        "graph": {"nodes": nodes, "result": {"tuple": [{"node": f"n{count - 1}"}]}},
        "calls": [{"values": {"n0": {"tensor": {"storage": "w", "sizes": [size], "strides": [1]}}}}],
        "storages": {"w": {"size": size, "fill": {"kind": "recorded", "blob": "abc"}}},
    }
    (folder / "case.json").write_text(json.dumps({"format": 1, "roads": [variant], "caveats": [], "torch": ""}))


def measure(folder: Path, test: str, jobs: int) -> str:
    """A candidate may apply an op to a whole weight, so the largest trial says nothing of how weights are loaded."""
    run, started = EngineRun("minify", folder, "--test", test, "--jobs", str(jobs)), time.monotonic()
    ticks = peak = 0
    trials: dict[int, tuple[int, int]] = {}  # Each one's memory, mapped and its own, when it had mapped the most.
    while run.wait(0.1) is None:
        ticks = sum(map(int, Path(f"/proc/{run.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
        peak = max(peak, int(status_of(run.process.pid).get("VmHWM", 0)))
        for pid in run.interpreters()[1]:
            mapped, shared, own = (int(status_of(pid).get(key, 0)) >> 10 for key in ("RssFile", "RssShmem", "RssAnon"))
            trials[pid] = max(trials.get(pid, (0, 0)), (mapped + shared, own))
    if run.process.returncode != 0:
        sys.exit(run.said())
    result = json.loads((folder / "result.json").read_text())
    mapped, own = next(trial for trial in trials.values() if trial[0] >= 0.9 * max(trials.values())[0])
    return (
        f"engine {ticks / os.sysconf('SC_CLK_TCK'):.1f} CPU s and {peak >> 10} MiB; "
        f"the first trial to read it all maps {mapped} MiB and owns {own} MiB; {result['trials']} trials, "
        f"{time.monotonic() - started:.0f} s in all, {result['ops']['after']} ops left"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="*", default=[1_000, 10_000, 100_000])
    parser.add_argument("--weights", type=int, nargs="*", default=[1, 4096], metavar="MIB")
    arguments = parser.parse_args()
    for count in arguments.nodes:
        with tempfile.TemporaryDirectory() as scratch:
            write_case(Path(scratch), count, MIB)
            print(f"{count} nodes: {measure(Path(scratch), 'grep -q sinh', jobs=1)}", flush=True)
    for size in arguments.weights:
        with tempfile.TemporaryDirectory() as scratch:
            write_case(Path(scratch), 30, size * MIB)
            needs_the_weight = 'grep -q sinh "$1" && grep -q "weight.sum" "$1" && grep -q abc "$1"'
            print(f"{size} MiB of weights: {measure(Path(scratch), needs_the_weight, jobs=2)}", flush=True)


if __name__ == "__main__":
    main()
