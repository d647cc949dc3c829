"""What the benchmarks share: the workloads, timing in turns, and TorchDynamo where installed."""

import importlib.util
import logging
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).parent.parent / "tests" / "conformance" / "workloads.py"
NAMES = [name[5:] for name in runpy.run_path(str(WORKLOADS)) if name.startswith("case_")]
_ROUND_SECONDS = 0.03

Job = tuple[Callable[..., Any], tuple[Any, ...]]


def workload(name: str) -> Job:
    """A new copy of a workload's code, so that no cache knows it, and its arguments."""
    space: dict[str, Any] = {"__name__": "workloads"}
    exec(compile(WORKLOADS.read_text("utf-8"), str(WORKLOADS), "exec"), space)
    function, inputs = space[f"case_{name}"]()
    return function, inputs(0)


def seconds(call: Callable[..., Any], args: tuple[Any, ...] = (), times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        call(*args)
    return (time.perf_counter() - start) / times


def best_times(*jobs: Job, rounds: int = 7) -> list[float]:
    """Seconds for one warm call of each job. They take turns, so that load affects all alike."""
    counts = []
    for job in jobs:
        seconds(*job, 20)
        counts.append(max(1, int(_ROUND_SECONDS / seconds(*job, 5))))
    table = [[seconds(*job, n) for job, n in zip(jobs, counts, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*table, strict=True)]


def dynamo() -> Callable[[Any], Any] | None:
    """`torch.compile` with no compiler behind it, or None without PyTorch."""
    if importlib.util.find_spec("torch") is None:
        return None
    import torch

    logging.disable(logging.WARNING)  # it logs each time that it gives up recompiling

    def compile_afresh(function: Any) -> Any:
        torch.compiler.reset()
        return torch.compile(function, backend="eager")

    return compile_afresh
