"""Python that does what the C code of `collections` does, and is traced in its place."""

from builtins import callable, dict  # noqa: UP029 (the program may rebind them)
from collections import defaultdict
from typing import Any

_FACTORY = defaultdict.__dict__["default_factory"]
_MISSING_STORES = defaultdict(bool, {0: True}).__missing__(0) is False
"""Later CPythons keep a value that is there by then, and pass over a subclass's `__setitem__`."""


def missing(mapping: Any, key: Any, /) -> object:
    factory = _FACTORY.__get__(mapping)
    if factory is None:
        raise KeyError(key)
    value = factory()
    if _MISSING_STORES:
        mapping[key] = value
        return value
    return dict.setdefault(mapping, key, value)


def reset_default_dict(mapping: Any, factory: object = None, /, *args: Any, **kwargs: Any) -> None:
    if factory is not None and not callable(factory):
        raise TypeError("first argument must be callable or None")
    _FACTORY.__set__(mapping, factory)
    dict.__init__(mapping, *args, **kwargs)


def count_elements(mapping: Any, items: Any, /) -> None:
    get = mapping.get
    for item in items:
        mapping[item] = get(item, 0) + 1
