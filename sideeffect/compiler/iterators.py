"""Iterators that exist only in the trace. Each step becomes a guard and a load.

None can outlive its segment, as generated code never makes it.
"""

import functools
import itertools
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.mappings import ABSENT, DictPlace
from sideeffect.compiler.methods import follows
from sideeffect.compiler.places import Place
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node, Op, const
from sideeffect.interpreter.callees import traced
from sideeffect.interpreter.iteration import drain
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
        m.charge(1)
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
def _over_tuple(m: "JitMachine", function: Any, source: Node, /) -> Node:
    if source.op is Op.BUILD or source in m.tuples or type(source.value) is not tuple:
        return m.virtual(iter(()), iter(m.elements(source)))
    return m.virtual(iter(()), _by_index(m, source, lambda index: m.tuple_item(source, index)))


@follows(str.__iter__, bytes.__iter__, range.__iter__)
def _over_atom(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    if m.type_of(source) not in ATOMS:
        return None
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


def _natively(m: "JitMachine", place: Place, function: Any, source: Node) -> Steps:
    """Generated code advances a real iterator, over the object as it was or over its copy."""
    iterator, moves = m.make(function, source), place.moves
    is_rooted = m.is_rooted(source)
    if is_rooted:
        m.rooted.add(iterator)
    is_original = source is place.own and not place.born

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
                m.unguarded("changes a container while it iterates over it")
            if value is ABSENT.value:
                m.is_(m.step_of(iterator, value, ABSENT), ABSENT)
                return
            item = m.step_of(iterator, value)
            if is_rooted:
                m.rooted.add(item)
            yield item

    return steps()


def _keys(m: "JitMachine", place: DictPlace, function: Any) -> Steps:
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
def _over_dict(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    if isinstance(source.value, OrderedDict) and m.type_of(source) is not function.__objclass__:
        return None
    return m.virtual(function(source.value), _keys(m, m.place(source), function))


@follows(*(getattr(kind, name) for kind in _DICT_VIEWS for name in ("__iter__", "__reversed__")))
def _over_view(m: "JitMachine", function: Any, view: Node, /) -> Node | None:
    if view not in m.views:
        return None
    maker, source = m.views[view]
    keys = _keys(m, m.place(source), getattr(maker.__objclass__, function.__name__))

    def item(key: Node) -> Node:
        value = m.dict_item(source, key)
        assert value is not None
        return value if maker.__name__ == "values" else m.build(tuple, (key, value))

    return m.virtual(function(view.value), keys if maker.__name__ == "keys" else map(item, keys))


@follows(*(kind.__len__ for kind in _DICT_VIEWS))
def _size_of_view(m: "JitMachine", _: Any, view: Node, /) -> Node | None:
    return m.place(m.views[view][1]).size() if view in m.views else None


@follows(set.__iter__, frozenset.__iter__, deque.__iter__, deque.__reversed__, bytearray.__iter__)
def _over_container(m: "JitMachine", function: Any, source: Node, /) -> Node:
    place: Place = m.place(source)
    return m.virtual(function(source.value), _natively(m, place, function, place.view()))


@follows(reversed, list.__reversed__)
def _reversed(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    cls = m.type_of(source)
    if cls is list or function is not reversed:
        place: ListPlace = m.place(source)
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


# Iterators over iterators


@follows(enumerate)
def _enumerate(
    m: "JitMachine", _: Any, /, iterable: Node, start: Node | None = None
) -> Node | None:
    first = start or const(0)
    if m.type_of(first) is not int:
        return None
    items = enumerate(items_of(m, m.iterate(iterable)))
    steps = (m.build(tuple, (m.binary("+", first, const(count)), item)) for count, item in items)
    return m.virtual(enumerate(()), steps)


def _rows(
    m: "JitMachine", sources: Sequence[Node], strict: bool = False
) -> Iterator[Sequence[Node]]:
    rows = zip(*[items_of(m, m.iterate(source)) for source in sources], strict=strict)

    def checked() -> Iterator[Sequence[Node]]:
        try:
            yield from rows
        except ValueError:  # the traced program's own exceptions are wrapped
            m.unguarded("zips iterables of different lengths")

    return checked()


@follows(zip)
def _zip(m: "JitMachine", _: Any, /, *sources: Node, strict: Node = FALSE) -> Node:
    rows = _rows(m, sources, m.truth(strict))
    return m.virtual(zip(strict=False), (m.build(tuple, row) for row in rows))


@follows(map)
def _map(m: "JitMachine", _: Any, function: Node, first: Node, /, *others: Node) -> Node:
    return m.virtual(map(id, ()), (m.call(function, row) for row in _rows(m, (first, *others))))


@follows(filter)
def _filter(m: "JitMachine", _: Any, test: Node, source: Node, /) -> Node:
    items, plain = items_of(m, m.iterate(source)), m.type_of(test) is type(None)
    steps = (item for item in items if m.truth(item if plain else m.call(test, (item,))))
    return m.virtual(filter(None, ()), steps)


@follows(itertools.chain)
def _chain(m: "JitMachine", _: Any, /, *sources: Node) -> Node:
    steps = (item for source in sources for item in items_of(m, m.iterate(source)))
    return m.virtual(itertools.chain(), steps)


@follows(itertools.islice)
def _islice(m: "JitMachine", function: Any, source: Node, /, *bounds: Node) -> Node | None:
    numbers = [m.pin(node) for node in bounds if m.type_of(node) in (int, type(None))]
    try:
        like = function((), *numbers)
    except (TypeError, ValueError):
        return None
    if len(numbers) != len(bounds):
        return None
    return m.virtual(like, function(items_of(m, m.iterate(source)), *numbers))


@follows(itertools.count)
def _count(
    m: "JitMachine", function: Any, /, start: Node | None = None, step: Node | None = None
) -> Node | None:
    first, stride = start or const(0), step or const(1)
    if m.type_of(first) is not int or m.type_of(stride) is not int:
        return None
    steps = itertools.accumulate(
        itertools.repeat(stride), lambda total, more: m.binary("+", total, more), initial=first
    )
    return m.virtual(function(), steps)


# Consumers that stop early, or call back


@follows(any, all)
def _any(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    if type(source.value) in (list, tuple) and ATOMS.issuperset(map(type, source.value)):
        return None
    return TRUE if function(map(m.truth, items_of(m, m.iterate(source)))) else FALSE


@follows(functools.reduce)
def _reduce(
    m: "JitMachine", _: Any, function: Node, source: Node, start: Node | None = None, /
) -> Node:
    items = items_of(m, m.iterate(source))
    total = start or next(items, None) or m.fail(functools.reduce, NONE, const(()))
    for item in items:
        total = m.call(function, (total, item))
    return total


def _fold(items: Any, key: Any, larger: bool) -> Any:
    best = None
    for item in items:
        rank = item if key is None else key(item)
        if best is None or (rank > best[0] if larger else rank < best[0]):
            best = rank, item
    return best


_FOLD = traced(_fold)


@follows(min, max)
def _extreme(
    m: "JitMachine", function: Any, /, *args: Node, key: Node = NONE, default: Node | None = None
) -> Node | None:
    if m.type_of(key) is type(None) or not args or (len(args) > 1 and default is not None):
        return None
    source = args[0] if len(args) == 1 else m.build(tuple, args)
    best = m.call(_FOLD, (source, key, const(function is max)))
    if m.type_of(best) is tuple:
        return m.elements(best)[1]
    return default or m.fail(function, const(()))


def in_order(items: Sequence[Any], ranks: Sequence[Any], reverse: bool) -> list[Any]:
    return [items[i] for i in sorted(range(len(items)), key=ranks.__getitem__, reverse=reverse)]


def _sorted_by(m: "JitMachine", items: Sequence[Node], key: Node, reverse: Node) -> Node:
    backwards = const(m.truth(reverse))
    ranks = m.plain(m.build(tuple, [m.call(key, (item,)) for item in items]))
    return m.made(m.check(in_order, m.build(tuple, items), ranks, backwards))


@follows(sorted)
def _sorted(
    m: "JitMachine", _: Any, source: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if m.type_of(key) is type(None) or m.type_of(reverse) is not bool:
        return None
    return _sorted_by(m, list(drain(m, source)), key, reverse)


@follows(list.sort)
def _sort(
    m: "JitMachine", _: Any, items: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if m.type_of(key) is type(None) or m.type_of(reverse) is not bool:
        return None
    place: ListPlace = m.place(items)
    listed = list(m.elements(items))
    m.forbidden.append(place)  # CPython empties a list while it sorts it
    try:
        ordered = _sorted_by(m, listed, key, reverse)
    except Thrown:
        m.unguarded("sorts a list by a key that fails")
    m.forbidden.pop()
    m.call(const(list.__setitem__), (items, const(slice(None)), ordered))
    return NONE
