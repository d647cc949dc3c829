"""C code that stops early, calls back, or compares objects with special methods in Python.

Each is followed step by step, so that those calls are traced, and come as often as in CPython.
"""

import functools
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.followed.iterators import items_of
from sideeffect.compiler.following import follows
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node, const
from sideeffect.interpreter.iteration import drain
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_SAMPLED = 64


def _is_users(m: "JitMachine", nodes: Iterable[Node]) -> bool:
    """Whether to follow a call. Both ways are right, so this needs no guard."""
    values = []
    for node in nodes:
        values.append(node.value)
        if type(node.value) is tuple:
            values += node.value[:_SAMPLED]
        elif type(node.value) is list:
            place: ListPlace = m.place(node)
            values += (*node.value[:_SAMPLED], *(item.value for item in place.tail[:_SAMPLED]))
    return any(type(value) not in ATOMS and not m.shape(type(value)).fixed for value in values)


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


@follows(min, max)
def _extreme(
    m: "JitMachine", function: Any, /, *args: Node, key: Node = NONE, default: Node | None = None
) -> Node | None:
    if not args or (len(args) > 1 and default is not None):
        return None
    if m.type_of(key) is type(None) and not _is_users(m, args):
        return None
    best = top = None
    for item in items_of(m, m.iterate(args[0])) if len(args) == 1 else args:
        rank = item if key.value is None else m.call(key, (item,))
        if top is None or m.truth(m.compare(">" if function is max else "<", rank, top)):
            best, top = item, rank
    return best or default or m.fail(function, const(()))


# Searching


def _is_same(m: "JitMachine", item: Node, wanted: Node) -> bool:
    return m.is_(item, wanted) or m.truth(m.compare("==", item, wanted))


def _matches(m: "JitMachine", function: Any, items: Node, wanted: Node) -> Iterable[bool] | None:
    if m.type_of(items) is not function.__objclass__ or not _is_users(m, (items, wanted)):
        return None
    return (_is_same(m, item, wanted) for item in items_of(m, m.iterate(items)))


@follows(list.__contains__, tuple.__contains__, list.count, tuple.count)
def _count(m: "JitMachine", function: Any, items: Node, wanted: Node, /) -> Node | None:
    matches = _matches(m, function, items, wanted)
    if matches is None:
        return None
    return const(sum(matches) if function.__name__ == "count" else any(matches))


@follows(list.index, tuple.index, list.remove)
def _find(m: "JitMachine", function: Any, items: Node, wanted: Node, /) -> Node | None:
    matches = _matches(m, function, items, wanted)
    if matches is None:
        return None
    index = next((index for index, match in enumerate(matches) if match), None)
    if index is None:
        m.unguarded(f"calls `{function.__name__}` for an object that is not there")
    if function is not list.remove:
        return const(index)
    m.call(const(list.__delitem__), (items, const(slice(index, index + 1))))
    return NONE


@follows(list.__eq__, list.__ne__, tuple.__eq__, tuple.__ne__)
def _equal(m: "JitMachine", function: Any, left: Node, right: Node, /) -> Node | None:
    kind = function.__objclass__
    if not (m.type_of(left) is m.type_of(right) is kind and _is_users(m, (left, right))):
        return None
    firsts, seconds, effects = m.elements(left), m.elements(right), m.effects
    fits = len(firsts) == len(seconds)
    pairs = islice(zip(firsts, seconds, strict=False), None if fits or kind is tuple else 0)
    equal = all(_is_same(m, *pair) for pair in pairs) and fits
    if kind is list and m.effects != effects:
        m.unguarded("compares lists whose items act when they are compared")
    return const(equal == (function.__name__ == "__eq__"))


# Sorting


def in_order(items: Sequence[Any], ranks: Sequence[Any], reverse: bool) -> list[Any]:
    return [items[i] for i in sorted(range(len(items)), key=ranks.__getitem__, reverse=reverse)]


def _sorted_by(m: "JitMachine", items: Sequence[Node], key: Node, reverse: Node) -> Node:
    backwards = m.truth(reverse)
    ranks = items if key.value is None else [m.call(key, (item,)) for item in items]
    if any(is_of(rank.value, tuple) for rank in ranks) or not _is_users(m, ranks):
        checked = m.plain(m.build(tuple, ranks))
        return m.made(m.check(in_order, m.build(tuple, items), checked, const(backwards)))

    class Rank:
        def __init__(self, node: Node) -> None:
            self.node = node

        def __lt__(self, other: "Rank") -> bool:
            return m.truth(m.compare("<", self.node, other.node))

    return m.build(list, in_order(items, list(map(Rank, ranks)), backwards))


def _needs_following(m: "JitMachine", source: Node, key: Node, reverse: Node) -> bool:
    keyed = m.type_of(key) is not type(None)
    return m.type_of(reverse) is bool and (keyed or _is_users(m, (source,)))


@follows(sorted)
def _sorted(
    m: "JitMachine", _: Any, source: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if not _needs_following(m, source, key, reverse):
        return None
    return _sorted_by(m, list(drain(m, source)), key, reverse)


@follows(list.sort)
def _sort(
    m: "JitMachine", _: Any, items: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if not _needs_following(m, items, key, reverse):
        return None
    place: ListPlace = m.place(items)
    listed = list(m.elements(items))
    m.forbidden.append(place)  # CPython empties a list while it sorts it
    try:
        ordered = _sorted_by(m, listed, key, reverse)
    except Thrown:
        m.unguarded("sorts a list, and that fails half way")
    m.forbidden.pop()
    m.call(const(list.__setitem__), (items, const(slice(None)), ordered))
    return NONE
