"""`contextvars`. A variable is logged once for each context in which the call uses it."""

from _contextvars import Context, ContextVar, Token
from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import MISSING, NONE, Node, Write, const
from sideeffect.interpreter.boundary.callbacks import reenter
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.models.support import is_old, outlives, record_call
from sideeffect.rules.log import Log
from sideeffect.rules.rule import Result
from sideeffect.rules.vocabulary import IGNORES, KEEP, observes

_READS = observes(KEEP, KEEP, result=Result.ANY)


class VariableLog(Log):
    """`context` is None for the thread's own. Only a token can empty a variable: `blank` is one."""

    __slots__ = ("blank", "context", "first", "writes")

    def __init__(self, node: Node, context: Context | None, old: bool) -> None:
        super().__init__(node.value, node, old)
        self.context = context
        self.first = node.value.get(MISSING)
        self.blank: list[Token[Any]] = []
        self.writes: list[Write] = []

    def value(self) -> object:
        if self.context is None:
            return self.target.get(MISSING)
        return self.context.get(self.target, MISSING)

    def set_here(self, value: object) -> list[Token[Any]]:
        if value is MISSING:
            if self.blank:
                self.target.reset(self.blank[0])
            return []
        tokens: list[Token[Any]] = []
        if self.target.get(MISSING) is MISSING:
            self.blank = tokens
        tokens.extend(map(self.target.set, [value]))  # no interrupt can come between the two
        return tokens

    def put(self, value: object) -> None:
        if self.value() is value:
            return
        if self.context is None:
            self.set_here(value)
        else:
            self.context.run(self.set_here, value)

    def undo(self) -> None:
        if self.writes:
            self.put(self.first)

    def observe(self) -> list[object]:
        return [self.value()]


def _log_of(m: Machine, variable: Node) -> VariableLog:
    context = m.notes.get("context")
    key = (VariableLog, id(variable.value), id(context))
    if key not in m.notes:
        # Even a new variable must not be left behind in an old context.
        log = m.notes[key] = VariableLog(variable, context, context is None or is_old(m, context))
        m.record.keep(log)
        if log.old:
            m.finishers.append(partial(_finish, m, log))
    found: VariableLog = m.notes[key]
    return found


def _finish(m: Machine, log: VariableLog) -> None:
    """A variable that is put back, as by a `with` block, has no effects."""
    if log.value() is log.first:
        return
    for write in log.writes:
        write.traits &= ~QUIET
    if log.first is MISSING and log.blank and outlives(m, log.blank[0]):
        m.at = log.writes[-1].location
        m.refuse(
            Code.NOT_RESTORABLE,
            "the call keeps the token that empties a context variable, and the undo needs it",
            "Give the variable a value before the call, or reset it in the call.",
        )


@model("_contextvars.ContextVar", "get")
def _get(m: Machine, function: Any, variable: Node, /, *args: Node) -> Node:
    _log_of(m, variable)
    return m.native(function, _READS, (variable, *args), {})


@model("_contextvars.ContextVar", "set")
def _set(m: Machine, function: Any, variable: Node, value: Node, /) -> Node:
    log = _log_of(m, variable)
    shown = (const(function), variable, value)
    log.writes.append(record_call(m, log, shown, (log.put, value.value)))
    tokens = log.set_here(value.value)
    m.record.new[id(tokens[0])] = tokens[0]
    return m.foreign(tokens[0], "token", variable)


@model("_contextvars.ContextVar", "reset")
def _reset(m: Machine, function: Any, variable: Node, token: Node, /) -> Node:
    if type(token.value) is Token and is_old(m, token.value):
        m.refuse(
            Code.OPAQUE_STORE,
            "a token that was made before the call would be used up, which cannot be undone",
            "Set and reset the variable in the same call.",
        )
    log = _log_of(m, variable)
    m.native(function, IGNORES, (variable, token), {})
    if log.blank and log.blank[0] is token.value:
        log.blank = []
    replay = (log.put, variable.value.get(MISSING))
    log.writes.append(record_call(m, log, (const(function), variable, token), replay))
    return NONE


@model("_contextvars.Token", "__exit__")
def _exit(m: Machine, _: Any, token: Node, kind: Node, error: Node, traceback: Node, /) -> Node:
    return _reset(m, ContextVar.reset, m.field(token, "var"), token)


@model("_contextvars.Context", "run")
def _run(
    m: Machine, function: Any, context: Node, callee: Node, /, *args: Node, **kw: Node
) -> Node:
    results: list[Node] = []

    def inside() -> None:
        before, m.notes["context"] = m.notes.get("context"), context.value
        try:
            reenter(m, lambda: results.append(m.call(callee, args, kw)))
        finally:
            m.notes["context"] = before

    m.native(function, IGNORES, (context, const(inside)), {})
    return results[0]
