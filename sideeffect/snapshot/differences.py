"""Differences: what a picture has found to be changed, with its path and its texts."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from sideeffect.graph.contrast import previews
from sideeffect.graph.location import CallStack
from sideeffect.graph.nodes import MISSING
from sideeffect.record.caches import is_cached_property, is_named_as_cache
from sideeffect.record.kinds import Kind
from sideeffect.snapshot.facets import Delta, Facet, Finalized, Move, Values
from sideeffect.snapshot.naming import Origin, Place

Slot = tuple[int, Facet, Hashable]
"""A part of a facet of the object with an `id`."""


def _loads_lazily(space: Any) -> bool:
    """Whether a module has a `__getattr__`, which commonly keeps what it gives as a global."""
    return dict.__contains__(space, "__getattr__")


@dataclass(eq=False, slots=True)
class Difference:
    """One net change. It holds what it takes to put it back or make it again, and no picture.

    One that is not `listed`, such as a new order of attributes, is no news, but is put back too.
    """

    owner: object
    """The object that has changed. For an attribute that is not a slot, that is the `__dict__`."""
    holder: object
    """The object whose `__dict__` the owner is, or else the owner."""
    facet: Facet
    delta: Delta
    before: Values
    after: Values
    place: Place
    old_text: str = ""
    new_text: str = ""
    cache_fill: bool = False
    stack: CallStack = ()
    """The user's line that made it and the calls that led there, if `Lines` has seen that."""

    def __post_init__(self) -> None:
        delta = self.delta
        self.old_text, self.new_text = delta.texts or previews(delta.old, [delta.new])
        if type(delta.old) is Finalized:
            self.old_text = delta.old.was
        self.cache_fill = delta.is_cache or self.place.in_cache or self._is_cache_by_name()

    def _is_cache_by_name(self) -> bool:
        delta, (root, path, *_) = self.delta, self.place
        if delta.kind is Kind.SET_ATTR and delta.old is MISSING:
            if is_cached_property(self.holder, delta.step[1:]):
                return True
        if delta.kind is Kind.SET_GLOBAL and delta.old is MISSING and _loads_lazily(self.owner):
            return True
        if root.origin is Origin.PROCESS:
            return False
        return is_named_as_cache(
            path[1:] if root.name and root.origin is not Origin.VARIABLE else path,
            from_module=root.origin in (Origin.GLOBALS, Origin.MODULE),
            fills=delta.fills,
            evicts=delta.evicts,
        )

    @property
    def kind(self) -> Kind:
        return self.delta.kind

    @property
    def target(self) -> str:
        return self.place.target

    @property
    def listed(self) -> bool:
        return self.delta.listed

    @property
    def slot(self) -> Slot:
        """Differences with the same slot can only be put back together."""
        return id(self.owner), self.facet, self.delta.part

    def move(self, forward: bool) -> Move:
        values, value = (self.after, self.delta.new) if forward else (self.before, self.delta.old)
        return Move(self.owner, self.holder, self.delta, values, value)

    def __str__(self) -> str:
        arrow = f"{self.old_text} -> " if self.old_text else ""
        return f"{self.target}: {arrow}{self.new_text}"

    def __repr__(self) -> str:
        return f"<difference {self}>"
