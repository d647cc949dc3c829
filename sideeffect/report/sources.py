"""The source lines that a report shows: those that ran, and enough around them to read them."""

import linecache
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from sideeffect.graph.location import Location

_AROUND = 2
_LONGEST_GAP = 6
_FURTHEST_DEF = 80
_BREAK = re.compile(r"\s*($|@|(async|class|def)\b)|\w")


def excerpts(places: Iterable[Location]) -> Iterator[tuple[str, list[tuple[int, str]], set[int]]]:
    """For each file in order of appearance: its numbered lines, and the numbers that ran."""
    files: dict[str, dict[int, str]] = defaultdict(dict)
    for place in places:
        if place.line:
            files[place.file].setdefault(place.line, place.function)
    for file, ran in files.items():
        source = source_lines(file)
        wanted = set(ran)
        for line, function in ran.items() if source else ():
            start = _definition(source, line, function) or max(1, line - _AROUND)
            wanted.update(range(start, _end(source, line) + 1))
        for before, after in pairwise(sorted(wanted)):
            if source and after - before <= _LONGEST_GAP:
                wanted.update(range(before, after))
        lines = [(n, source[n - 1].rstrip() if n <= len(source) else "") for n in sorted(wanted)]
        yield file, lines, set(ran)


def source_lines(file: str) -> list[str]:
    """A file's lines. A pipe, which would block, and "<string>", which names many, have none."""
    readable = file != "<string>" and (file in linecache.cache or os.path.isfile(file))
    return linecache.getlines(file) if readable else []


def _definition(source: list[str], line: int, function: str) -> int | None:
    head = re.compile(rf"\s*(async\s+)?def\s+{re.escape(function.rpartition('.')[2])}\b")
    nearby = range(min(line, len(source)), max(0, line - _FURTHEST_DEF), -1)
    return next((number for number in nearby if head.match(source[number - 1])), None)


def _end(source: list[str], line: int) -> int:
    """The last line to show after `line`: a few on, but not in the next paragraph or definition."""
    last = line
    while last < min(line + _AROUND, len(source)) and not _BREAK.match(source[last]):
        last += 1
    return last
