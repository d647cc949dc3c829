"""C code that compares objects whose special methods are written in Python.

Each is followed step by step, so that those calls are traced, and come as often as in CPython.
"""

import heapq
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.inert import COMPARING_HOOKS, Inspection
from sideeffect.compiler.runtime import CFunction, CMethod, is_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.compiler.symbolic_calls.iterators import is_same, items_of
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, Node, const
from sideeffect.graph.operators import COMPARISONS
from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.interpreter.language.operators import FUNCTIONS
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules.names import is_c_type

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

T = TypeVar("T")

_SAMPLED = 256
_SYMBOLS = {f"__{name}__": symbol for symbol, name in COMPARISONS.items()}


def has_hooks(
    m: "JitMachine", nodes: Iterable[Node], hooks: frozenset[str] = COMPARING_HOOKS
) -> bool:
    """Whether to follow a call. Both ways are right, so a sample will do, and needs no guard."""
    values = [node.value for node in nodes]
    for value in values:
        if type(value) in ATOMS:
            continue
        own = (base for base in mro_of(type(value)) if not is_c_type(base))
        if not all(hooks.isdisjoint(dict_of_type(base)) for base in own):
            return True
        for kind in (tuple, list):
            if is_of(value, kind) and len(values) < _SAMPLED:
                values += kind.__getitem__(value, slice(_SAMPLED))
        if (place := m.places.get(id(value))) is not None and len(values) < _SAMPLED:
            values += (node.value for _, args in place.pending[-_SAMPLED:] for node in args)
            values += () if place.copy is None else (place.copy.value,)
        if type(value) is dict and hooks is not COMPARING_HOOKS and len(values) < _SAMPLED:
            values += [*value.values()][:_SAMPLED]
    return False


class Compared:
    """Stands for a node before CPython's own algorithms, and has the tracer do the comparing."""

    def __init__(self, m: "JitMachine", node: Node) -> None:
        self.m = m
        self.node = node

    def __lt__(self, other: "Compared") -> bool:
        return self.m.truth(self.m.compare("<", self.node, other.node))

    def __eq__(self, other: Any) -> bool:
        return is_same(self.m, self.node, other.node)


@follows(min, max)
def _extreme(
    m: "JitMachine",
    function: CFunction,
    /,
    *args: Node,
    key: Node = NONE,
    default: Node | None = None,
) -> Node | None:
    if not args or (len(args) > 1 and default is not None):
        return None
    if m.type_of(key) is type(None) and not has_hooks(m, args):
        return None
    best = top = None
    for item in items_of(m, m.iterate(args[0])) if len(args) == 1 else args:
        rank = item if key.value is None else m.call(key, (item,))
        if top is None or m.truth(m.compare(">" if function is max else "<", rank, top)):
            best, top = item, rank
    return best or default or m.fail(function, const(()))


# Searching


def _matches(
    m: "JitMachine", function: CMethod, items: Node, wanted: Node
) -> Iterable[bool] | None:
    if m.type_of(items) is not function.__objclass__ or not has_hooks(m, (items, wanted)):
        return None
    return (is_same(m, item, wanted) for item in items_of(m, m.iterate(items)))


@follows(list.__contains__, tuple.__contains__, list.count, tuple.count)
def _count(m: "JitMachine", function: CMethod, items: Node, wanted: Node, /) -> Node | None:
    matches = _matches(m, function, items, wanted)
    if matches is None:
        return None
    return const(sum(matches) if function.__name__ == "count" else any(matches))


@follows(list.index, tuple.index, list.remove)
def _find(m: "JitMachine", function: CMethod, items: Node, wanted: Node, /) -> Node | None:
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


