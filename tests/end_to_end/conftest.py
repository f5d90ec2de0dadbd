import importlib.metadata
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[2] / "corpus"
MATCHSTICK = Path(sys.executable).with_name("matchstick")
LIMIT_SECONDS = 900


class User:
    """Works in an empty folder, with the installed package."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, text, name="train.py"):
        (self.folder / name).write_text("import torch\n" + textwrap.dedent(text))
        return name

    def shell(self, *command, **variables):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=LIMIT_SECONDS,
        )

    def python(self, *arguments, **variables):
        return self.shell(sys.executable, *arguments, **variables)

    def matchstick(self, *arguments, **variables):
        return self.shell(MATCHSTICK, *arguments, **variables)

    def run(self, *arguments, options=(), status=0):
        done = self.matchstick("run", "--jobs", "1", "--out", "out", *options, "--", sys.executable, *arguments)
        assert done.returncode == status, done.stderr
        return done

    def minify(self, *arguments, options=()):
        """The verified result, with the repro's text and its code without comments."""
        self.run(*arguments, options=options)
        return self.result()

    def result(self, folder="out"):
        result = json.loads((self.folder / folder / "result.json").read_text())
        assert result["status"] == "verified"
        repro = (self.folder / folder / "repro.py").read_text()
        code = "\n".join(line for line in repro.splitlines() if line.strip() and not line.strip().startswith("#"))
        return result | {"repro": repro, "code": code}

    def launchers(self):
        return sorted(self.folder.rglob("minifier_launcher.py"))


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def corpus():
    if not importlib.metadata.version("torch").startswith("2.14."):
        pytest.skip("the bugs of the corpus are those of torch 2.14")
    return CORPUS


@pytest.fixture
def picky():
    """The source of a backend that cannot compile `sinh`. It needs no C++ compiler, so its trials are fast."""
    return textwrap.dedent("""
        def picky(graph, inputs):
            if any(node.target in ("sinh", torch.sinh) for part in graph.modules() for node in part.graph.nodes):
                raise NotImplementedError("no lowering for sinh")
            return graph.forward
    """)
