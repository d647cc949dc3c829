"""The texts that the plugin shows: the summary of a run, and the failure of a leaking test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from sideeffect.graph.preview import cut, printable
from sideeffect.plugin.findings import Findings, Leak, Line
from sideeffect.plugin.options import MARKER

_MOST_ENTRIES = 10
_MOST_APART = 3
"""More keys of one container than this are one entry, and so are more attributes of one object."""
_TEXT_WIDTH = 70
_LAST_KEY = re.compile(r"(.*?[^\]])\[.*\]", re.DOTALL)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def change_of(leak: Leak) -> str:
    old, new = (cut(text, _TEXT_WIDTH) for text in (leak["old"], leak["new"]))
    if old == new:
        old, new = leak["old"], leak["new"]
    return printable(f"{leak['target']}: {f'{old} -> ' if old else ''}{new}")


def _line(line: Line) -> str:
    return printable(f"{line['file']}:{line['line']}")


def _culprit(leak: Leak) -> str:
    fixture = f"the fixture {leak['fixture']} of " if leak["fixture"] else ""
    return printable(f"{fixture}{leak['test']}")


def _where(leak: Leak) -> str:
    return f", at {_line(leak['location'])}" if leak["location"] else ""


def failure_text(leaks: Sequence[Leak]) -> str:
    """What `--sideeffect=fail` shows for one test."""
    lines = ["State was left changed:"]
    for leak in leaks[:_MOST_ENTRIES]:
        by = f", by {_culprit(leak)}" if leak["fixture"] else ""
        lines.append(f"  {change_of(leak)}{by}{_where(leak)}")
    if len(leaks) > _MOST_ENTRIES:
        lines.append(f"  and {len(leaks) - _MOST_ENTRIES:,} more")
    lines.append(f"Put it back in the test or in a fixture, or mark the test with {MARKER}.")
    return "\n".join(lines)


def _family(target: str, culprits: Set[str]) -> tuple[str, Set[str]]:
    """What a target shares with those that may be one entry with it: a name, and maybe culprits.

    The keys of a container belong together, but for the environment's. The attributes of an
    object do if the same tests changed them.
    """
    if (found := _LAST_KEY.match(target)) and found[1] != "os.environ":
        return f"{found[1]}[*]", frozenset()
    holder, _, name = target.rpartition(".")
    return f"{holder}.*" if holder and name.isidentifier() else target, frozenset(culprits)


def _entries(leaks: Iterable[Leak], by_family: bool) -> list[tuple[str, list[Leak]]]:
    leaks = list(leaks)
    culprits = defaultdict[str, set[str]](set)
    for leak in leaks:
        culprits[leak["target"]].add(_culprit(leak))
    families = {target: _family(target, each) for target, each in culprits.items()}
    sizes = Counter(families.values())
    entries = defaultdict[tuple[str, Set[str]], list[Leak]](list)
    for leak in leaks:
        family = families[leak["target"]]
        is_one_of_many = by_family and sizes[family] > _MOST_APART
        entries[family if is_one_of_many else (leak["target"], frozenset())].append(leak)
    return [(name, alike) for (name, _), alike in entries.items()]


def _entry(name: str, leaks: Sequence[Leak], verbose: bool) -> Iterator[str]:
    first, targets = leaks[0], {leak["target"] for leak in leaks}
    notes = ["a cache fill"] * first["cache_fill"]
    notes += [f"and {len(targets) - 1:,} more in {printable(name)}"] * (len(targets) > 1)
    notes += ["NOT put back"] * any(leak["restored"] is False for leak in leaks)
    yield change_of(first) + (f"  ({'; '.join(notes)})" if notes else "")
    others = len(set(map(_culprit, leaks))) - 1
    more = f", and {counted(others, 'more test')}" if others and not verbose else ""
    yield f"    by {_culprit(first)}{_where(first)}{more}"
    for leak in leaks[1 : _MOST_ENTRIES if verbose else 1]:
        yield f"    by {_culprit(leak)}{_where(leak)}"
    if verbose and len(leaks) > _MOST_ENTRIES:
        yield f"    and {len(leaks) - _MOST_ENTRIES:,} more times"


def title(findings: Findings) -> str:
    loud = [leak for leak in findings.leaks if not leak["cache_fill"]]
    if not loud:
        return f"sideeffect: no leaks in {counted(findings.tests, 'test')}"
    leaking = len({leak["test"] for leak in loud})
    return f"sideeffect: {leaking:,} of {counted(findings.tests, 'test')} left state changed"


def leak_lines(findings: Findings, verbose: bool) -> Iterator[str]:
    """Unless `verbose`, they fit on one screen. What could not be put back comes first."""
    leaks = sorted(findings.leaks, key=lambda leak: leak["restored"] is not False)
    fills = [leak for leak in leaks if leak["cache_fill"]]
    entries = _entries((leak for leak in leaks if not leak["cache_fill"]), not verbose)
    shown = entries if verbose or len(entries) <= _MOST_ENTRIES else entries[: _MOST_ENTRIES - 1]
    for name, alike in shown:
        yield from _entry(name, alike, verbose)
    if len(shown) < len(entries):
        yield f"... and {counted(len(entries) - len(shown), 'more target')} (-v lists them)"
    caches = _entries(fills, by_family=True)
    if verbose:
        for name, alike in caches:
            yield from _entry(name, alike, verbose=False)
        yield from (f"not looked into: {printable(target)}" for target in findings.unseen)
    elif fills:
        tests = counted(len({leak["test"] for leak in fills}), "test")
        yield f"{tests} filled {counted(len(caches), 'cache')} (-v lists them)"
    moved = Counter(leak["restored"] for leak in leaks)
    if moved[True] or moved[False]:
        yield f"{counted(moved[True], 'change')} put back, and {moved[False]:,} that could not be"


def why_lines(findings: Findings) -> Iterator[str]:
    if (leak := findings.why) is not None:
        yield f"It fails after {_culprit(leak)}, which left"
        yield f"    {change_of(leak)}{'  (a cache fill)' * leak['cache_fill']}"
        for number, line in enumerate(leak["stack"]):
            yield f"    {'called from' if number else 'at'} {_line(line)}"
    yield from findings.verdict or ["It did not run."]
