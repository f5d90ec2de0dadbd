"""`matchstick run --memory-limit`, for a program that turns out to use a GPU."""

import os
import resource

import torch


def requested_limit() -> int:
    return int(os.environ.get("MATCHSTICK_MEMORY_LIMIT") or 0)


def limit_once_cuda_starts() -> None:
    """The limit then passes from the host's memory to each device's."""

    def move_limit() -> None:
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
        for device in range(torch.cuda.device_count()):
            total = torch.cuda.get_device_properties(device).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, requested_limit() / total), device)

    if requested_limit():
        torch.cuda._lazy_call(move_limit)
