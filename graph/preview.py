"""Short texts for values. Making one runs none of the value's own code, and cannot fail.

Classes are told apart by `id` here: to hash or compare one would run its metaclass's code.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from itertools import islice
from os.path import join
from types import (
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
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
_MOST_BITS = 1000
_MOST_ORDERED = 1000
ATOM_IDS = frozenset(map(id, ATOMS))
_ROUTINES = (FunctionType, BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)
_DISPLAYS = frozenset(map(id, (list, tuple, dict, set)))
_GETTERS = frozenset(map(id, (GetSetDescriptorType, MemberDescriptorType)))

name_of_type: Callable[[type], str] = type.__dict__["__name__"].__get__
mro_of: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
dict_of_type: Callable[[type], Mapping[str, Any]] = type.__dict__["__dict__"].__get__
flags_of: Callable[[type], int] = type.__dict__["__flags__"].__get__
_module_of = type.__dict__["__module__"].__get__
exact: Callable[[str], str] = str.__str__
"""A name as a plain `str`: a subclass could have a `__format__` of its own."""
IMMUTABLE_TYPE = 1 << 8

Alias = Callable[[object], str | None]
"""Gives a name to show in place of an object's contents, or None."""


DESCRIBED: dict[str, Callable[[Any], str]] = {}
"""By a class's full name, what a library's description shows of its instances after their type."""


def full_name(cls: type) -> str:
    """`module.Name` of a class."""
    try:
        module = _module_of(cls)
    except AttributeError:
        module = None
    return f"{module if type(module) is str else '?'}.{exact(name_of_type(cls))}"


def type_name(value: object) -> str:
    return exact(name_of_type(type(value)))


def printable(text: str) -> str:
    """The text on one line, with nothing in it that could steer a terminal."""
    if text.isprintable():
        return text
    return "".join([c if c.isprintable() else ascii(c)[1:-1] for c in text])


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def preview(value: object, depth: int = _DEPTH, alias: Alias | None = None) -> str:
    """A value as text, in the manner of `repr`, on one line of at most `WIDTH` characters."""
    try:
        text = _text(value, depth, alias)
    except (AttributeError, RuntimeError, LookupError, TypeError, ValueError):
        text = f"<{type_name(value)}>"  # half built, or changing just now
    return cut(printable(text), WIDTH)


def instance_dict(value: object) -> dict[Any, Any] | None:
    """The object's real `__dict__`, past any property of that name, or None if it has none."""
    for base in mro_of(type(value)):
        getter: Any = dict_of_type(base).get("__dict__")
        if id(type(getter)) in _GETTERS and getter.__objclass__ is base:
            space = getter.__get__(value)
            return space if issubclass(type(space), dict) else None
    return None


def attributes(value: object) -> Iterator[tuple[str, object]]:
    """What an object's slots and `__dict__` hold."""
    for base in reversed(mro_of(type(value))):
        own = dict_of_type(base)
        for name, slot in own.items() if "__slots__" in own else ():
            if type(slot) is MemberDescriptorType and slot.__objclass__ is base:
                try:
                    yield name, slot.__get__(value)
                except AttributeError:
                    continue
    if (space := instance_dict(value)) is not None:
        yield from (item for item in dict.items(space) if type(item[0]) is str)


def fields_of(value: Any) -> tuple[str, ...]:
    """The names of a named tuple's items, and none for anything else."""
    if issubclass(type(value), tuple):
        for base in mro_of(type(value)):
            names = dict_of_type(base).get("_fields")
            if type(names) is tuple and len(names) == tuple.__len__(value):
                return names if all(type(name) is str for name in names) else ()
    return ()


def compiled_name(value: object) -> str:
    """The name of a function that has a C type of its own, as Cython's and NumPy's do, or ""."""
    spaces = [dict_of_type(base) for base in mro_of(type(value))]
    call = next((space["__call__"] for space in spaces if "__call__" in space), None)
    if type(call) is not WrapperDescriptorType or issubclass(type(value), type):
        return ""
    getter: Any = next((space["__name__"] for space in spaces if "__name__" in space), None)
    try:
        is_field = id(type(getter)) in _GETTERS
        name = getter.__get__(value) if is_field else _attribute(value, "__name__")
    except AttributeError:
        return ""
    return name if type(name) is str else ""


