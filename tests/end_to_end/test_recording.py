"""What is written down of values, configs and the environment, in this process."""

import math

import pytest
import torch
from matchstick.extract.extractor import Extractor
from matchstick.extract.literals import constant_code, tensor_code
from matchstick.internals import gating
from matchstick.record.surroundings import current_environment, current_settings


@pytest.mark.parametrize("special", [-math.inf, math.inf, math.nan])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_small_tensor_keeps_values_that_are_not_finite(special, dtype, rank):
    tensor = torch.tensor([[0.5, special], [special, 2]] if rank else special, dtype=dtype)
    torch.testing.assert_close(eval(tensor_code(tensor), {"torch": torch}), tensor, rtol=0, atol=0, equal_nan=True)


def test_a_complex_constant_keeps_parts_that_are_not_finite():
    assert eval(constant_code(complex(1, -math.inf)), {}) == complex(1, -math.inf)


@pytest.mark.parametrize(
    "flag", ["epilogue_fusion", "prologue_fusion", "skip_fwd_side_effects_in_bwd_under_checkpoint"]
)
def test_part_of_a_word_does_not_hide_a_flag_from_bisection(flag):
    assert not gating.WATCHING_FLAG.search(flag)


@pytest.mark.parametrize(
    "flag", ["size_asserts", "log_compilation_metrics", "worker_suppress_logging", "trace.fx_graph", "guard_nn_modules"]
)
def test_flags_that_only_watch_stay_out_of_bisection(flag):
    assert gating.WATCHING_FLAG.search(flag)


def test_a_flag_that_only_mentions_a_cautious_one_is_not_cautious():
    assert gating.CAUTIOUS_FLAG.search("fallback_random")
    assert not gating.CAUTIOUS_FLAG.search("test_configs.graphsafe_rng_func_ignores_fallback_random")


def settings_under(**changes):
    with torch._dynamo.config.patch(changes):
        return "\n".join(current_settings(Extractor()))


def test_configs_that_change_how_logging_is_traced_are_recorded():
    assert "logging" not in settings_under()
    settings = settings_under(reorderable_logging_functions={print}, log_graph_in_out_metadata=True)
    assert "torch._dynamo.config.reorderable_logging_functions = set([print])" in settings
    assert "log_graph" not in settings


def test_the_switch_that_makes_the_recompile_limit_raise_is_not_recorded():
    assert "limit_hit" not in settings_under(fail_on_recompile_limit_hit=True)


def test_the_variables_that_change_a_compile_are_recorded(monkeypatch):
    kept = {"TORCHINDUCTOR_CPP_DYNAMIC_THREADS", "TORCHINDUCTOR_MAX_AUTOTUNE"}
    dropped = {"TORCHINDUCTOR_COMPILE_THREADS", "TORCHINDUCTOR_CACHE_DIR", "TRITON_TOKEN", "EDITOR"}
    for name in kept | dropped:
        monkeypatch.setenv(name, "1")
    assert current_environment().keys() & (kept | dropped) == kept


def test_a_tensor_class_with_tables_is_imported_even_from_a_checkout(tmp_path, monkeypatch):
    (tmp_path / "tabled_tensors.py").write_text(
        "import torch\n"
        "class Plain(torch.Tensor): pass\n"
        "class Base(torch.Tensor):\n"
        "    def __init_subclass__(cls): cls.table = {cls: {}}\n"
        "class Tabled(Base): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("tabled_tensors")
    assert Extractor().expression(module.Tabled) == "tabled_tensors.Tabled"
    assert Extractor().expression(module.Plain) == "Plain"
