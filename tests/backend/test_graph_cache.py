import subprocess
import sys

import pytest
import torch
from comparing import assert_close, assert_same
from matchstick import backend, gates
from torch._dynamo.utils import counters


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    backend.native.runtime()
    for name in ("runtimes", "kernels"):
        (backend.native.cache_folder() / name).mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(backend.native.cache_folder() / name)
    monkeypatch.setenv("MATCHSTICK_CACHE", str(tmp_path))
    torch.manual_seed(0)
    return tmp_path / "graphs"


def run(function, *args, **options):
    """As a new process would. Returns the result, and whether the graph came from the cache."""
    torch.compiler.reset()
    counters.clear()
    result = torch.compile(function, backend="matchstick", **options)(*args)
    return result, counters["aot_autograd"]["autograd_cache_hit"] == 1


def layer(x, weight):
    return (x @ weight).relu().flatten() * torch.tensor([0.5]) + x.size(0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_forward_and_backward_come_from_the_cache(dynamic):
    for expected in (False, True):
        args = [torch.randn(size, requires_grad=True) for size in [(5, 7), (7, 3)]]
        result, hit = run(layer, *args, dynamic=dynamic)
        assert hit == expected
        eager = layer(*args)
        assert_same(
            [result, *torch.autograd.grad(result.sum(), args)], [eager, *torch.autograd.grad(eager.sum(), args)]
        )


def test_what_changes_the_graph_changes_the_key():
    x, weight = torch.randn(5, 7), torch.randn(7, 3)
    run(layer, x, weight)
    assert not run(layer, x.double(), weight.double())[1]
    assert not run(layer, x[:4], weight)[1]
    with torch.autocast("cpu", torch.bfloat16):
        result, hit = run(layer, x, weight)
        assert not hit
        assert_close(result, layer(x, weight), 1e-2)
    assert run(layer, x, weight)[1]


def test_a_message_names_todays_line():
    first = lambda x: x.mode(0)  # noqa: E731
    second = lambda x: x.mode(0)  # noqa: E731
    for function in (first, second):
        run(function, torch.ones(3))
        assert backend.compilations()[-1].fallbacks[0].place.endswith(f":{function.__code__.co_firstlineno}")


def test_a_cached_graph_obeys_todays_gates_and_options(tmp_path, monkeypatch):
    args = torch.randn(5, 7), torch.randn(7, 3)
    run(layer, *args)
    monkeypatch.setattr(gates, "_off", {"matchstick:lowering:relu.default"})
    assert run(layer, *args, options={"show_in": str(tmp_path / "shown")})[1]
    assert "relu.default" in next(tmp_path.glob("shown/*/fallbacks.txt")).read_text()
    monkeypatch.setattr(gates, "_off", {"matchstick:graph_cache"})
    assert not run(layer, *args)[1]


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data.replace(b"aten.relu.", b"aten.tanh.")])
def test_a_damaged_entry_is_rebuilt(damage, graphs):
    args = torch.randn(5, 7), torch.randn(7, 3)
    run(layer, *args)
    (entry,) = graphs.glob("format1-*/*")
    assert damage(entry.read_bytes()) != entry.read_bytes()
    entry.write_bytes(damage(entry.read_bytes()))
    for expected in (False, True):
        result, hit = run(layer, *args)
        assert hit == expected
        assert_close(result, layer(*args))


def test_a_folder_that_cannot_be_written_is_only_a_miss(graphs):
    graphs.write_text("in the way")
    args = torch.randn(5, 7), torch.randn(7, 3)
    assert_close(run(layer, *args)[0], layer(*args))


def test_the_users_own_op_is_never_cached(graphs):
    @torch.library.custom_op("graph_cache_test::doubled", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    doubled.register_fake(torch.empty_like)
    assert_close(run(lambda x: doubled(x) + 1, torch.ones(3))[0], torch.full((3,), 3.0))
    assert not graphs.exists()


@pytest.mark.slow
def test_processes_share_the_cache():
    script = (
        "import torch\nx = torch.randn(9)\n"
        "torch.testing.assert_close(torch.compile(lambda x: x.sin() + 1, backend='matchstick')(x), x.sin() + 1)\n"
        "print(torch._dynamo.utils.counters['aot_autograd']['autograd_cache_hit'])"
    )
    racing = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [each.wait() for each in racing] == [0, 0, 0]
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
