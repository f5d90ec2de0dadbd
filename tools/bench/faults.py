#!/usr/bin/env python3
"""Kills the engine, its workers and its trials at random moments, fills its disk, and starts it twice on one folder.

Every run must resume to a verified repro of one op or stop with a message that gives the next step, never lose a line
of its journal, and leave no process. The disk is a small tmpfs in a mount namespace of this script's own.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine_run import EngineRun

PROGRAM = """\
import torch

def picky(graph, inputs):
    if any(node.target == "sinh" for node in graph.graph.nodes):
        raise NotImplementedError("no lowering for sinh")
    return graph.forward

def model(x):
    for step in range(100):
        x = x.sinh() if step == 61 else x.cos() * 2
    return x

torch.compile(model, backend=picky)(torch.randn(6, 7))
"""
LIMIT_SECONDS = 600
KILLS_A_RUN = 20
NEXT_STEPS = (
    "Free some space",
    "Wait for it to end",
    "Run the same command again",
    "Run Matchstick from the environment",
)


def require(holds: object, what: str, run: EngineRun) -> None:
    if not holds:
        run.process.kill()
        sys.exit(f"FAILED: {what}\n{run.said()}")


class Episode:
    """One copy of the capture, taken to a verified repro through whatever is done to it."""

    def __init__(self, capture: Path, folder: Path, tally: collections.Counter[str]) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self.folder, self.tally, self.journal = shutil.copytree(capture, folder), tally, b""
        self.verified = False
        self.run = self.start()

    def start(self) -> EngineRun:
        return EngineRun("minify", self.folder, "--jobs", "1")

    def lines(self) -> int:
        with contextlib.suppress(OSError):
            return (self.folder / "journal.jsonl").read_bytes().count(b"\n")
        return 0

    def await_moment(self) -> bool:
        """Soon, or a few trials on, since starting takes longer than searching. False if the run has ended."""
        if random.random() < 0.25:
            goal = self.lines() + random.randint(1, 6)
            while self.lines() < goal and self.run.wait(0.01) is None:
                pass
            return self.run.wait(random.uniform(0, 0.1)) is None
        return self.run.wait(random.expovariate(1.5)) is None

    def settle(self) -> None:
        """Checks what a run has left, once it has ended."""
        status = self.run.wait(LIMIT_SECONDS)
        last = self.run.said().strip().rpartition("\n")[2]
        explained = status == 2 and any(step in last for step in NEXT_STEPS)
        require(status in (0, -signal.SIGKILL) or explained, f"exit status {status}", self.run)
        require(not self.run.leftovers(), "a process is left", self.run)
        journal = (self.folder / "journal.jsonl").read_bytes() if self.lines() else b""
        require(journal.startswith(self.journal), "the journal was rewritten", self.run)
        require(b'"restart"' not in journal.partition(b'"best"')[2], "the best case was forgotten", self.run)
        self.journal, self.verified = journal, status == 0
        self.tally["runs that stopped with a message"] += explained
        if self.verified:
            result = json.loads((self.folder / "result.json").read_text())
            outcome = (result["status"], result["ops"]["after"], result["finished"], result.get("others") or [])
            require(outcome == ("verified", 1, True, []), f"the result is {outcome}", self.run)
            self.tally["verified repros"] += 1

    def kill_something(self) -> None:
        """A trial may not be running at this moment, and is then waited for."""
        victim = random.choice(["engine", "worker", "trial"])
        while self.run.wait(0.005) is None:
            workers, trials = self.run.interpreters()
            if pids := {"engine": [self.run.process.pid], "worker": workers, "trial": trials}[victim]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(random.choice(pids), signal.SIGKILL)
                    self.tally[f"kills of a {victim}".replace("a e", "the e")] += 1
                    self.tally["kills"] += 1
                self.run.wait(LIMIT_SECONDS if victim == "engine" else 0.02)
                return

    def finish(self) -> None:
        if not self.verified:
            self.settle()
        if not self.verified:
            self.run = self.start()
            self.settle()
        require(self.verified, "it does not resume to a verified repro", self.run)


def sweep_kills(capture: Path, root: Path, kills: int, tally: collections.Counter[str]) -> None:
    while tally["kills"] < kills:
        episode, enough = Episode(capture, root / "run", tally), min(kills, tally["kills"] + KILLS_A_RUN)
        while tally["kills"] < enough and not episode.verified:
            if episode.await_moment():
                episode.kill_something()
            if episode.run.wait(0) is not None:
                episode.settle()
                episode.run = episode.run if episode.verified else episode.start()
        episode.finish()
        print(dict(tally), flush=True)


def fill_disk(capture: Path, disk: Path, times: int, tally: collections.Counter[str]) -> None:
    if not os.path.ismount(disk):
        sys.exit(f"{disk} is not a file system of its own")
    while tally["full disks"] < times:
        episode = Episode(capture, disk / "run", tally)
        while tally["full disks"] < times and not episode.verified and episode.await_moment():
            with contextlib.suppress(OSError), open(disk / "ballast", "wb", 0) as ballast:
                while episode.run.wait(0) is None:  # What the engine frees is filled too.
                    try:
                        ballast.write(bytes(1 << 16))
                    except OSError:
                        time.sleep(0.002)
            tally["full disks"] += 1
            episode.settle()
            (disk / "ballast").unlink(missing_ok=True)
            episode.run = episode.run if episode.verified else episode.start()
        episode.finish()


def start_twice(capture: Path, root: Path, times: int, tally: collections.Counter[str]) -> None:
    episode = Episode(capture, root / "run", tally)
    while not (episode.folder / "scratch").exists() and episode.run.wait(0.01) is None:
        pass
    while tally["second engines refused"] < times and episode.run.wait(random.uniform(0, 1)) is None:
        second = episode.start()
        refused = second.wait(LIMIT_SECONDS) == 2 and "another process is working" in second.said()
        require(refused or episode.run.wait(0) is not None, "a second engine was let in", second)
        tally["second engines refused"] += refused
    episode.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--full-disks", type=int, default=10)
    parser.add_argument("--second-engines", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.full_disks and not arguments.inside:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv, "--inside"])
    random.seed(arguments.seed)
    tally: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "train.py").write_text(PROGRAM)
        subprocess.run(
            [sys.executable, "train.py"], cwd=root, env=os.environ | {"REPRO_AFTER": "auto"}, stderr=subprocess.DEVNULL
        )
        capture = next(root.glob("matchstick_debug/*"))
        (capture / "journal.jsonl").unlink(missing_ok=True)
        start_twice(capture, root, arguments.second_engines, tally)
        if arguments.full_disks:
            (root / "disk").mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", root / "disk"], check=True)
            try:
                fill_disk(capture, root / "disk", arguments.full_disks, tally)
            finally:
                subprocess.run(["umount", "--lazy", root / "disk"], check=True)
        sweep_kills(capture, root, arguments.kills, tally)
    print("passed:", ", ".join(f"{count} {what}" for what, count in sorted(tally.items())))


if __name__ == "__main__":
    main()
