"""Tells sideeffect's own frames from the program's: by file and by code object, never by name."""

import os
from collections.abc import Callable
from types import CodeType
from typing import TypeVar

from sideeffect.graph import nodes

F = TypeVar("F", bound=Callable[..., object])

_GRAPH = os.path.dirname(nodes.__file__)
OUR_FILES = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    _GRAPH + os.sep,
    os.path.join(os.path.dirname(_GRAPH), "codegen") + os.sep,
)

ENTRY_POINTS: dict[int, CodeType] = {}
"""By `id`, the code that a traced program may not call."""
TRACE_STARTS: dict[int, CodeType] = {}
"""By `id`, the code whose frame stands between the caller's frames and the tracer's."""


def entry_point(function: F) -> F:
    """Mark a function that starts, commits or undoes a trace, and so cannot itself be traced."""
    ENTRY_POINTS[id(function.__code__)] = function.__code__
    return function


def starts_trace(function: F) -> F:
    """Mark the function that every trace runs inside."""
    TRACE_STARTS[id(function.__code__)] = function.__code__
    return entry_point(function)
