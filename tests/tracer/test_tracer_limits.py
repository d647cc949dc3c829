"""Limits on steps, depth and memory, and costs that follow the work done."""

import collections
import functools
import itertools
import sys
import tracemalloc

import pytest

import sideeffect
from sideeffect import Limits, Tracer
from sideeffect.interpreter import budget


def function_of(body):
    space = {"itertools": itertools}
    exec(f"def f(xs):\n    n, text = 3, 'a'\n    xs.append(0)\n    {body}", space)
    return space["f"]


def refusal_of(function, **limits):
    xs = [1]
    with pytest.raises(sideeffect.CaptureError) as caught:
        Tracer(limits=Limits(**limits)).capture(function, xs)
    assert xs == [1]
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.location.line > 0
    return diagnostic


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "while True: xs.append(1)",
        "while True:\n        try: 1 / 0\n        except BaseException: pass",
        "while True: n *= n",
        "for x in xs: xs.append(x)",
        "sum(itertools.count())",
        "xs.extend(itertools.cycle(xs))",
        "any(iter(int, 1))",
        "max(x for x in itertools.repeat(1))",
        "a, *b = itertools.count()",
        "sum(range(10**15))",
        "0.5 in range(10**15)",
    ],
)
def test_an_endless_loop_is_refused(body):
    diagnostic = refusal_of(function_of(body), steps=20_000)
    assert diagnostic.code.name == "STEP_LIMIT"
    assert "20,000 steps" in diagnostic.message


@pytest.mark.parametrize(
    "body",
    [
        "while True: text += text",
        "while True: xs += xs",
        "while True: xs *= 2",
        "while True: n = 2 ** n",
        "while True: xs.append(bytearray(10_000))",
        "text * 10**12",
        "xs * 10**11",
    ],
)
def test_endless_growth_is_refused(body):
    assert refusal_of(function_of(body), memory=1_000_000).code.name == "MEMORY_LIMIT"


def test_a_value_that_no_machine_could_hold_is_the_programs_error():
    assert type(sideeffect.capture(function_of("[0] * 2**62"), []).exception) is MemoryError


def test_time_that_c_code_takes_counts(monkeypatch):
    monkeypatch.setattr(budget, "_INTERVAL", 0)
    monkeypatch.setattr(budget, "thread_time", itertools.count().__next__)
    assert "after 24 s" in refusal_of(function_of("while True: sum(xs)")).message


def test_memory_that_no_value_shows_counts(monkeypatch):
    monkeypatch.setattr(budget, "_INTERVAL", 0)
    monkeypatch.setattr(budget, "process_size", itertools.count(0, 10**8).__next__)
    assert refusal_of(function_of("while True: text.split()")).code.name == "MEMORY_LIMIT"


def test_a_raised_limit_lets_the_call_end():
    function = function_of("for n in range(2000): xs.append(n)")
    assert refusal_of(function, steps=3000).code.name == "STEP_LIMIT"
    assert len(Tracer(limits=Limits(steps=300_000)).capture(function, []).effects) == 2001


def recurse(xs):
    xs.append(1)
    return recurse(xs)


def recurse_through_c(xs):
    return sorted([xs], key=recurse_through_c)


def recurse_through_generators(xs):
    def down():
        yield from down()

    return list(down())


def recurse_through_hooks(xs):
    class Deep:
        def __repr__(self):
            return repr([Deep()])

    return repr(Deep())


def recurse_through_models(xs):
    class Deep:
        def __init__(self):
            getattr(self, "deeper", None)

        @property
        def deeper(self):
            return functools.partial(Deep)()

    return Deep()


RECURSIONS = [
    recurse,
    recurse_through_models,
    recurse_through_c,
    recurse_through_generators,
    recurse_through_hooks,
]


@pytest.mark.parametrize(
    ("function", "limit"),
    [(function, 1000) for function in RECURSIONS]
    + [(recurse_through_c, 1_000_000), (recurse_through_models, 1_000_000)],
)
def test_endless_recursion_is_refused(function, limit):
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(limit)
    try:
        assert refusal_of(function).code.name == "DEPTH_LIMIT"
        assert sys.getrecursionlimit() == limit
    finally:
        sys.setrecursionlimit(previous)


