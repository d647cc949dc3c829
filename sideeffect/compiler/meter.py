"""Counts the array operations that CPython runs at a break, the first time that it gets there."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Self

_MOST_EVENTS = 1_000_000
"""Counting slows calls down, so it ends after so many calls and returns."""


class Meter:
    """`count` is None if a profiler had the hook."""

    def __init__(self, counts: Callable[[FrameType], bool]) -> None:
        self._counts = counts
        self._events = 0
        self.count: int | None = None

    def __enter__(self) -> Self:
        if sys.getprofile() is None:
            self.count = 0
            sys.setprofile(self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if sys.getprofile() == self._note:
            sys.setprofile(None)

    def _note(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call" and self._counts(frame):
            self.count = (self.count or 0) + 1
        self._events += 1
        if self._events > _MOST_EVENTS:
            sys.setprofile(None)
