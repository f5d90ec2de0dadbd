"""What happens when a program or a trial starts CUDA."""

import os
import resource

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
