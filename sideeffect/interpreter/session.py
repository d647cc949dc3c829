"""A dry run from start to end: set up, trace, start again if need be, and always unwind."""

from collections.abc import Callable, Mapping, Sequence
from inspect import CO_VARARGS
from sys import call_tracing, exception
from threading import get_ident
from types import FunctionType, MethodType
from typing import Any, TypeVar

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.location import NOWHERE, Location
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.graph.preview import name_of_type, preview
from sideeffect.interpreter import handlers, lifetimes, models, patches, process, shortcuts
from sideeffect.interpreter.backstop import RUNNING, signal_handlers
from sideeffect.interpreter.callbacks import expect
from sideeffect.interpreter.imports import import_effect
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.settings import Lessons, Settings
from sideeffect.interpreter.signals import Barrier, Retry, Thrown
from sideeffect.record.journal import uninterrupted

__all__ = ["handlers", "models", "shortcuts", "trace_call"]  # the first three fill tables

M = TypeVar("M", bound=Machine)
T = TypeVar("T")
_MOST_ATTEMPTS = 200


def trace_call(
    start: Callable[[Settings, Lessons, BaseException | None], M],
    settings: Settings,
    work: Callable[[M], T],
) -> tuple[M, T]:
    """Do `work` on a machine from `start`. Whatever happens, all its writes are undone.

    Raises Barrier for a refusal, and passes an interrupt on.
    """
    lessons, outer, thread = Lessons(), exception(), get_ident()
    for attempt in range(_MOST_ATTEMPTS):
        m = start(settings, lessons, outer)
        if (running := RUNNING.get(thread)) is not None:
            running.refuse(Code.NESTED_CAPTURE, "a capture is started while another is running")
        closed = False
        try:
            try:
                RUNNING[thread] = m
                process.borrow(m)
                # A debugger's prompt runs with hooks switched off, and the backstop needs them.
                return m, call_tracing(_attempt, (m, work))
            except Retry:
                if attempt == _MOST_ATTEMPTS - 1:
                    raise
            finally:
                _close(m, thread)
                closed = True
        finally:
            if not closed:  # an interrupt came during the clean-up, or just before it
                uninterrupted(lambda: _close(m, thread))  # noqa: B023
    raise AssertionError


def _attempt(m: M, work: Callable[[M], T]) -> T:
    for function in m.lessons.functions:
        expect(m, function)
    for name in m.lessons.imported:
        m.write(import_effect(m, name))
    try:
        return work(m)
    except RecursionError:
        m.refuse(Code.DEPTH_LIMIT, "the tracer has run out of stack")
    except Exception as error:
        if _from_signal_handler(error):
            raise
        raise Barrier(_fault(m, error)) from error


def _from_signal_handler(error: Exception) -> bool:
    traceback, codes = error.__traceback__, signal_handlers()
    while traceback is not None and not any(traceback.tb_frame.f_code is code for code in codes):
        traceback = traceback.tb_next
    return traceback is not None


def _fault(m: Machine, error: Exception) -> Diagnostic:
    traceback = error.__traceback__
    while traceback is not None:  # the machine has left the place by now, but its frames tell
        if traceback.tb_frame.f_code.co_name == "run" and "op" in traceback.tb_frame.f_locals:
            m.at = traceback.tb_frame.f_locals["op"].location
        traceback = traceback.tb_next
    message = f"the tracer failed: {preview(error)}"
    return m.diagnose(Code.UNKNOWN, message, "This is a fault of sideeffect. Nothing was changed.")


def _close(m: Machine, thread: int) -> None:
    m.trusts = None
    try:
        m.record.journal.unwind()
    finally:
        for function in m.patched.values():
            patches.release(function, m)
        if m.hooks is not None:
            m.hooks.close()
        RUNNING.pop(thread, None)
        process.give_back(m)
        for state in m.generators.values():
            if state.parked is None and not state.started and state.driver is not None:
                state.frame = None
                getattr(state.driver, "close", bool)()  # or a coroutine would warn as it goes
            state.frame = state.driver = None


def location_of(function: object) -> Location:
    """Where a callable is defined, as far as that can be told."""
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is not FunctionType:
        return NOWHERE
    code = patches.code_of(function)
    return Location(code.co_filename, code.co_firstlineno, function=code.co_qualname)


def name_of_callable(function: Any) -> str:
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is FunctionType:
        return function.__name__
    return name_of_type(function if issubclass(type(function), type) else type(function))


def call_root(
    m: Machine, function: Any, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Node, bool]:
    """Trace the user's call. Gives what it returned or raised, and whether it raised."""
    if type(function) is MethodType:
        function, args = function.__func__, (function.__self__, *args)
    m.at = location_of(function)
    names: Sequence[str] = ()
    spare = "args"
    if type(function) is FunctionType:
        m.namespace(function.__globals__)
        callee = const(function)
        code = _innermost(function).__code__
        names = code.co_varnames[: code.co_argcount]
        if code.co_flags & CO_VARARGS:
            spare = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
    else:
        callee = m.node(Op.INPUT, function, (), "callee")
    names = [*names, *(f"{spare}[{index}]" for index in range(len(args) - len(names)))]
    inputs = [m.node(Op.INPUT, value, (), name) for value, name in zip(args, names, strict=False)]
    named = {name: m.node(Op.INPUT, value, (), name) for name, value in kwargs.items()}
    try:
        outcome, raised = m.call(callee, inputs, named), False
    except Thrown as thrown:
        outcome, raised = thrown.node, True
    finish(m, outcome)
    return outcome, raised


def _innermost(function: FunctionType) -> FunctionType:
    """The function whose parameters a `*args` wrapper passes on, for their names."""
    for _ in range(10):
        inner = function.__dict__.get("__wrapped__")
        if function.__code__.co_argcount or type(inner) is not FunctionType:
            break
        function = inner
    return function


def finish(m: Machine, outcome: Node) -> None:
    """Check that a commit can do what the call did."""
    if m.generators:
        lifetimes.settle(m, outcome)
    for finisher in m.finishers:
        finisher()
    record = m.record
    for container, iterator in m.unchanging:
        if id(container) in record.changed:
            m.refuse_iterator(iterator)
    if m.exposed and not m.exposed.keys().isdisjoint(record.settled):
        m.refuse(
            Code.NOT_RESTORABLE,
            "a deferred call is given a container whose changes cannot be replayed one by one",
            "Pass the call a copy.",
        )
