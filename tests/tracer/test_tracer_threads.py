"""Other threads lose nothing by a dry run, a commit or an undo."""

import asyncio
import collections
import contextlib
import enum
import gc
import itertools
import logging
import queue
import random
import sys
import threading
import time
import types
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import sideeffect
from sideeffect import CaptureError, Tracer
from sideeffect.graph.diagnostics import Code

Size = enum.Enum("Size", "S M L")
LOCKS = pytest.mark.parametrize("kind", [threading.Lock, threading.RLock, threading.Condition])


@pytest.fixture(autouse=True)
def pool():
    """A warm pool, so the process has another thread. Threads switch often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield pool
    sys.setswitchinterval(interval)


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result(60) for future in [pool.submit(job) for job in jobs]]


def times(count, job):
    return lambda: [job() for _ in range(count)]


@contextlib.contextmanager
def meanwhile(job):
    """Another thread does a job again and again. Gives the list of its results."""
    results, stop = [], threading.Event()

    def repeat():
        while not stop.wait(0.0002):
            results.append(job())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()


def interleaved(pool, first, other, last=None):
    """The capture of `first` and `last`, between which another thread runs `other`."""

    def pause():
        pool.submit(other).result(60)

    def call():
        first()
        pause()
        if last is not None:
            last()

    return Tracer(rules={pause: "pure"}).capture(call)


def work():
    return sum(n for n in range(300))


@LOCKS
def test_a_method_that_is_safe_by_its_lock_stays_safe(kind):
    lock, shop = kind(), types.SimpleNamespace(sold=0, orders=[])

    def sell():
        with lock:
            shop.sold += 1
        logging.getLogger(__name__).info("sold")
        with lock:
            shop.orders.append(shop.sold)

    def preview():
        sideeffect.capture(sell)

    atomic = times(30, sideeffect.atomic(sell))
    together(atomic, atomic, times(30, preview), times(3000, sell))
    assert (shop.sold, len(shop.orders)) == (3060, 3060)


def test_a_commit_under_a_lock_is_right_or_stale():
    lock, stats, made = threading.Lock(), {"hits": 0}, 0

    def hit():
        with lock:
            stats["hits"] += 1

    with meanwhile(hit) as hits:
        for _ in range(200):
            with contextlib.suppress(CaptureError):
                capture = sideeffect.capture(hit)
                capture.commit()
                made += 1
                capture.undo()
                made -= 1
    assert stats["hits"] == len(hits) + made


def test_locks_that_are_taken_in_either_order_do_not_deadlock():
    one, two, counts = threading.Lock(), threading.Lock(), [0, 0]

    def apart():
        with one:
            counts[0] += 1
        work()
        with two:
            counts[1] += 1

    def nested():
        with two, one:
            counts[0] += 1
            counts[1] += 1

    with meanwhile(nested) as runs:
        times(20, sideeffect.atomic(apart))()
    assert counts == [len(runs) + 20] * 2


def test_a_caller_may_hold_the_lock_that_another_threads_call_takes():
    lock, state = threading.Lock(), {"n": 0}

    def bump():
        state["n"] += 1

    def inside():
        with lock:
            bump()

    def outside():
        with lock:
            sideeffect.atomic(bump)()

    together(times(30, sideeffect.atomic(inside)), times(30, outside))
    assert state == {"n": 60}


def test_atomic_calls_with_no_lock_take_turns():
    state, ids = types.SimpleNamespace(n=0, seen=[]), itertools.count()

    @sideeffect.atomic
    def bump():
        state.n += 1
        work()
        state.seen.append(next(ids))

    together(*[times(15, bump)] * 3)
    assert (state.n, state.seen) == (45, list(range(45)))


@pytest.mark.parametrize("stores_later", [False, True])
def test_a_deferred_call_may_take_the_lock(stores_later):
    lock, log = threading.Lock(), []

    def send():
        log.append(lock.acquire(timeout=5))
        lock.release()

    def order(state):
        with lock:
            state["ordered"] = True
        send()
        if stores_later:
            state["sent"] = True

    sideeffect.atomic(order, tracer=Tracer(rules={send: "deferred"}))({})
    assert (log, lock.locked()) == ([True], False)


def test_a_deferred_call_between_two_holds_is_refused():
    lock = threading.Lock()

    def send():
        pass

    def order():
        with lock:
            pass
        send()
        with lock:
            pass

    with pytest.raises(CaptureError, match="between two holds"):
        Tracer(rules={send: "deferred"}).capture(order)
    assert not lock.locked()


def test_an_untraced_function_may_take_the_lock():
    lock = threading.Lock()

    def peek():
        return lock.acquire(timeout=5) and lock.release() is None

    def call():
        with lock:
            pass
        return peek()

    assert Tracer(rules={peek: "pure"}).capture(call).commit() is True


def waiting_on(kind):
    """A call that waits, and one that wakes it."""
    thing = kind()
    if kind in (queue.SimpleQueue, queue.Queue, queue.LifoQueue, queue.PriorityQueue):
        return thing.get, lambda: thing.put(1)
    if kind is Future:
        return thing.result, lambda: thing.set_result(1)
    if kind is threading.Event:
        return thing.wait, thing.set
    thing.acquire()
    return thing.acquire, thing.release


@pytest.mark.parametrize(
    "kind",
    [
        *(queue.SimpleQueue, queue.Queue, queue.LifoQueue, queue.PriorityQueue, Future),
        *(threading.Event, threading.Semaphore, threading.BoundedSemaphore, threading.Lock),
    ],
)
def test_only_the_commit_wakes_a_thread(kind, pool):
    wait, wake = waiting_on(kind)
    woken = pool.submit(wait)
    time.sleep(0.05)
    try:
        capture = sideeffect.capture(lambda: (wake(), work(), work()))
        time.sleep(0.02)
        assert not woken.done()
        with contextlib.suppress(CaptureError):  # stale, if the thread was slow to start waiting
            capture.commit()
    finally:
        if not any(woken.done() or time.sleep(0.01) for _ in range(200)):
            wake()
    assert woken.result(60) == 1


def test_a_thread_that_polls_an_event_sees_only_the_commit():
    stop = threading.Event()

    def call():
        stop.set()
        seen = stop.is_set(), stop.wait(), work()
        stop.clear()
        seen += stop.is_set(), stop.wait(0)
        stop.set()
        return seen

    with meanwhile(stop.is_set) as polls:
        captures = [sideeffect.capture(call) for _ in range(20)]
    assert not any(polls)
    assert str(captures[0].effects[0]).startswith("stop._flag")
    assert (captures[0].commit(), stop.is_set()) == ((True, True, work(), False, False), True)
    captures[0].undo()
    assert not stop.is_set()


def test_a_callback_for_another_threads_loop_is_refused_before_it_is_queued():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        with pytest.raises(CaptureError, match=r"BARRIER: `call_soon_threadsafe`"):
            sideeffect.capture(loop.call_soon_threadsafe, print)


def test_a_job_for_a_pool_runs_once_at_the_commit(pool):
    sent = []
    capture = sideeffect.capture(lambda: (pool.submit(sent.append, "mail"), work())[0])
    time.sleep(0.02)
    assert sent == []
    future = capture.commit()
    assert (future.result(60), sent) == (None, ["mail"])
    with pytest.raises(CaptureError, match="STALE"):
        capture.undo()


@pytest.mark.parametrize("kind", [queue.SimpleQueue, queue.Queue])
def test_each_item_of_a_queue_is_taken_once(kind):
    jobs = kind()
    for job in range(400):
        jobs.put(job)
    take = sideeffect.atomic(lambda: jobs.get_nowait())
    mine, yours, theirs = together(times(40, take), times(40, take), times(320, jobs.get))
    assert sorted(mine + yours + theirs) == list(range(400))


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_what_another_thread_appends_stays(kind, pool):
    log = kind(["old"])
    capture = interleaved(
        pool, lambda: log.append("one"), lambda: log.append("theirs"), lambda: log.extend(["two"])
    )
    assert list(log) == ["old", "theirs"]
    capture.commit()
    assert list(log) == ["old", "theirs", "one", "two"]
    capture.undo()
    assert list(log) == ["old", "theirs"]


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict])
@pytest.mark.parametrize("keys", ["abc", Size])
def test_the_keys_that_another_thread_writes_stay(kind, keys, pool):
    a, b, c = keys
    table = kind({a: "old", b: "old"})
    interleaved(pool, lambda: table.pop(a), lambda: table.update({b: "new", c: "added"}))
    assert list(table.items()) == [(a, "old"), (b, "new"), (c, "added")]


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_busy_threads_lose_no_item_and_no_key(kind):
    log, table, ids = kind(), dict.fromkeys(range(-300, 0)), itertools.count()

    def theirs():
        log.append(1)
        table[next(ids)] = None

    def mine(key):
        log.append(0)
        del table[key]

    with meanwhile(theirs) as runs:
        for key in range(-300, 0):
            sideeffect.capture(mine, key)
    assert (list(log), sorted(table)) == ([1] * len(runs), list(range(-300, len(runs))))
    assert [key for key in table if key < 0] == list(range(-300, 0))


def test_a_semaphore_that_is_taken_for_a_moment_is_waited_for():
    semaphore, entered = threading.Semaphore(0), []
    timer = threading.Timer(0.02, semaphore.release)

    @sideeffect.atomic
    def enter():
        with semaphore:
            entered.append(1)

    timer.start()
    enter()
    timer.join()
    assert (entered, semaphore.acquire(False), semaphore.acquire(False)) == ([1], True, False)


class Slotted:
    __slots__ = ("x",)


@pytest.mark.parametrize("kind", [Slotted, types.SimpleNamespace])
def test_a_write_that_was_overwritten_is_reported(kind, pool):
    shared, own = kind(), []
    shared.x = "old"

    def first():
        shared.x = "mine"
        own.append(1)

    with pytest.raises(CaptureError, match=r"NOT_UNDONE: `shared.x` was not taken back") as caught:
        interleaved(pool, first, lambda: setattr(shared, "x", "theirs"))
    assert (shared.x, own) == ("theirs", [])
    assert caught.value.diagnostics[0].location.line == first.__code__.co_firstlineno + 1


@pytest.mark.parametrize(
    ("shared", "mine", "theirs", "left"),
    [
        ([1, 2], lambda xs: xs.__setitem__(0, 5), lambda xs: xs.__setitem__(0, 6), [6, 2]),
        ([1, 2, 3], list.pop, list.pop, [1]),
        ([], lambda xs: xs.append(1), list.pop, []),
        (bytearray(2), lambda xs: xs.append(1), lambda xs: xs.append(2), b"\0\0\1\2"),
    ],
)
def test_a_sequence_that_both_change_is_reported(shared, mine, theirs, left, pool):
    with pytest.raises(CaptureError, match="NOT_UNDONE"):
        interleaved(pool, lambda: mine(shared), lambda: theirs(shared))
    assert shared == left


def test_a_refusal_inside_a_native_write_takes_all_back():
    xs = [1]
    with pytest.raises(CaptureError, match="BARRIER"):
        sideeffect.capture(lambda: (xs.append(2), xs.extend(n or time.sleep(0) for n in (3, 0))))
    assert xs == [1]


def test_a_dry_run_does_not_disturb_another_threads_random_numbers():
    shared, alone = random.Random(1), random.Random(1)
    with meanwhile(shared.random) as numbers:
        for _ in range(20):
            sideeffect.capture(lambda: (shared.random(), work(), shared.randrange(9)))
    assert numbers == [alone.random() for _ in numbers]


def test_random_numbers_are_those_of_cpython_while_no_other_thread_draws():
    def draw(source):
        return source.random(), source.getstate(), source.seed(5), source.choice("abcdef")

    shared, plain = random.Random(1), random.Random(1)
    capture = sideeffect.capture(draw, shared)
    assert shared.getstate() == plain.getstate()
    assert (capture.commit(), shared.getstate()) == (draw(plain), plain.getstate())
    capture.undo()
    assert shared.getstate() == random.Random(1).getstate()
    capture = sideeffect.capture(draw, shared)
    shared.random()
    with pytest.raises(CaptureError, match="STALE"):
        capture.commit()


def test_atomic_calls_and_other_threads_never_draw_the_same_number():
    shared = random.Random(1)
    draw = sideeffect.atomic(lambda: (shared.getrandbits(64), work())[0])
    with meanwhile(lambda: shared.getrandbits(64)) as theirs:
        mine = times(30, draw)()
    assert len({*mine, *theirs}) == len(mine) + len(theirs)


def test_numpys_generator_is_not_wound_back_past_another_threads_draw(pool):
    shared, plain = (pytest.importorskip("numpy").random.default_rng(1) for _ in "ab")
    with pytest.raises(CaptureError, match="NOT_UNDONE"):
        interleaved(pool, shared.random, shared.random)
    assert shared.random() == plain.random(3)[2]


def test_a_counter_that_another_thread_advances_makes_the_commit_stale(pool):
    ids = itertools.count()
    capture = interleaved(pool, lambda: next(ids), lambda: next(ids))
    with pytest.raises(CaptureError) as caught:
        capture.commit()
    assert caught.value.diagnostics[0].code is Code.STALE


def test_the_collector_runs_while_captures_overlap():
    meeting, finalized = threading.Barrier(2, timeout=60), []

    class Cycle:
        def __del__(self):
            finalized.append(1)

    def litter(_):
        cycle = Cycle()
        cycle.me = cycle

    def meet():
        meeting.wait()
        enabled = gc.isenabled()
        list(map(litter, range(100)))
        meeting.wait()
        return enabled

    def call():
        return meet(), len(list(map(list, [()] * 2000)))

    callbacks = list(gc.callbacks)
    capture = Tracer(rules={meet: "pure"}).capture
    assert together(*[lambda: capture(call).commit()] * 2) == [(True, 2000)] * 2
    gc.collect()
    assert (len(finalized), gc.isenabled(), gc.callbacks) == (200, True, callbacks)
