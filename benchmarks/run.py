"""Print the figures of docs/performance.md. Each is a ratio of two things measured side by side.

python benchmarks/run.py [SECTION...]
"""

import argparse
import importlib
import multiprocessing
import platform
import sys

SECTIONS = ("calls", "jobs", "start", "scale", "watch", "arrays", "numpy_backend", "scan")


def show(name: str) -> None:
    section = importlib.import_module(name)
    print(f"\n{section.__doc__.splitlines()[0]}", flush=True)
    for label, figure in section.measure():
        print(f"  {label:<46}{figure}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    print(f"CPython {platform.python_version()} on {platform.machine()}", flush=True)
    for name in chosen:
        # Each in a new process, so that one's heap does not weigh on the next.
        process = multiprocessing.get_context("spawn").Process(target=show, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"the section {name} failed")


if __name__ == "__main__":
    main()
