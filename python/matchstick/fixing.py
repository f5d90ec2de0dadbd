"""Imported at start-up by matchstick.pth when MATCHSTICK_FIXES is set. Runs that file after torch's compiler."""

import importlib.util
import os
import sys

from matchstick.internals.imports import ImportWatcher

# Either may import the other, and neither can be used before both are whole.
COMPILER, INDUCTOR = "torch._dynamo", "torch._inductor"
NAME = "matchstick_fixes"  # So that a program which also imports the file does not apply it twice.

# For the processes that this one starts, perhaps in other folders.
PATH = os.environ["MATCHSTICK_FIXES"] = os.path.abspath(os.environ["MATCHSTICK_FIXES"])


def apply() -> None:
    if COMPILER in watcher.awaited or (INDUCTOR in watcher.awaited and INDUCTOR in sys.modules):
        return
    sys.meta_path.remove(watcher)
    spec = importlib.util.spec_from_file_location(NAME, PATH) if os.path.isfile(PATH) else None
    if spec is None or spec.loader is None:
        raise SystemExit(f"MATCHSTICK_FIXES names {PATH}, which is no Python file. `matchstick fix` writes one.")
    if getattr(sys.modules.get(NAME), "__file__", None) != PATH:
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(NAME, module)
        spec.loader.exec_module(module)


watcher = ImportWatcher({COMPILER, INDUCTOR}, apply)
sys.meta_path.insert(0, watcher)
