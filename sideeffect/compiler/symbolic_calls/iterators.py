"""Iterators that exist only in the trace. Each step becomes a guard and a load.

None can outlive its segment, as generated code never makes it.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.mappings import ABSENT, DictPlace
from sideeffect.compiler.places import Place
from sideeffect.compiler.runtime import CMethod, is_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

Steps = Iterator[Node]
_DICT_VIEWS: list[Any] = [
    type(getattr(kind(), name)())
    for kind in (dict, OrderedDict)
    for name in ("keys", "values", "items")
]


def items_of(m: "JitMachine", iterator: Node) -> Steps:
    while (item := m.advance(iterator)) is not None:
        m.spend(1)
        yield item


def over_list(m: "JitMachine", place: ListPlace) -> Steps:
    index = 0
    while index < place.length():
        yield place.at(const(index))
        index += 1
    m.holds(place.size(), "<=", const(index))


def _by_index(m: "JitMachine", source: Node, item: Callable[[Node], Node]) -> Steps:
    size = m.ask(len, source) if source.op is not Op.CONST else const(len(source.value))
    for index in range(size.value):
        yield item(const(index))
    m.holds(size, "==", const(size.value))


@follows(tuple.__iter__)
def _over_tuple(m: "JitMachine", function: CMethod, source: Node, /) -> Node:
    if source.op is Op.BUILD or source in m.tuples or type(source.value) is not tuple:
        return m.virtual(iter(()), iter(m.elements(source)))
    return m.virtual(iter(()), _by_index(m, source, lambda index: m.tuple_item(source, index)))


@follows(str.__iter__, bytes.__iter__, range.__iter__)
def _over_atom(m: "JitMachine", function: CMethod, source: Node, /) -> Node | None:
    if m.type_of(source) not in ATOMS:
        return None
    if function is str.__iter__ and not m.is_fixed(source):  # the iterator's type goes by this
        m.test(m.ask(str.isascii, source))
    if function is range.__iter__ and len(source.value[: m.fuel + 1]) > m.fuel:
        source = const(m.pin(source)[: m.fuel + 1])  # no trace gets to its end
    elif source.op is Op.CALL and source.inputs[0].value is range:
        start = source.inputs[1] if len(source.inputs) > 2 else NONE
        if m.is_fixed(start):  # the count decides the items
            for part in source.inputs[1:]:
                m.pin(part)
            m.sure.add(source)
            source = const(source.value)
    steps = _by_index(m, source, lambda index: m.get_item(source, index))
    return m.virtual(function(source.value), steps)


def _natively(m: "JitMachine", place: Place, function: CMethod, source: Node) -> Steps:
    """Generated code advances a real iterator, over the object as it was or over its copy."""
    iterator, moves = m.make(function, source), place.moves
    is_old = m.is_input(source)
    if is_old:
        m.old_nodes.add(iterator)
    is_original = source is place.own and not place.is_new

    def steps() -> Steps:
        while True:
            if is_original and isinstance(place, DictPlace):
                undisturbed = place.moves == moves and place.keeps_its_keys()
            else:
                undisturbed = place.moves == moves and place.view() is source
            try:
                value = next(iterator.value, ABSENT.value)
            except RuntimeError:
                undisturbed = False
            if not undisturbed:
                if is_original and type(place.value) is dict and isinstance(place, DictPlace):
                    if not place.direct and sum(place.growth()) != 0:
                        raise m.error(RuntimeError, "dictionary changed size during iteration")
                m.unguarded("changes a container while it iterates over it")
            if value is ABSENT.value:
                m.is_(m.step_of(iterator, value, ABSENT), ABSENT)
                return
            item = m.step_of(iterator, value)
            if is_old:
                m.old_nodes.add(item)
            yield item

    return steps()


def _keys(m: "JitMachine", place: DictPlace, function: CMethod) -> Steps:
    place.touch()
    if place.complete and function is dict.__iter__:
        return _known_keys(m, place, list(place.entries), place.moves)
    if type(place.value) is OrderedDict:
        place.require_atom_keys()
    keys = _natively(m, place, function, place.own if place.keeps_its_keys() else place.view())
    return (const(m.pin(key)) if m.pins_keys and type(key.value) is str else key for key in keys)


def _known_keys(m: "JitMachine", place: DictPlace, keys: list[object], moves: int) -> Steps:
    for key in (*keys, ABSENT):
        if not place.complete or place.moves != moves or len(place.entries) != len(keys):
            m.unguarded("changes a dict while it iterates over it")
        if key is not ABSENT:
            yield const(key)


@follows(dict.__iter__, dict.__reversed__, OrderedDict.__iter__, OrderedDict.__reversed__)
def _over_dict(m: "JitMachine", function: CMethod, source: Node, /) -> Node | None:
    if is_of(source.value, OrderedDict) and m.type_of(source) is not function.__objclass__:
        return None
    return m.virtual(function(source.value), _keys(m, m.place_as(DictPlace, source), function))


@follows(*(getattr(kind, name) for kind in _DICT_VIEWS for name in ("__iter__", "__reversed__")))
def _over_view(m: "JitMachine", function: CMethod, view: Node, /) -> Node | None:
    if view not in m.views:
        return None
    maker, source = m.views[view]
    keys = _keys(m, m.place_as(DictPlace, source), getattr(maker.__objclass__, function.__name__))

    def item(key: Node) -> Node:
        value = m.dict_item(source, key)
        assert value is not None
        return value if maker.__name__ == "values" else m.build(tuple, (key, value))

    return m.virtual(function(view.value), keys if maker.__name__ == "keys" else map(item, keys))


@follows(*(kind.__len__ for kind in _DICT_VIEWS))
def _size_of_view(m: "JitMachine", _: object, view: Node, /) -> Node | None:
    return m.place_as(DictPlace, m.views[view][1]).size() if view in m.views else None


@follows(set.__iter__, frozenset.__iter__, deque.__iter__, deque.__reversed__, bytearray.__iter__)
def _over_container(m: "JitMachine", function: CMethod, source: Node, /) -> Node:
    place = m.place(source)
    return m.virtual(function(source.value), _natively(m, place, function, place.view()))


@follows(reversed, list.__reversed__)
def _reversed(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    cls = m.type_of(source)
    if cls is list or function is not reversed:
        place = m.place_as(ListPlace, source)
        return m.virtual(reversed([]), _backwards(m, place, m.pin(place.size())))
    if cls in (tuple, str, range):
        items = drain(m, source)
        return m.virtual(reversed(source.value), reversed(items))
    method = m.lookup(m.shape(cls), "__reversed__")
    return None if method is None or method.value is None else m.call_special(method, source)


def _backwards(m: "JitMachine", place: ListPlace, size: int) -> Steps:
    for index in reversed(range(size)):
        if index >= place.length():
            m.unguarded("shortens a list while it iterates over it")
        yield place.at(const(index))


@follows(iter)
def _iter(m: "JitMachine", _: object, source: Node, sentinel: Node | None = None, /) -> Node | None:
    """The tracer itself deals with whatever has an `__iter__`."""
    if sentinel is None:
        return m.virtual(iter(source.value), _by_subscript(m, source))
    if m.lookup(m.shape_of(source), "__call__") is None:
        return None
    return m.virtual(iter(int, 0), _until(m, source, sentinel))


def _by_subscript(m: "JitMachine", source: Node) -> Steps:
    for index in count():
        try:
            item = m.get_item(source, const(index))
        except Thrown as thrown:
            if m.is_a(thrown.node, IndexError) or m.is_a(thrown.node, StopIteration):
                return
            raise
        yield item


def is_same(m: "JitMachine", item: Node, wanted: Node) -> bool:
    """Whether two equal ints or strings are one object is an accident, and is not guarded."""
    if not (m.type_of(item) in (int, str, bytes) and m.type_of(wanted) in ATOMS):
        if m.is_(item, wanted):
            return True
    return m.truth(m.compare("==", item, wanted))


def _until(m: "JitMachine", function: Node, sentinel: Node) -> Steps:
    while not is_same(m, sentinel, item := m.call(function)):
        yield item
