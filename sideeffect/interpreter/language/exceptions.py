"""Raising: making exceptions, their context and their tracebacks."""

from collections.abc import Callable, Sequence
from types import (
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    TracebackType,
)
from typing import TYPE_CHECKING, NoReturn

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Instruction
from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, const
from sideeffect.interpreter.boundary.callback_detection import Disturbed, from_signal
from sideeffect.interpreter.boundary.callbacks import guarded, take_back
from sideeffect.interpreter.boundary.own_errors import refuse_if_deferred, refuse_if_ours
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Barrier, Thrown

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

CONTEXT, CAUSE, SUPPRESS, TRACEBACK = (
    BaseException.__dict__[f"__{name}__"]
    for name in ("context", "cause", "suppress_context", "traceback")
)


def note(
    m: "Machine", error: Node, field: GetSetDescriptorType | MemberDescriptorType, value: Node
) -> None:
    """Set a field of an exception, as raising it does."""
    m.store_member(error, field, value, field.__name__, traits=QUIET, direct=False)


def field_of(m: "Machine", error: Node, field: GetSetDescriptorType | MemberDescriptorType) -> Node:
    return m.load_member(error, field, field.__name__) or NONE


def is_a(m: "Machine", error: Node, cls: type) -> bool:
    return any(base is cls for base, _, _ in m.shape_of(error).bases)


def handled(m: "Machine") -> Node:
    """What `sys.exception()` would give."""
    for node in reversed(m.handling):
        if node.value is not None:
            return node
    return m.outer_exception()


def thrown(m: "Machine", error: Node, context: Node | None = None) -> Thrown:
    """Give an exception its context, and wrap it to be raised."""
    refuse_if_deferred(m, error.value)
    context = context or handled(m)
    if m.type_of(context) is not type(None) and not m.is_(context, error):
        link, seen = context, set()
        while id(error.value) in m.raised and id(link.value) not in seen:
            seen.add(id(link.value))
            earlier = field_of(m, link, CONTEXT)
            if m.is_(earlier, error):
                note(m, link, CONTEXT, NONE)
            if m.is_(earlier, error) or m.type_of(earlier) is type(None):
                break
            link = earlier
        note(m, error, CONTEXT, context)
    m.raised[id(error.value)] = error
    return Thrown(error)


def error(m: "Machine", cls: type[BaseException], *args: object) -> Thrown:
    """A new exception of a builtin class."""
    return thrown(m, m.make(cls, *(arg if isinstance(arg, Node) else const(arg) for arg in args)))


def instantiate(m: "Machine", cls: Node, args: Sequence[Node] = ()) -> Node:
    instance = m.call(cls, args)
    if not is_a(m, instance, BaseException):
        raise error(
            m,
            TypeError,
            f"calling {type.__repr__(cls.value)} should have returned an instance of "
            f"BaseException, not {type.__repr__(type(instance.value))}",
        )
    return instance


def instance_of(m: "Machine", node: Node, complaint: str) -> Node:
    """What `raise node` raises."""
    if is_subclass(m.type_of(node), type) and is_subclass(m.pin(node), BaseException):
        return instantiate(m, node)
    if not is_a(m, node, BaseException):
        raise error(m, TypeError, complaint)
    if id(node.value) not in m.record.new:
        m.raised.setdefault(id(node.value), node)
    return node


def set_cause(m: "Machine", error: Node, cause: Node) -> None:
    note(m, error, SUPPRESS, TRUE)  # first, so that the undo puts it back last
    note(m, error, CAUSE, cause)


def matches(m: "Machine", error: Node, classes: Node) -> Node:
    """Whether an `except` clause catches."""
    group = m.type_of(classes) is tuple
    wanted = [m.pin(node) for node in (m.elements(classes) if group else (classes,))]
    if is_subclass(type(classes.value), tuple) and not group:
        wanted = list(tuple.__iter__(classes.value))
    if not all(is_subclass(type(cls), type) and is_subclass(cls, BaseException) for cls in wanted):
        raise m.error(
            TypeError, "catching classes that do not inherit from BaseException is not allowed"
        )
    return TRUE if any(is_a(m, error, cls) for cls in wanted) else FALSE


# The border with C code


