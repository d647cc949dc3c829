"""Assertions about what a call changes. All but `assert_unchanged` are dry runs."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sideeffect.bodies import capture_whole
from sideeffect.dryrun import return_or_raise
from sideeffect.graph.diagnostics import CaptureError, Code
from sideeffect.graph.preview import printable
from sideeffect.interpreter.roots import name_of_callable
from sideeffect.record.effects import Effect, path_of
from sideeffect.record.namesakes import unnumbered
from sideeffect.report.summary import Summary, counted, is_import, some_of
from sideeffect.report.text import grid, plain
from sideeffect.tracer import Tracer, watch_options
from sideeffect.transaction import checked_tracer
from sideeffect.view import view_of
from sideeffect.watched import watch_call
from sideeffect.watched.bodies import finish
from sideeffect.watched.result import unseen_arguments

__all__ = ["assert_effects", "assert_pure", "assert_unchanged"]

__tracebackhide__ = __unittest = True  # pytest and unittest leave this module's frames out

_ENDLESS = (
    "A generator is run to its end. For an endless one, pass a function that takes some items."
)


def assert_unchanged(
    fn: Callable[..., object], /, *args: object, tracer: Tracer | None = None, **kwargs: object
) -> Any:
    """Call `fn(*args, **kwargs)` for real. Fail if it leaves anything changed but a cache.

    Fail too if some part of an argument cannot be looked into. Otherwise return what the call
    returned, or raise what it raised. A generator or a coroutine is run to its end, and gives the
    list of its items or its result.
    """
    if not callable(fn):
        raise TypeError(f"assert_unchanged needs a callable, not {type(fn).__name__}")
    run = watch_call(watch_options(checked_tracer(tracer)), fn, args, kwargs, finish)
    summary = Summary(view_of(run))
    offending = [pair for pair in enumerate(run.effects, 1) if not pair[1].cache_fill]
    lines = []
    if offending:
        lines += [f"{summary.name} made {counted(len(offending), 'change')}"]
        lines += [plain(grid(summary, offending))]
    if unseen := unseen_arguments(run):
        lines += [f"{summary.name} may have changed what cannot be looked into: {some_of(unseen)}"]
    if lines:
        lines += [f"and then it {summary.outcome}"] * summary.view.raised
        raise AssertionError("\n".join(lines)) from run.exception
    if run.exception is not None:
        raise run.exception
    return run.result


def assert_pure(
    fn: Callable[..., object], /, *args: object, tracer: Tracer | None = None, **kwargs: object
) -> Any:
    """Fail if `fn(*args, **kwargs)` changes or prints anything, or cannot be captured.

    Otherwise return what it returned, or raise what it raised. A generator or a coroutine is run
    to its end, and gives the list of its items or its result.
    """
    return _check(fn, args, kwargs, (), tracer)


def assert_effects(
    fn: Callable[..., object],
    /,
    *args: object,
    only: Iterable[str],
    tracer: Tracer | None = None,
    **kwargs: object,
) -> Any:
    """Fail if `fn(*args, **kwargs)` has an effect whose target matches no pattern of `only`.

    In a pattern, `*` stands for any text and all else for itself: `self.cache*`, `rows[*].total`.
    A call that cannot be captured fails too. The result is what `assert_pure` would give.
    """
    patterns = (
        [only] if isinstance(only, str) else list(only) if isinstance(only, Iterable) else [only]
    )
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(
                f'only takes patterns such as "self.cache*", not {type(pattern).__name__}'
            )
    return _check(fn, args, kwargs, patterns, tracer)


def _is_allowed(effect: Effect, allowed: Sequence[re.Pattern[str]]) -> bool:
    """`members[*].n` also stands for its namesakes, such as `members[*]#2.n`."""
    spellings = {effect.target, "".join(unnumbered(path_of(effect)))}
    return any(each.fullmatch(text) for each in allowed for text in spellings)


def _check(
    fn: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    patterns: Sequence[str],
    tracer: Tracer | None,
) -> object:
    name = printable(name_of_callable(fn))
    try:
        capture, _ = capture_whole(checked_tracer(tracer), fn, args, kwargs)
    except CaptureError as error:
        endless = any(each.code is Code.STEP_LIMIT for each in error.diagnostics)
        why = f"{error}\n{_ENDLESS}" if endless else error
        raise AssertionError(f"the effects of {name} cannot be known:\n{why}") from None
    allowed = [re.compile(".*".join(map(re.escape, pattern.split("*")))) for pattern in patterns]
    # An import happens in a process's first call alone, so it would make a test depend on the rest.
    offending = [
        (number, effect)
        for number, effect in enumerate(capture.effects, 1)
        if not is_import(effect) and not _is_allowed(effect, allowed)
    ]
    if offending:
        summary = Summary(view_of(capture))
        count = counted(len(offending), "effect")
        verdict = f"has {count} outside {list(patterns)}" if patterns else f"is not pure: {count}"
        lines = [f"{name} {verdict}", plain(grid(summary, offending))]
        lines += [f"and then it {summary.outcome}"] * summary.view.raised
        raise AssertionError("\n".join(lines)) from capture.exception
    return return_or_raise(capture)
