"""Tensors and scalars as a case holds them. Storages are written once, named by their content."""

import ctypes
import hashlib
import math
import os
from pathlib import Path
from typing import Any

import torch

from matchstick.extract import subclasses
from matchstick.extract.extractor import Extractor
from matchstick.extract.literals import scalar_code
from matchstick.internals import distributed, tensors
from matchstick.internals.subclasses import is_dtensor, is_transparent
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


def kind_of(tensor: Any) -> str:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    return type(tensor).__name__ if not plain else "quantized tensor" if tensor.is_quantized else "wrapped tensor"


def _flags(tensor: Any) -> Json:
    parameter = isinstance(tensor, torch.nn.Parameter)
    return {"requires_grad": tensor.requires_grad, "leaf": tensor.is_leaf, "parameter": parameter}


class Store:
    """Describes the values of one call. Storages past its limits are only sampled.

    A subclass or an object such as a mesh needs an `extractor`, for the code that builds it.
    With `kept` no GPU is read: it has copies of some storages, by their identity, and the others get seeded values.
    """

    def __init__(
        self, folder: Path, largest: float = math.inf, budget: float = math.inf, kept: dict[int, Any] | None = None
    ) -> None:
        self.folder, self.kept = folder, kept
        self.largest = largest
        self.budget = budget
        self.storages: Json = {}
        self.extractor: Extractor | None = None

    def describe(self, value: Any, owner: str = "") -> Json:
        """With an `owner`, the storage is shared with no other value's."""
        if is_scalar(value):
            return {"code": scalar_code(tensors.hint(value))}
        if isinstance(value, torch.Tensor) and not tensors.is_wrapper(value):
            return {"tensor": self._plain(value, owner)}
        if self.extractor is None or isinstance(value, list | torch.ScriptObject):
            raise Unsupported(f"it takes a {type(value).__name__}")
        if isinstance(value, torch.Tensor):
            return self.subclass(value, self.extractor, owner)
        return {"code": self.extractor.expression(distributed.real_object(value))}

    def subclass(self, value: Any, extractor: Extractor, owner: str = "") -> Json:
        if not is_transparent(value):
            raise Unsupported(f"it takes a {kind_of(value)}, which has no __tensor_flatten__ to write it down by")
        parts: list[Json] = []

        def part(tensor: Any) -> str:
            # Jagged tensors fit each other only if they share their offsets.
            parts.append(self._plain(tensor, owner and f"{owner}.{len(parts)}" * tensor.is_floating_point()))
            return f"${len(parts) - 1}"

        code = subclasses.expression(extractor, value, part)
        with tensors.undisturbed():
            return {"code": code, "parts": parts, "tensor": self._stand_in(value, parts) | _flags(value)}

    def _stand_in(self, value: Any, parts: list[Json]) -> Json:
        """A plain tensor of the same sizes. Its values are those of a part if one fits, or else seeded like them."""
        dtype, sizes = tensors.dtype_name(value.dtype), [tensors.hint(size) or 0 for size in value.shape]
        alike = [part for part in parts if part["dtype"] == dtype and len(part["sizes"]) == len(sizes)]
        if value.is_nested or (alike and alike[0]["sizes"] == sizes):
            return (alike or parts)[0]
        sample = self.storages[alike[0]["storage"]]["fill"].get("blob") if is_dtensor(value) else None
        deviation = float(f"{max(sizes[-1], 1) ** -0.5:.1g}") if sizes else 1
        fill = {"kind": "normal", "high": deviation} if value.is_floating_point() else {"elements": ["0"]}
        name = f"stand-in of {parts[0]['storage']}:{sizes}"
        storage = {"dtype": dtype, "device": str(value.device), "size": math.prod(sizes)}
        self.storages[name] = storage | {"fill": {"kind": "sampled", "blob": sample} if sample else fill}
        strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
        return {"storage": name, "dtype": dtype, "sizes": sizes, "strides": strides}

    def _plain(self, value: Any, owner: str) -> Json:
        with tensors.undisturbed():
            tensor = {
                "dtype": tensors.dtype_name(value.dtype),
                "sizes": [tensors.hint(size) or 0 for size in value.shape],
                "strides": [tensors.hint(stride) or 0 for stride in value.stride()],
                "offset": tensors.hint(value.storage_offset()) or 0,
                **_flags(value),
                "negated": value.is_neg(),
                "conjugated": value.is_conj(),
                "zero": tensors.is_zero_tensor(value),
                "inference": value.is_inference(),
            }
            return tensor | {"storage": self._storage(value, tensor, owner)}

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
