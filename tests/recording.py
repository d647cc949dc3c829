"""Gives tests the machine of a trace, to look at its record."""

from contextlib import contextmanager

import pytest

from sideeffect.interpreter import budget, frames, refusals, thinning
from sideeffect.interpreter.drafts import running
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.session import call_root, trace_call
from sideeffect.interpreter.settings import Limits, Settings


def trace(work, machine=Machine):
    """A new machine, and what `work` gave on it. All its writes are undone."""
    return trace_call(machine, Settings(Limits(), {}), work)


def recorded(function, *args):
    return trace(lambda m: call_root(m, function, args, {}))[0]


@contextmanager
def hot(compiled=True):
    """Each routine is compiled at its first call, or else none ever is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "HOT", 0 if compiled else 10**9)
        patch.setattr(frames, "_programs", {})
        yield


@contextmanager
def thin():
    """Values are let go from the start, and at nearly every jump."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thinning, "FULL_NODES", 0)
        patch.setattr(thinning, "BATCH", -(10**9))
        patch.setattr(budget, "PORTION", 3)
        patch.setattr(refusals, "PORTION", 3)
        yield


@contextmanager
def drafting(always=True):
    """Each dry run is first tried as a draft, or else none is."""

    def lowered(code):
        program = frames.program_of(code)
        program.credit = 0 if always else -1
        return program

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "lowered", lowered)
        yield


def is_draft(capture):
    """Whether a capture is a draft that has not been recalled."""
    return capture._draft is not None
