"""Notices any Python frame that starts while C code runs for the tracer.

Rules and patches lead the expected callbacks into the tracer. This stops the rest before their
first instruction, so nothing runs untraced on the quiet.
"""

import sys
from _signal import NSIG, getsignal  # type: ignore[import-not-found]
from collections.abc import Callable
from sys import _getframe, getprofile, setprofile
from threading import RLock, get_ident
from types import CodeType, FrameType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.interpreter.process.patches import frozen_functions_of, functions_of
from sideeffect.interpreter.signals import Barrier, Retry
from sideeffect.rules.stubs import code_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

RUNNING: dict[int, "Machine"] = {}
"""The machine of each thread that is tracing."""

FORBIDDEN = ("",)
"""In place of the modules that a call is trusted to run: not even a patched function may."""
_TOOL_IDS = (4, 3, 5, 2)
"""The `sys.monitoring` ids to try: those with no set use, then optimizer and profiler."""


class Disturbed(BaseException):
    """Python code was about to run during a probe."""


def is_trusted(module: object, trusts: tuple[str, ...]) -> bool:
    return type(module) is str and any(
        module.startswith(name[:-1]) if name.endswith("*") else module == name for name in trusts
    )


def signal_handlers() -> list[CodeType]:
    handlers = [getsignal(number) for number in range(1, NSIG)]
    handlers = [h.__func__ if type(h) is MethodType else h for h in handlers]
    return [handler.__code__ for handler in handlers if type(handler) is FunctionType]


def from_signal(error: BaseException) -> bool:
    """Whether a signal handler raised this. Like Ctrl-C, it is the caller's and not the call's."""
    traceback = BaseException.__dict__["__traceback__"].__get__(error)
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not code.co_filename.startswith(OUR_FILES):
            if any(code is handler for handler in signal_handlers()):
                return True
        traceback = traceback.tb_next
    return False


def excused(frame: FrameType | None) -> bool:
    """Whether a frame is part of an import or a signal handler, which run as they always do."""
    handlers = None
    while frame is not None and not frame.f_code.co_filename.startswith(OUR_FILES):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        handlers = signal_handlers() if handlers is None else handlers
        if any(frame.f_code is code for code in handlers):
            return True
        frame = frame.f_back
    return False


def _started(m: "Machine", frame: FrameType, trusts: tuple[str, ...]) -> None:
    code = frame.f_code
    if code.co_name == "_find_and_load" and code.co_filename.startswith("<frozen importlib"):
        if not m.imported:
            m.before_import()
        m.imported.append(frame.f_locals["name"])
    if trusts is not FORBIDDEN and is_trusted(dict.get(frame.f_globals, "__name__"), trusts):
        return
    if excused(frame):
        return
    if trusts is FORBIDDEN:
        raise Disturbed
    m.aborted = m.aborted or surprise(m, frame)
    raise m.aborted


def surprise(m: "Machine", frame: FrameType) -> Barrier:
    """Learn to patch the function that was about to run, unless that has failed before."""
    code, retry_state = frame.f_code, m.retry_state
    diagnostic = m.diagnose(
        Code.UNTRACED_CALLBACK,
        f"C code calls {code.co_qualname} ({code.co_filename}:{code.co_firstlineno}) "
        "in a way that cannot be traced",
        "Call it from Python instead, or move this call out of the traced function.",
    )
    count = retry_state.surprises[code] = retry_state.surprises.get(code, 0) + 1
    if count > 2:
        return Barrier(diagnostic)
    retry_state.called_from_c.add(code)
    if count == 1:
        found = _functions_near(frame) or functions_of(code)
    else:
        found = functions_of(code) + frozen_functions_of(code, m, frame.f_globals)
    retry_state.functions += [f for f in found if id(f) not in m.record.new]
    return Retry(diagnostic)


def _functions_near(frame: FrameType) -> list[FunctionType]:
    """Look in the obvious places first, as a search of the heap costs its size."""
    code = frame.f_code
    found = [dict.get(frame.f_globals, code.co_name)]
    for value in list(frame.f_locals.values())[:1]:
        for cls in (
            *mro_of(type(value)),
            *(mro_of(value) or () if issubclass(type(value), type) else ()),
        ):
            found += dict_of_type(cls).values()
    found += [item.__func__ for item in found if type(item) in (classmethod, staticmethod)]  # type: ignore[union-attr]
    found += [item.fget for item in found if type(item) is property]
    return [item for item in found if type(item) is FunctionType and code_of(item) is code]


class _Profiling:
    """Where there is only the profile hook: it is set for the length of each call."""

    def __init__(self, m: "Machine") -> None:
        self.m = m
        self.previous = getprofile()
        if self.previous is not None and not callable(self.previous):
            m.refuse(
                Code.PROFILER_ACTIVE,
                "C code cannot be watched while a C profiler holds this CPython's only hook",
                "Run without cProfile, or on CPython 3.12 or later.",
            )

    def arm(self) -> None:
        setprofile(self._event)

    def disarm(self) -> None:
        setprofile(self.previous)

    close = disarm

    def _event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call" and not frame.f_code.co_filename.startswith(OUR_FILES):
            trusts = self.m.trusts
            if trusts is not None:
                _started(self.m, frame, trusts)


class _Monitoring:
    """With `sys.monitoring`, which is slow to switch: it is on from the first call to the end."""

    _lock = RLock()
    _users: set[int] = set()  # noqa: RUF012
    _tool: int | None = None
    _api: Any = getattr(sys, "monitoring", None)

    def __init__(self, m: "Machine") -> None:
        self.m = m
        self.on = False

    def arm(self) -> None:
        if self.on:
            return
        cls, api = _Monitoring, self._api
        with cls._lock:
            cls._users.add(id(self))
            if cls._tool is None:
                free = [tool for tool in _TOOL_IDS if api.get_tool(tool) in (None, "sideeffect")]
                if not free:
                    self.m.refuse(Code.PROFILER_ACTIVE, "all of sys.monitoring's tools are taken")
                if api.get_tool(free[0]) is None:
                    api.use_tool_id(free[0], "sideeffect")
                for event in (api.events.PY_START, api.events.PY_RESUME):
                    api.register_callback(free[0], event, cls._event)
                cls._tool = free[0]
            api.set_events(cls._tool, api.events.PY_START | api.events.PY_RESUME)
        self.on = True

    def disarm(self) -> None:
        pass

    def close(self) -> None:
        cls = _Monitoring
        with cls._lock:
            cls._users.discard(id(self))
            if not cls._users and cls._tool is not None:
                self._api.set_events(cls._tool, 0)

    @staticmethod
    def _event(code: CodeType, _: int) -> object:
        if code.co_filename.startswith(OUR_FILES):
            return _Monitoring._api.DISABLE
        m = RUNNING.get(get_ident())
        if m is not None and m.trusts is not None:
            _started(m, _getframe(1), m.trusts)
        return None


Hooks = _Profiling | _Monitoring
hooks_for: Callable[["Machine"], Hooks] = _Profiling if _Monitoring._api is None else _Monitoring
