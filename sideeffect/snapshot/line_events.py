"""Events for the lines of the user's code, at a cost that ends once a line is muted.

`sys.monitoring` can switch single lines off. `sys.settrace` cannot, and slows all code down, so it
is given up during long work, and taken up again when that work returns to the line that began it.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Iterable
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from sys import _getframe, gettrace, settrace
from threading import get_ident
from types import CodeType, FrameType
from typing import Any, Protocol

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_FREE_TOOLS = (4, 3)
"""The ids that `sys.monitoring` does not set aside for debuggers, coverage and the like."""
_LATER_PATIENCE = 1_000
_MOST_PAUSES = 100


class Listener(Protocol):
    """What is told of events. A `point` is a line, or another number for a return or a resume."""

    patience: int
    """The events of no interest after which `sys.settrace` is given up."""

    def is_users(self, frame: FrameType) -> bool: ...

    def hear(self, frame: FrameType, point: int, leaves: bool) -> bool:
        """False mutes the point."""

    def anchor(self, frame: FrameType) -> FrameType | None:
        """The frame on this stack whose caller stays on its line until that frame ends."""

    def lose_track(self) -> None:
        """Any line may have run since the last event."""

    def note_other_thread(self) -> None:
        """Another thread runs, and may end before the clocks have counted its time."""


class Events(Protocol):
    """A source of events, which has started."""

    def unmute(self, codes: Iterable[CodeType]) -> None: ...

    def stop(self) -> None: ...


def start_events(listener: Listener, running: FrameType | None) -> Events | None:
    """None if other tools have all the hooks. `running` is a frame that has already begun."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        previous = gettrace()
        is_free = previous is None or type(getattr(previous, "__self__", None)) is _Tracing
        return _Tracing(listener, running) if is_free else None
    for tool in _FREE_TOOLS:
        try:
            monitoring.use_tool_id(tool, "sideeffect.watch")
        except ValueError:
            continue
        return _Monitoring(listener, running, monitoring, tool)
    return None


class _Monitoring:
    """Library code costs one event for each function."""

    def __init__(
        self, listener: Listener, running: FrameType | None, monitoring: Any, tool: int
    ) -> None:
        self._listener = listener
        self._monitoring = monitoring
        self._tool = tool
        self._disable = monitoring.DISABLE
        self._codes: dict[int, CodeType] = {}
        self._unwound: set[tuple[int, int]] = set()
        events = monitoring.events
        self._local = events.LINE | events.PY_RETURN | events.PY_YIELD
        self._callbacks: dict[int, Callable[..., object]] = {
            events.PY_START: self._start,
            events.PY_RESUME: self._resume,
            events.PY_UNWIND: self._unwind,
            events.PY_RETURN: self._leave,
            events.PY_YIELD: self._leave,
            events.LINE: self._line,
        }
        for event, callback in self._callbacks.items():
            monitoring.register_callback(tool, event, callback)
        monitoring.restart_events()  # which an earlier watch has switched off
        if running is not None:
            self._follow(running)
        monitoring.set_events(tool, events.PY_START | events.PY_RESUME | events.PY_UNWIND)

    def _follow(self, frame: FrameType) -> bool:
        code = frame.f_code
        if id(code) not in self._codes and self._listener.is_users(frame):
            self._codes[id(code)] = code
            self._monitoring.set_local_events(self._tool, code, self._local)
        return id(code) in self._codes

    def _start(self, *_: object) -> object:
        self._follow(_getframe(1))
        return self._disable

    def _resume(self, code: CodeType, offset: int) -> object:
        frame = _getframe(1)
        goes_on = self._follow(frame) and self._listener.hear(frame, ~offset, False)
        return None if goes_on else self._disable

    def _line(self, code: CodeType, line: int) -> object:
        return None if self._listener.hear(_getframe(1), line, False) else self._disable

    def _leave(self, code: CodeType, offset: int, _: object) -> object:
        return None if self._listener.hear(_getframe(1), ~offset, True) else self._disable

    def _unwind(self, code: CodeType, offset: int, _: object) -> None:
        """This event cannot be switched off."""
        if id(code) in self._codes and (id(code), offset) not in self._unwound:
            if not self._listener.hear(_getframe(1), ~offset, True):
                self._unwound.add((id(code), offset))

    def unmute(self, codes: Iterable[CodeType]) -> None:
        self._unwound.clear()
        for code in codes:
            self._monitoring.set_local_events(self._tool, code, 0)
            self._monitoring.set_local_events(self._tool, code, self._local)

    def stop(self) -> None:
        self._monitoring.set_events(self._tool, 0)
        for code in list(self._codes.values()):
            self._monitoring.set_local_events(self._tool, code, 0)
        for event in self._callbacks:
            self._monitoring.register_callback(self._tool, event, None)
        self._monitoring.free_tool_id(self._tool)
        self._callbacks.clear()


