"""Lets go of what the program has dropped, where it could tell that a picture keeps it alive.

That is an object with a finalizer or a weak reference, and all that only leads to it. As in
CPython's collector, an object is dead if its references all come from us or from other dead ones.
"""

import builtins
from collections import Counter
from collections.abc import Iterable, Iterator
from gc import get_referents
from itertools import chain, compress
from sys import getrefcount
from weakref import ReferenceType, getweakrefs

from sideeffect.graph.preview import dict_of_type, full_name, mro_of, preview
from sideeffect.snapshot.chunks import Chunk, without_atoms
from sideeffect.snapshot.facets import Finalized, Reading, gather
from sideeffect.snapshot.picture import Changed, Picture

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_MOST_FOLLOWED = 5_000
_BUDGET = 2_000_000
"""The references that may be counted, beyond the picture twice."""
_CALLBACK = vars(ReferenceType)["__callback__"].__get__
_Objects = dict[int, object]


def _counts(objects: _Objects) -> list[int]:
    return list(map(getrefcount, objects.values()))


class Releases:
    """`changed` has the later readings of the picture's chunks, which hold references too."""

    def __init__(self, picture: Picture, changed: Changed) -> None:
        self._picture = picture
        self._changed = changed
        self._dropped: _Objects = {}
        self._weight = sum(chunk.weight for chunk in picture.walk.chunks)
        self._budget = _BUDGET + 2 * self._weight

    def note(self, dropped: Iterable[object]) -> None:
        """Some object of the picture no longer refers to these."""
        if self._budget > 0:
            reached = self._reached(without_atoms(list(dropped)))
            self._budget -= 20 * len(reached)
            if any(map(self._is_mortal, reached.values())):
                self._dropped |= reached

    def _reached(self, pending: list[object]) -> _Objects:
        found, reached = self._picture.walk.found, _Objects()
        while pending and len(reached) < _MOST_FOLLOWED:
            value = pending.pop()
            if id(value) not in reached and type(found.get(id(value))) is Chunk:
                reached[id(value)] = value
                pending += get_referents(value)[:_MOST_FOLLOWED]
        return reached

    def _is_mortal(self, value: object) -> bool:
        """A library's own weak references, without callbacks, are nothing that a program sees."""
        cls = type(value)
        if any("__del__" in dict_of_type(base) for base in mro_of(cls)):
            return True
        references = getweakrefs(value)
        if any(issubclass(type(each), ReferenceType) and _CALLBACK(each) for each in references):
            return True
        return bool(references) and self._picture.scope.has_module(
            full_name(cls).rpartition(".")[0]
        )

    def release(self, is_last: bool = False) -> bool:
        """Whether anything has been let go. Its finalizers have run by then."""
        if not self._dropped or (self._budget < 0 and not is_last):
            return False
        self._budget -= self._weight
        dead = self._dead()
        if not any(map(self._is_mortal, dead.values())):
            return False
        self._forget(dead)
        self._dropped = {key: each for key, each in self._dropped.items() if key not in dead}
        if not any(map(self._is_mortal, self._dropped.values())):
            self._dropped = {}
        return True

    def _ours(self) -> Iterator[Iterable[object]]:
        walk = self._picture.walk
        for chunk in walk.chunks:
            yield from (chunk.objects, chunk.reading.flat)
        yield from (reading.flat for reading in self._changed.values())
        yield from (walk.holders.values(), walk.unseen)

    def _dead(self) -> _Objects:
        dropped = self._dropped
        held = map(id, chain(chain.from_iterable(self._ours()), get_referents(*dropped.values())))
        known = Counter(filter(dropped.__contains__, held))
        (unheld,) = _counts({0: object()})
        counts = zip(dropped, _counts(dropped), strict=True)
        alive = [key for key, count in counts if count > known[key] + unheld]
        dead = dict(dropped)
        while alive:
            if (key := alive.pop()) in dead:
                alive += map(id, get_referents(dead.pop(key)))
        return dead

    def _forget(self, dead: _Objects) -> None:
        picture, walk = self._picture, self._picture.walk
        stand_ins = {key: Finalized(preview(value)) for key, value in dead.items()}
        touched = [
            (chunk, [id(each) not in dead for each in chunk.objects])
            for chunk in walk.chunks
            if not dead.keys().isdisjoint(map(id, chain(chunk.objects, chunk.reading.flat)))
        ]
        for chunk, kept in touched:
            leads = chunk.facet.leads_to(chunk.reading)
            for index in (index for index, stays in enumerate(kept) if not stays):
                picture.pin(each for each in leads.of(index) if id(each) not in dead)

        def without(reading: Reading, kept: list[bool]) -> Reading:
            parts = map(reading.of, compress(range(len(kept)), kept))
            return gather([stand_ins.get(id(each), each) for each in part] for part in parts)

        for chunk, kept in touched:
            chunk.objects = list(compress(chunk.objects, kept))
            chunk.reading = without(chunk.reading, kept)
            if chunk in self._changed:
                self._changed[chunk] = without(self._changed[chunk], kept)
        picture.forget(dead.keys())
