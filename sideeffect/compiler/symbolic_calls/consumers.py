"""C code that stops early, calls back, or may call special methods that are written in Python."""

import functools
from itertools import chain
from typing import TYPE_CHECKING

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.inert import HOOKS
from sideeffect.compiler.runtime import CFunction
from sideeffect.compiler.symbolic_calls.comparing import has_hooks
from sideeffect.compiler.symbolic_calls.iterators import items_of
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node, const
from sideeffect.interpreter.language.iteration import is_iterable
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_NUMBERS = (bool, int, float, complex)
_ZERO = const(0)


@follows(any, all)
def _any(m: "JitMachine", function: CFunction, source: Node, /) -> Node | None:
    if type(source.value) in (list, tuple) and ATOMS.issuperset(map(type, source.value)):
        if not has_hooks(m, (source,), HOOKS):
            return None
    return TRUE if function(map(m.truth, items_of(m, m.iterate(source)))) else FALSE


@follows(functools.reduce)
def _reduce(
    m: "JitMachine", _: object, function: Node, source: Node, start: Node | None = None, /
) -> Node:
    if not is_iterable(m, source):
        m.fail(functools.reduce, NONE, NONE)
    try:
        items = items_of(m, m.iterate(source))
    except Thrown:
        m.unguarded("passes `reduce` something whose `__iter__` fails")
    total = start or next(items, None) or m.fail(functools.reduce, NONE, const(()))
    for item in items:
        total = m.call(function, (total, item))
    return total


@follows(sum)
def _sum(m: "JitMachine", function: CFunction, source: Node, /, start: Node = _ZERO) -> Node | None:
    """CPython has ways of its own to add numbers, so it is left those that come first."""
    if not (m.is_virtual(source) or has_hooks(m, (source, start), HOOKS)):
        return None
    if issubclass(m.type_of(start), str | bytes | bytearray):
        return None
    items, total = items_of(m, m.iterate(source)), start
    if type(start.value) in _NUMBERS:
        numbers = []
        while (item := next(items, None)) is not None and m.type_of(item) in _NUMBERS:
            numbers.append(item)
        try:
            total = m.natively(function, m.build(tuple, numbers), start)
        except Thrown:
            m.unguarded("sums numbers that are too large")
        items = iter(()) if item is None else chain((item,), items)
    for item in items:
        if m.type_of(total) in (float, complex) and m.type_of(item) in _NUMBERS:
            m.unguarded("sums floats together with objects of other kinds")
        total = m.binary("+", total, item)
    return total
