"""The private names of PyTorch that the backend needs: AOTAutograd, schemas and symbolic sizes."""

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

NAMESPACE = "matchstick"  # Of the ops that the backend itself puts into a graph.
KNOWN_NAMESPACES = ("aten", "prims", NAMESPACE)
_BACKEND_KEYS = {torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA}
_DIVISIONS = {"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}
_SYMPY_OPERATORS = {"Add": "+", "Mul": "*", "Min": "min", "Max": "max", **_DIVISIONS}


def through_autograd(
    module: Any,
    inputs: Sequence[Any],
    compile_aten: Callable[..., Any],
    wrap: Callable[[Any], Any] = lambda compiler: compiler,
) -> Callable[..., Any]:
    """`compile_aten` gets each ATen graph, its `role`, and how many of its results must keep their strides.

    `wrap` is applied to each of the three compilers that AOTAutograd is given.
    """
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    fixed: list[int | None] = [None]

    def partition(joint: Any, joint_inputs: Any, *, num_fwd_outputs: int, **options: Any) -> Any:
        # A saved tensor may change its strides unless the backward graph could tell.
        calls = [node.target for node in joint.graph.nodes if node.op == "call_function"]
        known = all(getattr(op, "namespace", "aten") in KNOWN_NAMESPACES for op in calls)
        blind = known and not any("strided" in op.__name__ for op in calls)
        fixed[0] = num_fwd_outputs if blind else None
        return min_cut_rematerialization_partition(joint, joint_inputs, num_fwd_outputs=num_fwd_outputs, **options)

    backend = aot_autograd(
        inference_compiler=wrap(lambda graph, _: compile_aten(graph, role="inference")),
        fw_compiler=wrap(lambda graph, _: compile_aten(graph, role="forward", fixed_results=fixed[0])),
        bw_compiler=wrap(lambda graph, _: compile_aten(graph, role="backward")),
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = backend(module, inputs)
    return compiled


def graph_cache() -> Any:
    """The module of that name, or None with a release of PyTorch whose cache can hold only Inductor's graphs."""
    try:
        results = importlib.import_module("torch._functorch._aot_autograd.aot_autograd_result")
        return (
            importlib.import_module("matchstick.internals.graph_cache")
            if hasattr(results, "BundledOutputCodeLoadable")
            else None
        )
    except ImportError:
        return None


@dataclass(frozen=True)
class Schema:
    parameters: tuple[tuple[str, Any], ...]  # Names and defaults.
    effects: dict[str, Any]
    is_dispatched: bool  # Some ops exist only for TorchScript, or only in Python.

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        return [*args, *(kwargs.get(name, default) for name, default in self.parameters[len(args) :])]


@functools.cache
def _schema(op: Any) -> Schema:
    schema = op._schema
    marked = [(position, each.alias_info) for position, each in enumerate(schema.arguments) if each.alias_info]
    effects: dict[str, Any] = {
        "writes": [position for position, info in marked if info.is_write],
        "ordered": not schema.returns
        or op.namespace not in KNOWN_NAMESPACES
        or torch.Tag.nondeterministic_seeded in op.tags,
    }
    if marked and any(result.alias_info for result in schema.returns):
        effects["aliases"] = marked[0][0]
    parameters = tuple((each.name, each.default_value) for each in schema.arguments)
    objects = any(word in str(each.type) for each in schema.returns for word in ("classes", "PyObject", "Generator"))
    has_kernel = torch._C._dispatch_has_kernel(op.name()) and not op.py_kernels.keys() & _BACKEND_KEYS
    return Schema(parameters, effects, has_kernel and not objects)


def schema_of(target: Any) -> Schema | None:
    return _schema(target) if isinstance(target, torch._ops.OpOverload) else None


def is_boxable(fake: Any) -> bool:
    """Whether the dispatcher can take the real value as the runtime holds it."""
    return isinstance(fake, torch.Tensor | torch.SymFloat | torch.SymBool | float | bool)


def is_plain_example(example: Any) -> bool:
    """Whether a value of Dynamo's graph is a dense tensor, of no subclass and under no transform."""
    fake = type(example) is torch._subclasses.FakeTensor
    return fake and example.layout == torch.strided and not torch._C._functorch.is_functorch_wrapped_tensor(example)


def transforms_autograd(node: Any) -> bool:
    """Whether a node of Dynamo's graph takes gradients, or belongs to functorch or to forward-mode autograd."""
    module = str(getattr(node.target, "__module__", ""))
    return "functorch" in module or module.startswith("torch.autograd")


def callable_of(target: Any) -> Callable[..., Any]:
    return torch._dynamo.disable(target) if isinstance(target, torch._ops.HigherOrderOperator) else target  # type: ignore[no-any-return]


def may_write(target: Any) -> bool:
    return isinstance(target, torch._ops.HigherOrderOperator) and "mutation" in target.__name__


@functools.lru_cache(maxsize=4096)
def _expression(expr: Any) -> Any:
    name = type(expr).__name__
    if expr.is_Integer:
        return int(expr)
    if name == "Pow" and expr.exp.is_Integer and expr.exp > 0:
        return ["*", *[_expression(expr.base)] * int(expr.exp)]
    return [_SYMPY_OPERATORS[name], *map(_expression, expr.args)] if name in _SYMPY_OPERATORS else str(expr)


def size_expression(size: Any) -> Any:
    """An integer, a name, or an operator and its operands in a list. What has no such form is a name."""
    return _expression(size.node.expr) if isinstance(size, torch.SymInt) else size


def dense_order(fake: Any) -> list[int] | None:
    """Its dimensions in memory, outermost first, if it fills its storage plainly. Nothing is guarded on."""

    def sample(size: Any) -> int:
        if not isinstance(size, torch.SymInt):
            return int(size)
        expr = size.node.expr
        return int(size.node.hint if size.node.has_hint() else expr.xreplace(dict.fromkeys(expr.free_symbols, 64)))

    if fake.is_neg() or fake.is_conj() or fake._is_zerotensor() or sample(fake.storage_offset()) != 0:
        return None
    sizes, strides = [sample(size) for size in fake.shape], [sample(stride) for stride in fake.stride()]
    order = sorted(range(len(sizes)), key=lambda dim: (-strides[dim], sizes[dim] == 1))
    extent = 1
    for dim in reversed(order):
        if sizes[dim] > 1 and strides[dim] != extent and 0 not in sizes:
            return None
        extent *= sizes[dim]
    return order


def boxed(function: Callable[..., Any]) -> Callable[..., Any]:
    from torch._functorch.aot_autograd import make_boxed_func

    return make_boxed_func(function)  # type: ignore[no-any-return]


def mark_exported_sizes(program: Any) -> None:
    """Marks as dynamic the sizes of an exported program's example inputs that it was exported with as symbols."""
    names = program.graph_signature.user_inputs
    traced = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    given = torch.utils._pytree.tree_leaves(program.example_inputs)
    fakes, reals = ([each for each in side if isinstance(each, torch.Tensor)] for side in (traced, given))
    for fake, real in zip(fakes, reals, strict=False):
        for dim, size in enumerate(fake.shape):
            if isinstance(size, torch.SymInt):
                torch._dynamo.maybe_mark_dynamic(real, dim)
