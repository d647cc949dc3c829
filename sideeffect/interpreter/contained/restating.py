"""Lists the writes inside an object such as a data frame as its users know them: `df['total']`.

That is for classes whose `Look` has a content that stands for some attributes. Such an object is
saved after each line of the user's that may have changed it, and once more when the dry run has
been undone. What differs between two copies is listed in place of the writes.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sideeffect.graph.installed import is_installed
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Node, Op, Site, Write
from sideeffect.graph.preview import mro_of
from sideeffect.interpreter.contained.caches import settle_caches
from sideeffect.interpreter.contained.changes import found_in
from sideeffect.interpreter.contained.parts import Layouts
from sideeffect.interpreter.memory import DONE, QUIET
from sideeffect.record.caches import declared_caches
from sideeffect.record.effects import is_effect
from sideeffect.record.found import Found
from sideeffect.record.logs import DictLog
from sideeffect.rules.looks import Look
from sideeffect.rules.names import is_c_type
from sideeffect.snapshot.chunks import without_atoms
from sideeffect.snapshot.facets import Reading
from sideeffect.snapshot.objects import Contents

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_MOST_LOOKS = 100
"""Past this many comparisons, what the remaining lines change is listed at the last of them."""
_NAMED = (Op.INPUT, Op.GLOBAL, Op.CELL)


_Line = tuple[Location, Site]


class _Copy(NamedTuple):
    """An object after one of the user's lines. `saved` is empty if it could not be looked into."""

    saved: list[object]
    line: _Line
    last: Write
    """The line's last write."""


class _Subject(NamedTuple):
    node: Node
    space: dict[str, object]
    covered: list[str]
    facet: Contents
    copies: list[_Copy]
    hidden: list[Write]


class _Progress:
    def __init__(self) -> None:
        self.is_started = False
        self.writes_seen = 0
        self.pending: list[Write] = []
        """The effects that libraries have had since the last copies were made."""
        self.subjects: dict[int, _Subject] = {}
        self.looks = 0
        self.line: _Line | None = None
        """The user's line that last used the library, once that has had an effect."""


def _own_line(at: Location, site: Site) -> _Line:
    """The innermost of the calls that is the user's own, or else the outermost."""
    while site is not None and is_installed(at.file):
        at, site = site
    return at, site


def between_changes(m: "Machine", is_over: bool = False) -> None:
    """Save the objects that an earlier line of the user's has changed."""
    progress, writes = m.state(_Progress), m.record.writes
    if not progress.is_started:
        progress.is_started = True
        m.at_end(partial(between_changes, m, True))
        m.at_end(partial(settle_caches, m))
    if progress.writes_seen != len(writes):
        recent = filter(is_effect, writes[progress.writes_seen :])
        progress.pending += [w for w in recent if w.place and is_installed(w.location.file)]
        progress.writes_seen = len(writes)
    if progress.line is None:
        if not progress.pending:
            return
        progress.line = _own_line(progress.pending[-1].location, progress.pending[-1].site)
    line = _own_line(m.at, m.site)
    if is_over or (line[0][:2] != progress.line[0][:2] and progress.looks < _MOST_LOOKS):
        pending, progress.pending = progress.pending, []
        for subject in _subjects(m, progress) if pending else progress.subjects.values():
            _save(m, progress, subject, _inside(m, subject, pending) if pending else [])
    progress.line = line if any(each.copies for each in progress.subjects.values()) else None


def _save(m: "Machine", progress: _Progress, subject: _Subject, writes: list[Write]) -> None:
    """Once it has changed, it may hold new parts, and writes to those are no effects."""
    for write in writes:
        if _is_bookkeeping(m, write):
            write.traits |= QUIET
        else:
            subject.hidden.append(write)
    if subject.hidden and progress.line is not None:
        progress.looks += 1
        facet, value = subject.facet, subject.node.value
        then = Reading(subject.copies[-1].saved, [1]) if subject.copies else None
        now = facet.read([value]) if then is None else facet.reread([value], then)
        if now is not then:
            subject.copies.append(_Copy(now.flat, progress.line, _last_of(m, progress.line)))


def _last_of(m: "Machine", line: _Line) -> Write:
    writes = m.record.writes
    own = (w for w in reversed(writes) if _own_line(w.location, w.site)[0][:2] == line[0][:2])
    return next(own, writes[-1])


def _is_bookkeeping(m: "Machine", write: Write) -> bool:
    caches = declared_caches(m.registry, type(write.owner.value))
    return write.op is Op.SET_ATTR and write.detail in caches


def _look(m: "Machine", cls: type) -> Look | None:
    looks = (m.registry.look_of(base) for base in mro_of(cls) if not is_c_type(base))
    return next((look for look in looks if look and look.content and look.covers), None)


def _subjects(m: "Machine", progress: _Progress) -> Iterator[_Subject]:
    """The old objects with such a look whose attributes the call has read."""
    looks: dict[int, Look | None] = {}
    for log in list(m.record.logs.values()):
        if type(log) is DictLog and log.old and log.get_dict is not None:
            value = log.node.value
            if id(value) not in progress.subjects:
                if id(type(value)) not in looks:
                    looks[id(type(value))] = _look(m, type(value))
                if (look := looks[id(type(value))]) is None or look.content is None:
                    continue
                facet, covered = Contents(look.content), look.covers.split()
                progress.subjects[id(value)] = _Subject(
                    log.node, log.target, covered, facet, [], []
                )
            yield progress.subjects[id(value)]


def _inside(m: "Machine", subject: _Subject, writes: list[Write]) -> list[Write]:
    """Those of some writes that are to the covered attributes, or to the library's own objects
    behind them. The items of an array are the user's."""
    layouts, found = m.state(Layouts), set()
    pending: list[Any] = without_atoms([dict.get(subject.space, name) for name in subject.covered])
    while pending:
        value = pending.pop()
        if id(value) not in found and _look(m, type(value)) is None:
            found.add(id(value))
            layout = layouts.of(m, type(value))
            is_array = layout.state is not None and layout.state.root is not None
            pending += [layout.root(value)] if is_array else layout.parts(value)
    return [
        write
        for write in writes
        if abs(write.place) in found
        or (write.place == id(subject.space) and write.detail in subject.covered)
    ]


def restate(m: "Machine") -> dict[Write, list[Write]]:
    """After the undo: make the writes quiet, and give what to list after the last of each line."""
    if _Progress not in m.states:
        return {}
    subjects = [each for each in m.state(_Progress).subjects.values() if each.copies]
    if not subjects:
        return {}
    named = {id(node.value) for node in m.nodes if node.op in _NAMED}
    listed = [w for w in m.record.writes if is_effect(w) and is_installed(w.location.file)]
    restated: dict[Write, list[Write]] = {}
    for subject in subjects:
        value = subject.node.value
        states = [list(subject.facet.one(value)), *(copy.saved for copy in subject.copies)]
        if not all(states):
            continue
        for before, copy in zip(states, subject.copies, strict=False):
            for delta in subject.facet.compare(value, before, copy.saved):
                listing = _listing(subject.node, copy.line, found_in(delta))
                restated.setdefault(copy.last, []).append(listing)
        for write in (*subject.hidden, *_inside(m, subject, listed)):
            if abs(write.place) not in named:  # the user knows that object by a name of its own
                write.traits |= QUIET
    return restated


def _listing(owner: Node, line: _Line, found: Found) -> Write:
    write = Write(Op.MUTATE, (owner,), (), *line, owner, id(owner.value), traits=DONE)
    write.value = found
    return write
