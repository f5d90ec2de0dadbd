"""Failures before any graph exists."""

import pytest

SLOW = pytest.mark.slow

BRANCHES = """
def clip(x, limit):
    y = x.exp()
    if y.max() > limit:
        y = y / 2
    return y
"""


@pytest.mark.parametrize(
    ("program", "options", "kind", "message", "remark"),
    [
        ("gather_into_symbolic_out", [], "error", "symbolic sizes", "needs: dynamic=True"),
        pytest.param(
            "static_method_crash_is_swallowed", ["--suppressed"], "error", "KeyError", "a bug in the tracer", marks=SLOW
        ),
        pytest.param(
            "mask_membership_breaks_graph", [], "error", "Could not guard", "a limit of the tracer", marks=SLOW
        ),
        pytest.param(
            "tracing_runs_out_of_memory", ["--memory-limit", "3G"], "oom", "MemoryError", "Eager peaks at", marks=SLOW
        ),
    ],
)
def test_corpus(user, corpus, program, options, kind, message, remark):
    result = user.minify(corpus / program / "program.py", options=options)
    assert (result["failure"]["kind"], result["failure"]["stage"]) == (kind, "dynamo")
    assert message in "{type}: {message}".format(**result["failure"])
    assert remark in result["repro"]
    assert len(result["code"].splitlines()) <= 14


@pytest.mark.slow
def test_under_pytest_as_a_module(user):
    test = "def test_it():\n    torch.compile(lambda x: clip(x + 1, 2.0), fullgraph=True)(torch.ones(3))\n"
    done = user.run("-m", "pytest", "-q", "-p", "no:cacheprovider", user.write(BRANCHES + test, "test_model.py"))
    assert "Your line is" in done.stderr
    assert "test_model.py:5" in done.stderr
    assert "PyTorch's hint" in done.stderr
    assert "def clip" in user.result()["code"]


@pytest.mark.slow
def test_in_ipython_where_the_source_is_in_no_file(user):
    cell = "import torch\n" + BRANCHES + "torch.compile(clip, fullgraph=True)(torch.ones(3), 2.0)"
    result = user.minify("-m", "IPython", "--ipython-dir", user.folder, "-c", cell)
    assert result["road"] == "the source of clip"


@pytest.mark.slow
def test_a_method_that_was_patched_onto_a_foreign_class(user):
    script = user.write("""
        import logging

        def warning_once(self, message):
            self.debug(message)

        logging.Logger.warning_once = warning_once
        logger = logging.getLogger("model")

        def step(x):
            logger.warning_once("deprecated")
            return x + 1

        torch.compile(step, fullgraph=True)(torch.ones(2))
    """)
    result = user.minify(script)
    assert "Logger" in result["failure"]["message"]
    assert result["road"] == "the source of step"


def test_the_recompile_limit_shows_the_guard_and_two_calls(user):
    script = user.write("""
        class Model(torch.nn.Module):
            def forward(self, x):
                return x.cos() * len(self.phase)

        model = Model()
        compiled = torch.compile(model, backend="eager")
        for step in range(20):
            model.phase = f"step {step}"
            compiled(torch.ones(2))
    """)
    result = user.minify(script, options=["--recompiles"])
    assert result["failure"]["kind"] == "recompiles"
    assert "self.phase" in result["failure"]["message"]
    assert result["code"].count("compiled(") == 2


def test_code_without_source_still_gets_a_report(user):
    script = user.write(f"exec({BRANCHES!r})\ntorch.compile(clip, fullgraph=True)(torch.ones(3), 2.0)")
    user.run(script, status=1)
    report = (user.folder / "out/report.md").read_text()
    assert "<string>:4, in clip" in report
    assert "limit = 2.0" in report
