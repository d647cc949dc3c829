"""What every report says about a call as a whole, and about the places in it."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from gc import get_referents

from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Op, Trait
from sideeffect.graph.preview import preview, printable
from sideeffect.record.effects import Effect, write_of
from sideeffect.view import Stage, View, WatchView, unfinished_body

_MOST_PARTS = 64


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(targets: Sequence[str], most: int = 5) -> str:
    more = f" and {len(targets) - most:,} more" * (len(targets) > most)
    return printable(", ".join(targets[:most])) + more


def short_file(file: str) -> str:
    """A file's name from the nearest import root or the current folder on."""
    if not os.path.isabs(file):
        return file
    roots = {
        os.path.join(os.path.abspath(root), "") for root in (*sys.path, "") if type(root) is str
    }
    inside = [file.removeprefix(root) for root in roots if file.startswith(root)]
    return min(inside, key=len, default=os.path.basename(file))


class Summary:
    """A call in words: its outcome, its totals, and its values as it left them."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.name = printable(view.name)

    @cached_property
    def location(self) -> Location:
        """Where the function is, or else the first Python code that the call got to."""
        places = (self.view.location, *(at for e in self.view.effects[:1] for at in e.stack[-1:]))
        return next((place for place in places if place.line), places[0])

    @cached_property
    def _written(self) -> dict[int, int]:
        """For each object, the position of the last write to it."""
        return {
            key: index
            for index, write in enumerate(self.view.writes)
            for key in (id(write.owner.value), abs(write.place))
        }

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(write): index for index, write in enumerate(self.view.writes)}

    def _alias(self, value: object) -> str | None:
        if id(value) in self._written and not self.view.is_new(value):
            return self.view.paths.name(value) or "..."
        return None

    def show(self, value: object) -> str:
        """A value as the call left it. An old object that the call changed goes by its path."""
        return preview(value, alias=self._alias)

    def later(self, effect: Effect) -> str:
        """What the call went on to make of a new object that an effect stores, if anything."""
        write = write_of(effect)
        value = write.inputs[-1].value
        if not self.view.is_new(value) or write.op is Op.OUTPUT or self.view.stage != "fresh":
            return ""
        position = self._positions.get(id(write), sys.maxsize)
        parts = [value]
        for part in parts:  # grows as it is read
            if self._written.get(id(part), -1) > position:
                return self.show(value)
            if len(parts) < _MOST_PARTS:
                parts += filter(self.view.is_new, get_referents(part)[:_MOST_PARTS])
        return ""

    @property
    def outcome(self) -> str:
        if isinstance(self.view, WatchView) and self.view.is_block and not self.view.raised:
            return "ended"
        return f"{'raised' if self.view.raised else 'returned'} {self.show(self.view.value)}"

    @property
    def counts(self) -> dict[str, int]:
        effects = self.view.effects
        outputs = sum(write_of(effect).op is Op.OUTPUT for effect in effects)
        imports = sum(map(is_import, effects))
        return {"writes": len(effects) - outputs - imports, "outputs": outputs, "imports": imports}

    @property
    def totals(self) -> str:
        """How many effects there are, what has become of them, and what may be missing."""
        view = self.view
        is_real = isinstance(view, WatchView)
        parts = [self._real_totals() if is_real else self._dry_totals(), unfinished_body(view)]
        if isinstance(view, WatchView) and view.unseen:
            parts += [f"could not look into {some_of(view.unseen)}"]
        return "; ".join(filter(None, parts))

    def _real_totals(self) -> str:
        effects = self.view.effects
        fills = sum(effect.cache_fill for effect in effects)
        among = f", with {counted(fills, 'cache fill')}" * bool(fills)
        undone = ", undone in memory" * (self.view.stage == "undone")
        return f"{counted(len(effects), 'effect')}{among}{undone}" if effects else "no effects"

    def _dry_totals(self) -> str:
        writes, outputs, imports = self.counts.values()
        if not self.view.effects:
            return "no effects"
        stage = self.view.stage
        written, printed = _FATES[stage]
        parts = [
            f"{counted(number, noun)} {fate}"
            for number, noun, fate in (
                (writes, "write", written),
                (outputs, "output", printed),
                (imports, "import", "made for real"),
            )
            if number
        ]
        tail = ", no output deferred" if stage == "fresh" and not outputs else ""
        return f"{counted(len(self.view.effects), 'effect')}: {', '.join(parts)}{tail}"


_FATES: dict[Stage, tuple[str, str]] = {
    "fresh": ("taken back", "deferred"),
    "committed": ("committed", "written"),
    "undone": ("undone", "written"),
}


def is_import(effect: Effect) -> bool:
    write = write_of(effect)
    return write.op is Op.MUTATE and not write.place and bool(write.traits & Trait.DONE)
