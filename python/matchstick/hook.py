"""Imported at start-up by matchstick.pth when REPRO_AFTER is set. Waits for the program to import torch's compiler."""

import contextlib
import os
import sys

from matchstick.internals.imports import ImportWatcher

COMPILER = "torch._dynamo"
# These are hooked once they are whole. Any of them may import the others, in any order.
AHEAD_OF_TIME = {"torch.export._trace", "torch._inductor", "torch._inductor.compile_fx", "torch._dynamo.aot_compile"}
AHEAD_OF_TIME |= {"torch.export.pt2_archive._package"}

# Taken now: by the first compile the program may have changed folder, and a test runner may have captured stderr.
START_FOLDER = "."
STDERR = 2
with contextlib.suppress(OSError):
    START_FOLDER = os.getcwd()
    STDERR = os.dup(2)


def give_up(cause: str) -> None:
    """For a PyTorch whose hooks have moved. `matchstick run` is told, so that it does not report a healthy program."""
    message = (
        f"cannot watch torch {getattr(sys.modules.get('torch'), '__version__', '')}: {cause}. This Matchstick knows "
        "the internals of torch 2.9 to 2.14. Install a newer Matchstick."
    )
    try:
        with open(os.path.join(os.environ["MATCHSTICK_PROCESSES"], "unwatchable"), "w") as note:
            note.write(message)
    except (KeyError, OSError):
        os.write(STDERR, f"matchstick: {message}\n".encode(errors="replace"))


def watch_program() -> None:
    if COMPILER in watcher.awaited:
        return
    try:
        from matchstick.capture import watch

        watch.start(START_FOLDER, STDERR, give_up, AHEAD_OF_TIME - watcher.awaited)
    except Exception as error:
        watcher.awaited.clear()
        give_up(f"{type(error).__name__}: {error}")


# So that `matchstick run` can name a rank that never starts.
with contextlib.suppress(KeyError, ValueError, OSError):
    started = os.path.join(os.path.dirname(os.environ["MATCHSTICK_PROCESSES"]), "started")
    name = f"{int(os.environ['RANK'])}_of_{int(os.environ['WORLD_SIZE'])}"
    os.makedirs(os.path.join(started, name), exist_ok=True)

if orders := os.environ.get("MATCHSTICK_RERUN"):
    import json

    from matchstick import seeds

    seeds.plant(json.loads(orders)["seed"])

watcher = ImportWatcher({COMPILER, *AHEAD_OF_TIME}, watch_program)
sys.meta_path.insert(0, watcher)
