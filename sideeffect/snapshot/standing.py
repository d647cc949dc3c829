"""A picture that stands for a long time, and is checked and updated thousands of times."""

import builtins
from collections.abc import Container, Iterable
from dataclasses import replace
from gc import get_referents
from types import FunctionType, ModuleType
from weakref import getweakrefcount

from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.snapshot.batches import Probes
from sideeffect.snapshot.chunks import Chunk, without_atoms
from sideeffect.snapshot.containers import ModuleSurface
from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.facets import Reading
from sideeffect.snapshot.naming import Root
from sideeffect.snapshot.picture import Changed, Picture, Unseen
from sideeffect.snapshot.probes import Probe, probe_for

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_MOST_ADRIFT = 300
_MOST_FOLLOWED = 2_000


class StandingPicture(Picture):
    """It is taken again only when it must be, which is seldom.

    An object whose path has been cut may have another, and only a new picture could tell. So it
    stays in the picture, *adrift* under its old name, until a change in it has to be `confirmed`.
    It goes at once if the program could tell that it is being kept alive.
    """

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._probes = Probes()
        self._next_probes: dict[Chunk, tuple[Reading, Probe | None]] = {}
        self._restless: set[Chunk] = set()
        self._grown: set[Chunk] = set()
        """Those that may well grow again at once, which would waste a probe."""
        self._adrift: dict[int, Root] = {}

    def add(self, *groups: Iterable[Root]) -> None:
        self._avoid_process()  # It may have new objects by now, such as loggers.
        super().add(*groups)

    # Comparing

    def check(self, but: Container[object] = ()) -> Changed:
        """Read everything again, `but` for the chunks of some facets."""
        changed, probes = Changed(), self._probes
        grown, self._grown = self._grown, set()
        for chunk in probes.doubtful(self.walk.chunks):
            probe = probes.get(chunk)
            if (probe is not None and probe.passes()) or chunk.facet in but:
                continue
            if probe is not None and type(chunk.facet) is ModuleSurface and len(chunk.objects) > 1:
                self._restless.add(chunk)
            if is_renewed := chunk not in grown and (probe is not None or chunk not in probes):
                probe = probe_for(chunk)  # first, so that it misses no other thread's write
            now = chunk.facet.reread(chunk.objects, chunk.reading)
            if now is not chunk.reading:
                changed[chunk], self._next_probes[chunk] = now, (now, probe)
            elif is_renewed:
                probes.put(chunk, probe)
        return changed

    def differences_between(self, earlier: Changed, later: Changed) -> list[Difference]:
        """How things differ from one check to another, with no update between them."""
        pairs = Changed()
        for chunk in later | earlier:
            then = chunk
            if chunk in earlier:
                then = Chunk(chunk.facet, chunk.near)
                then.objects, then.reading = chunk.objects, earlier[chunk]
            pairs[then] = later.get(chunk, chunk.reading)
        return self.differences(pairs)

    def narrowed(self, owners: Container[int], near: bool) -> list[Chunk]:
        """Chunks of only the objects with these `id`s and, with `near`, of all that are near."""
        parts = (each if near and each.near else each.part(owners) for each in self.chunks)
        return [chunk for chunk in parts if chunk.objects]

    def confirmed(self, difference: Difference) -> Difference | None:
        """A difference under a path that still holds, or None if no root reaches its object."""
        owner = difference.owner
        if self.has(owner) and self._is_adrift(owner):
            self.retake()
        if not self.has(owner):
            return None
        place = self._after(owner, difference.delta.step)
        return (
            difference if place.path == difference.place.path else replace(difference, place=place)
        )

    def _is_adrift(self, value: object) -> bool:
        return id(self.place_of(value).root) in self._adrift

    def has(self, value: object) -> bool:
        return self.walk.found.get(id(value)) is not None

    def unseen(self) -> list[Unseen]:
        if any(map(self._is_adrift, (*self._lost, *self.walk.unseen))):
            self.retake()
        return super().unseen()

    # Updating

    def update(self, changed: Changed | None = None) -> None:
        if changed := self.check() if changed is None else changed:
            self._take_in(changed)
        self._halve_restless()

    def _take_in(self, changed: Changed) -> None:
        cut = [each for chunk, now in changed.items() for each in self._cut_off(chunk, now)]
        if self._is_too_much(cut):
            self.retake()
            return
        places = list(map(self.place_of, cut))
        for value, place in zip(cut, places, strict=True):
            root = self.walk.found[id(value)] = Root(place.target, value, place.root.origin)
            self._adrift[id(root)] = root
        sizes = {chunk: len(chunk.objects) for chunk in self.walk.growing()}
        for chunk, now in changed.items():
            read, probe = self._next_probes.get(chunk, (None, None))
            self._probes.drop(chunk)
            if read is now and probe is not None:
                self._probes.put(chunk, probe)
        self._next_probes = {}
        self._advance(changed)
        for chunk, size in sizes.items():
            if len(chunk.objects) > size:
                self._probes.drop(chunk)
                self._grown.add(chunk)

    def _halve_restless(self) -> None:
        """Some modules, such as `sys`, are written to all the time. Halving the chunks that hold
        them soon leaves each alone in one, and spares reading hundreds of others with it."""
        restless, self._restless = self._restless - set(self.walk.growing()), set()
        for chunk in restless:
            ids, middle = list(map(id, chunk.objects)), len(chunk.objects) // 2
            halves = [chunk.part(set(each)) for each in (ids[:middle], ids[middle:])]
            for half in halves:
                half.near = chunk.near
            at = self.walk.chunks.index(chunk)
            self.walk.chunks[at : at + 1] = halves
            self._probes.drop(chunk)

    def remove(self, roots: Iterable[Root]) -> None:
        gone = {id(root): root for root in roots}
        if self._is_too_much([root.value for root in gone.values()]):
            super().remove(gone.values())
        else:
            self._groups = [[r for r in group if id(r) not in gone] for group in self._groups]
            self._adrift |= gone

    def _is_too_much(self, dropped: list[object]) -> bool:
        """Whether to take the picture again, and not to leave some more objects adrift."""
        return bool(dropped) and (
            len(self._adrift) + len(dropped) > _MOST_ADRIFT or self._may_be_missed(dropped)
        )

    def _may_be_missed(self, dropped: list[object]) -> bool:
        """Whether these may lead to an object with a finalizer or a weak reference."""
        pending, met = dropped[:], dict[int, object]()
        while pending and len(met) < _MOST_FOLLOWED:
            value = pending.pop()
            cls = type(value)
            if id(value) in met or issubclass(cls, type | ModuleType):
                continue
            met[id(value)] = value
            if getweakrefcount(value) or any("__del__" in dict_of_type(c) for c in mro_of(cls)):
                return True
            if type(value) is FunctionType:
                pending += value.__closure__ or ()  # and not its globals
            else:
                pending += without_atoms(get_referents(value))
        return bool(pending)
