"""Classes and their instances. A class keeps its methods; an instance is made empty and given its attributes."""

import collections
import dataclasses
import enum
import inspect
import keyword
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any

import torch

from matchstick.extract import functions, literals
from matchstick.extract.definitions import Definitions
from matchstick.internals import tensors

_DECORATORS = {staticmethod: "__func__", classmethod: "__func__", property: "fget"}
_LAYERS = "torch.nn.modules."
# Methods that torch or Python call without any extracted code naming them.
_IMPLICIT = {"forward", "backward", "setup_context"}


def _keeps_tables(cls: type) -> bool:
    """A family of tensors, such as torchao's, that registers each member's ops as it is imported. A copy has none."""
    hooked = (base for base in cls.__mro__ if "__init_subclass__" in vars(base))
    return issubclass(cls, torch.Tensor) and any(issubclass(base, torch.Tensor) for base in hooked)


def is_extracted(extractor: Definitions, cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    if cls.__module__ == "__main__" or module is None:
        return True
    return extractor.extracts(getattr(module, "__file__", None)) and not _keeps_tables(cls)


def function_in(member: Any) -> types.FunctionType | None:
    inner = getattr(member, _DECORATORS[type(member)]) if type(member) in _DECORATORS else member
    return inner if isinstance(inner, types.FunctionType) else None


def _members(extractor: Definitions, cls: type) -> dict[str, Any]:
    fields = {field.name for field in dataclasses.fields(cls)} if "__dataclass_fields__" in vars(cls) else set()
    members = {}
    for name, member in vars(cls).items():
        function = function_in(member)
        special = name.startswith("__") and name.endswith("__")
        if function is None:
            internal = special or name in fields or name in ("_abc_impl", "_backward_cls")
            internal &= name != "__torch_function__"
            needed = not internal and not inspect.isdatadescriptor(member) and (special or extractor.wanted(name))
        elif issubclass(cls, torch.Tensor):  # The compiler calls much of it that eager does not.
            needed = functions.has_source(function.__code__)
        elif extractor.ran is None:
            needed = functions.has_source(function.__code__) and (name != "__init__" or cls in extractor.instantiated)
        else:
            unwrapped = getattr(inspect.unwrap(function), "__code__", function.__code__)
            needed = all(map(functions.has_source, (function.__code__, unwrapped)))
            needed &= functions.code_key(unwrapped) in extractor.ran
            needed &= special or name in _IMPLICIT or extractor.wanted(name)
        if needed or any(name in getattr(base, "__abstractmethods__", ()) for base in cls.__mro__[1:]):
            members[name] = member
    return members


def _bases(extractor: Definitions, cls: type) -> list[type]:
    """Extracted bases that would be empty give way to their own."""
    bases: list[type] = []
    for base in cls.__bases__:
        empty = is_extracted(extractor, base) and not _members(extractor, base) and not dataclasses.is_dataclass(base)
        bases += _bases(extractor, base) if empty else [base]
    bases = [base for base in dict.fromkeys(bases) if base.__module__ != "typing" and base is not object]
    return [base for base in bases if not any(other is not base and base in other.__mro__ for other in bases)]


def _member_writer(extractor: Definitions, name: str, member: Any) -> Callable[[], str]:
    function = function_in(member)
    if function is None or function.__code__.co_name != name or getattr(member, "fset", None) is not None:
        text = f"{name} = {extractor.expression(member, name)}"
        return lambda: text
    decorator = f"@{type(member).__name__}\n" if type(member) in _DECORATORS else ""
    write = extractor.function_writer(function, name)
    return lambda: decorator + write()


def _fields(extractor: Definitions, cls: Any) -> list[str]:
    lines = []
    for field in dataclasses.fields(cls):
        default = "" if field.default is dataclasses.MISSING else f" = {extractor.expression(field.default)}"
        if field.default_factory is not dataclasses.MISSING:
            default = f" = dataclasses.field(default_factory={extractor.expression(field.default_factory)})"
        lines.append(f"{field.name}: object{default}")
    return lines


def class_of(extractor: Definitions, cls: Any) -> str:
    if not is_extracted(extractor, cls):
        return extractor.missing(f"the class {cls.__qualname__}", cls.__name__)
    name = extractor.remember(cls, extractor.name(cls.__name__))
    if issubclass(cls, enum.Enum):
        members = extractor.expression({member.name: member.value for member in cls})
        mixin = "".join(f", type={base.__name__}" for base in (str, int) if issubclass(cls, base))
        extractor.define(name, f"{name} = {extractor.module('enum')}.Enum({cls.__name__!r}, {members}{mixin})")
        return name
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        extractor.define(
            name, f"{name} = {extractor.module('collections')}.namedtuple({cls.__name__!r}, {cls._fields!r})"
        )
        return name
    bases = ", ".join(extractor.expression(base) for base in _bases(extractor, cls))
    head, fields = f"class {name}({bases}):" if bases else f"class {name}:", []
    if "__dataclass_fields__" in vars(cls):
        head, fields = f"@{extractor.module('dataclasses')}.dataclass\n{head}", _fields(extractor, cls)
    writers = [_member_writer(extractor, key, member) for key, member in _members(extractor, cls).items()]
    note = extractor.note(cls.__qualname__, cls.__module__.replace("__main__", "the program"))
    definition = extractor.define(name, "", note)

    def write() -> None:
        body = "\n\n".join([*(["\n".join(fields)] if fields else []), *(writer() for writer in writers)]) or "pass"
        definition["text"] = f"{head}\n{textwrap.indent(body, '    ')}"

    extractor.later(write)
    return name


def _torch_module(extractor: Definitions, module: Any, hint: str) -> str:
    """One of torch's own layers, built from the attributes that are named like its constructor's parameters."""
    name = extractor.expression(type(module))
    if isinstance(module, torch.nn.ModuleDict | torch.nn.ParameterDict):
        return f"{name}({extractor.expression(dict(module.items()), hint)})"
    if isinstance(module, torch.nn.ModuleList | torch.nn.ParameterList | torch.nn.Sequential):
        items = ", ".join(extractor.expression(item, hint.removesuffix("s")) for item in module)
        return f"{name}({items})" if isinstance(module, torch.nn.Sequential) else f"{name}([{items}])"
    arguments = []
    for key, parameter in list(inspect.signature(type(module).__init__).parameters.items())[1:]:
        value = getattr(module, key, parameter.default)
        if isinstance(parameter.default, bool) and not isinstance(value, bool):
            value = value is not None
        if key in ("dtype", "device") and (first := next(module.parameters(), None)) is not None:
            value = None if str(getattr(first, key)) in ("torch.float32", "cpu") else getattr(first, key)
        if value is not parameter.default and not isinstance(value, torch.Tensor) and value != parameter.default:
            arguments.append(f"{key}={extractor.expression(value, key)}")
    return f"{name}({', '.join(arguments)})" + ".eval()" * (not module.training)


def _creation(extractor: Definitions, value: Any) -> list[str] | None:
    """An expression for an empty object of the value's class, then calls that prepare it."""
    cls = type(value)
    if isinstance(value, types.ModuleType):
        return [f"{extractor.module('types')}.ModuleType({value.__name__!r})"]
    extracted = [base for base in cls.__mro__ if is_extracted(extractor, base)]
    if not extracted and (
        literals.importable_name(cls) is None or not hasattr(value, "__dict__") or not cls.__flags__ & (1 << 9)
    ):
        return [f"{extractor.module('types')}.SimpleNamespace()"] if cls is types.SimpleNamespace else None
    name = extractor.expression(cls)
    foreign = next(base for base in cls.__mro__ if base not in extracted and "__init__" in vars(base))
    constructs = any("__init__" in _members(extractor, base) or dataclasses.is_dataclass(base) for base in extracted)
    if not constructs and foreign in (object, torch.nn.Module, dict, list, collections.OrderedDict):
        return [f"{name}()"]
    return [f"{name}.__new__({name})", *["torch.nn.Module.__init__({})"] * isinstance(value, torch.nn.Module)]


def hook_lines(extractor: Definitions, module: Any, name: str, tables: dict[str, Any]) -> list[str]:
    """Statements that register those of the hooks in the tables that were seen to run, or all if that is not known."""
    lines = []
    for table, hooks in tables.items():
        for key, hook in hooks.items():
            code = getattr(hook, "__code__", None)
            if extractor.ran is None or code is None or functions.code_key(code) in extractor.ran:
                method, keywords = tensors.hook_registration(module, table, key)
                lines.append(f"{name}.{method}({extractor.expression(hook, 'hook')}{keywords})")
    return lines


def instance(extractor: Definitions, value: Any, hint: str) -> str:
    cls = type(value)
    if isinstance(value, torch.nn.Module) and cls.__module__.startswith(_LAYERS):
        code, hooks = _torch_module(extractor, value, hint), tensors.module_tables(value)[1]
        if not any(hooks.values()):
            return code
        name = extractor.remember(value, extractor.named(code, hint))
        if lines := hook_lines(extractor, value, name, hooks):
            extractor.define(name, "\n".join(lines))
        return name
    creation = _creation(extractor, value)
    if creation is None:
        return extractor.missing(f"a {cls.__name__}", hint)
    name = extractor.remember(value, extractor.name(cls.__name__.lower() if hint in ("self", "value") else hint))
    extractor.unwritten[name] = "\n".join([f"{name} = {creation[0]}", *(call.format(name) for call in creation[1:])])

    if isinstance(value, torch.nn.Module):
        members = tensors.module_members(value) | ({} if value.training else {"training": False})
    else:
        slots = [key for base in cls.__mro__ for key, slot in vars(base).items() if inspect.ismemberdescriptor(slot)]
        members = {key: getattr(value, key) for key in slots if not key.startswith("__") and hasattr(value, key)}
        members |= object.__getattribute__(value, "__dict__") if hasattr(value, "__dict__") else {}
    # An imported class runs code that is not extracted, and may read any attribute.
    whole = not is_extracted(extractor, cls) and not isinstance(value, types.ModuleType)
    whole |= any(base.__module__.startswith(_LAYERS) and base is not torch.nn.Module for base in cls.__mro__)
    guarded = not isinstance(value, torch.nn.Module) and any(
        "__setattr__" in (_members(extractor, base) if is_extracted(extractor, base) else vars(base))
        for base in cls.__mro__[:-1]
    )
    lines = []
    for key, member in members.items():
        if not (whole or extractor.wanted(key)) or (isinstance(value, types.ModuleType) and key.startswith("__")):
            continue
        code = extractor.member(key, member, key.strip("_"))
        plain = key.isidentifier() and not keyword.iskeyword(key)
        if guarded and not isinstance(value, types.ModuleType):
            lines.append(f"object.__setattr__({name}, {key!r}, {code})")
        else:
            lines.append(f"{name}.{key} = {code}" if plain else f"setattr({name}, {key!r}, {code})")
    if isinstance(value, torch.nn.Module):
        lines += hook_lines(extractor, value, name, tensors.module_tables(value)[1])
    if isinstance(value, dict):
        base = extractor.expression(collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict)
        for key, item in dict.items(value):
            entry = f"{extractor.expression(key)}, {extractor.member(key, item, str(key))}"
            lines.append(f"{base}.__setitem__({name}, {entry})")
    elif isinstance(value, list):
        lines.append(f"list.extend({name}, {extractor.expression(list(value), hint)})")
    if text := "\n".join(filter(None, [extractor.unwritten.pop(name, ""), *lines])):
        extractor.define(name, text)
    return name
