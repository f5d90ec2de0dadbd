"""What a failure on a GPU needs to know of the calls before it, since the device may not be readable by then."""

import collections
import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from matchstick.internals import gpus, tensors
from matchstick.places import Json, calling_line, is_platform

MOST_IN_FLIGHT = 6
LARGEST_KEPT_BYTES = 1 << 20  # Sixteen times that for integers, which are the indices and masks that faults depend on.
_callbacks: list[Any] = []


class GpuCalls:
    def __init__(self) -> None:
        self._latest: dict[int, int] = {}  # The recorded call of each graph, the latest last.
        self._counts: collections.Counter[int] = collections.Counter()
        self._allocated = 0  # When the latest call or backward began.

    def note_memory(self) -> None:
        if torch.cuda.is_initialized():
            self._allocated = gpus.allocated_bytes()

    def note_call(self, graph: int, call: int) -> None:
        if torch.cuda.is_initialized():
            self._latest.pop(graph, None)
            self._latest[graph] = call
            self._counts[graph] += 1
            self.note_memory()

    def fields(self) -> Json:
        """Those of a failure's event."""
        if not torch.cuda.is_initialized():
            return {}
        latest = list(self._latest.items())[::-1][:MOST_IN_FLIGHT]
        fields: Json = {"in_flight": [{"call": call, "count": self._counts[graph]} for graph, call in latest]}
        with contextlib.suppress(RuntimeError):
            fields["gpu"] = torch.cuda.current_device()
        return fields

    def room(self, error: BaseException) -> Json:
        """The measurement of how much more the latest call could allocate."""
        with contextlib.suppress(RuntimeError):
            if torch.cuda.is_initialized() and "out of memory" in str(error):
                return {"gpu_room_bytes": max(gpus.capacity_bytes() - self._allocated, 1)}
        return {}


def host_copies(args: Sequence[Any]) -> dict[int, Any]:
    """Of the small storages on a GPU, by their identity."""
    copies = {}
    for tensor in (each for each in tensors.tensors_in(args) if each.is_cuda and not tensors.is_wrapper(each)):
        if tensor.untyped_storage().nbytes() <= LARGEST_KEPT_BYTES * (1 if tensor.is_floating_point() else 16):
            copies[tensors.storage_identity(tensor)] = tensor.untyped_storage().cpu()
    return copies


def on_first_simulated_read(tell: Callable[[str], None]) -> None:
    """`tell` gets the line at which the program reads a number that a simulated GPU has not computed."""
    register = getattr(ctypes.CDLL(None), "matchstick_on_gpu_read", None)

    def on_read() -> None:
        # PyTorch itself reads numbers in order to print them, and so do our records.
        if register is not None and not is_platform(sys._getframe(1).f_code.co_filename) and (line := calling_line()):
            register(None)
            tell(f"{os.path.basename(line['file'])}:{line['line']}: {line['code']}")

    if register is not None:
        _callbacks.append(ctypes.CFUNCTYPE(None)(on_read))
        register(_callbacks[-1])
