"""C code that makes text, or finds it, and calls back while it does."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from string import Formatter
from types import SimpleNamespace
from typing import TYPE_CHECKING

from sideeffect.compiler import runtime
from sideeffect.compiler.call_table import follows
from sideeffect.compiler.inert import HOOKS
from sideeffect.compiler.runtime import CFunction
from sideeffect.compiler.symbolic_calls.comparing import has_hooks
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import name_of_type

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_BRACKETS: dict[type, Sequence[str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    dict: ("{", "}"),
    SimpleNamespace: ("namespace(", ")"),
}
_REPR = const(repr)
_CONVERSIONS = {"s": const(str), "r": _REPR, "a": const(ascii)}
_PERCENT = re.compile(r"(%[-+ #0-9.]*[a-zA-Z])")
_ZERO = const(0)
_NO_MATCHES = "searches in a way that fails"


class _Showing(set[int]):
    """The ids of the containers whose `repr` is being made."""


@follows(repr, str)
def _show(m: "JitMachine", _: object, container: Node, /) -> Node | None:
    """A namespace, or a list, tuple or dict of objects that have a `__repr__` in Python."""
    kind = m.type_of(container)
    if kind is not SimpleNamespace and not (kind in _BRACKETS and _has_texts(m, (container,))):
        return None
    showing = m.state(_Showing)
    if id(container.value) in showing:
        m.unguarded("shows a container that is inside itself")
    showing.add(id(container.value))
    try:
        pieces = list(_pieces_of(m, container, kind))
    finally:
        showing.remove(id(container.value))
    opening, closing = _BRACKETS[kind]
    comma = "," if kind is tuple and len(pieces) == 2 else ""
    return _joined(m, (const(opening), *pieces[1:], const(comma + closing)))


def _pieces_of(m: "JitMachine", source: Node, kind: type) -> Iterator[Node]:
    if kind is SimpleNamespace:
        source = m.get_attr(source, "__dict__")
    is_mapping = kind in (dict, SimpleNamespace)
    for item in m.items_for_c(m.call(const(dict.items), (source,)) if is_mapping else source):
        yield const(", ")
        if is_mapping:
            key, item = m.elements(item)
            if kind is not dict and not (m.type_of(key) is str and m.truth(key)):
                m.unguarded("shows a namespace that has a key which is no name")
            yield from (m.call(_REPR, (key,)), const(": ")) if kind is dict else (key, const("="))
        yield m.call(_REPR, (item,))


def _has_texts(m: "JitMachine", nodes: Iterable[Node]) -> bool:
    return has_hooks(m, nodes, HOOKS)


def _joined(m: "JitMachine", pieces: Sequence[Node]) -> Node:
    if not all(m.type_of(piece) is str for piece in pieces):
        m.unguarded("makes text of something else than plain strings")
    return m.build(str, pieces)


@follows(str.__mod__)
def _interpolate(m: "JitMachine", _: object, template: Node, values: Node, /) -> Node | None:
    if m.type_of(template) is not str or not _has_texts(m, (values,)):
        return None
    if issubclass(m.type_of(values), tuple):
        given = m.elements(values)
    elif m.lookup(m.shape_of(values), "__getitem__") is None:
        given = (values,)
    else:
        return None
    first, *fields = _PERCENT.split(m.pin(template))
    if len(fields) != 2 * len(given) or "%" in "".join((first, *fields[1::2])):
        return None
    pieces = [const(first)]
    for field, text, value in zip(fields[::2], fields[1::2], given, strict=True):
        if field[-1] in _CONVERSIONS:
            field, value = f"{field[:-1]}s", m.call(_CONVERSIONS[field[-1]], (value,))
        if m.type_of(value) not in ATOMS:
            m.unguarded(f"formats a {name_of_type(type(value.value))} with `{field}`")
        pieces += (m.binary("%", const(field), value), const(text))
    return _joined(m, pieces)


@follows(str.format)
def _fill(m: "JitMachine", _: object, template: Node, /, *args: Node, **named: Node) -> Node | None:
    if not _has_texts(m, (*args, *named.values())):
        return None
    try:
        fields = list(Formatter().parse(str.__str__(m.pin(template))))
    except ValueError:
        return None
    names = [name for _, name, _, _ in fields if name is not None]
    if not any(name.isdecimal() for name in names):
        numbers = map(str, itertools.count())
        names = [name or next(numbers) for name in names]
    known = {**named, **{str(index): node for index, node in enumerate(args)}}
    if any(name.isdecimal() or not name for name in named) or not known.keys() >= set(names):
        return None
    if any("{" in (spec or "") or how not in (None, *_CONVERSIONS) for *_, spec, how in fields):
        return None
    pieces, values = [], map(known.__getitem__, names)
    for text, name, spec, how in fields:
        pieces.append(const(text))
        if name is not None:
            value = m.call(_CONVERSIONS[how], (next(values),)) if how else next(values)
            pieces.append(m.call(const(format), (value, const(spec))))
    return _joined(m, pieces)


@follows(re.Pattern.finditer)
def _find_all(m: "JitMachine", function: CFunction, pattern: Node, text: Node, /) -> Node | None:
    if m.type_of(text) not in (str, bytes):
        return None
    matches = m.check(_NO_MATCHES, runtime.all_matches, pattern, text)
    return m.virtual(function(pattern.value, text.value), iter(m.elements(matches)))


@follows(re.Pattern.sub)
def _substitute(
    m: "JitMachine", _: object, pattern: Node, /, repl: Node, string: Node, count: Node = _ZERO
) -> Node | None:
    if m.lookup(m.shape_of(repl), "__call__") is None or m.type_of(string) is not str:
        return None
    most = int.__index__(m.pin(count)) if issubclass(m.type_of(count), int) else -1
    if most < 0 or most >> 31:
        return None
    matches = m.elements(m.check(_NO_MATCHES, runtime.all_matches, pattern, string))
    pieces: list[Node] = []
    done = NONE
    for match in matches[: most or None]:
        start, end = m.elements(m.call(m.get_attr(match, "span")))
        pieces += (m.get_item(string, m.build(slice, (done, start))), m.call(repl, (match,)))
        done = end
    return _joined(m, (*pieces, m.get_item(string, m.build(slice, (done, NONE)))))
