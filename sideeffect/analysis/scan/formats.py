"""A scan as text or JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sideeffect.analysis.results import PossibleEffect, Summary, Suspect, Unknown, headline
from sideeffect.analysis.scan.baseline import Finding
from sideeffect.analysis.scan.scanner import Scan
from sideeffect.analysis.scan.tree import Entry
from sideeffect.graph.location import Location

Failures = Sequence[Sequence[Finding]]
"""For each entry of a scan, the findings that fail it."""
Line = tuple[str, str]
"""A line of text, and the verdict whose colour it has, if any."""

_MAX_SOURCE = 160
"""The most characters that are shown of a line."""


class Filter(NamedTuple):
    """What a listing shows. A field that is empty admits all."""

    verdicts: Sequence[str] = ()
    roots: Sequence[str] = ()

    def admits(self, summary: Summary) -> bool:
        if self.verdicts and summary.verdict not in self.verdicts:
            return False
        return not self.roots or bool(self.effects(summary))

    def effects(self, summary: Summary) -> list[PossibleEffect]:
        return [each for each in summary.effects if not self.roots or each.root in self.roots]

    def findings(self, summary: Summary) -> list[Finding]:
        return [*self.effects(summary), *(() if self.roots else summary.unknowns)]


def printable(text: str) -> str:
    """File names and keys are the user's, and must not steer a terminal."""
    return (
        "".join([c if c.isprintable() else ascii(c)[1:-1] for c in text])
        if not text.isprintable()
        else text
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def totals(scan: Scan) -> dict[str, int]:
    counts = Counter(entry.summary.verdict for entry in scan.entries)
    return {verdict: counts[verdict] for verdict in ("pure", "effects", "unknown")}


def as_text(scan: Scan, failures: Failures, only_failures: bool, shown: Filter) -> Iterator[Line]:
    count = 0
    for entry, failed in zip(scan.entries, failures, strict=True):
        summary = entry.summary
        if not (failed if only_failures else shown.admits(summary)):
            continue
        count += 1
        broken = entry.marked_pure and summary.verdict != "pure"
        note = ", but marked pure" if broken else ", not in the baseline" if failed else ""
        yield printable(f"{summary.location}: {headline(summary)}{note}"), summary.verdict
        for finding in failed if only_failures else shown.findings(summary):
            place = _place(finding.location, summary.location)
            yield printable(f"    {place}: {finding.describe()}"), ""
            yield from _calls(finding, summary.location)
    shares = ", ".join(f"{count:,} {verdict}" for verdict, count in totals(scan).items())
    if only_failures:
        yield _total(scan, shares, _count(count, "failure"))
    else:
        yield _total(scan, shares, f"{count:,} shown" if any(shown) else "")


def _calls(finding: Finding, home: Location) -> Iterator[Line]:
    for callee, call in zip(finding.stack, finding.stack[1:], strict=False):
        yield printable(f"        in {callee.function}, called at {_place(call, home)}"), ""


def _total(scan: Scan, first: str, last: str = "") -> Line:
    size = f"{_count(len(scan.entries), 'function')} in {_count(len(scan.files), 'file')}"
    skipped = f"{len(scan.problems):,} skipped" if scan.problems else ""
    return f"{size}: {'; '.join(filter(None, [first, skipped, last]))}", ""


def _suspects(scan: Scan, failures: Failures) -> list[tuple[Entry, Suspect]]:
    pairs = zip(scan.entries, failures, strict=True)
    return [(entry, s) for entry, failed in pairs for s in failed if isinstance(s, Suspect)]


def suspects_as_text(scan: Scan, failures: Failures) -> Iterator[Line]:
    """The suspects, after whatever else fails, as under `--check`."""
    others = [[each for each in failed if not isinstance(each, Suspect)] for failed in failures]
    yield from list(as_text(scan, others, True, Filter()))[:-1]
    found = _suspects(scan, failures)
    for _, suspect in found:
        yield printable(f"{suspect.location}: {suspect.code}: {suspect.message}"), "effects"
        is_long = len(suspect.source) > _MAX_SOURCE
        yield printable(f"    {suspect.source[:_MAX_SOURCE]}{'...' * is_long}"), ""
    count = sum(map(bool, others))
    yield _total(scan, _count(len(found), "suspect"), _count(count, "failure") if count else "")


def _place(location: Location, home: Location) -> str:
    return f"line {location.line}" if location.file == home.file else str(location)


def _finding_as_json(
    finding: PossibleEffect | Unknown, failed: Sequence[Finding]
) -> dict[str, object]:
    if isinstance(finding, PossibleEffect):
        own = {"kind": finding.kind, "target": finding.target}
        extra = {"method": finding.method or None, "cache_fill": finding.cache_fill}
    else:
        own, extra = {"call": finding.call, "reason": finding.reason}, {}
    stack = [{"file": at.file, "line": at.line, "function": at.function} for at in finding.stack]
    place = {"line": finding.location.line, "file": finding.location.file}
    return {**own, **place, **extra, "stack": stack, "fails": finding in failed}


def streamed(document: dict[str, object], key: str, items: Iterable[object]) -> Iterator[str]:
    """The JSON of a document whose first empty list named `key` is filled with `items`."""
    encode = json.JSONEncoder(check_circular=False).encode
    head, opening, tail = encode(document).partition(f'"{key}": [')
    yield head + opening
    for position, item in enumerate(items):
        yield (", " if position else "") + encode(item)
    yield tail + "\n"


def as_json(scan: Scan, failures: Failures, shown: Filter) -> Iterator[str]:
    functions = (
        {
            "file": summary.location.file,
            "qualname": summary.qualname,
            "line": summary.location.line,
            "verdict": summary.verdict,
            "marked_pure": marked,
            "effects": [_finding_as_json(effect, failed) for effect in shown.effects(summary)],
            "unknowns": [_finding_as_json(unknown, failed) for unknown in summary.unknowns],
        }
        for (summary, marked, _), failed in zip(scan.entries, failures, strict=True)
        if failed or shown.admits(summary)
    )
    skipped = [problem._asdict() for problem in scan.problems]
    document = {"version": 1, "functions": [], "skipped": skipped, "totals": totals(scan)}
    return streamed(document, "functions", functions)


def suspects_as_json(scan: Scan, failures: Failures) -> Iterator[str]:
    suspects = (
        {
            "code": suspect.code,
            "file": suspect.location.file,
            "line": suspect.location.line,
            "qualname": entry.summary.qualname,
            "message": suspect.message,
            "source": suspect.source,
            "effect": _finding_as_json(suspect.effect, [suspect.effect]),
        }
        for entry, suspect in _suspects(scan, failures)
    )
    skipped = [problem._asdict() for problem in scan.problems]
    return streamed({"version": 1, "suspects": [], "skipped": skipped}, "suspects", suspects)
