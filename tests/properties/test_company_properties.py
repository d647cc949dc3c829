"""Generated programs in company: of a caller that is iterating, and of a thread with their lock."""

import contextlib
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import sideeffect
from program_grammar import PARAMETERS
from programs import World, assert_same, changes, programs
from sideeffect.libraries import collections as described
from sideeffect.record import logs

HOLES = """
class Key:
    def __init__(self, n): self.n = n
    def __hash__(self): return self.n
keyed = dict.fromkeys(map(Key, range(5)), 0)
del keyed[next(iter(keyed))]
window = collections.deque([1, 2, 3])
def main(*args, inner=main):
    for key in keyed:
        keyed[key] += 1
    window[0] += 1
    return inner(*args)
"""
ITERATED = ["keyed", "keyed.values()", "window", "xs", "a.items", "d", "e.items()", "q", "vars(a)"]


def committing(main):
    return lambda *args: sideeffect.capture(main, *args).commit()


def loop(world, iterated, call):
    """Call between the steps of a loop, and keep each item with the outcomes."""
    items = iter(eval(iterated, vars(world.module)))
    for _ in range(3):
        try:
            world.outcomes.append(("item", next(items, None)))
        except RuntimeError:
            world.outcomes.append(("resized", None))
            break
        world.call(call)


def resizes(program, iterated):
    """Whether a call takes anything out of a dict or deque, or puts anything in."""
    world = World(program)
    source = eval(iterated.removesuffix(".items()").removesuffix(".values()"), vars(world.module))
    if type(source) is list:
        return False
    for _ in range(3):
        with world.printing():
            capture = sideeffect.capture(world.main, *world.arguments)
        for write in capture.graph.writes:
            if write.place == id(source):
                is_store = write.op.name in ("SET_ITEM", "SET_ATTR") and len(write.inputs) > 1
                if not is_store or write.old is logs.MISSING:
                    return True
        world.call(world.main)
    return False


def the_callers_loop_goes_on(program, iterated):
    program += HOLES
    if resizes(program, iterated):
        iterated = "keyed"
    plain, world = World(program), World(program)
    loop(plain, iterated, plain.main)
    loop(world, iterated, committing(world.main))
    assert_same(plain.picture(), world.picture())


def a_thread_with_the_lock_loses_nothing(program, change, commits):
    """The thread asks for the lock as soon as the call has released it.

    If the dry run has to start again, the thread may get it in between, and so come first.
    """
    attempts = []
    plain, world, lock = World(program), World(program), threading.Lock()
    arguments, asked, done = world.arguments, threading.Event(), threading.Event()

    def other():
        asked.wait(60)
        with lock:
            world.change(change)
            done.set()

    def pause():
        attempts.append(done.is_set())
        asked.set()
        done.wait(0.005)

    def call():
        try:
            with lock:
                world.main(*arguments)
        except Exception:
            pass
        pause()

    tracer = sideeffect.Tracer(rules={pause: "pure"})
    with ThreadPoolExecutor(1) as pool, world.printing():
        job = pool.submit(other)
        try:
            sideeffect.atomic(call, tracer=tracer)() if commits else tracer.capture(call)
        finally:
            asked.set()
        job.result()
    arguments, came_first = plain.arguments, attempts[-1]
    if came_first:
        plain.change(change)
    if commits:
        with plain.printing(), contextlib.suppress(Exception):
            plain.main(*arguments)
    if not came_first:
        plain.change(change)
    assert_same(plain.picture(), world.picture())


def an_idle_thread_makes_no_difference(program):
    plain, world = World(program), World(program)
    before = world.state()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with world.printing():
            capture = sideeffect.capture(world.main, *world.arguments)
        assert_same(before, world.state())
        world.call(lambda *_: capture.commit())
        plain.call(plain.main)
        assert_same(plain.picture(), world.picture())
        capture.undo()
    assert_same(before, world.state())


PROPERTIES = {
    an_idle_thread_makes_no_difference: (programs(),),
    the_callers_loop_goes_on: (programs(), st.sampled_from(ITERATED)),
    a_thread_with_the_lock_loses_nothing: (programs(), changes(), st.booleans()),
}


@pytest.mark.parametrize("holds", PROPERTIES)
def test_property(holds):
    given(*PROPERTIES[holds])(holds)()


@pytest.mark.parametrize(
    "lines",
    [
        "xs.append(3); xs.remove(0)",
        "xs.extend([1, 3]); xs[::2] = [0]",
        "with contextlib.suppress(ValueError): xs.remove(0)\n    xs.append(3)",
    ],
)
def test_a_failed_call_does_not_move_the_start_of_what_was_appended(lines):
    an_idle_thread_makes_no_difference(f"def main({PARAMETERS}):\n    {lines}")


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize("remove", [dict.popitem, dict.clear, lambda od: dict.pop(od, "a")])
def test_an_ordered_dict_is_put_back_after_a_method_of_dict(remove, threads):
    ordered = OrderedDict(a=1, b=2, c=3)
    ordered.move_to_end("b")
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(int, range(threads)))
        sideeffect.capture(remove, ordered)
    assert list(ordered.items()) == [("a", 1), ("c", 3), ("b", 2)]


def refill_every_dict(patch):
    patch(logs, "is_", lambda *_: False)


def refill_every_deque(patch):
    patch(described, "_MOST_STEPS", -1)


def keep_no_lock(patch):
    patch("sideeffect.libraries.threading.is_alone", lambda: True)


@pytest.mark.parametrize(
    ("fault", "holds"),
    [
        (refill_every_dict, the_callers_loop_goes_on),
        (refill_every_deque, the_callers_loop_goes_on),
        (keep_no_lock, a_thread_with_the_lock_loses_nothing),
    ],
)
def test_a_fault_is_found(fault, holds, monkeypatch):
    fault(monkeypatch.setattr)
    search = settings(max_examples=1000, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises((AssertionError, sideeffect.CaptureError)):
        search(given(*PROPERTIES[holds])(holds))()
