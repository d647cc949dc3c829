"""A dry run from start to end: set up, trace, start again if need be, and always unwind."""

import gc
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import getattr_static
from sys import exception
from threading import get_ident
from types import FunctionType
from typing import Any, TypeVar

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import name_of_type, preview
from sideeffect.interpreter import handlers
from sideeffect.interpreter.boundary.callback_detection import RUNNING, from_signal
from sideeffect.interpreter.boundary.callbacks import expect, is_quiet
from sideeffect.interpreter.fast_paths.calls import call_simply
from sideeffect.interpreter.frames import line_of_fault, program_of
from sideeffect.interpreter.language import endings, lifetimes
from sideeffect.interpreter.language.imports import import_effect
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.own_code import starts_trace
from sideeffect.interpreter.process import loans, patches, warning_interception
from sideeffect.interpreter.process.debuggers import call_with_hooks
from sideeffect.interpreter.process.frame_stack import with_room
from sideeffect.interpreter.roots import location_of, name_inputs, name_of_callable
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.signals import Barrier, Retry, Thrown
from sideeffect.record.intrusions import not_undone, spare_others_writes
from sideeffect.record.journal import uninterrupted
from sideeffect.record.logs import DictLog
from sideeffect.record.paths import Paths
from sideeffect.rules.holds import Holds, is_alone
from sideeffect.rules.stubs import code_of

__all__ = ["call_root", "finally_", "finish", "location_of", "name_of_callable", "trace_call"]
_FILL_TABLES = (handlers,)

M = TypeVar("M", bound=Machine)
T = TypeVar("T")
U = TypeVar("U")
_MOST_ATTEMPTS = 200
_BRIEF = 5_000
"""Steps."""
_IMPORT_STAYS = "`{}` was imported for real. It stays, with all that it did as it loaded."


@starts_trace
def trace_call(
    start: Callable[[Settings, RetryState, BaseException | None], M],
    settings: Settings,
    work: Callable[[M], T],
    then: Callable[[M, T], U] = lambda m, done: (m, done),  # type: ignore[assignment,return-value]
    holds: Holds | None = None,
) -> U:
    """Do `work` on a machine from `start`, undo all its writes whatever happens, and call `then`.

    Raises Barrier for a refusal, and passes an interrupt on. The garbage collector is paused until
    the end, so it never has to walk the graph of a dry run that is dropped at once.
    The locks that the call takes are noted in `holds`, and its giver must let go of them.
    """
    retry_state, outer, thread = RetryState(), exception(), get_ident()
    if thread in RUNNING:
        RUNNING[thread].refuse(Code.NESTED_CAPTURE, "a capture is started while another is running")

    def until_learnt() -> U:
        loans.borrow(retry_state)
        attempts = 1
        while True:
            m = start(settings, retry_state, outer)
            if holds is not None:
                _take_turn(m, holds)
            try:
                done = finally_(call_with_hooks, (_attempt, (m, thread, work)), _close, (m, thread))
            except Barrier as barrier:
                _check_undone(m)
                if type(barrier) is not Retry:
                    raise
                if retry_state.entangled is not None:
                    raise Barrier(retry_state.entangled) from None
                if (attempts := attempts + 1) > _MOST_ATTEMPTS:
                    raise
            else:
                _check_undone(m)
                return then(m, done)
            del m
            if retry_state.has_new_classes:  # their bases list them until they are collected
                gc.collect(0)

    try:
        return finally_(until_learnt, (), loans.give_back, (retry_state,))
    except Barrier as barrier:
        if retry_state.imported:
            notes = [_IMPORT_STAYS.format(name) for name in retry_state.imported]
            diagnostic = barrier.diagnostic
            barrier.diagnostic = diagnostic._replace(notes=(*diagnostic.notes, *notes))
        raise


def _take_turn(m: Machine, holds: Holds) -> None:
    m.record.journal.holds = holds
    if holds.locks:  # from an earlier attempt
        holds.let_go()
    if holds.awaited or not is_alone():
        m.record.journal.is_exposed = True
        holds.keep(holds.awaited)


def finally_(
    work: Callable[..., T],
    args: tuple[object, ...],
    clean_up: Callable[..., None],
    clean_up_args: tuple[object, ...],
) -> T:
    """Call `work`, then `clean_up` whatever happens. An interrupt cannot cut that short."""
    done = False
    try:
        try:
            return work(*args)
        finally:
            clean_up(*clean_up_args)
            done = True
    finally:
        if not done:
            uninterrupted(partial(clean_up, *clean_up_args))


def _attempt(m: M, thread: int, work: Callable[[M], T]) -> T:
    RUNNING[thread] = m
    for function in m.retry_state.functions:
        expect(m, function)
    for name in m.retry_state.imported:
        m.write(import_effect(m, name))
    try:
        done = work(m)
    except Barrier:
        _spare_others(m)
        raise
    except RecursionError:
        m.refuse(Code.DEPTH_LIMIT, "the tracer has run out of stack")
    except Exception as error:
        if from_signal(error):
            raise
        raise Barrier(_fault(m, error)) from error
    _spare_others(m)
    return done


