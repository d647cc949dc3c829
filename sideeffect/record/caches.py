"""Which changes only fill a cache. The label needs evidence, and this is all that counts."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sideeffect.graph.preview import dict_of_type, mro_of, type_name

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NOUNS = frozenset(("cache", "caches", "memo", "memos"))
_ADJECTIVES = frozenset(("cached", "memoized", "memoised"))
_VERBS = frozenset(("use", "no", "is", "has", "enable", "disable", "skip", "clear", "should"))
_DESCRIPTORS = re.compile("cache|memoi[sz]e|lazy|reify", re.IGNORECASE)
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
