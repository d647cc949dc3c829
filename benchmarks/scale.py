"""How the cost of a dry run grows, with the heap and with the work."""

import copy
import importlib.util
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

from timing import best_times, seconds

import sideeffect


def _touch_three(graph: Any) -> None:
    graph.nodes[1]["seen"] = True
    graph.add_edge(2, 30, weight=1.5)
    graph.nodes[30]["degree"] = graph.degree[30]


def _count(cursor: Any, table: dict[int, int], rounds: int) -> None:
    for i in range(rounds):
        cursor.position = i
        cursor.total += i
        table[i] = cursor.total


def _counting(rounds: int) -> tuple[Any, ...]:
    return SimpleNamespace(position=0, total=0), {}, rounds


def _instructions(rounds: int) -> int:
    """How many of its own instructions CPython runs for `_count`."""
    count = 0

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal count
        frame.f_trace_opcodes = True
        count += event == "opcode"
        return trace

    for _ in range(2):  # on some CPythons, the first traced call has no such events
        count = 0
        sys.settrace(trace)
        _count(*_counting(rounds))
        sys.settrace(None)
    return count


def _bytes_per_instruction(rounds: int) -> float:
    sideeffect.capture(_count, *_counting(1))
    tracemalloc.start()
    sideeffect.capture(_count, *_counting(rounds))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / _instructions(rounds)


def _capture_and_commit(rounds: int) -> None:
    sideeffect.capture(_count, *_counting(rounds)).commit()


def _beside_deepcopy(size: int) -> str:
    import networkx

    graph = networkx.path_graph(size)
    [ours] = best_times((partial(sideeffect.capture, _touch_three), (graph,)))
    return f"{seconds(copy.deepcopy, (graph,)) / ours:,.0f} times faster than copy.deepcopy"


def measure() -> Iterator[tuple[str, str]]:
    for size in (100_000, 1_000_000) if importlib.util.find_spec("networkx") else ():
        yield f"three nodes of a networkx graph of {size:,}", _beside_deepcopy(size)
    sizes = (3_000, 30_000)
    for rounds in sizes:
        figure = f"{_bytes_per_instruction(rounds):.0f} bytes per instruction"
        yield f"peak memory for {3 * rounds:,} effects", figure
    table = [[seconds(_capture_and_commit, (rounds,)) for rounds in sizes] for _ in range(5)]
    small, large = map(min, zip(*table, strict=True))
    yield "ten times the effects, with the commit", f"{large / small:.1f} times as long"
