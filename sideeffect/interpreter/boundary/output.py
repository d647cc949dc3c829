"""Output, which is formatted at its moment and written at the commit."""

import sys
from collections import deque
from collections.abc import Callable
from io import BytesIO, StringIO, TextIOWrapper
from types import FunctionType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, Write, const
from sideeffect.interpreter.boundary.own_errors import Deferred
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.libraries.files.streams import use_stream
from sideeffect.record.redirects import STREAM
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.vocabulary import builds

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

models = Models()

_SYS = const(sys, "sys")
_STR = const(str)


def is_deferred_stream(m: "Machine", node: Node) -> bool:
    """Whether this was a standard stream when the call began. Writing to another is no output."""
    stream = node.value
    return (
        any(stream is standard for standard in m.streams)
        and is_subclass(type(stream), STREAM)
        and id(stream) not in m.retry_state.written
    )


def before_reading(m: "Machine", value: object) -> None:
    """A redirected standard stream can be read back, and must then show what was written."""
    if id(value) in m.written_streams:
        m.retry_state.written.add(id(value))
        m.retry(Code.NOT_RESTORABLE, "a standard stream is read after it was written to")


def emit(
    m: "Machine", owner: Node, call: Args, keywords: tuple[str, ...] = (), traits: int = 0
) -> Write:
    write = Write(Op.OUTPUT, tuple(call), keywords, m.at, m.site, owner, 0, traits=traits)
    m.write(write)
    return write


def write_to_stream(m: "Machine", method: Node, args: Args, kwargs: Kwargs) -> Node:
    function, stream = method.inputs
    m.pin(function)
    if kwargs or len(args) != (method.detail != "flush"):
        _reject(m, function, stream, args)
    if method.detail == "writelines":
        for line in drain(m, args[0]):
            m.call(m.get_attr(stream, "write"), (line,))
        return NONE
    if not m.is_open(stream) or (args and not is_subclass(m.type_of(args[0]), str)):
        _reject(m, function, stream, args)
    m.written_streams[id(stream.value)] = stream
    if not args:
        emit(m, stream, (function, stream), traits=QUIET)
        return NONE
    text = args[0] if type(args[0].value) is str else m.make(str.__str__, args[0])
    size = m.make(len, text)
    _check_encoding(m, stream.value, text.value)
    if m.open_line is not None and m.record.writes[-1] is m.open_line:
        text = m.build(str, (m.record.retract().inputs[2], text))
    m.open_line = None
    emit(m, stream, (function, stream, text))
    return size


def is_open(m: "Machine", stream: Node) -> bool:
    for kind in (StringIO, TextIOWrapper):
        if is_subclass(type(stream.value), kind):
            return not kind.closed.__get__(stream.value)
    return True


def _reject(m: "Machine", function: Node, stream: Node, args: Args) -> None:
    if type(function.value) is FunctionType:
        m.refuse(Code.BARRIER, "a standard stream is closed, or is given something else than text")
    m.fail(function.value, stream, *args)


def _check_encoding(m: "Machine", stream: Any, text: str) -> None:
    if not text.isascii() and is_subclass(type(stream), TextIOWrapper):
        try:
            text.encode(stream.encoding, stream.errors)
        except UnicodeError as error:
            m.refuse(Code.BARRIER, f"the stream could not take this text: {error}")


@models.of("builtins", "print", guardable=True)
def print_(
    m: "Machine",
    function: Callable[..., object],
    /,
    *values: Node,
    sep: Node = NONE,
    end: Node = NONE,
    file: Node = NONE,
    flush: Node = NONE,
) -> Node:
    flushes = m.truth(flush)
    if m.type_of(file) is type(None):
        file = m.get_attr(_SYS, "stdout")
        if m.type_of(file) is type(None):
            return NONE
    for name, text in (("sep", sep), ("end", end)):
        if text.value is not None and not is_subclass(m.type_of(text), str):
            m.fail(function, file=const(StringIO()), **{name: text})
    pieces = [piece for value in values for piece in (_or(m, sep, " "), value)][1:]
    pieces.append(_or(m, end, "\n"))
    deferred = m.is_deferred_stream(file)
    if deferred and all(m.type_of(piece) in ATOMS for piece in pieces):
        pieces = [m.build(str, [_text_of(m, piece) for piece in pieces])]
    line = None
    for piece in pieces:
        write, text = m.get_attr(file, "write"), _text_of(m, piece)
        m.open_line = line  # the pieces of one `print` are one effect, unless another cuts in
        m.call(write, (text,))
        m.open_line = None
        line = m.record.writes[-1] if deferred and write.op is Op.METHOD else None
    if flushes:
        m.call(m.get_attr(file, "flush"))
    return NONE


