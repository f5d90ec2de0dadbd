"""For --rerun: starts every run of a program from the same random state. Its own seeds still override that."""

import os
import random
import sys

from matchstick.internals.imports import ImportWatcher


def plant(seed: int) -> None:
    rank = os.environ.get("RANK", "")
    seed += int(rank) if rank.isdigit() else 0
    waiting = {"torch": "manual_seed", "numpy.random": "seed"}

    def seed_what_is_new() -> None:
        for name in waiting.keys() - watcher.awaited:
            getattr(sys.modules[name], waiting.pop(name))(seed)

    random.seed(seed)
    watcher = ImportWatcher(set(waiting), seed_what_is_new)
    sys.meta_path.insert(0, watcher)
