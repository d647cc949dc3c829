"""Functions that look at the frame that calls them: `locals`, `exec`, `sys.exc_info` and such."""

import __future__

import sys
from types import CodeType, FrameType, FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter import exceptions, names, process
from sideeffect.interpreter.callees import model, override
from sideeffect.interpreter.calls import SUSPENDS, Args, Kwargs
from sideeffect.interpreter.frames import Frame, program_of, run
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules.model import pure

_FUTURES = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_ONE_DICT_PER_FRAME = (lambda: locals() is locals())()


def program_frame(m: Machine) -> Frame | None:
    """The innermost frame of the traced program, past any stand-ins."""
    frame = m.frame
    while frame is not None and frame.program.hidden:
        frame = frame.parent
    return frame


def _frame(m: Machine) -> Frame:
    frame = program_frame(m)
    if frame is None:
        m.refuse(Code.INTROSPECTION, "a function that looks at its caller is captured by itself")
    return frame


def as_if_from_the_program(m: Machine, function: Any) -> FunctionType:
    """A copy of a function of ours that has the globals of the traced frame, for C to see."""
    frame = program_frame(m)
    return FunctionType(function.__code__, frame.globals.value if frame else {}, function.__name__)


@model("builtins", "globals", guardable=True)
def _globals(m: Machine, _: Any, /) -> Node:
    space = _frame(m).globals
    return const(space.value, f"vars({space.detail})" if space.detail else "globals()")


def locals_of(m: Machine, frame: Frame) -> Node:
    if frame.namespace is not None:
        if any(node is not None for node in frame.registers[: frame.program.code.co_nlocals]):
            m.refuse(Code.INTROSPECTION, "`locals()` is called in an inlined comprehension")
        return frame.namespace
    shared = m.notes.setdefault("locals", {}) if _ONE_DICT_PER_FRAME else {}
    mapping: Node = shared.setdefault(frame, m.build(dict, ()))
    for name, node in names.variables(m, frame):
        if node is not None or name in mapping.value:
            m.set_item(mapping, const(name), node)
    return mapping


@model("builtins", "locals")
def _locals(m: Machine, _: Any, /) -> Node:
    return locals_of(m, _frame(m))


@model("builtins", "vars", guardable=True)
def _vars(m: Machine, function: Any, owner: Node | None = None, /) -> Node:
    if owner is None:
        return m.call(const(locals))
    found = m.find_attr(owner, "__dict__")
    if found is None:
        raise m.error(TypeError, "vars() argument must have __dict__ attribute")
    return found


@model("builtins", "dir")
def _dir(m: Machine, function: Any, owner: Node | None = None, /) -> Node:
    if owner is None:
        return m.call(const(sorted), (m.call(m.get_attr(locals_of(m, _frame(m)), "keys")),))
    shape = m.shape_of(owner)
    if not is_subclass(shape.target, type) and (space := m.space_of(owner, shape)) is not None:
        m.attribute_log(Op.ATTR, owner, space).whole = True
    method = m.lookup(shape, "__dir__")
    assert method is not None
    return m.call(const(sorted), (m.call_special(method, owner),))


def _compile(source: Any, mode: str, flags: int) -> CodeType:
    if mode == "eval":
        source = source.lstrip(" \t" if isinstance(source, str) else b" \t")
    code: CodeType = compile(source, "<string>", mode, flags, dont_inherit=True)
    return code


