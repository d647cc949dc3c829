"""A scan as SARIF 2.1.0, with what GitHub's code scanning needs to show it."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sideeffect.analysis.results import PossibleEffect, Suspect
from sideeffect.analysis.scan.baseline import Finding, key_of
from sideeffect.analysis.scan.formats import Failures, Filter, streamed
from sideeffect.analysis.scan.scanner import Scan
from sideeffect.analysis.scan.suspects import CHECKS
from sideeffect.analysis.scan.syntax import SourceFile
from sideeffect.analysis.scan.tree import Entry
from sideeffect.graph.location import Location

MAX_RESULTS = 5_000
"""GitHub shows no more than this of one run, and rejects a run of over 25,000."""
_FILES_KEPT = 64
_LEVELS = ("error", "warning", "note")
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})

Json = dict[str, object]


class _Rule(NamedTuple):
    level: str
    title: str
    advice: str


_RULES = {
    "not-pure": _Rule(
        "error",
        "A function that is marked pure may change something",
        "Remove the change or the mark. For a call that is unknown, annotate the object or give "
        "the callable a rule.",
    ),
    "new-effect": _Rule(
        "error",
        "A function has an effect or an unknown call that is not in the baseline",
        "If the change is meant, accept it with sideeffect scan --update-baseline.",
    ),
    "effect": _Rule(
        "note",
        "A function may change something that existed before the call",
        "Most such changes are meant. sideeffect scan --suspects lists those that look like bugs.",
    ),
    "unknown": _Rule(
        "note",
        "A function makes a call whose effects cannot be told",
        "Annotate the object whose method is called, or give the callable a rule.",
    ),
    **{code: _Rule("warning", check.title, check.advice) for code, check in CHECKS.items()},
}


def _message(text: str) -> Json:
    """In SARIF, square brackets make links and braces make placeholders."""
    return {"text": text.translate(_ESCAPES)}


def _uri(file: str) -> str:
    if os.path.isabs(file):
        return Path(file).as_uri()
    return quote(os.fsencode(file.replace(os.sep, "/")))


def _location(place: Location, text: str = "") -> Json:
    """`text` is the line. Our columns count bytes from 0, and SARIF's UTF-16 units from 1."""
    region = {"startLine": place.line}
    if place.column is not None and place.end_column is not None:
        data = text.encode(errors="replace")
        start, end = (
            len(data[:column].decode(errors="replace").encode("utf-16-le")) // 2 + 1
            for column in (place.column, place.end_column)
        )
        region |= {"startColumn": start, "endLine": place.line, "endColumn": end}
    where = {"region": region} if place.line > 0 else {}
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(place.file)}, **where}}


def _rule_of(entry: Entry, finding: Finding, fails: bool) -> str:
    if isinstance(finding, Suspect):
        return finding.code
    if fails:
        return "not-pure" if entry.marked_pure else "new-effect"
    return "effect" if isinstance(finding, PossibleEffect) else "unknown"


class _Results:
    def __init__(self) -> None:
        self._source: Callable[[str], SourceFile] = lru_cache(_FILES_KEPT)(SourceFile)
        self._namesakes: Counter[str] = Counter()

    def _frame(self, finding: Finding, depth: int) -> Json:
        place = finding.stack[depth]
        source = self._source(place.file)
        act = source.act_for(finding.effect if isinstance(finding, Suspect) else finding, depth)
        return _location(source.span(place, act), source.line(place.line))

    def _fingerprint(self, entry: Entry, finding: Finding, rule: str) -> str:
        """It has no line in it, so an alert stays the same one when code moves."""
        summary = entry.summary
        parts = [rule, _uri(summary.location.file), summary.qualname, key_of(finding)]
        text = "\n".join([*parts, getattr(finding, "call", "")])
        digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
        self._namesakes[digest] += 1
        return f"{digest}:{self._namesakes[digest]}"

    def result(self, entry: Entry, finding: Finding, rule: str) -> Json:
        name, home = entry.summary.qualname, entry.summary.location
        places = [self._frame(finding, depth) for depth in range(len(finding.stack))]
        frames = [
            {"location": {**place, "message": _message(at.function)}}
            for place, at in zip(places, finding.stack, strict=True)
        ]
        own, outermost = places[-1], finding.stack[-1].function
        if outermost != name and not outermost.startswith(name + "."):  # a decorator's wrapper
            source = self._source(home.file)
            own = _location(source.span(home, None), source.line(home.line))
        logical = [{"fullyQualifiedName": name, "kind": "function"}]
        flows = [{"threadFlows": [{"locations": frames[::-1]}]}]
        return {
            "ruleId": rule,
            "ruleIndex": list(_RULES).index(rule),
            "level": _RULES[rule].level,
            "message": _message(f"{name}: {finding.describe()}"),
            "locations": [{**own, "logicalLocations": logical}],
            "partialFingerprints": {
                "primaryLocationLineHash": self._fingerprint(entry, finding, rule)
            },
            "stacks": [{"frames": frames}],
            **({"codeFlows": flows} if len(frames) > 1 else {}),
        }


def _described(name: str, rule: _Rule) -> Json:
    return {
        "id": name,
        "name": name.title().replace("-", ""),
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": f"{rule.title}. {rule.advice}"},
        "help": {"text": rule.advice},
        "defaultConfiguration": {"level": rule.level},
    }


def as_sarif(scan: Scan, failures: Failures, only_failures: bool, shown: Filter) -> Iterator[str]:
    found = [
        (entry, finding, _rule_of(entry, finding, finding in failed))
        for entry, failed in zip(scan.entries, failures, strict=True)
        if only_failures or shown.admits(entry.summary)
        for finding in (failed if only_failures else shown.findings(entry.summary))
    ]
    notes = [
        {
            "level": "warning",
            "message": _message(f"skipped: {problem.reason}"),
            "locations": [_location(Location(problem.file, problem.line or 0))],
        }
        for problem in scan.problems
    ]
    if len(found) > MAX_RESULTS:
        # The gravest are kept and, among equals, those that lie nearest to their function.
        found.sort(key=lambda each: (_LEVELS.index(_RULES[each[2]].level), len(each[1].stack)))
        text = f"only {MAX_RESULTS:,} of {len(found):,} results are listed; JSON has them all"
        notes.append({"level": "warning", "message": _message(text)})
    rules = [_described(name, rule) for name, rule in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "sideeffect", "rules": rules}},
        "columnKind": "utf16CodeUnits",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [],
    }
    maker = _Results()
    results = (maker.result(*each) for each in found[:MAX_RESULTS])
    return streamed({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, "results", results)
