"""Iterators and generators that the caller made, and that the call advances."""

import inspect
import itertools

import pytest
from differential import as_cpython, attempt, refused

import sideeffect


@as_cpython
def test_a_cycle_in_its_first_turn_and_after():
    first, later, empty = (itertools.cycle(items) for items in ("abc", "de", ""))
    next(first)
    list(itertools.islice(later, 5))
    return lambda: [(next(first), next(later), next(empty, None)) for _ in range(5)]


@as_cpython
def test_enumerate_and_zip_share_their_source():
    source = iter(range(20))
    numbered, pairs = enumerate(source, 7), zip(source, source, strict=False)
    return lambda: (next(numbered), next(pairs), next(source), next(numbered))


@pytest.mark.parametrize("wrap", [itertools.cycle, enumerate, zip])
@pytest.mark.parametrize("steps", [0, 4])
def test_a_step_before_the_commit_makes_it_stale(wrap, steps):
    iterator = wrap("abcdefg" if wrap is not itertools.cycle else "abc")
    list(itertools.islice(iterator, steps))
    capture = sideeffect.capture(next, iterator)
    assert next(iterator) == capture.result
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


@refused("FOREIGN_ITERATOR")
def test_a_source_that_runs_code():
    numbered = enumerate(map(print, "ab"))
    return lambda: next(numbered)


def rows(log, first, *rest, scale=1, **extra):
    try:
        for item in (first, *rest):
            log.append(extra)
            yield scale // item
    finally:
        log.append(lambda: first)


@pytest.mark.parametrize("last", [3, 0])
def test_a_generator_that_has_not_started_runs_once(last):
    def load(source, into):
        attempt(into.extend, source)
        return inspect.getgeneratorstate(source), list(source)

    log, into = [], []
    source = rows(log, 1, 2, last, scale=6, tag="t")
    capture = sideeffect.capture(load, source, into)
    assert (log, into, inspect.getgeneratorstate(source)) == ([], [], "GEN_CREATED")
    assert capture.commit() == ("GEN_CLOSED", [])
    assert into == [6, 3, 2][: 3 if last else 2]
    assert log[:-1] == [{"tag": "t"}] * 3 and log[-1]() == 1
    assert list(source) == [] and len(log) == 4


def test_a_generator_expression_takes_its_source_with_it():
    numbers = iter([1, 2, 3])
    squares = (n * n for n in numbers)
    first, second = sideeffect.capture(sum, squares), sideeffect.capture(sum, squares)
    assert first.commit() == 14 and list(numbers) == []
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        second.commit()


@refused("FOREIGN_ITERATOR")
def test_a_generator_left_inside_its_try():
    source = rows([], 1, 2)
    return lambda: next(source)


@pytest.mark.parametrize("steps", range(8))
@pytest.mark.parametrize(
    "source", [list, enumerate, lambda text: zip(text, range(3), strict=False)]
)
def test_a_cycle_at_every_step(source, steps):
    plain, traced = itertools.cycle(source("abc")), itertools.cycle(source("abc"))
    for _ in range(steps):
        assert next(plain) == next(traced)
    capture = sideeffect.capture(lambda: [next(traced), next(traced)])
    assert [*capture.commit(), next(traced)] == list(itertools.islice(plain, 3))
