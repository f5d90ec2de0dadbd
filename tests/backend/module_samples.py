"""Checks every module of PyTorch's own module_db through torch.compile, in outputs and gradients.

python tests/backend/module_samples.py [--autocast] [--samples N] [MODULE...]
"""

import argparse
import collections
import copy
import warnings

import torch
from comparing import assert_as_accurate, assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

FINE = ("right", "right only with other values", "eager raises")


def results(module, given, autocast, backend=None):
    """Each run has a copy of its own, and draws the same random numbers."""
    module = copy.deepcopy(module)
    args, kwargs = tree_map_only(
        torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), (given.args, given.kwargs)
    )

    def forward(*args, **kwargs):
        return module(*args, **kwargs)

    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        run = torch.compile(forward, backend=backend, options={"verify": True}) if backend else forward
        outputs = [each for each in tree_leaves(run(*args, **kwargs)) if isinstance(each, torch.Tensor)]
    if wanting := [each for each in outputs if each.requires_grad]:
        weights = [torch.arange(each.numel()).view(each.shape).cos().to(each.dtype) for each in wanting]
        torch.autograd.backward(wanting, weights)
    leaves = [each for each in (*tree_leaves((args, kwargs)), *module.parameters()) if isinstance(each, torch.Tensor)]
    # Where eager leaves no gradient, AOTAutograd may give zeros.
    gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in leaves if each.requires_grad]
    return [*outputs, *gradients, *module.buffers()]


def check(kind, sample, training, autocast):
    """Returns "right", "eager raises", or what is wrong."""
    try:
        module = kind(*sample.constructor_input.args, **sample.constructor_input.kwargs).train(training)
        eager = results(module, sample.forward_input, autocast)
    except Exception:
        return "eager raises"
    try:
        ours = results(module, sample.forward_input, autocast, "matchstick")
        if autocast:
            assert_as_accurate(ours, eager, results(module, sample.forward_input, autocast=False))
        for own, expected in zip(ours, eager, strict=True) if not autocast else ():
            assert_close(own, expected, 1e-4)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return "right"


def samples_of(info, training, count, seed):
    torch.manual_seed(seed)
    made = info.module_inputs_func(info, "cpu", torch.float32, requires_grad=True, training=training)
    return made[:: max(1, len(made) // count)][:count]


def sweep(names=(), samples=2, autocast=False):
    """Returns counts, and the wrong samples."""
    from torch.testing._internal.common_modules import module_db

    warnings.simplefilter("ignore")
    counts, wrong = collections.Counter(), []
    for info in module_db:
        if names and info.name.removeprefix("nn.") not in names:
            continue
        counts["modules"] += 1
        for training in (True, False)[: 1 + info.train_and_eval_differ]:
            made, spare = (samples_of(info, training, samples, seed) for seed in range(2))
            for sample, other in zip(made, spare, strict=True):
                verdict = check(info.module_cls, sample, training, autocast)
                # One rounding can move a value across the kink of a ReLU, and change much of a small gradient.
                if "has the errors" in verdict and check(info.module_cls, other, training, autocast) == "right":
                    verdict = "right only with other values"
                    print(f"{info.name} {sample.desc} is {verdict}")
                counts[verdict if verdict in FINE else "wrong"] += 1
                if verdict not in FINE:
                    wrong.append(f"{info.name} {sample.desc} {training=}: {verdict}")
    return counts, wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--autocast", action="store_true")
    counts, wrong = sweep(**vars(parser.parse_args()))
    print(*wrong, dict(counts), sep="\n")
    raise SystemExit(bool(wrong))
