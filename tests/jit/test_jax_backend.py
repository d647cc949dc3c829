"""Stateful Python under backend="jax", held against eager JAX."""

import collections
import contextlib
import functools
import gc
import io
import pathlib
import re
import runpy
import types
import weakref

import pytest

import sideeffect

jax = pytest.importorskip("jax")
jnp, np = jax.numpy, pytest.importorskip("numpy")

X = jnp.linspace(-1.0, 1.0, 6).reshape(3, 2)
Pair = collections.namedtuple("Pair", "left right")


class State:
    def __init__(self, **fields):
        self.w = jnp.array([0.5, -1.5])
        self.step, self.rate, self.history = 0, 0.1, []
        vars(self).update(fields)


def assert_alike(want, got):
    assert type(got) is type(want)
    if isinstance(want, jax.Array):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if jax.dtypes.issubdtype(want.dtype, jax.dtypes.prng_key):
            want, got = jax.random.key_data(want), jax.random.key_data(got)
        assert got.weak_type == want.weak_type
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)
    elif isinstance(want, State | dict):
        want, got = (getattr(each, "__dict__", None) or each for each in (want, got))
        assert list(got) == list(want)
        assert_alike(list(want.values()), list(got.values()))
    elif isinstance(want, list | tuple):
        for pair in zip(want, got, strict=True):
            assert_alike(*pair)
    elif isinstance(want, np.ndarray):
        np.testing.assert_allclose(got, want)
    elif not callable(want):
        assert got == want


def run_both(step, make=State, between=lambda state, n: None, calls=4, strict=True):
    """Gives the compiled function, once it has done what the plain one does."""
    compiled = sideeffect.jit(step, backend="jax", strict=strict)
    seen = []
    for function in (step, compiled):
        state, results = make(), []
        with contextlib.redirect_stdout(io.StringIO()) as out:
            for n in range(calls):
                between(state, n)
                results.append(function(state, X))
        seen.append((state, results, out.getvalue()))
    assert_alike(*seen)
    return compiled


def decay(state, n):
    state.rate = 0.1 / (n + 1)


def loss(w, x, scale=1.0):
    return jnp.sum((x @ w) ** 2) * scale


@jax.custom_jvp
def clipped(x):
    return x


clipped.defjvp(lambda primals, tangents: (clipped(primals[0]), tangents[0] * LIMIT.value))
LIMIT = types.SimpleNamespace(value=0.5)
premade = jax.grad(lambda w, x: loss(w, x) * LIMIT.value)
jitted = jax.jit(loss)


def arithmetic(s, x):
    s.step += 1
    s.w = s.w - s.rate * x.sum(axis=0) / (1 - 0.9**s.step)
    s.w *= -abs(s.w) + 2
    s.history.append((s.step, s.w[0], s.w > 0))
    return s.w.T, x.shape, x.ndim, len(x), x.dtype == jnp.float32


def indexing(s, x):
    s.step += 1
    s.w = s.w.at[s.step % 2].add(x[s.step % 3, 1:].sum())
    return x[..., None], x[::-1].reshape(x.shape[1], -1).astype(jnp.float16)


def closure_under_grad(s, x):
    value, grads = jax.value_and_grad(lambda w: loss(w, x, s.rate))(s.w)
    s.w -= s.rate * grads
    return value


def number_passed_through_grad(s, x):
    def objective(w, state, rate):
        return loss(w, x, 1 - rate), {"rate": rate, "step": state.step, "name": "aux", "w": w}

    s.step += 1
    grads, aux = jax.grad(objective, has_aux=True)(s.w, s, s.rate)
    s.w -= 0.1 * grads
    return aux


def scanning(s, x):
    def body(carry, row):
        return carry * s.rate + row, carry.sum()

    s.w, sums = jax.lax.scan(body, s.w, x)
    return sums


def nested_transforms(s, x):
    each = jax.vmap(
        jax.grad(lambda w, row, rate: jnp.tanh(row @ w) * rate), in_axes=(None, 0, None)
    )
    s.w -= each(s.w, x, s.rate).mean(0)


