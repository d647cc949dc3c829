"""Runs a stateful JAX program eagerly and compiled, and counts the work that stays eager."""

import contextlib
import io
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np

import sideeffect
from sideeffect.backends.jax_callables import enters_jax

WIDTH = 3


class Box:
    def __init__(self, **fields):
        vars(self).update(fields)


def rand(seed, *shape):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape).astype("float32") / 2)


def batch(n):
    return rand(100 + n, 4, WIDTH), rand(200 + n, 4, WIDTH)


def layers():
    return [{"w": rand(n, WIDTH, WIDTH), "b": jnp.zeros(WIDTH)} for n in range(2)]


def predict(params, x):
    for layer in params:
        x = jnp.tanh(x @ layer["w"] + layer["b"])
    return x


def mse(params, x, y):
    return jnp.mean((predict(params, x) - y) ** 2)


def sgd(params, grads, rate=0.1):
    return jax.tree.map(lambda p, g: p - rate * g, params, grads)


def _leaves(tree):
    found = []
    for path, leaf in jax.tree.leaves_with_path(tree):
        is_array = isinstance(leaf, jax.Array)
        if is_array and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            leaf = jax.random.key_data(leaf)
        if not callable(leaf):
            kind = "array" if is_array else type(leaf)
            found.append(
                ((jax.tree_util.keystr(path), kind, np.asarray(leaf).dtype), np.array(leaf))
            )
    return found


def _run(program, wrap, calls):
    step, state, *more = program()
    arguments, step = more[0] if more else batch, wrap(step)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        results = [step(*arguments(n)) for n in range(calls)]
    return _leaves((results, state(), out.getvalue())), step, arguments


def eager_operations(step, args):
    entered = []
    with contextlib.redirect_stdout(io.StringIO()):
        sys.setprofile(
            lambda frame, event, _: event == "call" and entered.append(enters_jax(frame))
        )
        try:
            step(*args)
        finally:
            sys.setprofile(None)
    return sum(entered)


def check(program, strict=True, calls=4, eager=0, reference=contextlib.nullcontext):
    """`program()` gives a step, a function for its state, and perhaps one for its arguments.

    The compiled step must give what the plain one gives, with at most `eager` operations outside
    its cores in a warm call. It is returned.
    """
    with reference():
        want = _run(program, lambda step: step, calls)[0]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "most of the array work")
        got, step, arguments = _run(
            program, lambda step: sideeffect.jit(step, backend="jax", strict=strict), calls
        )
    assert [label for label, _ in got] == [label for label, _ in want]
    for (label, one), (_, other) in zip(got, want, strict=True):
        if one.dtype.kind == "f":
            np.testing.assert_allclose(one, other, rtol=2e-3, atol=2e-5, err_msg=label[0])
        else:
            np.testing.assert_array_equal(one, other, err_msg=label[0])
    assert eager_operations(step, arguments(calls)) <= eager, step.explain()
    assert step.stats().fallbacks == 0, step.explain()
    assert "array operation" in step.explain()
    return step


def programs(space, prefix):
    """For `pytest.mark.parametrize`: the functions whose names begin so."""
    return [function for name, function in space.items() if name.startswith(prefix)]
