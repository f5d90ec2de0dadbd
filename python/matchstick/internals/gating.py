"""Puts a gate on each optional decision of the installed PyTorch. Only a trial's own process is ever changed."""

import collections
import copy
import functools
import importlib
import inspect
import re
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from matchstick import gates
from matchstick.internals.hooks import Around, wrap
from matchstick.internals.tensors import dtype_name
from matchstick.places import source_of

PASS_MODULES = ("pre_grad", "joint_graph", "post_grad")
PASS_DRIVERS = ("_recursive_pre_grad_passes", "_recursive_joint_graph_passes", "_recursive_post_grad_passes")
CONFIGS = {f"torch._{name}.config": name for name in ("dynamo", "functorch", "inductor")}
# A flag that is set is worth clearing, unless it only watches the compiler: that would hide a failure, not cure it.
WATCHING_FLAG = re.compile(
    r"^trace\.|(?<![a-z])(assert|assertion|check|crosscheck|verify|validate|validation|guard|raise|error|log|logging"
    r"|debug|verbose|metric|report|precompile)s?(?![a-z])"  # Whole words: an epilogue is no log.
)
# Most flags that are clear are features or debugging aids. These are the ones that make the compiler more cautious.
CAUTIOUS_FLAG = re.compile(
    r"\b(emulate_|eager_numerics|fallback_random|specialize_|capture_|allow_unspec_)|same_precision"
)
# The remedies that change no config are not part of the caches' keys.
FRESH_CACHES = 'torch.compiler.config.cache_key_tag = "workaround"'
CONTEXT_LINES = 2
MOST_LINES = 40

_ordinals: weakref.WeakKeyDictionary[Any, collections.Counter[str]] = weakref.WeakKeyDictionary()
_pass_remedies = [""]  # For the pass that is running.
_passes = types.SimpleNamespace(running=False)
_detail = False


def _use(gate: str, label: str = "", counted: bool = True) -> str:
    """A name for this use that turning other gates off leaves alone, as far as can be."""
    context = torch._guards.CompileContext.try_get()
    name = f"{getattr(context, 'compile_id', '')} {label}"
    if not counted:
        return name
    counts = _ordinals.setdefault(context or torch, collections.Counter())
    counts[gate + name] += 1
    return f"{name}#{counts[gate + name]}"


def _where(node: Any) -> str:
    source = source_of(node)
    return f"node {node.name}" + (f", from `{source['code']}`" if source.get("code") else "")


def _lines(graph: Any) -> list[str]:
    return [re.sub(r" : \[num_users=\d+\]", "", node.format_node() or "") for node in graph.nodes]


