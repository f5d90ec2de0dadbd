"""Tensors and scalars as a case holds them. Storages are written once, named by their content."""

import ctypes
import hashlib
import math
import os
from pathlib import Path
from typing import Any

import torch

from matchstick.extract.literals import scalar_code
from matchstick.internals import tensors
from matchstick.places import Json

SAMPLE_BYTES = 1 << 14
# A healthy program should not wait for gigabytes of weights to be written. What is past these limits is sampled before
# the call, and written whole once it has failed.
LARGEST_BYTES = 8 << 20
BUDGET_BYTES = 128 << 20


class Unsupported(Exception):
    """Something that a case cannot hold."""


def is_scalar(value: Any) -> bool:
    return isinstance(tensors.hint(value), bool | int | float | complex)


class Store:
    """Describes the values of one call. Storages past its limits are only sampled.

    With `kept` no GPU is read: it has copies of some storages, by their identity, and the others get seeded values.
    """

    def __init__(
        self, folder: Path, largest: float = math.inf, budget: float = math.inf, kept: dict[int, Any] | None = None
    ) -> None:
        self.folder, self.kept = folder, kept
        self.largest = largest
        self.budget = budget
        self.storages: Json = {}

    def describe(self, value: Any, owner: str = "") -> Json:
        """With an `owner`, the storage is shared with no other value's."""
        if not isinstance(value, torch.Tensor):
            if not is_scalar(value):
                raise Unsupported(f"it takes a {type(value).__name__}")
            return {"code": scalar_code(tensors.hint(value))}
        if tensors.is_wrapper(value):
            raise Unsupported(f"it takes a {type(value).__name__} that has no plain storage")
        with tensors.undisturbed():
            tensor = {
                "dtype": tensors.dtype_name(value.dtype),
                "sizes": [tensors.hint(size) or 0 for size in value.shape],
                "strides": [tensors.hint(stride) or 0 for stride in value.stride()],
                "offset": tensors.hint(value.storage_offset()) or 0,
                "requires_grad": value.requires_grad,
                "leaf": value.is_leaf,
                "parameter": isinstance(value, torch.nn.Parameter),
                "negated": value.is_neg(),
                "conjugated": value.is_conj(),
                "zero": tensors.is_zero_tensor(value),
                "inference": value.is_inference(),
            }
            return {"tensor": tensor | {"storage": self._storage(value, tensor, owner)}}

    def _storage(self, value: Any, tensor: Json, owner: str) -> str:
        identity = owner or str(tensors.storage_identity(value))
        if not owner and (known := next((name for name in self.storages if name.startswith(identity + ":")), None)):
            return known
        storage = value.untyped_storage()
        if self.kept is not None and value.is_cuda:
            storage = self.kept.get(tensors.storage_identity(value), torch.UntypedStorage())
        if tensors.is_fake(value) or value.is_meta or tensor["zero"] or storage.nbytes() == 0:
            spans = zip(tensor["sizes"], tensor["strides"], strict=True)
            last = tensor["offset"] + sum((size - 1) * stride for size, stride in spans)
            size = last + 1 if all(tensor["sizes"]) else 0
            inexact = value.is_floating_point() or value.is_complex()
            fill: Json = {"kind": "normal"} if inexact and not tensor["zero"] else {"elements": ["0"]}
        else:
            size = storage.nbytes() // value.element_size()
            whole = storage.nbytes() <= max(SAMPLE_BYTES, min(self.largest, self.budget))
            self.budget -= storage.nbytes() * whole
            blob = self._write(storage if whole else storage[:SAMPLE_BYTES])
            fill = {"kind": "recorded" if whole else "sampled", "blob": blob}
        name = f"{identity}:{size}:{tensor['dtype']}:{fill.get('blob', '')}"
        self.storages[name] = {"dtype": tensor["dtype"], "device": str(value.device), "size": size, "fill": fill}
        return name

    def _write(self, storage: Any) -> str:
        host = storage.cpu()
        content = (ctypes.c_char * host.nbytes()).from_address(host.data_ptr())
        name = hashlib.sha256(content).hexdigest()[:24]
        path = self.folder / f"{name}.bin"
        if not path.exists():
            partial = path.with_suffix(f".{os.getpid()}")
            try:
                partial.write_bytes(content)
                partial.rename(path)
            finally:  # Half a file would keep a full disk full.
                partial.unlink(missing_ok=True)
        return name
