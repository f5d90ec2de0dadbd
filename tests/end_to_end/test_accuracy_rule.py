"""The comparison with eager, in this process."""

import math

import pytest
import torch
from matchstick.accuracy.results import Findings, compare, compare_aliasing

KEY = ("outputs", 0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.complex64])
@pytest.mark.parametrize("garbage", [math.nan, math.inf, 0.0, 1.0])
@pytest.mark.parametrize("uninitialised", [True, False])
def test_uninitialised_memory_is_excused_whatever_it_held(dtype, garbage, uninitialised):
    eager = {KEY: torch.full((4,), garbage, dtype=dtype)}

    def rerun(variant):
        with variant:
            made = torch.empty(4, dtype=dtype) if uninitialised else None
        # An allocator may hand out the same block each time.
        return {KEY: made} if uninitialised and hasattr(variant, "seed") else eager

    findings = Findings()
    compare({KEY: torch.full((4,), 1000.0, dtype=dtype)}, eager, rerun, findings)
    assert bool(findings.divergences) != uninitialised


@pytest.mark.parametrize("compiled", [torch.ones(2, 1), torch.ones(2, dtype=torch.float64), torch.ones(())])
def test_another_dtype_or_shape_is_a_wrong_result(compiled):
    findings = Findings()
    compare({KEY: compiled}, {KEY: torch.ones(2)}, None, findings)
    [divergence] = findings.divergences
    assert divergence["detail"].endswith("where eager has torch.float32 [2]")
    assert divergence["severity"] == 1e6


@pytest.mark.parametrize(("error", "gross"), [(0.005, False), (0.5, True)])
def test_only_a_large_error_is_gross(error, gross):
    findings, eager = Findings(), {KEY: torch.ones(2)}
    compare({KEY: eager[KEY] + error}, eager, lambda _variant: eager, findings)
    assert findings.gross == gross


def test_memory_must_be_shared_as_in_eager():
    x, findings = torch.ones(2), Findings()
    shared, apart = ({("inputs", 0): x, KEY: output} for output in (x[:], x.clone()))
    for compiled, eager in ((shared, shared), (apart, apart), (shared, apart), (apart, shared)):
        compare_aliasing(compiled, eager, findings)
    assert [(divergence["aspect"], divergence["detail"]) for divergence in findings.divergences] == [
        ("aliasing", "output 0 shares memory with argument 0, unlike in eager"),
        ("aliasing", "output 0 does not share memory with argument 0, unlike in eager"),
    ]
