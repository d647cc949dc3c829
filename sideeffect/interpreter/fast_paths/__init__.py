"""Faster handlers for the commonest cases. Importing a module here enters them in `FAST_PATHS`.

Each leaves the record exactly as the general handler would, and falls back on that before it has
changed anything. `tests/tracer/test_fast_paths.py` holds the two against each other.
"""

from sideeffect.interpreter.fast_paths import calls, containers, loops, names, numbers

__all__ = ["calls", "containers", "loops", "names", "numbers"]
