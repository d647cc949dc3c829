"""Gives tests the machine of a trace, to look at its record."""

from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.session import call_root, trace_call
from sideeffect.interpreter.settings import Limits, Settings


def trace(work, machine=Machine):
    """A new machine, and what `work` gave on it. All its writes are undone."""
    return trace_call(machine, Settings(Limits(), {}), work)


def recorded(function, *args):
    return trace(lambda m: call_root(m, function, args, {}))[0]
