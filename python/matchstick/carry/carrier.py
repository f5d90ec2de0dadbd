"""Turns live objects into expressions, and collects the definitions that those need."""

import ast
import builtins
import collections
import contextlib
import enum
import functools
import keyword
import os
import re
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from matchstick import internals
from matchstick.carry import classes, functions, literals, operators, patches
from matchstick.carry.rehearsal import drop_what_cannot_run
from matchstick.record.places import Json, is_installed, is_platform

Built = TypeVar("Built")

MAX_DEFINITIONS = 2000
MAX_ITEMS = 1000
_RESERVED = {"torch", "forward", "compiled", "run", "load", "observe", "expected", "actual", "os", "math", "operator"}
_RESERVED |= {"export_call", "through_export", "through_aot_inductor"}


class TooMuchToCarry(Exception):
    pass


class Carrier:
    """Without `ran`, the user's own code is carried whole and libraries are imported. With it, any code that ran is
    carried, the libraries' too, and objects keep only the attributes that such code mentions."""

    def __init__(self, ran: set[functions.CodeKey] | None = None, attributes: set[str] | None = None) -> None:
        self.ran = ran
        self.attributes = attributes or set()
        self.mentioned: set[str] = set()
        self.last_lines: dict[types.CodeType, int] = {}  # Of the functions that are carried only in part.
        self.definitions: list[Json] = []
        self.unwritten: dict[str, str] = {}  # The statements that create the objects now being carried.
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
            raise TooMuchToCarry(f"it needs more than {MAX_DEFINITIONS} definitions")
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

    def met(self) -> list[Any]:
        return [value for key, (value, _) in self._known.items() if isinstance(key, int)]

    def finish_with_patches(self) -> list[Json]:
        """Patches come last, since one may keep the function that it replaces."""
        lines: dict[tuple[int, str], str] = {}
        count = -1
        while count != len(self.finish()):
            count = len(self.definitions)
            for owner, name, member in list(patches.find(self)):
                lines[id(owner), name] = f"{self.expression(owner)}.{name} = {self.expression(member, name)}"
        for (_, name), line in lines.items():
            self.define(f".{name}", line)
        return self.definitions

    def wanted(self, attribute: str) -> bool:
        return self.ran is None or attribute in self.attributes

    def carries(self, file: str | None) -> bool:
        """Whether code from this file is copied, as against imported."""
        if not file or is_platform(file) or not (file.endswith(".py") or not os.path.exists(file)):
            return False
        if not is_installed(file):
            return True
        package = re.sub(r"(-packages/[^/]+).*", r"\1", file)
        return not package.endswith(("/numpy", "/triton")) and any(other.startswith(package) for other in self._files)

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

    def target(self, function: Any) -> str:
        """The dotted name of what a graph node calls."""
        name = self.expression(function)
        if isinstance(function, types.FunctionType) and not is_platform(function.__code__.co_filename):
            self.once(("allowed", name), lambda: str(self.define(name, f"torch.compiler.allow_in_graph({name})")))
        return name

    def expression(self, value: Any, hint: str = "value") -> str:
        if (code := literals.constant_code(value)) is not None:
            return code
        if id(value) not in self._known:
            return self.remember(value, self._expression(value, hint))
        expression = self._known[id(value)][1]
        if expression in self.unwritten:  # An object that refers back to itself must exist before its attributes do.
            self.define(expression, self.unwritten.pop(expression))
        return expression

    def variable(self, value: Any, name: str) -> str:
        """Like `expression`, for something that a function reads by name: a constant or container stays a variable."""
        if callable(value) or isinstance(value, types.ModuleType):
            expression = self.expression(value, name)
            if all(part.isidentifier() for part in expression.split(".")):
                return expression

        def define() -> str:
            expression = self.expression(value, name)
            if expression in self._names:
                return expression
            variable = self.name(name)
            self.define(variable, f"{variable} = {expression}")
            return variable

        return self.once(("variable", name, id(value)), define)

    def _expression(self, value: Any, hint: str) -> str:
        if isinstance(value, torch.Tensor):
            return literals.tensor_code(value)
        for write in (self._container, self._wrapper, functools.partial(operators.expression, self), self._named):
            if (code := write(value, hint)) is not None:
                return code
        if isinstance(value, types.FunctionType):
            return self.function(value, hint)
        return classes.class_of(self, value) if isinstance(value, type) else classes.instance(self, value, hint)

    def _container(self, value: Any, hint: str) -> str | None:
        if type(value) in (tuple, list, set, frozenset) or (isinstance(value, tuple) and hasattr(value, "_fields")):
            self.remember(value, "None")  # For one that holds itself.
            items = ", ".join(self.expression(item, hint) for item in list(value)[:MAX_ITEMS])
            if type(value) is tuple:
                return f"({items}{',' * (len(value) == 1)})"
            if isinstance(value, tuple):
                return f"{self.expression(type(value))}({items})"
            return f"[{items}]" if type(value) is list else f"{type(value).__name__}([{items}])"
        if type(value) in (dict, collections.OrderedDict, collections.defaultdict):
            self.remember(value, "None")
            entries = [
                (self.expression(key), self.expression(item, str(key))) for key, item in list(value.items())[:MAX_ITEMS]
            ]
            code = "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
            if isinstance(value, collections.defaultdict):
                code = f"{self.expression(value.default_factory)}, {code}"
            return code if type(value) is dict else f"{self.expression(type(value))}({code})"
        if (made := literals.standard_object(value)) is not None:
            return f"{self.module(made[0])}.{made[1]}"
        if isinstance(value, slice):
            return f"slice{self.expression((value.start, value.stop, value.step))}"
        if type(value).__module__ == "numpy" and hasattr(value, "tolist") and getattr(value, "size", 0) <= MAX_ITEMS:
            array = f"{self.module('numpy')}.array({self.expression(value.tolist())}, dtype={str(value.dtype)!r})"
            return array if value.ndim else f"{array}[()]"
        return None

    def _wrapper(self, value: Any, hint: str) -> str | None:
        """What Python or torch makes out of another function."""
        if (unwrapped := internals.unwrap_compiler_decorator(value)) is not None:
            inner = self.expression(unwrapped[0], hint)
            return f"torch.compiler.disable({inner})" if unwrapped[1] else inner
        if isinstance(value, types.MethodType):
            self.mentioned.add(value.__name__)
            return f"{self.expression(value.__self__, hint)}.{value.__name__}"
        if type(value) is functools.partial:
            parts = [self.expression(part, hint) for part in (value.func, *value.args)]
            parts += [f"**{self.expression(value.keywords)}"] * bool(value.keywords)
            return f"{self.module('functools')}.partial({', '.join(parts)})"
        if type(value) in (staticmethod, classmethod):
            return f"{type(value).__name__}({self.expression(value.__func__, hint)})"
        if type(value) is property:
            return f"property({self.expression(value.fget, hint)}, {self.expression(value.fset, hint)})"
        cached = isinstance(value, functools._lru_cache_wrapper)
        if not cached and not (isinstance(value, types.FunctionType) and is_platform(value.__code__.co_filename)):
            return None
        wrapped = getattr(value, "__wrapped__", None)
        if not isinstance(wrapped, types.FunctionType) or not self.carries(wrapped.__code__.co_filename):
            return None
        inner = self.expression(wrapped, hint)
        if cached:
            return f"{self.module('functools')}.lru_cache({inner})"
        if value.__code__.co_filename == contextlib.__file__:
            return f"{self.module('contextlib')}.contextmanager({inner})"
        return inner

    def _named(self, value: Any, hint: str) -> str | None:
        if isinstance(value, types.ModuleType):
            return None if self.carries(getattr(value, "__file__", None)) else self.module(value.__name__)
        if isinstance(value, types.FunctionType):
            carried = self.carries(value.__code__.co_filename) and functions.has_source(value.__code__)
        else:
            carried = classes.is_carried(self, value if isinstance(value, type) else type(value))
        if carried:
            return f"{self.expression(type(value))}.{value.name}" if isinstance(value, enum.Enum) else None
        if (name := literals.public_name(value)) is not None:
            return name
        found = literals.importable_name(value)
        return None if found is None else f"{self.module(found[0])}.{found[1]}"

    def missing(self, what: str, hint: str) -> str:
        name = self.name(hint)
        self.define(name, f"{name} = None", f"has None in place of {what}, which cannot be written down")
        return name

    def function(self, function: types.FunctionType, hint: str, decorator: str = "") -> str:
        code = function.__code__
        if not functions.has_source(code):
            return self.missing(f"the function {function.__qualname__}", hint)
        wish = hint if code.co_name in ("<lambda>", "_") else code.co_name
        name = self.remember(
            function, self.name("_".join(function.__qualname__.split(".")[-2:]) if wish in _RESERVED else wish)
        )
        if self.ran is not None and functions.code_key(code) not in self.ran and not decorator:
            self.define(name, f"def {name}(*args, **kwargs):\n    pass")
            return name
        write = self.function_writer(function, name, annotations=bool(decorator))
        definition = self.define(name, "", self.note(function.__qualname__, code.co_filename))
        self.later(lambda: definition.update(text=decorator + write()))
        return name

    def note(self, name: str, file: str) -> str:
        return "" if self.ran is not None else f"carries {name} from {os.path.basename(file)}"

    def function_writer(self, function: types.FunctionType, name: str, annotations: bool = False) -> Callable[[], str]:
        """Carries the function's defaults now. The result carries what its body reads, and gives its text."""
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


def carry_what_ran(ran: set[functions.CodeKey] | None, build: Callable[[Carrier], Built]) -> tuple[Built, list[Json]]:
    """Builds again until the code that is carried mentions no attribute that was left out."""
    attributes: set[str] = set()
    while True:
        carrier = Carrier(ran, attributes)
        built = build(carrier)
        definitions = carrier.finish_with_patches()
        if ran is None or carrier.mentioned <= attributes:
            return built, drop_what_cannot_run(definitions)
        attributes = attributes | carrier.mentioned
