"""Generators and iterators that outlive the call: CPython takes them over, or they are refused."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from functools import partial
from gc import get_referents
from itertools import compress
from operator import length_hint
from sys import getrefcount
from types import AsyncGeneratorType, FunctionType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Instruction, ResumePoint, Yield, YieldFrom
from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.language.caller_iterators import arguments_of
from sideeffect.interpreter.language.generators import Activation
from sideeffect.interpreter.language.handover import Parked
from sideeffect.interpreter.language.reachability import Heap, in_reach
from sideeffect.rules.stubs import unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_ONLY_OURS = 4
"""The references to an iterator that the program has dropped: the record, its node, the variable
of the loop that looks, and the argument of `getrefcount`."""


def _kinds(*iterables: Iterable[object]) -> frozenset[int]:
    return frozenset(id(type(iter(iterable))) for iterable in iterables)


_FROM_THE_START = _kinds({}, {}.values(), {}.items(), set())
"""These hold a position in a hash table. Before their first step, it is the same in any table."""
_FRAGILE = _FROM_THE_START | _kinds(
    reversed({}),
    reversed({}.values()),
    reversed({}.items()),
    reversed(deque()),
    deque(),
    OrderedDict(),
)


def _size(container: Any) -> int:
    return (dict if issubclass(type(container), dict) else set).__len__(container)


def _suspension(state: Activation) -> Instruction:
    assert state.frame is not None
    return state.frame.program.routine.instructions[state.frame.pc]


def has_cleanup(m: "Machine", state: Activation) -> bool:
    """Whether closing it now could run any of the program's code."""
    if state.frame is None or not state.started or state.running:
        return False
    delegate = state.frame.delegate
    if _suspension(state).handler is not None:
        return True
    if delegate is None:
        return False
    inner = m.generators.get(id(delegate.value))
    if inner is None:
        return m.lookup(m.shape(type(delegate.value)), "close") is not None
    return has_cleanup(m, inner)


def park(m: "Machine") -> None:
    """At the end of a run: make the unfinished generators ready for CPython to go on with."""
    unfinished = [state for state in m.generators.values() if state.frame and not state.old]
    stuck = [state for state in unfinished if state.started and _point(state) is None]
    kept = in_reach(m, (m.outcome.value,), {id(s.driver) for s in stuck}) if stuck else set()
    heap = m.state(Heap)
    # One that is left in a cycle has still to clean up, when the collector finds it.
    kept |= {id(s.driver) for s in stuck if has_cleanup(m, s) and not heap.is_freed(m, s.driver)}
    for state in unfinished:
        if not state.started:
            _park_unstarted(m, state)
        elif (point := _point(state)) is not None and state.frame is not None:
            state.parked = Parked(state.frame, point, m.ticket)
        elif id(state.driver) in kept:
            m.at = _suspension(state).location
            m.refuse(
                Code.NOT_RESTORABLE,
                "a generator that outlives the call is suspended where CPython cannot take it over",
                "Finish the generator inside the traced function, or start it outside.",
            )


def check_iterators(m: "Machine", outcome: Node) -> None:
    """Refuse an iterator that outlives the call, if undoing and redoing would throw it off."""
    record = m.record
    doubtful = {}
    new = record.new.values()
    for iterator in compress(new, map(_FRAGILE.__contains__, map(id, map(type, new)))):
        if (
            not m.generators
            and iterator is not outcome.value
            and getrefcount(iterator) == _ONLY_OURS
        ):
            continue
        for source in get_referents(iterator):
            log = record.logs.get(id(source))
            if log is not None and log.old and id(source) in record.changed:
                if id(type(iterator)) not in _FROM_THE_START or length_hint(iterator) != _size(
                    source
                ):
                    doubtful[id(iterator)] = iterator
    for key in in_reach(m, (outcome.value,), set(doubtful)) if doubtful else ():
        m.refuse(
            Code.NOT_RESTORABLE,
            f"a {name_of_type(type(doubtful[key]))} outlives the call that changed its container",
            "Iterate over a copy, such as list(container).",
        )


def _point(state: Activation) -> ResumePoint | None:
    if state.kind is AsyncGeneratorType:
        return None
    op = _suspension(state)
    assert isinstance(op, (Yield, YieldFrom))
    return op.parked


def _park_unstarted(m: "Machine", state: Activation) -> None:
    """It has done nothing but take its arguments, so the function can be called again for it."""
    frame = state.frame
    assert frame is not None
    code = frame.program.code
    function: FunctionType = unpatched(m.known[id(state.driver)].inputs[0].value)
    function.__code__ = code
    slots = zip(code.co_varnames, frame.registers, strict=False)
    args, kwargs = arguments_of(code, {name: node.value for name, node in slots if node})
    state.parked = Parked(frame, None, m.ticket, partial(function, *args, **kwargs))
