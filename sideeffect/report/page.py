"""One self-contained page: source, effects, value graph and restore bytecode side by side.

Each row has an `id` that starts with its pane's letter, and lists the rows that it is linked to in
`data-to`. page.js follows those links both ways.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from sideeffect.graph.diagnostics import CaptureError, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import MISSING, Node, Op, Write
from sideeffect.graph.preview import ATOM_IDS, cut, preview, printable, type_name
from sideeffect.graph.printer import listing
from sideeffect.record.effects import Effect, file_change_of, write_of
from sideeffect.report.listing import disassemble, origins, replayed
from sideeffect.report.rows import line_of, row_of
from sideeffect.report.sources import excerpts
from sideeffect.report.summary import Summary, counted, short_file
from sideeffect.report.text import diff_of, short_table
from sideeffect.report.whole import MOST_LINES, is_cut, raised_at, whole
from sideeffect.view import CaptureView, View, Viewable, WatchView, unfinished_body, view_of

MOST_EFFECTS = 20_000
MOST_IN_NOTEBOOK = 2_000
"""Fewer effects than on a page, because a notebook saves every output inside its file."""
_NODES_PER_EFFECT = 3
_MOST_UNSEEN = 200
_BLOCK = 100
"""Rows are laid out in blocks of this many, and only when they come into view."""
_LONGEST_LINE = 400
_OPENED_PER_EFFECT = 200
"""The characters of whole values that a page may hold, for each effect that it may show."""
_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RTL_PHRASE = re.compile(rf"[{_RTL}](?:[{_RTL}\d .,:!?_-]*[{_RTL}])?")


class _Pane(NamedTuple):
    name: str
    title: str
    note: str
    rows: list[str]


def to_html(subject: Viewable[View] | CaptureError) -> str:
    """A whole page, in ASCII, that loads nothing from anywhere."""
    return (
        _refusal(subject)
        if isinstance(subject, CaptureError)
        else _Page(view_of(subject), MOST_EFFECTS).html()
    )


def notebook(capture: Viewable[View]) -> str:
    """The page in a frame of its own, and the table for viewers that drop frames."""
    page = _Page(view_of(capture), MOST_IN_NOTEBOOK).html()
    lines = short_table(capture).splitlines()
    text = "\n".join(map(_text, lines))
    return (
        f'<iframe title="Effects" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:560px;border:1px solid #8886;border-radius:6px;resize:vertical">'
        f"</iframe><details><summary>As text</summary><pre>{text}</pre></details>"
    )


def _text(text: str) -> str:
    """Each Hebrew or Arabic phrase is set apart, or a browser would turn `old -> new` around."""
    markup = html.escape(printable(text))
    return markup if markup.isascii() else _RTL_PHRASE.sub(r"<bdi>\g<0></bdi>", markup)


def _span(role: str, text: str) -> str:
    return f'<span class="{role}">{_text(text)}</span>' if text else ""


def _row(name: str, content: str, to: Iterable[str] = (), role: str = "", more: str = "") -> str:
    links = " ".join(dict.fromkeys(filter(None, to)))
    more += f' data-to="{links}"' if links else ""
    return f'<div id="{name}" class="{f"row {role}".strip()}" tabindex="0"{more}>{content}</div>'


def _remark(text: str, role: str = "remark") -> str:
    return f'<div class="{role}">{_text(text)}</div>'


def _left_out(total: int, shown: int, noun: str) -> list[str]:
    return [_remark(f"{counted(total - shown, f'more {noun}')} not shown")] if total > shown else []


class _Source:
    """The source pane, and the name of the row for each place in it."""

    def __init__(self, places: Iterable[Location], home: str = "") -> None:
        self.home = home
        self.names: dict[tuple[str, int], str] = {}
        self.rows: list[str] = []
        for file, lines, ran in excerpts(places):
            self.rows.append(_remark(short_file(file), "file"))
            last = lines[0][0]
            for number, line in lines:
                self.rows += [_remark("\N{VERTICAL ELLIPSIS}", "gap")] * (number > last + 1)
                self._add(file, number, line, number in ran)
                last = number

    def _add(self, file: str, number: int, line: str, ran: bool) -> None:
        content = _span("n", str(number)) + _text(cut(line.expandtabs(4), _LONGEST_LINE))
        if ran:
            name = self.names[file, number] = f"s{len(self.names)}"
            self.rows.append(_row(name, content, role="home" if file == self.home else ""))
        else:
            self.rows.append(f'<div class="idle">{content}</div>')

    def at(self, place: Location) -> str:
        return self.names.get((place.file, place.line), "")

    def pane(self) -> _Pane:
        return _Pane("source", "Source", "", self.rows)


class _Page:
    def __init__(self, view: View, most: int) -> None:
        self.view = view
        self.summary = Summary(view)
        self.effects = view.effects[:most]
        writes = list(map(write_of, self.effects))
        graph = view.graph if isinstance(view, CaptureView) else None
        self.nodes = [] if graph is None else _nearest(graph, writes, most * _NODES_PER_EFFECT)
        self.names = {node: f"g{index}" for index, node in enumerate(self.nodes)}
        stacks = (call for effect in self.effects for call in reversed(effect.stack))
        self.raised_at = raised_at(view.value) if view.raised else ()
        places = [self.summary.location, *stacks, *reversed(self.raised_at)]
        places += (node.location for node in self.nodes)
        self.source = _Source(places, self.summary.location.file)
        self.room = most * _OPENED_PER_EFFECT

    def html(self) -> str:
        summary = self.summary
        role = "outcome raised" if self.view.raised else "outcome"
        head = _span(role, summary.outcome)
        if self.raised_at:
            head += f'<a href="#e-raised">{_text(self._line_raised())}</a>'
        head += _span("totals", summary.totals)
        ending = self._ending()  # first, so that its value is sure to have room
        panes = [self.source.pane(), self._effects(ending)]
        if isinstance(self.view, CaptureView):
            panes += [self._graph(self.view.graph), self._restore(self.view)]
        return _document(summary.name, head, panes)

    def _line_raised(self) -> str:
        return f"line {line_of(self.raised_at, self.summary.location.file)}"

    def _ending(self) -> list[str]:
        """A last row for where the call raised, or for a result that the header cuts."""
        view, text = self.view, self.summary.show(self.view.value)
        if not (view.raised or is_cut(text)):
            return []
        verb, kind = ("raised", "kind del") if view.raised else ("returned", "kind")
        line = line_of(self.raised_at, self.summary.location.file) if self.raised_at else ""
        title = _span("target", type_name(view.value)) + _span("line", line)
        opened = self._opened("message" if view.raised else "value", text, view.value)
        content = (
            f'<span class="n"></span>{_span(kind, verb)}<div class="what">{title}</div>'
            f"<p>{_text(text)}</p>{opened}"
        )
        return [_row(f"e-{verb}", content, map(self.source.at, self.raised_at), "ending")]

    def _opened(self, noun: str, text: str, value: object) -> str:
        """The whole of a value whose `text` is cut, to be opened by a click."""
        if value is MISSING or not is_cut(text):
            return ""
        if self.room <= 0:
            return _span("note full", f"the page has no room left for the whole {noun}")
        lines = "\n".join(map(_text, whole(value)))
        self.room -= len(lines)
        is_lasting = id(type(value)) in ATOM_IDS or noun == "message"
        label = f"whole {noun}" + ("" if is_lasting else ", as it is now")
        return f"<details><summary>{label}</summary><pre>{lines}</pre></details>"

    def _diff(self, effect: Effect) -> str:
        if self.room <= 0:
            return _span("note full", "the page has no room left for the diff")
        lines = diff_of(effect)
        shown = [
            (cut(text.expandtabs(4), _LONGEST_LINE), role) for text, role in lines[:MOST_LINES]
        ]
        if len(lines) > MOST_LINES:
            shown.append((f"({counted(len(lines) - MOST_LINES, 'more line')})", "note"))
        body = "\n".join(_span(role, text) for text, role in shown)
        self.room -= len(body)
        return body and f"<details open><summary>diff</summary><pre>{body}</pre></details>"

    def _values(self, effect: Effect) -> str:
        if file_change_of(effect):
            return self._diff(effect)
        return self._opened("old value", effect.old_text, effect.old) + self._opened(
            "new value", effect.new_text, effect.new
        )

    def _effects(self, ending: list[str]) -> _Pane:
        rows = []
        for index, effect in enumerate(self.effects):
            row = row_of(self.summary, index + 1, effect)
            kind = row.kind.partition("_")[0]
            old = _span("old", row.old) + " \N{RIGHTWARDS ARROW} " if row.old else ""
            change = old + _span("new", row.new) + _span("note", row.note)
            content = (
                f"{_span('n', row.number)}{_span(f'kind {kind}', row.kind)}"
                f'<div class="what">{_span("target", row.target)}{_span("line", row.line)}</div>'
                f"<p>{change}</p>{self._values(effect)}"
            )
            to = [self.names.get(write_of(effect), ""), *map(self.source.at, effect.stack)]
            rows.append(_row(f"e{index}", content, to))
        total = len(self.view.effects)
        rows += _left_out(total, len(rows), "effect")
        unseen = self.view.unseen if isinstance(self.view, WatchView) else ()
        rows += [_remark(f"Could not look into {each}") for each in unseen[:_MOST_UNSEEN]]
        rows += _left_out(len(unseen), _MOST_UNSEEN, "unseen object")
        rows += [_remark(f"Note that {text}.") for text in [unfinished_body(self.view)] if text]
        rows = rows or [_remark("The call changes nothing.")]
        return _Pane("effects", "Effects", f"{total:,}", rows + ending)

    def _graph(self, graph: Graph) -> _Pane:
        (_, head), *lines = listing(graph.name, self.nodes, graph.outputs, graph.raises)
        effects = set(map(write_of, self.effects))
        rows = [_remark(head, "idle head")]
        for node, text in lines:
            if node is None:
                rows.append(_remark(text, "idle"))
                continue
            inputs = (each for each in node.inputs if each.op is not Op.INPUT)
            uses = " ".join(self.names[each] for each in inputs if each in self.names)
            rows.append(
                _row(
                    self.names[node],
                    _text(cut(text, _LONGEST_LINE)) + _span("note", _value(node)),
                    [self.source.at(node.location)],
                    "effect" if node in effects else "",
                    f' data-uses="{uses}"' if uses else "",
                )
            )
        rows += _left_out(len(graph.nodes), len(self.nodes), "node")
        return _Pane("graph", "Value graph", counted(len(graph.nodes), "node"), rows)

    def _restore(self, view: CaptureView) -> _Pane:
        try:
            instructions = disassemble(view)
        except CaptureError as error:  # a pass has failed
            return _Pane(
                "restore", "Restore bytecode", "", [_remark(d.message) for d in error.diagnostics]
            )
        note = counted(len(replayed(view)), "step")
        groups: dict[int | None, list[str]] = {}
        for each in instructions:
            groups.setdefault(each.write, []).append(
                f"<p>{_span('op', each.name)}{_text(each.argument)}</p>"
            )
        shown = range(len(self.effects))
        if list(groups) == [None]:
            is_loop = bool(replayed(view))
            links = [f"e{index}" for index in shown if is_loop]
            rows = [_row("r0", "".join(groups[None]), links)]
            return _Pane("restore", "Restore bytecode", note, rows)
        rows = [
            _row(
                f"r{index}", "".join(groups.get(index, ())), (f"e{n}" for n in found if n in shown)
            )
            for index, found in enumerate(origins(view))
        ]
        start = next(i for i, each in enumerate(instructions) if each.write is not None)
        before, after = ("".join(part) for part in (groups[None][:start], groups[None][start:]))
        rows = [f'<div class="idle">{before}</div>', *rows, f'<div class="idle">{after}</div>']
        return _Pane("restore", "Restore bytecode", note, rows)


def _nearest(graph: Graph, writes: Sequence[Node], most: int) -> list[Node]:
    """Of a graph that is too large to show, the writes and what they most directly come from."""
    if len(graph.nodes) <= most:
        return graph.nodes
    pending = [*graph.inputs, *graph.outputs, *writes]
    kept = set(pending)
    for node in pending:  # grows as it is read
        for each in node.inputs:
            if len(kept) < most and each.op is not Op.CONST and each not in kept:
                kept.add(each)
                pending.append(each)
    return [node for node in graph.nodes if node in kept]


def _value(node: Node) -> str:
    """A node's value, or its type: only an atom is sure to be as it was during the call."""
    if callable(node.value) or (isinstance(node, Write) and node.value is None):
        return ""
    is_atom = id(type(node.value)) in ATOM_IDS
    return cut(preview(node.value), 60) if is_atom else type_name(node.value)


