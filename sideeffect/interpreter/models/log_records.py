"""`logging`. A record is one piece of output, whatever its handlers do with it."""

from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import preview
from sideeffect.interpreter.boundary.callees import override
from sideeffect.interpreter.language.calls import Args, Kwargs
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.models.listeners import has_told, tell
from sideeffect.interpreter.models.support import enter, is_old, quietly, record_output
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.logs import DictLog


class _LevelsLog(DictLog):
    """A logger's cache of levels, which any other record may fill before the commit."""

    __slots__ = ()

    def observe(self) -> list[object]:
        return super().observe() if self.whole else []


@override("logging", "Logger.isEnabledFor")
def _is_enabled(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    cache = m.find_attr(args[0], "_cache") if args else None
    if cache is None or m.type_of(cache) is not dict:
        return None
    if id(cache.value) not in m.record.logs:
        log = m.record.logs[id(cache.value)] = _LevelsLog(
            cache.value, cache, is_old(m, cache.value)
        )
        m.record.keep(log)
        # A commit depends on what the cache is made from instead.
        m.get_attr(m.get_attr(args[0], "manager"), "disable")
        logger = args[0]
        while m.truth(logger) and not m.truth(m.get_attr(logger, "level")):
            logger = m.get_attr(logger, "parent")
    with quietly(m):
        return enter(m, function, args, kwargs)


@override("logging", "_addHandlerRef")
def _list_handler(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """The garbage collector prunes the list of all handlers, which must not make a commit stale."""
    handlers = function.value.__globals__.get("_handlerList")
    if len(args) != 1 or kwargs or "reads handlers" in m.retry_state.notes:
        return None
    m.unguarded("makes a log handler")

    def review() -> None:
        if id(handlers) in m.record.logs:
            m.retry_state.notes["reads handlers"] = True
            m.retry(Code.NOT_RESTORABLE, "the list of all log handlers is read")

    m.finishers.append(review)
    record_output(m, args[0], "", (function.value, args[0].value), QUIET)
    return NONE


@override("logging", "Logger._log")
def _log(m: Machine, *_: object) -> None:
    m.unguarded("writes a log record")


@override("logging", "Logger.callHandlers")
def _call_handlers(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    m.unguarded("writes a log record")
    if len(args) != 2 or kwargs:
        return None
    logger, record = args
    handlers: list[Node] = []
    source = logger
    while m.truth(source):
        handlers += m.elements(m.call(const(list), (m.get_attr(source, "handlers"),)))
        source = m.get_attr(source, "parent") if m.truth(m.get_attr(source, "propagate")) else NONE
    if not handlers:
        handlers = [m.get_item(m.namespace(function.value.__globals__), const("lastResort"))]
        if not m.truth(handlers[0]):
            return None
    texts: list[str] = []
    count = len(m.record.writes)
    for handler in handlers:
        if m.truth(m.compare(">=", m.get_attr(record, "levelno"), m.get_attr(handler, "level"))):
            trace = partial(_handle, m, handler, record)
            tell(m, handler, trace, partial(_defer, m, handler, record, texts))
    if has_told(m, count):
        record_output(m, logger, texts[0] if texts else _text_of(vars(record.value)))
    return NONE


def _handle(m: Machine, handler: Node, record: Node) -> None:
    before, m.notes["logging"] = m.notes.get("logging"), True
    try:
        m.call(m.get_attr(handler, "handle"), (record,))
    finally:
        m.notes["logging"] = before


def _is_settled(fields: dict[str, Any]) -> bool:
    args = fields.get("args")
    values = args if type(args) is tuple else (args,)
    return type(fields.get("msg")) is str and all(type(item) in ATOMS for item in values)


def _text_of(fields: dict[str, Any]) -> str:
    """The message, as far as it can be had without running the program's code once more."""
    text = fields.get("message", fields.get("msg"))
    if "message" not in fields and fields.get("args") and _is_settled(fields):
        try:
            text %= fields["args"]
        except (TypeError, ValueError, OverflowError):
            pass
    return text if type(text) is str else preview(text)


def _defer(m: Machine, handler: Node, record: Node, texts: list[str]) -> None:
    """The handler will get a record whose message no later change can reach."""
    late = record.value
    if not _is_settled(vars(late)):
        try:
            text = m.call(m.get_attr(record, "getMessage")).value
        except Thrown:
            pass  # the handler reports that in its own way
        else:
            texts += [text] if type(text) is str else []
            late = object.__new__(type(late))
            vars(late).update(vars(record.value), msg=text, args=())
    record_output(m, handler, "", (_deliver, handler.value, late), QUIET)


def _deliver(handler: Any, record: Any) -> None:
    handler.handle(record)
