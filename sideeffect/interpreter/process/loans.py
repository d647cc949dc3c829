"""Settings of the whole process that tracing borrows. The last thread to finish puts them back."""

import gc
from sys import _getframe, getrecursionlimit, setrecursionlimit
from threading import RLock
from types import FrameType

from sideeffect.interpreter.own_code import OUR_FILES, TRACE_STARTS

_OUR_FRAMES_PER_CALL = 12
_MOST_FRAMES = 150_000


class _Loan:
    def __init__(self) -> None:
        self.users: set[object] = set()
        self.collecting = False
        self.limit: int | None = None
        self.lock = RLock()


_loan = _Loan()


def borrow(user: object) -> None:
    """Pause the garbage collector, which would run finalizers in the middle of a trace."""
    with _loan.lock:
        _loan.users.add(user)
        if gc.isenabled():
            _loan.collecting = True
            gc.disable()


def make_room(depth: int) -> None:
    """Raise the recursion limit, as a traced call takes several frames."""
    with _loan.lock:
        if _loan.limit is None:
            _loan.limit = getrecursionlimit()
        setrecursionlimit(max(getrecursionlimit(), min(depth * _OUR_FRAMES_PER_CALL, _MOST_FRAMES)))


def set_recursion_limit(limit: int) -> None:
    """Set the real limit: at once, or if the limit is borrowed, when it is given back."""
    with _loan.lock:
        if _loan.limit is None:
            setrecursionlimit(limit)
        else:
            _loan.limit = limit


def real_recursion_limit() -> int:
    return _loan.limit or getrecursionlimit()


def give_back(user: object) -> None:
    with _loan.lock:
        _loan.users.discard(user)
        if not _loan.users:
            if _loan.limit is not None:
                setrecursionlimit(_loan.limit)
                _loan.limit = None
            if _loan.collecting:
                gc.enable()
                _loan.collecting = False


def caller_frame() -> FrameType | None:
    """The frame that called into sideeffect."""
    frame: FrameType | None = _getframe()
    while frame is not None and id(frame.f_code) not in TRACE_STARTS:
        frame = frame.f_back
    return first_outside(frame)


def first_outside(frame: FrameType | None) -> FrameType | None:
    """This frame, or the nearest below it that is not ours."""
    while frame is not None and frame.f_code.co_filename.startswith((*OUR_FILES, "<sideeffect")):
        frame = frame.f_back
    return frame


def stack_depth() -> int:
    frame, depth = caller_frame(), 0
    while frame is not None:
        frame, depth = frame.f_back, depth + 1
    return depth
