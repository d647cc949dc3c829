"""From a function, or what its decorators made of it, to a `Summary`."""

from __future__ import annotations

from inspect import CO_VARARGS

from sideeffect.analysis.engine import calls, containers, function_calls
from sideeffect.analysis.engine.solver import Solver, own_parameters
from sideeffect.analysis.engine.state import Frame, Gap, Write
from sideeffect.analysis.results import PossibleEffect, Root, Summary, Unknown
from sideeffect.analysis.source.entities import Function
from sideeffect.analysis.source.values import ITEMS, Arguments, Place, Value
from sideeffect.graph.location import CallStack, Location
from sideeffect.record.kinds import Kind


def summarise(
    solver: Solver,
    function: Function,
    through: Value = (),
    fills_cache: bool = False,
    first: Value = (),
) -> Summary:
    """What a function may change.

    `through` is what a caller really calls, if not the function itself; `first` is its receiver.
    """
    if through or first:
        digest = solver.analyse(function, lambda f: _call(f, function, through, first))
    else:
        digest = solver.digest(function)
    location = function.location
    effects = [_effect(function, write, chain) for write, chain in digest.writes.items()]
    if fills_cache:
        target = ".".join([*function.code.co_varnames[:1], function.code.co_name])
        effects.append(
            PossibleEffect(Kind.SET_ATTR, target, location, (location,), "", True, "self")
        )
    gaps = digest.gaps if digest.gaps or effects else digest.guesses
    return Summary(function.name, location, _tidy(effects), _unknowns(gaps))


def _call(f: Frame, function: Function, through: Value, first: Value) -> Value:
    code = function.code
    values = own_parameters(f, function)
    if first and code.co_argcount:
        values[0] = first
    if not through:
        return function_calls.inline(f, function, values)
    count = code.co_argcount + code.co_kwonlyargcount
    named = zip(
        code.co_varnames[code.co_argcount : count], values[code.co_argcount :], strict=False
    )
    starred = [containers.items(f, value[0], ITEMS) for value in values[count:]]
    more = starred.pop(0) if code.co_flags & CO_VARARGS else ()
    given = Arguments(tuple(values[: code.co_argcount]), tuple(named), more, *starred)
    return calls.call(f, through, given)


def _stack(location: Location, chain: CallStack) -> CallStack:
    """The calls that lead to a finding, less comprehensions, which are calls only on 3.11."""
    frames = (location, *chain)
    if not chain:
        return frames
    kept = [
        frame
        for index, frame in enumerate(frames)
        if not (index and frames[index - 1].function.endswith("comp>"))
    ]
    return tuple(kept)


def _effect(function: Function, write: Write, chain: CallStack) -> PossibleEffect:
    kind, place, step = write.kind, write.place, write.step
    target = place.spell(function.module.place, step)
    if place.kind == "module" and not place.steps and step[:1] != ".":
        # Through `globals()`, or a module's `__dict__`.
        name = step[2:-2] if step[1:2] in ("'", '"') else "*"
        kind = Kind.DEL_GLOBAL if kind is Kind.DEL_ITEM else Kind.SET_GLOBAL
        target = place.spell(function.module.place, "." + name)
    stack = _stack(write.location, chain)
    root = _root(function, place.root)
    return PossibleEffect(kind, target, write.location, stack, write.method, write.cache_fill, root)


def _root(function: Function, root: Place) -> Root:
    if root.kind != "param":
        return "outside" if root.kind == "stream" else "global"
    is_method = function.owner and "builtins.staticmethod" not in function.decorators
    is_first = function.code.co_argcount and root.step == function.parameters[0]
    return "self" if is_first and (is_method or root.step == "self") else "argument"


def _tidy(effects: list[PossibleEffect]) -> tuple[PossibleEffect, ...]:
    """In the order of the function's own lines, without repeats."""
    if len(effects) < 2:
        return tuple(effects)
    distinct = {(e.kind, e.target, *e.location[:2], e.method): e for e in reversed(effects)}
    ordered = reversed(distinct.values())
    return tuple(sorted(ordered, key=lambda effect: effect.stack[-1].line))


def _unknowns(gaps: dict[Gap, CallStack]) -> tuple[Unknown, ...]:
    if not gaps:
        return ()
    found = {
        (gap.call, *gap.location[:2]): Unknown(
            gap.call, gap.reason, gap.location, _stack(gap.location, chain)
        )
        for gap, chain in gaps.items()
    }
    return tuple(sorted(found.values(), key=lambda unknown: unknown.stack[-1].line))
