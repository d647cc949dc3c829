"""The moment in a commit at which other threads are let in again."""

from collections.abc import Callable

from sideeffect.graph.nodes import Op, Trait, Write, const
from sideeffect.record.journal import Journal
from sideeffect.rules.holds import Holds, is_alone, is_call_out


class Handoff:
    """That is after the last store. Deferred calls that follow may be slow, or take the locks."""

    __slots__ = ("has_let_go", "holds", "is_running", "journal")

    def __init__(self, journal: Journal, holds: Holds) -> None:
        self.journal = journal
        self.holds = holds
        self.is_running = self.has_let_go = False

    def placed_in(self, writes: list[Write]) -> list[Write]:
        """The writes of a restore function, with the handoff before its closing calls out."""
        if is_alone() and not self.holds.locks:
            return writes
        end = len(writes)
        while end and writes[end - 1].op is Op.OUTPUT:
            end -= 1
        if not any(map(is_call_out, writes[end:])):
            return writes
        at, call = writes[end], (const(self.let_others_in),)
        handoff = Write(Op.MUTATE, call, (), at.location, at.site, call[0], 0, traits=Trait.QUIET)
        return [*writes[:end], handoff, *writes[end:]]

    def run(self, restore: Callable[[], None]) -> None:
        """Commit, and remember the state that this leaves."""
        if self.holds.locks and is_alone():
            self.holds.let_go()
        self.is_running = True
        try:
            restore()
        finally:
            self.is_running = False
        if not self.has_let_go:
            self.journal.remember()

    def let_others_in(self) -> None:
        if self.is_running and not is_alone():
            self.journal.remember()
            self.has_let_go = True
            self.holds.let_go()

    def before_unwind(self) -> None:
        """The commit has failed. What others have changed since the handoff must stay."""
        if self.has_let_go:
            self.holds.keep_needed()
            for log, change in self.journal.changes():
                self.journal.left_alone.add(log)
                self.journal.lost.append(change)
