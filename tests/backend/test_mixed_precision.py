"""Narrow floats: where PyTorch's fake kernels and its real ones disagree, and where eager has rules of its own."""

import copy

import model_check
import module_samples
import pytest
import torch
from comparing import assert_as_accurate, assert_same
from matchstick import gates
from models import MODELS
from torch import nn

NORMS = [nn.BatchNorm2d(8), nn.LayerNorm(6), nn.GroupNorm(2, 8), nn.InstanceNorm2d(8, affine=True)]
NORM_OPS = ["native_layer_norm", "native_group_norm", "_native_batch_norm_legit_functional", "native_batch_norm"]


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def outputs_and_gradients(model, run, x, autocast):
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        result = run(x.to(model[0].weight.dtype))
    weights = torch.arange(result.numel()).view(result.shape).cos().to(result.dtype)
    return [result, *torch.autograd.grad(result, list(model.parameters()), weights)]


@pytest.mark.parametrize("precision", ["autocast", "bfloat16"])
@pytest.mark.parametrize("falling_back", [(), ("",), ("", "_backward")], ids=["lowered", "forward", "both"])
def test_norms_after_a_convolution(precision, falling_back, monkeypatch):
    off = {f"matchstick:decomposition:{op}{suffix}.default" for op in NORM_OPS for suffix in falling_back}
    monkeypatch.setattr(
        gates, "_off", off | {"matchstick:decomposition:_native_batch_norm_legit.no_stats"} if off else off
    )
    precise = nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), *copy.deepcopy(NORMS))
    model = copy.deepcopy(precise).to(torch.bfloat16 if precision == "bfloat16" else torch.float32)
    x = torch.randn(4, 3, 8, 8)
    ours, eager = (
        outputs_and_gradients(model, run, x, precision == "autocast")
        for run in (torch.compile(model, backend="matchstick", options={"verify": True}), model)
    )
    assert_as_accurate(ours, eager, outputs_and_gradients(precise, precise, x, autocast=False))


QUICK = [("convnext", "autocast")]
OTHERS = [
    (name, precision) for name in MODELS for precision in ("autocast", "bfloat16") if (name, precision) not in QUICK
]


@pytest.mark.parametrize(
    ("name", "precision"), [*QUICK, *(pytest.param(*each, marks=pytest.mark.slow) for each in OTHERS)]
)
def test_a_model_is_as_accurate_as_eager(name, precision):
    assert model_check.check(name, precision=precision)[1] == []


@pytest.mark.slow
@pytest.mark.parametrize("autocast", [False, True])
def test_every_module_of_pytorchs_own_list(autocast):
    counts, wrong = module_samples.sweep(samples=1, autocast=autocast)
    assert wrong == []
    assert counts["right"] > 100


def test_corners_of_eager():
    def program(image, large, infinite):
        return image.roll(1, -1), torch.stack([image, image + 1]), large.var(), infinite**0.5

    image = torch.randn(2, 5, 3, 19).to(memory_format=torch.channels_last)
    args = image, torch.tensor([1e19, -1e19] * 20), torch.full((2,), -torch.inf).half()
    assert_same(torch.compile(program, backend="matchstick")(*args), program(*args))
    with pytest.raises(RuntimeError, match="without overflow"):
        torch.compile(lambda x: x.masked_fill(x > 0, -1e9), backend="matchstick")(torch.ones(2).half())
