"""Training steps under `jit(backend="jax")`, as multiples of the same steps compiled by hand."""

import importlib.util
from collections.abc import Callable, Iterator
from statistics import median
from time import process_time
from typing import Any

import sideeffect

_CALLS = 200


def _seconds(step: Callable[..., Any], *args: Any) -> float:
    """Processor time, in all threads: on a busy machine, the clock shows mostly the scheduler."""
    start = process_time()
    step(*args).block_until_ready()
    return process_time() - start


def measure() -> Iterator[tuple[str, str]]:
    if not all(map(importlib.util.find_spec, ("jax", "optax", "flax", "equinox"))):
        yield "skipped", "needs the extra `test-jax`"
        return
    from training_steps import STEPS, X, Y

    for label, make in STEPS.items():
        ours = sideeffect.jit(make()[0], backend="jax", strict=True)
        steps = (ours, make()[1])
        table = [[_seconds(step, X, Y) for step in steps] for _ in range(_CALLS)]
        our_time, their_time = map(median, zip(*table, strict=True))
        yield label, f"{our_time / their_time:.2f}"
