"""Loops over the builtin containers."""

from typing import TYPE_CHECKING

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import MISSING, Op, const
from sideeffect.interpreter import handlers
from sideeffect.interpreter.fast_paths.containers import iterate_dict
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles
from sideeffect.interpreter.language.caller_iterators import INERT_ITERATORS
from sideeffect.interpreter.language.iteration import step_in_list

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_CALL = Op.CALL
_STEPPED = frozenset(map(id, (*INERT_ITERATORS, enumerate, zip)))
NEXT, _OVER_TUPLE, _OVER_RANGE = const(next), const(tuple.__iter__), const(range.__iter__)
_TUPLE_ITERATOR, RangeIterator = type(iter(())), type(iter(range(0)))


@handles(ins.GetIter, FAST_PATHS)
def get_iter(m: "Machine", frame: Frame, op: ins.GetIter) -> None:
    r = frame.registers
    source = r[op.src]
    kind = type(source.value)
    if kind is list:
        r[op.dst] = m.iterate_list(source)
    elif kind is tuple or kind is range:
        iterator = iter(source.value)
        m.record.new[id(iterator)] = iterator
        r[op.dst] = m.node(
            _CALL, iterator, (_OVER_TUPLE if kind is tuple else _OVER_RANGE, source), ()
        )
    else:
        r[op.dst] = iterate_dict(m, [source]) or m.iterate(source)


@handles(ins.ForIter, FAST_PATHS)
def for_iter(m: "Machine", frame: Frame, op: ins.ForIter) -> int | None:
    r = frame.registers
    node = r[op.iterator]
    iterator = node.value
    kind = type(iterator)
    if (kind is RangeIterator or kind is _TUPLE_ITERATOR) and id(iterator) in m.record.new:
        value = next(iterator, MISSING)
        if value is MISSING:
            return op.target
        known = m.known.get(id(value)) if m.known else None
        r[op.dst] = known or m.node(_CALL, value, (NEXT, node), ())
    elif (cursor := m.cursors.get(id(iterator))) is not None:
        if (item := step_in_list(m, iterator, cursor)) is None:
            return op.target
        r[op.dst] = item
    elif id(kind) in _STEPPED and id(iterator) in m.record.new:
        if (item := m.step(node, kind.__next__)) is None:
            return op.target
        r[op.dst] = item
    else:
        return handlers.for_iter(m, frame, op)
    return None
