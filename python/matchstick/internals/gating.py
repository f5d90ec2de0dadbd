"""Puts a gate on each optional decision of the installed PyTorch. Only a trial's own process is ever changed."""

import collections
import contextlib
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
from matchstick.places import Json, source_of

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
_pass_remedies: list[Json] = [{}]  # For the pass that is running.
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


def _setting(name: str, value: Any) -> Json:
    """The fields of a remedy that is one config."""
    return {"remedy": f"{name} = {value!r}", "configs": {name: repr(value)}}


def _inductor(key: str, value: Any) -> Json:
    return _setting(f"torch._inductor.config.{key}", value)


def _without_partials(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _about(what: str, function: Any) -> str:
    """A gate in words, with the place of the function behind it. Only a trial in detail is asked for that."""
    if not _detail:
        return ""
    code = getattr(inspect.unwrap(_without_partials(function)), "__code__", None)
    if code is None or "/torch/" not in code.co_filename:
        return what
    return f"{what}, at {re.sub(r'.*/(?=torch/)', '', code.co_filename)}:{code.co_firstlineno}"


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


def _rewrite(name: str, use: str, graph: Any, apply: Callable[[], Any], what: str, known: Json) -> Any:
    """Applies a pass or a rule, and records what it did to the graph."""
    before = _lines(graph)
    fields = known | {"what": what, "before": _excerpt(before, []) if _detail else ""}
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
    function = _without_partials(function)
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
        known = _pass_remedies[-1] | {"about": _about("a pass that rewrites the whole graph", function)}
        return _rewrite(gate, use, graph, lambda: original(*args, **kwargs), "", known)

    wrap(module, name, around)
    getattr(module, name).is_gated = True


def _gate_passes() -> None:
    from torch._inductor import compile_fx, config
    from torch._inductor.pattern_matcher import PatternMatcherPass
    from torch.fx.passes.graph_transform_observer import GraphTransformObserver

    def around_observed(original: Around, observer: Any, function: Any) -> Any:
        inner = getattr(function, "func", function)
        own = getattr(inner, "__module__", "").partition(".")[0] != "torch"
        remedy = _inductor("disabled_passes", observer.passname)
        remedy["remedy"] = f"torch._inductor.config.disabled_passes += {',' + observer.passname!r}"
        if own and hasattr(config, observer.passname):
            remedy = _inductor(observer.passname, None)
        gate = f"custom_pass:{_name_of(function)}" if own else f"pass:{_name_of(function).lstrip('_')}"
        gate = f"pass:{observer.passname}" if gate == "pass:<lambda>" else gate
        _pass_remedies.append(remedy | {"group": observer.passname})
        try:
            if hasattr(inner, "is_gated") or isinstance(getattr(inner, "__self__", None), PatternMatcherPass):
                return original(observer, function)
            if gates.is_off(gate, use := _use(gate)):
                return None
            about = _about("a pass of your own" if own else "a pass that rewrites the whole graph", function)
            apply = functools.partial(original, observer, function)
            return _rewrite(gate, use, observer.gm.graph, apply, "", remedy | {"about": about})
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

    def known() -> Json:
        remedy = _pass_remedies[-1] or _inductor("pattern_matcher", False)
        group = f", one of those that Inductor runs together as {remedy['group']}" if "group" in remedy else ""
        cells = inspect.getclosurevars(check).nonlocals if _detail and inspect.isfunction(check) else {}
        function = getattr(unchanged, "handler", None) or cells.get("search_fn", check)
        return remedy | {"about": _about(f"a rule that replaces a pattern of ops{group}", function)}

    def gated_check(match: Any) -> Any:
        node = match.output_node()
        if gates.is_off(gate(), use := _use(gate(), node.name, counted=False)):
            return False
        with gates.applying(gate(), use + " check", what=f"it checks {_where(node)}", **known()) as ending:
            ending["idle"] = True
            return check(match)

    def gated_apply(match: Any, graph: Any, node: Any) -> None:
        use = _use(gate(), match.output_node().name, counted=False)
        _rewrite(gate(), use, graph, lambda: apply(match, graph, node), f"it matches {_where(node)}", known())

    entry.extra_check, entry.apply, entry.is_gated = gated_check, gated_apply, True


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
        about = _about("the rewriting of one op as simpler ones", getattr(mode, "decomposition_table", older)[operator])
        call = f"{operator}({', '.join(map(_brief, args[0]))})"
        with gates.applying(gate, use, what=f"it expands {call}", remedy="\n".join(remedy), about=about) as ending:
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
        about = _about("the translation of one op into Inductor's loops", lowered)
        before = node.format_node() if _detail else ""
        with gates.applying(gate, use, what=f"it lowers {_where(node)}", remedy=remedy, before=before, about=about):
            result = original(graph, node)
        if isinstance(getattr(getattr(result, "data", None), "data", None), ir.Pointwise):
            if gates.is_off("inlining", use):
                result.realize()
            else:
                what = f"it computes {_where(node)} inside its users"
                about = _about("recomputing a pointwise result wherever it is used, in place of storing it", original)
                gates.record("inlining", use, what=what, about=about, **_inductor("realize_opcount_threshold", 0))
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
        known = _inductor("max_fusion_size", 1) | {"about": _about("the joining of two loops into one", original)}
        with gates.applying(*gate_and_use(first.scheduler, first, second), what=what, **known):
            return original(owner, first, second, *args)

    wrap(Scheduler, "can_fuse", around_question)
    if hasattr(Scheduler, "fuse_two_nodes"):
        wrap(Scheduler, "fuse_two_nodes", around_fusion)
    else:
        for backend in (BaseScheduling, CppScheduling):
            wrap(backend, "fuse", around_fusion)


def _gate_vectorization() -> None:
    from torch._inductor.codegen.cpp import CppKernelProxy, TilingSelect

    kernel = [""]

    def around_kernel(original: Around, proxy: Any, nodes: list[Any]) -> Any:
        kernel[0] = _origins(nodes)
        return original(proxy, nodes)

    def around_tiling(original: Around, *args: Any) -> Any:
        factors, indices, *rest = original(*args)
        steps = [("vectorization", "vectorises", "the use of SIMD instructions in a C++ loop")]
        steps += [
            ("vectorized_tiling", "transposes tiles in", "the tiling of two C++ loops that read in different orders")
        ]
        for depth, (name, verb, about) in enumerate(steps[: len(factors)]):
            if gates.is_off(gate := f"codegen:{name}", use := _lowering_use(gate, kernel[0])):
                return factors[:depth], indices[len(indices) - depth :], *rest
            known = _inductor("cpp.simdlen", 1) | {"about": _about(about, original)}
            inside = ["codegen:vectorization"][:depth]
            gates.record(gate, use, what=f"it {verb} the loop of {kernel[0]}", inside=inside, **known)
        return factors, indices, *rest

    wrap(CppKernelProxy, "codegen_nodes", around_kernel)
    wrap(TilingSelect, "select_tiling", around_tiling)


def _gate_loop_splitting() -> None:
    from torch._inductor.codegen import cpp

    gate, about = "codegen:loop_splitting", "the splitting of a C++ loop whose index is divided"
    owner = f"{cpp.__name__}.CppScheduling"
    remedy = "\n".join([f"import {cpp.__name__}", f"{owner}.try_loop_split = lambda self, nodes: nodes", FRESH_CACHES])

    def around(original: Around, scheduling: Any, nodes: list[Any]) -> Any:
        if gates.is_off(gate, use := _lowering_use(gate, _origins(nodes))):
            return nodes
        sizes, what = [node.group for node in nodes], f"it splits the loop of {_origins(nodes)}"
        with gates.applying(gate, use, what=what, remedy=remedy, about=_about(about, original)) as ending:
            split = original(scheduling, nodes)
            ending["idle"] = [node.group for node in split] == sizes
        return split

    wrap(cpp.CppScheduling, "try_loop_split", around)


def _gate_local_buffers() -> None:
    """Inductor keeps a buffer local to a fused outer loop only if it has no user outside, so one is added."""
    from torch._inductor.codegen.cpp import CppScheduling

    gate, about = (
        "fusion:outer_loop_local_buffers",
        "keeping one row of a result for each thread, inside fused outer loops",
    )

    def around(original: Around, scheduling: Any, fused: Any) -> Any:
        parts = fused.get_nodes()
        buffers = [buffer for part in parts if not part.is_reduction() for buffer in part.get_outputs()]
        buffers = [buffer for buffer in buffers if all(user.node in parts for user in buffer.users)]
        if not buffers:
            return original(scheduling, fused)
        if gates.is_off(gate, use := _lowering_use(gate, _origins(parts))):
            with contextlib.ExitStack() as stack:
                for buffer in buffers:
                    outsider = copy.copy(buffer.users[0])
                    outsider.node = fused
                    stack.enter_context(mock.patch.object(buffer, "users", [*buffer.users, outsider]))
                return original(scheduling, fused)
        known = _inductor("max_fusion_size", 1) | {"about": _about(about, original), "inside": ["fusion:outer_loop"]}
        with gates.applying(gate, use, what=f"it keeps results of {_origins(parts)} in local buffers", **known):
            return original(scheduling, fused)

    wrap(CppScheduling, "codegen_outer_loop_node", around)


def _gate_kernel_choices() -> None:
    from torch._inductor.select_algorithm import AlgorithmSelectorCache, ExternKernelCaller

    def around(original: Around, cache: Any, name: str, choices: list[Any], *args: Any, **kwargs: Any) -> Any:
        library = [each for each in choices if isinstance(each, ExternKernelCaller)]
        if not 0 < len(library) < len(choices):
            return original(cache, name, choices, *args, **kwargs)
        if gates.is_off(gate := f"codegen:choice_of_{name}", use := _use(gate)):
            return original(cache, name, library[:1], *args, **kwargs)
        what = f"it autotunes {name} among {len(choices) - len(library)} generated kernels and the library's own"
        known = _inductor(f"max_autotune_{'conv' if 'conv' in name else 'gemm'}_backends", "ATEN")
        with gates.applying(gate, use, what=what, about=_about("the choice of a kernel by timing", original), **known):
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

    @functools.cache
    def known(module: str, key: str, value: bool) -> Json:
        return _setting(f"{module}.{key}", not value) | {"about": f"a flag in {module.replace('.', '/')}.py"}

    def gated_read(module: Any, key: str) -> Any:
        value = read(module, key)
        if not isinstance(value, bool) or (gate := gate_for(module.__name__, key, value)) is None:
            return value
        if sys._getframe(1).f_globals.get("__name__") == ConfigModule.__module__ and "." not in key:
            return value  # A patch is saving the value that it will put back.
        if gates.is_off(gate):
            return not value
        gates.record(gate, "", inside=[], **known(module.__name__, key, value))
        return value

    ConfigModule.__getattr__ = gated_read


def install(detail: bool) -> list[str]:
    """With `detail`, uses keep the graph before and after. Returns what this PyTorch has no place for."""
    global _detail
    _detail = detail
    missing = []
    parts = (_gate_passes, _gate_rules, _gate_decompositions, _gate_lowerings, _gate_fusions, _gate_vectorization)
    for part in (
        *parts,
        _gate_loop_splitting,
        _gate_local_buffers,
        _gate_kernel_choices,
        _gate_cuda_graphs,
        _gate_configs,
    ):
        try:
            part()
        except (AttributeError, ImportError):
            missing.append(
                f"this PyTorch's {part.__name__.removeprefix('_gate_').replace('_', ' ')} could not be gated"
            )
    return missing
