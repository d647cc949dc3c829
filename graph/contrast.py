"""Texts for two values that differ only where `preview` cuts them. No code of theirs is run."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from operator import is_not, ne
from typing import Any

from sideeffect.graph.preview import (
    ATOM_IDS,
    WIDTH,
    attributes,
    cut,
    full_name,
    preview,
    printable,
    type_name,
)

_CONTEXT = 10
"""So many characters are shown before the first that differs."""
_MOST_PAIRS = 2_000
_MOST_ITEMS = 1_000_000
_CONTRAST = re.compile(r"<\w+ with (.*)>")
_Pair = tuple[str, Any, Any]
"""The steps to one place in both values, and what each has there."""


def previews(old: object, values: Sequence[object]) -> tuple[str, ...]:
    """Texts for a write's old value and its inputs, of which the last is the new value."""
    if not values:
        return (preview(old),)
    *others, new = values
    before, after = preview(old), preview(new)
    if before == after and old is not new and ("..." in before or "<" in before):
        before, after = _contrast(old, new) or (before, after)
    return (before, *map(preview, others), after)


def from_difference(old: str, new: str) -> tuple[str, str]:
    """Two texts, each from just before the first character that differs."""
    start = _shared_length(old, new) - _CONTEXT
    return (f"...{old[start:]}", f"...{new[start:]}") if start > len("...") else (old, new)


def bare(text: str) -> str:
    """`[50] = 0` for `<list with [50] = 0>`, and any other text as it is."""
    return found[1] if (found := _CONTRAST.fullmatch(text)) else text


def _shared_length(old: Sequence[object], new: Sequence[object]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _contrast(old: object, new: object) -> tuple[str, str] | None:
    """Show the nearest place at which the two differ, as in `<list with [50] = 0>`."""
    pending: deque[_Pair] = deque([("", old, new)])
    room = _MOST_PAIRS
    while pending:
        steps, left, right = pending.popleft()
        one, other = _texts(left, right)
        if one != other:
            if steps:
                start = f"<{type_name(old)} with {cut(steps, WIDTH // 3)} = "
                one, other = (f"{start}{cut(text, WIDTH // 2)}>" for text in (one, other))
            return cut(printable(one), WIDTH), cut(printable(other), WIDTH)
        try:
            parts = list(islice(_parts(left, right), room))
        except (RuntimeError, LookupError, TypeError, ValueError):  # changing just now
            return None
        room -= len(parts)
        pending += ((steps + step, *pair) for step, *pair in parts)  # type: ignore[misc]
    return None


def _texts(old: Any, new: Any) -> tuple[str, str]:
    before, after = preview(old), preview(new)
    kind = type(old)
    if kind is not type(new):
        return before, after
    if kind is int and before == after and old != new:
        return from_difference(hex(old), hex(new))
    if (kind is str or kind is bytes or kind is bytearray) and old != new:
        start = _shared_length(old, new) - _CONTEXT
        if start > _CONTEXT:
            return f"...{preview(old[start:][:WIDTH])}", f"...{preview(new[start:][:WIDTH])}"
    return before, after


def _parts(old: Any, new: Any) -> Iterator[_Pair]:
    """The places in two objects of one class that do not hold the very same thing."""
    kind = type(old)
    if kind is not type(new) or id(kind) in ATOM_IDS:
        return
    base: Any
    for base in (list, tuple, deque):
        if issubclass(kind, base):
            for index, left, right in _unlike(base.__iter__(old), base.__iter__(new)):
                yield f"[{index}]", left, right
    if issubclass(kind, dict):
        for index, left, right in _unlike(dict.keys(old), dict.keys(new)):
            if (texts := _texts(left, right))[0] != texts[1]:
                yield f".keys()[{index}]", left, right
        keys = list(islice(dict.keys(old), _MOST_ITEMS))
        for index, left, right in _unlike(dict.values(old), dict.values(new)):
            yield f"[{preview(keys[index])}]", left, right
    elif (kind is set or kind is frozenset) and _only_atoms(old) and _only_atoms(new):
        yield from (("[*]", *pair) for pair in zip(old - new, new - old, strict=False))
    elif full_name(kind) == "numpy.ndarray":
        yield from _array_parts(old, new)
    others = dict(attributes(new))
    for name, item in attributes(old):
        if others.get(name, item) is not item:
            yield f".{name}", item, others[name]


def _only_atoms(members: Iterable[object]) -> bool:
    return ATOM_IDS.issuperset(map(id, map(type, members)))


def _unlike(old: Iterable[object], new: Iterable[object]) -> Iterator[tuple[int, object, object]]:
    left, right = list(islice(old, _MOST_ITEMS)), list(islice(new, _MOST_ITEMS))
    return ((at, left[at], right[at]) for at in compress(count(), map(is_not, left, right)))


def _array_parts(old: Any, new: Any) -> Iterator[_Pair]:
    comparable = old.shape == new.shape and old.dtype == new.dtype and old.dtype.kind != "O"
    if comparable and old.ndim and old.size <= _MOST_ITEMS and old.dtype.names is None:
        differs = (old != new) & ((old == old) | (new == new))  # two NaNs are alike
        if differs.any():
            at: list[int] = []
            rest = int(differs.argmax())
            for size in reversed(old.shape):
                rest, index = divmod(rest, size)
                at.insert(0, index)
            yield str(at), old.item(*at), new.item(*at)
