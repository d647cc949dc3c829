"""Naming C callables, without running any code of theirs or of the user's.

So nothing here uses `isinstance`, hashes a class or reads a class's attributes in the ordinary
way: `__class__` and a metaclass can hook all three.
"""

import builtins
import sys
from collections.abc import Callable, Mapping
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    MethodDescriptorType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, cast

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

Name = tuple[str, str]

mro_of: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
namespace_of: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
_flags_of: Callable[[type], int] = vars(type)["__flags__"].__get__
_title_of: Callable[[type], str] = vars(type)["__name__"].__get__
_module_of: Callable[[type], object] = vars(type)["__module__"].__get__
_globals_of: Callable[[ModuleType], dict[str, Any]] = vars(ModuleType)["__dict__"].__get__

_IMMUTABLE_TYPE = 1 << 8
_HEAP_TYPE = 1 << 9

UFUNC = "numpy.ufunc"
DISPATCHER = "numpy._ArrayFunctionDispatcher"
UFUNCS = "numpy.ufuncs"
"""The owner of every ufunc, as a ufunc need not know its module."""
CYTHON = "cython.function"
"""Each release of Cython has a type of its own for its functions."""
MULTIARRAY = "numpy._core._multiarray_umath"

_OWNERS = {
    "_collections._deque_iterator": "collections._deque_iterator",
    "_collections._deque_reverse_iterator": "collections._deque_reverse_iterator",
    "_collections._tuplegetter": "collections._tuplegetter",
    "_sha256": "_sha2",
    "_sha256.sha224": "_sha2.SHA224Type",
    "_sha256.sha256": "_sha2.SHA256Type",
    "_sha512": "_sha2",
    "_sha512.sha384": "_sha2.SHA384Type",
    "_sha512.sha512": "_sha2.SHA512Type",
    "decimal": "_decimal",
    "io": "_io",
    "nt": "posix",
    "nt.DirEntry": "posix.DirEntry",
    "nt.ScandirIterator": "posix.ScandirIterator",
    "numpy.bool_": "numpy.bool",
    "numpy.core._multiarray_umath": MULTIARRAY,
    "numpy.core.multiarray.flagsobj": "numpy._core.multiarray.flagsobj",
    "typing.Union": "types.UnionType",
}
_PUBLIC = {"posix": "os"}
_FUNCTIONS = {
    ("_heapq", "_heapify_max"): ("_heapq", "heapify_max"),
    ("_heapq", "_heappop_max"): ("_heapq", "heappop_max"),
    ("_heapq", "_heapreplace_max"): ("_heapq", "heapreplace_max"),
}


def name_of(function: object) -> Name | None:
    """The owner and name of a C callable, the same on every CPython; None for anything else."""
    return locate(function)[0]


def spelling_of(function: Any) -> str | None:
    """An expression for a C callable, by a public module if one has it: `os.write`."""
    name, home = locate(function)
    if name is None:
        return None
    holder, title = (function, function.__name__) if home is None else (home, _title_of(home))
    module = name[0] if home is None else name[0].rpartition(".")[0]
    package = module.partition(".")[0]
    for candidate in ("builtins", _PUBLIC.get(module, package.lstrip("_")), module):
        found = sys.modules.get(candidate)
        if type(found) is ModuleType and _globals_of(found).get(title) is holder:
            path = f"{candidate}.{title}".removeprefix("builtins.")
            return path if holder is function else f"{path}.{function.__name__}"
    return None


def locate(function: Any) -> tuple[Name | None, type | None]:
    """As `name_of`, with the C type that defines it, if a type does."""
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
    if issubclass(kind, type):
        if is_c_type(function):
            return (owner_of(function), "__new__"), function
    elif _flags_of(kind) & _IMMUTABLE_TYPE:
        return _callable_name(function, owner_of(kind)), None
    return None, None


def owner_of(cls: type) -> str:
    """The key of a C type in the tables."""
    try:
        module = _module_of(cls)
    except AttributeError:
        module = None
    owner = f"{module if type(module) is str else '?'}.{_title_of(cls)}"
    if owner.startswith("numpy.random."):
        return f"numpy.random.{_title_of(cls)}"
    return CYTHON if owner.endswith(".cython_function_or_method") else _OWNERS.get(owner, owner)


def is_c_type(cls: type) -> bool:
    """Whether C code defines the type. One that C code makes by calling `type` is not such."""
    flags = _flags_of(cls)
    if flags & _IMMUTABLE_TYPE or not flags & _HEAP_TYPE:
        return True
    return any(_is_made_for(member, cls) for member in namespace_of(cls).values())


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
            member = namespace_of(cls).get(name)
            if (
                type(member) is ClassMethodDescriptorType
                and member.__objclass__ is cls
                and member.__get__(None, receiver) == function
            ):
                return cls
    for cls in mro_of(type(receiver)):
        member = namespace_of(cls).get(name)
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
    if type(module) is not str:
        return None
    name = _OWNERS.get(module, module), function.__name__
    return _FUNCTIONS.get(name, name)


def _callable_name(function: Any, kind: str) -> Name | None:
    if kind == CYTHON:
        module = function.__module__ if type(function.__module__) is str else "?"
        module = "numpy.random" if module.startswith("numpy.random") else module
        owner, _, name = f"{module}.{function.__qualname__}".rpartition(".")
        return owner, name
    if kind == UFUNC:
        return UFUNCS, function.__name__
    if kind != DISPATCHER:
        return None
    inner = function._implementation
    if type(inner) is BuiltinFunctionType:
        return _function_name(inner)
    module, name = vars(function).get("__module__"), vars(function).get("__name__")
    return (module, name) if type(module) is str and type(name) is str else None
