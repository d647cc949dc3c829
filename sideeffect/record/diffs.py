"""How a file's contents change: in a few words, and as a unified diff."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile
from operator import eq

from sideeffect.rules.file_change import FileChange

_CONTEXT = 3
_MOST_MATCHED = 20_000
"""Matching takes quadratic time, so of a longer stretch of changed lines only counts are given."""


def _lines(contents: bytes | int | None) -> list[bytes] | None:
    """None for what is no text. The bytes are compared, so the encoding does not matter."""
    if isinstance(contents, int) or b"\0" in (contents or b""):
        return None
    return (contents or b"").splitlines(keepends=True)


def _middles(old: list[bytes], new: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Without the lines that both start and end with."""
    start = sum(takewhile(bool, map(eq, old, new)))
    end = sum(takewhile(bool, map(eq, old[start:][::-1], new[start:][::-1])))
    return old[start : len(old) - end], new[start : len(new) - end]


def _is_too_long(old: list[bytes], new: list[bytes]) -> bool:
    return min(map(len, _middles(old, new))) > _MOST_MATCHED


def line_counts(change: FileChange) -> tuple[int, int] | None:
    """The lines added and removed. None unless it is the contents of a text file that change."""
    old, new = _lines(change.old), _lines(change.new)
    if old is None or new is None or (change.old is None and change.new is None):
        return None
    if _is_too_long(old, new):
        kept = (Counter(old) & Counter(new)).total()
    else:
        kept = sum(block.size for block in SequenceMatcher(None, old, new).get_matching_blocks())
    return len(new) - kept, len(old) - kept


def size_text(contents: bytes | int | None) -> str:
    size = contents if isinstance(contents, int) else len(contents or b"")
    return f"{size:,} byte{'s' * (size != 1)}"


def summary(change: FileChange) -> str:
    """Such as `+3 -1`, `removed, -12` or `moved to b.txt`."""
    sides = [side for side in (change.old, change.new) if side is not None]
    if (counts := line_counts(change)) is None:
        amount = " -> ".join(map(size_text, sides))
    else:
        added, removed = f"+{counts[0]:,}", f"-{counts[1]:,}"
        amount = removed if change.new is None else added
        amount += f" {removed}" * (len(sides) == 2)
    return ", ".join(filter(None, (change.note, amount)))


def unified(change: FileChange) -> Iterator[str]:
    """The lines of the diff, without their newlines. Bytes that are not UTF-8 are escaped."""
    old, new = _lines(change.old), _lines(change.new)
    if change.old == change.new and not isinstance(change.old, int):
        return
    if old is None or new is None or _is_too_long(old, new):
        yield f"{change.path}: {summary(change)} (no text, or too large)"
        return
    sides = (("a", change.old), ("b", change.new))
    before, after = (
        "/dev/null" if contents is None else f"{side}/{change.path.lstrip('/')}"
        for side, contents in sides
    )
    yield from (f"--- {before}", f"+++ {after}")
    texts = ([line.decode(errors="backslashreplace") for line in lines] for lines in (old, new))
    for line in list(unified_diff(next(texts), next(texts), n=_CONTEXT))[2:]:
        yield line.removesuffix("\n")
        if not line.endswith(("\n", "\r")):
            yield "\\ No newline at end of file"
