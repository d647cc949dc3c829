import queue
import sys
import threading

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code


def is_free(lock):
    """Asked from another thread, as an RLock lets its owner in."""
    answers = []

    def probe():
        answers.append(lock.acquire(False))
        if answers[0]:
            lock.release()

    thread = threading.Thread(target=probe)
    thread.start()
    thread.join()
    return answers[0]


KINDS = pytest.mark.parametrize("kind", [threading.Lock, threading.RLock])


@KINDS
def test_a_balanced_lock_is_no_effect(kind):
    def fn(lock, items):
        with lock:
            items.append(lock.acquire(blocking=False) and lock.release())

    effects = agrees(fn, lambda: (kind(), []), lambda lock, items: (is_free(lock), items))
    assert [effect.partition("(")[0] for effect in effects] == ["items.append"]


@KINDS
def test_a_lock_that_is_kept_is_an_effect(kind):
    assert agrees(lambda lock: lock.acquire(), lambda: (kind(),), is_free) == ["lock.acquire()"]


@KINDS
def test_the_callers_hold_is_let_go_only_by_the_commit(kind):
    def held():
        lock = kind()
        lock.acquire()
        return (lock,)

    def fn(lock):
        lock.release()
        with lock:
            pass
        lock.release()

    assert agrees(fn, held, is_free) == ["lock.release()"]


@KINDS
def test_a_refusal_gives_the_lock_back(kind):
    def fn(lock):
        with lock:
            input()

    lock = kind()
    assert refusal(fn, lock).code is Code.BARRIER
    assert is_free(lock)


@KINDS
@pytest.mark.parametrize(
    "fn",
    [
        lambda lock: lock.release(),
        lambda lock: lock.acquire(False, 1),
        lambda lock: lock.acquire(timeout="soon"),
        lambda lock: lock.acquire(patience=1),
    ],
)
def test_misuse_raises_as_in_cpython(kind, fn):
    assert agrees(fn, lambda: (kind(),), is_free) == []


def test_waiting_is_refused():
    lock = threading.Lock()
    assert refusal(lambda: (lock.acquire(), lock.acquire())).code is Code.WOULD_BLOCK
    assert not lock.locked()
    assert refusal(queue.Queue().get).code is Code.WOULD_BLOCK
    with lock:
        assert refusal(lock.acquire).code is Code.WOULD_BLOCK
        assert sideeffect.capture(lock.acquire, False).result is False
        assert sideeffect.capture(lock.acquire, timeout=0.001).result is False


def test_a_commit_that_would_deadlock_is_stale():
    def fn():
        with lock:
            pass

    lock = threading.Lock()
    capture = sideeffect.capture(fn)
    with lock, pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_what_threading_and_queue_build_on_locks():
    def fn(jobs, event, semaphore, condition):
        jobs.put(1)
        jobs.put(2)
        event.set()
        with semaphore, condition:
            condition.notify_all()
            timed_out = not condition.wait(0)
        return jobs.get(), jobs.task_done(), event.wait(), timed_out

    agrees(
        fn,
        lambda: (queue.Queue(), threading.Event(), threading.Semaphore(), threading.Condition()),
        lambda jobs, event, _, condition: (jobs.queue, event.is_set(), is_free(condition)),
    )


def test_a_simple_queue():
    def make():
        jobs = queue.SimpleQueue()
        for item in (0, [1], 2):
            jobs.put(item)
        jobs.get()
        return (jobs,)

    def items_of(jobs):
        items = [jobs.get() for _ in range(jobs.qsize())]
        for item in items:
            jobs.put(item)
        return items

    agrees(lambda jobs: (jobs.put(3), jobs.get(), jobs.empty()), make, items_of)
    assert refusal(queue.SimpleQueue().get).code is Code.WOULD_BLOCK


@KINDS
def test_an_interrupt_at_any_line_gives_the_lock_back(kind):
    def fn():
        with lock:
            pass

    def interrupter(frame, event, _):
        if not frame.f_code.co_filename.endswith("libraries/threading.py"):
            return None
        lines.append(frame.f_lineno)
        if len(lines) == moment:
            raise KeyboardInterrupt
        return interrupter

    lock, tracer = kind(), sys.gettrace()
    for moment in range(1, 500):
        lines = []
        sys.settrace(interrupter)
        try:
            sideeffect.capture(fn)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        assert is_free(lock)
        if len(lines) < moment:
            break
    assert moment > 20
