"""What a function does, in terms of its parameters, kept for use at each of its calls."""

from __future__ import annotations

from collections.abc import Hashable

from sideeffect.analysis.engine.state import Gap, State, Write
from sideeffect.analysis.source.entities import Function
from sideeffect.analysis.source.values import Atom, Bound, New, Super, Value, shortened
from sideeffect.graph.location import CallStack

_MAX_OBJECTS = 30


def in_brief(result: Value) -> Value:
    """The part of a result that is followed once the verdict is `unknown`."""
    return tuple([atom for atom in result if type(atom) is not New][:4])


class Digest:
    """What a function does, in terms of its parameters."""

    __slots__ = (
        "first",
        "gaps",
        "guesses",
        "hopeless",
        "is_large",
        "is_pending",
        "objects",
        "only_calls_back",
        "open",
        "result",
        "shadows",
        "writes",
    )

    def __init__(self, function: Function | None, state: State | None, result: Value) -> None:
        self.only_calls_back = bool(state and state.callbacks and not state.gaps)
        if state and state.callbacks:
            state.gaps |= state.callbacks
            state.blocking |= state.called
        self.guesses: dict[Gap, CallStack] = state.guesses if state else {}
        self.result = in_brief(result) if state and state.gaps else result
        self.writes: dict[Write, CallStack] = state.writes if state else {}
        self.gaps: dict[Gap, CallStack] = state.gaps if state else {}
        self.open = tuple(state.blocking if state.gaps else state.open) if state else ()
        self.hopeless = bool(state and state.hopeless)
        self.shadows = state.shadows if state and not state.gaps else {}
        self.is_pending = state is None
        self.first = function.parameters[:1] if function else ()
        self.objects = _objects([self.result, tuple(self.shadows.values())])
        self.is_large = not self.gaps and len(self.objects) > _MAX_OBJECTS
        for new in state.objects.values() if state else ():
            new.retire(is_kept=new in self.objects)

    def signature(self) -> Hashable:
        """All that may matter to a caller's verdict."""
        if self.is_pending or self.hopeless:
            return self.hopeless
        if self.gaps:
            return frozenset(self.open), self.only_calls_back
        fields = [(o.origin, step, _names(v)) for o in self.objects for step, v in o.fields.items()]
        facts = frozenset([*self.writes, *self.open, *fields])
        return _names(self.result), facts, bool(self.guesses)

    def coarsen(self) -> None:
        """Cut long paths short, as each round of a recursion would add a step to them."""
        self.result = shortened(self.result)
        for new in self.objects:
            new.fields.update({step: shortened(held) for step, held in new.fields.items()})

    @property
    def is_pure(self) -> bool:
        return not (self.writes or self.gaps or self.guesses)

    @property
    def may_write(self) -> bool:
        return self.is_pending or not self.is_pure

    def keeps_to_itself(self, receiver: Atom) -> bool:
        """Whether, as a method, it changes nothing but what its receiver holds."""
        if type(receiver) is New and any(write.place.steps for write in self.writes):
            return False
        roots = {write.place.root for write in self.writes}
        return not self.gaps and all(r.kind == "param" and (r.step,) == self.first for r in roots)


def _name(atom: Atom | str) -> Hashable:
    """An atom in a form that is equal from one analysis of a function to the next."""
    if type(atom) is Bound or type(atom) is Super:
        return _name(atom[0]), _name(atom.receiver)
    return (atom.origin, atom.hidden) if type(atom) is New else atom


def _names(value: Value) -> frozenset[Hashable]:
    return frozenset(map(_name, value))


def _objects(values: list[Value]) -> dict[New, None]:
    found: dict[New, None] = {}
    while values:
        for atom in values.pop():
            if type(atom) is Bound or type(atom) is Super:
                values.append((atom.receiver,))
            elif type(atom) is New and atom not in found:
                found[atom] = None
                values += atom.fields.values()
    return found
