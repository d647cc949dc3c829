"""Displays and comprehensions, and the `*` and `**` of calls."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, const
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.language import stand_ins
from sideeffect.interpreter.language.iteration import drain, is_iterable
from sideeffect.interpreter.shapes import c_name, is_subclass
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def _method(function: object) -> Callable[..., None]:
    def call(m: "Machine", *args: Node) -> None:
        m.resolve(function).call(m, args, {})

    return call


_COPY_MAPPING = traced(stand_ins.copy_mapping)
_add, _put = _method(set.add), _method(dict.__setitem__)


def build(m: "Machine", kind: type, items: Sequence[Node]) -> Node:
    keys = items[::2] if kind is dict else items if kind is set else ()
    if all(m.type_of(key) in ATOMS for key in keys):
        return m.build(kind, items)
    container = m.build(kind, ())
    for index, key in enumerate(keys):
        if kind is set:
            _add(m, container, key)
        else:
            _put(m, container, key, items[2 * index + 1])
    return container


def call_with(callee: Any, args: Any = (), first: Any = None, second: Any = None) -> None:
    """Only ever given arguments that CPython rejects before it calls."""
    callee(*args, **({} if first is None else first), **({} if second is None else second[0]))


def _extend(m: "Machine", into: Node, source: Node) -> None:
    if not is_iterable(m, source):
        m.fail(lambda value: [*value], source)
    _method(list.extend)(m, into, source)


def _copy_mapping(m: "Machine", into: Node, source: Node) -> Node | None:
    """What `**source` does. If it is no mapping, gives a like object for CPython to reject."""
    start = m.lookup(m.shape_of(source), "__iter__")
    if is_subclass(type(source.value), dict) and start and m.pin(start) is dict.__iter__:
        _method(dict.update)(m, into, source)
        return None
    try:
        m.call(_COPY_MAPPING, (into, source))
    except Thrown as thrown:
        if not m.is_a(thrown.node, AttributeError):
            raise
        return const(type(c_name(source.value), (), {})())
    return None


def _update(m: "Machine", into: Node, source: Node) -> None:
    if (rejected := _copy_mapping(m, into, source)) is not None:
        m.fail(lambda value: {**value}, rejected)


def _merge(m: "Machine", into: Node, source: Node, callee: Node) -> None:
    if m.type_of(source) is not dict:
        copy = m.build(dict, ())
        if (rejected := _copy_mapping(m, copy, source)) is not None:
            m.fail(call_with, callee, const(()), const({}), m.build(tuple, (rejected,)))
        source = copy
    for key, value in m.entries(source):
        if m.truth(m.contains(into, key)):
            twice = m.build(dict, (key, value))
            m.fail(call_with, callee, const(()), twice, m.build(tuple, (twice,)))
        _put(m, into, key, value)


def hashes_as_str(m: "Machine", text: Node) -> bool:
    """Whether a str, or an instance of a subclass, is found in a dict as its plain text is."""
    shape = m.shape_of(text)
    return shape.target is str or all(
        (m.lookup(shape, name) or text).value is vars(str)[name] for name in ("__hash__", "__eq__")
    )


def keywords(m: "Machine", mapping: Node) -> dict[str, Node]:
    found = {}
    for key, value in m.entries(mapping):
        if not is_subclass(m.type_of(key), str):
            raise m.error(TypeError, "keywords must be strings")
        if not hashes_as_str(m, key):
            m.refuse(Code.INTROSPECTION, "a keyword is a subclass of str with its own hash")
        found[m.pin(key)] = value
    return found


def to_tuple(m: "Machine", items: Node) -> Node:
    return m.build(tuple, drain(m, items))


COLLECTORS: dict[str, Callable[..., None]] = {
    "append": _method(list.append),
    "extend": _extend,
    "add": _add,
    "union": _method(set.update),
    "put": _put,
    "update": _update,
    "merge": _merge,
}
