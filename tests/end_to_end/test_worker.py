"""A worker, spoken to as the engine does."""

import json
import subprocess
import sys
import textwrap

import pytest
from matchstick.trial.job import OUTCOME


def answer(folder, script, start="fresh", role=(), **changes):
    (folder / "repro.py").write_text(textwrap.dedent(script))
    job = {"folder": str(folder), "home": str(folder), "mode": "eager", "seconds": 300, "memory_bytes": 1 << 34}
    job |= {"aspect": "none", "whole_calls": False, "reach": "all"}
    job |= dict.fromkeys(
        ("confined", "dry", "imports_from_home", "relayed", "sample_seconds", "switches", "timing_lock"),
        False,
    )
    command = [sys.executable, "-m", "matchstick.trial.worker", start, folder / "own", folder / "shared", *role]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        worker.stdout.readline()
        print(json.dumps(job | changes), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())


def test_a_trial_that_cannot_save_its_outcome_says_why(tmp_path):
    (tmp_path / f"{OUTCOME}.partial").symlink_to("/dev/full")
    outcome = answer(tmp_path, "pass")
    assert outcome["ending"] != "finished"
    assert "No space left on device" in outcome["output"]


def test_only_a_job_that_the_worker_cuts_short_has_timed_out(tmp_path):
    script = "import faulthandler, time; faulthandler.dump_traceback_later({}, exit=True); time.sleep(30)"
    outcome = answer(tmp_path, script.format(0.2))
    assert (outcome["ending"], outcome["code"], outcome["measurements"]) == ("exited", 1, {"watchdog": 1})
    outcome = answer(tmp_path, script.format(20), seconds=0.5)
    assert outcome["ending"] == "timed out"
    assert "measurements" not in outcome


def test_an_eager_job_notes_the_scripts_compile_options(tmp_path):
    script = """
        import torch

        def picky(graph, inputs): ...

        @torch.compile(backend="eager", dynamic=True, mode="default")
        def double(x):
            return x * 2

        torch.nn.ReLU().compile(dynamic=False, mode=None)
        assert torch.compile(model=double, backend=picky)(3) == 6
        torch.cond(torch.tensor(True), torch.sin, torch.cos, (torch.ones(2),))
        torch.compile(double, name="twice")
    """
    outcome = answer(tmp_path, script, start="dynamo")
    assert outcome["ending"] == "finished", outcome
    options = {option["name"]: option["value"] for option in outcome["options"]}
    assert options == {"backend": {"code": "picky"}, "dynamic": {"code": "False"}, "name": "twice"}


def test_importing_ahead_names_the_configs_that_it_read(tmp_path):
    script = """
        import os
        from torch.utils._config_module import ConfigModule
        os._exit(3 if ConfigModule.__getattr__.__name__ == "__getattr__" else 4)
    """
    outcome = answer(tmp_path, script, role=["compiler"])
    assert outcome["code"] == 3
    assert outcome["read_early"]
    assert all(name.startswith("torch.") for name in outcome["read_early"])
    assert "torch._inductor.config.max_fusion_size" not in outcome["read_early"]


def test_an_exception_has_the_failing_guard_and_the_kernels_timed(tmp_path):
    script = """
        import torch
        from torch._inductor.runtime.benchmarking import benchmarker

        benchmarker.benchmark(torch.sin, (torch.ones(2),), {})
        torch._dynamo.config.recompile_limit = 1
        torch._dynamo.config.fail_on_recompile_limit_hit = True
        pad = torch.compile(lambda x, mode: x + len(mode), backend="eager")
        for mode in ("a", "bb"):
            pad(torch.ones(2), mode)
    """
    outcome = answer(tmp_path, script, mode="compiled")
    assert outcome["exceptions"][0]["type"] == "FailOnRecompileLimitHit"
    assert "the guard that fails" not in outcome["exceptions"][0]["message"]
    assert outcome["measurements"] == {"failing_guard": "mode == 'a'", "kernels_timed": 1}


KERNELS = """
    import torch, torch._inductor.config

    torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = {bug!r}
    torch.compile(lambda x: (x.sin() @ x).relu())(torch.eye(9) * 100)
"""


@pytest.mark.parametrize(
    ("bug", "changes", "ending", "runs"),
    [("compile_error", {"reach": "syntax"}, "raised", False), (None, {"dry": True}, "finished", True)],
    ids=["syntax", "dry"],
)
def test_kernels_that_are_not_built(tmp_path, bug, changes, ending, runs):
    outcome = answer(tmp_path, KERNELS.format(bug=bug), start="inductor", mode="compiled", **changes)
    assert (outcome["ending"], "exceptions" in outcome) == (ending, not runs), outcome
    assert not [each for each in (tmp_path / "own").rglob("*.main.so") if not each.is_symlink()]


def test_a_job_counts_the_threads_that_would_keep_its_script_from_exiting(tmp_path):
    script = """
        import threading, time
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor()
        pool.submit(int).result()
        threading.Thread(target=time.sleep, args=(300,), daemon=True).start()
        threading.Thread(target=time.sleep, args=(300,)).start()
        raise LookupError
    """
    outcome = answer(tmp_path, script)
    assert (outcome["ending"], outcome["measurements"]) == ("raised", {"threads_left": 1})
