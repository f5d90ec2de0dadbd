"""Checks the model families against eager, in outputs and gradients.

python tests/backend/model_check.py [--dynamic] [--precision autocast|bfloat16]
                                    [--device cuda | --architecture 90 --show-in DIR] [MODEL...]
"""

import argparse
import copy
import re

import torch
from comparing import assert_as_accurate, assert_close
from matchstick import backend
from models import MODELS, make_model

# What is left to LibTorch by design. Attention is only where the routine for it does not serve.
LIBRARY = re.compile(r"attention|convolution|mm\.")
PRECISIONS = ("float32", "autocast", "bfloat16")


def results(module, run, inputs, autocast=False):
    module.zero_grad()
    first = next(module.parameters())
    inputs = {key: value.to(first.dtype) if value.is_floating_point() else value for key, value in inputs.items()}
    with torch.autocast(first.device.type, torch.bfloat16, enabled=autocast):
        outputs = [each for each in run(**inputs).values() if isinstance(each, torch.Tensor)]
    sum(each.float().square().mean() for each in outputs).backward()
    return [*outputs, *(each.grad for each in module.parameters() if each.grad is not None), *module.buffers()]


def check(name, dynamic=False, device="cpu", precision="float32", **options):
    """Returns how many of its other ops that compute something ran in kernels, and those that did not."""
    torch.compiler.reset()
    eager, inputs = make_model(name, width=32, layers=1, vocabulary=200)
    eager.train().to(device, torch.bfloat16 if precision == "bfloat16" else torch.float32)
    module, precise = copy.deepcopy(eager), copy.deepcopy(eager).float()
    graphs, traced = [], []

    class Counted(backend.CompiledGraph):
        def __init__(self, graph, *args, **kwargs):
            super().__init__(graph, *args, **kwargs)
            graphs.append(self)
            traced.extend(node.target for node in graph.graph.nodes if hasattr(node.target, "is_view"))

    def counting(graph, examples):
        return backend.lowering.through_autograd(
            graph, examples, lambda *args, **kwargs: Counted(*args, backend.Options(verify=True, **options), **kwargs)
        )

    compiled = torch.compile(module, backend=counting, dynamic=dynamic)
    # In narrow floats, a batch norm over a few values makes more rounding than gradient.
    sizes = [(8, 70), (9, 76)] if name == "resnet" and precision != "float32" else [(3, 19), (5, 26)]
    for batch, length in sizes[: 1 + dynamic]:
        given = {key: value.to(device) for key, value in inputs(batch, length).items()}
        autocast = precision == "autocast"
        ours, theirs = results(module, compiled, given, autocast), results(eager, eager, given, autocast)
        if precision != "float32":
            assert_as_accurate(ours, theirs, results(precise, precise, given))
            continue
        for own, expected in zip(ours, theirs, strict=True):
            assert_close(own, expected, 1e-4)
    left = [each.op for graph in graphs for each in graph.compilations()[0].fallbacks if not LIBRARY.search(each.op)]
    computing = [
        op for op in traced if not (op.is_view or LIBRARY.search(str(op)) or re.search("sym_|_unsafe_view", str(op)))
    ]
    return len(computing) - len(left), left


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--architecture", type=int, default=0)
    parser.add_argument("--show-in", default="")
    options = vars(parser.parse_args())
    torch.backends.cudnn.allow_tf32 = False
    for name in options.pop("names"):
        lowered, left = check(name, **options)
        print(
            f"{name} matches eager: {lowered} of {lowered + len(left)} ops are in kernels, all but {sorted(set(left))}",
            flush=True,
        )
