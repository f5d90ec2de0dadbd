"""REPRO_AFTER: what a watched program leaves, and what it must not notice."""

import re
import shutil
import signal

import pytest

HEALTHY = """
model = torch.compile(lambda x: x.sin().sum(), backend="aot_eager")
x = torch.ones(3, requires_grad=True)
model(x).backward()
print(x.grad)
"""


@pytest.mark.parametrize("stage", [pytest.param("dynamo", marks=pytest.mark.slow), "aot"])
def test_two_steps_on_a_real_bug(user, corpus, stage):
    failed = user.python(corpus / "convolution_of_measured_length/program.py", REPRO_AFTER=stage)
    assert failed.returncode == 1
    launcher = re.search(r"^    python (\S+minifier_launcher.py)$", failed.stderr, re.MULTILINE)[1]

    minified = user.python(launcher, "--jobs", "1")
    assert minified.returncode == 0, minified.stderr
    result = user.result(user.launchers()[0].parent)
    assert result["failure"]["type"] == "GuardOnDataDependentSymNode"
    assert result["failure"]["stage"] == "inductor"
    assert result["ops"]["after"] <= 3 < result["ops"]["before"]
    assert ("torch.ops.aten.convolution" if stage == "aot" else "conv1d") in result["code"]


def test_nothing_is_imported_without_the_variable(user):
    probe = "import sys; print(sorted(name for name in sys.modules if name.startswith(('matchstick', 'torch'))))"
    assert user.python("-c", probe).stdout == "[]\n"
    hook = ["matchstick", "matchstick.hook", "matchstick.internals", "matchstick.internals.imports"]
    assert user.python("-c", probe, REPRO_AFTER="auto").stdout == str(hook) + "\n"


@pytest.mark.parametrize("level", [pytest.param("2", marks=pytest.mark.slow), "4"])
def test_a_healthy_program_notices_nothing_and_leaves_nothing(user, level):
    done = user.python(user.write(HEALTHY), REPRO_AFTER="auto", REPRO_LEVEL=level)
    assert (done.returncode, done.stdout) == (0, "tensor([0.5403, 0.5403, 0.5403])\n")
    assert "1 of 1 backward" in done.stderr if level == "4" else "matchstick" not in done.stderr
    assert [path.name for path in user.folder.iterdir()] == ["train.py"]


def test_level_three_leaves_a_launcher_for_every_graph(user):
    script = user.write('torch.compile(lambda x: (x.sin(), print(), x.cos()), backend="eager")(torch.ones(2))')
    assert user.python(script, REPRO_AFTER="dynamo", REPRO_LEVEL="3").returncode == 0
    assert len(user.launchers()) == 2
    minified = user.python(user.launchers()[0], "--jobs", "1")
    assert minified.returncode == 3
    assert "does not fail" in minified.stderr


@pytest.mark.slow
def test_the_traceback_is_the_programs_own_and_level_one_is_unreduced(user, picky):
    script = user.write(picky + "torch.compile(lambda x: x.cos().sinh().exp(), backend=picky)(torch.ones(2))")
    plain = user.python(script)
    watched = user.python(script, REPRO_AFTER="auto", REPRO_LEVEL="1")
    assert watched.returncode == plain.returncode == 1
    assert watched.stderr.startswith(plain.stderr)
    assert user.result(user.launchers()[0].parent)["ops"]["after"] == 3


def test_a_segfault_on_a_later_call_keeps_that_calls_values(user):
    script = user.write("""
        import ctypes

        def fragile(graph, inputs):
            def run(x):
                if x.max() == 7:
                    ctypes.string_at(0)
                return graph(x)
            return run

        step = torch.compile(lambda x: x.cos() + 1, backend=fragile)
        for number in range(9):
            step(torch.full((4,), float(number)))
    """)
    crashed = user.python(script, REPRO_AFTER="auto")
    assert crashed.returncode == -signal.SIGSEGV
    assert "To minify it" in crashed.stderr
    assert user.python(user.launchers()[0], "run").returncode == 128 + signal.SIGSEGV


def test_an_unwritable_folder_does_not_stop_the_program(user):
    (user.folder / "matchstick_debug").write_text("in the way")
    done = user.python(user.write(HEALTHY), REPRO_AFTER="auto")
    assert done.returncode == 0
    assert done.stderr.count("matchstick: cannot write") == 1


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there may be a GPU")
@pytest.mark.slow
def test_a_case_from_a_gpu_says_so_and_can_be_tried_on_the_cpu(user, picky):
    user.write(picky + "torch.compile(lambda x: x.relu().sinh(), backend=picky)(torch.ones(3))")
    user.python("train.py", REPRO_AFTER="auto")
    folder = user.launchers()[0].parent
    capture = folder / "case.json"
    assert '"size":3' in capture.read_text()
    capture.write_text(capture.read_text().replace('"size":3', '"device":"cuda:0","size":3'))
    done = user.matchstick("minify", folder, "--jobs", "1")
    assert done.returncode == 1
    assert "needs a GPU that this machine lacks" in done.stderr
    assert user.matchstick("minify", folder, "--jobs", "1", "--cpu").returncode == 0
    assert "It does not need a GPU." in user.result(folder)["repro"]
