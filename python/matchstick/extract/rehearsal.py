"""Attributes are extracted if their name is mentioned anywhere, so many are never used. One of those that cannot be
rebuilt must not take the whole script down."""

import ast
from typing import Any

import torch

from matchstick.places import Json


def _runs(statement: ast.stmt, names: dict[str, Any]) -> bool:
    try:
        exec(compile(ast.Module([statement], []), "<extracted>", "exec", dont_inherit=True), names)
    except Exception:
        return False
    return True


def _working(statement: ast.stmt, names: dict[str, Any]) -> bool:
    """A class may keep its methods and lose the other members."""
    if _runs(statement, names):
        return True
    if isinstance(statement, ast.ClassDef):
        kept = [part for part in statement.body if not isinstance(part, ast.Assign) or _runs(part, dict(names))]
        statement.body = kept or ast.parse("pass").body
        return _runs(statement, names)
    return False


def drop_what_cannot_run(definitions: list[Json]) -> list[Json]:
    """Runs the definitions' statements, and leaves out those that raise. Registrations and patches are not run."""
    names: dict[str, Any] = {"torch": torch, "__name__": "__main__"}
    rehearsed = []
    for definition in definitions:
        statements = ast.parse(definition["text"]).body
        registers = definition["provides"][0].startswith(("torch.ops.", "."))
        if not registers and "torch.library.Library(" not in definition["text"]:
            statements = [statement for statement in statements if _working(statement, names)]
        if statements:
            rehearsed.append(definition | {"text": "\n".join(ast.unparse(statement) for statement in statements)})
    return rehearsed


def _read_at_once(node: ast.AST) -> set[str]:
    """The names that a statement reads when it runs, as against when a function that it defines is called."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        parts = [node.args, *getattr(node, "decorator_list", ())]
    else:
        parts = list(ast.iter_child_nodes(node))
    return {node.id} if isinstance(node, ast.Name) else set().union(*map(_read_at_once, parts))


def with_state_marked(definitions: list[Json]) -> list[Json]:
    """Marks those that only build objects, and that no other needs in order to be defined."""
    needed: set[str] = set()
    marked = []
    for definition in reversed(definitions):
        tree = ast.parse(definition["text"])
        builds = all(isinstance(statement, ast.Assign | ast.Expr) for statement in tree.body)
        registers = definition["provides"][0].startswith(("torch.", ".")) or "torch.library" in definition["text"]
        is_type = any(word in definition["text"] for word in (".Enum(", ".namedtuple(", "allow_in_graph("))
        state = builds and not registers and not is_type and needed.isdisjoint(definition["provides"])
        needed |= set() if state else _read_at_once(tree)
        marked.append(definition | {"state": state})
    return marked[::-1]
