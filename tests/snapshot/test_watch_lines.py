"""A line is exact, or there is none."""

import linecache
import sys
import threading

import pytest

from sideeffect import watch

HAS_MONITORING = hasattr(sys, "monitoring")
pytestmark = pytest.mark.skipif(
    sys.gettrace() is not None and not HAS_MONITORING, reason="another tool has the only hook"
)


def lines(function, *args):
    """For each target, the text of its line."""
    return {
        effect.target: (at := effect.location) and linecache.getline(at.file, at.line).strip()
        for effect in watch(function, *args).effects
    }


def step(n):
    return n % 7


def test_a_store_belongs_to_the_caller_and_not_to_the_callee_before_it():
    def inner(row):
        row["b"] = 1
        return 2

    def outer(row):
        row["a"] = inner(row)
        row["c"] = 1
        row["c"] = 2

    assert lines(outer, {}) == {
        "row['b']": 'row["b"] = 1',
        "row['a']": 'row["a"] = inner(row)',
        "row['c']": 'row["c"] = 2',
    }
    stack = watch(outer, {}).effects[0].stack
    assert [at.function.rpartition(".")[2] for at in stack] == ["inner", "outer"]


def test_generators_and_exceptions_hand_the_line_over():
    def numbers(row):
        row["sent"] = yield 1
        raise KeyError

    def drive(row):
        source = numbers(row)
        row["first"] = next(source)
        try:
            source.send(2)
        except KeyError:
            row["failed"] = True

    assert list(lines(drive, {}).values()) == [
        'row["first"] = next(source)',
        'row["sent"] = yield 1',
        'row["failed"] = True',
    ]


def test_each_round_of_a_short_loop_has_its_line():
    def mark(rows):
        for number, row in enumerate(rows):
            if number % 2:
                row["odd"] = True
            else:
                row["even"] = True

    found = lines(mark, [{} for _ in range(40)])
    assert len(found) == 40
    assert all(
        text == f'row["{target.split(chr(39))[1]}"] = True' for target, text in found.items()
    )


def test_a_long_loop_gives_no_wrong_line():
    def mark(rows, totals):
        for number in range(100_000):
            if number == 70_000:
                rows[0]["rare"] = True
            totals["n"] = number
            rows[number // 1000]["seen"] = True
        totals["done"] = True

    found = lines(mark, [{} for _ in range(100)], {})
    assert found["totals['n']"] == 'totals["n"] = number'
    for target, text in found.items():
        is_sure = HAS_MONITORING and target in ("rows[0]['rare']", "totals['done']")
        assert (text is None and not is_sure) or target.split("'")[1] in text


def test_lines_go_on_after_long_work_in_a_call():
    def heavy():
        for number in range(100_000):
            step(number)

    def work(row):
        row["sum"] = sum(step(n) for n in range(100_000))
        heavy()
        row["done"] = True

    assert list(lines(work, {}).values()) == [
        'row["sum"] = sum(step(n) for n in range(100_000))',
        'row["done"] = True',
    ]


def test_another_threads_change_is_not_given_to_the_line_that_waits():
    def fill(mine):
        mine.append(1)

    def work(mine, theirs):
        for thread in (
            threading.Thread(target=fill, args=(mine,)),
            threading.Thread(target=theirs.append, args=(1,)),
        ):
            thread.start()
            thread.join()

    found = lines(work, [], [])
    assert found["theirs"] is None
    assert found["mine"] in ("mine.append(1)", None)


def test_another_tool_keeps_its_hook():
    def tool(frame, event, argument):
        seen.add(frame.f_code.co_name)

    seen, before = set(), sys.gettrace()
    sys.settrace(tool)
    try:
        run = watch(lambda rows: rows.append(step(1)), [])
        assert sys.gettrace() is tool
    finally:
        sys.settrace(before)
    assert "step" in seen
    assert bool(run.effects[0].stack) == (run.effects[0].location is not None) == HAS_MONITORING