def _excerpt(lines: list[str], others: list[str]) -> str:
    """The lines that `others` lacks, with a few around them."""
    shared = set(others)
    changed = [index for index, line in enumerate(lines) if line not in shared][:MOST_LINES]
    shown = {index + step for index in changed for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    kept = [line for index, line in enumerate(lines) if index in shown or len(lines) <= MOST_LINES]
    return "\n".join(kept[:MOST_LINES])


def _rewrite(name: str, use: str, graph: Any, apply: Callable[[], Any], what: str, remedy: str) -> Any:
    """Applies a pass or a rule, and records what it did to the graph."""
    before = _lines(graph)
    fields = {"what": what, "remedy": remedy, "before": _excerpt(before, []) if _detail else ""}
    with gates.applying(name, use, **fields) as ending:
        result = apply()
        after = _lines(result.graph if isinstance(result, torch.fx.GraphModule) else graph)
        ending["idle"] = after == before
        if _detail:
            ending.update(before=_excerpt(before, after), after=_excerpt(after, before))
            if not what:
                left, right = ({line.partition(" ")[0].lstrip("%") for line in lines} for lines in (before, after))
                parts = [(verb, sorted(names)) for verb, names in (("removes", left - right), ("adds", right - left))]
                changes = [f"{verb} {', '.join(names[:6])}" for verb, names in parts if names]
                ending["what"] = "it " + (" and ".join(changes) or "changes or reorders nodes")
    return result


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _gate_pass_function(module: Any, name: str, function: Any) -> None:
    """A function is a pass if it takes a graph and returns nothing, that graph or a count."""
    signature = inspect.signature(function)
    first = next(iter(signature.parameters), "")
    returns = re.search(r"(None|empty|GraphModule|int)\W*$", str(signature.return_annotation))
    if first not in ("gm", "graph", "module") or not returns or name.endswith("_passes") or "lazy_init" in name:
        return
    gate = f"pass:{name.lstrip('_')}"

    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        subject = args[0] if args else kwargs.get(first)
        graph = getattr(subject, "graph", subject)
        if not isinstance(graph, torch.fx.Graph):
            return original(*args, **kwargs)
        use = _use(gate)
        if gates.is_off(gate, use):
            return {"GraphModule": subject, "int": 0}.get(returns[1])
        return _rewrite(gate, use, graph, lambda: original(*args, **kwargs), "", _pass_remedies[-1])

    wrap(module, name, around)
    getattr(module, name).is_gated = True


def _gate_passes() -> None:
    from torch._inductor import compile_fx, config
    from torch._inductor.pattern_matcher import PatternMatcherPass
    from torch.fx.passes.graph_transform_observer import GraphTransformObserver

    def around_observed(original: Around, observer: Any, function: Any) -> Any:
        inner = getattr(function, "func", function)
        own = getattr(inner, "__module__", "").partition(".")[0] != "torch"
        remedy = f"torch._inductor.config.disabled_passes += {',' + observer.passname!r}"
        if own and hasattr(config, observer.passname):
            remedy = f"torch._inductor.config.{observer.passname} = None"
        gate = f"custom_pass:{_name_of(function)}" if own else f"pass:{_name_of(function).lstrip('_')}"
        gate = f"pass:{observer.passname}" if gate == "pass:<lambda>" else gate
        _pass_remedies.append(remedy)
        try:
            if hasattr(inner, "is_gated") or isinstance(getattr(inner, "__self__", None), PatternMatcherPass):
                return original(observer, function)
            if gates.is_off(gate, use := _use(gate)):
                return None
            return _rewrite(gate, use, observer.gm.graph, lambda: original(observer, function), "", remedy)
        finally:
            _pass_remedies.pop()

    def around_driver(original: Around, *args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(_passes, "running", True):
            return original(*args, **kwargs)

    for method in ("apply_gm_pass", "apply_graph_pass"):
        wrap(GraphTransformObserver, method, around_observed)
    for driver in PASS_DRIVERS:
        wrap(compile_fx, driver, around_driver)
    for module in (importlib.import_module(f"torch._inductor.fx_passes.{name}") for name in PASS_MODULES):
        for name, function in list(vars(module).items()):
            if inspect.isfunction(function) and function.__module__.startswith("torch._inductor.fx_passes"):
                _gate_pass_function(module, name, function)


def _rule_name(entry: Any) -> str:
    if handler := getattr(entry, "handler", None):
        return _name_of(handler)
    if name := getattr(entry, "pattern_name", None):
        return str(name).lstrip("_")
    cells = inspect.getclosurevars(entry.extra_check).nonlocals
    return _name_of(cells.get("search_fn", entry.extra_check)).lstrip("_")


def _gate_rule(entry: Any) -> None:
    check, apply = entry.extra_check, entry.apply
    gate = functools.cache(lambda: f"rule:{_rule_name(unchanged)}")
    unchanged = copy.copy(entry)

    def gated_check(match: Any) -> Any:
        node = match.output_node()
        if gates.is_off(gate(), use := _use(gate(), node.name, counted=False)):
            return False
        with gates.applying(gate(), use + " check", what=f"it checks {_where(node)}", remedy=_rule_remedy()) as ending:
            ending["idle"] = True
            return check(match)

    def gated_apply(match: Any, graph: Any, node: Any) -> None:
        use = _use(gate(), match.output_node().name, counted=False)
        _rewrite(gate(), use, graph, lambda: apply(match, graph, node), f"it matches {_where(node)}", _rule_remedy())

    entry.extra_check, entry.apply, entry.is_gated = gated_check, gated_apply, True


def _rule_remedy() -> str:
    return _pass_remedies[-1] or "torch._inductor.config.pattern_matcher = False"


def _gate_rules() -> None:
    from torch._inductor.pattern_matcher import PatternMatcherPass

    def around(original: Around, patterns: Any, graph: Any) -> Any:
        for entries in patterns.patterns.values():
            for entry in entries:
                if not hasattr(entry, "is_gated"):
                    _gate_rule(entry)
        return original(patterns, graph)

    wrap(PatternMatcherPass, "apply", around)


def _fallback_line(operator: Any) -> str:
    return f"torch._inductor.lowering.make_fallback(torch.ops.{operator}, warn=False, override_decomp=True)"


def _gate_decompositions() -> None:
    from torch._inductor import lowering
    from torch.fx.experimental import proxy_tensor

    def around(original: Around, mode: Any, operator: Any, *args: Any) -> Any:
        older = vars(proxy_tensor).get("CURRENT_DECOMPOSITION_TABLE", ())
        # Passes trace their own patterns, and answer for them.
        if _passes.running or operator not in getattr(mode, "decomposition_table", older):
            return original(mode, operator, *args)
        gate = f"decomposition:{operator}"
        unlowered = operator not in lowering.lowerings
        if gates.is_off(gate, use := _use(gate)):
            if unlowered:
                lowering.make_fallback(operator, warn=False, override_decomp=True)
            return NotImplemented
        remedy = [
            "import torch._inductor.lowering",
            f"del torch._inductor.decomposition.decompositions[torch.ops.{operator}]",
            "torch._inductor.decomposition.fast_random_decomps.cache_clear()",
            *([_fallback_line(operator)] if unlowered else []),
            FRESH_CACHES,
        ]
        call = f"{operator}({', '.join(map(_brief, args[0]))})"
        with gates.applying(gate, use, what=f"it expands {call}", remedy="\n".join(remedy)) as ending:
            result = original(mode, operator, *args)
            ending["idle"] = result is NotImplemented
        return result

    wrap(proxy_tensor, "maybe_handle_decomp", around)


def _brief(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    return f"[{', '.join(map(_brief, value))}]" if isinstance(value, list | tuple) else str(value)


def _lowering_use(gate: str, label: str) -> str:
    from torch._inductor.virtualized import V

    return _use(gate, label + (" backward" if V.graph.is_backward else ""), counted=False)


def _gate_lowerings() -> None:
    from torch._inductor import ir, lowering
    from torch._inductor.graph import GraphLowering

    def around(original: Around, graph: Any, node: Any) -> Any:
        lowered = isinstance(node.target, torch._ops.OpOverload) and lowering.lowerings.get(node.target)
        if not lowered or hasattr(inspect.unwrap(lowered), "_is_fallback_handler"):
            return original(graph, node)
        gate, use = f"lowering:{node.target}", _lowering_use("", node.name)
        if gates.is_off(gate, use):
            node.meta["should_fallback"] = True
            fallback = lowering.fallback_handler(node.target, add_to_fallback_set=False)
            with mock.patch.dict(lowering.lowerings, {node.target: fallback}):  # Older releases ignore that key.
                return original(graph, node)
        remedy = "\n".join(["import torch._inductor.lowering", _fallback_line(node.target), FRESH_CACHES])
        before = node.format_node() if _detail else ""
        with gates.applying(gate, use, what=f"it lowers {_where(node)}", remedy=remedy, before=before):
            result = original(graph, node)
        if isinstance(getattr(getattr(result, "data", None), "data", None), ir.Pointwise):
            if gates.is_off("inlining", use):
                result.realize()
            else:
                what = f"it computes {_where(node)} inside its users"
                gates.record("inlining", use, what=what, remedy="torch._inductor.config.realize_opcount_threshold = 0")
        return result

    wrap(GraphLowering, "run_node", around)


def _origins(nodes: list[Any]) -> str:
    return ", ".join(sorted({origin.name for node in nodes for origin in getattr(node.node, "origins", ())})[:8])


def _gate_fusions() -> None:
    from torch._inductor.codegen.cpp import CppScheduling
    from torch._inductor.scheduler import BaseScheduling, Scheduler

    def gate_and_use(scheduler: Any, first: Any, second: Any) -> tuple[str, str]:
        outer_loop = getattr(scheduler.get_backend(first.get_device()), "can_fuse_vertical_outer_loop", None)
        kind = "vertical" if first.get_operation_names() & second.ancestors else "horizontal"
        kind = "outer_loop" if kind == "vertical" and outer_loop and outer_loop(first, second) else kind
        return f"fusion:{kind}", _lowering_use("", f"{first.get_name()}+{second.get_name()}")

    def around_question(original: Around, scheduler: Any, first: Any, second: Any, *args: Any, **kwargs: Any) -> Any:
        possible = original(scheduler, first, second, *args, **kwargs)
        return possible and not gates.is_off(*gate_and_use(scheduler, first, second))

    def around_fusion(original: Around, owner: Any, first: Any, second: Any, *args: Any) -> Any:
        what = f"it fuses {_origins(first.get_nodes())} with {_origins(second.get_nodes())}"
        remedy = "torch._inductor.config.max_fusion_size = 1"
        with gates.applying(*gate_and_use(first.scheduler, first, second), what=what, remedy=remedy):
            return original(owner, first, second, *args)

    wrap(Scheduler, "can_fuse", around_question)
    if hasattr(Scheduler, "fuse_two_nodes"):
        wrap(Scheduler, "fuse_two_nodes", around_fusion)
    else:
        for backend in (BaseScheduling, CppScheduling):
            wrap(backend, "fuse", around_fusion)


def _gate_vectorization() -> None:
    from torch._inductor.codegen.cpp import CppKernelProxy, TilingSelect

    gate, kernel = "codegen:vectorization", [""]

    def around_kernel(original: Around, proxy: Any, nodes: list[Any]) -> Any:
        kernel[0] = _origins(nodes)
        return original(proxy, nodes)

    def around_tiling(original: Around, *args: Any) -> Any:
        factors, indices, *rest = original(*args)
        if factors and gates.is_off(gate, use := _lowering_use(gate, kernel[0])):
            return [], [], *rest
        if factors:
            what = f"it vectorises the loop of {kernel[0]}"
            gates.record(gate, use, what=what, remedy="torch._inductor.config.cpp.simdlen = 1")
        return factors, indices, *rest

    wrap(CppKernelProxy, "codegen_nodes", around_kernel)
    wrap(TilingSelect, "select_tiling", around_tiling)


def _gate_kernel_choices() -> None:
    from torch._inductor.select_algorithm import AlgorithmSelectorCache, ExternKernelCaller

    def around(original: Around, cache: Any, name: str, choices: list[Any], *args: Any, **kwargs: Any) -> Any:
        library = [each for each in choices if isinstance(each, ExternKernelCaller)]
        if not 0 < len(library) < len(choices):
            return original(cache, name, choices, *args, **kwargs)
        if gates.is_off(gate := f"codegen:choice_of_{name}", use := _use(gate)):
            return original(cache, name, library[:1], *args, **kwargs)
        what = f"it autotunes {name} among {len(choices) - len(library)} generated kernels and the library's own"
        remedy = f'torch._inductor.config.max_autotune_{"conv" if "conv" in name else "gemm"}_backends = "ATEN"'
        with gates.applying(gate, use, what=what, remedy=remedy):
            return original(cache, name, choices, *args, **kwargs)

    wrap(AlgorithmSelectorCache, "__call__", around)


def _gate_cuda_graphs() -> None:
    from torch._inductor import compile_fx

    gate = "codegen:cudagraphs"
    # `mode=` overrides the config, so setting that would not do.
    module = "torch._inductor.compile_fx"
    remedy = f"import {module}\n{module}.cudagraphify = lambda model, *args, **kwargs: model"

    def around(original: Around, model: Any, *args: Any, **kwargs: Any) -> Any:
        if gates.is_off(gate, use := _use(gate)):
            return model
        gates.record(gate, use, what="it records the kernels as a CUDA graph, and replays that", remedy=remedy)
        return original(model, *args, **kwargs)

    wrap(compile_fx, "cudagraphify", around)


def _gate_configs() -> None:
    """Each flag is a gate from when it is first read. Off means that it reads the other way."""
    from torch.utils._config_module import ConfigModule

    read = ConfigModule.__getattr__

    @functools.cache
    def gate_for(module: str, key: str, value: bool) -> str | None:
        worthwhile = not WATCHING_FLAG.search(key) if value else CAUTIOUS_FLAG.search(key)
        return f"config:{CONFIGS[module]}.{key}={value}" if worthwhile and module in CONFIGS else None

    def gated_read(module: Any, key: str) -> Any:
        value = read(module, key)
        if not isinstance(value, bool) or (gate := gate_for(module.__name__, key, value)) is None:
            return value
        if sys._getframe(1).f_globals.get("__name__") == ConfigModule.__module__ and "." not in key:
            return value  # A patch is saving the value that it will put back.
        if gates.is_off(gate):
            return not value
        gates.record(gate, "", inside=[], remedy=f"{module.__name__}.{key} = {not value}")
        return value

    ConfigModule.__getattr__ = gated_read


def install(detail: bool) -> list[str]:
    """With `detail`, uses keep the graph before and after. Returns what this PyTorch has no place for."""
    global _detail
    _detail = detail
    missing = []
    parts = (_gate_passes, _gate_rules, _gate_decompositions, _gate_lowerings, _gate_fusions, _gate_vectorization)
    for part in (*parts, _gate_kernel_choices, _gate_cuda_graphs, _gate_configs):
        try:
            part()
        except (AttributeError, ImportError):
            missing.append(f"this PyTorch's {part.__name__.removeprefix('_gate_')} could not be gated")
    return missing
