"""Training steps as people write them: all of their array work must be in a core."""

import collections
import contextlib
import functools
import io
import itertools
import logging
import math
import random
import time
import warnings

import pytest

import sideeffect

jax = pytest.importorskip("jax")
jnp, np = jax.numpy, pytest.importorskip("numpy")

from jax.flatten_util import ravel_pytree  # noqa: E402
from jax_checks import (  # noqa: E402
    WIDTH,
    Box,
    batch,
    check,
    layers,
    mse,
    predict,
    programs,
    rand,
    sgd,
)


def trainer(**fields):
    """Gives a state, and a function that trains it on one batch and returns the loss."""
    s = Box(params=layers(), n=0, **fields)

    def train(x, y):
        loss, grads = jax.value_and_grad(mse)(s.params, x, y)
        s.params = sgd(s.params, grads)
        return loss

    return s, train


# Whole under strict


def whole_counter_below_the_update():
    s, train = trainer(ema=layers())

    def step(x, y):
        train(x, y)
        s.n += 1
        decay = min(0.99, (1 + s.n) / (10 + s.n))
        s.ema = jax.tree.map(lambda e, p: decay * e + (1 - decay) * p, s.ema, s.params)

    return step, lambda: vars(s)


def whole_metrics_as_numbers():
    s, train = trainer(total=0.0, best=9.0, history=collections.defaultdict(list), rows=[])

    def step(x, y):
        loss = train(x, y)
        right = (predict(s.params, x).argmax(-1) == y.argmax(-1)).sum()
        s.n += int(right)
        s.total = 0.9 * s.total + 0.1 * loss.item()
        s.best = min(s.best, float(loss))
        s.history["perplexity"].append(round(math.exp(loss), 2))
        s.rows.append({"loss": np.asarray(loss), "row": x[0].tolist(), "ok": bool(loss < 1)})
        print(f"{s.total:.2f} {s.total / (len(s.rows) + 1):.2f}", int(right))
        return {name: float(value) for name, value in {"loss": loss}.items()}

    return step, lambda: {**vars(s), "history": dict(s.history)}


def whole_log_records():
    s, train = trainer(stream=io.StringIO())
    log, handler = logging.Logger("train"), logging.StreamHandler(s.stream)
    handler.setFormatter(logging.Formatter("%(filename)s %(funcName)s %(lineno)d %(message)s"))
    log.addHandler(handler)

    def step(x, y):
        s.n += 1
        log.info("step %d: %.2f", s.n, train(x, y))
        log.warning(f"and then {train(x, y):.2f}")

    return step, lambda: (s.params, s.stream.getvalue())


def whole_flattened_parameters():
    s = Box(params=layers())

    def step(x, y):
        flat, unravel = ravel_pytree(s.params)
        slope = jax.grad(lambda flat: mse(unravel(flat), jax.device_put(x), y))(flat)
        s.params = unravel(flat - 0.1 * slope)

    return step, lambda: vars(s)


def whole_window_of_losses():
    s, train = trainer(recent=collections.deque([jnp.float32(0)] * 2, maxlen=2), last=[])

    def step(x, y):
        s.recent.append(train(x, y))
        s.last.append(jax.device_get({"mean": jnp.mean(jnp.stack(list(s.recent)))}))

    return step, lambda: (s.params, list(s.recent), s.last)


def whole_sorted_and_reversed_results():
    s = Box(params={f"w{n}": rand(n, WIDTH, WIDTH) for n in range(3)})

    def step(x, y):
        outputs = {}
        for n in range(3):
            x = outputs[f"out{n}"] = x @ s.params[f"w{n}"]
        stack = list(outputs.values())
        stack.reverse()
        stack.insert(1, y)
        s.params = {name: w - stack.pop().mean() for name, w in sorted(s.params.items())}
        return stack

    return step, lambda: vars(s)


def whole_timed_and_awaited():
    s, train = trainer(seconds=[])

    def step(x, y):
        start = time.perf_counter()
        with jax.named_scope("train"):
            loss = train(x, y).block_until_ready()
        jax.block_until_ready(s.params)
        s.seconds.append(time.perf_counter() - start)
        return loss

    return step, lambda: (s.params, [type(each) is float and each > 0 for each in s.seconds])


