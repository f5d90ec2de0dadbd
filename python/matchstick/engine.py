"""Runs the engine for a caller in Python, and reads what its command came to."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matchstick.command import ENGINE, engine_environment


@dataclass
class Run:
    process: "subprocess.Popen[bytes]"
    summary: str = "the engine was killed"  # Set once the `with` block has ended.


@contextlib.contextmanager
def running(words: list[str], variables: dict[str, str], **how: Any) -> Iterator[Run]:
    with tempfile.TemporaryDirectory(prefix="matchstick_") as folder:
        summary = Path(folder, "summary.json")
        environment = engine_environment() | variables | {"MATCHSTICK_SUMMARY": str(summary)}
        quiet = subprocess.DEVNULL
        with subprocess.Popen([ENGINE, *words], env=environment, stdin=quiet, stdout=quiet, **how) as process:
            yield (run := Run(process))
        if summary.exists():
            run.summary = json.loads(summary.read_bytes())["summary"]
