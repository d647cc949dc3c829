"""The Numba backend of docs/jit.md on its example, as multiples of plain NumPy's CPU time."""

import importlib.util
import io
import re
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from timeit import Timer
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "jit.md"


def _tutorial() -> dict[str, Any]:
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    space: dict[str, Any] = {"__name__": "tutorial"}
    with redirect_stdout(io.StringIO()):
        exec("\n".join(blocks), space)
    return space


def measure() -> Iterator[tuple[str, str]]:
    if importlib.util.find_spec("numba") is None:
        yield "skipped", "needs Numba"
        return
    tutorial = _tutorial()
    springs, compiled = tutorial["Springs"], tutorial["update"]
    for size in (1_000, 100_000, 1_000_000):
        timers = [
            Timer(partial(each, springs(size)), timer=time.process_time)
            for each in (compiled.__wrapped__, compiled)
        ]
        rounds = [[timer.timeit(5_000_000 // size) for timer in timers] for _ in range(7)]
        plain, ours = map(min, zip(*rounds, strict=True))
        yield f"{size:,} elements", f"{ours / plain:.2f}"
