"""Naming C callables, without running any code of theirs or of the user's.

So nothing here uses `isinstance`, hashes a class or reads a class's attributes in the ordinary
way: `__class__` and a metaclass can hook all three.
"""

import builtins
from collections.abc import Callable
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    MethodDescriptorType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, cast

from sideeffect.graph.preview import (
    IMMUTABLE_TYPE,
    dict_of_type,
    flags_of,
    full_name,
    mro_of,
    name_of_type,
)

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

Name = tuple[str, str]
"""An owner, which is a module or a type, and a name in it."""

_module_of: Callable[[type], object] = vars(type)["__module__"].__get__
_globals_of: Callable[[ModuleType], dict[str, object]] = vars(ModuleType)["__dict__"].__get__

_HEAP_TYPE = 1 << 9

CYTHON = "cython.function"
_OF_CYTHON = {
    "cython_function_or_method": CYTHON,
    "fused_cython_function": CYTHON,
    "_memoryviewslice": "cython.memoryview",
    "memoryview": "cython.memoryview",
    "generator": "cython.generator",
}
"""Each release of Cython, or each module that it compiles, has its own copy of these types."""


def locate(function: Any) -> tuple[Name | None, type | None]:
    """What CPython calls a builtin function, method or type, and the type that defines it."""
    kind = type(function)
    if (
        kind is MethodDescriptorType
        or kind is WrapperDescriptorType
        or kind is MethodWrapperType
        or kind is ClassMethodDescriptorType
    ):
        home = function.__objclass__
        return (owner_of(home), function.__name__), home
    if issubclass(kind, BuiltinFunctionType):
        home = _home_of(function)
        if home is None:
            return _function_name(function), None
        return (owner_of(home), function.__name__), home
    if issubclass(kind, type) and is_c_type(function):
        return (owner_of(function), "__new__"), function
    return None, None


def owner_of(cls: type) -> str:
    """What a C type calls itself."""
    try:
        module = _module_of(cls)
    except AttributeError:
        module = None
    name, home = name_of_type(cls), module if type(module) is str else "?"
    if name in _OF_CYTHON and home != "builtins":
        if home == "?" or home.startswith("_cython_") or "__pyx_getbuffer" in _inherited(cls):
            return _OF_CYTHON[name]
    if name.startswith("pybind11_detail_function_record"):  # the rest of it names the compiler
        return "pybind11.function_record"
    return f"{home}.{name}"


def _inherited(cls: type) -> set[str]:
    return {name for base in mro_of(cls) or () for name in dict_of_type(base)}


def is_c_type(cls: type) -> bool:
    """Whether C code defines the type. One that C code makes by calling `type` is not such."""
    flags = flags_of(cls)
    if flags & IMMUTABLE_TYPE or not flags & _HEAP_TYPE:
        return True
    return any(_is_made_for(member, cls) for member in dict_of_type(cls).values())


def _is_made_for(member: Any, cls: type) -> bool:
    kind = type(member)
    if kind is MethodDescriptorType or kind is WrapperDescriptorType:
        return member.__objclass__ is cls
    return kind is BuiltinFunctionType and member.__name__ == "__new__" and member.__self__ is cls


def _home_of(function: Any) -> type | None:
    """The type whose method this is. The name does not tell: `super()` skips overrides."""
    if function.__module__ is not None and type(function.__self__) is ModuleType:
        return None
    name, receiver = function.__name__, function.__self__
    if receiver is None:
        # A static method hides its type from `__self__`, but not from pickle.
        recipe = function.__reduce__()
        if type(recipe) is str:
            return None
        receiver = recipe[1][0]
    if issubclass(type(receiver), type):
        if name == "__new__" or function.__self__ is None:
            return cast(type, receiver)
        for cls in mro_of(receiver):
            member = dict_of_type(cls).get(name)
            if (
                type(member) is ClassMethodDescriptorType
                and member.__objclass__ is cls
                and member.__get__(None, receiver) == function
            ):
                return cls
    for cls in mro_of(type(receiver)):
        member = dict_of_type(cls).get(name)
        if (
            type(member) is MethodDescriptorType
            and member.__objclass__ is cls
            and member.__get__(receiver, cls) == function
        ):
            return cls
    # `__get__` takes None to mean "no instance", so None's own methods match nothing above.
    return object if receiver is None else None


def _function_name(function: Any) -> Name | None:
    receiver = function.__self__
    # Packages rewrite `__module__` to where they export the function.
    is_module = issubclass(type(receiver), ModuleType)
    module = _globals_of(receiver).get("__name__") if is_module else function.__module__
    return (module, function.__name__) if type(module) is str else None


def c_base(value: object, name: str) -> Any:
    """The base class of `value` that has this full name."""
    return next(base for base in mro_of(type(value)) if full_name(base) == name)
