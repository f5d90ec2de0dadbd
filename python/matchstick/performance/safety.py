"""What must hold before a graph is run again beside the program, so that the program comes to no harm."""

import contextlib
import re
import signal
import traceback
from pathlib import Path
from typing import Any

import torch

from matchstick.internals import subclasses, tensors

LARGEST_COPY_BYTES = 16 << 20
SHARE_OF_FREE_MEMORY = 0.25  # For eager's largest value. It holds several at once.


def is_large(tensor: Any) -> bool:
    """A copy is of the whole storage, even for a small slice."""
    return any(part.untyped_storage().nbytes() > LARGEST_COPY_BYTES for part in subclasses.leaves(tensor))


def checksum(tensor: Any) -> list[int]:
    """Shows a write that the graph does not declare."""
    sums = []
    for part in subclasses.leaves(tensor):
        whole = torch.empty(0, dtype=torch.uint8, device=part.device).set_(part.untyped_storage())
        words = len(whole) // 8 * 8
        sums += [int(whole[:words].view(torch.int64).sum()), int(whole[words:].sum())]
    return sums


def fits_in_eager(module: Any) -> bool:
    """Fusion may be all that lets the program fit. A GPU that runs out only raises, which does no harm."""
    free = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    given, made = set(), {0}
    for node in module.graph.nodes:
        for value in tensors.tensors_in(tensors.example_of(node)):
            with contextlib.suppress(Exception):  # Its size depends on data, or it has no storage.
                if node.op in ("placeholder", "get_attr"):
                    given.add(tensors.storage_identity(value))
                elif value.is_cpu and tensors.storage_identity(value) not in given:
                    made.add(int(tensors.hint(value.untyped_storage().nbytes())))
    return free is None or max(made) < SHARE_OF_FREE_MEMORY * 1024 * int(free[1])


def is_from_signal_handler(error: BaseException) -> bool:
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
