"""Turning values into text: `str`, `repr`, `format`, `%` and their kin."""

from _string import formatter_field_name_split, formatter_parser  # type: ignore[import-not-found]
from collections.abc import Callable
from operator import getitem
from types import FunctionType
from typing import Any

from sideeffect.graph.nodes import ATOMS, Node, const
from sideeffect.interpreter.boundary.callbacks import Trampoline
from sideeffect.interpreter.language.operators import judged
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules import Fact, Library, Models
from sideeffect.rules.rule import Result, Use, pure

models = Models()

_SHOWS = pure(rest=Use.SHOW, result=Result.VALUE)
_FORMATS = _SHOWS.that(Fact.FIXED_TYPE)
_OBJECT_STR, _OBJECT_FORMAT = object.__dict__["__str__"], object.__dict__["__format__"]
_NO_SPEC = const("")
_HASH_END = 1 << 63


def _own_method(m: Machine, value: Node, name: str) -> Node | None:
    """A special method that is written in Python, which is then traced without going through C."""
    method = m.lookup(m.shape_of(value), name)
    return method if method is not None and m.type_of(method) is FunctionType else None


def _checked(m: Machine, check: Callable[..., object], result: Node, kind: type) -> Node:
    return result if m.type_of(result) is kind else judged(m, check, result)


@models.of("builtins", "repr", guardable=True)
def _repr(m: Machine, function: Callable[..., object], value: Node, /) -> Node | None:
    method = _own_method(m, value, "__repr__")
    return method and _checked(m, function, m.call_special(method, value), str)


@models.of("builtins.str", "__new__", guardable=True)
def _str(m: Machine, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    if function is not str or len(args) != 1 or kwargs:
        return None
    value = args[0]
    method = _own_method(m, value, "__str__")
    if method is None and (m.lookup(m.shape_of(value), "__str__") or value).value is _OBJECT_STR:
        method = _own_method(m, value, "__repr__")
    if method is None:
        return m.native(str, _SHOWS, args, {})
    return _checked(m, str, m.call_special(method, value), str)


@models.of("builtins", "format", guardable=True)
def _format(
    m: Machine, function: Callable[..., object], value: Node, spec: Node = _NO_SPEC, /
) -> Node | None:
    if m.type_of(value) in ATOMS or m.type_of(spec) is not str:
        return None
    if (method := _own_method(m, value, "__format__")) is not None:
        return _checked(m, function, m.call_special(method, value, (spec,)), str)
    inherited = (m.lookup(m.shape_of(value), "__format__") or value).value is _OBJECT_FORMAT
    return m.call(const(str), (value,)) if inherited and not m.truth(spec) else None


@models.of("builtins", "hash", guardable=True)
def _hash(m: Machine, function: object, value: Node, /) -> Node | None:
    method = _own_method(m, value, "__hash__")
    if method is None:
        return None
    result = m.call_special(method, value)
    return m.make(_as_hash, result) if m.type_of(result) is int else judged(m, hash, result)


def _as_hash(number: int) -> int:
    """What `hash` makes of the result of `__hash__`. In C, -1 means an error."""
    return -2 if number == -1 else number if -_HASH_END <= number < _HASH_END else hash(number)


class _Subscripted:
    """Given to C code in place of a mapping, whose subscripts may then write."""

    def __init__(self, mapping: object) -> None:
        self.subscript = Trampoline(getitem)
        self.mapping = mapping

    def __getitem__(self, key: object) -> object:
        return self.subscript(self.mapping, key)


def _may_write_when_read(m: Machine, mapping: Node) -> bool:
    shape = m.shape_of(mapping)
    method = m.lookup(shape, "__getitem__")
    if method is None or type(method.value) is FunctionType:
        return False
    if is_subclass(shape.target, dict):
        return m.lookup(shape, "__missing__") is not None
    home = getattr(method.value, "__objclass__", None)
    return home not in (tuple, list, str, bytes, bytearray, range)


@models.of("builtins.str builtins.bytes builtins.bytearray", "__mod__", guardable=True)
@models.of("builtins.str", "translate", guardable=True)
def _with_mapping(m: Machine, function: Callable[..., object], text: Node, values: Node, /) -> Node:
    if _may_write_when_read(m, values):
        m.unguarded("formats with a mapping")
        marks = ("%(", b"%(")[not isinstance(text.value, str)]
        if function.__name__ == "translate" or marks in text.value:
            values = m.foreign(_Subscripted(values.value), "mapping", values)
            return m.native(function, pure(Use.SHOW, Use.KEEP), (text, values), {})
    return m.native(function, _SHOWS, (text, values), {})


def _reaches_inside(template: str) -> bool:
    """Whether a field reads an attribute or an item. CPython reports a malformed template."""
    try:
        fields = [
            (name, spec) for _, name, spec, _ in formatter_parser(template) if name is not None
        ]
        inside = any(list(formatter_field_name_split(name)[1]) for name, _ in fields)
    except ValueError:
        return False
    return inside or any(_reaches_inside(spec) for _, spec in fields if "{" in spec)


@models.of("builtins.str", "format format_map", guardable=True)
def _format_fields(
    m: Machine, function: Callable[..., object], text: Node, /, *args: Node, **kwargs: Node
) -> Node:
    template = str.__str__(m.pin(text))
    by_map = function.__name__ == "format_map" and len(args) == 1
    if not (_reaches_inside(template) or (by_map and _may_write_when_read(m, args[0]))):
        return m.native(function, _FORMATS, (text, *args), kwargs)
    m.unguarded("formats fields that reach inside their values")
    fields = _Field.for_call(args, kwargs, by_map)
    return m.native(
        _fill, pure(rest=Use.KEEP), (const(template), m.foreign(fields, "fields", *args)), {}
    )


class _Field:
    """Given to `str.format` in place of a value, so that the tracer takes each step into it."""

    def __init__(self, value: object) -> None:
        object.__setattr__(self, "value", value)

    @staticmethod
    def for_call(args: tuple[Node, ...], kwargs: dict[str, Node], by_map: bool) -> object:
        named = {name: _Field(node.value) for name, node in kwargs.items()}
        return _Field(args[0].value) if by_map else ([_Field(node.value) for node in args], named)

    def __getattribute__(self, name: str) -> object:
        return _Field(_apply(getattr, self, name))

    def __getitem__(self, key: object) -> object:
        return _Field(_apply(getitem, self, key))

    def __format__(self, spec: str) -> Any:
        return _apply(format, self, spec)

    def __repr__(self) -> Any:
        return _apply(repr, self)

    def __str__(self) -> Any:
        return _apply(str, self)


def _apply(function: object, field: _Field, *args: object) -> object:
    return Trampoline(function)(object.__getattribute__(field, "value"), *args)


def _fill(template: str, fields: Any) -> str:
    if type(fields) is _Field:
        return template.format_map(fields)
    return template.format(*fields[0], **fields[1])


LIBRARY = Library(models=models)
