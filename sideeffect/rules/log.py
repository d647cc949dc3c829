"""Logs: for one object, the parts that a call read, and what it takes to undo its writes.

A log saves state *before* a write, and undoing puts state back instead of running an inverse.
So an interrupt can come at any moment, and an undo that was cut short can simply start again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from operator import call, is_
from typing import Any, NoReturn

from sideeffect.graph.nodes import ATOMS, Node, Trait

QUIET = int(Trait.QUIET)
"""The trait of a write that is undone and committed, but not listed as an effect."""
Replay = tuple[tuple[Any, ...], ...]
"""Calls, each a callable followed by its arguments."""


def _same(then: Any, now: Any) -> bool:
    if then is now:
        return True
    cls = type(then)
    if cls is not type(now):
        return False
    if cls is float or cls is complex:
        return repr(then) == repr(now)  # tells 0.0 from -0.0, and takes NaN for NaN
    if cls is tuple:
        return first_difference(then, now) is None
    return cls in ATOMS and then == now


def first_difference(then: Sequence[object], now: Sequence[object]) -> int | None:
    """Where two observations differ. Plain values count by value, and all else by identity."""
    if len(then) == len(now) and all(map(is_, then, now)):
        return None
    for index, pair in enumerate(zip(then, now, strict=False)):
        if not _same(*pair):
            return index
    return None if len(then) == len(now) else min(len(then), len(now))


class Log:
    """`node` is how the call first reached `target`. An object that is not `old` was made
    during the call, and is never undone."""

    __slots__ = ("node", "old", "target", "whole")

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        self.target = target
        self.node = node
        self.old = old
        self.whole = False

    def read(self, method: str, args: Sequence[object]) -> None:
        """Note what a method of the target is about to read."""
        self.whole = True

    def save(self, method: str, args: Sequence[object]) -> None:
        """Save what a method of the target is about to change."""
        raise NotImplementedError

    def undo(self) -> None:
        """Put back all that was saved."""

    def observe(self) -> list[object]:
        """The present state of the parts that were read or written."""
        raise NotImplementedError

    def describe(self, index: int) -> str:
        """The part at an index of `observe()`, as a suffix for the target's path."""
        return ""

    def node_at(self, index: int) -> Node:
        """What that path starts from."""
        return self.node

    def stored(self) -> Iterable[object]:
        """What the call has put into the target, if `gc.get_referents` would not show it there."""
        return ()

    def prepare_commit(self) -> None:
        """Make `undo` fit the present state, which may differ in parts that were not observed."""

    def save_anew(self) -> None:
        """Save the present state of the written parts, which others have changed since."""

    def prepare_undo(self) -> None:
        """Take back the part of a commit for which that may fail, before anything else is."""

    def cancel_undo(self) -> None:
        """Reverse `prepare_undo`, however far it has got."""

    def final_state(self) -> Replay:
        """Calls that give the target its present contents."""
        raise NotImplementedError


class OvertakenError(Exception):
    """From `prepare_commit`: another thread has changed the target since the stale check."""

    def __init__(self, log: Log) -> None:
        self.log = log


def carry_out(calls: Replay) -> None:
    """No bytecode runs between the calls, so no signal or thread sees a container half refilled."""
    deque(starmap(call, calls), maxlen=0)


class State:
    """How to save and put back all of an object of one type.

    `get` gives a flat sequence of values, and `put` the calls that put them back. A type is
    `replayed` if running its methods again is sure to do the same; otherwise a commit puts its
    last state. `root` leads from a view to the object that owns the memory. `is_buffer`
    says that `get` gives the bytes first, and that their number cannot change under a view.
    `shares` gives another object that each write changes as well, and that has a state of its own.
    `item` reads what a sequence has at an index, as plain values or lasting objects, so that a call
    that reads only its length or a few items need not copy it. It may raise ValueError to decline.

    `twin` makes a copy of a generator of random numbers, for a dry run to use while other threads
    may use the real one. `draws` names the methods that only take numbers from it.
    """

    def __init__(
        self,
        get: Callable[[Any], Iterable[object]],
        put: Callable[[Any, list[Any]], Replay],
        *,
        replayed: bool = True,
        root: Callable[[Any], object] | None = None,
        is_buffer: bool = False,
        shares: Callable[[Any], object] | None = None,
        twin: Callable[[Any], object] | None = None,
        draws: tuple[str, ...] = (),
        item: Callable[[Any, Any], object] | None = None,
    ) -> None:
        self.get = get
        self.put = put
        self.replayed = replayed
        self.root = root
        self.is_buffer = is_buffer
        self.shares = shares
        self.twin = twin
        self.draws = draws
        self.item = item


def view_of(root: Callable[[Any], object]) -> State:
    """The state of a type that has no memory of its own, and only shows another object's."""

    def unreachable(*_: object) -> NoReturn:
        raise TypeError("a view is logged through the object that it shows")

    return State(unreachable, unreachable, root=root)


_SMALL_STATE = 2048
"""The most values, or 32-byte pieces, that are worth a second look at each write."""


class StateLog(Log):
    """An object that is copied whole at its first write.

    `left` is the state after the call's last write, where that was worth noting. The object is
    `overtaken` once another has been seen to change it after that.
    """

    __slots__ = ("copy", "left", "overtaken", "state")

    def __init__(self, target: object, node: Node, old: bool, state: State) -> None:
        super().__init__(target, node, old)
        self.state = state
        self.copy: list[object] | None = None
        self.left: list[object] | None = None
        self.overtaken = False

    def save(self, method: str, args: Sequence[object]) -> None:
        if self.old and self.copy is None:
            self.copy = self.observe()
        elif self.left is not None:
            self.overtaken, self.left = self.is_overtaken(), None

    def note_left(self) -> None:
        """A write has ended, and another thread may make the next."""
        if self.copy is not None and len(self.copy) <= _SMALL_STATE:
            first = self.copy[0] if self.copy else None
            if not isinstance(first, bytes | str) or len(first) <= 32 * _SMALL_STATE:
                self.left = self.observe()

    def is_overtaken(self) -> bool:
        return self.overtaken or (
            self.left is not None and first_difference(self.left, self.observe()) is not None
        )

    def save_anew(self) -> None:
        self.copy = self.observe()

    def undo(self) -> None:
        if self.copy is not None:
            carry_out(self.state.put(self.target, self.copy))

    def observe(self) -> list[object]:
        return list(self.state.get(self.target))

    def final_state(self) -> Replay:
        return self.state.put(self.target, self.observe())
