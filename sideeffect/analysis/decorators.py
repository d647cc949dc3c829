"""What a decorator that is written in Python makes of a function or class."""

from __future__ import annotations

from typing import Any

from sideeffect.analysis import calls, flow, summaries
from sideeffect.analysis.entities import Class, Function, Scope
from sideeffect.analysis.state import Frame
from sideeffect.analysis.values import (
    Arguments,
    Atom,
    Bound,
    Fresh,
    Hint,
    Place,
    Plain,
    Value,
    union,
)


def decorate(scope: Scope, decorator: Value, steps: list[tuple[Any, ...]], place: Place) -> Value:
    """What decorators give, found by calling them; empty if that cannot be told.

    Each step has the keyword names, then the arguments, of a call of the last step's result.
    """

    def run(f: Frame) -> Value:
        value = decorator
        for f.index, (names, *values) in enumerate(steps):
            count = len(values) - len(names)
            named = tuple(zip(names, values[count:], strict=True))
            value = calls.call(f, value, Arguments(tuple(values[:count]), named))
        return value

    digest = summaries.analyse(scope, run, inlines_all=True)
    classes = [atom.place for atom in steps[-1][1] if type(atom) is Class]
    if digest.gaps or any(write.place in classes for write in digest.writes):
        return ()
    return _frozen(digest.result, place, {})


def _frozen(value: Value, place: Place, seen: dict[Fresh, Function]) -> Value:
    """What was made at import time is old by the time of a call."""
    result: list[Atom] = []
    for atom in value:
        if type(atom) is Fresh and atom.function is not None:
            result.append(seen.get(atom) or _frozen_closure(atom, atom.function, seen))
        elif type(atom) is Fresh:
            result.append(place.old(Hint("exact", atom.cls) if atom.cls else Hint("data")))
        elif type(atom) is Bound and type(atom.receiver) is Fresh:
            result.append(place.old(Hint("data")))
        else:
            result.append(place.old(Hint("data")) if type(atom) is Plain else atom)
    return tuple(dict.fromkeys(result))


def _frozen_closure(closure: Fresh, inner: Function, seen: dict[Fresh, Function]) -> Function:
    made = seen[closure] = Function(inner.program, inner.code, inner.module)
    made.wraps = made.has_unread_defaults = True
    for name in inner.code.co_freevars:
        cells = closure.fields.get(flow.cell_step(name), ())
        held = union([cell.fields.get(flow.CONTENTS, ()) for cell in cells if type(cell) is Fresh])
        made.closure[name] = _frozen(held, made.cells.child("." + name), seen)
    return made
