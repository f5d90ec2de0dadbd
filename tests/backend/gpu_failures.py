"""Minifies the programs of gpu_programs.py, on this machine's GPU or a simulated one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_programs import PROGRAMS

MATCHSTICK = [sys.executable, "-c", "from matchstick.command import main; main()"]


def minify(name, folder, simulated=None, options=()):
    """Returns result.json and the console's text, after asserting that the repro is as the program's row says."""
    program = PROGRAMS[name]
    Path(folder, "train.py").write_text(program.text)
    options = [*options, *program.options, *(["--simulate-gpu", simulated] if simulated else [])]
    command = [*MATCHSTICK, "run", "--out", "out", *options, "--", sys.executable, "train.py"]
    environment = os.environ | (program.injected if simulated else {})
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == (0 if program.message else 3), done.stderr[-4000:]
    if not program.message:
        return {}, done.stderr
    result, repro = json.loads(Path(folder, "out/result.json").read_text()), Path(folder, "out/repro.py").read_text()
    assert program.message in result["failure"]["message"], repro
    assert all(text in repro for text in program.keeps), repro
    assert result.get("simulated_gpu") == simulated
    return result, done.stderr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--simulate-gpu")
    parser.add_argument("--keep", type=Path, help="keep each run in this folder")
    arguments, failed = parser.parse_args(), False
    for name in arguments.names:
        if arguments.simulate_gpu and "--accuracy" in PROGRAMS[name].options:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            start, folder = time.monotonic(), (arguments.keep or Path(scratch)) / name
            folder.mkdir(parents=True)
            try:
                said = minify(name, folder, arguments.simulate_gpu)[1].splitlines()[-1]
            except AssertionError as error:
                said, failed = f"FAILED\n{error}", True
        print(f"{name}, {time.monotonic() - start:.0f} s: {said}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
