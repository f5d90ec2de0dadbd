"""Counts the ops of PyTorch's OpInfo for which some ATen call has no lowering, forward or backward, in float32.

python tests/backend/opinfo_fallbacks.py [--samples N]
"""

import argparse
import collections
import contextlib
import itertools
import warnings

import torch
from matchstick import backend
from torch._dispatch.python import enable_python_dispatcher
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# Dynamo deals with these, and no compiled graph holds them.
UNTRACED = {torch.ops.aten._local_scalar_dense.default}


class Unlowered(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if f"torch.ops.{op}" not in backend.lowered_ops() and op not in UNTRACED:
            self.ops.add(str(op))
        return op(*args, **(kwargs or {}))


def unlowered_ops(info, samples):
    differentiable = torch.float32 in info.supported_backward_dtypes("cpu")
    seen = Unlowered()
    for sample in itertools.islice(info.sample_inputs("cpu", torch.float32, requires_grad=differentiable), samples):
        # As when AOTAutograd traces, some ops are decomposed in Python.
        with contextlib.suppress(Exception), enable_python_dispatcher(), seen:
            results = tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
            results = [each for each in results if isinstance(each, torch.Tensor) and each.requires_grad]
            torch.autograd.backward(results, [torch.ones_like(each) for each in results])
    return seen.ops


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=4)
    samples = parser.parse_args().samples
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    found = [unlowered_ops(info, samples) for info in op_db if torch.float32 in info.supported_dtypes("cpu")]
    blamed = collections.Counter(op for ops in found for op in ops)
    print(
        ", ".join(f"{op.removeprefix('aten.').removesuffix('.default')} {count}" for op, count in blamed.most_common())
    )
    print(f"{sum(map(bool, found))} of {len(found)} ops fall back")
