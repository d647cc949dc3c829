"""The methods of dicts and sets."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.keys import require_key
from sideeffect.compiler.mappings import DictPlace, KeyedPlace, SetPlace
from sideeffect.compiler.places import UNKNOWN
from sideeffect.compiler.runtime import CFunction, CMethod
from sideeffect.compiler.sequences import ListPlace
from sideeffect.compiler.symbolic_calls.iterators import items_of
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.language.stand_ins import copy_mapping
from sideeffect.interpreter.shapes import is_subclass

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

P = TypeVar("P", bound=KeyedPlace)
_COPY_MAPPING = traced(copy_mapping)


def _keyed(
    m: "JitMachine", function: CMethod, kind: type[P], container: Node, key: Node
) -> P | None:
    """The place of a dict or set, if the call touches just this key of it."""
    cls = m.type_of(container)
    writes = function.__name__ not in ("get", "__getitem__", "__contains__")
    if writes and is_subclass(cls, OrderedDict):
        if cls is not OrderedDict or function.__objclass__ is not OrderedDict:
            return None
    return m.place_as(kind, container) if require_key(m, key) else None


@follows(dict.__getitem__)
def _subscript(m: "JitMachine", function: CMethod, mapping: Node, key: Node, /) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None:
        return None
    return place.find(key) or _missing(m, key)


def _missing(m: "JitMachine", key: Node) -> Node:
    raise m.error(KeyError, key)


@follows(dict.get)
def _get(
    m: "JitMachine", function: CMethod, mapping: Node, key: Node, default: Node = NONE, /
) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None:
        return None
    if type(default.value) in ATOMS and place.entry(key) is UNKNOWN:
        return place.base_get(key, default)
    return place.find(key) or default


@follows(dict.__contains__, set.__contains__)
def _contains(m: "JitMachine", function: CMethod, container: Node, key: Node, /) -> Node | None:
    place = _keyed(m, function, KeyedPlace, container, key)
    return None if place is None else place.has(key)


@follows(dict.__setitem__, OrderedDict.__setitem__)
def _put(
    m: "JitMachine", function: CMethod, mapping: Node, key: Node, value: Node, /
) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None:
        return None
    place.put(key, value)
    return NONE


@follows(dict.pop, dict.__delitem__, OrderedDict.pop, OrderedDict.__delitem__)
def _pop(
    m: "JitMachine", function: CMethod, mapping: Node, key: Node, /, *default: Node
) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None or len(default) > (function.__name__ == "pop"):
        return None
    value = place.find(key)
    if value is None:
        return default[0] if default else _missing(m, key)
    place.put(key, None)
    return value if function.__name__ == "pop" else NONE


@follows(dict.setdefault, OrderedDict.setdefault)
def _setdefault(
    m: "JitMachine", function: CMethod, mapping: Node, key: Node, default: Node = NONE, /
) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None:
        return None
    value = place.find(key)
    if value is None:
        place.put(key, default)
    return value or default


@follows(OrderedDict.move_to_end)
def _move(
    m: "JitMachine", function: CMethod, mapping: Node, /, key: Node, last: Node | None = None
) -> Node | None:
    place = _keyed(m, function, DictPlace, mapping, key)
    if place is None or place.find(key) is None:
        return None
    place.moves += 1
    place.change(function, key, const(last is None or m.truth(last)))
    return NONE


def _is_users_mapping(m: "JitMachine", source: Node) -> bool:
    shape = m.shape_of(source)
    return not is_subclass(shape.target, dict) and m.lookup(shape, "keys") is not None


@follows(dict.update)
def _update(
    m: "JitMachine", function: CFunction, mapping: Node, /, *sources: Node, **named: Node
) -> Node | None:
    if len(sources) > 1 or is_subclass(m.type_of(mapping), OrderedDict):
        return None
    if sources and m.is_virtual(sources[0]):
        for row in items_of(m, sources[0]):
            if m.type_of(row) is not tuple or len(pair := m.elements(row)) != 2:
                m.unguarded("fills a dict with something else than pairs")
            m.call(const(dict.__setitem__), (mapping, *pair))
        sources = ()
    elif sources and type(mapping.value) is dict and _is_users_mapping(m, sources[0]):
        m.call(_COPY_MAPPING, (mapping, *sources))
        sources = ()
    if sources and not (
        m.type_of(sources[0]) is dict and m.place_as(DictPlace, sources[0]).complete
    ):
        return None
    pairs = [
        *(m.entries(sources[0]) if sources else ()),
        *((const(k), v) for k, v in named.items()),
    ]
    for key, value in pairs:
        m.place_as(DictPlace, mapping).put(key, value)
    return NONE


@follows(set.add, set.discard, set.remove)
def _change_member(m: "JitMachine", function: Any, members: Node, member: Node, /) -> Node | None:
    place = _keyed(m, function, SetPlace, members, member)
    if place is None:
        return None
    if function is set.remove and not m.test(place.has(member)):
        _missing(m, member)
    place.put(set.add if function is set.add else set.discard, member)
    return NONE


_ONE_BY_ONE = {set.update: set.add, deque.extend: deque.append, deque.extendleft: deque.appendleft}


@follows(*_ONE_BY_ONE)
def _add_each(
    m: "JitMachine", function: CFunction, container: Node, source: Node, /
) -> Node | None:
    if not m.is_virtual(source):
        return None
    for item in items_of(m, source):
        m.call(const(_ONE_BY_ONE[function]), (container, item))
    return NONE


@follows(dict.__len__, list.__len__, set.__len__)
def _length(m: "JitMachine", _: object, container: Node, /) -> Node:
    place = m.place(container)
    assert isinstance(place, KeyedPlace | ListPlace)
    return place.size()


@follows(
    dict.keys, dict.values, dict.items, OrderedDict.keys, OrderedDict.values, OrderedDict.items
)
def _view(m: "JitMachine", function: CMethod, mapping: Node, /) -> Node | None:
    cls = m.type_of(mapping)
    if is_subclass(cls, OrderedDict) and (cls is not OrderedDict or function.__objclass__ is dict):
        return None
    node = m.ask(function, mapping, repeatable=False)
    m.views[node] = (function, mapping)
    return node


@follows(dict, dict.copy)
def _copy(m: "JitMachine", function: CFunction, /, *sources: Node, **named: Node) -> Node | None:
    if len(sources) > 1 or (function is not dict and named):
        return None
    pairs: list[Sequence[Node]] = []
    if (
        sources
        and m.type_of(sources[0]) is dict
        and (m.pins_keys or m.place_as(DictPlace, sources[0]).complete)
    ):
        pairs += m.entries(sources[0])
    elif (
        sources
        and function is dict
        and (m.is_virtual(sources[0]) or _is_users_mapping(m, sources[0]))
    ):
        new = m.build(dict, ())
        return _update(m, dict.update, new, *sources, **named) and new
    elif sources:
        return None
    pairs += ((const(name), value) for name, value in named.items())
    return m.build(dict, [node for pair in pairs for node in pair])
