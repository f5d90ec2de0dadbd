"""An engine that a benchmark has started, and the processes that belong to it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

MATCHSTICK = Path(sys.executable).with_name("matchstick")


def status_of(pid: int) -> dict[str, str]:
    """The first word of each field in /proc, or nothing if the process has gone."""
    with contextlib.suppress(OSError):
        lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return {words[0].rstrip(":"): words[1] for words in lines if len(words) > 1}
    return {}


class EngineRun:
    """Its processes are told by a variable that they inherit, so that an orphan is found too."""

    def __init__(self, *words: str | Path) -> None:
        self._mark = f"MATCHSTICK_BENCH_{uuid.uuid4().hex}"
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [MATCHSTICK, *words], env=os.environ | {self._mark: "1"}, stdout=subprocess.DEVNULL, stderr=self._log
        )

    def members(self) -> dict[int, bytes]:
        """With their command lines."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_bytes()
        return found

    def interpreters(self) -> tuple[list[int], list[int]]:
        """The workers with their zygote and supervisors, and the trials, each of which leads a process group."""
        both = {
            pid for pid, words in self.members().items() if b"trial.worker" in words and b"__supervise" not in words
        }
        trials = {pid for pid in both if int(status_of(pid).get("NSpgid", 0)) in both}
        return sorted(both - trials), sorted(trials)

    def wait(self, seconds: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        return None

    def leftovers(self, seconds: float = 15) -> dict[int, bytes]:
        deadline = time.monotonic() + seconds
        while (members := self.members()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return members

    def said(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")
