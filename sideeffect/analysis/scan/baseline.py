"""The findings that a project has accepted, and which of a scan's findings fail it.

A baseline names no lines, so moving code about makes nothing new.
"""

import json
import os
import re
from collections.abc import Iterable

from sideeffect.analysis.results import PossibleEffect, Suspect, Unknown
from sideeffect.analysis.scan.copies import CHANGES_CONTAINER
from sideeffect.analysis.scan.settings import SettingsError, read_text
from sideeffect.analysis.scan.syntax import SourceFile, steps_of
from sideeffect.analysis.scan.tree import Entry
from sideeffect.record.kinds import Kind

VERSION = 1
ANALYSER = 2
"""It goes up with each release whose analyser sees more. The first release wrote no such number."""
_UNKNOWN = "unknown"

Finding = PossibleEffect | Unknown | Suspect


def key_of(finding: Finding) -> str:
    """What a finding is, with no word of where."""
    if isinstance(finding, Suspect):
        return f"suspect {finding.code} {finding.effect.target}"
    return _UNKNOWN if isinstance(finding, Unknown) else f"{finding.kind} {finding.target}"


def findings(entry: Entry) -> list[Finding]:
    return [*entry.summary.effects, *entry.summary.unknowns]


def _is_plain(finding: Finding) -> bool:
    """Whether the function's own line spells the effect out, so that any release lists it."""
    if not isinstance(finding, PossibleEffect) or len(finding.stack) > 1:
        return False
    if "(" in finding.target:  # It starts at the result of a call.
        return False
    text = SourceFile(finding.location.file).line(finding.location.line)
    if finding.kind is Kind.OUTPUT:
        return finding.method == "print" and "print(" in text
    if finding.kind is Kind.CALL:
        return finding.method in CHANGES_CONTAINER and f"{finding.target}.{finding.method}(" in text
    *path, last = steps_of(finding.target)
    written = re.escape("".join(path)) + (r"\[.*\]" if last[0] == "[" else re.escape(last))
    return bool(re.match(rf"\s*(del {written}\s*$|{written}\s*\S?=[^=])", text))


def _is_inherited_within(finding: Finding, accepted: Iterable[str]) -> bool:
    """Whether a callee changes what is in an attribute that the function is accepted to set."""
    if not isinstance(finding, PossibleEffect) or len(finding.stack) == 1:
        return False
    targets = (key.partition(" ")[2] for key in accepted if key.startswith(Kind.SET_ATTR))
    return any(re.match(rf"{re.escape(target)}($|[.\[])", finding.target) for target in targets)


class Baseline:
    """Accepted findings by file, relative to the baseline's folder, and function."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.files: dict[str, dict[str, list[str]]] = {}
        self._older: set[str] = set()
        """The files whose findings are those of the first release."""
        self._is_older = False

    @classmethod
    def load(cls, path: str) -> "Baseline":
        if not os.path.exists(path):
            raise SettingsError(f"there is no baseline {path}; make it with --update-baseline")
        try:
            data = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{path} is not valid JSON: {error}") from None
        version = data.get("version") if isinstance(data, dict) else None
        if version not in (None, VERSION):
            raise SettingsError(f"{path} has version {version!r}; this release reads {VERSION}")
        if (
            version is None
            or not _is_well_formed(data.get("files"))
            or not _are_texts(data.get("older", []))
        ):
            raise SettingsError(f"{path} is not a baseline that --update-baseline wrote")
        baseline = cls(path)
        baseline.files = data["files"]
        baseline._is_older = "analyser" not in data
        baseline._older = set(baseline.files if baseline._is_older else data.get("older", ()))
        return baseline

    def _name(self, file: str) -> str:
        folder = os.path.dirname(os.path.realpath(self.path))
        return os.path.relpath(os.path.realpath(file), folder).replace(os.sep, "/")

    def is_older(self, file: str) -> bool:
        """Whether the first release wrote what is said of this file."""
        return self._is_older or self._name(file) in self._older

    def _accepted(self, entry: Entry) -> list[str]:
        summary = entry.summary
        return self.files.get(self._name(summary.location.file), {}).get(summary.qualname, [])

    def new_suspects(self, entry: Entry) -> list[Suspect]:
        """The first release knew no suspects, so there the effect counts, and `unknown` for any."""
        accepted = self._accepted(entry)
        found = [each for each in entry.suspects if key_of(each) not in accepted]
        if found and self.is_older(entry.summary.location.file):
            return [s for s in found if {key_of(s.effect), _UNKNOWN}.isdisjoint(accepted)]
        return found

    def new_findings(self, entry: Entry) -> list[Finding]:
        summary, accepted, found = entry.summary, self._accepted(entry), findings(entry)
        if _UNKNOWN in accepted and self.is_older(summary.location.file):
            found = [each for each in found if key_of(each) not in accepted and _is_plain(each)]
        elif _UNKNOWN in accepted and summary.unknowns:
            # What it inherits is listed only in part, and is judged in the callee.
            found = [finding for finding in found if len(finding.stack) == 1]
        if self.is_older(summary.location.file):
            found = [each for each in found if not _is_inherited_within(each, accepted)]
        return [finding for finding in found if key_of(finding) not in accepted]

    def update(self, files: Iterable[str], entries: Iterable[Entry]) -> None:
        """Accept all that is in these files now, and keep what is said of others that exist."""
        folder = os.path.dirname(os.path.realpath(self.path))
        scanned = set(map(self._name, files))
        self.files = {
            name: functions
            for name, functions in self.files.items()
            if name not in scanned and os.path.exists(os.path.join(folder, name))
        }
        self._older, self._is_older = self._older.intersection(self.files), False
        for entry in entries:
            if keys := set(map(key_of, [*findings(entry), *entry.suspects])):
                functions = self.files.setdefault(self._name(entry.summary.location.file), {})
                name = entry.summary.qualname
                functions[name] = sorted(keys.union(functions.get(name, ())))

    def save(self) -> None:
        older = {"older": sorted(self._older)} if self._older else {}
        data = {"version": VERSION, "analyser": ANALYSER, "files": self.files, **older}
        text = json.dumps(data, indent=2, sort_keys=True)
        try:
            with open(self.path, "w", encoding="utf-8", newline="\n") as file:
                file.write(text + "\n")
        except OSError as error:
            raise SettingsError(f"cannot write {self.path}: {error.strerror}") from None


def _are_texts(keys: object) -> bool:
    return isinstance(keys, list) and all(isinstance(key, str) for key in keys)


def _is_well_formed(files: object) -> bool:
    return isinstance(files, dict) and all(
        isinstance(functions, dict) and all(map(_are_texts, functions.values()))
        for functions in files.values()
    )


def failures(entry: Entry, check: bool, baseline: Baseline | None) -> list[Finding]:
    """With a baseline, all that is new; else with `check`, all in a function marked pure."""
    if baseline is not None:
        return baseline.new_findings(entry)
    return findings(entry) if check and entry.marked_pure else []
