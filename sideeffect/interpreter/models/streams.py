"""Streams: those in memory, text layers over them, and the real files that may be written late."""

from io import BufferedWriter, BytesIO, TextIOWrapper
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter.boundary import output
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.models.support import is_old
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules.vocabulary import CODECS, KEEP, builds

_CODED = builds(KEEP, KEEP, trusts=(*CODECS, "locale"), buffer=KEEP)


@model("_io.StringIO _io.BytesIO _io._IOBase", "__next__", guardable=True)
def _next_line(m: Machine, function: Any, stream: Node, /) -> Node:
    if function.__objclass__ is BytesIO:  # it alone ignores a subclass's `readline`
        line = m.call(const(BytesIO.readline), (stream,))
    else:
        line = m.call(m.get_attr(stream, "readline"))
    if not m.truth(m.length(line)):
        raise m.error(StopIteration)
    return line


@model("_io._IOBase", "writelines")
def _write_lines(m: Machine, function: Any, stream: Node, lines: Node, /) -> Node:
    if m.truth(m.find_attr(stream, "closed") or NONE):
        raise m.error(ValueError, "I/O operation on closed file.")
    iterator = m.iterate(lines)
    while (line := m.advance(iterator)) is not None:
        m.call(m.get_attr(stream, "write"), (line,))
        if m.fuel < 0:
            m.refill_step_budget()
    return NONE


@model("_io._IOBase", "__exit__")
def _exit(m: Machine, _: Any, stream: Node, /, *args: Node) -> Node:
    return m.call(m.get_attr(stream, "close"))


def _is_scratch(m: Machine, buffer: object) -> bool:
    return type(buffer) is BytesIO and not is_old(m, buffer)


@model("_io.TextIOWrapper", "__new__ __init__")
def _wrap(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """A text layer closes its buffer when it is dropped, so the buffer must be new as well."""
    given = args if function is TextIOWrapper else args[1:]
    buffer = given[0] if given else kwargs.get("buffer", NONE)
    if function is not TextIOWrapper and function.__name__ == "__new__":
        m.check_finalizer(args[0] if args else NONE)
        return m.native(function, builds(rest=KEEP), args, kwargs)
    if type(buffer.value) is BytesIO and is_old(m, buffer.value):
        m.refuse(
            Code.FINALIZER,
            "a new TextIOWrapper would close the caller's BytesIO when the capture is dropped",
            "Wrap a new BytesIO, and copy its contents over.",
        )
    if not _is_scratch(m, buffer.value) or (given is not args and is_old(m, args[0].value)):
        return None
    return m.native(function, _CODED, args, kwargs)


@model(
    "_io.TextIOWrapper",
    "read readline write flush seek tell truncate close detach reconfigure __next__",
)
def _use_text(m: Machine, function: Any, stream: Node, /, *args: Node, **kwargs: Node) -> Node:
    buffer = TextIOWrapper.__dict__["buffer"].__get__(stream.value)
    if not is_old(m, stream.value) and (buffer is None or _is_scratch(m, buffer)):
        return m.native(function, _CODED, (stream, *args), kwargs)
    name = function.__name__
    if name in ("write", "flush") and (m.is_deferred_stream(stream) or _is_log_file(m, buffer)):
        method = Node(Op.METHOD, None, (const(function), stream), name, m.at)
        return output.write_to_stream(m, method, args, kwargs)
    callee = m.resolve(function)
    callee.refuse(m, callee.rule)


def _is_log_file(m: Machine, buffer: object) -> bool:
    """What a log handler writes to its file is output, as the program cannot read that file."""
    return bool(m.notes.get("logging")) and type(buffer) is BufferedWriter


@model("_io.BufferedWriter", "write flush")
def _write_bytes(m: Machine, function: Any, buffer: Node, /, *args: Node) -> Node | None:
    """`sys.stdout.buffer` is as much a standard stream as `sys.stdout`."""
    wrappers: list[Any] = [
        stream for stream in m.streams if is_subclass(type(stream), TextIOWrapper)
    ]
    if not any(buffer.value is wrapper.buffer for wrapper in wrappers) or buffer.value.closed:
        return None
    if len(args) != (function.__name__ == "write"):
        m.fail(function, buffer, *args)
    if not args:
        output.emit(m, buffer, (const(function), buffer), traits=QUIET)
        return NONE
    data = m.native(_as_bytes, builds(), args, {})
    output.emit(m, buffer, (const(function), buffer, data))
    return m.make(len, data)


def _as_bytes(data: Any) -> bytes:
    scratch = BytesIO()
    scratch.write(data)
    return scratch.getvalue()
