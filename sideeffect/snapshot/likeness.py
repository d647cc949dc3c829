"""Whether a value has only been replaced by one like it, as when a copy is put back."""

import builtins
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from sideeffect.graph.preview import ATOM_IDS, mro_of
from sideeffect.rules.names import is_c_type
from sideeffect.snapshot.containers import Members
from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.facets import WHOLE, Facet, Values, same, token
from sideeffect.snapshot.objects import Contents, Fields, Opaque, Settings
from sideeffect.snapshot.plans import Plans

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_MOST_PAIRS = 100_000
OldValues = Mapping[tuple[int, Facet], Values]
"""What the objects that have changed used to hold, by their `id` and facet."""
_Pairs = list[tuple[Any, Any]]


def is_replaced_by_its_like(difference: Difference, plans: Plans, old_values: OldValues) -> bool:
    """Whether the new value has the classes and contents, at every depth, that the old one had."""
    facet, delta = difference.facet, difference.delta
    if isinstance(facet, Contents | Settings):
        return False
    if delta.part is WHOLE:
        pairs = _paired(facet, difference.owner, difference.before, difference.after)
    else:
        pairs = [(delta.old, delta.new)]
    met: dict[tuple[int, int], object] = {}
    while pairs and len(met) < _MOST_PAIRS:
        old, new = pair = pairs.pop()
        is_kept = same(old, new)
        if not is_kept and (key := (id(old), id(new))) not in met:
            met[key] = pair
            if (inner := _inner_pairs(old, new, plans, old_values)) is None:
                return False
            pairs += inner
    return pairs == []


def _inner_pairs(old: Any, new: Any, plans: Plans, old_values: OldValues) -> _Pairs | None:
    """What must be alike for two objects to be. None if they cannot be."""
    cls = type(old)
    if cls is not type(new) or id(cls) in ATOM_IDS or issubclass(cls, type | ModuleType):
        return None
    facets = plans.of(cls).facets
    if all(isinstance(facet, Fields) for facet in facets) and not _equal_in_c(old, new, facets):
        return None
    pairs: _Pairs = []
    for facet in facets:
        then = old_values.get((id(old), facet))
        found = _paired(
            facet, old, _values(facet, old) if then is None else then, _values(facet, new)
        )
        if found is None:
            return None
        pairs += found
    return pairs


def _equal_in_c(old: object, new: object, facets: tuple[Facet, ...]) -> bool:
    """For what no facet shows, such as the value of a date. A bare `object()` is like no other."""
    base: Any = next(each for each in mro_of(type(old)) if is_c_type(each))
    if base.__eq__ is object.__eq__ or base.__name__ in ("cell", "SimpleNamespace"):
        return bool(facets)
    return base.__module__ != "weakref" and base.__eq__(old, new) is True


def _paired(facet: Facet, owner: object, then: Values, now: Values) -> _Pairs | None:
    if isinstance(facet, Opaque) or len(then) != len(now):
        return None
    if isinstance(facet, Contents):
        is_same = then and not any(True for _ in facet.compare(owner, then, now))
        return [] if is_same else None
    if isinstance(facet, Members):
        return [] if {*map(token, then)} == {*map(token, now)} else None
    return [*zip(then, now, strict=True)]


def _values(facet: Facet, owner: object) -> Values:
    return facet.read([owner]).flat