def test_recursion_that_cpython_allows_is_captured():
    def down(xs, depth=800):
        return depth and 1 + down(xs, depth - 1)

    assert sideeffect.capture(down, []).result == 800
    assert refusal_of(down, depth=100).code.name == "DEPTH_LIMIT"


def test_the_program_raises_the_recursion_limit():
    def down(depth):
        return depth and 1 + down(depth - 1)

    def f():
        sys.setrecursionlimit(limit + 1500)
        return down(limit + 100), sys.getrecursionlimit()

    limit = sys.getrecursionlimit()
    capture = sideeffect.capture(f)
    assert (capture.result, sys.getrecursionlimit()) == ((limit + 100, limit + 1500), limit)
    assert [(effect.target, effect.new) for effect in capture.effects] == [("sys", (limit + 1500,))]
    capture.commit()
    assert sys.getrecursionlimit() == limit + 1500
    capture.undo()
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize(("value", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_limit_is_a_positive_int(value, error):
    with pytest.raises(error, match=r"Limits\.steps"):
        Limits(steps=value)


def exercise(function, *args):
    capture = sideeffect.capture(function, *args)
    [str(effect) for effect in capture.effects]
    capture.commit()
    capture.undo()


def lines_run(*call):
    lines = itertools.count()

    def trace(*_):
        next(lines)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        exercise(*call)
    finally:
        sys.settrace(previous)
    return next(lines)


def peak_memory(*call):
    tracemalloc.start()
    try:
        exercise(*call)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def touch_list(xs):
    xs[0], xs[-1] = xs[-1], xs[len(xs) // 2]
    xs.append(xs.pop() + sum(xs[:3]))
    for index, x in enumerate(xs):
        if index == 2 and xs:
            return x


def touch_dict(table):
    table[1] += table.get(2, 0) + len(table)
    table.update({3: [4]})
    table.setdefault(5, 0)
    table[6] = (7, 8) in table


def touch_set(members):
    members.discard(1)
    members.add(1 + (5 in members))


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (touch_list, list),
        (touch_dict, lambda keys: dict.fromkeys(keys, 0)),
        (touch_dict, lambda keys: collections.defaultdict(int, dict.fromkeys(keys, 0))),
        (touch_dict, lambda keys: collections.OrderedDict.fromkeys(keys, 0)),
        (touch_set, set),
    ],
)
def test_cost_does_not_follow_the_size_of_a_container(function, make):
    small, large = make(range(1000)), make(range(200_000))
    exercise(function, small)
    exercise(function, large)  # a list may have to grow once
    fewest = min(lines_run(function, large) for _ in range(4))  # a routine may be due to compile
    assert fewest < 1.1 * lines_run(function, small)
    least = min(peak_memory(function, large) for _ in range(2))  # any table may be due to grow
    assert least < peak_memory(function, small) + 100_000  # a copy: 1.6 MB


def many_effects(count, xs, table, box):
    for number in range(count):
        xs.append([number])
        table[number] = box.last = xs[-1]
        if number % 2:
            del table[number - 1]
            xs.pop()


def drop_a_generator_late(count, xs):
    def guarded():
        try:
            yield
        finally:
            xs.append("closed")

    holder = [[guarded()]]
    next(holder[0][0])
    for number in range(count):
        xs.append(number)
    holder.clear()


def test_watching_a_generator_keeps_the_cost_linear():
    exercise(drop_a_generator_late, 1, [])
    few, many = (lines_run(drop_a_generator_late, count, []) for count in (30, 300))
    assert many < 11 * few


def test_cost_is_linear_in_the_effects():
    class Box:
        pass

    exercise(many_effects, 120, [], {}, Box())
    few, many = (lines_run(many_effects, count, [], {}, Box()) for count in (120, 1200))
    assert many < 11 * few
