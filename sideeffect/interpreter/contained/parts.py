"""What C code can get to from one object, and how a picture sees that object."""

from collections.abc import Iterable, Sequence
from gc import get_referents
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.interpreter.boundary.callbacks import Feed, Trampoline
from sideeffect.interpreter.boundary.reads import GENERATORS
from sideeffect.rules import Registry
from sideeffect.rules.looks import Look
from sideeffect.rules.names import is_c_type
from sideeffect.snapshot.chunks import without_atoms
from sideeffect.snapshot.objects import Contents, Fields, Opaque, Referents, content_of
from sideeffect.snapshot.plans import Plans

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_TRACED = (FunctionType, ModuleType, type, Feed, Trampoline, *GENERATORS)
"""What is behind these is only reached by Python code, which is traced."""


class _StoredPlans(Plans):
    """These see objects as they are stored, where `watch` may see them as their users do."""

    def look_of(self, base: type, cls: type) -> Look | None:
        look = super().look_of(base, cls)
        own = self._registry.c_type(base).state
        if look is None and own is not None and own.root is None and issubclass(base, set | dict):
            return Look(content_of(own))
        if look is None or self._registry.state_of(cls) is not None:
            return look and look._replace(covers="")
        if look.content is not None and is_c_type(base):  # the journal could not save one
            return None
        return look._replace(covers="", content=None)


class Layout:
    """What is known of the instances of one class."""

    def __init__(self, cls: type, registry: Registry, plans: Plans) -> None:
        self.cls = cls
        self.is_traced = issubclass(cls, _TRACED)
        plan = plans.of(object if self.is_traced else cls)
        kinds = set(map(type, plan.facets))
        described = registry.c_types(cls)
        self.caches = {step[1:] for step in plan.caches}
        self.facets = [facet for facet in plan.facets if facet.changes]
        if Contents in kinds:  # it stands for the items of a container too
            self.facets = [each for each in self.facets if type(each) in (Contents, Fields)]
        self.fields = next((facet for facet in plan.facets if type(facet) is Fields), None)
        self.state = registry.state_of(cls)
        self.is_opaque = Opaque in kinds and not _is_hashed_by_value(cls)
        self.is_compiled = any(True for _ in _c_bases(cls))
        names = {name for base in _c_bases(cls) for name in dict_of_type(base)}
        self.is_iterator = "__next__" in names and "readline" not in names
        self.sighted = [each.sighted for each in described if each.sighted is not None]
        self._holds = next((each.holds for each in described if each.holds is not None), None)
        self._refers = Referents in kinds and self.state is None
        self._leading = [each for each in plan.facets if type(each) not in (Contents, Opaque)]
        self._leading = [each for each in self._leading if type(each) is not Referents]

    def root(self, value: object) -> object:
        """The object whose memory a view shows, or else the value itself."""
        return value if self.state is None or self.state.root is None else self.state.root(value)

    def parts(self, value: object) -> list[Any]:
        """The objects that may lead on. None is listed more often than the value refers to it."""
        if self.is_traced:
            return []
        if self.is_opaque and self._holds is not None:
            return without_atoms(self._holds(value))
        if self._refers or self.is_iterator:
            if self.fields is not None:
                self.fields.one(value)  # or the collector may skip a dict that is not made yet
            return without_atoms(get_referents(value))
        parts = [part for facet in self._leading for part in facet.read([value]).flat]
        if (root := self.root(value)) is not value:
            parts.append(root)
        elif self._holds is not None and self.state is not None and not self._has_items():
            parts += self._holds(value)
        return without_atoms(parts)

    def _has_items(self) -> bool:
        return any(facet is not self.fields for facet in self._leading)

    def space(self, value: object) -> Any:
        """The dict of an instance's attributes, or None."""
        if self.fields is None or self.fields.namespace is None:
            return None
        space = list(self.fields.one(value))[-1]
        return space if issubclass(type(space), dict) else None

    def descriptors(self) -> Sequence[Any]:
        return () if self.fields is None else self.fields.descriptors


def _c_bases(cls: type) -> Iterable[type]:
    return (base for base in mro_of(cls) if base is not object and is_c_type(base))


def _is_hashed_by_value(cls: type) -> bool:
    """Whether the C type of an instance says that it never changes, as the language requires of
    what has a hash and an equality of its own."""
    own = dict_of_type(next(iter(_c_bases(cls)), object))
    return own.get("__hash__") is not None and "__eq__" in own


class Layouts(dict[int, Layout]):
    """Those of one run, by the `id` of their classes."""

    plans: Plans | None = None

    def of(self, m: "Machine", cls: type) -> Layout:
        layout = self.get(id(cls))
        if layout is None:
            self.plans = self.plans or _StoredPlans(m.registry)
            layout = self[id(cls)] = Layout(cls, m.registry, self.plans)
        return layout
