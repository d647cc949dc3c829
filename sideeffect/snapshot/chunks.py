"""Chunks: some objects, and what one facet has read of them."""

import builtins
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from itertools import compress, count, repeat
from operator import indexOf, is_not, not_
from typing import Any

from sideeffect.graph.nodes import ATOMS
from sideeffect.graph.preview import ATOM_IDS, mro_of
from sideeffect.snapshot.facets import Facet, Reading, Values, identical

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_CHUNK_COST = 100
"""About how many references could be compared in the time that it takes to start on a chunk."""


def without_atoms(values: Sequence[object]) -> list[Any]:
    """The values that may change or lead on."""
    classes = list(map(type, values))
    hashes = (vars(each).get("__hash__") for meta in {*map(type, classes)} for each in mro_of(meta))
    if all(each is None or each is object.__hash__ for each in hashes):
        try:
            return list(compress(values, map(not_, map(ATOMS.__contains__, classes))))
        except TypeError:  # a metaclass with `__eq__` alone
            pass
    # `id` is slow once there is an audit hook, but it runs no metaclass's code.
    return [value for value in values if id(type(value)) not in ATOM_IDS]


class Chunk:
    """`weight` is what a check costs, in references. A chunk is `near` if a call is likely to
    change it."""

    __slots__ = ("facet", "near", "objects", "reading", "weight")

    def __init__(self, facet: Facet, near: bool) -> None:
        self.facet = facet
        self.near = near
        self.objects: list[Any] = []
        self.reading = Reading([], [])
        self.weight = _CHUNK_COST

    def extend(self, objects: Sequence[Any], reading: Reading, weight: int) -> None:
        flat, ends = self.reading
        self.objects += objects
        ends += map(len(flat).__add__, reading.ends)
        flat += reading.flat
        self.weight += weight

    def part(self, owners: Container[int]) -> "Chunk":
        """A near chunk of only the objects with these `id`s."""
        part = Chunk(self.facet, near=True)
        for index, owner in enumerate(self.objects):
            if id(owner) in owners:
                values = self.reading.of(index)
                weight = len(values) + self.facet.weight(owner)
                part.extend([owner], Reading(values, [len(values)]), weight)
        return part

    def changed(self, then: Reading, now: Reading) -> Iterator[tuple[Any, Values, Values]]:
        """Each object of which two readings are not identical, with its values in both."""
        if then.ends == now.ends:
            moved = compress(count(), map(is_not, then.flat, now.flat))
            indexes = list(dict.fromkeys(bisect_right(now.ends, at) for at in moved))
        else:
            indexes = list(range(len(now.ends)))
        for index in indexes:
            old, new = then.of(index), now.of(index)
            if not identical(old, new):
                yield self.objects[index], old, new


class Leads:
    """For each object that a chunk leads to, which of its own does first, and by what step."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self._flat, self._ends = chunk.facet.leads_to(chunk.reading)
        self._reading, self._size = chunk.reading, len(chunk.objects)
        self._asked = 0
        self._positions: dict[int, int] = {}
        self._values: dict[int, Values] = {}

    def is_current(self) -> bool:
        """Whether the chunk has neither been read anew nor grown."""
        return self._chunk.reading is self._reading and len(self._chunk.objects) == self._size

    def _position(self, value: object) -> int:
        self._asked += 1
        if self._asked < 8:  # a few searches are cheaper than an index
            return indexOf(map(is_not, self._flat, repeat(value)), False)
        if not self._positions:
            backwards = range(len(self._flat) - 1, -1, -1)
            self._positions = dict(zip(map(id, reversed(self._flat)), backwards, strict=True))
        return self._positions[id(value)]

    def to(self, value: object) -> tuple[object, str]:
        chunk, at = self._chunk, self._position(value)
        index = bisect_right(self._ends, at)
        if index not in self._values:
            self._values[index] = chunk.reading.of(index)
        owner, start = chunk.objects[index], self._ends[index - 1] if index else 0
        return owner, chunk.facet.step(owner, self._values[index], at - start)
