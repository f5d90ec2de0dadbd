"""Naming the stage, the pass and the commit at fault."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import pytest
from conftest import MATCHSTICK

# Neither pass is wrong for the graphs that the program makes, but the second cannot take what the first makes of them.
PAIR = """
def to_cosh(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sinh.default):
        node.target = torch.ops.aten.cosh.default

def reject_cosh(graph):
    assert not graph.find_nodes(op="call_function", target=torch.ops.aten.cosh.default), "cosh is not supported"

torch._inductor.config.post_grad_custom_pre_pass = to_cosh
torch._inductor.config.post_grad_custom_post_pass = reject_cosh
torch.compile(lambda x: x.sinh())(torch.ones(1))
"""

GATED = """
import sys

def gate(name, use):
    gates = sys.modules.get("matchstick.gates")
    return gates is None or gates.is_on(name, use)

def mine(graph, inputs):
    for node in graph.graph.nodes:
        if node.op == "call_method" and gate("mine:fast_math", node.name) and node.target == "sinh":
            node.target = "cosh"
    graph.recompile()
    return graph.forward

def activation(x):
    return x.cos().sinh().exp()

torch.compile(activation, backend=mine)(torch.randn(4))
"""


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended, or is not ours to read.
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(process)
    return found


@pytest.mark.slow
def test_a_pair_of_the_users_passes_and_a_kill_in_mid_run(user, monkeypatch):
    script = user.write("import torch._inductor.config\n" + PAIR)
    cache = user.folder / "cache"
    (cache / "fxgraph").mkdir(parents=True)
    (cache / "fxgraph/entry").write_text("the user's own")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(cache))
    before = files_in(cache)

    command = [MATCHSTICK, "bisect", script, "--out", "out", "--jobs", "1"]
    journal = user.folder / "out/journal.jsonl"
    with subprocess.Popen(command, cwd=user.folder) as engine:
        while engine.poll() is None and not (journal.exists() and '"gates"' in journal.read_text()):
            time.sleep(0.05)
        assert engine.poll() is None
        engine.kill()
    while processes_in(user.folder / "out"):
        time.sleep(0.05)
    assert files_in(cache) == before

    done = user.shell(*command)
    assert done.returncode == 0, done.stderr
    keys = [json.loads(line)["key"] for line in journal.read_text().splitlines()]
    assert len(keys) == len(set(keys))
    result = json.loads((user.folder / "out/result.json").read_text())
    assert [stage["verdict"] for stage in result["bisection"]["ladder"]] == ["passes"] * 4 + ["fails"]
    assert [(culprit["name"], culprit["cause"], culprit["confirmed"]) for culprit in result["culprits"]] == [
        ("custom_pass:reject_cosh", 0, True),
        ("custom_pass:to_cosh", 0, True),
    ]
    assert "aten.sinh" in result["culprits"][1]["before"]
    assert "aten.cosh" in result["culprits"][1]["after"]
    assert result["workaround"]["code"] == "torch._inductor.config.post_grad_custom_post_pass = None"
    assert files_in(cache) == before


@pytest.mark.parametrize(
    ("setting", "body", "culprit"),
    [
        ("cpp.inject_relu_bug_TESTING_ONLY = 'compile_error'", "x.relu()", "lowering:aten.relu.default"),
        ("_post_fusion_custom_pass = reject_fused", "(x.sin(), x.cos())", "fusion:horizontal"),
    ],
    ids=["lowering", "fusion"],
)
def test_a_decision_of_inductors(user, setting, body, culprit):
    script = user.write(f"""
        import torch._inductor.config

        def reject_fused(nodes):
            assert all(len(node.get_nodes()) == 1 for node in nodes), "fused"
            return nodes

        torch._inductor.config.{setting}
        torch.compile(lambda x: {body})(torch.ones(4))
    """)
    done = user.matchstick("bisect", script, "--out", "out")
    assert done.returncode == 0, done.stderr
    result = json.loads((user.folder / "out/result.json").read_text())
    assert culprit in [found["name"] for found in result["culprits"] if found["confirmed"]]


@pytest.mark.slow
def test_a_backends_own_gate_and_a_workaround_for_the_whole_program(user):
    result = user.minify(user.write(GATED), options=["--accuracy", "--bisect"])
    assert result["bisection"]["stage"] == "its own backend"
    assert [culprit["name"] for culprit in result["culprits"]] == ["mine:fast_math"]
    assert result["workaround"]["checked"] == "the unreduced case"
    assert "turn_off('mine:fast_math')" in result["workaround"]["code"]


def test_git_bisect_run_skips_a_commit_that_fails_in_another_way(user):
    def git(*words):
        done = user.shell("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    git("init", "-q")
    bodies = ["pass", "pass", "raise OSError", "pass", "raise KeyError('sinh')", "raise KeyError('sinh')"]
    for number, body in enumerate(bodies):
        (user.folder / "backend.py").write_text(f"# {number}\ndef build():\n    {body}\n")
        git("add", "backend.py")
        git("commit", "-qm", f"version {number}")
    record = {"format": 1, "failure": {"type": "KeyError", "message": "'sinh'"}}
    (user.folder / "repro.py").write_text(
        "import os\nimport backend\nif not os.environ.get('TORCH_COMPILE_DISABLE'):\n    backend.build()\n"
        f"# matchstick: {json.dumps(record)}\n"
    )
    git("bisect", "start", "HEAD", "HEAD~5")
    environment = ["env", f"PYTHONPATH={user.folder}", "PYTHONDONTWRITEBYTECODE=1"]
    assert "version 4" in git("bisect", "run", *environment, MATCHSTICK, "verify", "--git-bisect", "repro.py")
    assert "git bisect skip" in git("bisect", "log")


def test_bad_versions_are_refused(user):
    script = user.write("")
    for option, complaint in (
        (["--torch", "latest; ls"], "takes versions such as"),
        (["--python", "no-such-python"], "no such program"),
    ):
        done = user.matchstick("bisect", script, *option)
        assert (done.returncode, complaint in done.stderr) == (2, True)
