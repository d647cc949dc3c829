"""The end of a run: which finalizers are due, and which are left for CPython after a commit."""

from _weakref import getweakrefs
from functools import partial
from types import AsyncGeneratorType, FunctionType, ModuleType
from typing import TYPE_CHECKING

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Instruction
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, Write, const
from sideeffect.graph.preview import instance_dict
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language import finalizers, lifetimes
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.drops import Watch
from sideeffect.interpreter.language.exceptions import frame_for
from sideeffect.interpreter.language.finalizers import Footprint, Gate, Mortal, Mortals
from sideeffect.interpreter.language.handover import Ticket
from sideeffect.interpreter.language.reachability import Heap, held_by, in_reach
from sideeffect.interpreter.process import collector
from sideeffect.interpreter.signals import Barrier, Retry
from sideeffect.rules.log import Log
from sideeffect.rules.names import is_c_type

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def settle(m: "Machine") -> None:
    """Run the finalizers of what only the ended call held. `m.outcome` lives on."""
    if m.record.is_thin:
        m.in_full(partial(_settle, m))
    else:
        _settle(m)


def _settle(m: "Machine") -> None:
    if m.observed:
        m.state(Watch).catch_up(m)
    finalizers.note_births(m, m.record.new.values())
    m.muted = len(m.record.new)
    for key, state in m.generators.items():
        if not state.old and lifetimes.has_cleanup(m, state):
            finalizers.mortal_of(m, m.known[key], state)
    if (mortals := m.mortals) is not None:
        reached = finalizers.bury(m, (m.outcome.value,), [], lambda: None)
        _check_deaths(m, mortals, reached)
        _finalize_unwatched(m, mortals)
        if m.state(Shutdown).follows:
            _finalize_survivors(m, mortals)
        _hand_over(m, mortals)
    if m.generators:
        lifetimes.park(m)


def mute_the_rest(m: "Machine") -> None:
    """However a run has ended, no finalizer of its objects may run when it is dropped."""
    if len(m.record.new) != m.muted:
        for value in finalizers.with_finalizers(m.record.new.values()):
            collector.mute(value)
    for state in m.generators.values():
        if state.kind is AsyncGeneratorType and state.parked is None and state.driver is not None:
            collector.mute(state.driver)  # or it would go to its event loop's hook


def drop_generators(m: "Machine") -> None:
    """Those that were not parked end here, and run no more of the program."""
    for state in m.generators.values():
        if state.parked is None and not state.started and state.driver is not None:
            state.frame = None
            getattr(state.driver, "close", bool)()  # or a coroutine would warn as it goes
        state.frame = state.driver = None


def _used_by(node: Node) -> tuple[Node, ...]:
    """A container's contents have its last write for an input, but not what that gave."""
    return () if node.op is Op.CHANGED else (node, *node.inputs)


def _check_deaths(m: "Machine", mortals: Mortals, reached: set[int]) -> None:
    """C code may hold an object where that cannot be seen, which shows if it comes back."""
    dead = {key: each.died for key, each in mortals.by_id.items() if each.died is not None}
    returned = dead.keys() & reached
    first = min(dead.values(), default=len(m.nodes))
    for index, node in enumerate(m.nodes[first:], first):
        for used in _used_by(node):
            if id(used.value) in dead and dead[id(used.value)] < index:
                returned.add(id(used.value))
    for key in returned:
        what = "is held by C code, so the moment for its finalizer is not known"
        finalizers.refuse(m, mortals.by_id[key], what)


# Finalizers whose moment was not watched for


class Touched(dict[int, object]):
    """By `id`, all that the instructions of a finalizer have had in hand."""

    def step(self, m: "Machine", frame: Frame, op: Instruction) -> None:
        for node in (*frame.registers, frame.globals):
            if node is not None and type(node.value) not in ATOMS:
                self[id(node.value)] = node.value


class _History:
    """By `id`, the index of the last node that used each mortal, and that changed each object."""

    def __init__(self, nodes: list[Node], mortals: Mortals) -> None:
        self.used: dict[int, int] = {}
        self.changed: dict[int, int] = {}
        for index, node in enumerate(nodes):
            for used in _used_by(node):
                if id(used.value) in mortals.by_id:
                    self.used[id(used.value)] = index
            if isinstance(node, Write):
                self.changed[id(node.owner.value)] = self.changed[abs(node.place)] = index


def _finalize_unwatched(m: "Machine", mortals: Mortals) -> None:
    heap = m.state(Heap)
    dead = [
        mortal
        for mortal in mortals.by_id.values()
        if mortal.died is None and heap.is_freed(m, mortal.node.value)
    ]
    if not dead:
        return
    history = _History(m.nodes, mortals)
    observed, observer, m.observed = m.observed, m.observer, True
    try:
        noticed = [mortal for mortal in dead if not _goes_unnoticed(m, mortal, history)]
    finally:
        m.observed, m.observer = observed, observer
    for mortal in noticed:
        if mortal.watched:
            finalizers.refuse(m, mortal, "is dropped at a moment that could not be found")
    if noticed:
        finalizers.watch(m, noticed)


