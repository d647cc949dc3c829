"""JAX steps for train_inliner.py. Each takes a `State`, changes it, and calls Python code.

Some callees do array work. Others keep books, with branches that can make a new trace.
"""

import jax
import jax.numpy as jnp
import numpy as np

WIDTH = 16


class Layer:
    def __init__(self, weight):
        self.weight, self.mean = weight, jnp.asarray(np.zeros(WIDTH, "f4"))

    def forward(self, x):
        return jnp.tanh(x @ self.weight)

    def centre(self, x):
        self.mean = blend(self.mean, x.mean(axis=0), 0.9)
        return x - self.mean


class State:
    def __init__(self):
        generator = np.random.default_rng(0)

        def draw():
            return jnp.asarray(generator.normal(0, 0.2, (WIDTH, WIDTH)).astype("f4"))

        self.x, self.y = draw(), draw()
        self.weights, self.moments = [draw(), draw()], [draw(), draw()]
        self.layers = [Layer(draw()) for _ in range(3)]
        self.log, self.counts = [], {"train": 0, "check": 0}


def blend(old, new, share):
    return share * old + (1 - share) * new


def predict(weights, x):
    for weight in weights:
        x = jnp.tanh(x @ weight)
    return x


def squared_error(weights, x, y):
    error = predict(weights, x) - y
    return (error * error).mean()


def descend(weights, gradients, rate):
    return [weight - rate * gradient for weight, gradient in zip(weights, gradients, strict=True)]


def decayed(i):
    return 0.1 / (1 + i / 200)


def count(state, i):
    state.counts["check" if i % 4 == 3 else "train"] += 1


def note(state, i, value):
    if i % 5 == 0:
        state.log.append(value)


def clipped(gradient):
    return gradient / jnp.maximum(1.0, jnp.sqrt((gradient * gradient).sum()))


def force(position):
    return -position * (1 + position * position)


def attend(queries, keys):
    scores = jnp.exp(queries @ keys.T / 4)
    return scores / scores.sum(axis=1, keepdims=True) @ keys


def gradient_descent(state, i):
    loss, gradients = jax.value_and_grad(squared_error)(state.weights, state.x, state.y)
    state.weights = descend(state.weights, gradients, decayed(i))
    return loss


def running_means(state, i):
    x = state.x
    for layer in state.layers:
        x = layer.centre(layer.forward(x))
    return x


def evaluation(state, i):
    loss = squared_error(state.weights, state.x, state.y)
    note(state, i, loss)
    return loss


def leapfrog(state, i):
    for _ in range(4):
        state.y = state.y + 0.01 * force(state.x)
        state.x = state.x + 0.01 * state.y
    count(state, i)
    return state.x


def weight_average(state, i):
    pairs = zip(state.moments, state.weights, strict=True)
    state.moments = [blend(old, new, 1 - decayed(i)) for old, new in pairs]
    return state.moments


def clipped_momentum(state, i):
    loss, gradients = jax.value_and_grad(squared_error)(state.weights, state.x, state.y)
    for index, gradient in enumerate(gradients):
        state.moments[index] = blend(state.moments[index], clipped(gradient), 0.9)
    state.weights = descend(state.weights, state.moments, 0.01)
    note(state, i, loss)
    return loss


def attention(state, i):
    x = state.x
    for layer in state.layers:
        x = x + attend(layer.forward(x), x)
    return x


def recurrent(state, i):
    for layer in state.layers:
        state.y = blend(state.y, layer.forward(state.y + state.x), 0.5)
    count(state, i)
    return state.y


TRAINING = [gradient_descent, running_means, evaluation, leapfrog, weight_average]
HELD_OUT = [clipped_momentum, attention, recurrent]
