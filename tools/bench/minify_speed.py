#!/usr/bin/env python3
"""Times Matchstick and PyTorch's minifier from launcher to repro, on the same failing programs.

    .venv/bin/python tools/bench/minify_speed.py --layers 2 20 --script train.py

Each program first runs alone with an empty cache. Each tool then captures it and minifies, with a copy of that cache.
"""

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from llama_program import llama_program

MATCHSTICK = Path(sys.executable).with_name("matchstick")
PEER_MODES = {"default": [], "no-isolate": ["--no-isolate"]}


@dataclass
class Run:
    status: int | None  # None if it was stopped.
    output: str
    seconds: float


@dataclass
class Reduction:
    seconds: float
    finished: bool
    trials: str
    ops: int
    kept: bool


def run(command: list[str | Path], folder: Path, limit: float | None = None, **variables: str) -> Run:
    """Inductor keeps precompiled headers under TMPDIR, so that is part of the cache."""
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    variables |= {"TORCHINDUCTOR_CACHE_DIR": str(folder / "tmp/cache"), "TMPDIR": str(folder / "tmp")}
    os.sync()  # Or the copy of the cache is written out in the time of the tool that follows it.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started, status = time.monotonic(), None
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            pass
        finally:
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        seconds = time.monotonic() - started
        log.seek(0)
        return Run(status, log.read(), seconds)


def ask_matchstick(folder: Path, accuracy: bool) -> tuple[Reduction, str]:
    run([sys.executable, "train.py"], folder, REPRO_AFTER="auto", REPRO_LEVEL="4" if accuracy else "2")
    launcher = next(folder.glob("matchstick_debug/*/minifier_launcher.py"))
    done = run([sys.executable, launcher], folder)
    result = json.loads(launcher.with_name("result.json").read_text())
    reduction = Reduction(done.seconds, True, str(result["trials"]), result["ops"]["after"], done.status == 0)
    return reduction, result["failure"]["type"]


def ask_peer(folder: Path, flags: list[str], accuracy: bool, limit: float, error: str) -> Reduction | None:
    variables = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": "4" if accuracy else "2"}
    run([sys.executable, "train.py"], folder, None, **variables)
    if (launcher := next(folder.glob("torch_compile_debug/*/minifier/minifier_launcher.py"), None)) is None:
        return None
    done = run([sys.executable, launcher, "minify", *flags], folder, limit)
    repro = folder / "repro.py" if (folder / "repro.py").exists() else launcher
    replayed = run([sys.executable, repro, "run"], folder)
    queries = re.findall(r"Made (\d+) queries", done.output)
    ops = len(re.findall(r"= torch\.ops\.", repro.read_text()))
    kept = ("AccuracyError" if accuracy else error) in replayed.output
    return Reduction(done.seconds, done.status is not None, queries[-1] if queries else "?", ops, kept)


def show(tool: str, reduction: Reduction, ours: Reduction) -> None:
    bound = "" if reduction.finished else "over "
    print(
        f"  {tool:20}{bound}{reduction.seconds:.0f} s ({bound}{reduction.seconds / ours.seconds:.1f}x), "
        f"{reduction.trials} trials, {reduction.ops} ops, bug {'kept' if reduction.kept else 'lost'}",
        flush=True,
    )


def bisect(folder: Path) -> None:
    result = next(folder.glob("matchstick_debug/*/result.json"))
    done = run([MATCHSTICK, "bisect", result.parent], folder)
    found = json.loads(result.read_text())
    culprits, workaround = ", ".join(each["name"] for each in found.get("culprits", [])), found.get("workaround", {})
    print(f"  {'bisection':20}{done.seconds:.0f} s: {culprits}", flush=True)
    print(f"  {'workaround':20}{workaround.get('words')}. {workaround.get('cost', '')}", flush=True)


def compare(name: str, program: str, root: Path, arguments: argparse.Namespace) -> dict[str, float]:
    """Matchstick's time over the program's, and each peer's over Matchstick's."""

    def with_cache(tool: str) -> Path:
        return shutil.copytree(root / "alone", root / tool, symlinks=True)

    (root / "alone").mkdir(parents=True)
    (root / "alone/train.py").write_text(program)
    alone = run([sys.executable, "train.py"], root / "alone")
    print(f"{name}\n  {'the program':20}{alone.seconds:.0f} s", flush=True)
    ours, error = ask_matchstick(with_cache("matchstick"), arguments.accuracy)
    show("Matchstick", ours, ours)
    ratios = {"Matchstick's time over the failing program's": ours.seconds / alone.seconds}
    if arguments.bisect:
        bisect(root / "matchstick")
    for mode in arguments.peers:
        peer = ask_peer(
            with_cache(mode), PEER_MODES[mode], arguments.accuracy, arguments.patience * ours.seconds, error
        )
        if peer is None:
            print(f"  PyTorch {mode:12}leaves no launcher", flush=True)
        else:
            show(f"PyTorch {mode}", peer, ours)
            ratios[f"PyTorch's time, {mode}, over Matchstick's"] = peer.seconds / ours.seconds
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--layers", type=int, nargs="*", default=[], help="Llamas with a planted Inductor error")
    parser.add_argument("--script", type=Path, nargs="*", default=[], help="failing programs of your own")
    parser.add_argument("--accuracy", action="store_true", help="those give wrong results")
    parser.add_argument("--bisect", action="store_true", help="also show the culprits, and the workaround's cost")
    parser.add_argument("--peers", nargs="*", choices=PEER_MODES, default=list(PEER_MODES), help="PyTorch's modes")
    parser.add_argument("--patience", type=float, default=25, help="stop a peer at this multiple of Matchstick's time")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    arguments = parser.parse_args()
    programs = {str(path): path.read_text() for path in arguments.script}
    for layers in arguments.layers or [2] * (not programs):
        programs[f"Llama, {layers} layers"] = llama_program(layers, planted=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        ratios = [compare(*program, root / str(number), arguments) for number, program in enumerate(programs.items())]
    for name in dict.fromkeys(name for each in ratios for name in each):
        values = sorted(each[name] for each in ratios if name in each)
        print(f"{name}: {statistics.median(values):.2f} at the median, from {values[0]:.2f} to {values[-1]:.2f}")


if __name__ == "__main__":
    main()
