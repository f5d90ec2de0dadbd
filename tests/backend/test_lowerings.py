"""Sorts, adaptive pooling, borders and scatters that reduce, on what OpInfo's samples lack: ties, NaNs and layouts."""

import pytest
import torch
import torch.nn.functional as F
from comparing import assert_same
from matchstick import backend, gates


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def check(function, *args, dynamic=False):
    """Values and gradients are eager's, and nothing falls back."""
    before = backend.compilations()
    sides = []
    for run in (function, torch.compile(function, backend="matchstick", dynamic=dynamic, options={"verify": True})):
        results = run(*args)
        floats = [each for each in torch.utils._pytree.tree_leaves(results) if each.requires_grad]
        weights = [torch.arange(each.numel()).view_as(each).to(each.dtype).cos() for each in floats]
        leaves = [each for each in args if each.requires_grad]
        gradients = torch.autograd.grad(floats, leaves, weights) if floats else ()
        sides.append((results, [each.contiguous() for each in gradients]))
    assert_same(sides[1], sides[0])
    made = [each for each in backend.compilations() if each not in before]
    assert made
    assert [fallback for each in made for fallback in each.fallbacks] == []


def with_ties(*sizes, dtype=torch.float32):
    values = torch.tensor([-torch.inf, -2, -0.0, 0.0, 1, 3, torch.inf, torch.nan, -torch.nan])
    return (
        values[torch.randint(len(values), sizes)].to(dtype) if dtype.is_floating_point else torch.randint(-4, 4, sizes)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, pytest.param(torch.bfloat16, marks=pytest.mark.slow)])
def test_equal_keys_fall_as_in_eager(dtype):
    def orders(x):
        sorts = x.sort(stable=True), x.sort(dim=0, descending=True, stable=True), x.t().sort(stable=True)
        tops = x.topk(3), x.topk(40, largest=False), x.topk(9, sorted=False), x.topk(2, dim=0)
        return sorts, tops, x.median(0), x.nanmedian(1), x.sort(), x.argsort(descending=True), x.cummax(1), x.cummin(0)

    check(orders, with_ties(6, 333, dtype=dtype))


def test_searches_with_sizes_that_change():
    def searches(edges, x):
        rows = torch.searchsorted(edges, x, side="right")
        return rows, torch.bucketize(x, edges[0], out_int32=True), x.topk(2).values, x.logcumsumexp(0)

    for length in (5, 9):
        check(searches, torch.randn(3, length).round().sort().values, with_ties(3, 2 * length), dynamic=True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_uneven_windows_and_borders(layout):
    def windows(x):
        pooled = F.adaptive_avg_pool2d(x, (3, 5)), F.adaptive_max_pool2d(x, (4, 5), return_indices=True)
        padded = F.pad(x, (2, 3, 1, 4), "reflect"), F.pad(x, (2, 0, 1, 3), "replicate")
        return pooled, padded, F.fold(F.unfold(x, (2, 3), 2, 1, (1, 2)), (8, 11), (2, 3), 2, 1, (1, 2))

    x = torch.randn(2, 3, 8, 11).round().contiguous(memory_format=layout)
    check(windows, x.requires_grad_())
    check(lambda x: F.adaptive_max_pool2d(x, 3, return_indices=True), with_ties(2, 3, 8, 11))


def test_scatters_that_reduce():
    def reduced(x, index, source):
        kinds = ("sum", "prod", "mean", "amax", "amin")
        return [x.scatter_reduce(0, index, source, kind, include_self=kind < "p") for kind in kinds]

    x, index = torch.randn(9, 21), torch.randint(7, (30, 21))
    check(reduced, x, index, with_ties(30, 21))
    with pytest.raises(RuntimeError, match="out of bounds"):
        torch.compile(reduced, backend="matchstick")(x, index + 3, torch.randn(30, 21))


def test_special_functions_at_their_edges():
    def special(x):
        gammas = x.lgamma(), x.digamma(), x.abs().polygamma(1), x.abs().polygamma(3), torch.special.zeta(x + 1, x)
        return gammas, x.float().erfinv(), torch.special.erfcx(x), torch.special.log_ndtr(x)

    edges = [-30.5, -3, -1, -0.999, -0.0, 0.0, 1e-3, 0.5, 1, 7, 26, 1e4, torch.nan]
    x = torch.tensor(edges, dtype=torch.float64)
    for ours, eager in zip(
        *map(torch.utils._pytree.tree_leaves, (torch.compile(special, backend="matchstick")(x), special(x))),
        strict=True,
    ):
        torch.testing.assert_close(ours, eager, rtol=1e-6, atol=1e-12, equal_nan=True)


def test_a_transposing_kernel_walks_in_tiles(tmp_path, monkeypatch):
    x, y = torch.randn(3, 160, 48), torch.randn(3, 48, 160)
    for on in (True, False):
        torch.compiler.reset()
        monkeypatch.setattr(gates, "is_on", lambda name, use, on=on: on or name != "matchstick:tiles")
        run = torch.compile(lambda x, y: y + x.mT, backend="matchstick", options={"show_in": str(tmp_path / str(on))})
        assert_same(run(x, y), y + x.mT)
        (shown,) = (tmp_path / str(on)).rglob("*-tiles.txt")
        assert ("< 32\n" in shown.read_text()) == on


def test_evenly_spaced_values_have_eagers_last_bits():
    def spaced():
        return [torch.linspace(*each) for each in ((0, 16, 31), (-1, 1, 101), (0.1, -7.3, 1000), (1e-4, 0.02, 777))]

    assert all(map(torch.equal, torch.compile(spaced, backend="matchstick")(), spaced()))