def _or(m: "Machine", text: Node, default: str) -> Node:
    return const(default) if m.type_of(text) is type(None) else text


def _text_of(m: "Machine", node: Node) -> Node:
    return node if m.type_of(node) is str else m.call(_STR, (node,))


def defer(m: "Machine", function: object, args: Args, kwargs: Kwargs) -> Node:
    """Put off a call whose result nobody needs. It is given its arguments as they are now."""
    callee = const(function)
    m.state(Deferred).at = m.at
    frozen = [m.freeze(node) for node in (*args, *kwargs.values())]
    emit(m, callee, (callee, *frozen), tuple(kwargs))
    return NONE


@models.of("sys", "audit")
def _audit(m: "Machine", function: Callable[..., object], event: Node, /, *args: Node) -> Node:
    """Audit hooks cannot be traced, so the commit tells them. The library's events are unlisted."""
    if not is_subclass(type(event.value), str):
        return m.native(function, builds(), (event,), {})
    module = m.caller_globals().get("__name__")
    if type(module) is str and module.partition(".")[0] in sys.stdlib_module_names:
        m.record_output(_SYS, "", (function, event.value, *(node.value for node in args)), QUIET)
    else:
        emit(m, _SYS, (const(function), event, *map(m.freeze, args)))
    return NONE


def freeze(m: "Machine", node: Node) -> Node:
    copy = _frozen(m, node.value, {})
    return node if copy is node.value else m.foreign(copy, "copy", node)


def _frozen(m: "Machine", value: Any, copies: dict[int, object]) -> object:
    """An old object is in the right state when the commit gets here. A new one is in its last."""
    kind = type(value)
    if kind in ATOMS or id(value) in copies:
        return copies.get(id(value), value)
    if id(value) not in m.record.new and kind is not tuple:
        m.exposed[id(value)] = value
        return value
    copy: Any
    if kind is dict and ATOMS.issuperset(map(type, value)):
        copy = copies[id(value)] = {}
        copy.update((key, _frozen(m, item, copies)) for key, item in value.items())
    elif kind is list:
        copy = copies[id(value)] = []
        copy += [_frozen(m, item, copies) for item in value]
    elif kind is tuple:
        copy = tuple([_frozen(m, item, copies) for item in value])
    elif kind is bytearray or (kind in (set, deque) and ATOMS.issuperset(map(type, value))):
        copy = value.copy()
    else:
        copy = m.held[id(value)] = value
    return copy


@models.of("_io.BufferedWriter", "write flush")
@models.of("_io.FileIO", "write")  # under `python -u`
def _write_bytes(
    m: "Machine", function: Callable[..., object], buffer: Node, /, *args: Node
) -> Node | None:
    """`sys.stdout.buffer` is as much a standard stream as `sys.stdout`."""
    wrappers: list[Any] = [
        stream for stream in m.streams if is_subclass(type(stream), TextIOWrapper)
    ]
    if not any(buffer.value is wrapper.buffer for wrapper in wrappers) or buffer.value.closed:
        return use_stream(m, function, buffer, *args)
    if len(args) != (function.__name__ == "write"):
        m.fail(function, buffer, *args)
    if not args:
        emit(m, buffer, (const(function), buffer), traits=QUIET)
        return NONE
    data = m.native(_as_bytes, builds(), args, {})
    emit(m, buffer, (const(function), buffer, data))
    return m.make(len, data)


def _as_bytes(data: Any) -> bytes:
    scratch = BytesIO()
    scratch.write(data)
    return scratch.getvalue()


LIBRARY = Library(models=models)
