"""Static models of the helpers that make functions of functions."""

from __future__ import annotations

from sideeffect.analysis.engine import calls, containers, native_calls
from sideeffect.analysis.engine.containers import touch
from sideeffect.analysis.engine.state import Frame, Model
from sideeffect.analysis.source.entities import Native
from sideeffect.analysis.source.values import Arguments, Bound, New, Value
from sideeffect.record.kinds import Kind


def _partial(f: Frame, native: Native, arguments: Arguments) -> Value:
    is_unpacked = arguments.more or arguments.more_named
    if is_unpacked and (f.program.is_nearsighted or not arguments.positional):
        return f.unknown("partial()", "its arguments are unpacked")
    new: New = f.new(form="partial", tag=len(arguments.positional))
    new.length = len(arguments.positional) - 1
    f.put(new, calls.CALLEE, arguments.get(0))
    f.put(new, calls.MORE, arguments.more)
    f.put(new, calls.MORE_NAMED, arguments.more_named)
    for position, value in enumerate(arguments.positional[1:]):
        f.put(new, f"[{position}]", value)
    for name, value in arguments.named:
        f.put(new, "." + name, value)
    return (new,)


def _cmp_to_key(f: Frame, native: Native, arguments: Arguments) -> Value:
    key = Native("functools.KeyWrapper", None)
    return tuple([Bound(key, compare) for compare in arguments.get(0, "mycmp")])


def _compare_by_key(f: Frame, native: Native, arguments: Arguments) -> Value:
    """The comparisons count as part of making the keys."""
    items = arguments.get(1, "obj")
    touch(f, calls.call(f, arguments.get(0), Arguments((items, items))), containers.COMPARING)
    return native_calls.holder(f, items)


def _wraps(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (Native("functools.update_wrapper", None),)


def _cache(f: Frame, native: Native, arguments: Arguments) -> Value:
    """Given a function, it is that function. Given options, it is the decorator."""
    given = arguments.get(0)
    functions = tuple([atom for atom in given if not containers.is_scalar(atom)])
    return functions if functions and functions == given else (*functions, native)


def _update_wrapper(f: Frame, native: Native, arguments: Arguments) -> Value:
    for wrapper in arguments.get(0, "wrapper"):
        f.write(wrapper, Kind.SET_ATTR, ".__wrapped__")
    return arguments.get(0, "wrapper")


def _cast(f: Frame, native: Native, arguments: Arguments) -> Value:
    return arguments.get(1, "val")


MODELS: dict[str, dict[str, Model]] = {
    "functools": {
        "partial": _partial,
        "KeyWrapper": _compare_by_key,
        "wraps": _wraps,
        "cache lru_cache": _cache,
        "update_wrapper": _update_wrapper,
    },
    "_functools": {"cmp_to_key": _cmp_to_key},
    "typing": {"cast": _cast},
}
