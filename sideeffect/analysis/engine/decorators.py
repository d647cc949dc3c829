"""What a decorator that is written in Python makes of a function or class."""

from __future__ import annotations

from sideeffect.analysis.engine import calls, flow
from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import Class, Function, Scope
from sideeffect.analysis.source.values import (
    NONE,
    SCALAR,
    Arguments,
    Atom,
    Bound,
    Hint,
    New,
    Place,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind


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
    classes = {atom.place: atom for atom in steps[-1].get(0) if type(atom) is Class}
    patches = [write for write in digest.writes if write.place in classes]
    is_plain = all(each.kind is Kind.SET_ATTR and each.step[1:].isidentifier() for each in patches)
    if digest.gaps or (patches and (scope.program.is_nearsighted or not is_plain)):
        return ()
    for write in patches:
        shadow = digest.shadows.get(write.place)
        held = (shadow.fields.get(write.step) if shadow else None) or SCALAR
        _patch(
            classes[write.place], write.step[1:], _frozen(held, write.place.child(write.step), {})
        )
    result = digest.result
    if not (set(result).isdisjoint(classes.values()) or scope.program.is_nearsighted):
        result = tuple([atom for atom in result if not _is_for_options(atom)])
    return _frozen(result, place, {})


def _is_for_options(atom: Atom) -> bool:
    """Whether a class decorator would return this only when it is given options and no class."""
    return atom in NONE or (type(atom) is New and atom.form in ("closure", "partial"))


def _patch(cls: Class, name: str, value: Value) -> None:
    cls.patched[name] = join(cls.patched.get(name, ()), value)
    vars(cls)["own_names"] = cls.own_names | {name}
    for relative in (*cls.family, *cls.mro):
        relative.forget_family()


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
