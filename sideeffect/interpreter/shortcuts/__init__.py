"""Faster handlers for the commonest cases. Importing a module here enters them in `SHORTCUTS`.

Each leaves the record exactly as the general handler would, and falls back on that before it has
changed anything. `tests/tracer/test_shortcuts.py` holds the two against each other.
"""

from sideeffect.interpreter.shortcuts import calls, containers, loops, names, numbers

__all__ = ["calls", "containers", "loops", "names", "numbers"]
