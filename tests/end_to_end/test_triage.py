import gzip
import json
import textwrap
from xml.etree import ElementTree

import pytest

SCRIPT = """
import os
open("started", "w").write(os.environ.get("MY_TOKEN", ""))
torch.compile(lambda x: x.cos().sinh().exp(), backend=picky)(torch.ones(4))
"""


def triage(user, *arguments, status=0, **variables):
    done = user.matchstick("triage", "--json", *arguments, **variables)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_from_a_report_to_a_known_failure(user, picky):
    script = (user.folder / user.write(picky + SCRIPT)).read_text()
    log = user.python("train.py").stderr
    (user.folder / "started").unlink()
    (user.folder / "issue.md").write_text(f"It fails.\n```python\n{script}```\nwith\n```\n{log}```\n")

    (failure,) = triage(user, "issue.md")["reports"][0]["failures"]
    assert (failure["stage"], failure["type"], failure["known"]) == ("backend", "NotImplementedError", None)
    assert failure["next"] == "matchstick triage --run issue.md"
    assert not list(user.folder.rglob("started"))

    (group,) = triage(user, "issue.md", "--run", "--jobs", "1", "--out", "out", MY_TOKEN="secret")["groups"]
    assert (user.folder / "out/reply_1.md").read_text().startswith("This reproduces on PyTorch")
    assert group["reports"] == ["out/script_1/run", "issue.md"]
    assert (user.folder / "out/script_1/started").read_text() == ""
    assert user.result("out/script_1/run")["ops"]["after"] == 1
    (filed,) = triage(user, "out/script_1/run/report.md")["groups"]
    assert filed["key"] == group["key"]

    assert user.matchstick("corpus", "add", "out/script_1/run", "--name", "no_sinh").returncode == 0
    assert triage(user, "issue.md")["groups"][0]["known"] == "no_sinh"
    checked = user.matchstick("corpus", "check", "--junit", "corpus.xml")
    assert checked.returncode == 0, checked.stderr
    (skipped,) = ElementTree.parse(user.folder / "corpus.xml").iter("skipped")
    assert skipped.get("message") == "still fails"


def test_a_snippet_is_completed_bisected_and_answered(user):
    snippet = textwrap.dedent("""
        def no_sinh(graph):
            if any("sinh" in str(node.target) for node in graph.nodes):
                raise KeyError("no rule for this op")
        torch._inductor.config.post_grad_custom_post_pass = no_sinh
        torch.compile(lambda x: F.relu(x).sinh())(torch.ones(4, device="cuda"))
    """)
    issues = [
        {"number": 1, "title": "Compiling my pass ends in a KeyError", "body": f"```python{snippet}```"},
        {"number": 2, "title": "torch.compile fails", "body": "```\nimport torch, absent\ntorch.compile(abs)\n```"},
    ]
    (user.folder / "issues.json").write_text(json.dumps(issues))

    found = triage(user, "issues.json", "--run", "--cpu", "--jobs", "1", "--out", "out")
    assert [report["reproduction"] for report in found["reports"][:2]] == ["same", "broken"]
    assert found["groups"][0]["reports"] == ["out/script_1/run", "issues.json#1"]
    assert found["groups"][0]["culprits"] == ["custom_pass:no_sinh"]
    reply = (user.folder / "out/reply_1.md").read_text()
    for words in ("moved to the CPU", "import torch.nn.functional as F", "#### Workaround", "`module: inductor`"):
        assert words in reply
    assert "No module named 'absent'" in (user.folder / "out/reply_2.md").read_text()


@pytest.mark.slow
def test_a_snippet_for_a_gpu_is_run_on_the_simulated_one(user, picky):
    snippet = picky + "torch.compile(lambda x: x.cos().sinh(), backend=picky)(torch.ones(4).cuda())"
    (user.folder / "issue.md").write_text(f"```\n{snippet}\n```\n")
    triage(user, "issue.md", "--run", "--jobs", "1", "--out", "out", CUDA_VISIBLE_DEVICES="")
    assert "on a simulated GPU (sm_90)" in (user.folder / "out/reply_1.md").read_text()


def test_one_failure_in_every_form_is_one_group(user, picky):
    user.write(
        picky + "def test_it():\n    torch.compile(lambda x: x.sinh(), backend=picky)(torch.ones(4))", "test_a.py"
    )
    log = user.python("-m", "pytest", "--junitxml", "junit.xml", TORCH_TRACE="trace").stdout
    lines = log.splitlines()
    forms = {
        "clean.log": log.encode(),
        "pod.log": "".join(f"2026-03-01T10:00:00.{n}Z stdout F {line}\n" for n, line in enumerate(lines)).encode(),
        "docker.log": "".join(json.dumps({"log": line + "\n", "stream": "stdout"}) + "\n" for line in lines).encode(),
        "powershell.log.gz": gzip.compress(log.encode("utf-16")),
    }
    for name, content in forms.items():
        (user.folder / name).write_bytes(content)
    (group,) = triage(user, *forms, "junit.xml", "trace")["groups"]
    assert (group["count"], group["type"], group["stage"]) == (6, "NotImplementedError", "backend")


def test_a_batch_goes_on_past_bad_input(user):
    (user.folder / "core").write_bytes(b"\x7fELF\0\0")
    (user.folder / "crash.log").write_text("Segmentation fault (core dumped)\n")
    reports = triage(user, "core", "missing", "crash.log", status=2)["reports"]
    assert [(report["status"], len(report["failures"])) for report in reports] == [
        ("binary", 0),
        ("refused", 0),
        ("read", 1),
    ]
    assert user.matchstick("triage", "core").returncode == 2
    assert user.matchstick("triage", "core", "--html", "crash.log").returncode == 2
    assert (user.folder / "crash.log").read_text().startswith("Segmentation")


def test_the_shipped_corpus_knows_its_own_repros_and_reports(user, corpus):
    files = sorted([*corpus.glob("*/repro.py"), *corpus.glob("*/report.txt")])
    assert files
    for path, report in zip(files, triage(user, *files)["reports"], strict=True):
        assert [failure["known"] for failure in report["failures"]] == [path.parent.name], path


def test_the_shipped_corpus_replays(user, corpus):
    checked = user.matchstick("corpus", "check", "--junit", "corpus.xml")
    cases = ElementTree.parse(user.folder / "corpus.xml").iter("testcase")
    states = {case.get("name"): case[0].get("message") if len(case) else "fixed" for case in cases}
    assert set(states) == {entry.parent.name for entry in corpus.glob("*/entry.json")}
    # A bug in generated code may not show on a processor with other vector instructions. One in the compiler must.
    for name, state in states.items():
        compiling = json.loads((corpus / name / "entry.json").read_text())["failure"].get("compiling")
        assert state in ("still fails", "needs a GPU") or (state == "fixed" and not compiling), checked.stdout
    assert list(states.values()).count("still fails") >= 0.75 * len(states), checked.stdout
