"""`contextvars`. A variable is logged once for each context in which the call uses it."""

import _contextvars
from _contextvars import ContextVar, Token
from copy import copy
from functools import partial
from typing import Any, Self

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import MISSING, NONE, Node, Write, const
from sideeffect.rules import Context, Library, Log, Models, Result, Static
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import MODELLED, Table, pure
from sideeffect.rules.vocabulary import (
    HOLDS,
    IGNORES,
    ITEM,
    ITERATOR,
    ITSELF,
    KEEP,
    PEEK,
    VIEWS,
    alike,
    changes,
    observes,
    value,
)

models = Models()


_READS = observes(KEEP, KEEP, result=Result.ANY)
_PROBE = ContextVar[None]("probe")


class VariableLog(Log):
    """`context` is None for the thread's own. Only a token can empty a variable: `blank` is one."""

    __slots__ = ("blank", "context", "first", "writes")

    def __init__(self, node: Node, context: _contextvars.Context | None, old: bool) -> None:
        super().__init__(node.value, node, old)
        self.context = context
        self.first = node.value.get(MISSING)
        self.blank: list[Token[Any]] = []
        self.writes: list[Write] = []

    def value(self) -> object:
        if self.context is None:
            return self.target.get(MISSING)
        return self.context.get(self.target, MISSING)

    def set_here(self, value: object) -> list[Token[object]]:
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
        if self.context is None or _is_current(self.context):
            self.set_here(value)
        else:
            self.context.run(self.set_here, value)

    def undo(self) -> None:
        if self.writes:
            self.put(self.first)

    def observe(self) -> list[object]:
        return [self.value()]

    def stored(self) -> list[object]:
        return [self.value()] if self.old else []


def _is_current(context: _contextvars.Context) -> bool:
    """A context cannot be entered twice, and a savepoint is taken back inside its task's."""
    token = _PROBE.set(None)
    try:
        return _PROBE in context
    finally:
        _PROBE.reset(token)


class Entered:
    """The context that the call has entered with `Context.run`, or None for the thread's own."""

    context: _contextvars.Context | None = None

    def fork(self) -> Self:
        return copy(self)


class _Logs(dict[tuple[int, int], VariableLog]):
    """By the ids of the variable and of the context."""


def _log_of(cx: Context, variable: Node) -> VariableLog:
    context, logs = cx.state(Entered).context, cx.state(_Logs)
    key = (id(variable.value), id(context))
    if key not in logs:
        # Even a new variable must not be left behind in an old context.
        log = logs[key] = VariableLog(variable, context, context is None or cx.is_old(context))
        cx.keep(log)
        if log.old:
            cx.at_end(partial(_finish, cx, log))
    return logs[key]


def _finish(cx: Context, log: VariableLog) -> None:
    """A variable that is put back, as by a `with` block, has no effects."""
    if log.value() is log.first:
        return
    for write in log.writes:
        write.traits &= ~QUIET
    if log.first is MISSING and log.blank and cx.outliving([log.blank[0]]):
        cx.at = log.writes[-1].location
        cx.refuse(
            Code.NOT_RESTORABLE,
            "the call keeps the token that empties a context variable, and the undo needs it",
            "Give the variable a value before the call, or reset it in the call.",
        )


@models.of("_contextvars.ContextVar", "get")
def _get(cx: Context, function: object, variable: Node, /, *args: Node) -> Node:
    _log_of(cx, variable)
    return cx.native(function, _READS, (variable, *args), {})


@models.of("_contextvars.ContextVar", "set")
def _set(cx: Context, function: object, variable: Node, value: Node, /) -> Node:
    log = _log_of(cx, variable)
    shown = (const(function), variable, value)
    log.writes.append(cx.record_call(log, shown, (log.put, value.value)))
    tokens = log.set_here(value.value)
    cx.adopt(tokens[0])
    return cx.foreign(tokens[0], "token", variable)


@models.of("_contextvars.ContextVar", "reset")
def _reset(cx: Context, function: object, variable: Node, token: Node, /) -> Node:
    if type(token.value) is Token and cx.is_old(token.value):
        cx.refuse(
            Code.OPAQUE_STORE,
            "a token that was made before the call would be used up, which cannot be undone",
            "Set and reset the variable in the same call.",
        )
    log = _log_of(cx, variable)
    cx.native(function, IGNORES, (variable, token), {})
    if log.blank and log.blank[0] is token.value:
        log.blank = []
    replay = (log.put, variable.value.get(MISSING))
    log.writes.append(cx.record_call(log, (const(function), variable, token), replay))
    return NONE


@models.of("_contextvars.Token", "__exit__")
def _exit(cx: Context, _: object, token: Node, kind: Node, error: Node, traceback: Node, /) -> Node:
    return _reset(cx, ContextVar.reset, cx.field(token, "var"), token)


@models.of("_contextvars.Context", "run")
def _run(
    cx: Context, function: object, context: Node, callee: Node, /, *args: Node, **kw: Node
) -> Node:
    entered = cx.state(Entered)
    before, results = entered.context, []
    work = [lambda: cx.reenter(lambda: results.append(cx.call(callee, args, kw)))]

    def inside() -> None:
        entered.context = context.value
        work[0]()

    try:
        cx.native(function, IGNORES, (context, const(inside)), {})
    finally:
        entered.context = before
        work.clear()  # the graph keeps `inside`, which must not lead to the tracer
    return results[0]


_RULES: Table = {
    # The views of a `contextvars.Context`, which are their own iterators.
    **alike("keys values items", {**ITERATOR, "__len__": value(KEEP)}, "builtins."),
    "_contextvars": {"copy_context": observes(result=Result.CONTAINER)},
    "_contextvars.ContextVar": {"__new__": HOLDS, "get set reset": MODELLED},
    "_contextvars.Token": {"__new__": IGNORES, "__enter__": ITSELF, "__exit__": MODELLED},
    "_contextvars.Context": {
        "__new__": IGNORES,
        "run": MODELLED,
        "__getitem__ get": pure(PEEK, KEEP, KEEP, result=ITEM),
        "__len__ __contains__": value(PEEK, KEEP),
        "__iter__ keys values items copy": VIEWS,
    },
}

_STATIC = Static(rules={"_contextvars.ContextVar": {"set reset": changes(rest=KEEP)}})

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
