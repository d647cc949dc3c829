"""Know exactly what a function changes."""

import os as _os
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

if not _os.path.isdir(_os.path.join(__path__[0], "graph")):
    # In the sdist, or a checkout with no links, `graph` and `codegen` are only beside this package.
    __path__.append(_os.path.dirname(__path__[0]))

if _sys.argv[:1] == ["-m"] and _sys.orig_argv[-len(_sys.argv)].removeprefix("-m") == __name__:
    if not _sys.flags.safe_path:
        # Under `python -m sideeffect`, the current folder may have a `json.py` of its own.
        _sys.path.append(_sys.path.pop(0))

if _parts := getattr(_sys.modules.get("_sideeffect_pytest"), "PUT_ASIDE", None):
    # The pytest plugin has imported these parts, which stay the only copies.
    _sys.modules.update(_parts)
    globals().update({key.split(".")[1]: _parts[key] for key in _parts if key.count(".") == 1})
    _parts.clear()

from sideeffect.dryrun import Capture
from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.nodes import MISSING
from sideeffect.interpreter.settings import Limits
from sideeffect.marker import pure
from sideeffect.record.effects import Effect
from sideeffect.tracer import Tracer, capture, jit, watch, watching

__all__ = [
    "MISSING",
    "Capture",
    "CaptureError",
    "Effect",
    "Limits",
    "Tracer",
    "analyze",
    "atomic",
    "capture",
    "jit",
    "pure",
    "watch",
    "watching",
]

if _TYPE_CHECKING:
    from sideeffect.analysis import analyze
    from sideeffect.transaction import atomic
else:

    def __getattr__(name: str) -> object:
        """What most programs never need is imported on first use."""
        home = {"analyze": "analysis", "atomic": "transaction"}.get(name)
        if home is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"{__name__}.{home}", fromlist=[name]), name)