def _refusal(error: CaptureError) -> str:
    source = _Source(call for each in error.diagnostics for call in reversed(each.stack))
    rows = [row for i, each in enumerate(error.diagnostics) for row in _diagnostic(i, each, source)]
    head = _span("outcome raised", "The call cannot be captured") + _span(
        "totals", "nothing was changed"
    )
    return _document("Refused", head, [source.pane(), _Pane("refusal", "Why", "", rows)])


def _diagnostic(index: int, diagnostic: Diagnostic, source: _Source) -> Iterator[str]:
    notes = [line for note in diagnostic.notes for line in note.splitlines()]
    hint = [f"What to try: {diagnostic.hint}"] if diagnostic.hint else []
    paragraphs = "".join(f"<p>{_text(text)}</p>" for text in (diagnostic.message, *notes, *hint))
    yield _row(
        f"e{index}",
        _span("kind del", diagnostic.code.name) + paragraphs,
        map(source.at, diagnostic.stack),
    )
    for depth, call in enumerate(diagnostic.stack):
        place = f"{'called from' if depth else 'at'} {short_file(call.file)}:{call.line}"
        yield _row(
            f"e{index}-{depth}",
            _text(place) + _span("note", call.function),
            [source.at(call)],
            "call",
        )


def _section(pane: _Pane) -> str:
    blocks = [pane.rows[start : start + _BLOCK] for start in range(0, len(pane.rows), _BLOCK)]
    body = "\n".join(
        f'<div class="block" style="--rows:{len(block)}">{"".join(block)}</div>' for block in blocks
    )
    search = '<input type="search" placeholder="Filter" aria-label="Filter the effects">'
    return (
        f'<section id="{pane.name}" aria-label="{pane.title}"><header><h2>{pane.title}</h2>'
        f"{_span('count', pane.note)}{search if pane.name == 'effects' else ''}</header>"
        f'<div class="rows" tabindex="-1">{body}</div></section>'
    )


def _document(title: str, head: str, panes: Sequence[_Pane]) -> str:
    template, style, script = (
        Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".html", ".css", ".js")
    )
    page = Template(template).substitute(
        title=html.escape(printable(title)),
        head=head,
        count=len(panes),
        panes="\n".join(map(_section, panes)),
        style=style,
        script=script,
    )
    return page.encode("ascii", "xmlcharrefreplace").decode("ascii")
