"""What a run's folder and its reports must not hold, and what they say of themselves."""

import re
import sys

import pytest

SLOW = pytest.mark.slow

PROGRAM = """
import argparse, os

parser = argparse.ArgumentParser()
parser.add_argument("--api-key")

class Model(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config, self.login = config, parser.parse_args().api_key
        self.history = [os.environ["OTHER"] + " came earlier"]

    def forward(self, batch, notes, password="CANARY-default"):
        hidden = (batch["x"] * self.config["gain"]).cos()
        return {failing}  # Fetched with hf_CANARY0123456789abcdefghij.

config = {{"gain": 3, "login": os.environ["HF_TOKEN"], "wandb_key": os.environ["OTHER"]}}
batch = {{"x": torch.ones(3), "text": [os.environ["OTHER"] + " said"], "raw": os.environ["OTHER"].encode() + b" too"}}
torch.compile(Model(config), {how})(batch, [os.environ["OTHER"] + " noted"])
"""
FAILURES = {
    "graph": {"failing": "hidden.sinh()", "how": "backend=picky"},
    # The tracer's own message quotes these strings.
    "source": {
        "failing": 'print(hidden, self.login, self.config["login"], dict(api_key="CANARY-literal"))',
        "how": 'backend="eager", fullgraph=True',
    },
}
VARIABLES = {"HF_TOKEN": "CANARY-ONE", "OTHER": "CANARY-TWO", "TORCHINDUCTOR_REMOTE": "db://me:CANARY@host/0"}


def run_with_secrets(user, script, *options, **variables):
    program = (sys.executable, script, "--api-key", "CANARY-argument")
    done = user.matchstick("run", "--jobs", "1", "--out", "out", *options, "--", *program, **VARIABLES, **variables)
    assert done.returncode == 0, done.stderr
    files = [file for file in (user.folder / "out").rglob("*") if file.is_file()]
    assert {"case.json", "journal.jsonl", "report.md"} <= {file.name for file in files}
    assert not {file.name: found for file in files if (found := re.findall(b".{0,40}CANARY", file.read_bytes()))}
    return done


@pytest.mark.parametrize(
    ("form", "budget"),
    [
        pytest.param("graph", (), marks=SLOW),
        pytest.param("graph", ("--budget", "1"), marks=SLOW),
        pytest.param("source", (), marks=SLOW),
        pytest.param("source", ("--budget", "1"), marks=SLOW),
        ("source", ("--budget", "0.01")),
    ],
)
def test_nothing_private_reaches_a_file(user, picky, form, budget):
    script = user.write(picky + PROGRAM.format(**FAILURES[form]))
    done = run_with_secrets(user, script, *budget, HOME=str(user.folder))
    assert (user.result()["form"] == "source") == (form == "source")
    assert re.search(r"the repro holds .*\d+ lines? of source", done.stderr)
    for name in ("report.md", "report.html"):
        report = (user.folder / "out" / name).read_text()
        assert "~/train.py" in report or form == "graph"
        assert str(user.folder) not in report
        assert "C++ compiler" in report
        assert "CPU instruction set" in report


@SLOW
def test_a_whole_script_keeps_neither_its_arguments_nor_its_literals(user):
    script = user.write("""
        import os

        def stale(graph, inputs):
            def run(*args):
                if os.environ.get("PHASE") == "late":
                    raise LookupError("no access with " + os.environ["HF_TOKEN"])
                return graph(*args)

            return run

        WANDB_API_KEY = "CANARY-literal"
        step = torch.compile(lambda x: x.cos(), backend=stale)
        step(torch.ones(2))
        os.environ["PHASE"] = "late"
        step(torch.ones(2))
    """)
    run_with_secrets(user, script, "--rerun", "--budget", "1")
    assert user.result()["form"] == "script"
