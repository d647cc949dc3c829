"""What the page shows when a value or a message that was cut is opened."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sideeffect.graph.contrast import bare
from sideeffect.graph.location import CallStack, Location
from sideeffect.graph.preview import attributes, full_name, preview

MOST_CHARACTERS = 20_000
MOST_LINES = 500
_ARGS: Any = BaseException.__dict__["args"]
_TRACEBACK: Any = BaseException.__dict__["__traceback__"]


def is_cut(text: str) -> bool:
    return any(sign in text for sign in ("...", "<ndarray ")) or bare(text) != text


def whole(value: object) -> list[str]:
    """The lines of a text, or a line for each item or attribute of anything else."""
    try:
        lines = list(islice(_lines(value), MOST_LINES + 1))
    except RuntimeError:  # another thread is changing it
        return [preview(value)]
    lines[MOST_LINES:] = ["(and more)"] * (len(lines) > MOST_LINES)
    return lines or [preview(value)]


def _lines(value: Any) -> Iterator[str]:
    kind = type(value)
    if kind is str or kind is bytes:
        start = value[:MOST_CHARACTERS]
        yield from start.split("\n") if kind is str else [repr(start)]
        if len(value) > MOST_CHARACTERS:
            yield f"(and {len(value) - MOST_CHARACTERS:,} more)"
    elif issubclass(kind, BaseException):
        for argument in _ARGS.__get__(value):
            yield from _lines(argument) if type(argument) is str else [preview(argument)]
    elif issubclass(kind, dict):
        yield from (f"{preview(key)}: {_item(item)}" for key, item in dict.items(value))
    elif full_name(kind) == "numpy.ndarray":
        yield from (preview(value.item(index)) for index in range(value.size))
    else:
        base: Any
        for base in (list, tuple, deque, set, frozenset):
            if issubclass(kind, base):
                yield from map(_item, base.__iter__(value))
        yield from (f"{name} = {_item(item)}" for name, item in attributes(value))


def _item(value: object) -> str:
    is_whole = type(value) is str and len(value) <= MOST_CHARACTERS
    return repr(value) if is_whole else preview(value)


def raised_at(error: object) -> CallStack:
    """Where an exception was raised, and then the calls that led there."""
    places = []
    traceback = _TRACEBACK.__get__(error)
    while traceback is not None:
        code = traceback.tb_frame.f_code
        places.append(
            Location(code.co_filename, traceback.tb_lineno or 0, function=code.co_qualname)
        )
        traceback = traceback.tb_next
    return tuple(reversed(places))
