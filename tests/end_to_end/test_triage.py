import json
from xml.etree import ElementTree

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


def test_a_batch_goes_on_past_bad_input(user):
    (user.folder / "core").write_bytes(b"\x7fELF\0\0")
    (user.folder / "crash.log").write_text("Segmentation fault (core dumped)\n")
    reports = triage(user, "core", "missing", "crash.log", status=2)["reports"]
    assert [(report["status"], len(report["failures"])) for report in reports] == [
        ("binary", 0),
        ("refused", 0),
        ("read", 1),
    ]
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
        assert state == "still fails" or (state == "fixed" and not compiling), checked.stdout
    assert list(states.values()).count("still fails") >= 0.75 * len(states), checked.stdout
