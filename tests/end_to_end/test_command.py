"""Exit statuses, messages, resuming and verifying."""

import json
import shutil

import pytest


def test_usage(user):
    assert user.matchstick("--version").stdout.startswith("matchstick 0.")
    assert "matchstick verify" in user.matchstick("--help").stdout
    for words in ([], ["frobnicate"], ["minify"], ["minify", "nowhere"], ["verify", "no.py"], ["run", "--", "no-such"]):
        done = user.matchstick(*words)
        assert done.returncode == 2
        assert done.stderr.count("\n") == 1


def test_a_script_that_fails_before_it_compiles(user):
    assert "before it compiles anything" in user.run("-c", "1 / 0", status=3).stderr
    assert not list(user.folder.iterdir())


@pytest.mark.parametrize("body", ["x @ x", "x[x.long() + 9]"], ids=["while tracing", "at run time"])
def test_a_script_that_fails_uncompiled_too(user, body):
    script = user.write(f'torch.compile(lambda x: {body}, backend="eager")(torch.ones(2, 3))')
    assert "fails uncompiled too" in user.run(script, status=3).stderr


def test_budget_resume_and_verify(user, picky):
    script = user.write(
        picky
        + "def model(x):\n"
        + "    for _ in range(6):\n"
        + "        x = x.cos() * 2\n"
        + "    return x.sinh().exp()\n"
        + "torch.compile(model, backend=picky)(torch.randn(4, 5))\n"
    )
    assert "budget is spent" in user.run(script, options=["--budget", "0.01"]).stderr
    assert not user.result()["finished"]
    assert "never overwritten" in user.run(script, status=2).stderr

    assert "resuming" in user.matchstick("minify", "out", "--jobs", "1").stderr
    result = user.result()
    assert (result["ops"]["before"], result["ops"]["after"], result["finished"]) == (14, 1, True)
    assert result["failure"]["stage"] == "backend"
    assert "includes picky" in result["repro"]

    def git_bisect(text):
        (user.folder / "copy.py").write_bytes(text.encode())
        return user.matchstick("verify", "--git-bisect", "copy.py").returncode

    assert git_bisect("\ufeff" + result["repro"].replace("\n", "\r\n")) == 1
    assert git_bisect(result["repro"].replace(".sinh()", ".cosh()")) == 0
    assert git_bisect(result["repro"].replace("raise NotImplementedError", "raise OSError")) == 125

    shutil.copytree(user.folder / "out", user.folder / "newer")
    case = user.folder / "newer/case.json"
    case.write_text(json.dumps(json.loads(case.read_text()) | {"format": 99}))
    refused = user.python("newer/minifier_launcher.py")
    assert refused.returncode == 2
    assert "has format 99" in refused.stderr
