"""Workarounds for bugs of torch.compile, found by `matchstick fix`. This file needs only torch.

To apply them, run your program with MATCHSTICK_FIXES=matchstick_fixes.py, or import this file before you compile.
`matchstick fix --stale` says which of them your PyTorch no longer needs. To drop one, delete its @fix function.
"""

import contextlib
import functools
import linecache
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

FORMAT = 1


def fix(reason: str, repro: str, found_on: str) -> Callable[[Callable[[], None]], None]:
    if str(torch.__version__) != found_on:
        advice = "`matchstick fix --stale` says whether it can go"
        warnings.warn(f"this workaround is for torch {found_on}, not {torch.__version__}. {advice}", stacklevel=2)
    return lambda apply: apply()


@functools.cache
def warn_if_changed(place: tuple[str, ...], file: str) -> None:
    for line in set(place[1:]) - {line.strip() for line in linecache.getlines(file)}:
        warnings.warn(f"a workaround is not applied to {file}, which lacks the line `{line}`", stacklevel=1)


def is_one_of(place: tuple[str, ...], file: str, line: int) -> bool:
    """A place is a file's name and some of its lines, as text, so that it still holds when they move."""
    if os.path.basename(file) != place[0]:
        return False
    warn_if_changed(place, file)
    return linecache.getline(file, line).strip() in place[1:]


def around_graphs(place: tuple[str, ...], around: Callable[[Any, list[Any]], Iterator[None]]) -> None:
    """Each graph that has ops from the place is compiled inside `around(tracer, those_nodes)`."""
    compile_graph = torch._dynamo.output_graph.OutputGraph.call_user_compiler

    def is_from_there(node: Any) -> bool:
        frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
        frames = [frame for frame in frames if not frame[0].startswith(torch.__path__[0] + os.sep)] or frames
        return bool(frames) and is_one_of(place, frames[-1][0], int(frames[-1][1]))

    def compile_with_fix(tracer: Any, graph: Any, inputs: Any) -> Any:
        parts = [part for part in graph.modules() if isinstance(part, torch.fx.GraphModule)]
        nodes = [node for part in parts for node in part.graph.nodes if is_from_there(node)]
        with contextlib.contextmanager(around)(tracer, nodes) if nodes else contextlib.nullcontext():
            return compile_graph(tracer, graph, inputs)

    torch._dynamo.output_graph.OutputGraph.call_user_compiler = compile_with_fix


def fall_back(*place: str) -> None:
    """These lines stay in their graph, but Inductor calls PyTorch's own kernels for them."""

    def around(_tracer: Any, nodes: list[Any]) -> Iterator[None]:
        for node in nodes:
            node.meta["custom"] = node.meta.get("custom", {}) | {"fallback_to_eager": True}
        with torch.compiler.config.patch(cache_key_tag=torch.compiler.config.cache_key_tag + repr(place)):
            yield

    around_graphs(place, around)


def configure_graph(*place: str, configs: dict[str, Any]) -> None:
    """These configs hold only while the graph with these lines is compiled, with its backward."""

    def around(_tracer: Any, _nodes: list[Any]) -> Iterator[None]:
        with torch._functorch.config.patch(force_non_lazy_backward_lowering=True), contextlib.ExitStack() as stack:
            for name, value in configs.items():
                package, _, key = name.removeprefix("torch.").partition(".config.")
                config = getattr(torch, package).config
                adds = key == "disabled_passes"
                stack.enter_context(config.patch(key, f"{config.disabled_passes},{value}" if adds else value))
            yield

    around_graphs(place, around)


def use_backend(*place: str, backends: list[str]) -> None:
    """The graph with these lines gets the first of these backends that is installed."""

    def around(tracer: Any, _nodes: list[Any]) -> Iterator[None]:
        name = next(name for name in backends if name in torch.compiler.list_backends(exclude_tags=()))
        tracer.compiler_fn = torch._TorchCompileWrapper(name, None, None, None)
        yield

    around_graphs(place, around)


def leave_uncompiled(*place: str) -> None:
    """The function with these lines runs as plain Python. What it calls is still compiled."""
    rules = torch._dynamo.trace_rules
    check = rules.check_verbose

    def check_with_fix(function: Any, *args: Any, **kwargs: Any) -> Any:
        code = function.get_code() if hasattr(type(function), "get_code") else function
        lines = {line for _, _, line in code.co_lines() if line} if hasattr(type(code), "co_lines") else ()
        if any(is_one_of(place, code.co_filename, line) for line in lines):
            return rules.SkipResult(True, f"{__file__} leaves it uncompiled")
        return check(function, *args, **kwargs)

    rules.check_verbose = check_with_fix


def compile_with(**options: Any) -> None:
    """Each of the program's calls of torch.compile gets these arguments."""
    optimize = torch._dynamo.optimize
    changes = {"nopython" if name == "fullgraph" else name: value for name, value in options.items()}

    def optimize_with_fix(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_back
        for_an_op = caller is not None and re.search(
            r"/torch/(_higher_order_ops|nn/attention)/", caller.f_code.co_filename
        )
        return optimize(*args, **(kwargs if args or for_an_op else kwargs | changes))

    torch._dynamo.optimize = optimize_with_fix
