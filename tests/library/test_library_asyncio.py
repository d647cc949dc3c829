"""Event loops that a call makes, and `atomic` on an `async def`."""

import asyncio
import contextlib
import contextvars
import gc
import inspect
import logging
import signal
import sys
import traceback

import pytest

from sideeffect import CaptureError, atomic, capture

VARIABLE = contextvars.ContextVar("VARIABLE", default="unset")


def of_the_thread():
    return asyncio._get_running_loop(), sys.get_asyncgen_hooks(), signal.getsignal(signal.SIGINT)


def as_asyncio(main):
    """A dry run of `asyncio.run` changes nothing, and its commit does what the plain run does."""

    def run(log):
        return asyncio.run(main(log))

    def test():
        expected, log, before = [], [], of_the_thread()
        result = run(expected)
        dry = capture(run, log)
        assert (log, of_the_thread()) == ([], before)
        assert {effect.target for effect in dry.effects} == {"log"}
        assert (dry.commit(), log) == (result, expected)

    test.__name__ = main.__name__
    return test


async def work(log, name, turns=2):
    for turn in range(turns):
        log.append((name, turn))
        await asyncio.sleep(0)
    return name


async def fail(log):
    await asyncio.sleep(0)
    raise ValueError(len(log))


def functions_in(error):
    return [entry.name for entry in traceback.extract_tb(error.__traceback__)]


@as_asyncio
async def test_tasks_take_turns_in_the_same_order(log):
    task = asyncio.create_task(work(log, "task", 3), name="named")
    log.append((type(task) is asyncio.Task, task.done(), len(asyncio.all_tasks())))
    results = await asyncio.gather(work(log, "a"), work(log, "b", 1))
    return results, await task, task.get_name()


@as_asyncio
async def test_exceptions_keep_their_tracebacks(log):
    task = asyncio.create_task(fail(log))
    for _ in range(2):
        try:
            await task
        except ValueError as error:
            log.append((error.args, functions_in(error), error.__context__))
    (error,) = await asyncio.gather(fail(log), return_exceptions=True)
    return functions_in(error)


@as_asyncio
async def test_cancelling(log):
    async def forever(name):
        try:
            await asyncio.Future()
        finally:
            log.append(name)

    task, left = asyncio.create_task(forever("now")), asyncio.create_task(forever("at the end"))
    await asyncio.sleep(0)
    task.cancel("why")
    try:
        await task
    except asyncio.CancelledError as error:
        return error.args, task.cancelled(), left.done()


@as_asyncio
async def test_task_groups_queues_and_locks(log):
    queue, lock = asyncio.Queue(1), asyncio.Lock()

    async def produce(name):
        async with lock:
            for item in range(2):
                await queue.put((name, item))

    try:
        async with asyncio.TaskGroup() as group:
            for name in "ab":
                group.create_task(produce(name))
            log.extend([await queue.get() for _ in range(4)])
            group.create_task(fail(log))
            await asyncio.Event().wait()
    except* ValueError as errors:
        log.append(errors.exceptions[0].args)


@as_asyncio
async def test_a_timeout_that_the_plain_call_meets_is_met(log):
    async with asyncio.timeout(60):
        return await asyncio.wait_for(work(log, "a"), 5)


def test_the_slowness_of_a_dry_run_sets_off_no_timer():
    assert capture(lambda: asyncio.run(asyncio.wait_for(work([], "a", 9), 1e-4))).result == "a"


@as_asyncio
async def test_each_task_has_its_own_context(log):
    async def child():
        log.append(VARIABLE.get())
        VARIABLE.set("child")

    VARIABLE.set("parent")
    await asyncio.create_task(child())
    return VARIABLE.get()


@as_asyncio
async def test_the_loop_closes_asynchronous_generators(log):
    async def numbers(name):
        try:
            yield 1
            yield 2
        finally:
            await asyncio.sleep(0)
            log.append(name)

    async for _ in numbers("dropped"):
        break
    await work(log, "a", 4)
    async with contextlib.aclosing(numbers("closed")) as closing:
        await anext(closing)


