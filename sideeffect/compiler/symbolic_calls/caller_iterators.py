"""Old iterators. The restore advances them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sideeffect.compiler import runtime
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.graph.preview import name_of_type

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_SEQUENCES: tuple[Iterable[object], ...] = ([], (), range(0), "", "é")
OLD_ITERATORS = frozenset((itertools.count, *(type(iter(each)) for each in _SEQUENCES)))
"""The types of those that can say where they have got to."""


def steps_of_old(m: "JitMachine", iterator: Node) -> Iterator[Node]:
    kind = type(iterator.value)
    if kind not in OLD_ITERATORS:
        m.refuse(
            Code.FOREIGN_ITERATOR,
            f"a {name_of_type(kind)} that the segment did not make is advanced",
            "Pass a list of its items, or make the iterator inside the compiled function.",
        )
    place = m.place(iterator)
    for item in (_numbers if kind is itertools.count else _items)(m, iterator):
        place.change(next, NONE)
        yield item
    place.change(next, NONE)


def _numbers(m: "JitMachine", counter: Node) -> Iterator[Node]:
    number, step = m.elements(m.check("counts in fractions", runtime.state_of_count, counter))
    while True:
        yield number
        number = m.binary("+", number, step)


def _items(m: "JitMachine", iterator: Node) -> Iterator[Node]:
    source, index = m.elements(m.ask(runtime.position_of, iterator))
    if m.type_of(source) not in (list, tuple, range, str):
        m.unguarded(f"advances an iterator over a {name_of_type(type(source.value))}")
    while m.test(m.compare("<", index, m.length(source))):
        yield m.get_item(source, index)
        index = m.binary("+", index, const(1))
