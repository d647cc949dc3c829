"""What a compiled function has done so far, for people to read."""

from collections.abc import Iterator
from os.path import basename

from sideeffect.compiler.dispatch import Compiled, Entry
from sideeffect.compiler.guard_text import texts_of
from sideeffect.compiler.segments import Exit, Segment
from sideeffect.graph.diagnostics import Diagnostic
from sideeffect.graph.location import Location

_MOST_GUARDS = 40


class Explanation(str):
    """Text that shows as itself at a prompt. `diagnostics` has the breaks and the limits hit."""

    diagnostics: tuple[Diagnostic, ...]

    def __repr__(self) -> str:
        return str(self)


def explain(compiled: Compiled) -> Explanation:
    parts = [_explain_one(each) for each in (compiled, *list(compiled.callees.values()))]
    text = Explanation("\n".join(parts))
    text.diagnostics = tuple(dict.fromkeys(each for part in parts for each in part.diagnostics))
    return text


def _explain_one(compiled: Compiled) -> Explanation:
    stats = compiled.stats()
    counts = ", ".join(_count(number, name[:-1]) for name, number in stats._asdict().items())
    lines = [f"{compiled.function.__qualname__}: {counts}"]
    entries = [compiled.top, *list(compiled.stops.values())]
    for number, entry in enumerate(entries, 1):
        lines += _entry(number, entry)
    text = Explanation("\n".join(lines))
    found = [
        diagnostic
        for entry in entries
        for segment in entry.variants
        for diagnostic in (segment.reason, *segment.notes, entry.declined)
    ]
    text.diagnostics = tuple(dict.fromkeys(filter(None, found)))
    return text


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _at(location: Location) -> str:
    return f"{basename(location.file)}:{location.line}"


def _entry(number: int, entry: Entry) -> Iterator[str]:
    guards = [_guards(segment) for segment in entry.variants]
    for index, segment in enumerate(entry.variants):
        yield (
            f"segment {number}, trace {index + 1}, from {_at(segment.start)}: "
            f"{_count(len(segment.guards), 'guard')}, {_count(segment.computed, 'node')}, "
            f"{_count(segment.restored, 'write')}, then {_ENDINGS[segment.exit]}"
        )
        if segment.operations:
            yield f"  core: {_count(segment.operations, 'array operation')}"
        if segment.eager:
            yield f"  at the break: at least {_count(segment.eager, 'eager array operation')}"
        if index:
            yield f"  traced because {_cause(guards[:index], guards[index])}"
        for diagnostic in filter(None, (segment.reason, *segment.notes)):
            yield from _diagnostic("break" if diagnostic is segment.reason else "note", diagnostic)
        for text, location in guards[index][:_MOST_GUARDS]:
            yield f"  guard {text}  ({_at(location)})"
        if len(guards[index]) > _MOST_GUARDS:
            yield f"  and {_count(len(guards[index]) - _MOST_GUARDS, 'more guard')}"
    if entry.declined is not None:
        yield f"segment {number} stays native for other calls"
        if entry.eager:
            yield f"  in those: at least {_count(entry.eager, 'eager array operation')}"
        yield from _diagnostic("limit", entry.declined)


_ENDINGS = {Exit.RETURNS: "returns", Exit.RAISES: "raises", Exit.BREAKS: "CPython goes on"}


def _diagnostic(label: str, diagnostic: Diagnostic) -> Iterator[str]:
    yield f"  {label} at {_at(diagnostic.location)}: {diagnostic.code.name}: {diagnostic.message}"
    for location in diagnostic.stack[1:]:
        yield f"    called from {_at(location)}"


def _cause(earlier: list[list[tuple[str, Location]]], new: list[tuple[str, Location]]) -> str:
    """Traces agree until they decide differently, so the nearest one's next guard has failed."""

    def shared(old: list[tuple[str, Location]]) -> int:
        pairs = enumerate(zip(old, new, strict=False))
        return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))

    nearest = max(earlier, key=shared)
    index = shared(nearest)
    if index < len(nearest) and nearest[index] not in new:
        return f"`{nearest[index][0]}` failed at {_at(nearest[index][1])}"
    if index < len(new):
        return f"now `{new[index][0]}` at {_at(new[index][1])}"
    return "a value was missing, or something raised an exception"


def _guards(segment: Segment) -> list[tuple[str, Location]]:
    locations = (guard.location for guard in segment.guards)
    return list(zip(texts_of(segment.guards), locations, strict=True))
