"""Optax, Flax and Equinox as they are, and the user's own pytree classes."""

import dataclasses

import pytest

import sideeffect

jax = pytest.importorskip("jax")
optax = pytest.importorskip("optax")
nn, nnx = pytest.importorskip("flax.linen"), pytest.importorskip("flax.nnx")
eqx = pytest.importorskip("equinox")
jnp = jax.numpy

from flax.training.train_state import TrainState  # noqa: E402
from jax_checks import WIDTH, Box, batch, check, layers, mse, programs, rand, sgd  # noqa: E402

OPTIMIZERS = {
    "multi steps": lambda s: optax.MultiSteps(optax.lion(1e-2), 2),
    "partition": lambda s: optax.multi_transform(
        {"w": optax.adafactor(1e-2), "b": optax.set_to_zero()}, [{"w": "w", "b": "b"}] * 2
    ),
    "finite": lambda s: optax.apply_if_finite(optax.chain(optax.lamb(1e-2), optax.ema(0.9)), 3),
    "injected": lambda s: optax.inject_hyperparams(optax.adamw)(optax.linear_schedule(0.1, 0, 9)),
    "own schedule": lambda s: optax.adamw(
        lambda n: s.rate / (1 + n), mask=lambda p: jax.tree.map(lambda w: w.ndim > 1, p)
    ),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_of_optax(name):
    def program():
        s = Box(params=layers(), rate=0.1)
        optimizer = OPTIMIZERS[name](s)
        s.opt = optimizer.init(s.params)

        def step(x, y):
            s.rate *= 0.9
            grads = jax.grad(mse)(s.params, x, y)
            updates, s.opt = optimizer.update(grads, s.opt, s.params)
            s.params = optax.apply_updates(s.params, updates)
            return optax.tree.norm(grads)

        return step, lambda: vars(s)

    assert check(program).stats().traces <= 3


def program_line_search():
    s, optimizer = Box(w=rand(0, WIDTH)), optax.lbfgs()
    s.opt = optimizer.init(s.w)

    def step(x, y):
        def loss(w):
            return optax.huber_loss(x @ w, y[:, 0]).mean()

        value, grad = jax.value_and_grad(loss)(s.w)
        updates, s.opt = optimizer.update(grad, s.opt, s.w, value=value, grad=grad, value_fn=loss)
        s.w = optax.apply_updates(s.w, updates)

    return step, lambda: s.w


def program_registered_classes():
    @jax.tree_util.register_pytree_node_class
    class Linear:
        def __init__(self, w, name):
            self.w, self.name = w, name

        def tree_flatten(self):
            return (self.w,), self.name

        @classmethod
        def tree_unflatten(cls, name, children):
            return cls(*children, name)

        def __call__(self, x):
            return x @ self.w

    @jax.tree_util.register_dataclass
    @dataclasses.dataclass(frozen=True, slots=True)
    class Net:
        layers: list
        scale: float = dataclasses.field(metadata={"static": True})

    s, optimizer = Box(net=Net([Linear(rand(0, WIDTH, WIDTH), "a")], 2.0)), optax.adam(0.1)
    s.opt = optimizer.init(s.net)

    def step(x, y):
        grads = jax.grad(lambda net: jnp.sum(net.layers[0](x) * net.scale * y))(s.net)
        updates, s.opt = optimizer.update(grads, s.opt)
        s.net = sgd(optax.apply_updates(s.net, updates), grads)
        leaves, structure = jax.tree.flatten(s.net)
        return structure.unflatten([leaf * 2 for leaf in leaves]).layers[0].w

    return step, lambda: vars(s)


class Block(nn.Module):
    features: tuple = (WIDTH, WIDTH)

    @nn.compact
    def __call__(self, x, train):
        for size in self.features:
            x = nn.BatchNorm(use_running_average=not train)(nn.Dense(size)(nn.tanh(x)))
        return nn.Dropout(0.1, deterministic=not train)(x)


class StateWithStatistics(TrainState):
    batch_stats: dict


def program_linen_with_statistics_and_dropout():
    net = Block()
    variables = jax.jit(net.init, static_argnums=2)(jax.random.key(0), batch(0)[0], False)
    state = StateWithStatistics.create(apply_fn=net.apply, tx=optax.sgd(0.1, 0.9), **variables)
    s = Box(state=state, key=jax.random.key(1))

    def step(x, y):
        state = s.state
        rngs = {"dropout": jax.random.fold_in(s.key, state.step)}

        def loss_of(params):
            variables = {"params": params, "batch_stats": state.batch_stats}
            out, new = state.apply_fn(variables, x, train=True, rngs=rngs, mutable=["batch_stats"])
            return optax.softmax_cross_entropy(out, y).mean(), new

        (_, new), grads = jax.value_and_grad(loss_of, has_aux=True)(state.params)
        s.state = state = state.apply_gradients(grads=grads).replace(**new)
        return net.apply({"params": state.params, **new}, x, False)

    return step, lambda: jax.tree.leaves(s.state)


@dataclasses.dataclass(frozen=True)
class Sizes:
    width: int = 4


class Recurrent(nn.Module):
    sizes: Sizes

    def setup(self):
        self.hidden = [nn.Dense(self.sizes.width) for _ in range(2)]
        self.out = nn.RNN(nn.SimpleCell(WIDTH))

    def encode(self, x):
        for layer in self.hidden:
            x = nn.gelu(layer(x))
        return x

    def __call__(self, x):
        return self.out(self.encode(x)[None])[0]


def program_linen_state_as_an_argument():
    net = Recurrent(Sizes())
    params = jax.jit(net.init)(jax.random.key(0), batch(0)[0])
    s = Box(state=TrainState.create(apply_fn=net.apply, params=params, tx=optax.sgd(0.1)))

    def loss_of(params, state, x, y):
        return optax.l2_loss(state.apply_fn(params, x), y).mean() / (state.step + 1)

    def step(x, y):
        s.state = s.state.apply_gradients(grads=jax.grad(loss_of)(s.state.params, s.state, x, y))
        return net.apply(s.state.params, x, method=Recurrent.encode)

    return step, lambda: jax.tree.leaves(s.state)


def program_helpers_that_the_frameworks_have_jitted():
    linear = nnx.BatchNorm(WIDTH, rngs=nnx.Rngs(0))
    s = Box(n=0, model=eqx.nn.Linear(WIDTH, WIDTH, key=jax.random.key(0)))
    first, second = nnx.jit(lambda m, x: m(x)), eqx.filter_jit(lambda m, x: jax.vmap(m)(x))

    def step(x, _):
        s.n += 1
        return second(s.model, first(linear, x)) * s.n

    return step, lambda: jax.tree.leaves(nnx.state(linear))


class Model(nnx.Module):
    def __init__(self, rngs):
        self.layers = nnx.List([nnx.Linear(WIDTH, WIDTH, rngs=rngs) for _ in range(2)])
        self.norm, self.drop = nnx.BatchNorm(WIDTH, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)
        self.gain, self.count = nnx.Param(jnp.ones(WIDTH)), nnx.Variable(jnp.zeros(()))

    def __call__(self, x):
        self.count[...] += 1
        for layer in self.layers:
            x = nnx.relu(layer(x))
        return self.drop(self.norm(x)) * self.gain + self.gain[...] * jnp.sum(self.gain * 0.1)


def nnx_loss(model, x, y):
    out = model(x)
    return jnp.mean((out - y) ** 2), out


def program_nnx_with_metrics_and_evaluation():
    model = Model(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adamw(0.01), wrt=nnx.Param)
    metrics = nnx.MultiMetric(accuracy=nnx.metrics.Accuracy(), loss=nnx.metrics.Average("loss"))

    def step(x, y):
        model.train()
        grad_fn = nnx.value_and_grad(nnx_loss, has_aux=True)
        (loss, out), grads = grad_fn(model, x, y)
        metrics.update(loss=loss, logits=out, labels=y.argmax(-1))
        optimizer.update(model, grads)
        model.eval()
        return model(x), metrics.compute()

    return step, lambda: jax.tree.leaves(nnx.state((model, optimizer, metrics)))


def program_nnx_split_and_merge():
    model, rngs, premade = Model(nnx.Rngs(0)), nnx.Rngs(1), nnx.grad(nnx_loss, has_aux=True)

    def step(x, y):
        x = x + jax.random.normal(rngs(), x.shape)
        grads, _ = premade(model, x, y)
        nnx.update(model, sgd(nnx.state(model, nnx.Param), grads))
        graph, state = nnx.split(model)
        return nnx.merge(graph, state).layers[0](x)

    return step, lambda: jax.tree.leaves(nnx.state((model, rngs)))


class Encoder(eqx.Module):
    layers: list
    drop: eqx.nn.Dropout
    bias: jax.Array

    def __init__(self, key):
        self.layers = [eqx.nn.Linear(WIDTH, WIDTH, key=key), jax.nn.relu, eqx.nn.LayerNorm(WIDTH)]
        self.drop, self.bias = eqx.nn.Dropout(0.1), jnp.zeros(WIDTH)

    def encode(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

    def __call__(self, x, key=None):
        return self.drop(self.encode(x), key=key) + self.bias


def program_equinox_with_inference():
    s, optimizer = Box(model=Encoder(jax.random.key(0)), key=jax.random.key(1)), optax.adam(0.01)
    s.opt = optimizer.init(eqx.filter(s.model, eqx.is_array))

    @eqx.filter_value_and_grad
    def loss_of(model, x, y):
        return jnp.mean((jax.vmap(model)(x, jax.random.split(s.key, len(x))) - y) ** 2)

    def step(x, y):
        s.key = jax.random.fold_in(s.key, 1)
        loss, grads = loss_of(s.model, x, y)
        updates, s.opt = optimizer.update(grads, s.opt, eqx.filter(s.model, eqx.is_array))
        s.model = eqx.apply_updates(s.model, updates)
        return loss, eqx.nn.inference_mode(s.model)(x[0]), jax.vmap(s.model.encode)(x)

    return step, lambda: vars(s)


def program_equinox_partitioned():
    s = Box(model=eqx.nn.MLP(WIDTH, WIDTH, 4, 1, key=jax.random.key(0)))

    def step(x, y):
        params, static = eqx.partition(s.model, eqx.is_inexact_array)
        grads = jax.grad(lambda p: jnp.sum(jax.vmap(eqx.combine(p, static))(x) * y))(params)
        model = eqx.combine(sgd(params, grads), static)
        grads = eqx.filter_grad(lambda m: jnp.sum(eqx.filter_vmap(m)(x) * y))(model)
        s.model = eqx.tree_at(lambda m: m.layers[0].bias, model, grads.layers[0].bias)

    return step, lambda: vars(s)


def program_equinox_with_state():
    norm, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(WIDTH, axis_name="batch", mode="ema")
    s = Box(state=state)

    def step(x, _):
        out, s.state = jax.vmap(norm, (0, None), (0, None), axis_name="batch")(x, s.state)
        return out

    return step, lambda: jax.tree.leaves(s.state)


def program_nnx_filters():
    model = nnx.Linear(WIDTH, WIDTH, rngs=nnx.Rngs(0))

    def step(x, y):
        only = nnx.DiffState(0, nnx.Not(nnx.PathContains("bias")))
        grads = nnx.grad(lambda m: jnp.mean((m(x) - y) ** 2), argnums=only)(model)
        nnx.update(model, sgd(nnx.state(model, only.filter), grads))

    return step, lambda: jax.tree.leaves(nnx.state(model))


@pytest.mark.parametrize("program", programs(globals(), "program_"))
def test_a_step_is_one_core(program):
    assert check(program).stats().traces <= 3


def test_a_model_is_shown_with_its_real_arrays(capsys):
    model = nnx.Param(jnp.ones(1))

    def step(x):
        model[...] += x
        print(model, eqx.filter_grad(lambda tree: tree["x"][0] * tree["n"])({"x": x, "n": n}))

    shown, n = [], 2.0
    for function in (step, sideeffect.jit(step, backend="jax")):
        model[...] = jnp.ones(1)
        function(jnp.ones(1)), function(jnp.ones(1))
        shown.append(capsys.readouterr().out)
    assert shown[0] == shown[1]


SETTINGS = Box(scale=1.0, seen=[])


class Scaled(nn.Module):
    def __call__(self, x):
        return x * SETTINGS.scale


class Logged(nn.Module):
    def __call__(self, x):
        SETTINGS.seen.append(1)
        return x


def test_what_a_module_of_linen_reads_is_never_stale(monkeypatch):
    net, x = Scaled(), jnp.ones(1)
    compiled = sideeffect.jit(lambda x: net.apply({}, x), backend="jax", strict=True)
    for scale in (1.0, 2.0, 1.0):
        monkeypatch.setattr(SETTINGS, "scale", scale)
        assert compiled(x).tolist() == [scale]

    def step(x):
        SETTINGS.scale += 1
        return net.apply({}, x)

    compiled = sideeffect.jit(step, backend="jax")
    assert [compiled(x).tolist() for _ in range(3)] == [[2], [3], [4]]


def test_the_effect_of_a_module_of_linen_happens_in_every_call(monkeypatch):
    monkeypatch.setattr(SETTINGS, "seen", [])
    net = Logged()

    def step(x):
        return net.apply({}, x)

    with pytest.raises(sideeffect.CaptureError, match="may change"):
        sideeffect.jit(step, backend="jax", strict=True)(jnp.ones(1))
    compiled = sideeffect.jit(step, backend="jax")
    for _ in range(3):
        compiled(jnp.ones(1))
    assert SETTINGS.seen == [1] * 3