@follows(*(getattr(kind, name) for kind in (list, tuple) for name in _SYMBOLS))
def _compare(m: "JitMachine", function: CMethod, left: Node, right: Node, /) -> Node | None:
    kind, symbol = function.__objclass__, _SYMBOLS[function.__name__]
    if not (issubclass(m.type_of(right), kind) and has_hooks(m, (left, right))):
        return None
    firsts, seconds, start = list(m.elements(left)), list(m.elements(right)), len(m.nodes)
    orders = symbol not in ("==", "!=")
    pairs = zip(firsts, seconds, strict=False)
    if kind is list and not orders and len(firsts) != len(seconds):
        return const(symbol == "!=")
    different = next((pair for pair in pairs if not is_same(m, *pair)), None)
    if kind is list and m.has_written(start):
        m.unguarded("compares lists whose items act when they are compared")
    if different is None:
        return const(FUNCTIONS[symbol](len(firsts), len(seconds)))
    return m.compare(symbol, *different) if orders else const(symbol == "!=")


# Sorting


def in_order(items: Sequence[T], ranks: Sequence[Any], reverse: bool) -> list[T]:
    return [items[i] for i in sorted(range(len(items)), key=ranks.__getitem__, reverse=reverse)]


def _sorted_by(m: "JitMachine", items: Sequence[Node], key: Node, reverse: Node) -> Node:
    backwards = m.truth(reverse)
    ranks = items if key.value is None else [m.call(key, (item,)) for item in items]
    if not has_hooks(m, ranks):
        checked = Inspection(m, m.build(tuple, ranks), COMPARING_HOOKS).guarded(copies_do=True)
        given = (m.build(tuple, items), checked, const(backwards))
        return m.note_new(m.check("sorts values that cannot be compared", in_order, *given))
    start = len(m.nodes)
    ordered = in_order(items, [Compared(m, rank) for rank in ranks], backwards)
    # CPython has a shortcut for tuples, which compares their items in another order.
    if any(is_of(rank.value, tuple) for rank in ranks) and m.has_written(start):
        m.unguarded("sorts tuples whose items act when they are compared")
    return m.build(list, ordered)


def _needs_following(m: "JitMachine", source: Node, key: Node, reverse: Node) -> bool:
    keyed = m.type_of(key) is not type(None)
    return m.type_of(reverse) is bool and (keyed or m.is_virtual(source) or has_hooks(m, (source,)))


@follows(sorted)
def _sorted(
    m: "JitMachine", _: Any, source: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if not _needs_following(m, source, key, reverse):
        return None
    return _sorted_by(m, list(m.items_for_c(source)), key, reverse)


@follows(list.sort)
def _sort(
    m: "JitMachine", _: Any, items: Node, /, *, key: Node = NONE, reverse: Node = FALSE
) -> Node | None:
    if not _needs_following(m, items, key, reverse):
        return None
    place = m.place_as(ListPlace, items)
    listed = list(m.elements(items))
    m.forbidden.append(place)  # CPython empties a list while it sorts it
    try:
        ordered = _sorted_by(m, listed, key, reverse)
    except Thrown:
        m.unguarded("sorts a list, and that fails half way")
    m.forbidden.pop()
    m.call(const(list.__setitem__), (items, const(slice(None)), ordered))
    return NONE


@follows(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heappushpop, heapq.heapreplace)
def _on_heap(m: "JitMachine", function: Any, heap: Node, /, *args: Node) -> Node | None:
    if m.type_of(heap) is not list or not has_hooks(m, (heap, *args)):
        return None
    place = m.place_as(ListPlace, heap)
    before = list(m.elements(heap))
    items = [Compared(m, node) for node in before]
    m.forbidden.append(place)
    try:
        result = function(items, *(Compared(m, node) for node in args))
    except (Thrown, IndexError, TypeError):
        m.unguarded(f"calls `{function.__name__}`, which fails")
    m.forbidden.pop()
    for index, item in enumerate(items):
        if index == len(before):
            place.append(item.node)
        elif item.node is not before[index]:
            place.put(const(index), item.node)
    if len(items) < len(before):
        place.pop()
    return NONE if result is None else result.node