def whole_moving_slices():
    data = rand(1, 2, 40, WIDTH)
    s, train = trainer(cache=jnp.zeros((2, 9, WIDTH)))

    def step(_, y):
        x = data[1, s.n * 4 : s.n * 4 + 4]
        s.cache = s.cache.at[0, s.n : s.n + 1, :].set(x[:1]).at[..., s.n : s.n + 2, 0].add(1)
        s.n += 1
        return train(x, y)

    return step, lambda: vars(s)


def whole_cached_tables():
    @functools.cache
    def positions(length):
        return jnp.sin(jnp.arange(length))[:, None]

    s = Box(params=layers())

    def step(x, y):
        grads = jax.grad(lambda p: mse(p, x + positions(len(x)), y))(s.params)
        s.params = sgd(s.params, grads)
        return positions(len(x)).sum()

    return step, lambda: (vars(s), positions.cache_info().misses)


def whole_accumulation_with_a_schedule():
    s = Box(params=layers(), sum=jax.tree.map(jnp.zeros_like, layers()), n=0)

    def step(x, y):
        s.sum = jax.tree.map(jnp.add, s.sum, jax.grad(mse)(s.params, x, y))
        s.n += 1
        if s.n % 2 == 0:
            norm = jnp.sqrt(sum(jnp.sum(g**2) for g in jax.tree.leaves(s.sum)))
            rate = jnp.asarray(0.1 * math.cos(s.n / 20)) / jnp.maximum(norm, 1)
            s.params, s.sum = sgd(s.params, s.sum, rate), jax.tree.map(jnp.zeros_like, s.sum)

    return step, lambda: vars(s)


def whole_numpy_batches_in_a_dict():
    s, train = trainer()

    def step(data):
        return train(jnp.asarray(data["x"]), jax.nn.one_hot(data["label"], WIDTH))

    def arguments(n):
        return ({"x": np.float64(batch(n)[0]), "label": np.arange(n, n + 4) % WIDTH},)

    return step, lambda: vars(s), arguments


def whole_decay_by_path():
    s = Box(params=layers())

    def step(x, y):
        def update(path, p, g):
            return p - 0.1 * (g + (0.5 * p if path[-1].key == "w" else 0))

        s.params = jax.tree.map_with_path(update, s.params, jax.grad(mse)(s.params, x, y))

    return step, lambda: vars(s)


def whole_references():
    total = jax.new_ref(jnp.zeros(WIDTH))
    double = jax.jit(lambda: total.__setitem__(..., total[...] * 2))

    def step(x, _):
        total[...] += x.mean(0)
        double()
        total[0] = x[0, 0]
        return total[...]

    return step, lambda: total[...]


def whole_vjp_and_linearize():
    s = Box(w=rand(0, WIDTH), scale=1.0, calls=0)

    def step(x, y):
        def forward(w):
            s.calls += 1
            return jnp.tanh(x @ w) * s.scale, w.sum()

        out, back, total = jax.vjp(forward, s.w, has_aux=True)
        s.scale *= 0.5
        along = jax.linearize(lambda w: forward(w)[0], s.w)[1]
        s.w -= 0.1 * back(out - y[:, 0])[0]
        return jax.vmap(back)(np.eye(4, dtype="float32")), along(x[0]), total

    return step, lambda: vars(s)


def whole_new_reference():
    s = Box(total=jnp.zeros(WIDTH))

    def step(x, y):
        total = jax.new_ref(s.total)

        def add(n, _):
            total[...] += x[n] * np.linspace(0, 1, WIDTH, dtype="float32")

        first = total[0]
        jax.lax.fori_loop(0, 4, add, None)
        total[1:] = y[0, 1:] * first
        s.total = jax.freeze(total)

    return step, lambda: vars(s)


def whole_slice_object():
    s, data = Box(n=0), rand(0, 16, WIDTH)

    def step(x, _):
        s.n += 1
        return data[slice(s.n, s.n + 4)] * x * np.clip(s.n / 2, 0, 1)

    return step, lambda: vars(s)


