"""Checks rules and lowerings on every ATen call that PyTorch's own OpInfo samples make, forward and backward.

python tests/backend/opinfo.py [--samples N] [--dtypes float32,int64] [--symbolic] [OP...]
"""

import argparse
import collections
import contextlib
import functools
import itertools
import warnings
from unittest import mock

import torch
from comparing import assert_same
from matchstick import backend
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DTYPES = "float32,float64,bfloat16,float16,int64,int32,uint8,int8,bool"
CALLS_A_GRAPH = 400


def twin(tensor):
    """A copy with the same strides and offset."""
    whole = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage()).clone()
    return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def is_plain(tensor):
    lazy = tensor.is_conj() or tensor.is_neg() or tensor.is_nested or tensor._is_zerotensor()
    return (
        tensor.layout == torch.strided and tensor.is_cpu and not (lazy or tensor.is_complex()) and tensor.numel() < 1e5
    )


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        given = (args, kwargs or {})
        plain = all(is_plain(each) for each in tree_leaves(given) if isinstance(each, torch.Tensor))
        copies = tree_map_only(torch.Tensor, twin, given) if plain and has_rule(op) else None
        result = op(*args, **given[1])
        if copies and all(is_plain(each) for each in tree_leaves(result) if isinstance(each, torch.Tensor)):
            self.calls.setdefault(describe(op, copies), (op, copies))
        return result


@functools.cache
def has_rule(op):
    return f"torch.ops.{op}" in backend.lowered_ops() and "empty" not in str(op)


def describe(op, given):
    return f"{op} {tree_map_only(torch.Tensor, lambda x: f'{x.dtype}{list(x.shape)}{x.stride()}', given)}"


def record(names, dtypes, samples):
    from torch.testing._internal.common_methods_invocations import op_db

    recorder = Recorder()
    for info, dtype in itertools.product(op_db, dtypes):
        if (names and info.name not in names) or dtype not in info.supported_dtypes("cpu"):
            continue
        differentiable = dtype in info.supported_backward_dtypes("cpu") and dtype.is_floating_point
        with contextlib.suppress(Exception):
            torch.manual_seed(0)
            for sample in list(
                itertools.islice(info.sample_inputs("cpu", dtype, requires_grad=differentiable), samples)
            ):
                with contextlib.suppress(Exception), recorder:
                    results = tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
                    results = [each for each in results if isinstance(each, torch.Tensor) and each.requires_grad]
                    torch.autograd.backward(results, [torch.randn_like(each) for each in results])
    return recorder.calls


def compile_calls(calls, symbolic, options):
    """One graph of independent calls, which costs one build. Returns results with operands, and the fallbacks."""
    graph, inputs, nodes = torch.fx.Graph(), [], []

    def placeholder(tensor):
        node = graph.placeholder(f"input{len(inputs)}")
        node.meta["val"] = tensor
        inputs.append(twin(tensor))
        return node

    operands = [tree_map_only(torch.Tensor, placeholder, given) for _, given in calls]
    expected = []
    for number, ((op, given), (args, kwargs)) in enumerate(zip(calls, operands, strict=True)):
        given = tree_map_only(torch.Tensor, twin, given)
        nodes.append(graph.call_function(op, args, kwargs))
        nodes[-1].meta |= {"val": op(*given[0], **given[1]), "stack_trace": f'File "call", line {number}, in graph'}
        expected.append(
            (nodes[-1].meta["val"], [each for each in tree_leaves(given) if isinstance(each, torch.Tensor)])
        )
    graph.output(nodes)
    declaration = backend.Declaration(mock.Mock(graph=graph))
    for name, value in declaration.values.items():
        if symbolic and name.startswith("input"):
            value["sizes"] = [f"{name}_{dim}" for dim in range(len(value["sizes"]))]
    with mock.patch.object(backend, "Declaration", lambda _: declaration):
        compiled = backend.CompiledGraph(None, options)
    remaining = iter(inputs)
    actual = [
        (result, list(itertools.islice(remaining, len(used))))
        for result, (_, used) in zip(compiled(list(inputs)), expected, strict=True)
    ]
    refused = {int(each.place.partition(":")[2]): each.why for each in compiled.compilations()[0].fallbacks}
    return actual, expected, refused


def check(calls, symbolic, options):
    """Yields each call with its verdict: "right", "falls back", or what is wrong."""
    try:
        actual, expected, refused = compile_calls([call for _, call in calls], symbolic, options)
    except Exception as error:
        if len(calls) == 1:
            yield calls[0], f"raises {error}"
            return
        yield from check(calls[: len(calls) // 2], symbolic, options)
        yield from check(calls[len(calls) // 2 :], symbolic, options)
        return
    for number, call in enumerate(calls):
        try:
            assert "disagree" not in refused.get(number, ""), refused[number]
            assert_same(actual[number], expected[number])
            yield call, "falls back" if number in refused else "right"
        except (AssertionError, ValueError) as error:
            yield call, str(error)


def sweep(names=(), dtypes=DTYPES, samples=8, symbolic=False, architecture=0):
    """Returns counts, and the wrong calls."""
    warnings.simplefilter("ignore")
    calls = sorted(record(names, [getattr(torch, name) for name in dtypes.split(",")], samples).items())
    counts, ops, wrong = collections.Counter(), set(), []
    options = backend.Options(verify=True, architecture=architecture)
    for start in range(0, len(calls), CALLS_A_GRAPH):
        for (text, (op, _)), verdict in check(calls[start : start + CALLS_A_GRAPH], symbolic, options):
            counts[verdict if verdict in ("right", "falls back") else "wrong"] += 1
            ops.add(op)
            if verdict not in ("right", "falls back"):
                wrong.append(f"{text}: {' '.join(verdict.split())[:300]}")
    return counts | {"ops": len(ops)}, wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--dtypes", default=DTYPES)
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--symbolic", action="store_true")
    parser.add_argument("--architecture", type=int, default=0)
    counts, wrong = sweep(**vars(parser.parse_args()))
    print(*wrong, dict(counts), sep="\n")
    raise SystemExit(bool(wrong))
