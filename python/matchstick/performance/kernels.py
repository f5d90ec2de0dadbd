"""What each of Inductor's kernels takes and holds, beside what its ops take in eager."""

import bisect
import collections
import contextlib
import functools
import heapq
import itertools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from matchstick.internals import autograd, provenance, tensors
from matchstick.internals.provenance import Kernel
from matchstick.performance.steps import Clock, Steps
from matchstick.places import Json

RUNS = 3  # Each figure is the least of these.
MOST_KERNELS = 32  # One that is not among the longest cannot lose much.
MOST_REGIONS = 8
LIBRARYS_SHARE = 0.2  # Of an op's time in eager.


@contextlib.contextmanager
def _following_wrappers(on_line: Callable[[FrameType, Any], None]) -> Iterator[None]:
    """`on_line` is called before each line of a wrapper, and then with what the wrapper returns."""

    def on_event(frame: FrameType, _event: str, result: Any) -> Any:
        on_line(frame, result)
        return on_event

    outer = sys.gettrace()
    sys.settrace(lambda frame, _event, _argument: on_event if provenance.is_wrapper(frame.f_code) else None)
    try:
        with torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        sys.settrace(outer)


def _kernel_seconds(steps: Steps, clock: Clock) -> dict[Any, float]:
    """By kernel, and whether it ran in the backward."""
    seconds: dict[tuple[Kernel | None, bool], float] = collections.defaultdict(float)
    running: Kernel | None = None
    start = 0.0
    forwards: list[int] = []

    def on_line(frame: FrameType, _result: Any) -> None:
        nonlocal running, start
        seconds[running, bool(forwards)] += clock() - start
        running, start = provenance.kernels_by_line(frame.f_code.co_filename).get(frame.f_lineno), clock()

    step = steps.prepare(steps.check.compiled, lambda outputs: forwards.append(len(outputs)))
    with _following_wrappers(on_line):
        step()
    return {key: spent for key, spent in seconds.items() if key[0] is not None}


class _TimedRun(torch.fx.Interpreter):  # type: ignore[misc]
    """Times each node, and each of autograd's nodes for the one that made it."""

    def __init__(self, module: Any, clock: Clock) -> None:
        super().__init__(module)
        self.seconds: dict[tuple[str, bool], float] = collections.defaultdict(float)
        self._clock, self._start = clock, 0.0
        self._firsts: list[tuple[int, str]] = []

    def run_node(self, node: Any) -> Any:
        self._firsts.append((autograd.next_node_number(), provenance.key_of(node)))
        start = self._clock()
        result = super().run_node(node)
        self.seconds[provenance.key_of(node), False] += self._clock() - start
        return result

    def follow_backward(self, outputs: list[Any]) -> None:
        def begin(_sent: Any) -> None:
            self._start = self._clock()

        def end(key: str, _produced: Any, _sent: Any) -> None:
            self.seconds[key, True] += self._clock() - self._start

        for node in autograd.inner_nodes(outputs, self._firsts[0][0]):
            _, key = self._firsts[
                bisect.bisect_right(self._firsts, autograd.number(node), key=lambda each: each[0]) - 1
            ]
            node.register_prehook(begin)
            node.register_hook(functools.partial(end, key))


def _node_seconds(steps: Steps, clock: Clock) -> dict[Any, float]:
    run = _TimedRun(steps.check.eager, clock)
    steps.prepare(run.run, run.follow_backward)()
    return run.seconds


def _least(measure: Callable[[], dict[Any, float]]) -> dict[Any, float]:
    runs = [measure() for _ in range(RUNS)]
    return {key: min(run.get(key, first) for run in runs) for key, first in runs[0].items()}


def _names(module: Any, keys: set[str]) -> list[str]:
    return [node.name for node in module.graph.nodes if node.op.startswith("call") and provenance.key_of(node) in keys]


def _with_unclaimed(module: Any, kernel: Kernel, keys: set[str], claimed: set[str]) -> set[str]:
    """A pass may lose a node's source. Such a node feeds the kernel, or names it."""
    keys, wanted = set(keys), set()
    for node in reversed([node for node in module.graph.nodes if node.op.startswith("call")]):
        key, named = provenance.key_of(node), f"_{getattr(node.target, '__name__', node.target)}_" in kernel.name
        if key not in claimed and (node in wanted or (named and not kernel.sources())):
            keys.add(key)
        if key in keys:
            wanted.update(node.all_input_nodes)
    return keys - {""}


def regions(steps: Steps, clock: Clock) -> list[Json]:
    """The kernels that lose most to eager. A node counts in full for each that has part of it."""
    compiled = _least(lambda: _kernel_seconds(steps, clock))
    eager = collections.defaultdict(float, _least(lambda: _node_seconds(steps, clock)) if compiled else {})
    # A generated kernel has only the views and the bias of a product. Of a random op, a library makes only the seed.
    in_library = {
        key
        for (kernel, backward), seconds in compiled.items()
        for key in kernel.sources()
        if not kernel.generated and seconds > LIBRARYS_SHARE * eager[key, backward]
    }
    claimed = {key for kernel, _ in compiled for key in kernel.sources()}

    def region(kernel: Kernel, backward: bool) -> Json:
        keys = kernel.sources()
        keys = _with_unclaimed(steps.check.eager, kernel, keys - in_library, claimed) if kernel.generated else keys
        forward = sum(eager[key, False] for key in keys) if backward else 0  # A replay has to make that too.
        times = {"eager": sum(eager[key, backward] for key in keys), "compiled": compiled[kernel, backward]}
        return {"kernel": kernel.name, "nodes": keys, "backward": backward} | {
            side: forward + each for side, each in times.items()
        }

    longest = heapq.nlargest(MOST_KERNELS, compiled, key=compiled.__getitem__)
    losing = [each for each in itertools.starmap(region, longest) if 0 < each["eager"] < each["compiled"]]
    losing.sort(key=lambda each: each["eager"] - each["compiled"])
    return [each | {"nodes": _names(steps.check.eager, each["nodes"])} for each in losing[:MOST_REGIONS]]


def largest_buffer(steps: Steps) -> Json:
    largest: Json = {"bytes": 0}
    storage, keys = 0, set()
    in_forward = True

    def on_line(frame: FrameType, result: Any) -> None:
        nonlocal largest, storage, keys
        kernel = provenance.kernels_by_line(frame.f_code.co_filename).get(frame.f_lineno)
        for name, sources in kernel.buffers.items() if kernel else ():
            if (
                isinstance(value := frame.f_locals.get(name), torch.Tensor)
                and (size := value.untyped_storage().nbytes()) > largest["bytes"]
            ):
                largest = {"name": f"{name}, {tensors.dtype_name(value.dtype)}{list(value.shape)}", "bytes": size}
                storage, keys = value.untyped_storage().data_ptr(), set(sources)
        if in_forward and storage in {each.untyped_storage().data_ptr() for each in tensors.tensors_in(result)}:
            largest["saved"] = True

    def after_forward(outputs: list[Any]) -> None:
        nonlocal in_forward
        in_forward = False
        if not outputs or storage in {each.untyped_storage().data_ptr() for each in outputs}:
            largest["saved"] = False

    step = steps.prepare(steps.check.compiled, after_forward)
    with _following_wrappers(on_line):
        step()
    return largest | {"nodes": _names(steps.check.eager, keys)}
