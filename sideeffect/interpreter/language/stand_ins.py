"""Python that does what some C code does, and is traced in its place. It never runs natively.

The builtins that it uses are bound here, as the traced program may have rebound the real ones.
"""

from builtins import (  # noqa: UP029
    dict,
    getattr,
    id,
    isinstance,
    len,
    list,
    object,
    set,
    str,
    tuple,
    type,
)
from collections.abc import Awaitable
from typing import Any

_ABSENT = object()


def match_keys(subject: Any, keys: tuple[object, ...]) -> tuple[object, ...] | None:
    values = []
    seen: list[object] = []
    get = subject.get
    for key in keys:
        if key in seen:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        seen.append(key)
        value = get(key, _ABSENT)
        if value is _ABSENT:
            return None
        values.append(value)
    return (*values,)


def match_attributes(
    subject: object, cls: type, title: str, count: int, keywords: tuple[str, ...], itself: bool
) -> tuple[object, ...] | None:
    values = []
    positional: Any = ()
    if count:
        positional = getattr(cls, "__match_args__", _ABSENT)
        if positional is _ABSENT:
            positional = ()
            values += [subject] if itself else []
        elif type(positional) is not tuple:
            raise TypeError(
                f"{title}.__match_args__ must be a tuple (got {type(positional).__name__})"
            )
        allowed = len(positional) + len(values)
        if allowed < count:
            plural = "" if allowed == 1 else "s"
            raise TypeError(
                f"{title}() accepts {allowed} positional sub-pattern{plural} ({count} given)"
            )
    seen: list[str] = []
    for name in (*positional[:count], *keywords):
        if type(name) is not str:
            raise TypeError(f"__match_args__ elements must be strings (got {type(name).__name__})")
        if name in seen:
            raise TypeError(f"{title}() got multiple sub-patterns for attribute {name!r}")
        seen.append(name)
        value = getattr(subject, name, _ABSENT)
        if value is _ABSENT:
            return None
        values.append(value)
    return (*values,)


def split_group(error: Any, classes: Any, matches_whole: bool) -> tuple[object, object]:
    """What an `except*` clause leaves, and what it takes."""
    is_group = isinstance(error, BaseExceptionGroup)
    if matches_whole:
        return None, error if is_group else BaseExceptionGroup("", (error,))
    if not is_group:
        return error, None
    match, rest = error.split(classes)
    return rest, match


def _leaves(error: object, found: set[int]) -> None:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            _leaves(inner, found)
    else:
        found.add(id(error))


def merge_groups(original: Any, outcomes: list[Any]) -> Any:
    """What a `try` with `except*` raises: the new exceptions, and the old in their first shape."""
    if not isinstance(original, BaseExceptionGroup):
        return outcomes[0] if outcomes else None
    new = []
    kept: set[int] = set()
    for error in outcomes:
        if error is None:
            continue
        if (
            error.__traceback__ is original.__traceback__
            and error.__cause__ is original.__cause__
            and error.__context__ is original.__context__
        ):
            _leaves(error, kept)
        else:
            new.append(error)
    if kept:
        new.append(BaseExceptionGroup.subgroup(original, lambda error: id(error) in kept))
    if len(new) > 1:
        return BaseExceptionGroup("", new)
    return new[0] if new else None


def add_note(error: Any, note: str) -> None:
    notes = getattr(error, "__notes__", _ABSENT)
    if notes is _ABSENT:
        notes = error.__notes__ = []
    elif not isinstance(notes, list):
        raise TypeError("Cannot add note: __notes__ is not a list")
    list.append(notes, note)


def copy_mapping(into: dict[object, object], source: Any) -> None:
    for key in list(source.keys()):
        into[key] = source[key]


def get_items(owner: Any, keys: tuple[object, ...]) -> object:
    return owner[keys[0]] if len(keys) == 1 else (*[owner[key] for key in keys],)


def _follow(owner: object, path: str) -> object:
    for name in path.split("."):
        owner = getattr(owner, name)
    return owner


def get_attributes(owner: object, paths: tuple[str, ...]) -> object:
    return _follow(owner, paths[0]) if len(paths) == 1 else (*[_follow(owner, p) for p in paths],)


def call_alias(alias: Any, /, *args: object, **kwargs: object) -> object:
    instance = alias.__origin__(*args, **kwargs)
    try:
        instance.__orig_class__ = alias
    except (AttributeError, TypeError):
        pass
    return instance


async def await_or(step: Awaitable[object], default: object) -> object:
    try:
        return await step
    except StopAsyncIteration:
        return default
