"""Imported at start-up by matchstick.pth when REPRO_AFTER is set. Waits for the program to import torch's compiler."""

import contextlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

COMPILER = "torch._dynamo"
# These are hooked once they are whole. Any of the three may import the others, in any order.
AHEAD_OF_TIME = {"torch.export._trace", "torch._inductor"}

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
        "the internals of torch 2.9 to 2.14. Run: pip install -U torch-matchstick"
    )
    try:
        with open(os.path.join(os.environ["MATCHSTICK_PROCESSES"], "unwatchable"), "w") as note:
            note.write(message)
    except (KeyError, OSError):
        os.write(STDERR, f"matchstick: {message}\n".encode(errors="replace"))


class CompilerFinder:
    def __init__(self) -> None:
        self.awaited = {COMPILER, *AHEAD_OF_TIME}
        self.searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.awaited or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_watch(module: ModuleType) -> None:
            execute(module)
            self.awaited.discard(name)
            if COMPILER not in self.awaited:
                self.watch()

        spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec

    def watch(self) -> None:
        try:
            from matchstick.capture import watch

            watch.start(START_FOLDER, STDERR, give_up, AHEAD_OF_TIME - self.awaited)
        except Exception as error:
            self.awaited.clear()
            give_up(f"{type(error).__name__}: {error}")


sys.meta_path.insert(0, CompilerFinder())
