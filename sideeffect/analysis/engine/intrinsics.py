"""The rare operations that the lowering spells as `Intrinsic`: awaits, patterns and the like."""

from __future__ import annotations

from collections.abc import Callable

from sideeffect.analysis.engine import attributes, calls, containers
from sideeffect.analysis.engine.containers import RESULT, iterate, special, touch
from sideeffect.analysis.engine.state import Frame, Gap
from sideeffect.analysis.source.entities import Class
from sideeffect.analysis.source.values import (
    BOOL,
    INT,
    NONE,
    TEXT,
    Arguments,
    New,
    Value,
    join,
    union,
)
from sideeffect.graph.instructions import Intrinsic

_UNKNOWN_WAIT = "what it waits for is not known"


def _awaitable(f: Frame, value: Value, *_: Value) -> Value:
    for atom in value:
        if type(atom) is New and atom.form == "native" and not f.program.is_nearsighted:
            # A call that was judged by a rule or by its name: what it does is on record.
            f.put(atom, RESULT, join((atom,), containers.stored(f, atom)))
            f.guess(Gap("await (...)", _UNKNOWN_WAIT, f.location, False))
        elif type(atom) is not New or atom.form != "generator":
            f.unknown(f"await {f.spell(atom)}", _UNKNOWN_WAIT, atom)
    return value


def _anext(f: Frame, value: Value) -> Value:
    pending = f.new(form="generator")
    for atom in value:
        found, done = special(f, atom, "__anext__")
        for each in _awaitable(f, found if done else (atom,)):
            if type(each) is New:
                f.put(pending, RESULT, f.own(each, RESULT) if done else containers.stored(f, each))
    return (pending,)


def _aiter(f: Frame, value: Value) -> Value:
    results = [(atom, *special(f, atom, "__aiter__")) for atom in value]
    return union([found if done else (atom,) for atom, found, done in results])


def _pattern_shape(f: Frame) -> tuple[int, tuple[str, ...]]:
    """How many positional parts the current class pattern has, and the names of the others."""
    assert f.scope.code is not None
    routine = f.program.lower(f.scope.code)
    op = routine.instructions[f.index]
    assert isinstance(op, Intrinsic)
    count, names = routine.constants[op.args[2]], routine.constants[op.args[3]]
    assert isinstance(count, int) and isinstance(names, tuple)
    return count, names


def _match_class(f: Frame, subject: Value, classes: Value, count: Value, names: Value) -> Value:
    positional, keywords = _pattern_shape(f)
    for each in classes:
        special(f, each, "__instancecheck__", subject)
    anything = join(subject, attributes.follow(f, subject, ".**")) if positional else ()
    for cls in classes if positional else ():
        for name in cls.names() if type(cls) is Class and not cls.is_native else ():
            if name[0] != "_":  # Any of its properties may be in `__match_args__`.
                attributes.load(f, subject, name)
    parts = [attributes.load(f, subject, name) for name in keywords]
    return (f.build_tuple((*[anything] * positional, *parts)),)


def _match_keys(f: Frame, subject: Value, keys: Value) -> Value:
    hooked = tuple([atom for atom in subject if containers.hooks(f, atom, "get")])
    found = attributes.call_method(f, hooked, "get", Arguments((TEXT, NONE)))
    return (f.build(tuple, union([found, *[containers.items(f, atom) for atom in subject]])),)


def _text(f: Frame, value: Value) -> Value:
    touch(f, value, containers.PRINTING)
    return TEXT


def _length(f: Frame, value: Value) -> Value:
    touch(f, value, ("__len__",), deep=False)
    return INT


def _exit_with(f: Frame, method: Value, exception: Value) -> Value:
    return calls.call(f, method, Arguments((exception, exception, exception)))


INTRINSICS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(["match_mapping", "match_sequence", "match_exception"], lambda f, *_: BOOL),
    **dict.fromkeys(["convert_s", "convert_r", "convert_a"], _text),
    **dict.fromkeys(["split_group", "merge_groups"], lambda f, *_: (f.program.lost.old(),)),
    **dict.fromkeys(["yield_from_iter", "set_type_params"], lambda f, value, *_: value),
    "list_to_tuple": lambda f, value: (f.build(tuple, iterate(f, value)),),
    "end_async_for": lambda f, _: NONE,
    "len": _length,
    "match_keys": _match_keys,
    "match_class": _match_class,
    "exit_with": _exit_with,
    "awaitable": _awaitable,
    "aiter": _aiter,
    "anext": _anext,
}
