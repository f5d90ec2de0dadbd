"""The `torch.compile` backend: `torch.compile(model, backend="matchstick")`. docs/compiler.md is its manual."""

import functools
import hashlib
import itertools
import json
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import torch

from matchstick import gates
from matchstick.backend import attention, native
from matchstick.backend.declaring import Declaration, SizeFunction
from matchstick.backend.replaying import Replaying
from matchstick.internals import lowering

_numbers = itertools.count(1)
_graphs: "weakref.WeakValueDictionary[int, CompiledGraph]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Options:
    """What `torch.compile(options=...)` may set."""

    show_in: str = ""  # A folder for each pass's graph, the guards and the kernels.
    verify: bool = False  # Checks the IR after each pass.
    # Makes every kernel CUDA's, for an architecture such as 90. For showing them, and for a model of the driver.
    architecture: int = 0


class Fallback(NamedTuple):
    op: str
    why: str
    place: str


class Compilation(NamedTuple):
    graph: str
    guards: str
    cause: str  # The guard that failed, unless it is the graph's first.
    seconds: float
    kernels: list[str]  # For each launch, the ops that it covers.
    fallbacks: list[Fallback]


class Declared(NamedTuple):
    """A graph before any gate is asked, so that one from the cache obeys the gates and options of the day."""

    role: str
    document: str
    hosts: tuple[Callable[[list[Any]], Any], ...]
    constants: list[Any]


def _is_on(name: str, use: str) -> bool:
    return gates.is_on(f"matchstick:{name}", use)


class CompiledGraph:
    """An ATen graph as a callable that takes a list. It is compiled for its real inputs, at its first call."""

    def __init__(
        self,
        module: Any,
        options: Options,
        role: str = "inference",
        fixed_results: int | None = None,
        loads: bool = True,
    ) -> None:
        declaration = Declaration(module)
        document = declaration.document | {"fixed_results": 2**31 if fixed_results is None else fixed_results}
        self._open(
            Declared(role, json.dumps(document), tuple(declaration.hosts), declaration.constants), options, loads
        )

    @classmethod
    def restored(cls, declared: Declared, options: Options) -> "CompiledGraph":
        graph = cls.__new__(cls)
        graph._open(declared, options, loads=True)
        return graph

    def _open(self, declared: Declared, options: Options, loads: bool) -> None:
        number = next(_numbers)
        self.name = f"graph{number}-{declared.role}"
        self.run, self.specialise, self._describe = native.runtime().compile_graph(
            declared.document,
            declared.hosts,
            _is_on,
            options.verify,
            loads,
            options.architecture,
            os.fsencode(options.show_in and os.path.join(options.show_in, self.name)),
            os.fsencode(native.nvrtc()),
        )
        self._declared = declared
        self.constants = declared.constants
        self._boxed_call = True  # On the instance, since AOTAutograd's wrappers copy only its attributes.
        _graphs[number] = self

    def stored(self) -> Declared | None:
        """What the cache of graphs keeps of it, if it can be kept."""
        plain = all(type(each) is torch.Tensor for each in self.constants)
        return (
            self._declared if plain and all(isinstance(each, SizeFunction) for each in self._declared.hosts) else None
        )

    def __call__(self, inputs: list[Any]) -> Any:
        inputs += self.constants
        return self.run(inputs)

    def compilations(self) -> list[Compilation]:
        return [
            Compilation(self.name, guards, cause, seconds, kernels, [Fallback(*each) for each in fallbacks])
            for guards, cause, seconds, kernels, fallbacks in reversed(self._describe())
        ]


def compilations() -> list[Compilation]:
    """What has been compiled for the graphs that are still alive."""
    return [compilation for graph in list(_graphs.values()) for compilation in graph.compilations()]


def fallbacks() -> list[Fallback]:
    """The ops that LibTorch runs for want of a lowering. A product or a convolution that it was chosen for is none."""
    return [fallback for compilation in compilations() for fallback in compilation.fallbacks]


@functools.cache
def lowered_ops() -> frozenset[str]:
    """The ops that have a rule or a decomposition, such as "torch.ops.aten.add.Tensor"."""
    return frozenset(native.runtime().lowered_ops())


@functools.cache
def _identity() -> str:
    """Of PyTorch, the runtime, and the code that writes a graph down."""
    package = Path(__file__).parents[1]
    sources = [*sorted(package.glob("backend/*.py")), package / "exporter.py", Path(lowering.__file__)]
    return hashlib.sha256(native.identity().encode() + b"".join(each.read_bytes() for each in sources)).hexdigest()


def compile_graph(
    module: Any, inputs: Sequence[Any], options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """What Dynamo calls. Inductor's other modes are accepted, so that only `backend` need change."""
    known = [field.name for field in fields(Options)]
    if unknown := sorted(set(options or {}) - set(known)):
        raise ValueError(f"Matchstick has no option {unknown[0]!r}. Remove it; the options are {', '.join(known)}.")
    native.runtime()
    chosen = Options(**(options or {}))
    compile_aten = functools.partial(CompiledGraph, options=chosen)
    if not chosen.architecture:
        attention.fuse(module, _is_on)
    if mode == "reduce-overhead" and any(isinstance(each, torch.Tensor) and each.is_cuda for each in inputs):
        return lowering.through_autograd(module, inputs, Replaying(compile_aten, _is_on))
    graph_cache = lowering.graph_cache()
    if graph_cache is None or not graph_cache.serves(module) or not _is_on("graph_cache", ""):
        return lowering.through_autograd(module, inputs, compile_aten)
    restore = functools.partial(CompiledGraph.restored, options=chosen)
    with graph_cache.using(native.cache_folder() / "graphs", _identity(), module, restore):
        return lowering.through_autograd(module, inputs, compile_aten, graph_cache.storing)
