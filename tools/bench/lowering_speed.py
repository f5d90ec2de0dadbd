"""Single ops beside eager. A lowering that is much slower than LibTorch's own kernel would be better as a fallback.

.venv/bin/python tools/bench/lowering_speed.py [NAME...]
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

ROUNDS = 7


def workloads() -> dict[str, tuple[Callable[..., Any], Any]]:
    """Each op, with its operand. It is timed with its gradient if that operand requires one."""
    torch.manual_seed(0)
    rows, images = torch.randn(256, 2048), torch.randn(8, 32, 45, 45)
    trained = images.clone().requires_grad_()
    index, edges = torch.randint(256, (256, 1)).expand(256, 2048), torch.randn(1000).sort().values
    mask = rows > 0
    return {
        "sort": (lambda x: x.sort(), rows),
        "stable_sort": (lambda x: x.sort(stable=True), rows),
        "top_k": (lambda x: x.topk(8), rows),
        "top_k_of_experts": (lambda x: x.view(-1, 16).topk(2), rows),
        "median": (lambda x: x.median(1), rows),
        "bucketize": (lambda x: torch.bucketize(x, edges), rows),
        "cummax": (lambda x: x.cummax(1), rows),
        "logcumsumexp": (lambda x: x.logcumsumexp(1), rows),
        "scatter_reduce": (lambda x: x.scatter_reduce(0, index, x, "amax"), rows),
        "masked_scatter": (lambda x: x.masked_scatter(mask, x), rows),
        "adaptive_avg_pool": (lambda x: F.adaptive_avg_pool2d(x, 7), trained),
        "adaptive_max_pool": (lambda x: F.adaptive_max_pool2d(x, 7), trained),
        "adaptive_channels_last": (lambda x: F.adaptive_avg_pool2d(x, 7), images.to(memory_format=torch.channels_last)),
        "reflection_pad": (lambda x: F.pad(x, (3, 3, 3, 3), "reflect"), trained),
        "replication_pad": (lambda x: F.pad(x, (3, 3, 3, 3), "replicate"), trained),
        "unfold": (lambda x: F.unfold(x, 3, padding=1), trained),
        "transpose": (lambda x: x.t().contiguous(), torch.randn(2048, 2048)),
        "erfinv": (torch.erfinv, rows.tanh()),
        "lgamma": (torch.lgamma, rows.abs()),
        "digamma": (torch.digamma, rows.abs()),
        "polygamma": (lambda x: x.polygamma(2), rows.abs()),
        "log_ndtr": (torch.special.log_ndtr, rows),
    }


def seconds_of(run: Callable[..., Any], operand: Any) -> float:
    started = time.perf_counter()
    result = run(operand)
    if operand.requires_grad:
        torch.autograd.grad(result, operand, result.detach())
    return time.perf_counter() - started


def main() -> None:
    ratios = []
    print("| Op | Against eager |")
    for name, (op, operand) in workloads().items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        compiled = torch.compile(op, backend="matchstick", dynamic=False)
        seconds_of(compiled, operand)
        ratios.append(statistics.median(seconds_of(op, operand) / seconds_of(compiled, operand) for _ in range(ROUNDS)))
        print(f"| {name} | {ratios[-1]:.2f} |", flush=True)
    print(f"Median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