@pytest.mark.parametrize("program", programs(globals(), "whole_"))
def test_a_step_is_one_core(program):
    assert check(program).stats().traces <= 4


def test_a_pullback_and_a_reference_that_are_kept_are_real():
    def keep(x):
        return jax.vjp(lambda x: x * x, x)[1], jax.new_ref(x + 1)

    back, reference = sideeffect.jit(keep, backend="jax")(jnp.full(2, 3.0))
    assert (back(jnp.ones(2))[0].tolist(), reference[...].tolist()) == ([6, 6], [4, 4])


def test_a_deep_model_has_few_guards():
    def step(s, x):
        s.params = jax.tree.map(lambda w: w * x + 1, s.params)

    s = Box(params={f"l{n}": {name: jnp.ones(2) for name in "abcdefgh"} for n in range(10)})
    limits = sideeffect.Limits(unroll=200)
    compiled = sideeffect.Tracer(limits=limits).jit(step, backend="jax", strict=True)
    compiled(s, jnp.ones(2))
    assert int(compiled.explain().split(" guards")[0].split()[-1]) < 80
    for other in (jnp.ones((1, 2)), jnp.ones(2, jnp.float16), np.ones(2, "float32")):
        s.params["l9"]["h"] = other
        compiled(s, jnp.ones(2))
        assert s.params["l9"]["h"].tolist() == (other + 1).tolist()
    assert compiled.stats().traces == 4


# Breaks


def broken_logging_in_a_loop():
    s, train = trainer(stream=io.StringIO())
    log = logging.Logger("train")
    log.addHandler(logging.StreamHandler(s.stream))

    def step(batches):
        for n, (x, y) in enumerate(batches):
            loss = train(x, y)
            log.info("%d %.2f", n, loss)
            s.n += s.stream.tell()
            s.params = sgd(s.params, s.params, 0.01)
        return loss

    return (
        step,
        lambda: (s.params, s.n, s.stream.getvalue()),
        lambda n: ([*map(batch, range(n + 2))],),
    )


def broken_progress_bar():
    class Bar(pytest.importorskip("tqdm").tqdm):
        monitor_interval = 0  # or its thread would outlive the test

    s, train = trainer()

    def step(batches):
        bar = Bar(batches, file=io.StringIO())
        for x, y in bar:
            loss = train(x, y)
            bar.set_postfix(loss=float(loss))
            if float(loss) < 0:
                break

    return step, lambda: vars(s), lambda n: ([*map(batch, range(n + 2))],)


def broken_inside_callees():
    class Trainer:
        def __init__(self):
            self.s, self.train = trainer(best=9.0)

        def step(self, x, y):
            loss = self.train(x, y)
            if loss < self.s.best:
                self.s.best = float(loss)
            return predict(self.s.params, x)

        def __call__(self, x, y):
            return self.step(x, y) + 1

    model = Trainer()

    def step(model, x, y):
        first = model(x, y)
        return first * model.step(y, x) * model.s.best

    return step, lambda: vars(model.s), lambda n: (model, *batch(n))


def broken_until_converged():
    s, train = trainer()

    def step(x, y):
        rounds, loss = 0, 9.0
        while loss > 0.01 and rounds < 3:
            loss = train(x, y)
            rounds += 1
        return rounds

    return step, lambda: vars(s)


def broken_between_a_transform_and_its_call():
    s, generator = Box(params=layers()), np.random.default_rng(0)

    def step(x, y):
        grad_fn = jax.value_and_grad(lambda p, noise: mse(p, x + noise, y))
        noise = generator.normal(size=x.shape)
        loss, grads = grad_fn(s.params, noise)
        s.params = sgd(s.params, grads)
        return loss

    return step, lambda: vars(s)


def broken_by_a_loader():
    s, train = trainer()

    def step(loader):
        for _ in range(2):
            for x, y in loader():
                with contextlib.suppress(KeyError):
                    s.n += 1
                    loss = train(x, y)
                if jnp.isnan(loss):
                    return None
        return loss

    return step, lambda: vars(s), lambda n: (Loader([*map(batch, range(n + 1))]),)


