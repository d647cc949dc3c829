"""A log record whose handlers only write text is made in the restore, with the real values."""

import logging
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import ATOMS, Node, const
from sideeffect.interpreter.boundary.output import emit
from sideeffect.rules import Args, Kwargs

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_METHODS = {
    getattr(logging.Logger, name).__code__
    for name in "debug info warning error critical log".split()
}
_HANDLERS = (logging.StreamHandler, logging.FileHandler, logging.NullHandler)
_CALL = (lambda function, *args: function(*args)).__code__


def only_writes_text(logger: Any) -> bool:
    """Whether a record of this logger reaches no code but that of `logging` itself."""
    if logger.filters or logging.getLogRecordFactory() is not logging.LogRecord:
        return False
    while logger is not None:
        for handler in logger.handlers:
            formats_plainly = type(handler.formatter) in (type(None), logging.Formatter)
            stream = type(getattr(handler, "stream", None))
            is_plain = type(handler) in _HANDLERS and stream.__module__ in ("_io", "builtins")
            if handler.filters or not (is_plain and formats_plainly):
                return False
        logger = logger.parent if logger.propagate else None
    return True


def defers_record(m: "JaxTracing", callee: Node, code: CodeType, args: Args, named: Kwargs) -> bool:
    """Whether this is a call of a logger, and has been put off."""
    if code not in _METHODS or named or len(args) < 2 or not m.is_input(args[0]):
        return False
    if m.type_of(args[0]) not in (logging.Logger, logging.RootLogger):
        return False
    if not all(m.type_of(node) in ATOMS or m.is_array(node) for node in args[1:]):
        return False
    if code.co_name == "log" and type(args[1].value) is not int:
        return False
    if any(map(m.is_inner, args)) or not m.test(m.ask(only_writes_text, args[0])):
        return False
    at = m.at  # which the record shows as its caller
    name = at.function.rpartition(".")[2]
    line = _CALL.replace(co_filename=at.file, co_firstlineno=at.line, co_name=name)
    emit(m, const(m.pin(callee)), (const(FunctionType(line, {}), "log"), callee, *args))
    m.has_logged = True
    return True
