"""Replays a compiled graph as CUDA graphs, through the trees with which Inductor shares their memory."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

Boxed = Callable[[list[Any]], Any]


def lasting_inputs(module: Any, backward: bool) -> list[int]:
    """Those that stay at one address and need no copy: weights, and what was saved. Ask while the graph is compiled."""
    from torch._inductor import compile_fx, utils

    return list(range(utils.count_tangents(module)) if backward else compile_fx.get_static_input_idxs(0))


def replayed(
    run: Boxed, module: Any, inputs: list[Any], role: str, device: int, lasting: Sequence[int], written: Sequence[int]
) -> Boxed:
    from torch._inductor import cudagraph_trees, cudagraph_utils, utils

    results = module.graph.output_node().args[0]
    replay: Boxed = cudagraph_trees.cudagraphify_impl(
        run,
        inputs,
        lasting,
        device_index=device,
        is_backward=role == "backward",
        is_inference=role == "inference",
        stack_traces=[getattr(result, "stack_trace", None) for result in results],
        placeholders=tuple(cudagraph_utils.get_placeholder_info(module.graph)),
        mutated_input_idxs=tuple(written),
    )

    # The trees would write to an aligned copy of such an input, and never copy that back.
    def replay_if_aligned(inputs: list[Any]) -> Any:
        aligned = all(inputs[at].data_ptr() % utils.ALIGNMENT == 0 for at in written if at < len(inputs))
        return (replay if aligned else as_backward(run, device) if role == "backward" else run)(inputs)

    return replay_if_aligned


def as_backward(run: Boxed, device: int) -> Boxed:
    """For a backward graph that is not replayed. Its forward graph's memory is free only once it has run."""

    def tell_and_run(inputs: list[Any]) -> Any:
        manager = torch._inductor.cudagraph_trees.get_manager(device, create_if_none_exists=False)
        if manager is not None:
            manager.set_to_running_backward()
        return run(inputs)

    return tell_and_run
