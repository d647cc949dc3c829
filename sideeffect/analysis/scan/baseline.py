"""The findings that a project has accepted, and which of a scan's findings fail it.

A baseline names no lines, so moving code about makes nothing new.
"""

import json
import os
from collections.abc import Iterable

from sideeffect.analysis.results import PossibleEffect, Unknown
from sideeffect.analysis.scan.settings import SettingsError, read_text
from sideeffect.analysis.scan.tree import Entry

VERSION = 1
_UNKNOWN = "unknown"

Finding = PossibleEffect | Unknown


def _key(finding: Finding) -> str:
    return _UNKNOWN if isinstance(finding, Unknown) else f"{finding.kind} {finding.target}"


def findings(entry: Entry) -> list[Finding]:
    return [*entry.summary.effects, *entry.summary.unknowns]


class Baseline:
    """Accepted findings by file, relative to the baseline's folder, and function."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.files: dict[str, dict[str, list[str]]] = {}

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
        if version is None or not _is_well_formed(data.get("files")):
            raise SettingsError(f"{path} is not a baseline that --update-baseline wrote")
        baseline = cls(path)
        baseline.files = data["files"]
        return baseline

    def _name(self, file: str) -> str:
        folder = os.path.dirname(os.path.realpath(self.path))
        return os.path.relpath(os.path.realpath(file), folder).replace(os.sep, "/")

    def new_findings(self, entry: Entry) -> list[Finding]:
        summary = entry.summary
        accepted = self.files.get(self._name(summary.location.file), {}).get(summary.qualname, [])
        found = findings(entry)
        if summary.unknowns and _UNKNOWN in accepted:
            # What it inherits is listed only in part, and is judged in the callee.
            found = [finding for finding in found if len(finding.stack) == 1]
        return [finding for finding in found if _key(finding) not in accepted]

    def update(self, files: Iterable[str], entries: Iterable[Entry]) -> None:
        """Accept all that is in these files now, and keep what is said of others that exist."""
        folder = os.path.dirname(os.path.realpath(self.path))
        scanned = set(map(self._name, files))
        self.files = {
            name: functions
            for name, functions in self.files.items()
            if name not in scanned and os.path.exists(os.path.join(folder, name))
        }
        for entry in entries:
            if keys := set(map(_key, findings(entry))):
                functions = self.files.setdefault(self._name(entry.summary.location.file), {})
                name = entry.summary.qualname
                functions[name] = sorted(keys.union(functions.get(name, ())))

    def save(self) -> None:
        text = json.dumps({"version": VERSION, "files": self.files}, indent=2, sort_keys=True)
        try:
            with open(self.path, "w", encoding="utf-8", newline="\n") as file:
                file.write(text + "\n")
        except OSError as error:
            raise SettingsError(f"cannot write {self.path}: {error.strerror}") from None


def _is_well_formed(files: object) -> bool:
    return isinstance(files, dict) and all(
        isinstance(functions, dict)
        and all(
            isinstance(keys, list) and all(isinstance(key, str) for key in keys)
            for keys in functions.values()
        )
        for functions in files.values()
    )


def failures(entry: Entry, check: bool, baseline: Baseline | None) -> list[Finding]:
    """With a baseline, all that is new; else with `check`, all in a function marked pure."""
    if baseline is not None:
        return baseline.new_findings(entry)
    return findings(entry) if check and entry.marked_pure else []
