"""Print the figures of docs/performance.md. Each is a ratio of two things measured side by side.

python benchmarks/run.py [SECTION...]
"""

import argparse
import importlib
import platform
import sys

SECTIONS = ("calls", "start", "scale", "arrays", "scan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    print(f"CPython {platform.python_version()} on {platform.machine()}")
    for name in chosen:
        section = importlib.import_module(name)
        print(f"\n{section.__doc__.splitlines()[0]}")
        for label, figure in section.measure():
            print(f"  {label:<46}{figure}")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