def control_flow(s, x):
    s.w = jax.lax.cond(s.w[0] > 0, lambda w: w - s.rate * 3, lambda w: w + s.rate, s.w)
    return jax.lax.fori_loop(0, 3, lambda i, total: total + x[i] * s.rate, jnp.zeros(2))


def kinds_of_callable(s, x):
    s.w = jax.nn.relu(jnp.add(s.w, jitted(s.w, x, s.rate))) * jnp.float32(s.rate)
    return functools.partial(jnp.sum, axis=0)(x), jnp.iinfo(jnp.int8).max, sum(row for row in x)


def trees(s, x):
    tree = {"z": s.w, "a": Pair([x, None], s.rate)}
    doubled = jax.tree.map(lambda leaf: s.history.append(1) or leaf * 2, tree)
    leaves, structure = jax.tree.flatten(doubled)
    return doubled, structure.unflatten(leaves[::-1]), isinstance(s.w, jax.Array), tree


@jax.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (doubled(x), x), lambda x, gradient: (gradient * x * LIMIT.value,))


def custom_rule(s, x):
    s.w -= s.rate * jax.grad(lambda w: doubled(w).sum())(s.w)


def through_containers(s, x):
    named = {"w": s.w * s.rate, "b": x + 1}
    more = {**named.copy(), "c": x * 2}
    values = list(more.values()) + [x]
    return [more[name].sum() for name in sorted(more)], jnp.concatenate(values[1:]), str(x.dtype)


def texts(s, x):
    s.step += 1
    total = jnp.sum(x**2 > 0.5) + s.step
    print("step", s.step, total, {"total": total}, f"{total:>4} {total!r}")
    s.history.append("%d" % total)  # noqa: UP031


@pytest.mark.parametrize(
    "step",
    [
        arithmetic,
        indexing,
        closure_under_grad,
        number_passed_through_grad,
        scanning,
        nested_transforms,
        control_flow,
        kinds_of_callable,
        trees,
        custom_rule,
        through_containers,
        texts,
    ],
)
def test_matches_eager_in_one_trace_while_the_numbers_change(step):
    assert run_both(step, between=decay).stats() == (1, 3, 0)


def test_keys_are_unpacked():
    def step(s, x):
        s.key, sub = jax.random.split(s.key)
        return jax.random.normal(sub, x.shape)

    for make in (jax.random.key, jax.random.PRNGKey):
        assert run_both(step, lambda make=make: State(key=make(3))).stats().traces == 1


def test_what_a_callback_reads_is_never_stale(monkeypatch):
    def step(s, x):
        through_rule = jax.grad(lambda w: clipped(w * s.table).sum())(s.w)
        return premade(s.w, x), through_rule

    def between(state, n):
        monkeypatch.setattr(LIMIT, "value", 0.5 + n)
        state.table[0] = n

    compiled = run_both(step, lambda: State(table=np.ones(2, np.float32)), between)
    assert compiled.stats().traces == 1