def _spare_others(m: Machine) -> None:
    """Not after an interrupt or a fault, which may come between a write and its record."""
    journal = m.record.journal
    if journal.holds is not None and (journal.is_exposed or not is_alone()):
        m.trusts = None
        journal.lost += spare_others_writes(m.record)


def _fault(m: Machine, error: Exception) -> Diagnostic:
    m.at = line_of_fault(error.__traceback__) or m.at
    if type(error) is MemoryError:
        return m.diagnose(Code.MEMORY_LIMIT, "the tracer has run out of memory")
    if type(error) is TypeError and "unhashable" in str(error):
        for node in reversed(m.nodes):
            meta = type(type(node.value))
            if getattr_static(meta, "__hash__") is None:
                message = f"the metaclass {name_of_type(meta)} makes its classes unhashable"
                return m.diagnose(Code.INTROSPECTION, message, "Give it a `__hash__`.")
    message = f"the tracer failed: {preview(error)}"
    return m.diagnose(Code.UNKNOWN, message, "This is a fault of sideeffect. Nothing was changed.")


def _close(m: Machine, thread: int) -> None:
    m.trusts = None
    m.finishers.clear()  # they refer to the machine, and a cycle would keep the call's objects
    try:
        endings.mute_the_rest(m)
        m.record.journal.unwind()
    finally:
        for function in m.patched.values():
            patches.release(function, m)
        RUNNING.pop(thread, None)
        if m.hooks is not None:
            m.hooks.close()
            filters: Any = warnings.filters
            while not RUNNING and warning_interception.FILTER in filters:  # left by an interrupt
                warning_interception.stop(filters)
            m.hooks = None  # they refer to the machine, and a cycle would outlive the capture
        endings.drop_generators(m)


def _check_undone(m: Machine) -> None:
    if (record := m.record).journal.lost:
        paths = Paths(m.nodes, record.new, record.logs)
        raise Barrier(not_undone(record, paths, "tracer"))


def call_root(
    m: Machine,
    function: object,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    if_raised: Callable[[Machine], None] | None = None,
) -> tuple[Node, bool]:
    """Trace the user's call. Gives what it returned or raised, and whether it raised."""
    callee, inputs, named = name_inputs(m, function, args, kwargs)
    try:
        outcome, raised = _call_root(m, callee, inputs, named), False
    except Thrown as thrown:
        outcome, raised = thrown.node, True
        if if_raised is not None:
            if_raised(m)
    finish(m, outcome)
    return outcome if m.thinning is None else m.thinning.close(m, outcome), raised


def _call_root(m: Machine, callee: Node, inputs: list[Node], named: dict[str, Node]) -> Node:
    """Making room takes longer than a brief call, so one that was brief last time goes without."""
    if not m.fast_paths:
        return m.call(callee, inputs, named)
    if named or type(callee.value) is not FunctionType:
        return with_room(m.call, callee, inputs, named)
    program = program_of(code_of(callee.value))
    was_brief, program.was_brief = program.was_brief, False
    try:
        if was_brief:
            return call_simply(m, callee, inputs) or m.call(callee, inputs)
        return with_room(call_simply, m, callee, inputs) or with_room(m.call, callee, inputs)
    finally:
        program.was_brief = m.budget is None or m.settings.limits.steps - m.budget.steps < _BRIEF


def _check_refills(m: Machine) -> None:
    """Putting a dict's contents back must not run a key's code, if that has effects."""
    for log in m.record.journal.logs:
        if type(log) is DictLog and log.copy is not None:
            if not all(is_quiet(m, *call) for call in log.rehearsal()):
                m.at = log.node.location if log.node.location.line else m.at
                m.refuse(
                    Code.NOT_RESTORABLE,
                    "restoring a dict would run a `__hash__` or `__eq__` that has effects",
                )


def finish(m: Machine, outcome: Node) -> None:
    """Check that a commit can do what the call did."""
    m.outcome = outcome
    if m.record.new:
        endings.settle(m)
    for finisher in m.finishers:
        finisher()
    record = m.record
    for container, iterator in m.iterated:
        # Only a list's iterator can follow changes, and only if they are replayed in step.
        if id(container) in (record.by_state if type(container) is list else record.changed):
            m.refuse_iterator(iterator)
    if record.new:
        lifetimes.check_iterators(m, outcome)
    if m.hashing_writes:
        _check_refills(m)
    if m.exposed and not m.exposed.keys().isdisjoint(record.by_state):
        m.refuse(
            Code.NOT_RESTORABLE,
            "a deferred call is given a container whose changes cannot be replayed one by one",
            "Pass the call a copy.",
        )
