"""AOTAutograd's cache, holding the backend's graphs in a folder of ours.

PyTorch makes the key, checks the guards on sizes, and writes each entry atomically under a digest of its contents.
"""

import contextlib
import contextvars
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._functorch._aot_autograd import autograd_cache
from torch._functorch.aot_autograd import SerializableAOTDispatchCompiler
from torch._inductor import codecache
from torch._inductor.output_code import OutputCode

from matchstick.internals.lowering import KNOWN_NAMESPACES

FORMAT = 1
_restore: contextvars.ContextVar[Callable[[Any], Any]] = contextvars.ContextVar("restore")


class StoredGraph(OutputCode):  # type: ignore[misc]
    """A compiled graph, which is kept as what its method `stored` gives."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self._boxed_call = True

    def __call__(self, inputs: list[Any]) -> Any:
        return self.graph(inputs)

    def prepare_for_serialization(self) -> None:
        self.graph = self.graph.stored()
        if self.graph is None:
            raise autograd_cache.BypassAOTAutogradCache("the graph calls back into Python")

    def post_compile(self, *_: Any) -> None:
        self.graph = _restore.get()(self.graph)


def storing(compiler: Callable[[Any, Any], Any]) -> Any:
    return SerializableAOTDispatchCompiler(StoredGraph, lambda graph, inputs: StoredGraph(compiler(graph, inputs)))


def _nodes(module: Any) -> Iterator[Any]:
    for each in module.modules():
        yield from each.graph.nodes if isinstance(each, torch.fx.GraphModule) else ()


def serves(module: Any) -> bool:
    """The key names an op of the user's, but knows nothing of its fake kernel or its gradient, which may change."""

    def is_custom(target: Any) -> bool:
        is_op = isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
        return is_op and str(target).partition(".")[0] not in KNOWN_NAMESPACES

    return (
        autograd_cache.should_use_local_autograd_cache()
        and not torch._dynamo.config.caching_precompile
        and not any(is_custom(node.target) for node in _nodes(module))
    )


def _without_damage(folder: Path) -> str:
    with contextlib.suppress(OSError):
        for entry in folder.glob("[!.]*"):
            if codecache.sha256_hash(entry.read_bytes()) != entry.name:
                entry.unlink()
    return str(folder)


@contextlib.contextmanager
def using(folder: Path, identity: str, module: Any, restore: Callable[[Any], Any]) -> Iterator[None]:
    """Around the compile of a Dynamo graph. `identity` stands for the builds of PyTorch and of the backend."""
    # The user's lines are in our graphs, for messages, but not in PyTorch's key.
    lines = [node.meta.get("stack_trace") for node in _nodes(module)]
    ours = hashlib.sha256(repr((identity, lines)).encode()).hexdigest()[:16]

    def folder_for(key: str) -> str:
        return _without_damage(folder / f"format{FORMAT}-{ours}-{key}")

    settings = {
        "bundled_autograd_cache": True,
        "enable_remote_autograd_cache": False,
        # Or the entry would be written at the first backward pass, outside this block.
        "force_non_lazy_backward_lowering": True,
    }
    token = _restore.set(restore)
    try:
        with (
            torch._functorch.config.patch(settings),
            mock.patch.object(autograd_cache.AOTAutogradCache, "_get_tmp_dir_for_key", folder_for),
            # These read all of PyTorch's source and of Triton's, in each process. The identity serves in their place.
            mock.patch.object(codecache, "torch_key", lambda: b""),
            mock.patch.object(codecache.CacheBase, "get_system", dict),
            # This imports all of Inductor's code generators, for settings that mean nothing to us.
            mock.patch.object(codecache, "init_backend_registration", lambda: None, create=True),
        ):
            yield
    finally:
        _restore.reset(token)
