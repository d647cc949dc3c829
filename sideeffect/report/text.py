"""Reports for a terminal. A line is made of spans, each a text and the name of its role."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sideeffect.graph import messages
from sideeffect.graph.contrast import bare, from_difference
from sideeffect.graph.preview import cut, printable
from sideeffect.record.effects import Effect, file_change_of
from sideeffect.report.rows import Row, rows_of
from sideeffect.report.summary import Summary, counted, short_file
from sideeffect.view import CaptureView, View, Viewable, view_of

Line = list[tuple[str, str]]

WIDTH = 120
_HEADINGS = ("#", "line", "kind", "target")
_NARROWEST = 36
_MOST_IN_CELL = 60
_DIFF_ROLES = {"+": "new", "-": "del", "@": "faint", "\\": "faint"}
_ARROW = " -> "


def table(capture: Viewable[View], *, fold: bool = True, width: int = WIDTH) -> str:
    """What `print(capture)` shows. Values are cut so that a line takes about `width` columns."""
    return plain(table_lines(view_of(capture), fold, width))


def short_table(capture: Viewable[View]) -> str:
    """The table as the output of a cell: its first rows and its totals."""
    lines = table(capture).splitlines()
    if len(lines) > _MOST_IN_CELL + 1:
        lines[_MOST_IN_CELL:-1] = ["..."]
    return "\n".join(lines)


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


def table_lines(view: View, fold: bool, width: int) -> list[Line]:
    summary = Summary(view)
    at = summary.location
    place = printable(f" ({short_file(at.file)}:{at.line})") if at.line else ""
    role = "raised" if view.raised else ""
    head = [(summary.name, "title"), (place, "faint"), (f" {summary.outcome}", role)]
    body = grid(summary, list(enumerate(view.effects, 1)), fold, width)
    return [head, *body, [(summary.totals, "title")]]


def net_lines(view: CaptureView, fold: bool, width: int) -> list[Line]:
    net = view.net_effects
    title = f"Net change: {counted(len(net), 'effect')} of {len(view.effects):,}"
    return [[(title, "title")], *grid(Summary(view), list(enumerate(net, 1)), fold, width)]


def diff_lines(effects: Iterable[Effect]) -> list[Line]:
    """The unified diff of the files that some effects change, after an empty line."""
    lines: list[Line] = [[each] for effect in effects for each in diff_of(effect)]
    return [[], *lines] if lines else []


def diff_of(effect: Effect) -> list[tuple[str, str]]:
    """Each line of an effect's diff, with its role. Only a file's contents have one."""
    from sideeffect.record.diffs import unified

    change = file_change_of(effect)
    return [
        (visible(text), "title" if index < 2 else _DIFF_ROLES.get(text[0], ""))
        for index, text in enumerate(unified(change) if change else ())
    ]


def visible(line: str) -> str:
    """As `printable`, for a line of a file or of output, in which a tab is plain text."""
    return "\t".join(map(printable, line.split("\t")))


def pass_lines(view: CaptureView) -> list[Line]:
    steps = view.pipeline().steps
    cells = [("pass", "nodes removed", "writes removed")]
    cells += [(printable(s.name), f"{s.nodes_removed:,}", f"{s.writes_removed:,}") for s in steps]
    size = max(len(name) for name, _, _ in cells)
    return [
        [(f"{name:<{size}}  {nodes:>13}  {writes:>14}", "" if index else "title")]
        for index, (name, nodes, writes) in enumerate(cells)
    ]


def grid(
    summary: Summary,
    numbered: Sequence[tuple[int, Effect]],
    fold: bool = True,
    width: int = WIDTH,
) -> list[Line]:
    """Some effects, each with its number, under the headings."""
    rows = rows_of(summary, numbered, fold)
    if not rows:
        return []
    longest = max(_NARROWEST, width // 3)
    short = {row.target: _cut_middle(row.target, longest) for row in rows}
    shared = Counter(short.values())  # two targets that would look alike are left whole
    short = {target: text if shared[text] == 1 else target for target, text in short.items()}
    cells = [_HEADINGS, *((*row[:3], short[row.target]) for row in rows)]
    sizes = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
    room = max(_NARROWEST, width - sum(sizes) - 2 * len(sizes))

    def padded(texts: Sequence[str], roles: Sequence[str]) -> Line:
        gaps = [" " * (size - _columns(text)) for text, size in zip(texts, sizes, strict=True)]
        spans = [gaps[0] + texts[0], *map("{}{}".format, texts[1:], gaps[1:])]
        return [(f"{span}  ", role) for span, role in zip(spans, roles, strict=True)]

    lines = [[*padded(_HEADINGS, ["faint"] * 4), ("old -> new", "faint")]]
    for row, texts in zip(rows, cells[1:], strict=True):
        kind = row.kind.partition("_")[0]
        lines.append(padded(texts, ("faint", "faint", kind, "target")) + _change(row, room))
    return lines


def _change(row: Row, room: int) -> Line:
    old, new = row.old, row.new
    note = f"  ({cut(row.note, room // 2)})" if row.note else ""
    room = max(room - len(note), _NARROWEST - 10)
    if not old:
        if len(new) > room and new.startswith(f"{row.target}."):
            new = new.removeprefix(row.target)
        return [(cut(new, room), "new"), (note, "faint")]
    room -= len(_ARROW)
    shorten: Callable[[str, int], str] = _cut_middle
    half = room // 2
    if len(old) + len(new) > room:
        old, new = bare(old), bare(new)
    if len(old) + len(new) > room and _cut_middle(old, half) == _cut_middle(new, half):
        (old, new), shorten = from_difference(old, new), cut
    old = shorten(old, max(half, room - len(new)))
    new = shorten(new, room - len(old))
    return [(old, "old"), (_ARROW, "faint"), (new, "new"), (note, "faint")]


def _cut_middle(text: str, size: int) -> str:
    """Two paths, or two states of a container, most often differ at their ends."""
    if len(text) <= size:
        return text
    start = (size - 3) // 2
    return f"{text[:start]}...{text[start + 3 - size :]}"


def _columns(text: str) -> int:
    return len(text) if text.isascii() else messages.width(text)
