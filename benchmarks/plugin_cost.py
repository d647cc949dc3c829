"""What `--sideeffect=report` adds to the wall time of some test suites.

    python benchmarks/plugin_cost.py FOLDER...

pytest runs in each folder with and without the option, in turns. The exit status is 1 if that
changes the outcome of any test.
"""

import argparse
import re
import subprocess
import sys
from statistics import median

from timing import seconds

_OUTCOME = re.compile(r"^(?:PASSED|FAILED|ERROR|XFAIL|XPASS) \S+|^SKIPPED .*", re.MULTILINE)
_OPTIONS = ([], ["--sideeffect=report"])


def run_pytest(folder: str, options: list[str]) -> str:
    command = [sys.executable, "-m", "pytest", "-q", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, errors="replace").stdout


def measure(folder: str, rounds: int) -> bool:
    """Prints the figures, and tells whether the outcomes are the same. The first runs warm up."""
    plain, watched = (_OUTCOME.findall(run_pytest(folder, [*each, "-rA"])) for each in _OPTIONS)
    if not plain:
        sys.exit(f"pytest ran no test in {folder}")
    pairs = [[seconds(run_pytest, (folder, each)) for each in _OPTIONS] for _ in range(rounds)]
    before, after = map(median, zip(*pairs, strict=True))
    added = median(second / first - 1 for first, second in pairs)
    outcomes = "the same outcomes" if plain == watched else "OTHER OUTCOMES"
    print(f"{folder}: {before:.1f} s -> {after:.1f} s, {added:.0%} added, {outcomes}", flush=True)
    return plain == watched


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=15, help="pairs of runs (default: 15)")
    given = parser.parse_args()
    return [measure(folder, given.rounds) for folder in given.folders].count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
