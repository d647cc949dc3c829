"""The undo journal: the logs of the objects that existed before a call."""

from collections.abc import Callable
from operator import is_
from typing import NamedTuple

from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.record.logs import DictLog
from sideeffect.rules.log import Log


class Change(NamedTuple):
    """A part of an object that is no longer as it was."""

    node: Node
    part: str


def _same(then: object, now: object) -> bool:
    if then is now:
        return True
    cls = type(then)
    if cls is not type(now):
        return False
    if cls is float or cls is complex:
        return repr(then) == repr(now)  # tells 0.0 from -0.0, and takes NaN for NaN
    if cls is tuple:
        return _first_difference(then, now) is None  # type: ignore[arg-type]
    return cls in ATOMS and then == now


def _first_difference(then: list[object], now: list[object]) -> int | None:
    if len(then) == len(now) and all(map(is_, then, now)):
        return None
    for index, pair in enumerate(zip(then, now, strict=False)):
        if not _same(*pair):
            return index
    return None if len(then) == len(now) else min(len(then), len(now))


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

    __slots__ = ("logs", "seen")

    def __init__(self) -> None:
        self.logs: list[Log] = []
        self.seen: list[list[object]] = []

    def unwind(self) -> None:
        """Put every object back. Running this twice does no harm."""
        failure = None
        # A refill may run the code of keys, so what that writes to is put back afterwards.
        order = self.logs[::-1]
        for log in self.logs:
            if type(log) is DictLog and log.copy is not None and log.may_run_code():
                order.sort(key=_is_quiet)
                break
        for log in order:
            try:
                log.undo()
            except Exception as error:  # the others must be put back all the same
                failure = error
        if failure is not None:
            raise failure

    def remember(self) -> None:
        """Take the present state as the one that `first_change` compares with."""
        self.seen = [log.observe() for log in self.logs]

    def first_change(self, seen: list[list[object]] | None = None) -> Change | None:
        for log, then in zip(self.logs, seen or self.seen, strict=True):
            index = _first_difference(then, log.observe())
            if index is not None:
                return Change(log.node_at(index), log.describe(index))
        return None

    def prepare_commit(self) -> None:
        for log in self.logs:
            log.prepare_commit()
