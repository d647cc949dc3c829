"""Iterators over iterators. Where it can, CPython's own runs over nodes instead of values."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.symbolic_calls.comparing import Compared
from sideeffect.compiler.symbolic_calls.iterators import items_of
from sideeffect.graph.nodes import FALSE, NONE, Node, const

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

Combinator = Callable[..., Any]
"""A maker of iterators, which is run on nodes in place of their values."""

_ONE = const(1)


@follows(enumerate)
def _enumerate(
    m: "JitMachine", _: object, /, iterable: Node, start: Node | None = None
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
def _zip(m: "JitMachine", _: object, /, *sources: Node, strict: Node = FALSE) -> Node:
    rows = _rows(m, sources, m.truth(strict))
    return _as_tuples(m, zip(strict=False), rows)


@follows(map)
def _map(m: "JitMachine", _: object, function: Node, first: Node, /, *others: Node) -> Node:
    return m.virtual(map(id, ()), (m.call(function, row) for row in _rows(m, (first, *others))))


@follows(filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
def _filter(m: "JitMachine", function: Combinator, test: Node, source: Node, /) -> Node:
    items = items_of(m, m.iterate(source))
    plain = m.type_of(test) is type(None) and function in (filter, itertools.filterfalse)
    steps = function(lambda item: m.truth(item if plain else m.call(test, (item,))), items)
    return m.virtual(function(None, ()), steps)


@follows(itertools.starmap)
def _starmap(m: "JitMachine", kind: Combinator, function: Node, source: Node, /) -> Node:
    rows = items_of(m, m.iterate(source))
    return m.virtual(kind(id, ()), (m.call(function, list(m.items_for_c(row))) for row in rows))


@follows(itertools.chain)
def _chain(m: "JitMachine", _: object, /, *sources: Node) -> Node:
    steps = (item for source in sources for item in items_of(m, m.iterate(source)))
    return m.virtual(itertools.chain(), steps)


@follows(itertools.chain.__dict__["from_iterable"])
def _flatten(m: "JitMachine", _: object, cls: Node, source: Node, /) -> Node | None:
    if m.pin(cls) is not itertools.chain:
        return None
    rows = items_of(m, m.iterate(source))
    return m.virtual(cls.value(), (item for row in rows for item in items_of(m, m.iterate(row))))


def _as_tuples(m: "JitMachine", like: object, rows: Iterator[Sequence[Node]]) -> Node:
    return m.virtual(like, (m.build(tuple, row) for row in rows))


@follows(itertools.pairwise)
def _pairwise(m: "JitMachine", function: Combinator, source: Node, /) -> Node:
    return _as_tuples(m, function(()), function(items_of(m, m.iterate(source))))


@follows(itertools.zip_longest)
def _zip_longest(
    m: "JitMachine", function: Combinator, /, *sources: Node, fillvalue: Node = NONE
) -> Node:
    columns = [items_of(m, m.iterate(source)) for source in sources]
    return _as_tuples(m, function(), function(*columns, fillvalue=fillvalue))


@follows(itertools.product)
def _product(
    m: "JitMachine", function: Combinator, /, *sources: Node, repeat: Node = _ONE
) -> Node | None:
    if m.type_of(repeat) is not int or not 0 < m.pin(repeat) <= m.fuel:
        return None
    columns = [list(m.items_for_c(source)) for source in sources]
    return _as_tuples(m, function(), function(*columns, repeat=repeat.value))


@follows(itertools.combinations, itertools.permutations, itertools.combinations_with_replacement)
def _choices(m: "JitMachine", function: Combinator, source: Node, /, r: Node = NONE) -> Node | None:
    takes_all = m.type_of(r) is type(None) and function is itertools.permutations
    if not takes_all and (type(r.value) is not int or not 0 <= m.pin(r) <= m.fuel):
        return None
    return _as_tuples(m, function((), 0), function(list(m.items_for_c(source)), r.value))


@follows(itertools.cycle)
def _cycle(m: "JitMachine", function: Combinator, source: Node, /) -> Node:
    return m.virtual(function(()), function(items_of(m, m.iterate(source))))


@follows(itertools.compress)
def _compress(m: "JitMachine", function: Combinator, source: Node, selectors: Node, /) -> Node:
    items, marks = (items_of(m, m.iterate(node)) for node in (source, selectors))
    return m.virtual(function((), ()), function(items, map(m.truth, marks)))


@follows(itertools.groupby)
def _groupby(m: "JitMachine", function: Combinator, /, iterable: Node, key: Node = NONE) -> Node:
    def rank(item: Node) -> Compared:
        return Compared(m, item if m.type_of(key) is type(None) else m.call(key, (item,)))

    groups = function(items_of(m, m.iterate(iterable)), rank)
    steps = ((rank.node, m.virtual(next(function("a"))[1], group)) for rank, group in groups)
    return _as_tuples(m, function(()), steps)


@follows(itertools.accumulate)
def _accumulate(
    m: "JitMachine", kind: Combinator, /, iterable: Node, func: Node = NONE, *, initial: Node = NONE
) -> Node:
    def combine(total: Node, item: Node) -> Node:
        adds = m.type_of(func) is type(None)
        return m.binary("+", total, item) if adds else m.call(func, (total, item))

    first = None if m.type_of(initial) is type(None) else initial
    return m.virtual(kind(()), kind(items_of(m, m.iterate(iterable)), combine, initial=first))


@follows(itertools.repeat)
def _repeat(m: "JitMachine", function: Combinator, item: Node, /, *times: Node) -> Node | None:
    if len(times) > 1 or any(
        m.type_of(node) is not int or abs(m.pin(node)) >> 62 for node in times
    ):
        return None
    return m.virtual(function(None, 0), function(item, *(node.value for node in times)))


@follows(itertools.tee)
def _tee(m: "JitMachine", function: Combinator, source: Node, /) -> Node | None:
    iterator = m.iterate(source)
    likes = function(())
    if type(iterator.value) is type(likes[0]):  # CPython would share its buffer
        return None
    twins = zip(likes, function(items_of(m, iterator)), strict=True)
    return m.build(tuple, [m.virtual(like, steps) for like, steps in twins])


@follows(itertools.islice)
def _islice(m: "JitMachine", function: Combinator, source: Node, /, *bounds: Node) -> Node | None:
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
    m: "JitMachine", function: Combinator, /, start: Node | None = None, step: Node | None = None
) -> Node | None:
    first, stride = start or const(0), step or const(1)
    if m.type_of(first) is not int or m.type_of(stride) is not int:
        return None
    steps = itertools.accumulate(
        itertools.repeat(stride), lambda total, more: m.binary("+", total, more), initial=first
    )
    return m.virtual(function(), steps)
