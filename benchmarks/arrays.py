"""Training steps under `jit(backend="jax")`, as multiples of the same steps compiled by hand."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from timing import best_times

import sideeffect


def _finished(step: Callable[..., Any], *args: Any) -> None:
    step(*args).block_until_ready()


def measure() -> Iterator[tuple[str, str]]:
    if not all(map(importlib.util.find_spec, ("jax", "optax", "flax", "equinox"))):
        yield "skipped", "needs the extra `test-jax`"
        return
    from training_steps import STEPS, X, Y

    for label, make in STEPS.items():
        ours = sideeffect.jit(make()[0], backend="jax", strict=True)
        jobs = ((partial(_finished, step), (X, Y)) for step in (ours, make()[1]))
        our_time, their_time = best_times(*jobs, rounds=21)
        yield label, f"{our_time / their_time:.2f}"
