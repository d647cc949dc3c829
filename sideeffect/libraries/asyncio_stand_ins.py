"""Python that is traced for `asyncio`: a selector with no files, and a coroutine run by itself.

The functions with no body are taken over by the description in `asyncio.py`.
"""

import sys
from collections.abc import Awaitable, Coroutine
from contextvars import copy_context
from typing import Any, NoReturn

_UNSET = object()


def waits(timeout: float | None) -> NoReturn:  # type: ignore[empty-body]
    """Refuse, as no task can go on."""


def uses_files() -> NoReturn:  # type: ignore[empty-body]
    """Refuse, as the loop is asked to watch a file or a socket."""


def wake(wakeup: object, future: object) -> None:
    """Call the C function by which a future wakes a task. No rule could name that function."""


def starts_alone() -> bool:  # type: ignore[empty-body]
    """Whether to try with no loop. If the coroutine then asks for one, the run starts again."""


def ends_alone() -> None:
    """The coroutine that `starts_alone` was asked about has ended."""


def leaves_behind(loop: object, is_busy: bool) -> None:
    """Refuse if the coroutine's own loop still has work, or turns out to outlive the call."""


class IdleSelector:
    """That of an event loop which was made in a dry run."""

    def select(self, timeout: float | None = None) -> list[object]:
        if timeout is None or timeout > 0:
            waits(timeout)
        return []

    def register(self, *_: object) -> NoReturn:
        uses_files()

    get_key = get_map = modify = unregister = register

    def close(self) -> None:
        pass


def drop_future(future: Any) -> None:
    if future.done() and future._log_traceback:
        future._log_traceback = False
        message = f"{type(future).__name__} exception was never retrieved"
        _complain(future, {"message": message, "exception": future._exception, "future": future})


def drop_task(task: Any) -> None:
    if not task.done() and task._log_destroy_pending and task._loop is not None:
        _complain(task, {"message": "Task was destroyed but it is pending!", "task": task})
    drop_future(task)


def _complain(future: Any, context: dict[str, object]) -> None:
    if future._source_traceback:
        context["source_traceback"] = future._source_traceback
    future._loop.call_exception_handler(context)


async def awaiting(awaitable: Awaitable[object]) -> object:
    return await awaitable


def run_alone(coroutine: Coroutine[object, None, object]) -> object:
    """Run a coroutine to its end, with none but its own tasks getting a turn meanwhile."""
    if not starts_alone():
        return _in_own_loop(sys.modules["asyncio"], coroutine)
    try:
        while coroutine.send(None) is None:  # `sleep(0)` only gives others a turn
            pass
    except StopIteration as stop:
        return stop.value
    finally:
        ends_alone()
    waits(None)


async def _outcome(asyncio: Any, coroutine: Awaitable[object]) -> tuple[bool, Any]:
    """Whether it raised, and what. Raised here, that would show the loop in its traceback."""
    loop = asyncio.get_running_loop()
    try:
        result = await coroutine
    except BaseException as error:
        for task in asyncio.all_tasks(loop):
            task._log_destroy_pending = False
        return True, error
    handles = [handle for handle in (*loop._ready, *loop._scheduled) if not handle.cancelled()]
    leaves_behind(loop, bool(handles) or len(asyncio.all_tasks(loop)) > 1)
    return False, result


def _in_own_loop(asyncio: Any, coroutine: Awaitable[object]) -> object:
    outer = asyncio._get_running_loop()
    caller = None if outer is None else asyncio.current_task(outer)
    name = None if caller is None else caller.get_name()
    if caller is not None:
        asyncio._leave_task(outer, caller)
    asyncio._set_running_loop(None)
    loop, context = asyncio.SelectorEventLoop(), copy_context()
    try:
        task = loop.create_task(_outcome(asyncio, coroutine), name=name, context=context)
        raised, outcome = loop.run_until_complete(task)
    finally:
        loop.close()
        asyncio._set_running_loop(outer)
        if caller is not None:
            asyncio._enter_task(outer, caller)
    for variable, value in context.items():  # it was awaited, and so had its caller's context
        if variable.get(_UNSET) is not value:
            variable.set(value)
    if raised:
        raise outcome
    return outcome
