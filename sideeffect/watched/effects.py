"""The effects of a real call, which are differences and acts and not the writes of a trace."""

from typing import Any, NamedTuple

from sideeffect.graph.location import NOWHERE, CallStack, Location
from sideeffect.graph.nodes import MISSING, Op, Write, const
from sideeffect.record.effects import Effect
from sideeffect.record.kinds import Kind
from sideeffect.record.paths import Path
from sideeffect.snapshot import Difference
from sideeffect.snapshot.outside import Act

_NOTHING = const(None)


class _Facts(NamedTuple):
    kind: Kind
    path: Path
    old: object
    new: object
    old_text: str
    new_text: str
    stack: CallStack
    cache_fill: bool = False


class NetEffect(Effect):
    """For a change that no store describes, `old` and `new` are copies of the contents."""

    __slots__ = ("_facts",)

    def __init__(self, facts: _Facts) -> None:
        self._facts = facts
        op = Op.__members__.get(facts.kind.name, Op.MUTATE)
        at = facts.stack[0] if facts.stack else NOWHERE
        # Reports group effects by their writes. The writes that undo one are made on demand.
        self._write = Write(op, (_NOTHING,), None, at, None, _NOTHING, id(self), facts.old)

    @property
    def kind(self) -> Kind:
        return self._facts.kind

    def _path(self) -> Path:
        return self._facts.path

    @property
    def new(self) -> Any:
        return self._facts.new

    @property
    def location(self) -> Location | None:
        return self._facts.stack[0] if self._facts.stack else None

    @property
    def stack(self) -> CallStack:
        return self._facts.stack

    @property
    def old_text(self) -> str:
        return self._facts.old_text

    @property
    def new_text(self) -> str:
        return self._facts.new_text

    @property
    def cache_fill(self) -> bool:
        return self._facts.cache_fill

    def __str__(self) -> str:
        return f"{self.target}: {f'{self.old_text} -> ' if self.old_text else ''}{self.new_text}"


def effect_of_difference(found: Difference) -> Effect:
    path, delta, texts = (
        found.place.path or ("globals()",),
        found.delta,
        (found.old_text, found.new_text),
    )
    return NetEffect(
        _Facts(found.kind, path, delta.old, delta.new, *texts, found.stack, found.cache_fill)
    )


def effect_of_act(act: Act) -> Effect:
    folder, slash, name = act.target.rpartition("/")
    path = (act.target,) if act.kind is Kind.START else (folder + slash, name)
    return NetEffect(_Facts(act.kind, path, MISSING, MISSING, "", act.text, act.stack))