def test_a_number_that_decides_a_shape_is_guarded():
    def step(s, x):
        s.step += 1
        return jnp.zeros(1 + s.step // 3) + s.step

    assert run_both(step).stats() == (2, 2, 0)


def test_an_int_never_wraps():
    def step(s, x):
        s.step = s.step * 2**40 + 1
        return x * 2

    run_both(step)


def test_a_new_shape_or_dtype_is_a_new_trace():
    def between(state, n):
        state.w = [jnp.ones(2), jnp.ones((3, 2)), jnp.ones(2, jnp.int32), jnp.zeros(2)][n]

    compiled = run_both(lambda s, x: (s.w.shape, x * s.w), between=between)
    assert compiled.stats() == (3, 1, 0)
    assert "s.w.shape == (2,)` failed" in compiled.explain()


def test_identity_and_order_survive():
    def step(s, x):
        s.params["z"] = s.params["a"] = s.params["z"] * 2
        s.same = x

    state = State(params={"z": X, "a": X})
    params, compiled = state.params, sideeffect.jit(step, backend="jax", strict=True)
    for _ in range(2):
        compiled(state, X)
    assert state.params is params
    assert list(params) == ["z", "a"]
    assert params["z"] is params["a"]
    assert state.same is X


def test_the_arrays_are_computed_by_one_jitted_function(monkeypatch):
    cores, real = [], jax.jit
    monkeypatch.setattr(jax, "jit", lambda core: cores.append(core) or real(core))
    compiled = run_both(closure_under_grad, between=decay)
    [core] = cores
    assert len(core.graph.outputs) == 2
    assert "mul" not in compiled.explain()


def branch(s, x):
    s.w = s.w + 1
    if s.w[1] > 0:
        s.step += 1


def back_into_an_array(s, x):
    s.w = s.w * 2
    s.w = s.w * s.w[0].item()


def branch_on_a_number(s, x):
    s.w = s.w * 2
    s.step += 1 if float(s.w[0]) > 2 else 2


@pytest.mark.parametrize("step", [branch, back_into_an_array, branch_on_a_number])
def test_needing_a_value_is_an_explained_break(step):
    [reason] = run_both(step, strict=False).explain().diagnostics
    assert reason.code.name == "ARRAY_VALUE_NEEDED"
    assert reason.location.line == step.__code__.co_firstlineno + 2
    state = State()
    with pytest.raises(sideeffect.CaptureError, match="ARRAY_VALUE_NEEDED"):
        sideeffect.jit(step, backend="jax", strict=True)(state, X)
    assert_alike(State(), state)


def test_an_error_in_jax_is_jax_own_and_comes_after_the_earlier_effects():
    def step(s, x):
        s.step += 1
        return x @ x

    state = State()
    with pytest.raises(TypeError, match="contracting dimensions"):
        sideeffect.jit(step, backend="jax")(state, X)
    assert state.step == 1


def test_no_array_is_kept_alive():
    compiled = sideeffect.jit(closure_under_grad, backend="jax", strict=True)
    state, x = State(), X + 1
    references = [weakref.ref(each) for each in (state, state.w, x)]
    compiled(state, x)
    del state, x
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize("name", ["adam", "clipped adamw", "momentum"])
def test_an_optax_step_over_nested_parameters(name):
    optax = pytest.importorskip("optax")
    optimizer = {
        "adam": optax.adam(1e-2),
        "momentum": optax.sgd(0.1, momentum=0.9),
        "clipped adamw": optax.chain(
            optax.clip_by_global_norm(1.0), optax.adamw(optax.cosine_decay_schedule(1e-2, 10))
        ),
    }[name]

    def make():
        params = {"out": {"w": jnp.ones(4)}, "layers": [{"w": jnp.ones((2, 4)), "b": jnp.zeros(4)}]}
        return State(params=params, opt=optimizer.init(params))

    def objective(params, x):
        for layer in params["layers"]:
            x = jax.nn.gelu(x @ layer["w"] + layer["b"])
        return jnp.mean((x @ params["out"]["w"]) ** 2), {"largest": x.max()}

    def step(s, x):
        (value, aux), grads = jax.value_and_grad(objective, has_aux=True)(s.params, x)
        updates, s.opt = optimizer.update(grads, s.opt, s.params)
        s.params = optax.apply_updates(s.params, updates)
        s.step += 1
        s.history.append({"loss": value, **aux})

    assert run_both(step, make, calls=6).stats().traces <= 2


def test_the_example_trains_where_jax_jit_does_not(capsys):
    example = pathlib.Path(__file__).parents[2] / "examples" / "train_jax.py"
    runpy.run_path(str(example), run_name="__main__")
    rows = [re.findall(r"\d+\.?\d*", line) for line in capsys.readouterr().out.splitlines()]
    eager, lost, ours = ([float(number) for number in row] for row in rows)
    assert ours == pytest.approx(eager, abs=0.02)
    assert ours[1] < ours[0] / 2
    assert lost == [eager[0], eager[0], 1, 1]
