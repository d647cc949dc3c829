"""Displays and comprehensions, and the `*` and `**` of calls."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, const
from sideeffect.interpreter.iteration import drain, is_iterable
from sideeffect.interpreter.shapes import is_subclass

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def _method(function: Any) -> Callable[..., None]:
    def call(m: "Machine", *args: Node) -> None:
        m.resolve(function).call(m, args, {})

    return call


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


def _update(m: "Machine", into: Node, source: Node) -> None:
    if not is_subclass(m.type_of(source), dict) and not _has_keys(m, source):
        m.fail(lambda value: {**value}, source)
    _method(dict.update)(m, into, source)


def _has_keys(m: "Machine", source: Node) -> bool:
    shape = m.shape_of(source)
    return any(m.lookup(shape, name) for name in ("keys", "__getattr__"))


def _merge(m: "Machine", into: Node, source: Node, callee: Node) -> None:
    if m.type_of(source) is not dict:
        if not _has_keys(m, source):
            m.fail(call_with, callee, const(()), const({}), m.build(tuple, (source,)))
        copy = m.build(dict, ())
        _method(dict.update)(m, copy, source)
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
