"""Exceptions and stacks, as the engine reads them."""

import contextlib
import itertools
import os
import re
import resource
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from matchstick.places import Json, source_line, source_of

MAX_MESSAGE = 200_000
MAX_CHAIN = 8
KEPT_FRAMES = 150
SAMPLES = 12
_CHAINED = re.compile(r"\n\n(?:The above exception was the direct cause|During handling of the above) .*\n\n")
_PRINTED = re.compile(r"(?:Traceback .*\n((?: .*\n)*))?(?:[\w<>]+\.)*(\w+)(?:: |:?$)((?s:.*))", re.MULTILINE)
_PRINTED_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)', re.MULTILINE)


def _frames(walk: Iterable[tuple[FrameType, int]]) -> list[Json]:
    frames = [
        {"file": frame.f_code.co_filename, "line": line or 0, "function": frame.f_code.co_name} for frame, line in walk
    ]
    # Runaway recursion keeps both ends: one says which stage, the other where.
    return frames if len(frames) <= 2 * KEPT_FRAMES else frames[:KEPT_FRAMES] + frames[-KEPT_FRAMES:]


def stack_of(frame: FrameType | None) -> list[Json]:
    return _frames(reversed(list(traceback.walk_stack(frame)))) if frame else []


def chain_of(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and len(chain) < MAX_CHAIN:
        chain.append(error)
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return chain


def _describe_link(error: BaseException) -> Json:
    link = {"type": type(error).__name__, "message": "", "frames": _frames(traceback.walk_tb(error.__traceback__))}
    with contextlib.suppress(Exception):
        link["message"] = str(error)[:MAX_MESSAGE]
    return link


def _printed_chain(text: str) -> list[Json]:
    """The exceptions of a printed traceback, outermost first. That is all that a compile worker sends back."""
    links = []
    for found in filter(None, map(_PRINTED.match, reversed(_CHAINED.split(text.strip())))):
        lines = _PRINTED_FRAME.findall(found[1] or "")
        frames = [{"file": file, "line": int(line), "function": function} for file, line, function in lines]
        links.append({"type": found[2], "message": found[3][:MAX_MESSAGE], "frames": frames})
    return links


def _describe_chain(chain: list[BaseException]) -> list[Json]:
    links = [_describe_link(link) for link in chain]
    for index, error in enumerate(chain):
        if links[index]["type"] == "SubprocException" and (inner := _printed_chain(getattr(error, "details", ""))):
            inner[0]["frames"][:0] = links[index]["frames"]
            return links[:index] + inner
    return links


def _blame(chain: list[BaseException]) -> Json:
    """The user's lines and the ops behind the nodes that the innermost compiler frame with any had in hand."""
    from matchstick.internals import blame, dynamo

    if stack := dynamo.user_stack(chain[0]):
        return {"blamed": [source_line(*frame) for frame in reversed(stack)]}
    walk = [step for error in chain for step in traceback.walk_tb(error.__traceback__)]
    in_hand = (
        [node for value in frame.f_locals.values() for node in blame.nodes_behind(value)] for frame, _ in reversed(walk)
    )
    for nodes in itertools.chain([blame.nodes_of_failed_kernel(walk, str(chain[-1]))], in_hand):
        lines = [source_of(node) for node in nodes]
        if distinct := {(line["file"], line["line"]): line for line in lines if line}:
            suspects = sorted({blame.op_of(node) for node in nodes} - {""})
            names = sorted(name for node in nodes for name in blame.names_of(node))
            return {"blamed": list(distinct.values()), "suspects": suspects, "nodes": names}
    return {}


def describe_exception(error: BaseException) -> Json:
    chain = chain_of(error)
    exceptions = _describe_chain(chain)
    outcome: Json = {"ending": "raised", "exceptions": exceptions, "peak_bytes": memory_bytes()}
    if "torch._dynamo" in sys.modules:
        from matchstick.internals import dynamo, kernels

        with contextlib.suppress(Exception):  # It looks into half-built objects, and is only for a guess.
            outcome |= _blame(chain)
        measured: Json = {"kernels_timed": dynamo.kernels_timed()}
        measured["launches_wait"] = int(os.environ.get("CUDA_LAUNCH_BLOCKING") == "1")
        with contextlib.suppress(Exception):
            measured |= kernels.failed_kernel(
                [step for link in chain for step in traceback.walk_tb(link.__traceback__)]
            )
        if exceptions[0]["type"] == "FailOnRecompileLimitHit":
            measured["failing_guard"] = dynamo.failing_guard()
        if measured := {name: value for name, value in measured.items() if value}:
            outcome["measurements"] = measured
    return outcome


@contextlib.contextmanager
def memory_limit_lifted() -> Iterator[None]:
    """Describing a failure takes memory, and the failure may be that there is none."""
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (limits[1], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def memory_bytes(field: str = "VmHWM") -> int:
    """The peak by default."""
    with open("/proc/self/status") as status:
        return next((int(line.split()[1]) << 10 for line in status if line.startswith(field)), 0)


def sample_stacks(thread: int, seconds: float, report: Callable[[list[list[Json]]], bool]) -> None:
    """Samples a thread's stack over `seconds`, and reports the samples so far after each, while that returns true."""
    stacks: list[list[Json]] = []
    for _ in range(SAMPLES):
        stacks.append(stack_of(sys._current_frames().get(thread)))
        if not report(stacks):
            return
        time.sleep(seconds / SAMPLES)


def in_background(function: Callable[[], None]) -> None:
    threading.Thread(target=function, name="matchstick", daemon=True).start()
