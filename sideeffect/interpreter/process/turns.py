"""The dry runs and commits of different threads take turns, so that none sees another's writes."""

import os
from _thread import LockType, RLock, get_ident
from collections.abc import Iterable, Mapping, Sequence
from gc import get_referents
from itertools import islice
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

from sideeffect.interpreter.boundary.callback_detection import RUNNING
from sideeffect.rules.holds import PATIENCE, Hold, Holds

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_MOST_LOOKS = 2000
"""The objects to look at, in the search for the locks that an untraced function may take."""
_STALLED = 1.0
"""Seconds without progress, after which a thread no longer waits for the one that has the turn."""


class _Turns:
    def __init__(self) -> None:
        self.lock = RLock()
        self.count = 0
        self.holder = 0
        self.stalled_at: tuple[int, int] | None = None

    def progress(self) -> tuple[int, int]:
        m = RUNNING.get(self.holder)
        return self.count, 0 if m is None else len(m.nodes) + m.fuel


_turns = _Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.lock._at_fork_reinit)  # type: ignore[attr-defined]


class _Turn(Hold):
    """Waits for as long as the holder gets on. One that does not may be waiting for this thread."""

    __slots__ = ()

    def keep(self, wait: float) -> bool:
        while not self.kept:
            before = _turns.progress()
            if super().keep(0 if before == _turns.stalled_at else _STALLED):
                _turns.count += 1
                _turns.holder = get_ident()
            elif _turns.progress() == before:
                _turns.stalled_at = before
                return False
        return True


def new_holds() -> Holds:
    return Holds(_Turn(_turns.lock))


def before_untraced(m: "Machine", function: object, args: Sequence[object]) -> bool:
    """Python code is about to run for real, and may wait. True if the turn was given up for it."""
    journal = m.record.journal
    journal.is_exposed = True
    if (holds := journal.holds) is None:
        return False
    if idle := idle_locks(holds):
        near = _near(function, args)
        for hold in idle:
            if id(hold.lock) in near:
                hold.let_go()
    if holds.turn.kept and not m.record.writes:
        holds.turn.let_go()
        return True
    return False


def after_untraced(m: "Machine") -> None:
    assert m.record.journal.holds is not None
    m.record.journal.holds.turn.keep(PATIENCE)


def idle_locks(holds: Holds) -> list[Hold]:
    """Those that the program has released, and that untraced code would wait for in vain."""
    kept = (hold for hold in holds.locks.values() if hold.kept)
    return [hold for hold in kept if hold.base is LockType and not hold.holds()]


def _near(function: object, args: Sequence[object]) -> set[int]:
    """The ids of what a call can soon reach, by its arguments and the names that its code uses."""
    pending, seen = [function, *args], set()
    names: set[str] = set()
    for value in islice(pending, _MOST_LOOKS):
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            names.update(value.__code__.co_names)
            pending += (*_named(value.__globals__, value.__code__.co_names), value.__closure__)
        elif type(value) is ModuleType or issubclass(type(value), type):
            pending += _named(vars(value), names)
        else:
            pending += get_referents(value)[:_MOST_LOOKS]
    return set(map(id, pending))


def _named(space: Mapping[str, object], names: Iterable[str]) -> list[object]:
    return [space[name] for name in names if name in space]
