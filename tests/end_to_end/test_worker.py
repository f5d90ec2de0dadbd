"""A worker, spoken to as the engine does."""

import json
import subprocess
import sys

from matchstick.trial.job import OUTCOME


def test_a_trial_that_cannot_save_its_outcome_says_why(tmp_path):
    (tmp_path / "repro.py").write_text("pass\n")
    (tmp_path / f"{OUTCOME}.partial").symlink_to("/dev/full")
    job = {"folder": str(tmp_path), "home": str(tmp_path), "mode": "eager", "seconds": 60, "memory_bytes": 1 << 32}
    job |= dict.fromkeys(("imports_from_home", "relayed", "sample_seconds", "stop_at_build"), False)
    command = [sys.executable, "-m", "matchstick.trial.worker", "fresh", tmp_path / "own", tmp_path / "shared"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        worker.stdout.readline()
        print(json.dumps(job), file=worker.stdin, flush=True)
        outcome = json.loads(worker.stdout.readline())
    assert outcome["ending"] != "finished"
    assert "No space left on device" in outcome["output"]