def check_native_error(m: "Machine", error: BaseException) -> None:
    """Stop what is not the program's to catch."""
    if id(error) in m.in_flight:
        return
    if issubclass(type(error), KeyboardInterrupt | Barrier | Disturbed) or from_signal(error):
        raise error
    if issubclass(type(error), RecursionError):
        m.refuse(Code.DEPTH_LIMIT, "C code has run out of stack")
    if issubclass(type(error), BufferError):
        m.refuse(Code.BARRIER, "a buffer is in use, perhaps only by a view that the trace keeps")
    refuse_if_ours(m, error)


def caught(m: "Machine", error: BaseException, node: Node | None = None) -> Thrown:
    """Take an exception back from C code. CPython has chained it to ours, not the program's."""
    if (known := take_back(m, error)) is not None:
        return Thrown(known)
    node = node or m.foreign(error, "exception")
    link, seen = error, set()
    while id(link) not in seen:
        seen.add(id(link))
        if id(link) not in m.raised:
            m.record.new[id(link)] = link
            TRACEBACK.__set__(link, None)
        elif id(link) not in m.in_flight:  # C code has kept it, as a future does
            _trim_traceback(link)
        earlier = CONTEXT.__get__(link)
        if earlier is None or type(earlier) is Thrown or earlier is m.outer:
            CONTEXT.__set__(link, None)
            if link is error:
                return thrown(m, node)
            CONTEXT.__set__(link, handled(m).value)
            break
        if take_back(m, earlier) is not None:
            break
        link = earlier
    m.raised[id(error)] = node
    return Thrown(node)


def _trim_traceback(error: BaseException) -> None:
    entry = TRACEBACK.__get__(error)
    while entry is not None and entry.tb_frame.f_code.co_filename.startswith(OUR_FILES):
        entry = entry.tb_next
    TRACEBACK.__set__(error, entry)


def let_out(m: "Machine", node: Node) -> BaseException:
    """Make ready to raise the program's exception through C code, which will scribble on it."""
    error: BaseException = node.value
    if id(error) not in m.record.new:
        note(m, node, CONTEXT, field_of(m, node, CONTEXT))
        note(m, node, TRACEBACK, field_of(m, node, TRACEBACK))
    m.in_flight[id(error)] = (node, CONTEXT.__get__(error), TRACEBACK.__get__(error))
    return error


def fail(m: "Machine", function: Callable[..., object], /, *args: Node, **kwargs: Node) -> NoReturn:
    """Have CPython raise the error of an operation that is known to fail before it acts."""
    values = {name: node.value for name, node in kwargs.items()}
    error = guarded(m, function, [node.value for node in args], values)[1]
    if error is None:
        m.refuse(Code.UNKNOWN, f"`{function.__name__}` was expected to fail here, and did not")
    check_native_error(m, error)
    raise caught(m, error, m.failure(error, function, args, kwargs))


# Tracebacks


def _never_run() -> object:
    yield


class _Stubs(dict[int, CodeType]):
    """By the `id` of the code that each stands in for."""


def frame_for(m: "Machine", frame: Frame) -> FrameType:
    """A real frame that has the names, lines and globals of a traced one."""
    real = m.stand_in_frames.get(frame)
    if real is None:
        code, stubs = frame.program.code, m.state(_Stubs)
        if id(code) not in stubs:
            stubs[id(code)] = _stub_for(code)
        real = FunctionType(stubs[id(code)], frame.globals.value)().gi_frame
        m.stand_in_frames[frame], m.frames_shown[id(real)] = real, frame
    return real


def _stub_for(code: CodeType) -> CodeType:
    start = _never_run.__code__.co_code
    return _never_run.__code__.replace(
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=code.co_firstlineno,
        co_linetable=code.co_linetable,
        # Tools look a traceback's instruction up by its offset, so there must be as many.
        co_code=start + start[-2:] * (len(code.co_code) // 2),
    )


def extend_traceback(m: "Machine", error: Node, frame: Frame, op: Instruction) -> None:
    position = (const(frame_for(m, frame), "frame"), const(op.offset), const(op.location.line))
    entry = m.make(TracebackType, field_of(m, error, TRACEBACK), *position)
    note(m, error, TRACEBACK, entry)
