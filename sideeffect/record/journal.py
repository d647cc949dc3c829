"""The undo journal: the logs of the objects that existed before a call."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import preview
from sideeffect.record.logs import DictLog
from sideeffect.rules.holds import Claim, Holds
from sideeffect.rules.log import Log, first_difference

if TYPE_CHECKING:
    from sideeffect.record.paths import Paths


class Change(NamedTuple):
    """A part of an object that is no longer as it was."""

    node: Node
    part: str
    error: str = ""
    """What was raised in the attempt to put it back."""

    def path(self, paths: "Paths") -> str:
        return (paths.of(self.node) + self.part).lstrip(".") or "a global"


def uninterrupted(action: Callable[[], None]) -> None:
    """Run an action that can be started again until it ends; then pass on any interrupt."""
    interrupt: BaseException | None = None
    failures = 0
    while True:
        try:
            action()
            break
        except Exception as error:
            # A signal handler may raise anything. What fails every time is a fault.
            failures += 1
            if failures > 2:
                raise
            interrupt = error
        except BaseException as error:
            interrupt = error
    if interrupt is not None:
        raise interrupt


def _is_quiet(log: Log) -> bool:
    return type(log) is not DictLog or not log.may_run_code()


class Journal:
    """Undoes a call's writes, and tells whether what it relied on has changed."""

    __slots__ = ("holds", "is_exposed", "left_alone", "logs", "lost", "partly_read", "seen")

    def __init__(self) -> None:
        self.logs: list[Log] = []
        self.seen: list[list[object]] = []
        self.holds: Holds | None = None
        self.is_exposed = False
        """Whether other threads or untraced code may have run during the call."""
        self.left_alone: set[Log] = set()
        """Those that `unwind` passes over, as it would erase what others wrote."""
        self.lost: list[Change] = []
        """What could not be taken back."""
        self.partly_read: list[Log] = []
        """Those that did not observe all of their target until the commit was prepared."""

    def unwind(self) -> None:
        """Put every object back, or else list it in `lost`. Running this twice does no harm."""
        # A refill may run the code of keys, so what that writes to is put back afterwards.
        order = self.logs[::-1]
        for log in self.logs:
            if type(log) is DictLog and log.copy is not None and log.may_run_code():
                order.sort(key=_is_quiet)
                break
        if self.left_alone:
            order = [log for log in order if log not in self.left_alone]
        interrupt = None
        for log in order:
            try:
                log.undo()
            except Exception as error:  # the others must be put back all the same
                if self._undo_again(log):  # so a signal handler raised it
                    interrupt = error
        if interrupt is not None:
            raise interrupt

    def _undo_again(self, log: Log) -> bool:
        try:
            log.undo()
        except Exception as error:
            self.lost.append(Change(log.node_at(0), "", preview(error)))
            return False
        return True

    def remember(self) -> None:
        """Take the present state as the one that `first_change` compares with."""
        self.seen = [log.observe() for log in self.logs]

    def changes(self, seen: list[list[object]] | None = None) -> Iterator[tuple[Log, Change]]:
        for log, then in zip(self.logs, seen or self.seen, strict=True):
            index = first_difference(then, log.observe())
            if index is not None:
                yield log, Change(log.node_at(index), log.describe(index))

    def first_change(self, seen: list[list[object]] | None = None) -> Change | None:
        for _, change in self.changes(seen):
            return change
        return None

    def prepare_commit(self) -> None:
        while self.left_alone:
            next(iter(self.left_alone)).save_anew()
            self.left_alone.remove(next(iter(self.left_alone)))
        self.partly_read = [log for log in self.logs if getattr(log, "whole", None) is False]
        for log in self.logs:
            log.prepare_commit()

    def cancel_commit(self) -> None:
        """Reverse `prepare_commit`, before anything has been written."""
        for log in self.partly_read:
            log.whole = False
        for log in self.logs:
            if isinstance(log, Claim):
                log.cancel_commit()

    def prepare_undo(self) -> None:
        """If this raises, all is still as the commit left it."""
        try:
            for log in self.logs:
                log.prepare_undo()
        except BaseException:
            for log in self.logs:
                uninterrupted(log.cancel_undo)
            raise
