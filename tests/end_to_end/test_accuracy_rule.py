"""The comparison with eager, in this process."""

import math

import pytest
import torch
from matchstick.accuracy.results import Findings, compare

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
