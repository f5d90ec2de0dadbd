"""The syntax of a live function, found again in its file or notebook cell."""

import ast
import copy
import dis
import functools
import linecache
import types
from collections.abc import Iterator

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
CodeKey = tuple[str, int, str]  # Unlike a code object, it can be sent between processes.


def code_key(code: types.CodeType) -> CodeKey:
    return code.co_filename, code.co_firstlineno, code.co_name


@functools.lru_cache(maxsize=64)
def parse_file(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _is_source_of(node: ast.AST, code: types.CodeType) -> bool:
    if isinstance(node, FunctionNode):
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return node.name == code.co_name and code.co_firstlineno in (first, node.lineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    # Several lambdas may share a line. From Python 3.11, instructions know their columns.
    columns = [
        column for line, _, column, end in getattr(code, "co_positions", tuple)() if line == node.body.lineno and end
    ]
    start = node.body.col_offset
    return not columns or min(columns) in (start, start + 1) or start in columns


@functools.lru_cache(maxsize=1024)
def _find(code: types.CodeType, file: str) -> ast.AST | None:
    return next((node for node in ast.walk(parse_file(file)) if _is_source_of(node, code)), None)


def has_source(code: types.CodeType) -> bool:
    return _find(code, code.co_filename) is not None


def syntax_of(code: types.CodeType, annotations: bool = False) -> FunctionNode:
    """A copy of the function's definition, without decorators, docstring or, unless asked for, annotations."""
    node = copy.deepcopy(_find(code, code.co_filename))
    if isinstance(node, ast.Lambda):
        definition = ast.parse("def function(): pass").body[0]
        assert isinstance(definition, ast.FunctionDef)
        definition.args, definition.body = node.args, [ast.Return(node.body)]
        node = definition
    assert isinstance(node, FunctionNode)
    node.decorator_list = []
    for inner in ast.walk(node):
        if isinstance(inner, FunctionNode):
            inner.returns = None
            if ast.get_docstring(inner) is not None:
                inner.body = inner.body[1:] or [ast.Pass()]
        elif isinstance(inner, ast.arg) and not annotations:
            inner.annotation = None
    return node


def end_after(node: ast.AST, line: int) -> None:
    """Makes a function return once the statement on that line is done."""
    for field in ("body", "orelse", "finalbody", "handlers"):
        block = getattr(node, field, None)
        for index, statement in enumerate(block if isinstance(block, list) else ()):
            if statement.lineno <= line <= statement.end_lineno:
                if not isinstance(statement, FunctionNode | ast.ClassDef):
                    end_after(statement, line)
                if field != "handlers":
                    setattr(node, field, [*getattr(node, field)[: index + 1], ast.Return()])
                return


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, types.CodeType):
            yield from _nested_code(item)


def spelt_names(code: types.CodeType) -> set[str]:
    """As `mentioned_attributes`, for code whose source is not read."""
    constants = [item for each in code.co_consts for item in (each if isinstance(each, tuple | frozenset) else [each])]
    return {*code.co_names, *(constant for constant in constants if isinstance(constant, str))}


def unread_parameters(code: types.CodeType) -> set[str]:
    node = _find(code, code.co_filename)
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)} if node else {"locals"}
    # super() reads the first by itself.
    parameters = code.co_varnames["super" in names : code.co_argcount + code.co_kwonlyargcount]
    return set() if "locals" in names else set(parameters) - names


def outer_values(function: types.FunctionType) -> dict[str, object]:
    """What the function reads from its globals and its closure, by name."""
    names = [
        instruction.argval
        for code in _nested_code(function.__code__)
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name != "__class__" and cell != types.CellType():
            values[name] = cell.cell_contents
    return values


class Rebind(ast.NodeTransformer):
    """Points a function's outer names at their extracted definitions."""

    def __init__(self, expressions: dict[str, str]) -> None:
        self.expressions = expressions

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return ast.Name(self.expressions.get(node.id, node.id), node.ctx)

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        if not all(name in self.expressions for name in node.names):
            return node
        return ast.Global([self.expressions[name] for name in node.names])

    visit_Nonlocal = visit_Global


def mentioned_attributes(node: ast.AST) -> set[str]:
    """The attribute names that the code may look up, by a dot or as a string."""
    names = {inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
    constants = [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant)]
    return names | {value for value in constants if isinstance(value, str)}
