"""`functools.cache` and `lru_cache` under `jit`: the function runs as often as it does without."""

import functools

import pytest

import sideeffect


@pytest.mark.parametrize("size", [None, 1, 3])
@pytest.mark.parametrize("typed", [False, True])
def test_results_effects_and_counts_are_those_of_cpython(size, typed):
    def run(wrap):
        built = []

        @functools.lru_cache(size, typed)
        def table(width, *, scale=1):
            built.append(width)
            return [10 // width * scale]

        def step(first, second):
            try:
                table(first).append(len(built))
                return [*table(second)], [*table(first, scale=2)]
            except ZeroDivisionError:
                return None

        step = wrap(step)
        pairs = [(1, 1), (1, 2), (2, 1), (0, 1), (2.0, 2), (3, 0), (1, 1), (3, 3), (1, 2)]
        return repr([step(*pair) for pair in pairs]), built, table.cache_info()

    assert run(sideeffect.jit) == run(lambda function: function)


def test_a_cached_helper_is_compiled_whole():
    scale = functools.cache(lambda width: width**-0.5)
    shrink = sideeffect.jit(lambda x, width: x * scale(width), strict=True)
    assert [shrink(4.0, width) for width in (4, 4, 16, 16, 4)] == [2, 2, 1, 1, 2]
    assert shrink.stats() == (2, 3, 0)
    scale.cache_clear()
    assert (shrink(4.0, 4), scale.cache_info().misses) == (2, 1)