def _goes_unnoticed(m: "Machine", mortal: Mortal, history: _History) -> bool:
    """Finalize it now. Would that have done the same, and nothing that shows, at any earlier time?

    It must change only its own object, and look at nothing that has changed since the last use.
    """
    if mortal.generator is not None and lifetimes.has_cleanup(m, mortal.generator):
        return False
    value, count, generators = mortal.node.value, len(m.nodes), len(m.generators)
    footprint, touched = Footprint(m), Touched()
    m.observer = touched.step
    try:
        finalizers.finalize(m, mortal)
        finalizers.call_back(m, mortal)
    except Barrier as barrier:
        if type(barrier) is Retry or barrier.diagnostic.code is Code.STEP_LIMIT:
            raise
        finalizers.watch(m, (mortal,))
    made = footprint.made()
    if footprint.reaches_past(value) or finalizers.with_finalizers(made):
        return False
    if any(state.frame for state in list(m.generators.values())[generators:]):
        return False
    touched.update((id(node.value), node.value) for node in m.nodes[count:])
    for key in (id(value), *map(id, made)):
        touched.pop(key, None)
    containers = [item for item in touched.values() if type(item) in (list, tuple, set)]
    inner = (id(part) for item in containers for part in held_by(m, item))
    if m.thinning is not None:  # it is not known when new objects were last changed
        parts = [*touched.values(), *(part for item in containers for part in held_by(m, item))]
        if any(_was_written(m, part) for part in parts):
            return False
    last_use = history.used.get(id(value), 0)
    return all(history.changed.get(key, 0) <= last_use for key in (*touched, *inner))


def _was_written(m: "Machine", value: object) -> bool:
    places = (id(value), -id(value), id(instance_dict(value)))
    return any(place in m.record.changed for place in places)


# The end of a whole script


_LEAD_TO_GLOBALS = (type, FunctionType, ModuleType, Frame)


class Shutdown:
    """Whether the process ends with the call, so that what outlives it is finalized too."""

    follows = False


def _finalize_survivors(m: "Machine", mortals: Mortals) -> None:
    """In the order of their making, as the collector would, but each after those that hold it.

    CPython's own file objects are left open for the others to use, and are flushed at the end.
    """
    alive = [mortals.by_id[key] for key in m.record.new if key in mortals.by_id]
    alive = [each for each in alive if each.died is None and each.unfinalized]
    values = {id(each.node.value): each.node.value for each in alive}
    own = {key for key, value in values.items() if not is_c_type(type(value))}
    own |= values.keys() & m.generators.keys()
    own |= {key for key, value in values.items() if own & set(map(id, held_by(m, value)))}
    holders = _holders(m, {key: value for key, value in values.items() if key in own})
    pending = list(reversed(holders))
    while pending:
        if first := holders.pop(pending[-1], None):
            pending += (key for key in reversed(first) if key in holders)
        else:
            finalizers.finalize(m, mortals.by_id[pending.pop()])


def _holders(m: "Machine", values: dict[int, object]) -> dict[int, list[int]]:
    """For each of these by `id`, the others that hold it, and not by way of the script's code."""
    holders: dict[int, list[int]] = {key: [] for key in values}
    seen = set()
    for key, value in values.items():
        pending = held_by(m, value)
        while pending:
            if id(part := pending.pop()) in holders:
                holders[id(part)].append(key)
            elif id(part) not in seen and not issubclass(type(part), _LEAD_TO_GLOBALS):
                seen.add(id(part))
                pending += held_by(m, part) if id(part) in m.record.new else ()
    return holders


# After a commit


class _Survivors(Log):
    """The commit gives the objects that outlive the call their finalizers back."""

    __slots__ = ("dead_references",)

    def __init__(self, survivors: list[object], dead_references: list[object]) -> None:
        super().__init__(survivors, NONE, old=True)
        self.dead_references = dead_references

    def commit(self) -> None:
        for value in self.target:
            collector.mute(value, False)
        for reference in self.dead_references:
            collector.clear_reference(reference)

    def undo(self) -> None:
        for value in self.target:
            collector.mute(value)

    def observe(self) -> list[object]:
        return []


def _hand_over(m: "Machine", mortals: Mortals) -> None:
    heap, everyone = m.state(Heap), mortals.by_id.values()
    survivors = [each.node.value for each in everyone if each.muted and each.unfinalized]
    dead = [each.node.value for each in everyone if each.died is not None]
    references = [each for value in dead for each in getweakrefs(value) if not m.is_old(each)]
    for reference in (*references, *(each for each in mortals.gated if heap.is_freed(m, each))):
        if type(gate := finalizers.callback_of(reference)) is Gate:
            gate.ticket = Ticket()  # which is never committed
    if survivors or references:
        log = _Survivors(survivors, references)
        m.keep(log)
        m.record_call(log, (const(log.commit, "hand_over_finalizers"),), (log.commit,))
    if m.stand_in_frames and (survivors or m.generators):
        _fill_tracebacks(m)


def _fill_tracebacks(m: "Machine") -> None:
    """An exception that outlives the call keeps the variables of its frames alive."""
    shown = set(map(id, m.stand_in_frames.values()))
    pending = [m.frames_shown[key] for key in in_reach(m, (m.outcome.value,), shown)]
    filled = set(pending)
    while pending:
        frame = pending.pop()
        variables = frame_for(m, frame).f_locals
        for name, node in zip(frame.program.routine.names, frame.registers, strict=False):
            if node is not None:
                variables[name] = node.value
        if frame.parent is not None and not frame.program.code.co_flags & SUSPENDS:
            variables["<caller>"] = frame_for(m, frame.parent)
            if frame.parent not in filled:
                filled.add(frame.parent)
                pending.append(frame.parent)
