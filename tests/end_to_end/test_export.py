"""torch.export and AOTInductor. The wrong results are planted."""

import pytest

MODEL = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        x = self.linear(x).relu()
        {}

model, example = Model(), (torch.randn(6, 4),)
"""


def write(user, line, rest):
    return user.write(MODEL.format(line) + rest)


@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_violated_named_dim(user, strict):
    shapes = '{"x": {0: torch.export.Dim("batch", max=64)}}'
    export = f"torch.export.export(model, example, dynamic_shapes={shapes}, strict={strict})"
    result = user.minify(write(user, "return x.sin() if x.shape[0] < 32 else x", export))
    assert "Constraints violated (batch)" in result["failure"]["message"]
    assert "Dim('batch', max=64)" in result["code"]
    assert "relu" not in result["code"]


def test_a_wrong_decomposition_is_found_and_bisected_to_its_step(user):
    steps = """
program = torch.export.export(model, example)
program = program.run_decompositions({torch.ops.aten.sinh.default: lambda x: x.cosh()})
"""
    result = user.minify(write(user, "return x.sinh() + 1", steps), options=["--accuracy", "--bisect"])
    assert (result["failure"]["kind"], result["ops"]["after"]) == ("accuracy", 1)
    assert result["bisection"]["stage"] == "run_decompositions"


@pytest.mark.slow
def test_an_exported_program_that_differs_from_its_model(user):
    line = "return x * 2 if type(x) is torch.Tensor else x * 3"
    result = user.minify(write(user, line, "torch.export.export(model, example)"), options=["--accuracy"])
    assert result["failure"]["kind"] == "accuracy"
    assert "through_export(" in result["code"]


def test_each_step_of_a_healthy_export_is_compared_and_changes_nothing(user):
    steps = """
model.norm = torch.nn.BatchNorm1d(4)
program = torch.export.export(model, example)
torch.export.save(program := program.run_decompositions(), "model.pt2")
torch.export.load("model.pt2")
assert model.norm.num_batches_tracked == 0
"""
    said = user.run(write(user, "return self.norm(x)", steps), options=["--accuracy"], status=3).stderr
    assert "the program passes" in said
    assert "3 of 3 graphs" in said


@pytest.mark.slow
def test_the_calls_of_a_package_are_compared_only_where_its_source_is_known(user):
    call = 'torch._inductor.aoti_load_package("model.pt2")(torch.randn(6, 4))\n'
    build = 'torch._inductor.aoti_compile_and_package(torch.export.export(model, example), package_path="model.pt2")\n'
    script = write(user, "return x.sin()", build + call)
    assert "2 of 2 graphs" in user.run(script, options=["--accuracy"], status=3).stderr
    said = user.run(user.write("import torch._inductor.codecache\n" + call), options=["--accuracy"], status=4).stderr
    assert "the package model.pt2 was not built by this process" in said
