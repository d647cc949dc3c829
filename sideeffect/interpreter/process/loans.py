"""Settings of the whole process that tracing borrows. The last thread to finish puts them back."""

import gc
from sys import _getframe, getrecursionlimit, setrecursionlimit
from threading import RLock, get_ident
from types import FrameType

from sideeffect.interpreter.boundary.callback_detection import RUNNING
from sideeffect.interpreter.own_code import OUR_FILES, TRACE_STARTS

_OUR_FRAMES_PER_CALL = 12
_MOST_FRAMES = 150_000


class _Loan:
    def __init__(self) -> None:
        self.users: dict[object, int] = {}
        """Each with its thread."""
        self.trusts: tuple[str, ...] | None = None
        """What a collection has set aside of the trace that it interrupts."""
        self.collecting = False
        self.limit: int | None = None
        self.lock = RLock()


_loan = _Loan()


def borrow(user: object) -> None:
    """Pause the garbage collector, which would run finalizers in the middle of a trace.

    Traces that overlap could keep it paused for good, so while they do it runs.
    """
    with _loan.lock:
        _loan.users[user] = get_ident()
        if _step_aside in gc.callbacks:
            return
        if len(_loan.users) > 1 and len(set(_loan.users.values())) > 1:
            gc.callbacks.insert(0, _step_aside)
            if _loan.collecting:
                gc.enable()
                _loan.collecting = False
        elif gc.isenabled():
            _loan.collecting = True
            gc.disable()


def _step_aside(phase: str, _: object) -> None:
    """The finalizers and callbacks that a collection runs are no part of the traced call."""
    m = RUNNING.get(get_ident())
    if phase == "start" and m is not None and m.trusts is not None:
        _loan.trusts, m.trusts = m.trusts, None
        gc.callbacks.append(_step_back)


def _step_back(phase: str, _: object) -> None:
    if phase == "stop":
        RUNNING[get_ident()].trusts = _loan.trusts
        gc.callbacks.remove(_step_back)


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
        _loan.users.pop(user, None)
        if not _loan.users:
            if _step_aside in gc.callbacks:
                gc.callbacks.remove(_step_aside)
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
