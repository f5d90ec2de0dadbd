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


def test_reductions_are_picked_by_name(user, picky):
    assert "\nsingles " in user.matchstick("--list-reductions").stdout
    script = user.write(picky + "torch.compile(lambda x: x.cos().sinh().exp(), backend=picky)(torch.ones(4, 5))")
    assert "no reduction 'single'" in user.run(script, options=["--reductions", "single"], status=2).stderr
    result = user.minify(script, options=["--reductions", "singles,sizes", "--skip-reductions", "sizes"])
    assert (result["ops"]["after"], result["minimal"]) == (1, True)
    assert "4, 5" in result["code"] or "[[" in result["code"]


def test_a_repro_sets_the_variable_that_it_needs_and_verify_lends_it_none(user, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CPP_DYNAMIC_THREADS", "1")
    script = user.write("""
        def threaded(graph, inputs):
            import os

            assert "TORCHINDUCTOR_CPP_DYNAMIC_THREADS" not in os.environ, "no dynamic threads"
            return graph.forward

        torch.compile(lambda x: x.cos(), backend=threaded)(torch.ones(1))
    """)
    repro = user.minify(script, options=["--budget", "0.01"])["repro"]
    setting = 'os.environ["TORCHINDUCTOR_CPP_DYNAMIC_THREADS"] = "1"'
    assert setting in repro
    (user.folder / "without.py").write_text(repro.replace(setting, ""))
    done = user.matchstick("verify", "without.py")
    assert done.returncode == 1
    assert "does not get your shell's" in done.stderr
    assert "without.py passes" in done.stderr


def test_a_folder_with_spaces_and_quotes(user):
    user.folder /= "Zoë's Project"
    user.folder.mkdir()
    script = user.write("""
        import torch._inductor.config

        def sloppy(graph):
            for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sinh.default):
                node.target = torch.ops.aten.cosh.default

        torch._inductor.config.post_grad_custom_post_pass = sloppy
        torch.compile(lambda x: x.sinh())(torch.zeros(4))
    """)
    assert user.minify(script, options=["--accuracy", "--budget", "0.01"])["failure"]["kind"] == "accuracy"
    assert not (user.folder / "out/scratch").is_symlink()
