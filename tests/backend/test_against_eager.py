import model_check
import opinfo
import pytest
import random_graphs
from instruction_sets import INSTRUCTION_SETS
from models import MODELS


@pytest.mark.parametrize(("name", "dynamic"), [*((name, False) for name in MODELS), ("llama", True), ("resnet", True)])
def test_a_model_matches_eager_and_runs_in_kernels(name, dynamic):
    lowered, left = model_check.check(name, dynamic)
    assert lowered > 30
    assert left == []


def test_opinfo_samples():
    counts, wrong = opinfo.sweep(dtypes="float32", samples=1)
    assert wrong == []
    assert counts["ops"] > 150
    assert counts["right"] > 20 * counts["falls back"]


@pytest.mark.parametrize("capability", INSTRUCTION_SETS)
def test_random_programs_on_each_instruction_set(capability, monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", capability)
    for seed in range(len(capability) * 100, len(capability) * 100 + 8):
        random_graphs.check(seed, dynamo=seed % 8 == 0)
