"""Facets: each is one aspect of an object, such as its items or its slots, read as a flat list.

Many objects are read in one go, by iterators that are written in C, and compared by identity.
Only where that finds a difference is an object looked at alone.
"""

import builtins
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, count
from operator import is_, is_not
from typing import Any, NamedTuple

from sideeffect.graph.nodes import MISSING, Op
from sideeffect.graph.preview import ATOM_IDS
from sideeffect.record.kinds import Kind

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

Values = list[Any]
"""What a facet has read of one object."""
WHOLE = ("whole",)
"""The part of a delta that is about all of a facet."""
ORDER = ("order",)
"""The part of a delta that is about the order of a dict's keys."""
UNNAMED = ".<...>"
"""A step for which Python has no expression."""


class Finalized:
    """Stands for an object that the program has let go of, and that therefore is no more."""

    __slots__ = ("was",)

    def __init__(self, was: str) -> None:
        self.was = was

    def __repr__(self) -> str:
        return f"<finalized {self.was}>"


class Reading(NamedTuple):
    """The values of some objects, one after another, and where each object's values end."""

    flat: Values
    ends: list[int]

    def of(self, index: int) -> Values:
        return self.flat[self.ends[index - 1] if index else 0 : self.ends[index]]


class Delta(NamedTuple):
    """One way in which two readings of an object differ.

    Deltas with the same `part` are put back together. One that is not `listed` is only put back.
    `fills` and `evicts` are evidence of a cache, and `is_cache` is proof.
    """

    kind: Kind
    part: Hashable
    step: str
    old: Any
    new: Any
    key: Any = None
    texts: tuple[str, str] | None = None
    listed: bool = True
    fills: bool = False
    evicts: bool = False
    is_cache: bool = False


class Store(NamedTuple):
    """The makings of a write: its fields, with values in place of nodes."""

    op: Op
    inputs: tuple[object, ...]
    detail: object = None
    via: tuple[object, ...] | None = None


def calling(*call: object) -> Store:
    return Store(Op.MUTATE, call, ())


class Move(NamedTuple):
    """A delta, to be carried out in one direction: to `values`, in which its part is `value`."""

    owner: Any
    holder: Any
    """For a namespace, the object whose attributes it holds."""
    delta: Delta
    values: Values
    value: Any


def gather(iterables: Iterable[Iterable[object]]) -> Reading:
    """No bytecode runs between the steps, so another thread cannot set the two lists apart."""
    flat: Values = []
    return Reading(flat, list(map(len, map(flat.__iadd__, iterables))))


def identical(then: Sequence[object], now: Sequence[object]) -> bool:
    return len(then) == len(now) and all(map(is_, then, now))


def same(then: Any, now: Any, depth: int = 20) -> bool:
    """Whether two values are one object, or are equal and can never change."""
    if then is now:
        return True
    cls = type(then)
    if cls is not type(now):
        return False
    if cls is float or cls is complex:
        return repr(then) == repr(now)  # tells 0.0 from -0.0, and takes NaN for NaN
    if cls is tuple:
        if depth <= 0 or len(then) != len(now):
            return False
        return all(map(is_, then, now)) or not differing(then, now, depth - 1)
    return id(cls) in ATOM_IDS and bool(then == now)


def differing(then: Sequence[object], now: Sequence[object], depth: int = 20) -> list[int]:
    """The indexes, of those that both have, at which two sequences are not the same."""
    moved = compress(count(), map(is_not, then, now))
    return [index for index in moved if not same(then[index], now[index], depth)]


def token(key: Any) -> Hashable:
    """Stands for a key or a member without hashing it, which could run the program's code."""
    cls = type(key)
    if cls is str:
        return key  # type: ignore[no-any-return]
    if cls is tuple:
        return tuple(map(token, key))
    if cls is float or cls is complex:
        return id(cls), repr(key)
    return (id(cls), key) if id(cls) in ATOM_IDS else id(key)


def store_kind(step: str, new: object) -> Kind:
    """The kind of a store, or of a delete, by the last step of its target."""
    if step.endswith("]"):
        return Kind.DEL_ITEM if new is MISSING else Kind.SET_ITEM
    return Kind.DEL_ATTR if new is MISSING else Kind.SET_ATTR


class Facet:
    """How to read, compare and put back one aspect of objects."""

    changes = True
    """If not, it is read once, only to find what it leads to."""
    leads_on = True
    """If not, `leads_to` never gives anything."""
    chunk_size = 256
    """The most objects that are read together, and so are all read again if one has changed."""
    per_thread = False
    outside = False

    def one(self, target: Any) -> Iterable[object]:
        raise NotImplementedError

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(self.one, objects))

    def reread(self, objects: Sequence[Any], then: Reading) -> Reading:
        """`then` itself, if the objects are surely as it has them."""
        now = self.read(objects)
        return then if now.ends == then.ends and all(map(is_, then.flat, now.flat)) else now

    def weight(self, target: Any) -> int:
        """What reading an object costs beyond the number of its values, in the same unit."""
        return 0

    def leads_to(self, reading: Reading) -> Reading:
        """The objects that the picture goes on to."""
        return reading

    def narrowed(self, then: Values, now: Values) -> tuple[Values, Values]:
        """Two readings of an object, from which parts that are identical in both may be cut."""
        return then, now

    def step(self, target: Any, values: Values, index: int) -> str:
        """What follows an object's path to give the one at an index of what it leads to."""
        return UNNAMED

    def compare(self, target: Any, then: Values, now: Values) -> Iterable[Delta]:
        return ()

    def stores(self, move: Move) -> list[Store] | None:
        """The writes that carry a move out, or None if there are none that can."""
        return None

    def is_routine(self, delta: Delta) -> bool:
        """Whether ordinary use makes such a change, so that nobody is expected to put it back."""
        return False

    def sees(self, values: Values) -> bool:
        """Whether these values tell what is in the object."""
        return True
