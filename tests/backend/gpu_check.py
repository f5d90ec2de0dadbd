"""The CUDA kernels against eager: each form of kernel, random programs and the seven models.

It runs on a GPU, or with --model under gpu_model/run, where the tensors stay on the CPU.
"""

import argparse
import importlib.util
import os

import random_graphs
import torch
import torch.nn.functional as F
from comparing import assert_same
from matchstick import backend


def forms(wide, long, tall, half, index):
    """A tail and a row off the boundary; rows in a warp, in a block and split; columns; gathers and scatters."""
    rows = (
        wide[:, 1:6].softmax(-1),
        wide.log_softmax(-1),
        F.layer_norm(long, long.shape[-1:]),
        long.sum(),
        long.argmax(1),
    )
    columns = (tall.sum(0), tall[:90].softmax(0), tall.var(0), tall.view(50, 13, -1).amax((0, 2)))
    halves = (F.gelu(half) * 2, half.half().softmax(-1), half.sum(-1), half.t() + 1, half > 0)
    indexed = (
        wide[index],
        wide.t().gather(1, index.expand(777, 4)),
        wide.index_put((index,), wide[:4], accumulate=True),
    )
    plain = wide[1:, 3:].sin(), wide[:0] + 1, (index.int() + 40_000).square().mul(2) < 0
    return plain, rows, columns, halves, indexed


def rarer_forms(x, index, bias):
    """Short sorts, scans, scatters that reduce, tiles, special functions, and a layer for cuBLASLt with a NaN in it."""
    orders = x[:5, :33].round().sort(stable=True), x[:5].topk(3), x[:9].cummax(0), x[:9].logcumsumexp(0)
    reduced = [x.scatter_reduce(0, index.expand(64, 4).t(), x[:4], kind) for kind in ("amax", "prod")]
    layer = [F.gelu(F.linear(each, x[:64], bias), approximate="tanh") for each in (x, x[:8].log())]
    return orders, reduced, x.t().contiguous(), x[0].exp().digamma(), x[0].lgamma(), layer


def check_forms(device, options):
    torch.manual_seed(0)
    for dynamic in (False, True):
        args = [
            torch.randn(7, 777),
            torch.randn(2, 70_001),
            torch.randn(650, 9),
            torch.randn(9, 40).bfloat16(),
            torch.tensor([6, 0, 6, 2]),
        ]
        args = [each.to(device) for each in args]
        ours = torch.compile(forms, backend="matchstick", dynamic=dynamic, options=options)(*args)
        assert_same(ours, forms(*args))
        assert [each.op for each in backend.compilations()[-1].fallbacks] == []
    args = [each.to(device) for each in (torch.randn(128, 64), torch.tensor([6, 0, 6, 2]), torch.randn(64))]
    assert_same(torch.compile(rarer_forms, backend="matchstick", options=options)(*args), rarer_forms(*args))
    assert [each.op for each in backend.compilations()[-1].fallbacks] == []


def check_streams_and_graphs():
    run = torch.compile(lambda x: (x * 2).softmax(-1).sum(0), backend="matchstick")
    x, stream, graph = torch.randn(4096, 512, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run(x)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        result = run(x)
    x.normal_()
    graph.replay()
    assert_same(result, (x * 2).softmax(-1).sum(0))
    layers = torch.nn.Sequential(torch.nn.Linear(512, 64), torch.nn.GELU("tanh"), torch.nn.LayerNorm(64)).cuda()
    replayed = torch.compile(layers, backend="matchstick", mode="reduce-overhead")
    for _ in range(5):
        x.normal_()
        assert_same(*(torch.autograd.grad(run(x).sin().sum(), layers[0].bias) for run in (replayed, layers)))
    for _ in range(5):
        with torch.no_grad():
            assert_same(replayed(x.normal_()), layers(x))
    query = torch.randn(2, 4, 64, 32, device="cuda", requires_grad=True)
    torch.compile(lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1), backend="matchstick")(
        query
    ).sum().backward()
    assert query.grad.isfinite().all()
    huge = torch.ones(2**31 + 5, dtype=torch.int8, device="cuda")
    assert torch.compile(lambda x: (x + 1).sum(), backend="matchstick")(huge).item() == 2 * huge.numel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="store_true")
    parser.add_argument("--show-in", default="")
    parser.add_argument("--programs", type=int, default=6)
    flags = parser.parse_args()
    os.environ.pop("LD_PRELOAD", None)
    torch.backends.cudnn.allow_tf32 = False
    device, options = ("cpu", {"architecture": 80, "show_in": flags.show_in}) if flags.model else ("cuda", {})
    check_forms(device, options)
    print("each form of kernel matches eager", flush=True)
    for seed in range(flags.programs):
        with torch.device(device):
            random_graphs.check(seed, **options)
    print(f"{flags.programs} random programs match eager", flush=True)
    if not flags.model:
        check_streams_and_graphs()
        print("streams, CUDA graphs and a tensor past 2^31 elements work", flush=True)
    if importlib.util.find_spec("transformers") is None:
        raise SystemExit("The models were not checked, since transformers is not installed.")
    import model_check

    for name in model_check.MODELS:
        model_check.check(name, device=device, **options)
        print(f"{name} matches eager", flush=True)
