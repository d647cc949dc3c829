"""The arguments of a call with `*` or `**`, kept apart as far as they can be told apart."""

from __future__ import annotations

from sideeffect.analysis.engine import containers
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.values import EVERY, ITEMS, NONE, New, Value, join, union


def row_of(f: Frame, value: Value) -> tuple[Value, ...] | None:
    """The items of a tuple by position, if those are known."""
    if len(value) != 1 or type(row := value[0]) is not New or row.length is None:
        return None
    return tuple([containers.stored(f, row, f"[{position}]") for position in range(row.length)])


class Spread:
    """The list that CPython builds for `f(first, *rest)`, while its positions are still known."""

    __slots__ = ("head", "is_open", "tail")

    def __init__(self, head: tuple[Value, ...]) -> None:
        self.head = head
        self.tail: Value = ()
        """What any item after the `head` may be."""
        self.is_open = False

    def extend(self, row: tuple[Value, ...] | None, items: Value) -> Spread:
        longer = Spread(self.head)
        if row is None or self.is_open:
            longer.tail, longer.is_open = join(self.tail, items), True
        else:
            longer.head += row
        return longer


def keywords(f: Frame, mappings: Value) -> tuple[tuple[tuple[str, Value], ...], Value]:
    """The keywords that `**` may pass, and what any others may be.

    The second is never empty, which tells a callee that each keyword may also be absent.
    """
    if len(mappings) != 1 or type(new := mappings[0]) is not New or f.program.is_nearsighted:
        return (), union([containers.items(f, atom) for atom in mappings])
    steps = [step for step in new.fields if step[:2] == "['" and step[2:-2].isidentifier()]
    named = tuple([(step[2:-2], containers.stored(f, new, step)) for step in steps])
    others = [held for step, held in new.fields.items() if step[0] == "[" and step not in steps]
    sources = [containers.items(f, source) for source in new.sources(ITEMS)]
    new.reads.add(ITEMS)
    return named, union([*others, *sources, new.fields.get(EVERY, ())]) or NONE