class Loader(list):
    def __call__(self):
        yield from self


def broken_in_the_arguments_of_a_call():
    s, train = trainer()
    batches, generator = itertools.cycle([batch(0), batch(1)]), random.Random(0)

    def step(x, y):
        s.n += train(*next(batches)) > 0
        return train(*generator.sample([x, y, x + y], 2)).sum()

    return step, lambda: vars(s)


def broken_in_a_new_closure():
    s, train = trainer(best=9.0)

    def step(x, y):
        def improve(scale):
            loss = train(x * scale, y)
            if loss < s.best:
                s.best = float(loss)
            return loss

        return improve(1.0) + improve(2.0)

    return step, lambda: vars(s)


def broken_in_a_comprehension():
    s, train = trainer()

    def checked(x, y):
        loss = train(x, y)
        return 0 if jnp.isnan(loss) else loss

    def step(batches):
        return sum([checked(x, y) for x, y in batches])

    return step, lambda: vars(s), lambda n: ([*map(batch, range(n + 2))],)


@pytest.mark.parametrize("program", programs(globals(), "broken_"))
def test_a_break_leaves_the_rest_compiled(program):
    assert check(program, strict=False, calls=6, eager=4).explain().diagnostics


def test_what_differs_in_every_call_becomes_a_break():
    def step(history, x):
        history.append(jnp.tanh(x) * 2)
        mean = sum(history) / len(history)
        return jnp.cos(mean) + 1

    tracer = sideeffect.Tracer(limits=sideeffect.Limits(variants=2))
    compiled, ours, plain = tracer.jit(step, backend="jax"), [], []
    for n in range(5):
        np.testing.assert_allclose(compiled(ours, rand(n)), step(plain, rand(n)), rtol=1e-5)
    assert compiled.stats() == (3, 2, 0)
    [reason] = compiled.explain().diagnostics
    assert reason.code.name == "VARIANT_LIMIT"
    assert reason.location.line == step.__code__.co_firstlineno + 2


def test_a_loop_that_is_left_early_drops_its_iterator_in_time():
    def numbers(log):
        try:
            yield from range(5)
        finally:
            log.append("closed")

    def step(x, log):
        for n in numbers(log):
            if x.sum() < 0:
                continue
            x = x + 1
            if n == 2:
                break
        log.append("after")
        return x

    compiled = sideeffect.jit(step, backend="jax")
    for _ in range(3):
        log = []
        assert (compiled(jnp.zeros(1), log).tolist(), log) == ([3], ["closed", "after"])


def test_work_that_stays_eager_is_counted_and_warned_of_once():
    def loss(params, x, y):
        return mse(params, x, y) if x.sum() > 0 else mse(params, y, x)

    compiled = sideeffect.jit(lambda *args: jax.grad(loss)(*args), backend="jax")
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for n in range(3):
            compiled(layers(), *batch(n))
    [warning] = seen
    assert "most of the array work" in str(warning.message)
    assert "eager array operations" in compiled.explain()


# State under transformations


class Norm:
    def __init__(self):
        self.mean, self.key, self.calls, self.training = (
            jnp.zeros(WIDTH),
            jax.random.key(0),
            0,
            True,
        )

    def __call__(self, x):
        if not self.training:
            return x - self.mean
        self.calls += 1
        self.key, key = jax.random.split(self.key)
        self.mean = 0.9 * self.mean + 0.1 * jax.lax.stop_gradient(x.mean(0))
        return (x - x.mean(0)) * jax.random.bernoulli(key, 0.8, x.shape)


def state_under_grad_with_evaluation():
    s, norm = Box(params=layers(), seen=[]), Norm()

    def objective(params, x, y):
        hidden = norm(predict(params, norm(x)))
        s.seen.append({"largest": jax.lax.stop_gradient(hidden.max())})
        print("forward", norm.calls)
        return jnp.mean((hidden - y) ** 2)

    def step(x, y):
        s.params = sgd(s.params, jax.grad(objective)(s.params, x, y))
        norm.training = False
        loss = objective(s.params, x, y)
        norm.training = True
        return loss

    return step, lambda: (vars(s), vars(norm))


