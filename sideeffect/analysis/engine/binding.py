"""Matching the arguments of a call to a function's parameters and defaults."""

from __future__ import annotations

from inspect import CO_VARARGS, CO_VARKEYWORDS

from sideeffect.analysis.engine import containers
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import Function
from sideeffect.analysis.source.values import KEYS, TEXT, Arguments, New, Plain, Value, join, union

DEFAULTS, KWDEFAULTS = "<defaults>", "<kwdefaults>"
"""The fields in which a new function keeps its defaults."""


def bind_arguments(f: Frame, callee: Function | New, arguments: Arguments) -> list[Value]:
    """A value for each parameter, in the order of the frame's slots."""
    function = callee if isinstance(callee, Function) else callee.function
    assert function is not None
    code = function.code
    count = code.co_argcount
    if len(arguments.positional) == count == len(function.parameters):
        return list(arguments.positional)
    names = function.parameters[: definitions.named_count(code)]
    positional, named = arguments.positional, dict(arguments.named)
    bound = list(positional[:count])
    for position in range(len(bound), len(names)):
        name = names[position]
        if name in named and position >= code.co_posonlyargcount:
            is_sure = not arguments.more_named
            default = () if is_sure else _default(f, callee, function, name, position < count)
            spread = arguments.more if position < count and not is_sure else ()
            bound.append(union([named.pop(name), default, spread]))
        else:
            spread = join(arguments.more if position < count else (), arguments.more_named)
            bound.append(join(spread, _default(f, callee, function, name, position < count)))
    if code.co_flags & CO_VARARGS:
        extra = positional[count:]
        if arguments.more:
            bound.append((f.build(tuple, union([*extra, arguments.more]), (id(code), "args")),))
        else:
            bound.append((f.build_tuple(extra, id(code)),))
    if code.co_flags & CO_VARKEYWORDS:
        keywords = f.build(dict, arguments.more_named, (id(code), "kwargs"))
        f.put(keywords, KEYS, TEXT)
        for name, value in named.items():
            f.put(keywords, containers.step_for(name), value)
        bound.append((keywords,))
    return bound


def _default(
    f: Frame, callee: Function | New, function: Function, name: str, is_positional: bool
) -> Value:
    code = function.code
    if isinstance(callee, New):
        index = code.co_varnames.index(name) - code.co_argcount
        step = f"[{index}]" if is_positional else containers.step_for(name)
        holders = f.own(callee, DEFAULTS if is_positional else KWDEFAULTS)
        return union([containers.items(f, holder, step) for holder in holders])
    term = function.defaults.get(name)
    if term is None:
        return (f.program.lost.old(),) if function.has_unread_defaults else ()
    if term.kind in ("const", "live") and type(term.value) in (int, float, bool, str, type(None)):
        return (Plain(type(term.value)),)
    if is_positional:
        first = next(i for i, each in enumerate(code.co_varnames) if each in function.defaults)
        place = function.place.child(".__defaults__").child(
            f"[{code.co_varnames.index(name) - first}]"
        )
    else:
        place = function.place.child(".__kwdefaults__").child(containers.step_for(name))
    return f.program.resolve(term, function.parent or function, place) or (place.old(),)
