"""Runs the body of a generator or a coroutine, which a bare call never starts."""

from collections.abc import AsyncIterable, Coroutine
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from sideeffect.graph.preview import full_name


async def _collect(generator: AsyncIterable[object]) -> list[object]:
    return [item async for item in generator]


async def _enter(manager: Any) -> object:
    async with manager as value:
        return value


def _run(coroutine: Coroutine[Any, Any, object]) -> object:
    """In a loop of its own, which does not become the thread's."""
    import asyncio

    if asyncio._get_running_loop() is not None:
        coroutine.close()
        raise RuntimeError(
            "an event loop is running: await the call inside `with sideeffect.watching(...)`"
        )
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(coroutine)


def finish(result: Any) -> object:
    """The items of a generator, the result of a coroutine, or else what a call has returned."""
    kind = type(result)
    if kind is GeneratorType:
        return list(result)
    if kind is CoroutineType or kind is AsyncGeneratorType:
        return _run(result if kind is CoroutineType else _collect(result))
    if full_name(kind) == "contextlib._GeneratorContextManager":
        with result as value:
            return value
    is_manager = full_name(kind) == "contextlib._AsyncGeneratorContextManager"
    return _run(_enter(result)) if is_manager else result