def _text(value: object, depth: int, alias: Alias | None) -> str:
    cls = type(value)
    if id(cls) in ATOM_IDS:
        return _atom(value)
    if value is MISSING:
        return "<unset>"
    if alias is not None and (name := alias(value)) is not None:
        return name
    for base in mro_of(cls):
        if show := _BY_BASE.get(id(base)):
            return show(value, base, depth, alias)
    name = full_name(cls)
    if routine := compiled_name(value):
        return f"<function {routine}>"
    if flags_of(cls) & IMMUTABLE_TYPE:  # written in C, so it is what its name says
        if show := _BY_NAME.get(name):
            return show(value, cls, depth, alias)
        if name.startswith("numpy.") and not _NUMBERS.isdisjoint(map(full_name, mro_of(cls))):
            return repr(value)
    if name.startswith("pathlib.") and (text := _path(value)):
        return text
    for base in mro_of(cls) if DESCRIBED else ():
        if describe := DESCRIBED.get(full_name(base)):
            return f"<{type_name(value)} {describe(value)}>"
    return _instance(value, cls, depth, alias)


def _atom(value: object) -> str:
    if type(value) is str or type(value) is bytes:
        return repr(value[: WIDTH + 1])
    if type(value) is int and value.bit_length() > _MOST_BITS:
        return f"<int of {value.bit_length()} bits>"
    return repr(value)


def _join(texts: Iterable[str], depth: int, count: int | None = None) -> str:
    """Join the texts that fit. The rest are counted, so that a long container is seen to grow."""
    shown: list[str] = []
    size = 0
    for text in islice(texts, _ITEMS + 1):
        size += len(text) + 2
        if depth <= 0 or len(shown) == _ITEMS or (shown and size > WIDTH - 30):
            more = f" {count - len(shown):,} more" if count and shown else ""
            shown.append(f"...{more}")
            break
        shown.append(text)
    return ", ".join(shown)


def _inner(value: object, depth: int, alias: Alias | None) -> str:
    return _text(value, depth - 1, alias) if depth > 0 else "..."


def _named(value: object, text: str) -> str:
    return text if id(type(value)) in _DISPLAYS else f"{type_name(value)}({text})"


def _fields(
    value: object, fields: Iterable[tuple[str, object]], depth: int, alias: Alias | None
) -> str:
    inner = max(1, depth - 1)
    inside = _join((f"{name}={_inner(item, inner, alias)}" for name, item in fields), depth)
    return f"{type_name(value)}({inside})" if inside else f"<{type_name(value)}>"


def _instance(value: object, _: type, depth: int, alias: Alias | None) -> str:
    return _fields(value, attributes(value), depth, alias)


def _sequence(value: object, base: Any, depth: int, alias: Alias | None) -> str:
    count = base.__len__(value)
    if type(value) is not base and (names := fields_of(value)):
        return _fields(value, zip(names, base.__iter__(value), strict=True), depth, alias)
    inside = _join((_inner(item, depth, alias) for item in base.__iter__(value)), depth, count)
    if base is tuple:
        return _named(value, f"({inside},)" if count == 1 else f"({inside})")
    if base in (set, frozenset):
        return _named(value, f"{{{inside}}}") if count else f"{type_name(value)}()"
    return _named(value, f"[{inside}]")


def _mapping(value: dict[object, object], base: Any, depth: int, alias: Alias | None) -> str:
    count = dict.__len__(value)
    # An OrderedDict hashes its keys as it iterates, which is only safe for atoms.
    if base is OrderedDict and (
        count > _MOST_ORDERED or not ATOM_IDS.issuperset(map(id, map(type, dict.keys(value))))
    ):
        base = dict
    pairs = (f"{_inner(k, depth, alias)}: {_inner(v, depth, alias)}" for k, v in base.items(value))
    return _named(value, f"{{{_join(pairs, depth, count)}}}")


