"""Inductor's way of drawing random numbers: a seed for each op, from which every element is worked out by its index."""

import functools
from collections.abc import Callable
from typing import Any

import torch

SAME_DRAWS = "torch._inductor.config.fallback_random = True"
_BACKENDS_THAT_DRAW_AS_EAGER = ("eager", "aot_eager", "aot_eager_decomp_partition")


def draws_as_eager(backend: Any, options: dict[str, Any] | None = None) -> bool:
    from torch._inductor import config

    return backend in _BACKENDS_THAT_DRAW_AS_EAGER or bool(
        (options or {}).get("fallback_random", config.fallback_random)
    )


def seeds(count: int, device: Any) -> Any:
    return torch.randint(-(2**63), 2**63 - 1, (count, 1), device=device)


@functools.cache
def kernel(kind: str, device: Any) -> Callable[[Any, int], Any]:
    """Inductor compiles it, so it draws as Inductor does on that device. `kind` is rand or randn."""
    from torch._inductor import compile_fx, inductor_prims
    from torch.fx.experimental.proxy_tensor import make_fx

    def draw(seed: Any, like: Any) -> Any:
        return (inductor_prims.random([like.shape[0]], inductor_prims.lookup_seed(seed, 0), kind),)

    def room(count: int) -> Any:
        return torch.empty(max(count, 2), dtype=torch.uint8, device=device)

    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        seed = torch.zeros(1, dtype=torch.int64, device=device)
        graph = make_fx(draw, tracing_mode="symbolic")(seed, room(1 << 16))
        fakes = [node.meta["val"] for node in graph.graph.nodes if node.op == "placeholder"]
        compiled = compile_fx.compile_fx(graph, fakes, config_patches={"triton.cudagraphs": False})
    return lambda seed, count: compiled(seed.clone(), room(count))[0][:count]
