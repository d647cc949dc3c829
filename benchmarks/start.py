"""Starting up: the import, and the first call of `jit` in a process that has compiled before."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from timing import NAMES, dynamo, seconds, workload

import sideeffect

_TIMED_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def _import_seconds(module: str, cache: str) -> float:
    """With compiled files, as after an install, whatever the environment says about those."""
    command = [sys.executable, "-c", _TIMED_IMPORT.format(module)]
    settings = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    return float(subprocess.run(command, capture_output=True, check=True, env=settings).stdout)


def _first_call(wrap: Callable[[Any], Any], name: str) -> float:
    function, args = workload(name)
    return seconds(wrap(function), args)


def measure() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as cache:
        modules = ("sideeffect", "bytecode")
        pairs = [[_import_seconds(module, cache) for module in modules] for _ in range(15)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    yield "import sideeffect", f"{ours / theirs:.1f} times import bytecode ({ours * 1e3:.0f} ms)"
    ways = [sideeffect.jit, *filter(None, [dynamo()])]
    for name in NAMES:
        rounds = [[_first_call(wrap, name) for wrap in ways] for _ in range(4)]
        ours, *peer = map(min, zip(*rounds[1:], strict=True))
        beside = "".join(f", 1/{time / ours:.0f} of Dynamo's {time * 1e3:.0f} ms" for time in peer)
        yield f"first call of {name}", f"{ours * 1e3:.1f} ms{beside}"
