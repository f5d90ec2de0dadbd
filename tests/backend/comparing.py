"""Whether compiled results are eager's: values, dtypes, strides and aliasing."""

import torch
from torch.utils._pytree import tree_leaves

TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 3e-5, torch.float64: 1e-9}


def moving_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1 and tensor.numel()]


def storage_groups(tensors):
    addresses = [tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()]
    return [addresses.index(address) for address in addresses]


def assert_close(actual, expected, tolerance=None):
    """The absolute tolerance grows with the tensor's largest value, since sums cancel."""
    if not isinstance(expected, torch.Tensor):
        assert actual == expected
        return
    tolerance = (tolerance or TOLERANCES[expected.dtype]) if expected.is_floating_point() else 0
    scale = max(1, expected.double().nan_to_num(0, 0, 0).abs().max().item()) if tolerance and expected.numel() else 0
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def assert_same(actual, expected, tolerance=None):
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    for ours, eager in zip(actual, expected, strict=True):
        assert_close(ours, eager, tolerance)
    actual, expected = ([each for each in side if isinstance(each, torch.Tensor)] for side in (actual, expected))
    strides = [[moving_strides(tensor) for tensor in side] for side in (actual, expected)]
    assert strides[0] == strides[1], f"strides {strides[0]}, not {strides[1]}"
    assert storage_groups(actual) == storage_groups(expected), "they alias differently"
