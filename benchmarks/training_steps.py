"""Each maker gives a step as people write it, and the same step compiled in the usual way."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from flax import nnx

WIDTH = 64
X, Y = jax.random.normal(jax.random.key(0), (2, 32, WIDTH))
Steps = tuple[Callable[..., Any], Callable[..., Any]]


def _layers(count: int, matrices: int = 1) -> dict[str, dict[str, Any]]:
    def layer() -> dict[str, Any]:
        weights = {f"w{n}": jnp.eye(WIDTH) / matrices for n in range(matrices)}
        return {"b": jnp.zeros(WIDTH), **weights}

    return {f"layer{index}": layer() for index in range(count)}


def _predict(params: Any, x: Any) -> Any:
    for layer in params.values():
        x = jnp.tanh(x @ sum(layer[name] for name in layer if name != "b") + layer["b"])
    return x


def _error(predicted: Any, y: Any) -> Any:
    return jnp.mean((predicted - y) ** 2)


def _adam(params: Any) -> Steps:
    optimizer = optax.adam(1e-3)
    s = SimpleNamespace(params=params, moments=optimizer.init(params), steps=0)

    def update(params: Any, moments: Any, x: Any, y: Any) -> Any:
        loss, grads = jax.value_and_grad(lambda p: _error(_predict(p, x), y))(params)
        changes, moments = optimizer.update(grads, moments)
        return optax.apply_updates(params, changes), moments, loss

    def around(update: Callable[..., Any]) -> Callable[..., Any]:
        def step(x: Any, y: Any) -> Any:
            s.params, s.moments, loss = update(s.params, s.moments, x, y)
            s.steps += 1
            return loss

        return step

    return around(update), around(jax.jit(update))


def _batch_norm() -> Steps:
    s = SimpleNamespace(params=_layers(3), mean=jnp.zeros(WIDTH), var=jnp.ones(WIDTH))

    def loss_of(params: Any, norm: Any, x: Any, y: Any) -> Any:
        hidden = _predict(params, x)
        mean, var = hidden.mean(0), hidden.var(0)
        norm.mean = 0.9 * norm.mean + 0.1 * jax.lax.stop_gradient(mean)
        norm.var = 0.9 * norm.var + 0.1 * jax.lax.stop_gradient(var)
        return _error((hidden - mean) / jnp.sqrt(var + 1e-5), y)

    def step(x: Any, y: Any) -> Any:
        loss, grads = jax.value_and_grad(loss_of)(s.params, s, x, y)
        s.params = jax.tree.map(lambda p, g: p - 0.01 * g, s.params, grads)
        return loss

    @jax.jit
    def update(params: Any, mean: Any, var: Any, x: Any, y: Any) -> Any:
        def with_statistics(params: Any) -> Any:
            norm = SimpleNamespace(mean=mean, var=var)
            return loss_of(params, norm, x, y), (norm.mean, norm.var)

        (loss, statistics), grads = jax.value_and_grad(with_statistics, has_aux=True)(params)
        return jax.tree.map(lambda p, g: p - 0.01 * g, params, grads), *statistics, loss

    def by_hand(x: Any, y: Any) -> Any:
        s.params, s.mean, s.var, loss = update(s.params, s.mean, s.var, x, y)
        return loss

    return step, by_hand


def _nnx() -> Steps:
    rngs = nnx.Rngs(0)
    first, last = (nnx.Linear(WIDTH, WIDTH, rngs=rngs) for _ in range(2))
    middle = nnx.BatchNorm(WIDTH, rngs=rngs), nnx.Dropout(0.1, rngs=rngs)
    model = nnx.Sequential(first, *middle, nnx.relu, last)
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)

    def step(model: Any, optimizer: Any, x: Any, y: Any) -> Any:
        loss, grads = nnx.value_and_grad(lambda m: _error(m(x), y))(model)
        optimizer.update(model, grads)
        return loss

    jitted = nnx.jit(step)
    return lambda x, y: step(model, optimizer, x, y), lambda x, y: jitted(model, optimizer, x, y)


def _equinox() -> Steps:
    model, optimizer = eqx.nn.MLP(WIDTH, WIDTH, WIDTH, 2, key=jax.random.key(0)), optax.adam(1e-3)
    s = SimpleNamespace(model=model, moments=optimizer.init(eqx.filter(model, eqx.is_array)))

    def update(model: Any, moments: Any, x: Any, y: Any) -> Any:
        loss, grads = eqx.filter_value_and_grad(lambda m: _error(jax.vmap(m)(x), y))(model)
        changes, moments = optimizer.update(grads, moments)
        return eqx.apply_updates(model, changes), moments, loss

    def around(update: Callable[..., Any]) -> Callable[..., Any]:
        def step(x: Any, y: Any) -> Any:
            s.model, s.moments, loss = update(s.model, s.moments, x, y)
            return loss

        return step

    return around(update), around(eqx.filter_jit(update))


STEPS: dict[str, Callable[[], Steps]] = {
    "Optax Adam, against jax.jit": lambda: _adam(_layers(3)),
    "BatchNorm under grad, against jax.jit": _batch_norm,
    "24 layers and 288 arrays, against jax.jit": lambda: _adam(_layers(24, 11)),
    "Flax NNX, against nnx.jit": _nnx,
    "Equinox, against eqx.filter_jit": _equinox,
}
