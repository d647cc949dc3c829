"""A scan as text, JSON or SARIF."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from sideeffect.analysis.results import PossibleEffect
from sideeffect.analysis.scan.baseline import Finding, findings
from sideeffect.analysis.scan.scanner import Scan
from sideeffect.analysis.scan.tree import Entry
from sideeffect.graph.location import Location

Failures = Sequence[Sequence[Finding]]
"""For each entry of a scan, the findings that fail it."""

_RULES = {
    "not-pure": "A function that is marked pure may change something",
    "new-effect": "A function has an effect or an unknown call that is not in the baseline",
    "effect": "A function may change something that existed before the call",
    "unknown": "A function makes a call whose effects cannot be told",
}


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


def as_text(scan: Scan, failures: Failures, only_failures: bool) -> Iterator[tuple[str, str]]:
    """Lines, each with the verdict that it announces, if any."""
    for entry, failed in zip(scan.entries, failures, strict=True):
        summary = entry.summary
        if only_failures and not failed:
            continue
        broken = entry.marked_pure and summary.verdict != "pure"
        note = ", but marked pure" if broken else ", not in the baseline" if failed else ""
        yield (
            printable(f"{summary.location}: {summary.qualname}: {summary.verdict}{note}"),
            summary.verdict,
        )
        for finding in failed if only_failures else findings(entry):
            yield (
                printable(
                    f"    {_place(finding.location, summary.location)}: {finding.describe()}"
                ),
                "",
            )
            for callee, call in zip(finding.stack, finding.stack[1:], strict=False):
                yield (
                    printable(
                        f"        in {callee.function}, called at {_place(call, summary.location)}"
                    ),
                    "",
                )
    shares = ", ".join(f"{count:,} {verdict}" for verdict, count in totals(scan).items())
    line = f"{_count(len(scan.entries), 'function')} in {_count(len(scan.files), 'file')}: {shares}"
    if scan.problems:
        line += f"; {len(scan.problems):,} skipped"
    if only_failures:
        line += f"; {_count(sum(map(bool, failures)), 'failure')}"
    yield line, ""


def _place(location: Location, home: Location) -> str:
    return f"line {location.line}" if location.file == home.file else str(location)


def _finding_as_json(finding: Finding, failed: Sequence[Finding]) -> dict[str, object]:
    if isinstance(finding, PossibleEffect):
        own = {"kind": finding.kind, "target": finding.target}
        extra = {"method": finding.method or None, "cache_fill": finding.cache_fill}
    else:
        own, extra = {"call": finding.call, "reason": finding.reason}, {}
    stack = [{"file": at.file, "line": at.line, "function": at.function} for at in finding.stack]
    place = {"line": finding.location.line, "file": finding.location.file}
    return {**own, **place, **extra, "stack": stack, "fails": finding in failed}


def _streamed(document: dict[str, object], key: str, items: Iterable[object]) -> Iterator[str]:
    """The JSON of a document whose first empty list named `key` is filled with `items`."""
    encode = json.JSONEncoder(check_circular=False).encode
    head, opening, tail = encode(document).partition(f'"{key}": [')
    yield head + opening
    for position, item in enumerate(items):
        yield (", " if position else "") + encode(item)
    yield tail + "\n"


def as_json(scan: Scan, failures: Failures) -> Iterator[str]:
    functions = (
        {
            "file": summary.location.file,
            "qualname": summary.qualname,
            "line": summary.location.line,
            "verdict": summary.verdict,
            "marked_pure": marked,
            "effects": [_finding_as_json(effect, failed) for effect in summary.effects],
            "unknowns": [_finding_as_json(unknown, failed) for unknown in summary.unknowns],
        }
        for (summary, marked), failed in zip(scan.entries, failures, strict=True)
    )
    skipped = [problem._asdict() for problem in scan.problems]
    document = {"version": 1, "functions": [], "skipped": skipped, "totals": totals(scan)}
    return _streamed(document, "functions", functions)


def _sarif_location(file: str, line: int | None) -> dict[str, object]:
    is_absolute = os.path.isabs(file)
    uri = Path(file).as_uri() if is_absolute else quote(os.fsencode(file.replace(os.sep, "/")))
    region = {"region": {"startLine": line}} if line and line > 0 else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def _sarif_message(text: str) -> dict[str, str]:
    """In SARIF, square brackets make links and braces make placeholders."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _sarif_result(entry: Entry, finding: Finding, fails: bool) -> dict[str, object]:
    rule = "effect" if isinstance(finding, PossibleEffect) else "unknown"
    if fails:
        rule = "not-pure" if entry.marked_pure else "new-effect"
    name = entry.summary.qualname
    frames = [
        {"location": {**_sarif_location(at.file, at.line), "message": _sarif_message(at.function)}}
        for at in finding.stack
    ]
    own = finding.stack[-1]
    if own.function != name and not own.function.startswith(name + "."):
        own = entry.summary.location
    logical = [{"fullyQualifiedName": name, "kind": "function"}]
    return {
        "ruleId": rule,
        "ruleIndex": list(_RULES).index(rule),
        "level": "error" if fails else "note",
        "message": _sarif_message(f"{name}: {finding.describe()}"),
        "locations": [{**_sarif_location(own.file, own.line), "logicalLocations": logical}],
        "stacks": [{"frames": frames}],
    }


def as_sarif(scan: Scan, failures: Failures, only_failures: bool) -> Iterator[str]:
    results = (
        _sarif_result(entry, finding, finding in failed)
        for entry, failed in zip(scan.entries, failures, strict=True)
        for finding in (failed if only_failures else findings(entry))
    )
    notes = [
        {
            "level": "warning",
            "message": _sarif_message(f"skipped: {problem.reason}"),
            "locations": [_sarif_location(problem.file, problem.line)],
        }
        for problem in scan.problems
    ]
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "sideeffect", "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return _streamed({"$schema": schema, "version": "2.1.0", "runs": [run]}, "results", results)
