"""Dry runs that go on into the body of a generator or a coroutine, which a bare call never starts.

The functions that finish a body are traced, and their frames show nowhere.
"""

from collections.abc import AsyncIterable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from inspect import (
    getattr_static,
    isasyncgenfunction,
    iscoroutinefunction,
    isgeneratorfunction,
    unwrap,
)
from io import IOBase
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any, NamedTuple

from sideeffect.dryrun import Capture, result_is_new
from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.roots import holds_placeholder, name_of_callable
from sideeffect.libraries.asyncio_stand_ins import run_alone
from sideeffect.tracer import Tracer


def is_lazy(function: object) -> bool:
    """Whether calling it only makes a generator or a coroutine."""
    return any(
        test(function) for test in (isgeneratorfunction, iscoroutinefunction, isasyncgenfunction)
    )


def _collect(iterator: Iterable[object]) -> list[object]:
    items = []
    for item in iterator:
        items.append(item)
    return items


async def _collect_asynchronously(generator: AsyncIterable[object]) -> list[object]:
    return [item async for item in generator]


def _enter(manager: AbstractContextManager[object]) -> object:
    with manager as value:
        return value


async def _enter_asynchronously(manager: AbstractAsyncContextManager[object]) -> object:
    async with manager as value:
        return value


traced(_collect)
traced(run_alone)


class Body(NamedTuple):
    """What a call has left to run, and how to run it."""

    noun: str
    finish: Callable[[Any], object]


_BODIES = {
    id(GeneratorType): Body("generator", _collect),
    id(CoroutineType): Body("coroutine", run_alone),
    id(AsyncGeneratorType): Body(
        "generator", lambda result: run_alone(_collect_asynchronously(result))
    ),
}


def body_left(function: Callable[..., object], capture: Capture[object]) -> Body | None:
    """The body that a call has made and not run: a generator, `map(...)`, a `@contextmanager`."""
    if not result_is_new(capture):
        return None
    result = capture.result
    if body := _BODIES.get(id(type(result))):
        return body
    if is_lazy(unwrap(function)):
        if issubclass(type(result), AbstractContextManager):
            return Body("context manager", _enter)
        if issubclass(type(result), AbstractAsyncContextManager):
            return Body("context manager", lambda result: run_alone(_enter_asynchronously(result)))
    steps = any("__next__" in dict_of_type(base) for base in mro_of(type(result)))
    return Body("iterator", _collect) if steps and not issubclass(type(result), IOBase) else None


def drop_unstarted(capture: Capture[object]) -> None:
    """A coroutine that nobody will await would warn as it goes."""
    if type(result := capture.result) is CoroutineType:
        result.close()


def capture_whole(
    tracer: Tracer,
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> tuple[Capture[object], Body | None]:
    """Capture a call. If it leaves a body to run, capture it again together with that body."""
    capture = tracer.capture(function, *args, **kwargs)
    body = body_left(function, capture)
    if body is None:
        return capture, None
    drop_unstarted(capture)
    function, args, kwargs = _unbound(function, args, kwargs)
    return tracer.capture(_followed_by(function, body), *args, **kwargs), body


def _unbound(
    function: Any, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Callable[..., object], Sequence[object], Mapping[str, object]]:
    """What a callable has bound becomes arguments, so that it goes by its parameter's name."""
    while True:
        if type(function) is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        elif type(function) is partial and not holds_placeholder(function):
            args, kwargs = (*function.args, *args), {**function.keywords, **kwargs}
            function = function.func
        elif type(call := getattr_static(type(function), "__call__", None)) is FunctionType:
            function, args = call, (function, *args)
        else:
            return function, args, kwargs


def _followed_by(function: Callable[..., object], body: Body) -> Callable[..., object]:
    finish = body.finish

    def whole(
        *args: object, _function: Callable[..., object] = function, **kwargs: object
    ) -> object:
        return finish(_function(*args, **kwargs))

    whole.__name__ = name_of_callable(function)
    whole.__dict__["__wrapped__"] = function
    return whole
