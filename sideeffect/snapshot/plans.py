"""Plans: for each class, the facets through which a picture sees its instances."""

import builtins
from collections import OrderedDict, deque
from collections.abc import Iterator
from struct import calcsize
from threading import local
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

from sideeffect.graph.preview import IMMUTABLE_TYPE, dict_of_type, flags_of, mro_of
from sideeffect.record.logs import CLASS, Descriptor
from sideeffect.rules import Registry
from sideeffect.rules.looks import Content, Look
from sideeffect.rules.names import is_c_type
from sideeffect.snapshot import containers
from sideeffect.snapshot.facets import Facet
from sideeffect.snapshot.objects import Contents, Fields, Opaque, Referents, content_of, is_slot

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

POINTER = calcsize("P")
_OPAQUE, _REFERENTS = Opaque(), Referents()
_CONTAINERS: dict[int, Facet] = {
    id(dict): containers.Entries(),
    id(OrderedDict): containers.OrderedEntries(),
    id(list): containers.Items(),
    id(deque): containers.Queue(),
    id(set): containers.Members(),
    id(tuple): containers.Frozen(tuple),
    id(frozenset): containers.Frozen(frozenset),
}
_ATTRIBUTES = containers.Namespace()


class Plan(NamedTuple):
    """The last three fields are those of the class's looks, as steps of a path."""

    facets: tuple[Facet, ...] = ()
    caches: frozenset[str] = frozenset()
    attribute_dicts: frozenset[str] = frozenset()
    item_holders: frozenset[str] = frozenset()


class _ThreadsDict:
    """Stands for the descriptor that a `threading.local` lacks. It gives one thread's dict."""

    __name__ = "__dict__"

    def __init__(self) -> None:
        self.known: dict[int, tuple[object, object]] = {}

    def __get__(self, target: Any, cls: type) -> object:
        if id(target) not in self.known:
            space = local.__getattribute__(target, "__dict__")
            self.known[id(target)] = target, space
        return self.known[id(target)][1]


def _has_init(cls: type) -> bool:
    return any("__init__" in dict_of_type(base) for base in mro_of(cls) if not is_c_type(base))


def layout(cls: type, name: str) -> Any:
    """A field of a class, such as `__basicsize__`, read so that no metaclass has a say."""
    return type.__dict__[name].__get__(cls)


def _keeps_state(cls: type) -> bool:
    """Whether a C type adds more to its base than a `__dict__` and a list of weak references."""
    base = layout(cls, "__base__")
    if base is None or not is_c_type(cls):
        return False
    offsets = ("__dictoffset__", "__weakrefoffset__")
    known = sum(POINTER for name in offsets if layout(cls, name) > 0 >= layout(base, name))
    grows = layout(cls, "__basicsize__") - layout(base, "__basicsize__") > known
    return bool(grows or layout(cls, "__itemsize__") > layout(base, "__itemsize__"))


def _dict_descriptor(cls: type) -> Descriptor | None:
    for base in mro_of(cls):
        found: Any = dict_of_type(base).get("__dict__")
        if type(found) is GetSetDescriptorType or type(found) is MemberDescriptorType:
            return found
    return None


def _names(looks: list[Look], field: str) -> list[str]:
    return [name for look in looks for name in getattr(look, field).split()]


def _steps(looks: list[Look], field: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in _names(looks, field))


class Plans:
    """Makes each class's plan once."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._plans: dict[int, tuple[type, Plan]] = {}
        self._contents: dict[int, Contents] = {}

    def of(self, cls: type) -> Plan:
        known = self._plans.get(id(cls))
        if known is None:
            known = self._plans[id(cls)] = cls, self._make(cls)
        return known[1]

    def look_of(self, base: type, cls: type) -> Look | None:
        """How to see the part that the instances of a class have from one of its bases."""
        return self._registry.look_of(base)

    def _make(self, cls: type) -> Plan:
        described = [(base, self.look_of(base, cls)) for base in mro_of(cls)]
        looks = [look for _, look in described if look is not None]
        # To ask for a dict that this thread does not have yet would run the class's `__init__`.
        if any(look.closed for look in looks) or (issubclass(cls, local) and _has_init(cls)):
            return Plan((_OPAQUE,))
        facets = [*self._fields(cls, described, looks), *self._inside(cls, described, looks)]
        steps = (_steps(looks, field) for field in Plan._fields[1:])
        return Plan(tuple(facets), *steps)

    def _fields(
        self, cls: type, described: list[tuple[type, Look | None]], looks: list[Look]
    ) -> Iterator[Facet]:
        covered = _names(looks, "covers")
        descriptors: list[Any] = [] if flags_of(cls) & IMMUTABLE_TYPE else [CLASS]
        for base, look in reversed(described):
            own = dict_of_type(base)
            if "__slots__" in own:
                descriptors += [each for each in own.values() if is_slot(each, base)]
            descriptors += (
                [own[name] for name in look.fields.split() if name in own] if look else []
            )
        descriptors = [each for each in descriptors if each.__name__ not in covered]
        space: Any = _ThreadsDict() if issubclass(cls, local) else _dict_descriptor(cls)
        if space is not None and "__dict__" not in covered:
            namespace = containers.Namespace(covered) if covered else _ATTRIBUTES
            yield Fields([*descriptors, space], namespace)
        elif descriptors:
            yield Fields(descriptors, None)

    def _inside(
        self, cls: type, described: list[tuple[type, Look | None]], looks: list[Look]
    ) -> Iterator[Facet]:
        """The facets for what C code keeps in an instance."""
        container = next(filter(None, map(_CONTAINERS.get, map(id, mro_of(cls)))), None)
        content = next((look.content for look in looks if look.content), None)
        state = None if container or content else self._registry.state_of(cls)
        refers = any(look.refers for look in looks) or bool(state and state.shares)
        if container is not None:
            yield container
        if content is not None:
            yield self._contents_of(content)
        elif state is not None and state.root is None:
            yield Contents(content_of(state))
        elif state is not None:
            refers = True
        elif any(look is None and self._is_unknown(base) for base, look in described):
            yield _OPAQUE
        if refers:
            yield _REFERENTS

    def _contents_of(self, content: Content) -> Contents:
        return self._contents.setdefault(id(content), Contents(content))

    def _is_unknown(self, base: type) -> bool:
        if id(base) in _CONTAINERS or not _keeps_state(base):
            return False
        if issubclass(base, tuple) and "n_sequence_fields" in dict_of_type(base):
            return False  # a struct sequence, such as `os.stat_result`, which cannot change
        inert = self._registry.c_type(base).inert
        return inert is None or inert.mutable
