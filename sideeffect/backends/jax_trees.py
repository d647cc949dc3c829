"""Nested containers and framework objects, copied field by field so that no code of theirs runs."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from enum import Enum
from gc import get_referents
from itertools import pairwise
from types import MemberDescriptorType
from typing import Any

from jax import tree_util

from sideeffect.backends.jax_callables import FRAMEWORKS, package_of
from sideeffect.graph.nodes import ATOMS, MISSING
from sideeffect.graph.preview import IMMUTABLE_TYPE, dict_of_type, flags_of, full_name
from sideeffect.record.logs import read_member

Fields = dict[Any, Any]
"""What an object holds: by index, key or name, and for a slot by its descriptor."""


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def is_trace_state(cls: type) -> bool:
    """Flax NNX notes in each object which JAX trace made it. A copy needs a note of its own."""
    return full_name(cls) == "flax.nnx.tracers.TraceState"


def is_compiled_by_flax(cls: type) -> bool:
    """What `nnx.jit` gives is told from others by its identity."""
    return cls.__module__ == "flax.nnx.transforms.compilation"


def is_module(value: object) -> bool:
    """Whether it is an instance of a registered pytree class, or of a class of a framework.

    An instance with no fields is a sentinel, which only its identity tells from others.
    """
    cls = type(value)
    if flags_of(cls) & IMMUTABLE_TYPE or issubclass(cls, Enum) or package_of(cls) == "jax":
        return False
    bases = [base for base in cls.__mro__[:-1] if full_name(base) != "typing.Generic"]
    if any(flags_of(base) & IMMUTABLE_TYPE for base in bases) or hasattr(cls, "__del__"):
        return False
    if tree_util.is_tree_node(cls):
        return True
    if is_compiled_by_flax(cls) or not any(package_of(base) in FRAMEWORKS for base in bases):
        return False
    return hasattr(cls, "setup") or bool(_attributes(value))  # linen's are built field by field


def registration_of(cls: type) -> list[object] | None:
    """The functions that take a pytree class apart and build it, or the fields of a dataclass.

    Only the garbage collector is shown these. It gets each class twice, and then its registration.
    """
    held = get_referents(tree_util.default_registry)
    starts = [at for at, (a, b) in enumerate(pairwise(held)) if a is b and isinstance(a, type)]
    entries = pairwise([*starts, len(held)])
    return next((held[start + 2 : end] for start, end in entries if held[start] is cls), None)


def slots_of(cls: type) -> list[Any]:
    spaces = map(dict_of_type, cls.__mro__)
    return [x for space in spaces for x in space.values() if type(x) is MemberDescriptorType]


def _space(instance: object) -> Fields:
    return object.__getattribute__(instance, "__dict__") if type(instance).__dictoffset__ else {}


def _attributes(instance: object) -> Fields:
    slots = {slot: read_member(slot, instance) for slot in slots_of(type(instance))}
    return {slot: item for slot, item in slots.items() if item is not MISSING} | _space(instance)


def fields_of(tree: Any) -> Fields | None:
    """None for a leaf."""
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        return dict(tree)
    if kind is slice:
        return {"start": tree.start, "stop": tree.stop, "step": tree.step}
    if kind is tuple or kind is list or is_named_tuple(kind):
        return dict(enumerate(tree))
    if kind in ATOMS or not is_module(tree):
        return None
    return {} if is_trace_state(kind) else _attributes(tree)


def put(tree: Any, key: Any, value: object) -> None:
    """Set a field or, with MISSING, delete it."""
    if type(key) is MemberDescriptorType:
        key.__delete__(tree) if value is MISSING else key.__set__(tree, value)
        return
    space = tree if isinstance(tree, dict | list) else _space(tree)
    if value is MISSING:
        del space[key]
    else:
        space[key] = value


def rebuilt(kind: Any, fields: Fields) -> object:
    if kind is dict or kind is OrderedDict:
        return kind(fields)
    if kind is slice:
        return slice(*fields.values())
    if kind is list:
        return list(fields.values())
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    instance = kind() if is_trace_state(kind) else object.__new__(kind)
    for key, value in fields.items():
        put(instance, key, value)
    return instance


def is_mutable(tree: object) -> bool:
    """Of what is not a leaf."""
    return not issubclass(type(tree), tuple | slice)


def mapped(function: Callable[[Any], Any], tree: Any, made: dict[int, Any] | None = None) -> Any:
    """Unlike JAX's own, this keeps the order of a dict, and what is shared stays shared.

    `made` gets the copy of each part that is no leaf, by the `id` of the original.
    """
    made = {} if made is None else made
    if id(tree) not in made:
        if (fields := fields_of(tree)) is None:
            return function(tree)
        items = {key: mapped(function, item, made) for key, item in fields.items()}
        made[id(tree)] = rebuilt(type(tree), items)
    return made[id(tree)]


def paired(pattern: Any, tree: Any) -> Iterator[tuple[Any, Any]]:
    """Each part of `pattern`, leaf or not, with what `tree` has in its place."""
    yield pattern, tree
    if fields := fields_of(pattern):
        others = fields_of(tree) or {}
        for key, item in fields.items():
            yield from paired(item, others[key])


def leaves_of(tree: object) -> list[Any]:
    return [part for part, _ in paired(tree, tree) if fields_of(part) is None]


def differences(old: Fields, new: Fields) -> Fields:
    """The fields that were set, and with MISSING those that were deleted."""

    def is_same(one: object, other: object) -> bool:
        return one is other or (type(one) is type(other) and type(one) is str and one == other)

    gone = {key: MISSING for key in old if key not in new}
    return gone | {key: x for key, x in new.items() if not is_same(old.get(key, MISSING), x)}
