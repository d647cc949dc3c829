"""Telling that a loop over an object of unknown class uses it up.

Such an object is taken for a container, unless its name is that of an iterator or a file, or the
function can have no other purpose than to exhaust it.
"""

from __future__ import annotations

import re

from sideeffect.analysis.engine.state import Frame, Write
from sideeffect.analysis.source.entities import SUSPENDS, Function
from sideeffect.analysis.source.values import NONE, Value, words
from sideeffect.graph import instructions as ins
from sideeffect.record.kinds import Kind

BY_NAME = "__iter__"
"""The method of a write that rests on a name. A caller judges by the name that it has."""
_STREAM = re.compile(
    r"(\w*_|\.\w*_|\.)?(it|iter|iterator|gen|generator|cursor|reader|stream|stdin|"
    r"f|fh|fp|(in|csv)?file|fileobj)"
)
_ONLY_ITERATE = words(
    "all any collections deque enumerate islice iter itertools list next range tuple zip"
)


def settle(f: Frame, function: Function | None, result: Value) -> None:
    """List the loops that use up what they go over, now that the whole function has been seen."""
    state = f.state
    is_idle = result == NONE and not (state.writes or state.gaps or state.callbacks)
    exhausts = function is not None and is_idle and _only_loops(function)
    for place, (location, chain) in state.looped.items():
        if place in state.indexed:
            continue
        if exhausts and not place.steps:
            state.writes.setdefault(Write(Kind.CALL, place, "", location, "__next__"), chain)
        elif _STREAM.fullmatch(place.step):
            state.writes.setdefault(Write(Kind.CALL, place, "", location, BY_NAME), chain)


def _only_loops(function: Function) -> bool:
    """Whether it has no way to check the items: it raises nothing, and calls nothing that may."""
    if function.code.co_flags & SUSPENDS:
        return False
    return not any(
        type(op) in (ins.Raise, ins.LoadCell, ins.MakeFunction)
        or (type(op) is ins.LoadGlobal and op.name not in _ONLY_ITERATE)
        for op in function.program.lower(function.code).instructions
    )
