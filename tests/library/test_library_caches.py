import enum
import functools
import math
import re
import urllib.parse
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code

ARGUMENTS = st.lists(st.sampled_from([0, 1, 1.0, "a", (1, 2), None, -1, "clear", "named"]))


def cached(maxsize, typed, warm):
    calls = []

    @functools.lru_cache(maxsize, typed)
    def load(key, extra=None):
        calls.append(key)
        if key == -1:
            raise KeyError(key)
        return [key]

    use(load, warm)
    return load, calls


def use(load, keys):
    results = []
    for key in keys:
        try:
            if key == "clear":
                load.cache_clear()
            results.append(load(0, extra=1) if key == "named" else load(key))
        except KeyError:
            results.append(tuple(load.cache_info()))
    return results


@given(st.sampled_from([None, 0, 1, 3]), st.booleans(), ARGUMENTS, ARGUMENTS, ARGUMENTS)
def test_a_cache_behaves_as_in_cpython(maxsize, typed, warm, keys, later):
    plain, plain_calls = cached(maxsize, typed, warm)
    load, calls = cached(maxsize, typed, warm)
    capture = sideeffect.capture(use, load, keys)
    assert (load.cache_info(), calls) == (plain.cache_info(), plain_calls)
    assert capture.commit() == use(plain, keys)
    assert (use(load, later), load.cache_info()) == (use(plain, later), plain.cache_info())
    assert calls == plain_calls


@given(st.sampled_from([None, 0, 1, 3]), st.booleans(), ARGUMENTS, ARGUMENTS, ARGUMENTS)
def test_an_undo_puts_the_entries_back(maxsize, typed, warm, keys, later):
    plain, plain_calls = cached(maxsize, typed, warm)
    load, calls = cached(maxsize, typed, warm)
    capture = sideeffect.capture(use, load, keys)
    capture.commit()
    capture.undo()
    assert (use(load, later), load.cache_info()) == (use(plain, later), plain.cache_info())
    assert calls == plain_calls


def test_the_commit_caches_the_very_result():
    load, calls = cached(None, False, [])
    result = sideeffect.capture(load, 5).commit()
    assert load(5) is result
    assert calls == [5]


@pytest.mark.parametrize("maxsize", [None, 2])
def test_a_miss_that_has_become_a_hit_is_stale(maxsize):
    load = functools.lru_cache(maxsize)(lambda key: [key])
    capture = sideeffect.capture(load, 5)
    load(5)
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_a_cache_made_in_the_call_works_afterwards():
    def fn():
        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        return fib(30), fib

    (number, fib), (_, plain) = sideeffect.capture(fn).result, fn()
    assert (number, fib.cache_info()) == (832040, plain.cache_info())


def test_cached_methods_and_c_functions():
    class Shape:
        @functools.lru_cache  # noqa: B019
        def area(self, n):
            return n * n

    factorial = functools.cache(math.factorial)
    assert sideeffect.capture(lambda s: (s.area(3), factorial(4)), Shape()).commit() == (9, 24)
    assert (Shape.area.cache_info().misses, factorial.cache_info().misses) == (1, 1)
    assert refusal(functools.cache(Shape)).code is Code.NOT_RESTORABLE


def test_a_hash_with_effects_is_refused():
    class Counting:
        count = 0

        def __hash__(self):
            self.count += 1
            return 1

    key = Counting()
    assert refusal(functools.cache(lambda key: 1), key).code is Code.NOT_RESTORABLE
    assert key.count == 0


def test_the_standard_librarys_caches_are_no_effects_and_never_stale():
    class Mode(enum.Flag):
        A = 1
        B = 2

    def fn():
        found = re.match(r"(x)+never seen before", "xxNEVER seen before", re.I | re.S)
        return urllib.parse.urlsplit("a://b/never-seen").path, found[1], (Mode.A | Mode.B).value

    capture = sideeffect.capture(fn)
    assert capture.effects == ()
    urllib.parse.urlsplit("a://b/never-seen")
    assert capture.commit() == ("/never-seen", "x", 3)


def test_a_dry_run_does_not_use_up_a_patterns_warning():
    def fn():
        return re.compile("[[a]")

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        sideeffect.capture(fn)
        sideeffect.capture(fn).commit()
    assert [(w.category, w.filename) for w in seen] == [(FutureWarning, __file__)]
    assert agrees(lambda: re.compile("(")) == []
