"""What a decorator that is written in Python makes of a function or class."""

from __future__ import annotations

from sideeffect.analysis.engine import calls, flow
from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import Class, Function, Scope
from sideeffect.analysis.source.values import (
    Arguments,
    Atom,
    Bound,
    Hint,
    New,
    Place,
    Plain,
    Value,
    union,
)


def decorate(
    solver: Solver, scope: Scope, decorator: Value, steps: list[Arguments], place: Place
) -> Value:
    """What decorators give, found by calling them; empty if that cannot be told.

    Each step holds the arguments of a call of the last step's result.
    """

    def run(f: Frame) -> Value:
        value = decorator
        for f.index, arguments in enumerate(steps):
            value = calls.call(f, value, arguments)
        return value

    digest = solver.analyse(scope, run, inlines_all=True)
    classes = [atom.place for atom in steps[-1].get(0) if type(atom) is Class]
    if digest.gaps or any(write.place in classes for write in digest.writes):
        return ()
    return _frozen(digest.result, place, {})


def _frozen(value: Value, place: Place, seen: dict[New, Function]) -> Value:
    """What was made at import time is old by the time of a call."""
    result: list[Atom] = []
    for atom in value:
        if type(atom) is New and atom.function is not None:
            result.append(seen.get(atom) or _frozen_closure(atom, atom.function, seen))
        elif type(atom) is New:
            result.append(place.old(Hint("exact", atom.cls) if atom.cls else Hint("data")))
        elif type(atom) is Bound and type(atom.receiver) is New:
            result.append(place.old(Hint("data")))
        else:
            result.append(place.old(Hint("data")) if type(atom) is Plain else atom)
    return tuple(dict.fromkeys(result))


def _frozen_closure(closure: New, inner: Function, seen: dict[New, Function]) -> Function:
    frozen = seen[closure] = Function(inner.program, inner.code, inner.module)
    frozen.wraps = frozen.has_unread_defaults = True
    for name in inner.code.co_freevars:
        cells = closure.fields.get(flow.cell_step(name), ())
        held = union([cell.fields.get(flow.CONTENTS, ()) for cell in cells if type(cell) is New])
        frozen.closure[name] = _frozen(held, frozen.cells.child("." + name), seen)
    return frozen
