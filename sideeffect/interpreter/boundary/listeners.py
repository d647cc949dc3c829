"""Log handlers and the like: objects that are told of something, and that the program seldom reads.

A listener is first traced, so that it formats at the right moment and the program can read back
what it was told. If it cannot be traced, or if it writes only to objects that the program leaves
alone, the run starts again and the whole call to it is put off until the commit. Then a commit does
not go stale just because the listener has been told of something else in between.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, Op
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.signals import Barrier, Retry

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

LIMITS = (Code.STEP_LIMIT, Code.DEPTH_LIMIT, Code.MEMORY_LIMIT)


class _Habits:
    """What earlier attempts have shown of one listener."""

    def __init__(self, listener: object) -> None:
        self.listener = listener
        self.places: set[int] = set()
        """The places of the old objects that the listener writes to."""
        self.deferred = False
        self.decided = False


class _AllHabits(dict[int, _Habits]):
    """By the `id` of the listener."""


class _Told(set[int]):
    """The ids of the listeners that this attempt has told of something."""


def tell(
    m: "Machine", listener: Node, trace: Callable[[], object], defer: Callable[[], object]
) -> bool:
    """Run `trace` or `defer`, with none of their writes listed. True if they had any effect."""
    count, key = len(m.record.writes), id(listener.value)
    with m.quietly():
        if not m.is_old(listener.value):
            trace()
            return has_told(m, count)
        habits = m.learnt(_AllHabits).setdefault(key, _Habits(listener.value))
        if key not in m.state(_Told):
            m.state(_Told).add(key)
            m.at_end(partial(_review, m, habits))
        if habits.deferred:
            defer()
        else:
            _trace(m, habits, trace)
    return has_told(m, count)


def _trace(m: "Machine", habits: _Habits, trace: Callable[[], object]) -> None:
    count = len(m.record.writes)
    try:
        trace()
    except Barrier as barrier:
        if type(barrier) is Retry or barrier.diagnostic.code in LIMITS or habits.decided:
            raise
        habits.deferred = True
        m.retry(barrier.diagnostic.code, barrier.diagnostic.message)
    except BaseException:
        habits.decided = True  # the program gets to see what it raises
        raise
    finally:
        places = (write.place for write in m.record.writes[count:] if not write.traits & LOCAL)
        habits.places.update(place for place in places if _is_logged(m, place))


def has_told(m: "Machine", count: int) -> bool:
    """Whether any write but the first `count` is output, or changes an old object."""
    return any(
        write.op is Op.OUTPUT or (not write.traits & LOCAL and _is_logged(m, write.place))
        for write in m.record.writes[count:]
    )


def _is_logged(m: "Machine", place: int) -> bool:
    return place in m.record.logs or -place in m.record.members


def _review(m: "Machine", habits: _Habits) -> None:
    if habits.decided or not habits.places:
        return
    if habits.deferred and not any(_is_logged(m, place) for place in habits.places):
        return
    habits.decided, habits.deferred = habits.deferred, not habits.deferred
    m.retry(Code.NOT_RESTORABLE, "a log handler or warning hook writes to what the call reads")
