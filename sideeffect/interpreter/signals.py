"""The three ways in which tracing leaves its ordinary course.

The traced program's exceptions only ever travel inside `Thrown`. So its `except` clauses cannot
catch a refusal or a Ctrl-C, and a fault of ours is never taken for one of its errors.
"""

from sideeffect.graph.diagnostics import Diagnostic
from sideeffect.rules.context import Thrown

__all__ = ["Barrier", "Retry", "Thrown"]


class Barrier(BaseException):
    """The next step cannot be traced, and has not been taken."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


class Retry(Barrier):
    """The run has learnt something that it needed from the start, so it must start again."""
