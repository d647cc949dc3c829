"""Holds: the locks that keep other threads away from what a dry run, a commit or an undo writes."""

from _thread import LockType, RLock, _count
from collections.abc import Callable, Iterable
from itertools import starmap
from time import monotonic, sleep
from typing import Any

from sideeffect.graph.nodes import Op, Write

PATIENCE = 0.25
"""Seconds to wait for a lock, which another thread may hold for only a moment."""
_MOST_LOOKS = 100
MOMENT = 0.01
"""Seconds to wait for one lock while holding others, which its holder may be waiting for."""


def is_alone() -> bool:
    """Whether the process has no other thread, of those that Python started."""
    return not _count()


def is_deferred_call(write: Write) -> bool:
    """Whether a commit makes this write by calling a function that the user declared deferred."""
    return write.op is Op.OUTPUT and write.via is None and write.owner is write.inputs[0]


def is_call_out(write: Write) -> bool:
    """As `is_deferred_call`, or by telling a log handler or the like."""
    return write.op is Op.OUTPUT and (write.via is not None or is_deferred_call(write))


def listed(iterate: Callable[[Any], Iterable[object]], target: object) -> list[object]:
    """The items of a container that another thread may be resizing."""
    for _ in range(_MOST_LOOKS):
        try:
            return list(iterate(target))
        except RuntimeError:
            continue
    return list(iterate(target))


class Claim:
    """For a log whose `prepare_commit` takes something, before another thread can."""

    __slots__ = ()

    def cancel_commit(self) -> None:
        """Give that back, as the commit will not be made."""
        raise NotImplementedError


class Hold:
    """What sideeffect has really done to one lock.

    `depth` is how many times more the program is to hold the lock than its caller did. While the
    lock is `kept`, it is held whatever that says. Each real step is noted in `taken` or `given` by
    the C call that takes it, so that no interrupt can come between the two.
    """

    __slots__ = ("base", "depth", "given", "is_needed", "kept", "lock", "pretended", "taken")

    def __init__(self, lock: object) -> None:
        self.lock = lock
        self.base: Any = RLock if issubclass(type(lock), RLock) else LockType
        self.depth = 0
        self.pretended = 0
        """What a dry run has added to `depth`, without touching the lock."""
        self.kept = False
        self.is_needed = False
        """Whether the call took the lock, so that a commit and an undo must."""
        self.taken: list[object] = []
        self.given: list[object] = []

    def real_holds(self) -> int:
        """How often the lock is held. For an RLock, only this thread's holds count."""
        if self.base is LockType:
            return int(LockType.locked(self.lock))  # type: ignore[arg-type]
        if not self.base._is_owned(self.lock):
            return 0
        return int(self.base.__repr__(self.lock).partition(" count=")[2].split()[0])

    def holds(self) -> int:
        """As `real_holds`, but for the hold that only keeps the lock."""
        return self.real_holds() - self._balance() + self.depth + self.pretended

    def _balance(self) -> int:
        return len(self.taken) - len(self.given)

    def settle(self, wait: float) -> bool:
        """Take or release the lock until it is held as it should be. False if it was not free."""
        wanted = max(self.depth, 1) if self.kept else self.depth
        if len(self.taken) - len(self.given) == wanted:
            return True
        while self._balance() > wanted and self.real_holds():
            self.given.extend(map(self.base.release, [self.lock]))
        while (balance := self._balance()) < wanted:
            self.taken.extend(filter(None, starmap(self.base.acquire, [(self.lock, True, wait)])))
            if self._balance() == balance:
                return False
        return True

    def keep(self, wait: float) -> bool:
        self.kept = True
        self.kept = self.settle(wait)
        return self.kept

    def let_go(self) -> None:
        if self.kept or len(self.taken) - len(self.given) != self.depth:
            self.kept = False
            self.settle(0)


class Holds:
    """The holds of one call, which last over all attempts at it, its commit and its undo."""

    __slots__ = ("awaited", "is_contended", "locks", "pause", "turn", "twins")

    def __init__(self, turn: Hold) -> None:
        self.turn = turn
        """On the lock by which the dry runs and commits of all threads take turns."""
        self.locks: dict[int, Hold] = {}
        self.awaited: list[Hold] = []
        """Those that an attempt found taken, and that the next takes before it starts."""
        self.pause = 0.0
        """Seconds for which the next attempt lets other threads work before it starts."""
        self.twins: dict[int, object] = {}
        """What stands in for each generator of random numbers, which has no lock, by its `id`."""
        self.is_contended = False
        """Whether another thread has made a commit of this call stale already."""

    def on(self, lock: object) -> Hold:
        return self.locks.get(id(lock)) or self.locks.setdefault(id(lock), Hold(lock))

    def keep(self, wanted: list[Hold]) -> None:
        """Take the turn and these locks, as far as that can be done in a few moments.

        No lock is waited for at length while another is kept, so no order of taking can deadlock.
        """
        if is_alone():
            for hold in wanted:
                hold.keep(0)
            return
        if self.pause:
            sleep(self.pause)
            self.pause = 0.0
        self.turn.keep(PATIENCE)
        if not wanted:
            return
        end = monotonic() + 4 * PATIENCE
        while busy := next((hold for hold in wanted if not hold.keep(MOMENT)), None):
            self.let_go()
            has_it = busy.keep(max(0, end - monotonic()))
            self.turn.keep(PATIENCE)
            if not has_it or monotonic() > end + 4 * PATIENCE:
                return

    def keep_needed(self) -> None:
        if self.locks or not is_alone():
            self.keep([hold for hold in self.locks.values() if hold.is_needed])

    def let_go(self) -> None:
        if self.locks:  # even an empty loop allocates, which would start a collection of the graph
            for hold in self.locks.values():
                hold.let_go()
        self.turn.let_go()
