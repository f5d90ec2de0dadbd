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


def assert_as_accurate(actual, expected, precise):
    """For narrow floats, whose roundings differ: each tensor is about as near to the precise one as eager's is."""

    def size(tensor):
        return tensor.detach().double().nan_to_num(0, 0, 0).square().mean().sqrt().nan_to_num().item()

    # A gradient that should cancel to nothing is all rounding, of terms as large as those of the others.
    floor = 1e-4 * max(size(each) for each in precise if each.is_floating_point())
    for position, (ours, eager, truth) in enumerate(zip(actual, expected, precise, strict=True)):
        assert (ours.dtype, ours.shape) == (eager.dtype, eager.shape), f"result {position} is {ours.dtype}{ours.shape}"
        assert torch.equal(ours.isfinite(), eager.isfinite()), f"result {position} is finite in other places"
        errors = [size((each.double() - truth.double())[eager.isfinite()]) for each in (ours, eager)]
        assert errors[0] <= 3 * errors[1] + 1e-2 * size(truth) + floor, f"result {position} has the errors {errors}"


def assert_same(actual, expected, tolerance=None):
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    for ours, eager in zip(actual, expected, strict=True):
        assert_close(ours, eager, tolerance)
    actual, expected = ([each for each in side if isinstance(each, torch.Tensor)] for side in (actual, expected))
    strides = [[moving_strides(tensor) for tensor in side] for side in (actual, expected)]
    assert strides[0] == strides[1], f"strides {strides[0]}, not {strides[1]}"
    assert storage_groups(actual) == storage_groups(expected), "they alias differently"
