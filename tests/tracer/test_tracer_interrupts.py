"""Ctrl-C at any moment propagates, and leaves the program's state and the process as they were."""

import collections
import gc
import itertools
import linecache
import signal
import sys
import warnings

import pytest
from differential import Run
from recording import hot

import sideeffect
from programs import assert_same
from sideeffect.interpreter.boundary.callback_detection import RUNNING
from sideeffect.interpreter.own_code import OUR_FILES

MOST_POINTS = 60


def busy():
    """A little of each kind of write, with callbacks, a generator and a fresh start."""

    class Item:
        __slots__ = ("__dict__", "slot")
        kind = "old"

        def __lt__(self, other):
            xs.append("lt")
            return False

        def __round__(self):
            return 0

    def steps():
        try:
            yield 1
        finally:
            members.add(9)

    item, xs, table, members, count = Item(), [3, 1, 2], {1: 1, 2: 2}, {1, 2}, 0
    queue = collections.deque([1, 2], 2)
    item.a = item.b = item.slot = 0

    def f():
        nonlocal count
        try:
            count += 1 + round(item)
            del item.a, table[1], Item.kind
            item.slot = item.a = table[3] = xs.pop(0)
            xs.sort(key=lambda x: queue.append(x) or x)
            members.discard(1)
            max(item, item)
            list(steps())
        except BaseException:
            xs.append("swallowed")

    return f


def process_state():
    hooks = sys.getprofile(), sys.getrecursionlimit(), list(warnings.filters)
    return *hooks, gc.isenabled(), dict(RUNNING)


def interrupt_at(point, action):
    """Run `action`, with Ctrl-C at one of our lines. Gives their count, if it was not reached."""
    counter = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(OUR_FILES):
            return None
        # No signal is handled between a lock's C `__enter__` or `__exit__` and the body.
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0).lstrip()
        if event == "line" and not line.startswith("with ") and next(counter) == point:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(previous)
    return next(counter)


def sample(start, stop):
    return range(start, stop, max(1, (stop - start) // MOST_POINTS))


def code_of_hooks(run):
    cells = dict(zip(run.fn.__code__.co_freevars, run.fn.__closure__, strict=True))
    return [vars(cells["Item"].cell_contents)[name].__code__ for name in ("__lt__", "__round__")]


@pytest.fixture(params=["loop", "compiled"])
def one_way_to_run(request):
    """A routine that became hot in the middle of a test would change the count of lines."""
    with hot(request.param == "compiled"):
        yield


@pytest.mark.usefixtures("one_way_to_run")
@pytest.mark.parametrize("part", ["start", "whole", "end"])
def test_during_a_capture(part):
    run = Run(busy)
    run.capture()
    before, process, codes = run.picture(), process_state(), code_of_hooks(run)
    count = interrupt_at(-1, lambda: sideeffect.capture(run.fn))
    spans = {"start": (0, MOST_POINTS), "whole": (0, count), "end": (count - 450, count)}
    interrupted = 0
    for point in sample(*spans[part]):
        try:
            # The count varies a little with what else the process holds, so a run may end first.
            assert interrupt_at(point, lambda: sideeffect.capture(run.fn)) <= point
        except KeyboardInterrupt:
            interrupted += 1
        assert_same(before, run.picture())
        assert (process_state(), code_of_hooks(run)) == (process, codes)
    assert interrupted


@pytest.mark.parametrize("step", ["commit", "undo"])
def test_a_commit_or_undo_is_all_or_nothing(step):
    def prepare():
        run = Run(busy)
        capture = sideeffect.capture(run.fn)
        capture.restore
        if step == "undo":
            capture.commit()
        return run, getattr(capture, step)

    run, action = prepare()
    before = run.picture()
    count = interrupt_at(-1, action)
    after = run.picture()
    assert before != after
    for point in sample(0, count):
        run, action = prepare()
        with pytest.raises(KeyboardInterrupt):
            interrupt_at(point, action)
        assert run.picture() in (before, after)


def test_between_the_stores_of_the_restore_function():
    xs, table = [], {}

    def f():
        xs.append(1)
        table[1] = 2
        xs.append(3)

    capture = sideeffect.capture(f)

    def trace(frame, event, _):
        if frame.f_code is capture.restore.__code__ and table:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    with pytest.raises(KeyboardInterrupt):
        sys.settrace(trace)
        try:
            capture.commit()
        finally:
            sys.settrace(previous)
    assert (xs, table) == ([], {})


def raise_timeout(*_):
    raise TimeoutError


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("handler", "expected"),
    [(signal.default_int_handler, KeyboardInterrupt), (raise_timeout, TimeoutError)],
)
def test_a_real_signal_passes_the_programs_except_clauses(handler, expected):
    xs, table = [], {}

    def f():
        while True:
            try:
                xs.extend(sorted(range(50), key=lambda x: table.setdefault(x, x)))
                sum(range(5000))
            except BaseException:
                pass

    process = process_state()
    previous = signal.signal(signal.SIGVTALRM, handler)
    try:
        for _ in range(20):
            with pytest.raises(expected):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
                sideeffect.capture(f)
            assert (xs, table, process_state()) == ([], {}, process)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_an_interrupt_that_the_program_raises_is_passed_on():
    xs = []

    def f():
        xs.append(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sideeffect.capture(f)
    assert xs == []
