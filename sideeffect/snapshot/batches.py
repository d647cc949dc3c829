"""Batches: probes that keep passing are tried as one, as most of a picture never changes."""

import builtins
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sideeffect.snapshot.chunks import Chunk
from sideeffect.snapshot.probes import Probe, joined

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_QUIET_ROUNDS = 8
"""A chunk whose probe has been dropped joins no batch for so long."""
_MOST_IN_A_BATCH = 24
"""When a batch fails, each of its probes is tried alone."""


class _Batch(NamedTuple):
    members: Mapping[Chunk, Probe]
    probe: Probe


class Probes:
    """The probes of a picture's chunks. None stands for a chunk that cannot have one.

    A round is one check of the picture.
    """

    def __init__(self) -> None:
        self._probes: dict[Chunk, Probe | None] = {}
        self._loose: dict[Chunk, Probe] = {}
        """Those that are in no batch."""
        self._batches: list[_Batch] = []
        self._dropped_in: dict[Chunk, int] = {}
        self._round = 0
        self._doubtful: tuple[int, list[Chunk]] | None = None
        """The number of chunks, and the answer of `doubtful` while the batches stay the same."""

    def __contains__(self, chunk: Chunk) -> bool:
        return chunk in self._probes

    def get(self, chunk: Chunk) -> Probe | None:
        return self._probes.get(chunk)

    def put(self, chunk: Chunk, probe: Probe | None) -> None:
        self.drop(chunk)
        self._probes[chunk] = probe
        if probe is not None:
            self._loose[chunk] = probe

    def drop(self, chunk: Chunk) -> None:
        if self._probes.pop(chunk, None) is not None:
            if chunk not in self._loose:
                self._break_up(next(each for each in self._batches if chunk in each.members))
            del self._loose[chunk]
            self._dropped_in[chunk] = self._round

    def doubtful(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Begin a round, and give the chunks that can change and for which no batch has passed.

        `chunks` are all of the picture's. Whenever they are others, they are more.
        """
        self._round += 1
        if self._round % _QUIET_ROUNDS == 0 or len(self._loose) >= _MOST_IN_A_BATCH:
            self._gather()
        for batch in [each for each in self._batches if not each.probe.passes()]:
            self._break_up(batch)
        if self._doubtful is None or self._doubtful[0] != len(chunks):
            batched = set[Chunk]().union(*(each.members for each in self._batches))
            left = [each for each in chunks if each not in batched and each.facet.changes]
            self._doubtful = len(chunks), left
        return self._doubtful[1]

    def _break_up(self, batch: _Batch) -> None:
        self._batches = [each for each in self._batches if each is not batch]
        self._loose.update(batch.members)
        self._doubtful = None

    def _gather(self) -> None:
        last = self._round - _QUIET_ROUNDS
        quiet = [each for each in self._loose if self._dropped_in.get(each, last) <= last]
        small = [each for each in self._batches if len(each.members) < _MOST_IN_A_BATCH // 2]
        for batch in small if len(small) > 1 else ():
            quiet += batch.members
            self._break_up(batch)
        for start in range(0, len(quiet), _MOST_IN_A_BATCH):
            chunks = quiet[start : start + _MOST_IN_A_BATCH]
            members = {each: self._loose.pop(each) for each in chunks}
            self._batches.append(_Batch(members, joined(list(members.values()))))
            self._doubtful = None