@as_asyncio
async def test_objects_die_between_the_turns_of_tasks(log):
    class Noisy:
        def __del__(self):
            log.append("gone")

    async def hold(thing, turns):
        await work(log, "holder", turns)

    await asyncio.gather(hold(Noisy(), 1), hold(Noisy(), 3), work(log, "a", 5))


@pytest.fixture(params=["ordinary", "frozen"])
def heap(request):
    if request.param == "frozen":
        gc.freeze()
        request.addfinalizer(gc.unfreeze)


def test_an_exception_that_nobody_retrieves_is_logged_once_by_the_commit(caplog, heap):
    async def main():
        asyncio.create_task(fail([]))  # noqa: RUF006
        await work([], "a", 3)

    with caplog.at_level(logging.ERROR, "asyncio"):
        capture(lambda: asyncio.run(main()))
        gc.collect()
        assert caplog.messages == []
        capture(lambda: asyncio.run(main())).commit()
        gc.collect()
    assert ["never retrieved" in message for message in caplog.messages] == [True]


def test_a_coroutine_that_the_caller_made():
    log = []
    coroutine = work(log, "a", 1)
    dry = capture(asyncio.run, coroutine)
    assert (log, inspect.getcoroutinestate(coroutine)) == ([], "CORO_CREATED")
    assert (dry.commit(), log) == ("a", [("a", 0)])
    assert inspect.getcoroutinestate(coroutine) == "CORO_CLOSED"


def test_a_loop_that_is_left_open_works_after_the_commit():
    with contextlib.closing(capture(asyncio.SelectorEventLoop).commit()) as loop:
        assert loop.run_until_complete(asyncio.to_thread(int, "7")) == 7


@pytest.mark.parametrize(
    ("wait", "code"),
    [
        (lambda: asyncio.sleep(1), "WOULD_BLOCK"),
        (lambda: asyncio.Event().wait(), "WOULD_BLOCK"),
        (lambda: asyncio.to_thread(int), "BARRIER"),
    ],
)
def test_waiting_for_the_outside_is_refused(wait, code, caplog):
    async def main(log):
        await asyncio.gather(work(log, "a"), wait())

    log, before = [], of_the_thread()
    with pytest.raises(CaptureError, match=code):
        capture(lambda: asyncio.run(main(log)))
    gc.collect()
    assert (log, of_the_thread(), caplog.messages) == ([], before, [])


@atomic
async def plainly(log, fails):
    VARIABLE.set(await work(log, "a", 1))
    if fails:
        await fail(log)
    return "done"


@atomic
async def with_tasks(log, fails):
    async with asyncio.timeout(60):
        VARIABLE.set("a")
        await asyncio.gather(work(log, "a", 1), *([fail(log), work(log, "b", 9)] if fails else ()))
    return "done"


@pytest.mark.parametrize("fn", [plainly, with_tasks])
def test_an_atomic_coroutine_is_all_or_nothing(fn, caplog):
    async def main():
        log, task = [], asyncio.current_task()
        with pytest.raises(ValueError, match=r"\d"):
            await fn(log, True)
        assert (log, VARIABLE.get()) == ([], "unset")
        other = asyncio.create_task(work(log, "other", 1))
        assert (await fn(log, False), VARIABLE.get()) == ("done", "a")
        await other
        assert log == [("a", 0), ("other", 0)]
        assert asyncio.current_task() is task

    assert inspect.iscoroutinefunction(fn)
    asyncio.run(main())
    gc.collect()
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (lambda log, future: asyncio.sleep(1), "WOULD_BLOCK"),
        (lambda log, future: future, "BARRIER"),
        (lambda log, future: asyncio.sleep(0, asyncio.create_task(work(log, "a"))), "RESTORABLE"),
        (lambda log, future: asyncio.sleep(0, log.append(asyncio.Future())), "RESTORABLE"),
    ],
)
def test_an_atomic_coroutine_shares_nothing_with_the_running_loop(step, code):
    @atomic
    async def fn(log, future):
        log.append(1)
        await step(log, future)

    async def main():
        log, task = [], asyncio.current_task()
        with pytest.raises(CaptureError, match=code):
            await fn(log, asyncio.Future())
        await asyncio.sleep(0)
        assert (log, asyncio.current_task()) == ([], task)

    asyncio.run(main())
