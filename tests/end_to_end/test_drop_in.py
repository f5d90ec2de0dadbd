"""PyTorch's own files, flags and variables. Each file is written by the installed PyTorch as the test runs."""

import shutil
import sys

import pytest

MODEL = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        return torch.relu(self.linear(x).cos() + 1).sin() * 2
"""
PLANT = 'import torch._inductor.config\ntorch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "{}"\n'
AOT_INDUCTOR = "torch._inductor.aoti_compile_and_package(torch.export.export(Model(), (torch.randn(3, 4),)))\n"


def written_by_pytorch(user, script, name, **variables):
    """Moves what PyTorch wrote, as if it had been sent to someone, and returns the file."""
    assert user.python(user.write(MODEL + script), **variables).returncode == 1
    shutil.move(user.folder / "torch_compile_debug", user.folder / "sent")
    return next((user.folder / "sent").rglob(name))


def minified(user, *words):
    done = user.matchstick(*words, "--out", "out", "--jobs", "1")
    assert done.returncode == 0, done.stderr
    return user.result()


def test_an_after_dynamo_launcher_with_its_flags(user):
    script = 'torch.compile(Model(), backend="relu_compile_error_TESTING_ONLY")(torch.randn(3, 4))'
    launcher = written_by_pytorch(user, script, "minifier_launcher.py", TORCHDYNAMO_REPRO_AFTER="dynamo")
    assert not (user.folder / "matchstick_debug").exists()
    result = minified(user, "minify", launcher, "--no-isolate", "--only-fwd", "--check-str", "ReluCompileError")
    assert (result["failure"]["type"], result["ops"]["after"]) == ("ReluCompileError", 1)
    assert "run_repro" not in result["repro"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("minifier_launcher.py", {"TORCHDYNAMO_REPRO_AFTER": "aot"}),
        ("fx_graph_runnable.py", {"TORCH_COMPILE_DEBUG": "1"}),
    ],
)
def test_an_after_aot_file(user, name, variables):
    script = PLANT.format("compile_error") + "torch.compile(Model(), dynamic=True)(torch.randn(3, 4))"
    result = minified(user, "minify", written_by_pytorch(user, script, name, **variables))
    assert (result["failure"]["type"], result["ops"]["after"]) == ("CppCompileError", 1)
    assert "torch.compile(forward)" in result["code"]


@pytest.mark.slow
def test_bisecting_a_repro_of_pytorchs(user):
    script = PLANT.format("compile_error") + "torch.compile(Model())(torch.randn(3, 4))"
    assert user.python(
        user.write(MODEL + script), TORCHDYNAMO_REPRO_AFTER="aot", TORCHDYNAMO_REPRO_LEVEL="1"
    ).returncode
    assert minified(user, "bisect", "repro.py")["culprits"]


@pytest.mark.slow
def test_a_wrong_result_that_needs_the_saved_inputs(user):
    script = PLANT.format("accuracy") + (
        "torch.compile(lambda x: torch.where(x == 1234.5, x.relu(), x).cos())(torch.full((4,), 1234.5))"
    )
    variables = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": "4"}
    launcher = written_by_pytorch(user, script, "minifier_launcher.py", **variables)
    assert user.matchstick("minify", launcher, "--no-save-dir").returncode == 3
    assert minified(user, "minify", launcher.parent)["failure"]["kind"] == "accuracy"


@pytest.mark.slow
def test_an_aot_inductor_launcher(user):
    script = PLANT.format("compile_error") + "torch._inductor.config.aot_inductor.dump_aoti_minifier = True\n"
    result = minified(user, "minify", written_by_pytorch(user, script + AOT_INDUCTOR, "minifier_launcher.py"))
    assert (result["failure"]["type"], result["ops"]["after"]) == ("CppCompileError", 1)


@pytest.mark.slow
@pytest.mark.usefixtures("corpus")
def test_an_archive_with_a_real_bug(user):
    script = """
class Exponents(Model):
    def forward(self, x, bias):
        return torch.frexp(super().forward(x).double())[1] + bias

