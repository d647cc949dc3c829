"""Finds the large globals that no code names, such as the data that a notebook has loaded.

To take them in would cost far more than most calls do, so a picture may leave them unseen.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from types import CodeType
from typing import Any

from sideeffect.snapshot.plans import Plans

MOST_ITEMS = 10_000
_MOST_WEIGHT = 1_000_000
_SIZED: tuple[Any, ...] = (list, dict, set, tuple, frozenset, deque)
_REACHES_ANY = frozenset(("globals", "vars", "eval", "exec", "f_globals", "__globals__", "modules"))


def _is_large(value: object, plans: Plans) -> bool:
    cls = type(value)
    if any(issubclass(cls, base) and base.__len__(value) > MOST_ITEMS for base in _SIZED):
        return True
    return any(facet.weight(value) > _MOST_WEIGHT for facet in plans.of(cls).facets)


def large_globals(space: Mapping[str, object], plans: Plans) -> dict[str, object]:
    return {name: value for name, value in dict(space).items() if _is_large(value, plans)}


def mentioned(names: Iterable[str], codes: Iterable[CodeType]) -> set[str]:
    """Those of some names that code spells out. It is all of them if it may look up any global."""
    pending, words = list(codes), set[str]()
    while pending:
        code = pending.pop()
        words.update(code.co_names, (each for each in code.co_consts if type(each) is str))
        pending += (each for each in code.co_consts if type(each) is CodeType)
    return words.intersection(names) if words.isdisjoint(_REACHES_ANY) else set(names)
