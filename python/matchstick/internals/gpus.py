"""CUDA's state, and what happens when a program or a trial starts it."""

import contextlib
import os
import resource
from collections.abc import Iterator
from unittest import mock

import torch


def requested_limit() -> int:
    return int(os.environ.get("MATCHSTICK_MEMORY_LIMIT") or 0)


def limit_once_cuda_starts() -> None:
    """`matchstick run --memory-limit` then passes from the host's memory to each device's."""

    def move_limit() -> None:
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
        for device in range(torch.cuda.device_count()):
            total = torch.cuda.get_device_properties(device).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, requested_limit() / total), device)

    if requested_limit():
        torch.cuda._lazy_call(move_limit)


def say_there_is_none() -> None:
    """For a worker that has looked for a GPU in vain. Its forks would be told only that they are forks."""

    def refuse() -> None:
        raise RuntimeError("No CUDA GPUs are available")

    torch.cuda._lazy_init = refuse


class WouldStart(BaseException):
    """Not an Exception, so that no module takes it for the answer that there is no GPU."""


@contextlib.contextmanager
def start_refused() -> Iterator[None]:
    with mock.patch.object(torch.cuda, "_lazy_init", side_effect=WouldStart), contextlib.suppress(WouldStart):
        yield


def allocated_bytes() -> int:
    """Of the current device. The public function flattens all the statistics first, which takes far longer."""
    return int(torch._C._cuda_memoryStats(torch.cuda.current_device())["allocated_bytes"]["all"]["current"])


def capacity_bytes() -> int:
    """How much of the current device this process could have, beside what other processes hold."""
    free, total = torch.cuda.mem_get_info()
    return int(min(free + torch.cuda.memory_reserved(), torch.cuda.get_per_process_memory_fraction() * total))


def backend_flags() -> Iterator[tuple[str, object]]:
    """Each switch of cuDNN and cuBLAS that this PyTorch has, with its value."""
    cudnn = [name for name, member in vars(type(torch.backends.cudnn)).items() if hasattr(member, "getter")]
    cublas = [name.removeprefix("_get_cublas_") for name in dir(torch._C) if name.startswith("_get_cublas_allow")]
    for path, owner, names in (
        ("cudnn", torch.backends.cudnn, cudnn),
        ("cudnn.conv", getattr(torch.backends.cudnn, "conv", None), ["fp32_precision"]),
        ("cuda.matmul", torch.backends.cuda.matmul, cublas),
    ):
        for name in names:
            with contextlib.suppress(AttributeError, RuntimeError):  # An old name, once the new one has been set.
                yield f"torch.backends.{path}.{name}", getattr(owner, name)