inputs = (torch.randn(64, 4), torch.ones(64, 4, dtype=torch.int32))
torch.export.save(torch.export.export(Exponents(), inputs), "model.pt2")
"""
    assert user.python(user.write(MODEL + script)).returncode == 0
    result = minified(user, "minify", "model.pt2")
    assert (result["failure"]["type"], result["ops"]["after"]) == ("CppCompileError", 2)

    (user.folder / "cut.pt2").write_bytes((user.folder / "model.pt2").read_bytes()[:500])
    refused = user.matchstick("minify", "cut.pt2")
    assert refused.returncode == 2
    assert "cannot load" in refused.stderr


@pytest.mark.slow
def test_a_failure_that_only_aot_inductor_has(user):
    script = user.write(
        MODEL
        + """
def no_cosine(graph):
    if torch._inductor.virtualized.V.aot_compilation is True and "cos" in str(graph):
        raise ValueError("no cosine ahead of time")

import torch._inductor.config
torch._inductor.config.post_grad_custom_post_pass = no_cosine
"""
        + AOT_INDUCTOR
    )
    result = user.minify(script)
    assert (result["failure"]["type"], result["ops"]["after"]) == ("ValueError", 1)
    assert "aoti_compile_and_package" in result["code"]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.slow
def test_a_failure_of_export(user, strict):
    script = user.write(f"""
        from torch.export import export

        class Gate(torch.nn.Module):
            def forward(self, x):
                y = x.cos() * 2
                if y.sum() > 0:
                    y = y + 1
                return y.exp()

        export(torch.nn.Sequential(torch.nn.Linear(4, 4), Gate()), (torch.randn(3, 4),), strict={strict})
    """)
    result = user.minify(script)
    assert "torch.export.export" in result["code"]
    assert result["ops"]["after"] <= 3
    assert "Linear" not in result["code"]


def test_pytorchs_variables_under_run_and_its_flags_on_our_launcher(user):
    variables = {
        "TORCHDYNAMO_REPRO_AFTER": "dynamo",
        "TORCHDYNAMO_REPRO_LEVEL": "3",
        "TORCH_COMPILE_DEBUG_DIR": "debug",
    }
    healthy = user.write('torch.compile(lambda x: x.cos(), backend="eager")(torch.ones(2))', "healthy.py")
    done = user.matchstick("run", "--", sys.executable, healthy, **variables)
    assert "wrote 1 launcher" in done.stderr
    (launcher,) = user.launchers()
    assert launcher.is_relative_to(user.folder / "debug/matchstick_debug")

    flags = ["--backend", "no_such", "--autocast", "--tracing-mode", "symbolic", "--no-save-dir", "--isolate"]
    assert "no_such" in user.python(launcher, "run", *flags).stderr
    replayed = launcher.with_name("unreduced.py").read_text()
    assert 'backend="no_such", dynamic=True' in replayed
    assert "with torch.autocast" in replayed


def test_a_hook_that_has_moved_is_named(user):
    script = user.write("""
        import torch._dynamo.output_graph

        graph = torch._dynamo.output_graph.OutputGraph
        graph.call_user_compiler = graph.call_user_compiler.__wrapped__
        torch.compile(lambda x: x.cos(), backend="eager")(torch.ones(2))
    """)
    assert "the hook on its compiling was never called" in user.run(script, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "spoil"),
    [
        ("TORCHDYNAMO_REPRO_FORWARD_ONLY", "(values + (x - x.detach()), signs)"),
        ("TORCHDYNAMO_REPRO_IGNORE_NON_FP", "(values, signs + 5)"),
    ],
)
def test_a_variable_of_pytorchs_leaves_a_part_unchecked(user, variable, spoil):
    script = user.write(f"""
        def sloppy(graph, inputs):
            def run(x):
                values, signs = graph(x)
                return {spoil}

            return run

        x = torch.randn(6, requires_grad=True)
        torch.compile(lambda x: (x.cos(), torch.ones_like(x, dtype=torch.int64)), backend=sloppy)(x)[0].sum().backward()
    """)
    words = ["run", "--accuracy", "--jobs", "1", "--budget", "1", "--", sys.executable, script]
    assert user.matchstick(*words, **{variable: "1"}).returncode == 3
    assert user.matchstick(*words).returncode == 0
