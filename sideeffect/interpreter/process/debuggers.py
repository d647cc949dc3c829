"""Keeps `pdb` and its kin out of the tracer's frames."""

import sys
from collections.abc import Callable
from sys import call_tracing, gettrace, settrace
from typing import Any, TypeVar

T = TypeVar("T")
_MONITORING: Any = getattr(sys, "monitoring", None)
_BDB_TOOL = "bdbtracer"
"""The name under which `bdb` takes the debugger's id in `sys.monitoring`."""


def call_with_hooks(work: Callable[..., T], args: tuple[object, ...]) -> T:
    """Call `work` with every hook on but a debugger's.

    A debugger's prompt runs with all hooks switched off, and callback detection needs its own.
    """
    bdb = sys.modules.get("bdb")
    if bdb is None:
        return call_tracing(work, args)
    tracer = gettrace()
    is_tracing = isinstance(getattr(tracer, "__self__", None), getattr(bdb, "Bdb", ()))
    events = _debugged_events()
    try:
        if is_tracing:
            settrace(None)
        if events:
            _MONITORING.set_events(_MONITORING.DEBUGGER_ID, 0)
        return call_tracing(work, args)
    finally:
        if events:
            _MONITORING.set_events(_MONITORING.DEBUGGER_ID, events)
        if is_tracing:
            settrace(tracer)


def _debugged_events() -> int:
    if _MONITORING is None or _MONITORING.get_tool(_MONITORING.DEBUGGER_ID) != _BDB_TOOL:
        return 0
    return int(_MONITORING.get_events(_MONITORING.DEBUGGER_ID))
