"""What must be registered before a graph can call it: custom ops and Triton kernels."""

import ast
import os
import re
import sys
import types
from typing import Any

import torch

from matchstick.extract import functions
from matchstick.extract.definitions import Definitions
from matchstick.internals import ops
from matchstick.places import is_platform

MOST_REGISTERING = 3
_BUILT_IN = {"aten", "prims", "prim", "_c10d_functional", "c10d", "_c10d_functional_autograd", "quantized", "mkldnn"}


def expression(extractor: Definitions, value: Any, hint: str) -> str | None:
    if isinstance(value, ops.OPERATOR_TYPES):
        name = ops.operator_name(value)
        extractor.once(("operator", name), lambda: _register(extractor, name))
        return f"torch.ops.{value}"
    if not isinstance(value, str) and (made := ops.custom_op(value)) is not None:
        return extractor.once(("operator", made.name), lambda: _register(extractor, made.name))
    if isinstance(value, torch.library.Library):
        name = extractor.remember(value, extractor.name(hint))
        extractor.define(name, f"{name} = torch.library.Library({value.ns!r}, {value.kind!r}, {value.dispatch_key!r})")
        return name
    return _triton_kernel(extractor, value, hint) if type(value).__module__.startswith("triton.runtime") else None


def _register(extractor: Definitions, name: str) -> str:
    namespace = name.partition("::")[0]
    path = "torch.ops." + name.replace("::", ".")
    if namespace in _BUILT_IN:
        return path
    made = ops.custom_op(name)
    if made is not None and extractor.extracts(getattr(getattr(made.function, "__code__", None), "co_filename", None)):
        _extract_custom_op(extractor, path, made)
    elif not _extract_registering_statements(extractor, path, name):
        modules = [made.function.__module__] if made is not None else _registering_modules(name)
        for module in modules:
            extractor.define(path, f"{extractor.module(module)}  # Registers {name}.")
        if not modules and namespace != "inductor":
            for library in torch.ops.loaded_libraries:
                extractor.define(path, f"torch.ops.load_library({library!r})", f"loads {library}")
    return path


def _registering_modules(name: str) -> list[str]:
    """The package that has a Library for the op's namespace, and those of its modules that define the op's name."""
    namespace, _, op = name.partition("::")
    tables = {key: getattr(module, "__dict__", {}) for key, module in list(sys.modules.items())}
    tables = {key: table for key, table in tables.items() if not is_platform(str(table.get("__file__") or os.__file__))}

    def has_library(table: dict[str, Any]) -> bool:
        return any(type(value) is torch.library.Library and value.ns == namespace for value in list(table.values()))

    owners = [namespace] if namespace in sys.modules else [key for key, table in tables.items() if has_library(table)]
    packages = {owner.partition(".")[0] for owner in owners} - {"__main__"}

    def defines(table: dict[str, Any]) -> bool:
        statements = functions.parse_file(table["__file__"]).body if op in table else ()
        return any(isinstance(each, ast.FunctionDef) and each.name == op for each in statements)

    definers = [key for key, table in tables.items() if key.partition(".")[0] in packages and defines(table)]
    return [*(owner for owner in owners[:1] if packages), *definers[:MOST_REGISTERING]]


def _extract_custom_op(extractor: Definitions, path: str, made: ops.CustomOp) -> None:
    op = made.name.partition("::")[2]

    def extracted(function: Any, role: str) -> str:
        if not isinstance(function, types.FunctionType) or not extractor.extracts(function.__code__.co_filename):
            return extractor.expression(function)
        if extractor.ran is not None:  # Eager never runs these.
            extractor.ran.add(functions.code_key(function.__code__))
        return extractor.once(("role", id(function)), lambda: extractor.function(function, op + role))

    function = extracted(made.function, "")
    lines = [f"torch.library.custom_op({made.name!r}, {function}, mutates_args={made.mutated}, schema={made.schema!r})"]
    for device, kernel in made.kernels.items():
        lines.append(f"torch.library.register_kernel({made.name!r}, {device!r}, {extracted(kernel, '_' + device)})")
    if made.fake is not None:
        lines.append(f"torch.library.register_fake({made.name!r}, {extracted(made.fake, '_fake')})")
    if made.backward is not None:
        parts = f"{extracted(made.backward, '_backward')}, setup_context={extracted(made.setup_context, '_setup')}"
        lines.append(f"torch.library.register_autograd({made.name!r}, {parts})")
    extractor.define(path, "\n".join(lines), f"includes the custom op {made.name}")


