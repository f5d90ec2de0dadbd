"""The definitions that a script needs, with their names. Functions are written here, and other values by a subclass."""

import abc
import ast
import builtins
import contextlib
import keyword
import os
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from matchstick import secrecy
from matchstick.extract import functions, literals
from matchstick.places import ENTRY_POINTS, Json, is_installed, is_platform

MAX_DEFINITIONS = 2000
_RESERVED = {"torch", "forward", "compiled", "run", "load", "observe", "expected", "actual", "os", "math", "operator"}
_RESERVED |= {"program", "earlier", "export_call", "built_once", "world", "start_ranks", "unwrapped", "FakeStore"}
_RESERVED |= ENTRY_POINTS
# Copies of these would lack what they register with PyTorch.
_ALWAYS_IMPORTED = ("/numpy", "/triton", "/torchao")


class TooMuchToExtract(Exception):
    pass


class Definitions(abc.ABC):
    """Without `ran`, the user's own code is extracted whole and libraries are imported. With it, any code that ran is
    extracted, the libraries' too, and objects keep only the attributes that such code mentions.

    Either way, free text is kept only under a key that is among `attributes`, if those are given.
    """

    def __init__(self, ran: set[functions.CodeKey] | None = None, attributes: set[str] | None = None) -> None:
        self.ran = ran
        self.attributes = attributes or set()
        self._knows_keys = attributes is not None
        self.mentioned: set[str] = set()
        self.last_lines: dict[types.CodeType, int] = {}  # Of the functions that are extracted only in part.
        self.definitions: list[Json] = []
        self.pinned: set[int] = set()  # The objects that need a name, since a later statement changes them.
        self.unread = False  # While a value is written whose key no code that ran spells.
        self.instantiated: set[type] = set()  # The classes that extracted code names, and so may call.
        self.unwritten: dict[str, str] = {}  # The statements that create the objects now being extracted.
        self._files = {file for file, _, _ in ran or ()}
        self._names: set[str] = set(_RESERVED)
        self._known: dict[object, tuple[Any, str]] = {}
        self._unfinished: list[Callable[[], None]] = []

    def name(self, wish: str) -> str:
        stem = re.sub(r"\W", "_", wish).lstrip("0123456789") or "value"
        stem = stem.strip("_") or "value" if stem.startswith("__") else stem  # A class would mangle it.
        name, number = stem, 0
        while name in self._names or keyword.iskeyword(name) or hasattr(builtins, name):
            number += 1
            name = f"{stem}_{number}"
        self._names.add(name)
        return name

    def define(self, name: str, text: str, note: str = "", also: tuple[str, ...] = ()) -> Json:
        if len(self.definitions) > MAX_DEFINITIONS:
            raise TooMuchToExtract(f"it needs more than {MAX_DEFINITIONS} definitions")
        self.definitions.append({"provides": [name, *also], "text": text, "note": note})
        return self.definitions[-1]

    def once(self, key: object, make: Callable[[], str]) -> str:
        if key not in self._known:
            self._known[key] = (key, make())
        return self._known[key][1]

    def remember(self, value: Any, expression: str) -> str:
        self._known[id(value)] = (value, expression)
        return expression

    def later(self, step: Callable[[], None]) -> None:
        """For what a definition needs only when it is called, and so may be defined after it."""
        self._unfinished.append(step)

    def finish(self) -> list[Json]:
        while self._unfinished:
            self._unfinished.pop(0)()
        return self.definitions

    @contextlib.contextmanager
    def whether_it_ran_or_not(self) -> Iterator[None]:
        """For what only the compiler calls, such as a backend or a pass."""
        self.finish()
        before, self.ran, self._knows_keys = (self.ran, self._knows_keys), None, False
        try:
            yield
            self.finish()
        finally:
            self.ran, self._knows_keys = before

    def met(self) -> list[Any]:
        return [value for key, (value, _) in self._known.items() if isinstance(key, int)]

    def wanted(self, attribute: str) -> bool:
        return self.ran is None or attribute in self.attributes

    def extracts(self, file: str | None) -> bool:
        """Whether code from this file is copied, as against imported."""
        if not file or is_platform(file) or not (file.endswith(".py") or not os.path.exists(file)):
            return False
        if not is_installed(file):
            return True
        package = re.sub(r"(-packages/[^/]+).*", r"\1", file)
        return not package.endswith(_ALWAYS_IMPORTED) and any(other.startswith(package) for other in self._files)

    def module(self, name: str) -> str:
        def define() -> str:
            root = name.partition(".")[0]
            self._names.add(root)
            foreign = root != "torch" and root not in sys.stdlib_module_names
            text = f"import {name}"
            file = getattr(sys.modules.get(root), "__file__", None) or ""
            if foreign and file and not is_installed(file):
                folder = os.path.dirname(file.removesuffix("/__init__.py"))
                text = f"{self.module('sys')}.path.append({folder!r})\n{text}"
            if name not in literals.ALWAYS_IMPORTED:
                self.define(name, text, f"imports {root}" if foreign else "")
            return name

        return self.once(("module", name), define)

    def expression(self, value: Any, hint: str = "value") -> str:
        if type(value) is str:
            value = secrecy.stand_in(value, hint, self.unread)
        elif type(value) is bytes:
            value = secrecy.stand_in(value.decode("latin-1"), hint, self.unread).encode("latin-1")
        if (code := literals.constant_code(value)) is not None:
            return code
        if id(value) not in self._known:
            code = self._expression(value, hint)
            if id(value) in self.pinned and not all(part.isidentifier() for part in code.split(".")):
                code = self.named(code, hint)
            return self.remember(value, code)
        expression = self._known[id(value)][1]
        if expression in self.unwritten:  # An object that refers back to itself must exist before its attributes do.
            self.define(expression, self.unwritten.pop(expression))
        return expression

    def member(self, key: Any, value: Any, hint: str) -> str:
        """Like `expression`, for an item or an attribute."""
        unread = self._knows_keys and key not in self.attributes if isinstance(key, str) else self.unread
        with self.reading(not unread):
            return self.expression(value, hint)

    @contextlib.contextmanager
    def reading(self, read: bool) -> Iterator[None]:
        before, self.unread = self.unread, not read
        try:
            yield
        finally:
            self.unread = before

    def named(self, code: str, hint: str, note: str = "") -> str:
        name = self.name(hint)
        self.define(name, f"{name} = {code}", note)
        return name

    def unbound(self, value: Any, hint: str) -> str:
        """Like `expression`, but a function of the user's gets a definition that no other name is bound to."""
        own = isinstance(value, types.FunctionType) and self.extracts(value.__code__.co_filename)
        if not own:
            return self.expression(value, hint)
        known = self._known.get(id(value))
        name = self.function(value, hint)
        self._known.pop(id(value), None)
        self._known |= {id(value): known} if known else {}
        return name

    def variable(self, value: Any, name: str) -> str:
        """Like `expression`, for something that a function reads by name: a constant or container stays a variable."""
        if isinstance(value, type):
            self.instantiated.add(value)
        if callable(value) or isinstance(value, types.ModuleType):
            expression = self.expression(value, name)
            if all(part.isidentifier() for part in expression.split(".")):
                return expression

        def define() -> str:
            expression = self.expression(value, name)
            return expression if expression in self._names else self.named(expression, name)

        return self.once(("variable", name, id(value)), define)

    @abc.abstractmethod
    def _expression(self, value: Any, hint: str) -> str:
        """For a value that is no constant and has not been met before."""

    def missing(self, what: str, hint: str) -> str:
        return self.named("None", hint, f"has None in place of {what}, which cannot be written down")

    def function(self, function: types.FunctionType, hint: str, decorator: str = "") -> str:
        code = function.__code__
        if not functions.has_source(code):
            return self.missing(f"the function {function.__qualname__}", hint)
        wish = hint if code.co_name in ("<lambda>", "_") else code.co_name
        qualified = "_".join(function.__qualname__.split(".")[-2:])
        name = self.remember(function, self.name(qualified if wish in _RESERVED else wish))
        if self.ran is not None and functions.code_key(code) not in self.ran and not decorator:
            self.define(name, f"def {name}(*args, **kwargs):\n    pass")
            return name
        write = self.function_writer(function, name, annotations=bool(decorator))
        definition = self.define(name, "", self.note(function.__qualname__, code.co_filename))
        self.later(lambda: definition.update(text=decorator + write()))
        return name

    def note(self, name: str, file: str) -> str:
        return "" if self.ran is not None else f"includes {name} from {os.path.basename(file)}"

    def function_writer(self, function: types.FunctionType, name: str, annotations: bool = False) -> Callable[[], str]:
        """Extracts the function's defaults now. The result extracts what its body reads, and gives its text."""
        node = functions.syntax_of(function.__code__, annotations)
        node.name = name
        if function.__code__ in self.last_lines:
            functions.end_after(node, self.last_lines[function.__code__])
        self.mentioned |= functions.mentioned_attributes(node)
        keywords = function.__kwdefaults__ or {}
        defaults = [self.expression(value) for value in function.__defaults__ or ()]
        keyword_defaults = [
            self.expression(keywords[a.arg]) if a.arg in keywords else None for a in node.args.kwonlyargs
        ]

        def write() -> str:
            read = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
            outer = {key: value for key, value in functions.outer_values(function).items() if key in read}
            if annotations:
                named = {inner.id for inner in ast.walk(node.args) if isinstance(inner, ast.Name)}
                outer |= {key: function.__globals__[key] for key in named if key in function.__globals__}
            functions.Rebind({key: self.variable(value, key) for key, value in outer.items()}).visit(node)
            node.args.defaults = [ast.Name(code) for code in defaults]
            node.args.kw_defaults = [None if code is None else ast.Name(code) for code in keyword_defaults]
            return ast.unparse(ast.fix_missing_locations(node))

        return write
