"""Records the value of every node in an uncompiled run, so that the engine can cut the graph at any of them."""

from pathlib import Path
from typing import Any

import torch

from matchstick.places import Json
from matchstick.record.values import Store, Unsupported, is_scalar

LARGEST_BYTES = 16 << 20
BUDGET_BYTES = 256 << 20


class Observer:
    def __init__(self, data: Path, outcome: Json) -> None:
        data.mkdir(exist_ok=True)
        self.store = Store(data, LARGEST_BYTES, BUDGET_BYTES)
        self.calls: list[Json] = []
        outcome.update(values=self.calls, storages=self.store.storages)

    def begin(self) -> None:
        self.calls.append({})

    def __call__(self, node: str, value: Any) -> None:
        if isinstance(value, torch.Tensor) or is_scalar(value):
            try:
                self.calls[-1][node] = self.store.describe(value, owner=node)
            except Unsupported:
                return