def _extract_registering_statements(extractor: Definitions, path: str, name: str) -> bool:
    """The dispatcher does not give Python kernels back, so this copies the top-level statements that name the op."""
    namespace, _, op = name.partition("::")
    spelling = re.compile(rf"({re.escape(namespace)}::)?{re.escape(op)}([.(].*)?", re.DOTALL)
    texts = []
    for module in {id(each): each for each in list(sys.modules.values())}.values():  # The main one has two names.
        file = getattr(module, "__dict__", {}).get("__file__")
        for statement in functions.parse_file(file).body if isinstance(file, str) and extractor.extracts(file) else ():
            heads: list[ast.expr] = getattr(statement, "decorator_list", [])
            if isinstance(statement, ast.Expr):
                heads = [statement.value]
            strings = [node.value for head in heads for node in ast.walk(head) if isinstance(node, ast.Constant)]
            if any(isinstance(text, str) and spelling.fullmatch(text) for text in strings):
                texts.append(_rebound(extractor, statement, vars(module)))
    if texts:
        extractor.define(path, "\n\n\n".join(texts), f"includes the custom op {name}")
    return bool(texts)


def _rebound(extractor: Definitions, statement: ast.stmt, names: dict[str, Any]) -> str:
    copy = ast.parse(ast.unparse(statement)).body[0]
    nodes = list(ast.walk(copy))
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    read = [node.id for node in nodes if isinstance(node, ast.Name) and node.id in names and node.id not in bound]
    return ast.unparse(functions.Rebind({key: extractor.variable(names[key], key) for key in read}).visit(copy))


def _triton_kernel(extractor: Definitions, kernel: Any, hint: str) -> str | None:
    triton = extractor.module("triton")
    if isinstance(getattr(kernel, "fn", None), types.FunctionType):
        return extractor.function(kernel.fn, hint, decorator=f"@{triton}.jit\n")
    if not hasattr(kernel, "configs"):
        return None
    configs = ", ".join(
        f"{triton}.Config({extractor.expression(config.kwargs)}, {config.num_warps}, {config.num_stages})"
        for config in kernel.configs
    )
    inner = extractor.expression(kernel.fn, hint)
    name = extractor.name(f"tuned_{inner}")
    keywords = {"key": kernel.keys} | {
        key: names for key in ("reset_to_zero", "restore_value") if (names := getattr(kernel, key))
    }
    text = ", ".join(f"{key}={value!r}" for key, value in keywords.items())
    extractor.define(name, f"{name} = {triton}.autotune([{configs}], {text})({inner})")
    return name


def grid_chooser(extractor: Definitions, kernel: Any) -> str:
    """The name of a function that takes a grid for each of an autotuned kernel's configs, and chooses among them."""

    def define() -> str:
        name, keys = extractor.name("grid_by_config"), sorted({key for each in kernel.configs for key in each.kwargs})
        rows = extractor.expression([[each.kwargs.get(key) for key in keys] for each in kernel.configs])
        chosen = ", ".join(f"meta.get({key!r})" for key in keys)
        extractor.define(name, f"def {name}(*grids):\n    return lambda meta: grids[{rows}.index([{chosen}])]")
        return name

    return extractor.once(("grids", id(kernel)), define)
