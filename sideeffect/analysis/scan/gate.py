"""Running a scan, and telling which of its findings fail it."""

from collections.abc import Callable, Collection

from sideeffect.analysis.scan.baseline import Baseline, Finding, failures
from sideeffect.analysis.scan.formats import Failures, Filter
from sideeffect.analysis.scan.scanner import Manner, Scan

Run = Callable[[int | None, Manner], Scan]
"""Scans the files with so many processes."""


def judged(
    run: Run, jobs: int | None, manner: Manner, check: bool, baseline: Baseline | None
) -> tuple[Scan, list[list[Finding]]]:
    """The scan and, for each of its entries, the effects and unknowns that fail."""
    scan = run(jobs, manner)
    # How much is listed for an `unknown` function depends on the order of the work, which is only
    # fixed in one process. So that has the last word on a baseline.
    if baseline is not None and scan.jobs > 1:
        doubtful = (entry for entry in scan.entries if entry.summary.verdict == "unknown")
        if any(failures(entry, False, baseline) for entry in doubtful):
            scan = run(1, manner)
    failed = [failures(entry, check, baseline) for entry in scan.entries]
    if baseline is None:
        return scan, failed
    places = [entry.summary.location for entry in scan.entries]
    files = {at.file for at, found in zip(places, failed, strict=True) if found}
    if older := set(filter(baseline.is_older, files)):
        # What the first release could not have seen says nothing of a change to the code.
        again = run(1, Manner(is_nearsighted=True, only=older)).entries
        passed = {entry.summary.location for entry in again if not baseline.new_findings(entry)}
        failed = [[] if at in passed else found for at, found in zip(places, failed, strict=True)]
    return scan, failed


def with_suspects(
    scan: Scan, failed: Failures, baseline: Baseline | None, ignored: Collection[str], shown: Filter
) -> list[list[Finding]]:
    """The failures, and the suspects that are neither accepted nor left out."""
    return [
        [*found]
        + [
            suspect
            for suspect in (baseline.new_suspects(entry) if baseline else entry.suspects)
            if suspect.code not in ignored
            and (not shown.roots or suspect.effect.root in shown.roots)
            and (not shown.verdicts or entry.summary.verdict in shown.verdicts)
        ]
        for entry, found in zip(scan.entries, failed, strict=True)
    ]
