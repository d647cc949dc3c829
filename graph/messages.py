"""Text for terminals. Whatever users wrote stays text: no control character passes through."""

import linecache
import os
import unicodedata
from itertools import groupby

from sideeffect.graph.installed import package_of
from sideeffect.graph.location import NOWHERE, CallStack, Location
from sideeffect.graph.preview import printable

_WIDEST_LINE = 120
_MOST_CALLERS = 10


def _shown(source: str) -> str:
    return printable(source.replace("\t", "    "))


def width(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
        if not unicodedata.combining(char)
    )


def _source_line(at: Location) -> str:
    # Reading a pipe or a terminal would block, and "<string>" is the name of many sources.
    if at.file == "<string>" or not (at.file in linecache.cache or os.path.isfile(at.file)):
        return ""
    try:
        return linecache.getline(at.file, at.line).rstrip()
    except Exception:  # it may ask a module's loader, which is anybody's code
        return ""


def _excerpt(at: Location) -> list[str]:
    """The source line, and under it a mark on the span. Nothing if the source is not to be had."""
    line = _source_line(at).encode(errors="replace")
    if not line:
        return []
    indent = len(line) - len(line.lstrip())
    start = at.column if at.column is not None and indent <= at.column < len(line) else indent
    end = at.end_column if at.end_line == at.line and (at.end_column or 0) > start else None
    before, marked, after = (
        _shown(part.decode(errors="replace"))
        for part in (line[indent:start], line[start:end], line[end or len(line) :])
    )
    if len(before) + len(marked) + len(after) > _WIDEST_LINE:
        third = _WIDEST_LINE // 3
        before = before if len(before) <= third else f"...{before[-third:]}"
        rest, room = marked + after, _WIDEST_LINE - len(before)
        marked, after = marked[:room], rest[len(marked) : room] + "..." * (len(rest) > room)
    number = f"{at.line:>5}"
    return [
        f"{number} | {before}{marked}{after}",
        f"{' ' * len(number)} | {' ' * width(before)}{'^' * max(1, width(marked))}",
    ]


def show_stack(stack: CallStack) -> list[str]:
    """The calls that led to a place, with the innermost source line that is to be had.

    Repeats, and the middle of a deep stack, are folded.
    """
    calls: list[tuple[Location, list[str]]] = [(at, []) for at in stack[:1]]
    for at, repeats in groupby(stack[1:]):
        count = len(list(repeats))
        text = printable(f"  called from {at}" + f", in {at.function}" * bool(at.function))
        calls.append((at, [text + f" ({count} times)" * (count > 1)]))
    if (spare := len(calls) - 1 - _MOST_CALLERS) > 1:
        half = _MOST_CALLERS // 2
        calls[1 + half : -half] = [(NOWHERE, [f"  ... {spare} more ..."])]
    for at, lines in calls:
        if source := _excerpt(at):
            lines += source
            break
    return [line for _, lines in calls for line in lines]


def show_problem(stack: CallStack, code: str, message: str) -> list[str]:
    """A problem inside a library is put at the user's own line, with the package that it calls."""
    is_own = [package_of(at.file) is None and not at.file.startswith("<string>") for at in stack]
    own = is_own.index(True) if True in is_own else 0
    package = package_of(stack[own - 1].file) if own else None
    if package is None:
        head = f"{stack[0] if stack else NOWHERE}: {code}: {message}"
        return [printable(head), *show_stack(stack)]
    last = f"  which leads to {stack[0]}" + f", in {stack[0].function}" * bool(stack[0].function)
    head = f"{stack[own]}: {code}: in {package}: {message}"
    return [printable(head), *show_stack(stack[own:]), printable(last)]


def labelled(label: str, text: str) -> list[str]:
    """A note or a hint. Its later lines are indented, so none can pass for a diagnostic."""
    first, *rest = map(printable, text.split("\n"))
    return [f"  {label}: {first}", *(f"    {line}" for line in rest)]
