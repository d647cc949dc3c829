"""A rehearsal: a part of a trace that is taken back alone, while the rest goes on.

It has logs of its own, to which every earlier object is old, even one that the outer call has made.
So the journal can put all of them back, and the record is then reset to where it was.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sideeffect.graph.nodes import NONE, Node
from sideeffect.interpreter.language import endings
from sideeffect.interpreter.language.imports import import_effect
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.interpreter.signals import Barrier, Thrown
from sideeffect.record.intrusions import spare_others_writes
from sideeffect.record.journal import Journal
from sideeffect.record.twins import TwinLog
from sideeffect.rules.holds import Claim, is_alone
from sideeffect.rules.log import Log

_AFRESH = (
    "classed copies cursors entered exposed finishers generators hashing_writes instances "
    "irreversible iterated known last_stop mortals muted open_line outcome raised shapes "
    "space_logs ticket unread walked"
).split()
"""The fields of the machine that a rehearsal starts as a new run does."""
_CARRIED = ("builtins", "held", "recursion_limit", "states")
"""Those that it starts with as they are, and whose changes end with it."""


class _OnlyRead(Log, Claim):
    """A log that has been undone. What it read still decided how the call went on.

    That matters only until the commit.
    """

    __slots__ = ("is_committed",)

    def __init__(self, log: Log) -> None:
        super().__init__(log, NONE, old=True)
        self.is_committed = False

    def observe(self) -> list[object]:
        return [] if self.is_committed else self.target.observe()

    def prepare_commit(self) -> None:
        self.is_committed = True

    def cancel_commit(self) -> None:
        self.is_committed = False

    def describe(self, index: int) -> str:
        return self.target.describe(index)  # type: ignore[no-any-return]

    def node_at(self, index: int) -> Node:
        return self.target.node_at(index)  # type: ignore[no-any-return]


def rehearse(m: Machine, work: Callable[[], Node]) -> Node | None:
    """Trace some work, and take all of it back. Gives the exception, if it raised."""
    record, journal = m.record, m.record.journal
    first, imported, copied = len(journal.logs), set(m.retry_state.imported), set(m.copies)
    aside = _set_aside(m)
    mark, made = record.mark(apart=True), record.new
    try:
        try:
            raised = _run(m, work, copied)
        except Barrier:
            _undo(m, first)
            raise
        logs = _undo(m, first)
    finally:
        endings.mute_the_rest(m)
        endings.drop_generators(m)
        record.reset(mark)
        for name, value in aside.items():
            setattr(m, name, value)
    for name in [name for name in m.retry_state.imported if name not in imported]:
        m.write(import_effect(m, name))
    if raised is None:
        return None
    journal.logs += [_OnlyRead(log) for log in logs if _may_go_stale(m, log)]
    record.new.update(made)
    error = m.raised[id(raised.value)] = m.foreign(raised.value, "exception")
    return error


def _may_go_stale(m: Machine, log: Log) -> bool:
    """A twin starts from where the outer call has got to, which is for that call's log to check."""
    return m.is_old(log.target) and not (type(log) is TwinLog and m.logged(log.target))


def _set_aside(m: Machine) -> dict[str, object]:
    aside = {name: getattr(m, name) for name in (*_AFRESH, *_CARRIED)}
    blank = Machine(m.settings, m.retry_state, m.outer)
    for name in _AFRESH:
        setattr(m, name, getattr(blank, name))
    m.held = m.held.copy()
    m.builtins = m.builtins if m.builtins is BUILTINS else m.builtins.copy()
    states: dict[object, Any] = m.states
    m.states = {kind: state.fork() for kind, state in states.items() if hasattr(state, "fork")}
    return aside


def _run(m: Machine, work: Callable[[], Node], copied: set[int]) -> Node | None:
    raised = None
    try:
        m.outcome = work()
    except Thrown as thrown:
        raised = m.outcome = thrown.node
    for key in copied & m.copies.keys():  # the outer call has got further than the real one shows
        m.refuse_iterator(m.copies[key])
    if m.record.new:
        endings.settle(m)
    return raised


def _undo(m: Machine, first: int) -> Sequence[Log]:
    """Unwind the logs from this index on, and take them out of the journal."""
    journal, own = m.record.journal, Journal()
    if journal.holds is not None and (journal.is_exposed or not is_alone()):
        journal.lost += spare_others_writes(m.record)
    own.logs, own.left_alone, own.lost = journal.logs[first:], journal.left_alone, journal.lost
    own.unwind()
    del journal.logs[first:]
    journal.left_alone.difference_update(own.logs)
    return own.logs
