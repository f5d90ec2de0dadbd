"""Hands the engine the syntax trees of a script's extracted source, with each expression's value in eager."""

import ast
import itertools
from typing import Any

import torch

from matchstick.extract.literals import constant_code, tensor_code
from matchstick.places import Json

MAX_VALUE_TEXT = 120
MAX_ITEMS = 8
_HAS_A_VALUE = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare)
_ALSO_HAS_A_VALUE = (ast.IfExp, ast.ListComp, ast.DictComp, ast.JoinedStr)


def value_code(value: Any) -> str | None:
    if isinstance(value, torch.Tensor):
        return tensor_code(value.detach(), MAX_ITEMS)
    if type(value) in (tuple, list) and len(value) <= MAX_ITEMS:
        items = [value_code(item) for item in value]
        text = "".join(f"{item}, " for item in items)
        return None if None in items else f"({text})" if isinstance(value, tuple) else f"[{text}]"
    return "{}" if type(value) is dict and not value else constant_code(value)


def tidied(text: str) -> str:
    """The same program as `ast` would write it, without the `pass` statements that edits leave."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                kept = [statement for statement in block if not isinstance(statement, ast.Pass)]
                setattr(node, field, kept or (block[:1] if field == "body" else []))
    return ast.unparse(tree)


class _Tree:
    """Lists a definition's nodes, parents first, and wraps its expressions in calls that note their values."""

    def __init__(self, text: str, nodes: list[Json]) -> None:
        self.source = text.encode()
        self.starts = [0, 0, *itertools.accumulate(len(line) + 1 for line in self.source.split(b"\n"))]
        self.nodes = nodes
        self.own: list[Json] = [{"type": "Module", "end": len(self.source)}]

    def _span(self, node: Any) -> list[int]:
        return [self.starts[node.lineno] + node.col_offset, self.starts[node.end_lineno] + node.end_col_offset]

    def _extent(self, node: Any, parent: Any, field: str) -> list[int]:
        """With a definition's decorators, and a parameter's stars and default."""
        begin, end = self._span(node)
        if decorators := getattr(node, "decorator_list", None):
            begin = self._span(decorators[0])[0] - 1
        if isinstance(node, ast.arg):
            positional = reversed([*parent.posonlyargs, *parent.args])
            defaults = dict(zip(positional, reversed(parent.defaults), strict=False))
            defaults |= {key: value for key, value in zip(parent.kwonlyargs, parent.kw_defaults, strict=True) if value}
            begin -= {"vararg": 1, "kwarg": 2}.get(field, 0)
            end = self._span(defaults[node])[1] if node in defaults else end
        return [begin, end]

    def visit_fields(self, node: ast.AST, index: int) -> None:
        for field, value in ast.iter_fields(node):
            # Positions inside an f-string are not reliable, and a pattern or an annotation must stay as it is.
            if isinstance(node, ast.JoinedStr) or field in ("pattern", "annotation"):
                continue
            children = [
                self.visit(child, node, field, index) for child in (value if isinstance(value, list) else [value])
            ]
            setattr(node, field, children if isinstance(value, list) else children[0])

    def visit(self, node: Any, parent: ast.AST, field: str, parent_index: int) -> Any:
        if not isinstance(node, ast.AST):
            return node
        if not hasattr(node, "lineno"):
            self.visit_fields(node, parent_index)
            return node
        begin, end = self._extent(node, parent, field)
        name = next((getattr(node, key) or "" for key in ("id", "attr", "arg", "name") if hasattr(node, key)), "")
        stored = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        entry = {"type": type(node).__name__, "field": field, "parent": parent_index, "begin": begin, "end": end}
        entry |= {"name": name, "stored": stored}
        self.own.append(entry)
        self.visit_fields(node, len(self.own) - 1)
        if stored or not isinstance(node, (*_HAS_A_VALUE, *_ALSO_HAS_A_VALUE)):
            return node
        entry["skipped"] = True
        self.nodes.append(entry)
        note = ast.Call(ast.Name("observe_expression", ast.Load()), [ast.Constant(len(self.nodes) - 1), node], [])
        return ast.copy_location(note, node)


class SyntaxObserver:
    def __init__(self, script: str, sources: list[str], outcome: Json) -> None:
        self._expressions: list[Json] = []
        outcome["syntax"] = []
        for source in sources:
            text = tidied(source)
            tree, module = _Tree(text, self._expressions), ast.parse(text)
            tree.visit_fields(module, 0)
            outcome["syntax"].append({"text": text, "nodes": tree.own})
            script = script.replace(f"\n{source}\n\n", f"\n{ast.unparse(ast.fix_missing_locations(module))}\n\n", 1)
        self.script = script

    def __call__(self, index: int, value: Any) -> Any:
        entry = self._expressions[index]
        if entry["skipped"]:
            code = value_code(value) or ""
            entry.update(skipped=False, value=code if len(code) <= MAX_VALUE_TEXT else "")
        return value
