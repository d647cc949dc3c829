"""A picture of all that some roots reach. Taking and checking one runs none of the user's code."""

import builtins
import sys
from collections.abc import Container, Iterable, Mapping, Set
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from sideeffect.rules import Registry
from sideeffect.snapshot.chunks import Chunk, Leads, without_atoms
from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.facets import UNNAMED, Reading, gather
from sideeffect.snapshot.idle import large_globals, mentioned
from sideeffect.snapshot.naming import Origin, Place, Root
from sideeffect.snapshot.objects import Settings
from sideeffect.snapshot.plans import Plan, Plans
from sideeffect.snapshot.scope import Scope
from sideeffect.snapshot.walk import Walk

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

DEFAULT_LIMIT = 50_000_000
_MOST_NAMED = 1000
"""Past this many unseen objects, the rest go by their roots."""
_NO_PLAN = Plan()

Changed = dict[Chunk, Reading]
"""The chunks that may have changed, each with its new reading."""


class Unseen(NamedTuple):
    """An object that a picture could not look into, or had no room for."""

    target: str
    root: Root
    value: object


class Picture:
    """It keeps alive all that it has seen. An object goes by the first root that reaches it.

    `limit` counts references, and 8 bytes of an array or the like as one. With `process`, the
    state of the process is in the picture, but for settings that are `ignored` as a whole. Classes
    of the module `home` go by their bare names. Many small pictures can share their `plans`.
    """

    def __init__(
        self,
        registry: Registry,
        scope: Scope,
        limit: int = DEFAULT_LIMIT,
        *,
        process: bool = False,
        ignored: Container[str] = (),
        home: str | None = None,
        plans: Plans | None = None,
    ) -> None:
        self.registry = registry
        self.scope = scope
        self._limit = limit
        self._ignored = ignored
        self._home = home
        self._settings = list(map(Settings, registry.settings)) if process else []
        self._groups: list[list[Root]] = []
        self.plans = plans or Plans(registry)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.walk = Walk(self.plans, self.scope, self._limit, self._home)
        self._places: dict[int, Place] = {}
        self._leads: dict[Chunk, Leads] = {}
        self._lost: list[object] = []
        self._has_process = self._has_gaps = False
        self._avoid_process()

    def _avoid_process(self) -> None:
        for facet in self._settings:
            self.walk.avoid(facet.setting.covers())

    @property
    def chunks(self) -> list[Chunk]:
        """Those that can change, the nearest to the first roots first."""
        return [chunk for chunk in self.walk.chunks if chunk.facet.changes]

    # Taking

    def add(self, *groups: Iterable[Root]) -> None:
        """Take in what some roots reach, as it is now. An earlier group gives the better names."""
        added = [list(group) for group in groups]
        self._groups += added
        self._take(added)

    def _take(self, groups: list[list[Root]]) -> None:
        walk = self.walk
        for roots in groups:
            walk.start(roots, near=any(root.origin < Origin.MODULE for root in roots))
        if self._settings and not self._has_process:
            self._has_process = True
            wanted = (each for each in self._settings if not self._is_ignored(each))
            walk.start([Root("", facet, Origin.PROCESS) for facet in wanted], near=False)
            surfaces = (sys, builtins) if self.scope.surfaces else ()
            walk.start([Root(each.__name__, each, Origin.MODULE) for each in surfaces], near=False)
        walk.finish_met()

    def _is_ignored(self, facet: Settings) -> bool:
        return bool(facet.setting.whole) and facet.setting.whole in self._ignored

    def add_sparingly(
        self, *groups: Iterable[Root], space: Mapping[str, object], running: Iterable[CodeType] = ()
    ) -> None:
        """As `add`, but leave unseen the large globals in `space` that no code mentions.

        The code that counts is `running`, and that of the functions in the picture.
        """
        large = large_globals(space, self.plans)
        self.walk.put_off = dict.fromkeys(map(id, large.values()))
        self.add(*groups)
        objects = (each for chunk in self.chunks for each in chunk.objects) if large else ()
        functions = (each for each in objects if type(each) is FunctionType)
        codes = (each.__code__ for each in functions if self.scope.has_globals(each.__globals__))
        wanted = mentioned(large, (*running, *codes)) if large else set()
        for name in sorted(large, key=wanted.__contains__, reverse=True):
            self.walk.take_up(large[name], name in wanted)

    def module_roots(self) -> list[Root]:
        """Roots for the scope's named modules that have been imported, and are not roots yet."""
        known = {id(root.value) for roots in self._groups for root in roots}
        modules = self.scope.modules().items()
        return [Root(name, each, Origin.MODULE) for name, each in modules if id(each) not in known]

    def remove(self, roots: Iterable[Root]) -> None:
        """Give up some roots that were added, and take the picture again."""
        gone = set(map(id, roots))
        groups = ([root for root in group if id(root) not in gone] for group in self._groups)
        self._groups = list(filter(None, groups))
        self.retake()

    def retake(self) -> None:
        self._start_afresh()
        self._take(self._groups)

    def update(self, changed: Changed | None = None) -> None:
        """Take the present state as the picture's. `changed` is from a check that was just made.

        This costs only what has changed, unless the path to some object has been cut.
        """
        changed = self.check() if changed is None else changed
        if self._has_gaps or any(self._cut_off(chunk, now) for chunk, now in changed.items()):
            self.retake()
        else:
            self._advance(changed)

    def _advance(self, changed: Changed) -> None:
        """Take in new readings that have cut no path."""
        leading = (chunk for chunk in changed if chunk.facet.leads_on)
        news = {chunk: list(chunk.changed(chunk.reading, changed[chunk])) for chunk in leading}
        for chunk, now in changed.items():
            chunk.reading = now
        if not news:
            return
        self._avoid_process()
        for chunk, moved in news.items():
            gained = gather(chunk.facet.narrowed(old, new)[1] for _, old, new in moved)
            self.walk.resume(chunk, [each[0] for each in moved], gained)
        self.walk.finish()
        self.walk.finish_met()
        self._places = {}
        self._leads = {chunk: each for chunk, each in self._leads.items() if each.is_current()}

    def _cut_off(self, chunk: Chunk, now: Reading) -> list[object]:
        """The objects whose paths a new reading of a chunk has cut."""

        def leads(values: list[object]) -> dict[int, object]:
            inside = without_atoms(chunk.facet.leads_to(Reading(values, [len(values)])).flat)
            return dict(zip(map(id, inside), inside, strict=True))

        cut: dict[int, object] = {}
        for _, old, new in chunk.changed(chunk.reading, now) if chunk.facet.leads_on else ():
            if not chunk.facet.narrowed(old, new)[0]:
                continue
            has_only_grown = len(old) < len(new) and set(map(id, new)).issuperset(map(id, old))
            if has_only_grown and not getattr(chunk.facet, "hidden", None):
                continue
            before = leads(old)
            cut |= {key: before[key] for key in before.keys() - leads(new).keys()}
        return [value for key, value in cut.items() if self.walk.found.get(key) is chunk]

    def pin(self, objects: Iterable[object]) -> None:
        """Find the places of some objects now, as the way to them is about to be forgotten."""
        for each in objects:
            if self.walk.found.get(id(each)) is not None:
                self.place_of(each)

    def forget(self, ids: Set[int]) -> None:
        """Some objects have been taken out of the chunks."""
        walk = self.walk
        walk.unseen = [each for each in walk.unseen if id(each) not in ids]
        orphans = [key for key, holder in walk.holders.items() if id(holder) in ids]
        for key in (*ids, *orphans):
            walk.holders.pop(key, None)
        for key in ids:
            del walk.found[key]
        self._leads, self._has_gaps = {}, True

    # Comparing

    def check(self) -> Changed:
        """Read everything again."""
        readings = ((each, each.facet.reread(each.objects, each.reading)) for each in self.chunks)
        return {chunk: now for chunk, now in readings if now is not chunk.reading}

    def differences(self, changed: Changed | None = None) -> list[Difference]:
        """How things differ from the picture. `changed` is from a check that was just made."""
        found = []
        for chunk, now in (self.check() if changed is None else changed).items():
            facet = chunk.facet
            for owner, old, new in chunk.changed(chunk.reading, now):
                if facet.sees(old) and not facet.sees(new):
                    self._lost.append(owner)
                holder = self.walk.holders.get(id(owner), owner)
                for delta in facet.compare(owner, old, new):
                    place = self._after(owner, delta.step)
                    found.append(Difference(owner, holder, facet, delta, old, new, place))
        _unlist_inner(found)
        return found

    def unseen(self) -> list[Unseen]:
        """Those that could be seen at first and not in `differences` are among them."""
        found: dict[str, Unseen] = {}
        for number, value in enumerate((*self._lost, *self.walk.unseen)):
            place = self.place_of(value)
            target = place.target
            if type(value) is Settings:
                target = "part of the state of the process"
            elif number >= _MOST_NAMED:
                target = f"{''.join(place.path[:1])}.<...>"
            found.setdefault(
                target or "globals()", Unseen(target or "globals()", place.root, value)
            )
        return list(found.values())

    # Naming

    def _after(self, owner: object, step: str) -> Place:
        if type(owner) is FunctionType and step == ".__closure__":
            return self.place_of(owner).closure(owner.__code__.co_freevars)
        holder = self.walk.holders.get(id(owner), owner)
        cls: Any = holder if issubclass(type(holder), type) else type(holder)
        return self.place_of(owner).extended(
            step, self.plans.of(cls) if step.startswith(".") else _NO_PLAN
        )

    def place_of(self, value: object) -> Place:
        """Where an object of the picture is. A namespace has the place of its holder."""
        trail: list[tuple[int, object, str]] = []
        while (key := id(value)) not in self._places:
            source = self.walk.found[key]
            if isinstance(source, Chunk):
                if source not in self._leads:
                    self._leads[source] = Leads(source)
                value, step = self._leads[source].to(value)
                trail.append((key, value, "" if key in self.walk.holders else step))
            else:
                assert source is not None
                is_variable = source.origin is Origin.VARIABLE and type(value) is CellType
                path = (source.name,) if source.name else ()
                self._places[key] = Place(source, path, spelling="cell" if is_variable else "")
        place = self._places[key]
        for key, owner, step in reversed(trail):
            place = self._places[key] = self._after(owner, step)
        return place


def _unlist_inner(differences: list[Difference]) -> None:
    """That a generator has advanced says it all: its own loop's iterator is no news."""
    paths = {difference.place.path for difference in differences}
    for difference in differences:
        *outer, last = difference.place.path or ("",)
        if last == UNNAMED and tuple(outer) in paths:
            difference.delta = difference.delta._replace(listed=False)
