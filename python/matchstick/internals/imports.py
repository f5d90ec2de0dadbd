"""Acting on one of PyTorch's modules as soon as it is whole. Every watched process imports this at start-up."""

import importlib.util
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class ImportWatcher:
    """For the front of `sys.meta_path`. Calls back after each of the awaited modules has been imported."""

    def __init__(self, awaited: set[str], callback: Callable[[], None]) -> None:
        self.awaited, self.callback = awaited, callback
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

        def execute_and_call_back(module: ModuleType) -> None:
            execute(module)
            self.awaited.discard(name)
            self.callback()

        spec.loader.exec_module = execute_and_call_back  # type: ignore[method-assign]
        return spec
