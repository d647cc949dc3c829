"""Room on CPython's stack of frames, for a trace that may be long.

CPython keeps frames in chunks of 16 kB. It maps one when a call does not fit, and unmaps it when
that call returns, so a hot call that happens to sit at the border pays for both every time.
"""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_SLOTS = 33_000
"""Just over 256 kB. A chunk's size is a power of two, so nearly as much again is left over."""


def with_room(work: Callable[..., T], *args: object) -> T:
    """Call `work` from a frame so large that it gets a chunk with room for all that follow."""
    return work(*args)


with_room.__code__ = with_room.__code__.replace(co_stacksize=_SLOTS)
