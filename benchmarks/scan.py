"""`sideeffect scan` against `compileall`: on the standard library, and as a tree grows tenfold.

Both run in processes of their own, and CPU time counts all their workers. `compileall` is run
before and after each scan, so that a change in the machine's load affects both alike.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

LIBRARY = Path(sysconfig.get_path("stdlib"))
LEFT_OUT = ("test", "tests", "idle_test", "site-packages")
SAMPLE = ("asyncio", "email", "logging", "unittest")
GROWTH = 10


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Of the largest process."""


def _cost(arguments: list[str], scratch: Path) -> Cost:
    """Run Python with its output going to `scratch / "out"`."""
    with open(scratch / "out", "wb") as output:
        process = subprocess.Popen([sys.executable, *arguments], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def _compare(tree: Path, scratch: Path, *options: str) -> tuple[Cost, float, dict[str, int]]:
    """The scan's cost, its ratio to `compileall`, and the count of each verdict."""
    compile_all = ["-X", f"pycache_prefix={scratch / 'pyc'}", "-m", "compileall", "-q", "-f"]
    compile_all += ["-x", f"/({'|'.join(LEFT_OUT)})/", str(tree)]
    scan = ["-m", "sideeffect", "scan", str(tree), "--format=json", *options]
    before = _cost(compile_all, scratch)
    cost = _cost([*scan, *[f"--exclude={name}" for name in LEFT_OUT]], scratch)
    with open(scratch / "out", "rb") as report:
        # Only its end is read, as a child's peak memory starts from that of this process.
        report.seek(-200, os.SEEK_END)
        totals = json.loads(report.read().rpartition(b'"totals":')[2].rstrip()[:-1])
    after = _cost(compile_all, scratch)
    return cost, 2 * cost.seconds / (before.seconds + after.seconds), totals


def _describe(cost: Cost, ratio: float) -> str:
    return f"{ratio:.1f} times compileall ({cost.seconds:.1f} s of CPU), {cost.megabytes:.0f} MB"


def library(scratch: Path) -> list[tuple[str, str]]:
    cost, ratio, totals = _compare(LIBRARY, scratch)
    count = sum(totals.values())
    shares = ", ".join(f"{number / count:.0%} {verdict}" for verdict, number in totals.items())
    return [
        ("scan of the standard library", _describe(cost, ratio)),
        (f"verdicts on its {count:,} functions", shares),
    ]


def growth(scratch: Path) -> list[tuple[str, str]]:
    """Copies of a few packages, in one process."""
    rows, costs = [], []
    for copies in (1, GROWTH):
        tree = scratch / f"tree{copies}"
        for copy in range(copies):
            for package in SAMPLE:
                only_source = shutil.ignore_patterns("__pycache__", *LEFT_OUT)
                shutil.copytree(LIBRARY / package, tree / f"c{copy}" / package, ignore=only_source)
        cost, ratio, totals = _compare(tree, scratch, "--jobs=1")
        rows.append((f"scan of {sum(totals.values()):,} functions", _describe(cost, ratio)))
        costs.append(cost.seconds)
    return [*rows, (f"scan at {GROWTH} times the size", f"{costs[1] / costs[0]:.1f} times the CPU")]


def measure() -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        return library(Path(scratch)) + growth(Path(scratch))


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
