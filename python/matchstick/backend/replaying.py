"""mode="reduce-overhead": the launches of a graph are recorded once, and later calls replay them."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from matchstick.internals import cuda_graphs, tensors


class Replaying:
    """For the ATen graphs of one Dynamo graph. A backward graph is replayed only if its forward graph is."""

    def __init__(self, compile_aten: Callable[..., Any], is_on: Callable[[str, str], bool]) -> None:
        self._compile_aten = compile_aten
        self._is_on = is_on
        self._device: int | None = None  # Once some graph is replayed.

    def __call__(self, module: Any, role: str, **settings: Any) -> cuda_graphs.Boxed:
        graph = self._compile_aten(module, role=role, **settings)
        lasting = cuda_graphs.lasting_inputs(module, backward=role == "backward")
        examples = [tensors.example_of(node) for node in module.graph.find_nodes(op="placeholder")]
        numbers = [at for at, example in enumerate(examples) if isinstance(example, torch.SymInt | int)]
        chosen: dict[tuple[int, ...], cuda_graphs.Boxed] = {}

        # Other sizes may get another plan, with other fallbacks.
        def run(inputs: list[Any]) -> Any:
            sizes = tuple(inputs[at] for at in numbers)
            if sizes not in chosen:
                chosen[sizes] = self._choose(graph, module, inputs, role, lasting)
            return chosen[sizes](inputs)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    def _choose(self, graph: Any, module: Any, inputs: list[Any], role: str, lasting: list[int]) -> cuda_graphs.Boxed:
        plain: cuda_graphs.Boxed = graph
        device = next((each.device.index for each in inputs if isinstance(each, torch.Tensor) and each.is_cuda), None)
        if device is None or (role == "backward" and self._device is None):
            return plain
        why_not, written = graph.specialise(inputs + graph.constants)
        if why_not:
            warnings.warn(f"Matchstick runs {graph.name} without a CUDA graph, because {why_not}.", stacklevel=1)
        elif self._is_on("cuda_graph", role):
            self._device = device
            return cuda_graphs.replayed(graph, module, inputs, role, device, lasting, written)
        return plain if self._device is None else cuda_graphs.as_backward(graph, self._device)