@model("builtins", "exec eval")
def _execute(
    m: Machine, function: Any, source: Node, space: Node = NONE, scope: Node = NONE, /
) -> Node:
    caller = _frame(m)
    if space.value is None:
        space, scope = caller.globals, locals_of(m, caller) if scope.value is None else scope
    scope = space if scope.value is None else scope
    usable = type(source.value) in (str, bytes) or (
        type(source.value) is CodeType and not source.value.co_freevars
    )
    if not (
        usable
        and is_subclass(type(space.value), dict)
        and m.lookup(m.shape_of(scope), "__getitem__")
    ):
        m.refuse(Code.BARRIER, f"`{function.__name__}` is given unusual arguments")
    space = m.namespace(space.value)
    builtins = m.load(Op.GLOBAL, space, space.value, "__builtins__")
    if builtins is None:
        builtins = const(caller.builtins)
        m.store(Op.SET_GLOBAL, space, space.value, "__builtins__", builtins)
    if type(source.value) is not CodeType:
        flags = const(caller.program.code.co_flags & _FUTURES)
        source = m.native(_compile, _COMPILES, (source, const(function.__name__), flags), {})
    code = source.value
    if (
        code.co_flags & SUSPENDS
        or code.co_argcount
        or code.co_kwonlyargcount
        or code.co_flags & 0x0C
    ):
        m.refuse(Code.BARRIER, f"`{function.__name__}` is given the code of a function")
    program = program_of(code)
    found = vars(builtins.value) if type(builtins.value) is type(sys) else builtins.value
    frame = Frame(program, program.registers.copy(), space, found)
    frame.namespace = scope
    run(m, frame)
    return frame.result if function is eval else NONE


_COMPILES = pure(trusts=("encodings*", "codecs"))


@model("sys", "exception", guardable=True)
def _exception(m: Machine, _: Any, /) -> Node:
    return exceptions.handled(m)


@model("sys", "exc_info", guardable=True)
def _exc_info(m: Machine, _: Any, /) -> Node:
    error = exceptions.handled(m)
    if m.type_of(error) is type(None):
        return const((None, None, None))
    traceback = exceptions.field_of(m, error, exceptions.TRACEBACK)
    return m.build(tuple, (const(m.type_of(error)), error, traceback))


@model("sys", "getrecursionlimit")
def _recursion_limit(m: Machine, _: Any, /) -> Node:
    return const(process.real_recursion_limit())


@model("builtins.frame", "clear", guardable=True)
def _clear_frame(m: Machine, _: Any, frame: Node, /) -> Node | None:
    """A traceback's stand-in has no variables to clear."""
    return NONE if any(m.pin(frame) is own for own in m.stand_in_frames.values()) else None


class FrameView:
    """What `sys._getframe` gives for a traced frame. Asking it for anything more is refused."""

    __slots__ = ("f_back", "f_builtins", "f_code", "f_globals", "f_lasti", "f_lineno")
    __class__ = FrameType  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(name)


@override(__name__, "FrameView.__getattr__ FrameView.__setattr__")
def _look_further(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    frame = m.notes.get("views", {}).get(id(args[0].value), (None, None))[1]
    if frame is not None and len(args) == 2 and args[1].value == "f_locals":
        if frame.namespace is not None or _ONE_DICT_PER_FRAME:
            return locals_of(m, frame)
        return m.call(const(type(type.__dict__)), (locals_of(m, frame),))
    m.refuse(Code.INTROSPECTION, f"`{args[1].value}` of a traced frame is used")


def stack_views(m: Machine) -> list[Any]:
    """The frames that CPython would show, innermost first: the traced ones, then the caller's."""
    traced_frames = []
    frame, at = m.frame, m.at
    while frame is not None:
        if not frame.program.hidden:
            traced_frames.append((frame, at))
        at = frame.site[0] if frame.site else at
        frame = frame.parent
    views: list[Any] = []
    below: Any = process.caller_frame()
    real = below
    while real is not None:
        views.append(real)
        real = real.f_back
    for frame, at in reversed(traced_frames):
        instructions = frame.program.routine.instructions
        offset = next((op.offset for op in instructions if op.location is at), 0)
        view = FrameView()
        values = (below, frame.builtins, frame.program.code, frame.globals.value, offset, at.line)
        for name, value in zip(FrameView.__slots__, values, strict=True):
            object.__setattr__(view, name, value)
        m.notes.setdefault("views", {})[id(view)] = (view, frame)
        m.record.born[id(view)] = view
        views.insert(0, below := view)
    return views


@model("sys", "_getframe _getframemodulename")
def _getframe(m: Machine, function: Any, /, depth: Node | None = None) -> Node:
    views = stack_views(m)
    index = max(0, depth.value if depth is not None and type(depth.value) is int else 0)
    if function.__name__ == "_getframemodulename":
        return const(views[index].f_globals.get("__name__")) if index < len(views) else NONE
    if index >= len(views):
        raise m.error(ValueError, "call stack is not deep enough")
    return m.foreign(views[index], "frame")
