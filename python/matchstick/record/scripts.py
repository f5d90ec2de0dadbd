"""The program's own script as source that can be reduced: the last resort for a failure that no part of it replays."""

import ast
import os
import symtable
import sys

from matchstick.extract.functions import parse_file
from matchstick.places import Json, is_installed

LARGEST_BYTES = 200_000


class _WithoutAnnotations(ast.NodeTransformer):
    """A name that is declared global may not have one."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Pass() if node.value is None else ast.Assign([node.target], node.value, lineno=node.lineno)

    def visit_FunctionDef(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_ClassDef = visit_AsyncFunctionDef = visit_FunctionDef


def _surroundings(folder: str, seed: int) -> str:
    """What the script had from outside. The search removes whatever of it is not needed."""
    lines = ["import os", "import random", "import sys", "import torch", f"random.seed({seed})"]
    lines += [f"torch.manual_seed({seed})", f"os.chdir({os.getcwd()!r})", f"sys.path.insert(0, {folder!r})"]
    lines += ["import numpy", f"numpy.random.seed({seed})"] * ("numpy.random" in sys.modules)
    return "\n".join([*lines, f"sys.argv[1:] = {sys.argv[1:]!r}"])


def main_script(seed: int) -> Json:
    """Its text as it is, and as a function `program` that can be run twice."""
    file = getattr(sys.modules["__main__"], "__file__", None) or ""
    if not file.endswith(".py") or is_installed(file) or os.path.getsize(file) > LARGEST_BYTES:
        return {}
    tree = parse_file(file)
    body = tree.body[ast.get_docstring(tree) is not None :]
    body = [each for each in body if not (isinstance(each, ast.ImportFrom) and each.module == "__future__")]
    text = _surroundings(os.path.dirname(os.path.abspath(file)), seed) + "\n" + ast.unparse(ast.Module(body, []))
    symbols = symtable.symtable(text, file, "exec").get_symbols()
    function = ast.parse("def program(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    names = ast.Global([symbol.get_name() for symbol in symbols if symbol.is_local()])
    function.body = [names, *_WithoutAnnotations().visit(ast.parse(text)).body]
    return {"script": os.path.basename(file), "text": text, "function": ast.unparse(function)}
