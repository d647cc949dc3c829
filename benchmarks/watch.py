"""Watching a real call: against the plain call on long work, and `deepcopy` on large input."""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import sideeffect


def _step(n: int) -> int:
    return n % 7


def _long_work(totals: list[int], count: int) -> None:
    totals.append(sum(_step(n) for n in range(count)))


def _touch(rows: Any) -> None:
    rows[5]["score"] += 1


def _seconds(job: Callable[[], object]) -> float:
    """Of the processor, as a round is too long to escape other load."""
    start = time.process_time()
    job()
    return time.process_time() - start


def _ratio(ours: Callable[[], object], theirs: Callable[[], object]) -> float:
    rounds = [(_seconds(ours), _seconds(theirs)) for _ in range(2)]
    best, peer = map(min, zip(*rounds, strict=True))
    return best / peer


def _work(count: int) -> str:
    ratio = _ratio(lambda: sideeffect.watch(_long_work, [], count), lambda: _long_work([], count))
    return f"{ratio:.2f} times the plain call"


def _input(rows: Any) -> str:
    ratio = _ratio(lambda: sideeffect.watch(_touch, rows), lambda: copy.deepcopy(rows) == rows)
    return f"{ratio:.2f} times deepcopy with =="


def _rows(count: int) -> list[dict[str, object]]:
    return [{"id": n, "name": f"n{n}", "tags": ["a", "b"], "score": n / 3} for n in range(count)]


def measure() -> Iterator[tuple[str, str]]:
    for count in (2_000_000, 20_000_000):
        yield f"long work of {count:,} calls", _work(count)
    for count in (100_000, 1_000_000):
        yield f"one change in {count:,} rows", _input(_rows(count))
