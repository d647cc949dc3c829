"""The step of examples/train_jax.py, as multiples of the same step rewritten around `jax.jit`."""

import importlib.util
import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import best_times

import sideeffect


def _rewritten(loss_of: Callable[..., Any]) -> Callable[..., Any]:
    import jax

    @jax.jit
    def pure_step(params: Any, velocity: Any, rate: float, x: Any, y: Any) -> Any:
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, grads)
        return jax.tree.map(lambda p, v: p - rate * v, params, velocity), velocity, loss

    def step(model: Any, x: Any, y: Any) -> Any:
        model.steps += 1
        rate = 0.1 / (1 + model.steps / 200)
        model.params, model.velocity, loss = pure_step(model.params, model.velocity, rate, x, y)
        model.history.append(loss)
        return loss

    return step


def _finished(step: Callable[..., Any], *args: Any) -> None:
    step(*args).block_until_ready()


def measure() -> Iterator[tuple[str, str]]:
    if importlib.util.find_spec("jax") is None:
        yield "skipped", "needs the extra `jax`"
        return
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "train_jax.py"))
    model, data = example["Model"], (example["X"], example["Y"])
    compiled = sideeffect.jit(model.train_step, backend="jax", strict=True)
    steps = (_rewritten(model().loss), compiled, model.train_step)
    hand, ours, eager = best_times(
        *((partial(_finished, each), (model(), *data)) for each in steps)
    )
    yield 'jit(backend="jax")', f"{ours / hand:.2f}"
    yield "eager", f"{eager / hand:.0f}"
