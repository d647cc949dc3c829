"""What the tracer knows about a class, found without running any of its code."""

from collections.abc import Callable
from functools import partial
from itertools import repeat
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from sideeffect.graph.nodes import MISSING, Node, const
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of, full_name, mro_of, name_of_type
from sideeffect.interpreter.process.collector import dict_getter
from sideeffect.record.logs import real_dict
from sideeffect.rules.log import Log

_dict_offset = type.__dict__["__dictoffset__"].__get__
_FIELDS = (GetSetDescriptorType, MemberDescriptorType)
_HEAP_TYPE = 1 << 9
_ABSENT = repeat(MISSING)
_UNKNOWN: Any = object()


class Shape(Log):
    """A class, with the cache of what has been looked up in it and its bases.

    It is also the log of those look-ups, so a commit notices a method that has been rebound.
    """

    __slots__ = ("admitted", "asked", "bases", "fixed", "found", "get_dict", "plain", "plans")

    def __init__(self, cls: type, old: bool) -> None:
        self.target = cls
        self.old = old
        self.admitted = False
        self.plain: bool | None = None
        """Whether the fast paths can handle the attributes of its instances, once that is known."""
        self.found: dict[str, Node | None] = {}
        self.asked: list[str] = []
        self.plans: dict[str, Any] = {}
        """For the fast paths: what they have made of `found`."""
        self.get_dict: Callable[[Any], Any] | None = _UNKNOWN
        self.bases: list[tuple[type, dict[str, Any], bool]]
        order = mro_of(cls)
        if type(cls) is type and order and len(order) == 2 and not flags_of(cls) & IMMUTABLE_TYPE:
            self.bases = [(cls, real_dict(cls), False), _OBJECT]  # the usual class, made quickly
            self.fixed = False
            return
        if order is None and not flags_of(cls) & _HEAP_TYPE:
            # CPython sets some C types up at their first use.
            order = type.__getattribute__(cls, "__mro__")
        self.bases = [(base, real_dict(base), _is_fixed(base)) for base in order or ()]
        self.fixed = _is_fixed(cls) and all(fixed for _, _, fixed in self.bases)

    def dict_getter(self) -> Callable[[Any], Any] | None:
        """What gives an instance's own dict, even if the class hides `__dict__`.

        Raises LookupError if instances have a dict that nothing gives.
        """
        if self.get_dict is _UNKNOWN:
            self.get_dict = self._find_dict_getter()
        return self.get_dict

    def _find_dict_getter(self) -> Callable[[Any], Any] | None:
        if is_subclass(self.target, type):
            return real_dict
        for local, _, fixed in self.bases:
            if fixed and full_name(local) == "_thread._local":  # a subclass's own dict is unused
                return partial(_dict_of_this_thread, local)
        for _, space, _ in self.bases:
            field: Any = space.get("__dict__")
            if type(field) in _FIELDS and field.__name__ == "__dict__":
                if any(owner is field.__objclass__ for owner, _, _ in self.bases):
                    return field.__get__  # type: ignore[no-any-return]
        if _dict_offset(self.target):
            if self.fixed and full_name(self.target).startswith("typing."):
                return _unlisted_dict
            if any(full_name(base) == "_asyncio.Future" for base, _, _ in self.bases):
                return dict_getter() or _unlisted_dict
            raise LookupError(name_of_type(self.target))
        return None

    def node_at(self, index: int) -> Node:
        return const(self.target)

    def forget(self, name: str) -> None:
        self.found.pop(name, None)
        self.plans.clear()
        self.plain = None

    def observe(self) -> list[object]:
        state: list[object] = []
        for _, space, fixed in self.bases:
            if not fixed:
                state += map(space.get, self.asked, _ABSENT)
        state.append(mro_of(self.target))
        return state

    def describe(self, index: int) -> str:
        size = len(self.asked) * sum(not fixed for _, _, fixed in self.bases)
        return f".{self.asked[index % len(self.asked)]}" if index < size else ".__mro__"


_OBJECT = (object, real_dict(object), True)


def _dict_of_this_thread(local: Any, instance: object) -> object:
    return local.__getattribute__(instance, "__dict__")


def _unlisted_dict(instance: object) -> object:
    """The dict of a type variable, which hides it. Its state is that dict, unless it is empty."""
    object.__setattr__(instance, " ", None)
    try:
        return object.__getstate__(instance)
    finally:
        object.__delattr__(instance, " ")


def _is_fixed(cls: type) -> bool:
    return bool(flags_of(cls) & IMMUTABLE_TYPE)


FIXED_SHAPES: dict[int, Shape] = {}
"""The shapes of classes that cannot change, shared by all runs."""


def c_name(value: object) -> str:
    """The name of a value's type as CPython's own messages spell it, which only C can read."""
    try:
        object.__format__(value, "?")
    except TypeError as error:
        return str(error).removeprefix("unsupported format string passed to ").rpartition(".")[0]
    return name_of_type(type(value))


def is_subclass(cls: type, base: type) -> bool:
    """By the MRO alone: no `__subclasscheck__` runs."""
    return type.__subclasscheck__(base, cls)
