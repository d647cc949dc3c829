"""What the plugin has found, as plain data that can leave a worker and be written as JSON."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from sideeffect.graph.location import CallStack
from sideeffect.snapshot import Difference


class Line(TypedDict):
    """`file` starts at the root folder, if it is in there."""

    file: str
    line: int


class Leak(TypedDict):
    """An entry of the JSON, whose keys docs/pytest.md explains."""

    test: str
    fixture: str | None
    kind: str
    target: str
    old: str
    new: str
    cache_fill: bool
    location: Line | None
    stack: list[Line]
    restored: bool | None


@dataclass
class Findings:
    """`verdict` says in sentences what `--sideeffect-why` came to, with or without a `why`."""

    leaks: list[Leak] = field(default_factory=list)
    why: Leak | None = None
    verdict: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    tests: int = 0

    def merge(self, other: "Findings") -> None:
        self.leaks += other.leaks
        self.why = self.why or other.why
        self.verdict = self.verdict or other.verdict
        self.unseen = sorted({*self.unseen, *other.unseen})
        self.faults += other.faults
        self.tests += other.tests


def leak_of(difference: Difference, test: str, fixture: str | None, root: Path) -> Leak:
    leak = Leak(
        test=test,
        fixture=fixture,
        kind=difference.kind.value,
        target=difference.target,
        old=difference.old_text,
        new=difference.new_text,
        cache_fill=difference.cache_fill,
        location=None,
        stack=[],
        restored=None,
    )
    locate(leak, difference.stack, root)
    return leak


def locate(leak: Leak, stack: CallStack, root: Path) -> None:
    """Give a leak its lines, if there are any."""
    if stack:
        leak["stack"] = [Line(file=_from(root, each.file), line=each.line) for each in stack]
        leak["location"] = leak["stack"][0]


def _from(root: Path, file: str) -> str:
    path = Path(file)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else file
