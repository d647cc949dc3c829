"""One training step, left as it is: `jax.jit` loses its updates, and `sideeffect.jit` keeps them.

Needs the extra `jax`.
"""

import jax
import jax.numpy as jnp

import sideeffect

X = jax.random.normal(jax.random.key(0), (256, 8))
Y = jnp.sin(X.sum(axis=1))


class Model:
    def __init__(self) -> None:
        first, second = jax.random.split(jax.random.key(1))
        self.params = {
            "hidden": jax.random.normal(first, (8, 32)) / 3,
            "out": jax.random.normal(second, (32,)) / 6,
        }
        self.velocity = jax.tree.map(jnp.zeros_like, self.params)
        self.steps = 0
        self.history: list[jax.Array] = []

    def loss(self, params: dict[str, jax.Array], x: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.mean((jnp.tanh(x @ params["hidden"]) @ params["out"] - y) ** 2)

    def train_step(self, x: jax.Array, y: jax.Array) -> jax.Array:
        self.steps += 1
        rate = 0.1 / (1 + self.steps / 200)
        loss, grads = jax.value_and_grad(self.loss)(self.params, x, y)
        for name in self.params:
            self.velocity[name] = 0.9 * self.velocity[name] + grads[name]
            self.params[name] -= rate * self.velocity[name]
        self.history.append(loss)
        return loss


def main() -> None:
    compilers = {
        "eager": lambda step: step,
        "jax.jit": jax.jit,
        "sideeffect.jit": lambda step: sideeffect.jit(step, backend="jax", strict=True),
    }
    for name, compiler in compilers.items():
        model = Model()
        step = compiler(model.train_step)
        losses = [step(X, Y) for _ in range(300)]
        print(
            f"{name:<15} loss {losses[0]:.3f} -> {losses[-1]:.3f}, "
            f"model.steps = {model.steps}, len(model.history) = {len(model.history)}"
        )


if __name__ == "__main__":
    main()
