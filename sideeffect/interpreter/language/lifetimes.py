"""When a suspended generator is dropped, CPython runs its `finally` clauses at once.

The graph keeps every value, so reference counts cannot tell that moment. A run that ends with
such a generator out of reach starts again, and this time looks for it before every instruction.
"""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from gc import get_referents
from itertools import compress
from operator import length_hint
from sys import getrefcount
from types import AsyncGeneratorType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Instruction, ResumePoint, Yield, YieldFrom
from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.boundary.callbacks import Feed, Trampoline
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.caller_iterators import arguments_of
from sideeffect.interpreter.language.generators import Activation
from sideeffect.interpreter.language.handover import Parked
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules.stubs import unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

ReferencePath = tuple[object, "ReferencePath | None"]
"""An object, and the path to what holds it: None for a variable, or `_LASTING` if it is old."""
_LASTING: ReferencePath = (object(), None)
_ONLY_OURS = 4
"""The references to an iterator that the program has dropped: the record, its node, the variable
of the loop that looks, and the argument of `getrefcount`."""
_CARRIERS: tuple[type, ...] = (
    tuple,
    frozenset,
    MethodType,
    type([].append),
    type([].__len__),
    Feed,
    Trampoline,
)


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


def _variables(frame: Frame, live: Iterable[int] = ()) -> Iterator[object]:
    registers = frame.registers
    nodes = (*registers[: len(frame.program.routine.names)], *map(registers.__getitem__, live))
    return (node.value for node in (*nodes, frame.namespace) if node is not None)


def _held_by(m: "Machine", value: Any) -> Iterable[object]:
    if (state := m.generators.get(id(value))) is not None:
        if state.frame is None:
            return ()
        return _variables(state.frame, _suspension(state).live if state.started else ())
    if (frame := m.traced_back.get(id(value))) is not None:
        return (*_variables(frame), value.tb_next)
    return get_referents(value)


class _KnownPaths(dict[int, ReferencePath]):
    """How each watched generator was last reached, by its `id`."""


def _paths_to(m: "Machine", roots: Iterable[object], wanted: set[int]) -> dict[int, ReferencePath]:
    """A way to each wanted object that has one. Old objects hold new ones only if written to."""
    record = m.record
    written = {abs(write.place) for write in record.writes}
    written |= {id(write.owner.value) for write in record.writes}
    holders = [log.target for log in record.journal.logs if id(log.target) in written]
    twins = [copy for copy in m.copies.values() if id(copy) in m.generators]
    starts = (*(node.value for node in m.handling), *twins, *roots)
    pending: list[ReferencePath] = [(value, _LASTING) for value in holders]
    pending += [(value, None) for value in starts]
    seen: set[int] = set()
    found: dict[int, ReferencePath] = {}
    while pending and len(found) < len(wanted):
        path = pending.pop()
        value = path[0]
        key = id(value)
        if key in seen:
            continue
        seen.add(key)
        if key in wanted:
            found[key] = path
        if key in record.new or key in written or key in m.traced_back or type(value) in _CARRIERS:
            pending += [(held, path) for held in _held_by(m, value) if type(held) not in ATOMS]
    m.fuel -= (len(seen) + len(record.writes)) >> 2
    return found


def in_reach(m: "Machine", roots: Iterable[object], wanted: set[int]) -> set[int]:
    """Which of some objects, given by their ids, the program can still reach."""
    return set(_paths_to(m, roots, wanted))


def _still_leads(m: "Machine", path: ReferencePath | None, roots: set[int]) -> bool:
    """Following a known way is far cheaper than a new search."""
    while path is not None:
        value, before = path
        if id(value) in roots or before is _LASTING:
            return True
        if before is None or id(value) not in map(id, _held_by(m, before[0])):
            return False
        path = before
    return False


def close_dropped(m: "Machine", frame: Frame | None, roots: Iterable[Node] = ()) -> None:
    """Close the watched generators that the program no longer has."""
    m.watched = [state for state in m.watched if state.frame and not state.old]
    pending = {id(state.driver): state for state in m.watched if has_cleanup(m, state)}
    if not pending or m.closing:
        return
    values = [node.value for node in roots]
    while frame is not None:
        values += _variables(frame, frame.op.live if frame.op else ())
        frame = frame.parent
    held, paths = set(map(id, values)), m.state(_KnownPaths)
    dropped = {key for key in pending.keys() - held if not _still_leads(m, paths.get(key), held)}
    if dropped:
        found = _paths_to(m, values, dropped)
        paths |= found
        dropped -= found.keys()
    m.closing = True
    try:
        for key, state in pending.items():
            if key in dropped and has_cleanup(m, state):
                _close(m, state)
    finally:
        m.closing = False


def _close(m: "Machine", state: Activation) -> None:
    if state.kind is AsyncGeneratorType:
        m.refuse(Code.FINALIZER, "an asynchronous generator is dropped before it has cleaned up")
    try:
        state.close(m)
    except Thrown:
        m.refuse(Code.FINALIZER, "a generator raises an exception as it is dropped")


def close_or_park(m: "Machine", outcome: Node) -> None:
    """At the end of a run: close the dropped generators, and park those that live on."""
    if m.watched:
        close_dropped(m, None, (outcome,))
    unfinished = [state for state in m.generators.values() if state.frame and not state.old]
    doubtful = {
        id(state.driver): state
        for state in unfinished
        if has_cleanup(m, state) or (state.started and _point(state) is None)
    }
    kept = in_reach(m, (outcome.value,), set(doubtful)) if doubtful else set()
    dropped = [
        state for key, state in doubtful.items() if key not in kept and has_cleanup(m, state)
    ]
    if dropped:
        codes = {state.frame.program.code for state in dropped if state.frame is not None}
        if codes <= m.retry_state.watched:
            m.refuse(Code.FINALIZER, "a generator is dropped before it has cleaned up")
        m.retry_state.watched |= codes
        m.retry(Code.FINALIZER, "a generator is dropped before it has cleaned up")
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