def state_under_vmap_of_grad():
    s = Box(params=layers(), key=jax.random.key(1))

    def objective(params, x, y):
        s.key, key = jax.random.split(s.key)
        return mse(params, x + jax.random.normal(key, x.shape), y)

    def step(x, y):
        return jax.vmap(jax.grad(objective), (None, 0, 0))(s.params, x, y)

    return step, lambda: vars(s)


def state_in_parameters_that_are_swapped_in():
    weights = [Box(data=rand(n, WIDTH, WIDTH), grad=None) for n in range(2)]

    def step(x, y):
        def objective(values):
            for weight, value in zip(weights, values, strict=True):
                weight.data = value
            return jnp.mean((x @ weights[0].data @ weights[1].data - y) ** 2)

        values = [weight.data for weight in weights]
        for weight, value, grad in zip(weights, values, jax.grad(objective)(values), strict=True):
            weight.data, weight.grad = value - 0.1 * grad, grad

    return step, lambda: [vars(weight) for weight in weights]


def state_in_a_variable():
    def step(x, y):
        kept = None

        def objective(x):
            nonlocal kept
            kept = jax.lax.stop_gradient(x * 2)
            return jnp.sum(x * y)

        return jax.grad(objective)(x), kept

    return step, tuple


@pytest.mark.parametrize("program", programs(globals(), "state_"))
def test_state_is_carried_out_of_a_transformation(program):
    check(program)


def carried_through_scan_under_grad():
    s = Box(w=rand(0, WIDTH, WIDTH), hidden=jnp.zeros(WIDTH), key=jax.random.key(0), busy=False)

    def objective(w, xs, ys):
        def cell(_, x):
            s.busy = True
            s.key, key = jax.random.split(s.key)
            s.hidden = jnp.tanh(s.hidden @ w + x + jax.random.normal(key, x.shape))
            s.busy = False
            return None, s.hidden

        outputs = jax.lax.scan(cell, None, xs)[1]
        s.hidden = jax.lax.stop_gradient(s.hidden)
        return jnp.mean((outputs - ys) ** 2)

    def step(xs, ys):
        s.w -= jax.grad(objective)(s.w, xs, ys)

    return step, lambda: vars(s)


def carried_through_cond_and_while():
    s = Box(total=jnp.zeros(()), count=jnp.zeros((), "int32"))

    def step(x, _):
        def add(_):
            s.total += x.max()

        def count():
            s.count += 1

        limit = s.total + 2
        jax.lax.while_loop(lambda _: s.total < limit, add, None)
        jax.lax.cond(x.sum() > 0, count, lambda: None)

    return step, lambda: vars(s)


@pytest.mark.parametrize("program", programs(globals(), "carried_"))
def test_state_in_a_loop_of_jax_is_as_in_a_loop_of_python(program):
    check(program, reference=jax.disable_jit)


@pytest.mark.parametrize("what", ["batched", "append", "count", "print"])
def test_a_write_with_no_single_meaning_is_refused_with_its_line(what):
    def step(s, x):
        def body(row):
            if what == "batched":
                s.last = row
            elif what == "append":
                s.rows.append(row)
            elif what == "count":
                s.n += 1
            else:
                print("here")
            return row

        return jax.vmap(body)(x) if what == "batched" else jax.lax.map(body, x)

    s = Box(rows=[], n=0)
    with pytest.raises(sideeffect.CaptureError) as refusal:
        sideeffect.jit(step, backend="jax", strict=True)(s, batch(0)[0])
    [reason] = refusal.value.diagnostics
    assert reason.code.name == "WRITE_UNDER_TRANSFORM"
    offset = {"batched": 3, "append": 5, "count": 7, "print": 9}[what]
    assert reason.location.line == step.__code__.co_firstlineno + offset
    assert vars(s) == {"rows": [], "n": 0}
