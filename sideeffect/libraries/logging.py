"""`logging`. A record is one piece of output, whatever its handlers do with it."""

from functools import partial
from io import BufferedWriter, TextIOWrapper
from operator import getitem
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import instance_dict, preview
from sideeffect.rules import Args, Context, Kwargs, Library, Models, Static, Use
from sideeffect.rules.context import Thrown
from sideeffect.rules.helpers import quiet
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import MODELLED, OUTPUT, VALUE

models = Models()


class Handling:
    """How many handlers are at work on a record. What they write to a file is output."""

    def __init__(self) -> None:
        self.depth = 0
        self.files: set[str] = set()
        """The files of the older handlers that were given a record. Only a commit writes there."""


class _HandlerList:
    is_read = False


@models.override("logging", "Logger.isEnabledFor")
def _is_enabled(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    cache = cx.find_attr(args[0], "_cache") if args else None
    if cache is None or cx.type_of(cache) is not dict:
        return None
    if cx.logged(cache.value) is None:
        cx.log_as_cache(cache)  # any other record may fill it before the commit
        # A commit depends on what the cache is made from instead.
        cx.get_attr(cx.get_attr(args[0], "manager"), "disable")
        logger = args[0]
        while cx.truth(logger) and not cx.truth(cx.get_attr(logger, "level")):
            logger = cx.get_attr(logger, "parent")
    with cx.quietly():
        return cx.trace(function, args, kwargs)


@models.override("logging", "_addHandlerRef")
def _list_handler(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """The garbage collector prunes the list of all handlers, which must not make a commit stale."""
    handlers = function.value.__globals__.get("_handlerList")
    if len(args) != 1 or kwargs or cx.learnt(_HandlerList).is_read:
        return None
    cx.unguarded("makes a log handler")

    def review() -> None:
        if cx.logged(handlers) is not None:
            cx.learnt(_HandlerList).is_read = True
            cx.retry(Code.NOT_RESTORABLE, "the list of all log handlers is read")

    cx.at_end(review)
    cx.record_output(args[0], "", (function.value, args[0].value), QUIET)
    return NONE


@models.override("logging", "Logger._log")
def _log(cx: Context, *_: object) -> None:
    cx.unguarded("writes a log record")


@models.override("logging", "Logger.callHandlers")
def _call_handlers(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    cx.unguarded("writes a log record")
    if len(args) != 2 or kwargs:
        return None
    logger, record = args
    handlers: list[Node] = []
    source = logger
    while cx.truth(source):
        handlers += cx.elements(cx.call(const(list), (cx.get_attr(source, "handlers"),)))
        source = (
            cx.get_attr(source, "parent") if cx.truth(cx.get_attr(source, "propagate")) else NONE
        )
    if not handlers:
        handlers = [
            cx.call(
                const(getitem),
                (const(function.value.__globals__, "vars(logging)"), const("lastResort")),
            )
        ]
        if not cx.truth(handlers[0]):
            return None
    texts: list[str] = []
    has_told = False
    for handler in handlers:
        if cx.truth(
            cx.compare(">=", cx.get_attr(record, "levelno"), cx.get_attr(handler, "level"))
        ):
            _note_file(cx, handler.value)
            trace = partial(_handle, cx, handler, record)
            has_told |= cx.tell(handler, trace, partial(_defer, cx, handler, record, texts))
    if has_told:
        cx.record_output(logger, texts[0] if texts else _text_of(vars(record.value)))
    return NONE


def _note_file(cx: Context, handler: object) -> None:
    fields = instance_dict(handler) or {}
    stream = fields.get("stream")
    name = fields.get("baseFilename")
    if name is None and type(stream) is TextIOWrapper and type(stream.buffer) is BufferedWriter:
        name = stream.name
    if type(name) is str and cx.is_old(handler) and cx.is_old(stream):
        cx.state(Handling).files.add(name)


def _handle(cx: Context, handler: Node, record: Node) -> None:
    cx.state(Handling).depth += 1
    try:
        cx.call(cx.get_attr(handler, "handle"), (record,))
    finally:
        cx.state(Handling).depth -= 1


def _cannot_change(fields: dict[str, object]) -> bool:
    args = fields.get("args")
    values = args if type(args) is tuple else (args,)
    return type(fields.get("msg")) is str and all(type(item) in ATOMS for item in values)


def _text_of(fields: dict[str, Any]) -> str:
    """The message, as far as it can be had without running the program's code once more."""
    text = fields.get("message", fields.get("msg"))
    if "message" not in fields and fields.get("args") and _cannot_change(fields):
        try:
            text %= fields["args"]
        except (TypeError, ValueError, OverflowError):
            pass
    return text if type(text) is str else preview(text)


def _defer(cx: Context, handler: Node, record: Node, texts: list[str]) -> None:
    """The handler will get a record whose message no later change can reach."""
    late = record.value
    if not _cannot_change(vars(late)):
        try:
            text = cx.call(cx.get_attr(record, "getMessage")).value
        except Thrown:
            pass  # the handler reports that in its own way
        else:
            texts += [text] if type(text) is str else []
            late = object.__new__(type(late))
            vars(late).update(vars(record.value), msg=text, args=())
    cx.record_output(handler, "", (_deliver, handler.value, late), QUIET)


def _deliver(handler: Any, record: Any) -> None:
    handler.handle(record)


models.override("logging", "Manager._clear_cache _register_at_fork_reinit_lock")(quiet)


@models.override("logging", "Manager.getLogger")
def _get_logger(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    logger = quiet(cx, function, args, kwargs)
    name = args[1] if len(args) > 1 else kwargs["name"]
    cx.share(logger, lambda: f"logging.getLogger({preview(name.value)})")
    return logger


_LEVELS = "debug info warning warn error exception critical fatal log"
_STATIC = Static(
    rules={
        "logging": {
            _LEVELS: OUTPUT,
            "basicConfig": OUTPUT._replace(rest=Use.KEEP),
            "getLogger": MODELLED,
        },
        "logging.Logger": {_LEVELS: OUTPUT, "isEnabledFor getEffectiveLevel __repr__": VALUE},
    },
    factories={"logging.getLogger": "logging.Logger"},
    named_outputs={"log logger": "logging.Logger"},
)

LIBRARY = Library(
    models=models,
    static=_STATIC,
)
