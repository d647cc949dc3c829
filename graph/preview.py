"""Short texts for values. Making one runs none of the value's own code, so it cannot fail."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from enum import Enum
from itertools import islice
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

from sideeffect.graph.nodes import ATOMS, MISSING

WIDTH = 120
_ITEMS = 8
_DEPTH = 3
_SAFE_REPRS = {
    "datetime.date",
    "datetime.timedelta",
    "decimal.Decimal",
    "re.Pattern",
    "builtins.bytearray",
    "array.array",
}
_ROUTINES = (FunctionType, BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)

name_of_type: Callable[[type], str] = type.__dict__["__name__"].__get__
mro_of: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
dict_of_type: Callable[[type], Any] = type.__dict__["__dict__"].__get__
flags_of: Callable[[type], int] = type.__dict__["__flags__"].__get__
_module_of = type.__dict__["__module__"].__get__
IMMUTABLE_TYPE = 1 << 8


def full_name(cls: type) -> str:
    """`module.Name` of a class."""
    try:
        module = _module_of(cls)
    except AttributeError:
        module = None
    return f"{module if type(module) is str else '?'}.{name_of_type(cls)}"


def preview(value: object, depth: int = _DEPTH) -> str:
    """Much like `repr`, in at most `WIDTH` characters."""
    text = _text(value, depth)
    return text if len(text) <= WIDTH else text[: WIDTH - 3] + "..."


def _text(value: Any, depth: int) -> str:
    cls = type(value)
    if type(cls) is type and cls in ATOMS:
        return _atom(value)
    if value is MISSING:
        return repr(value)
    for base in mro_of(cls):
        if show := _BY_BASE.get(id(base)):
            return show(value, base, depth)
    name = full_name(cls)
    if name in _SAFE_REPRS and flags_of(cls) & IMMUTABLE_TYPE:
        return repr(value[:WIDTH] if hasattr(cls, "__len__") else value)
    if name in ("datetime.datetime", "datetime.time") and flags_of(cls) & IMMUTABLE_TYPE:
        return repr(value.replace(tzinfo=None))
    if name == "numpy.ndarray" and flags_of(cls) & IMMUTABLE_TYPE:
        if value.size > _ITEMS:
            return f"<ndarray {value.dtype.name}{list(value.shape)}>"
        return f"array({_text(value.tolist(), depth)})"
    if name.startswith("numpy.") and "numpy.number" in map(full_name, mro_of(cls)):
        return repr(value) if flags_of(cls) & IMMUTABLE_TYPE else _instance(value, depth)
    return _instance(value, depth)


def _atom(value: Any) -> str:
    if type(value) in (str, bytes):
        return repr(value[: WIDTH + 1])
    if type(value) is int and value.bit_length() > 1000:
        return f"<int of {value.bit_length()} bits>"
    try:
        return repr(value)
    except ValueError:  # a range over integers that are too long to print
        return "range(...)"


def _join(texts: Iterable[str], depth: int) -> str:
    shown = []
    size = 0
    for text in islice(texts, _ITEMS + 1):
        if depth <= 0 or size > WIDTH or len(shown) == _ITEMS:
            shown.append("...")
            break
        shown.append(text)
        size += len(text)
    return ", ".join(shown)


def _inner(value: object, depth: int) -> str:
    return _text(value, depth - 1) if depth > 0 else ""


def _named(value: object, base: type, text: str) -> str:
    plain = type(value) is base and base in (list, tuple, dict, set)
    return text if plain else f"{name_of_type(type(value))}({text})"


def _sequence(value: Any, base: Any, depth: int) -> str:
    inside = _join((_inner(item, depth) for item in base.__iter__(value)), depth)
    if base is tuple:
        text = f"({inside},)" if base.__len__(value) == 1 else f"({inside})"
        return text if type(value) is tuple else name_of_type(type(value)) + text
    if base in (set, frozenset):
        return _named(value, base, f"{{{inside}}}") if inside else _named(value, object, "")
    return _named(value, base, f"[{inside}]")


def _mapping(value: Any, base: Any, depth: int) -> str:
    # An OrderedDict hashes its keys as it iterates, which is only safe for atoms.
    if base is OrderedDict and (
        dict.__len__(value) > 1000 or not all(type(key) in (str, int) for key in dict.keys(value))
    ):
        base = dict
    pairs = (f"{_inner(k, depth)}: {_inner(v, depth)}" for k, v in base.items(value))
    return _named(value, base, f"{{{_join(pairs, depth)}}}")


def _attributes(value: object) -> Iterable[tuple[object, object]]:
    for base in mro_of(type(value)):
        own = dict_of_type(base)
        if "__slots__" in own:
            for name, slot in own.items():
                if type(slot) is MemberDescriptorType and slot.__objclass__ is base:
                    try:
                        yield name, slot.__get__(value)
                    except AttributeError:
                        continue
        getter = own.get("__dict__")
        if type(getter) in (GetSetDescriptorType, MemberDescriptorType) and (
            getter.__objclass__ is base
        ):
            space = getter.__get__(value)
            yield from dict.items(space) if issubclass(type(space), dict) else ()
            return


def _instance(value: object, depth: int) -> str:
    fields = (f"{k}={_inner(v, depth - 1) or '...'}" for k, v in _attributes(value) if type(k) is str)
    inside = _join(fields, depth)
    name = name_of_type(type(value))
    return f"{name}({inside})" if inside else f"<{name}>"


def _member(value: Any, _: type, depth: int) -> str:
    name = dict(_attributes(value)).get("_name_")
    return f"{name_of_type(type(value))}.{name}" if type(name) is str else _instance(value, depth)


def _exception(value: Any, _: type, depth: int) -> str:
    args = BaseException.__dict__["args"].__get__(value)
    return f"{name_of_type(type(value))}({_join((_inner(a, depth) for a in args), depth)})"


def _scalar(value: Any, base: Any, depth: int) -> str:
    if any(cls is Enum for cls in mro_of(type(value))):
        return _member(value, base, depth)
    exact = base.__getnewargs__(value)[0]
    return f"{name_of_type(type(value))}({_atom(exact)})"


def _module(value: Any, _: type, depth: int) -> str:
    return f"<module {_text(dict(_attributes(value)).get('__name__'), depth)}>"


def _slice(value: slice, _: type, depth: int) -> str:
    parts = ["" if p is None else _inner(p, depth) for p in (value.start, value.stop, value.step)]
    return ":".join(parts if parts[2] else parts[:2])


_BY_BASE: dict[int, Callable[[Any, Any, int], str]] = {
    **{id(base): _sequence for base in (list, tuple, set, frozenset, deque)},
    **{id(base): _mapping for base in (dict, OrderedDict)},
    **{id(base): _scalar for base in (int, float, str, bytes)},
    **{id(base): lambda value, _, __: f"<function {value.__name__}>" for base in _ROUTINES},
    id(MethodType): lambda value, _, depth: _inner(value.__func__, depth),
    id(type): lambda value, _, __: f"<class {name_of_type(value)}>",
    id(Enum): _member,
    id(BaseException): _exception,
    id(ModuleType): _module,
    id(slice): _slice,
}
