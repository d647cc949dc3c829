"""The rows of the table: one for each effect, or one for all the similar effects of a loop."""

import os
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from sideeffect.graph.location import NOWHERE, CallStack
from sideeffect.graph.preview import printable
from sideeffect.record.effects import Effect, file_change_of, path_of, write_of
from sideeffect.record.kinds import Kind
from sideeffect.record.namesakes import Path, unnumbered
from sideeffect.report.summary import Summary, counted, some_of

_FEWEST = 4
"""The fewest similar effects that fold into one row."""
_REACH = 32
"""Similar effects are of one loop if no more than this many others stand between them."""
_SAMPLES = 8
_CACHE_FILL = "cache_fill"


class Row(NamedTuple):
    """`old` is empty unless the row shows `old -> new`. `note` may be left out for want of room."""

    number: str
    line: str
    kind: str
    target: str
    old: str
    new: str
    note: str = ""


def line_of(stack: CallStack, home: str) -> str:
    """The line in the traced function's file, and the innermost place if that is elsewhere."""
    at = stack[0] if stack else NOWHERE
    if at.file == home and at.line:
        return str(at.line)
    folder, name = os.path.split(at.file)
    if name in ("__init__.py", os.path.basename(home)):
        name = os.path.join(os.path.basename(folder), name)
    there = printable(f"{name}:{at.line}") if at.line else "-"
    return next(
        (f"{call.line} > {there}" for call in stack if call.file == home and call.line),
        there,
    )


def row_of(summary: Summary, number: int, effect: Effect) -> Row:
    later = summary.later(effect)
    return Row(
        str(number),
        line_of(effect.stack, summary.location.file),
        _CACHE_FILL if effect.cache_fill else effect.kind,
        printable(effect.target),
        effect.old_text,
        printable(effect.new_text),
        f"later {later}" if later else "",
    )


def rows_of(summary: Summary, numbered: Sequence[tuple[int, Effect]], fold: bool) -> list[Row]:
    """The rows for some numbered effects, in the order of each row's first effect."""
    effects = [effect for _, effect in numbered]
    groups = sorted(_groups(effects)) if fold else [[index] for index in range(len(effects))]
    rows = []
    for group in groups:
        row = row_of(summary, *numbered[group[0]])
        if len(group) > 1:
            fold_up = _folded_fills if row.kind == _CACHE_FILL else _folded
            row = fold_up(row, [effects[index] for index in group])
            row = row._replace(number=f"{row.number}-{numbered[group[-1]][0]}")
        rows.append(row)
    return rows


def _likeness(effect: Effect) -> Hashable:
    """Equal for the effects of one instruction, reached from one place in the called function."""
    write = write_of(effect)
    callee = id(write.inputs[0].value) if effect.kind in (Kind.CALL, Kind.OUTPUT) else 0
    # A place with no column is a definition, which stands for a wrapper of ours.
    entry = next((call for call in reversed(effect.stack) if call.column is not None), None)
    path = unnumbered(path_of(effect)[:1])
    if write.location.column is None and not callee:
        # A whole line may make many changes, which are alike only if their paths are.
        names = (step for step in path_of(effect)[1:] if step.startswith("."))
        return effect.kind, write.location, entry, path, *names
    return effect.kind, write.location, entry, path, callee


def _groups(effects: Sequence[Effect]) -> Iterator[list[int]]:
    runs: list[list[int]] = []
    open_runs: dict[Hashable, list[int]] = {}
    fills = []
    for index, effect in enumerate(effects):
        if effect.cache_fill:
            fills.append(index)
            continue
        run = open_runs.get(likeness := _likeness(effect))
        if run is None or index - run[-1] > _REACH + 1:
            run = open_runs[likeness] = []
            runs.append(run)
        run.append(index)
    yield from [fills] * bool(fills)
    for run in runs:
        yield from [run] if len(run) >= _FEWEST else ([index] for index in run)


def _pattern(paths: set[Path]) -> str:
    """`rows[*].total` for `rows[0].total` and `rows[1].total`."""

    def merged(steps: tuple[str, ...]) -> str:
        if len(set(steps)) == 1:
            return steps[0]
        return "[*]" if all(step.startswith("[") for step in steps) else ".*"

    if len(set(map(len, paths))) == 1:
        return "".join(map(merged, zip(*paths, strict=True)))
    start = _shared_start(paths)
    end = _shared_start({path[len(start) :][::-1] for path in paths})
    return "".join((*start, ".*", *end[::-1]))


def _shared_start(paths: set[Path]) -> list[str]:
    alike = takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))
    return [steps[0] for steps in alike]


def _folded(first: Row, effects: list[Effect]) -> Row:
    if file_change_of(effects[0]):
        return _folded_files(first, effects)
    paths = {path_of(effect) for effect in effects}
    times = counted(len(effects), "time")
    if len(paths) == 1 and first.old:
        return first._replace(new=printable(effects[-1].new_text), note=times)
    if len(paths) == 1:
        count = times
    else:
        items = len({(write_of(effect).place, path_of(effect)) for effect in effects})
        count = counted(items, "item") + (f", {times}" if items < len(effects) else "")
    samples = ", ".join(map(_sample, effects[:_SAMPLES])) + ", ..." * (len(effects) > _SAMPLES)
    target = printable(_pattern(set(map(unnumbered, paths))))
    return first._replace(target=target, old="", new=printable(f"{count}: {samples}"), note="")


def _folded_fills(first: Row, effects: list[Effect]) -> Row:
    """All the cache fills of a call, wherever they are."""
    targets = list(dict.fromkeys(effect.target for effect in effects))
    is_one_line = len({effect.stack[:1] for effect in effects}) == 1
    return first._replace(
        line=first.line if is_one_line else "-",
        target=counted(len(effects), "cache fill"),
        old="",
        new=some_of(targets, _SAMPLES),
        note="",
    )


def _folded_files(first: Row, effects: list[Effect]) -> Row:
    """All are in one folder."""
    samples = [f"{path_of(each)[-1]} ({each.new_text})" for each in effects[:_SAMPLES]]
    text = f"{len(effects):,} paths: {', '.join(samples)}{', ...' * (len(effects) > _SAMPLES)}"
    return first._replace(target=printable(f"{path_of(effects[0])[0]}*"), new=printable(text))


def _sample(effect: Effect) -> str:
    if effect.old_text:
        return f"{effect.old_text} -> {effect.new_text}"
    return effect.new_text.removeprefix(f"{effect.target}.")