class _Alarm:
    """Takes the place of a frame's trace function, and so goes when that frame does."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring

    def __call__(self, *_: object) -> None:
        return None

    def __del__(self) -> None:
        self._ring()


class _Tracing:
    """Threads that start meanwhile are traced too, until they have used up the patience."""

    def __init__(self, listener: Listener, running: FrameType | None) -> None:
        self._listener: Listener | None = listener
        self._thread = get_ident()
        self._patience = listener.patience
        self._pauses = 0
        self._paused_at: tuple[int, int] | None = None
        self._muted: dict[int, set[int]] = {}
        self._hook = self._call
        self._previous = gettrace()
        self._running = running, running and running.f_trace
        if threading.gettrace() is None:
            threading.settrace(self._hook)
        if running is not None:
            running.f_trace = self._step
        settrace(self._hook)

    def _call(self, frame: FrameType, event: str, _: object) -> Any:
        listener = self._listener
        if listener is None:
            settrace(None)
        elif listener.is_users(frame):
            if type(frame.f_trace) is _Alarm:
                return None
            frame.f_trace = self._step
            if frame.f_code.co_flags & _RESUMABLE:
                self._step(frame, event, None)
        else:
            if get_ident() != self._thread:  # Python 3.11 has no audit event for a new thread.
                listener.note_other_thread()
            self._bear(listener, frame)
        return None

    def _step(self, frame: FrameType, event: str, _: object) -> None:
        listener = self._listener
        if listener is None or event == "exception":
            return
        point = frame.f_lineno if event == "line" else ~frame.f_lasti
        muted = self._muted.setdefault(id(frame.f_code), set())
        if point in muted:
            self._bear(listener, frame)
        elif not listener.hear(frame, point, event == "return"):
            self._muted.setdefault(id(frame.f_code), set()).add(point)

    def _bear(self, listener: Listener, frame: FrameType) -> None:
        """Put up with an event of no interest, or else pause."""
        self._patience -= 1
        if self._patience > 0:
            return
        is_first = get_ident() == self._thread
        anchor = listener.anchor(frame) if is_first and self._pauses < _MOST_PAUSES else None
        settrace(None)
        self._patience = _LATER_PATIENCE
        if anchor is None or anchor.f_back is None:
            listener.lose_track()
            return
        self._pauses += 1
        self._paused_at = id(anchor.f_back), anchor.f_back.f_lasti
        anchor.f_trace = _Alarm(self._go_on)

    def _go_on(self) -> None:
        """A traceback may have kept the anchor, and its caller may have moved on since."""
        listener, place = self._listener, self._paused_at
        if listener is None or get_ident() != self._thread or gettrace() is not None:
            return
        frame: FrameType | None = _getframe()
        while frame is not None and (id(frame), frame.f_lasti) != place:
            frame = frame.f_back
        if frame is None:
            listener.lose_track()
        settrace(self._hook)

    def unmute(self, codes: Iterable[CodeType]) -> None:
        for code in codes:
            self._muted.pop(id(code), None)

    def stop(self) -> None:
        listener, self._listener = self._listener, None
        current = gettrace()
        if current is None or current is self._hook:  # and not a debugger that the call started
            settrace(self._previous)
            running, its_own = self._running
            if running is not None:
                running.f_trace = its_own
        if threading.gettrace() is self._hook:
            threading.settrace(None)
        if listener is not None and current is not self._hook:
            listener.lose_track()
        self._running = None, None
