"""Where a compiled core could give other numbers than eager JAX, and must not."""

import pytest

import sideeffect

jax = pytest.importorskip("jax")
jnp, np = jax.numpy, pytest.importorskip("numpy")

from jax.experimental import io_callback  # noqa: E402
from jax_checks import programs  # noqa: E402

ONES = jnp.ones(3)
STAMP = np.array([1_700_000_000_000])


def case_unused_calls_with_effects(wrap):
    total, seen = jax.new_ref(jnp.zeros(3)), []
    add = jax.jit(lambda x: total.__setitem__(..., total[...] * 2 + x))
    report = jax.jit(lambda x: io_callback(lambda value: seen.append(value.sum()), None, x))

    def under_grad(x):
        report(jax.lax.stop_gradient(x))
        return x.sum()

    step = wrap(lambda x: (add(x), report(x), add(x + 1), jax.grad(under_grad)(x)) and None)
    step(ONES), step(ONES)
    jax.effects_barrier()
    return total[...], seen


def case_effects_keep_their_order_whatever_uses_them(wrap):
    count = jax.new_ref(jnp.zeros(()))

    def bump(x):
        count[...] += 1
        return x

    def both(x):
        before = count[...]
        later = jax.lax.fori_loop(0, 3, lambda _, x: bump(x), x)
        return count[...] * 100 + later + jax.jit(bump)(x) + before * 10

    step = wrap(lambda x: (both(x), jax.lax.cond(x[0] > 0, both, both, x)))
    return step(ONES), step(ONES), count[...]


def case_an_effect_is_not_repeated_by_a_later_failure(wrap):
    total = jax.new_ref(jnp.zeros(()))

    def step(x):
        total[...] += 1
        try:
            return 1 / float(x)
        except ZeroDivisionError:
            return None

    step = wrap(step)
    return step(ONES[0]), step(ONES[0] * 0), total[...]


def case_a_number_from_an_array_fails(wrap):
    def step(x):
        try:
            return int(x * 2), 1 / float(x)
        except (ValueError, ZeroDivisionError) as error:
            return type(error).__name__

    step = wrap(step)
    return [step(jnp.float32(n)) for n in (1, 0, np.nan, 2)]


def case_a_number_from_an_array_is_a_key(wrap):
    seen, rows = {0: 0, 1: 0, 2: 0}, [[], [], []]

    def step(x):
        seen[0] = 5
        seen[int(x)] = 7
        rows[int(x)].append(seen[0])
        return len(rows[1])

    step = wrap(step)
    return [step(jnp.int32(n)) for n in (2, 1, 0, 2, 1)], seen, rows


def case_scratch_array(wrap):
    def step(x):
        mask, out = np.zeros(3, "float32"), []
        first = mask[:2]
        for index in range(3):
            mask[index] = 1
            out += [(x * mask).sum(), jnp.array(first), jax.grad(lambda x: x @ mask)(x)]
            jax.block_until_ready(out)
        return out, mask

    return wrap(step)(ONES)


def case_jitted_helper_sees_earlier_writes(wrap):
    state = {"w": ONES, "n": 1}

    def inner(x):
        return x * state["n"]

    helper = jax.jit(lambda x: inner(x) * state["w"])

    def step(x):
        state["n"] += 1
        state["w"] += 1
        return jax.vmap(helper)(x)

    step = wrap(step)
    return step(ONES), step(ONES), step(ONES)


def case_jitted_helper_counts_its_traces(wrap):
    state = {"traces": 0}

    @jax.jit
    def helper(x):
        state["traces"] += 1
        return x

    step = wrap(lambda x: (state["traces"], helper(x), state["traces"]))
    return step(ONES), step(ONES)


def case_wide_ints(wrap):
    cast = wrap(lambda a: jnp.asarray(a, dtype=jnp.float32))
    inside = wrap(lambda a: jax.grad(lambda x, a: x.sum() * a.astype("float32")[0])(ONES, a))
    return cast(np.array([1])), cast(STAMP), inside(np.array([1])), inside(STAMP)


def case_floats_to_ints(wrap):
    cast = wrap(lambda t: jnp.int32(t))
    arrays = wrap(lambda a: jnp.array(a, "int32"))
    return cast(1.5), cast(2.9999999999), cast(16777217.0), arrays(np.array([16777217.0]))


def case_overflow(wrap):
    cast = wrap(lambda n: jnp.array([0, n], dtype="uint8"))
    return cast(1), cast(-1)


def case_negative_power(wrap):
    power = wrap(lambda x, n: jnp.power(x, n))
    return power(jnp.arange(2), 2), power(jnp.arange(2), -1)


def case_slices_at_the_ends(wrap):
    cut = wrap(lambda x, at: x[at : at + 2])
    return [cut(jnp.arange(5), at) for at in (0, 3, 4, -2, -4, 1)]


def case_configuration(wrap):
    step = wrap(lambda n: (jax.random.PRNGKey(n), jnp.result_type(float).itemsize))
    results = [step(1)]
    for context in (jax.default_prng_impl("rbg"), jax.enable_x64(True)):
        with context:
            results.append(repr(step(1)))
    return results


def case_checks_for_nans(wrap):
    step = wrap(lambda x: jnp.nan_to_num(x / x))
    step(ONES * 0)
    with jax.debug_nans(True):
        return step(ONES * 0)


def outcome(case, wrap):
    try:
        return repr(case(wrap))
    except (ArithmeticError, TypeError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("case", programs(globals(), "case_"))
def test_the_numbers_are_those_of_eager_jax(case):
    want = outcome(case, lambda function: function)
    assert outcome(case, lambda function: sideeffect.jit(function, backend="jax")) == want


def test_a_jitted_helper_that_was_run_once_is_part_of_the_core():
    state = {"n": 1}
    helper = jax.jit(lambda x: x * state["n"])

    def step(x):
        state["n"] += 1
        return helper(x) + 1

    strict = sideeffect.jit(step, backend="jax", strict=True)
    with pytest.raises(sideeffect.CaptureError, match="yet to trace"):
        strict(ONES)
    assert step(ONES).tolist() == strict(ONES).tolist() == [3, 3, 3]
