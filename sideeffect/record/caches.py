"""Which changes only fill a cache. The label needs evidence, and this is all that counts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sideeffect.graph.nodes import MISSING, Node, Op, Write
from sideeffect.graph.preview import dict_of_type, mro_of, type_name
from sideeffect.graph.printer import is_c_method
from sideeffect.record.paths import Paths
from sideeffect.rules import Registry

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NOUNS = frozenset(("cache", "caches", "memo", "memos"))
_ADJECTIVES = frozenset(("cached", "memoized", "memoised"))
_VERBS = frozenset(("use", "no", "is", "has", "enable", "disable", "skip", "clear", "should"))
_DESCRIPTORS = re.compile("cache|memoi[sz]e|lazy|reify", re.IGNORECASE)
_STORES = (Op.SET_ATTR, Op.SET_GLOBAL, Op.SET_CELL, Op.SET_ITEM)
_ADDS = ("add", "setdefault")
_EVICTS = ("move_to_end", "popitem")
_INTERPRETERS = frozenset(("__slotnames__", "__annotations_cache__", "__warningregistry__"))


@lru_cache(maxsize=1024)
def _says_cache(name: str) -> bool:
    """True of `_cache` and `cached_total`, and not of `cache_size` or `use_cache`."""
    words = [word.lower() for word in _WORDS.findall(name)] or [""]
    says = words[-1] in _NOUNS or words[0] in _ADJECTIVES or words[-1] in _ADJECTIVES
    return name in _INTERPRETERS or (says and words[0] not in _VERBS)


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def is_cached_property(owner: object, name: str) -> bool:
    """Whether the owner's class computes the attribute once, as `cached_property` does."""
    for base in mro_of(type(owner)):
        if (found := dict_of_type(base).get(name)) is not None:
            is_descriptor = any("__get__" in dict_of_type(each) for each in mro_of(type(found)))
            return is_descriptor and _DESCRIPTORS.search(type_name(found)) is not None
    return False


def is_named_as_cache(
    steps: Sequence[str], *, from_module: bool, fills: bool, evicts: bool = False
) -> bool:
    """Whether the names in a path show that a change at its end is a cache fill.

    `steps` leave out the name of an argument, which is the caller's data whatever it is called.
    A change `fills` if its place was absent or None, or only gained keys. It `evicts` if it
    drops or reorders entries of a container that has also gained some.
    """
    names = [(at, step.lstrip(".")) for at, step in enumerate(steps) if not step.startswith("[")]
    if not names:
        return False
    last_at, last = names[-1]
    for at, name in names:
        if not _says_cache(name):
            continue
        if any(step.startswith("[") for step in steps[at:last_at]):
            continue  # an attribute of an object that the cache holds
        is_own_field = at < last_at == len(steps) - 1 and _is_private(last)
        if fills or evicts or is_own_field:
            return True
    return fills and from_module and _is_private(last)


def declared_caches(registry: Registry, cls: type) -> list[str]:
    """The attributes of a class or its instances that its library's description calls caches."""
    looks = filter(None, map(registry.look_of, mro_of(cls)))
    return [name for look in looks for name in look.caches.split()]


def fills_cache(write: Write, path: Sequence[str], paths: Paths) -> bool:
    """Whether a write of a dry run is a cache fill, by the evidence that a picture would take."""
    if write.op is Op.OUTPUT or not write.place:
        return False
    owner, registry = write.owner, paths.registry
    names = [(owner.value, write.detail)] if write.op in (Op.SET_ATTR, Op.DEL_ATTR) else []
    while (inner := _holder(owner)) is not None:
        names += [(inner.value, owner.detail)] * (owner.op is Op.ATTR)
        owner = inner
    if registry and any(name in declared_caches(registry, _class_of(each)) for each, name in names):
        return True
    method = getattr(write.inputs[0].value, "__name__", "") if _calls_c_method(write) else ""
    is_store = write.op in _STORES
    fills = (write.old is MISSING or write.old is None) if is_store else method in _ADDS
    if is_store and write.old is MISSING and path[-1].startswith("."):
        holder = write.owner.inputs[0] if write.owner.detail == "__dict__" else write.owner
        if is_cached_property(holder.value, path[-1][1:]):
            return True
    is_named = is_named_as_cache(
        path[1:] if owner.op is Op.INPUT else path,
        from_module=owner.op in (Op.GLOBAL, Op.CONST),
        fills=fills and (write.op is not Op.SET_ITEM or issubclass(type(write.owner.value), dict)),
        evicts=method in _EVICTS,
    )
    return is_named and not (registry and _holds_a_setting(registry, write.owner.value))


def _holds_a_setting(registry: Registry, holder: object) -> bool:
    """Whether an object holds state of the process, as the private dict of `os.environ` does."""
    return any(each is holder for setting in registry.settings for each in setting.covers())


def _class_of(owner: Any) -> type:
    cls: type = owner if issubclass(type(owner), type) else type(owner)
    return cls


def _calls_c_method(write: Write) -> bool:
    return write.op is Op.MUTATE and is_c_method(write.inputs[0].value)


def _holder(node: Node) -> Node | None:
    """The node of the object that a value was taken out of."""
    if node.op in (Op.ATTR, Op.ITEM, Op.CHANGED):
        return node.inputs[0]
    is_look_up = node.op in (Op.CALL, Op.MUTATE) and is_c_method(node.inputs[0].value)
    return node.inputs[1] if is_look_up and len(node.inputs) > 1 else None
