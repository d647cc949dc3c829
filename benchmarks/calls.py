"""Warm calls, as multiples of a plain call."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

from timing import NAMES, best_times, dynamo, workload

import sideeffect


def measure() -> Iterator[tuple[str, str]]:
    ways: dict[str, Callable[[Any], Any]] = {
        "capture": lambda function: partial(sideeffect.capture, function),
        "and graph": lambda function: lambda *args: sideeffect.capture(function, *args).graph,
        "replay": partial(sideeffect.jit, strict=True),
    }
    if (peer := dynamo()) is not None:
        ways["Dynamo"] = peer
    yield "", "".join(f"{way:>10}" for way in ways)
    table = []
    for name in NAMES:
        copies = [workload(name) for _ in ways]
        jobs = [(wrap(fn), args) for wrap, (fn, args) in zip(ways.values(), copies, strict=True)]
        plain, *others = best_times(workload(name), *jobs)
        table.append([time / plain for time in others])
        yield name, "".join(f"{ratio:10.1f}" for ratio in table[-1])
    means = map(geometric_mean, zip(*table, strict=True))
    yield "geometric mean", "".join(f"{mean:10.1f}" for mean in means)