def _attribute(value: object, name: str) -> object:
    return next((item for key, item in attributes(value) if key == name), None)


def _member(value: object, _: type, depth: int, alias: Alias | None) -> str:
    name = _attribute(value, "_name_")
    if type(name) is str:
        return f"{type_name(value)}.{name}"
    return _named(value, _inner(_attribute(value, "_value_"), depth, alias))


def _exception(value: BaseException, _: type, depth: int, alias: Alias | None) -> str:
    args = BaseException.__dict__["args"].__get__(value)
    return _named(value, _join((_inner(arg, depth, alias) for arg in args), depth, len(args)))


def _scalar(value: object, base: Any, depth: int, alias: Alias | None) -> str:
    if any(cls is Enum for cls in mro_of(type(value))):
        return _member(value, base, depth, alias)
    return _named(value, _atom(base.__getnewargs__(value)[0]))


def _slice(value: slice, _: type, depth: int, alias: Alias | None) -> str:
    bounds = (value.start, value.stop, value.step)
    parts = ["" if bound is None else _inner(bound, depth, alias) for bound in bounds]
    return ":".join(parts if parts[2] else parts[:2])


def _path(value: object) -> str:
    """A `pathlib` path, or "". Each release keeps the segments under one of two names."""
    for name, parts in attributes(value):
        if name in ("_raw_paths", "_parts") and type(parts) is list:
            if all(type(part) is str for part in parts):
                return _named(value, _atom(join("", *parts)))
    return ""


def _moment(value: Any, *_: object) -> str:
    """A time or a datetime. Its zone may be the user's code, so it is not asked for its offset."""
    zone = "" if value.tzinfo is None else f", tzinfo=<{type_name(value.tzinfo)}>"
    return f"{repr(value.replace(tzinfo=None)).removesuffix(')')}{zone})"


def _array(value: Any, _: type, depth: int, alias: Alias | None) -> str:
    if value.size > _ITEMS or not value.size:
        return f"<ndarray {type_name(value.dtype).removesuffix('DType').lower()}{[*value.shape]}>"
    return f"array({_text(value.tolist(), depth, alias)})"


_Show = Callable[[Any, Any, int, Alias | None], str]
_NUMBERS = frozenset(("numpy.number", "numpy.bool", "numpy.bool_"))
_BY_BASE: dict[int, _Show] = {
    **{id(base): _sequence for base in (list, tuple, set, frozenset, deque)},
    **{id(base): _mapping for base in (dict, OrderedDict)},
    **{id(base): _scalar for base in (int, float, complex, str, bytes)},
    **{id(base): lambda value, *_: f"<function {exact(value.__name__)}>" for base in _ROUTINES},
    **{
        id(base): lambda value, *_: f"<{type_name(value)} {exact(value.__name__)}>"
        for base in (GeneratorType, CoroutineType)
    },
    id(MethodType): lambda value, _, depth, alias: _inner(value.__func__, depth, alias),
    id(type): lambda value, *_: f"<class {exact(name_of_type(value))}>",
    id(ModuleType): lambda value, *_: f"<module {_text(_attribute(value, '__name__'), 1, None)}>",
    id(Enum): _member,
    id(BaseException): _exception,
    id(slice): _slice,
}
_BY_NAME: dict[str, _Show] = {
    "datetime.date": lambda value, *_: repr(value),
    "datetime.timedelta": lambda value, *_: repr(value),
    "decimal.Decimal": lambda value, *_: repr(value),
    "builtins.bytearray": lambda value, *_: repr(value[:WIDTH]),
    "array.array": lambda value, *_: repr(value[:WIDTH]),
    "re.Pattern": lambda value, *_: f"re.compile({_text(value.pattern, 1, None)})",
    "datetime.datetime": _moment,
    "datetime.time": _moment,
    "numpy.ndarray": _array,
}
