"""Functions that look at the frame that calls them: `locals`, `exec`, `sys.exc_info` and such."""

import __future__

import sys
from collections.abc import Callable
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, Write, const
from sideeffect.interpreter.frames import Frame, program_frame, program_of, run
from sideeffect.interpreter.language import exceptions
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.frame_views import (
    FrameView,
    clear_frame,
    f_locals_of,
    frame_of,
    locals_of,
    stack_views,
)
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.interpreter.process import loans
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.log import Log
from sideeffect.rules.rule import Use, pure

models = Models()

_FUTURES = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_STARS = CO_VARARGS | CO_VARKEYWORDS
_C_INT_END = 1 << 31


def _frame(m: Machine) -> Frame:
    frame = program_frame(m)
    if frame is None:
        m.refuse(Code.INTROSPECTION, "a function that looks at its caller is captured by itself")
    return frame


def as_if_from_the_program(m: Machine, function: Callable[..., object]) -> FunctionType:
    """A copy of a function of ours that has the globals of the traced frame, for C to see."""
    frame = program_frame(m)
    return FunctionType(function.__code__, frame.globals.value if frame else {}, function.__name__)


@models.of("builtins", "globals", guardable=True)
def _globals(m: Machine, _: object, /) -> Node:
    space = _frame(m).globals
    return const(space.value, f"vars({space.detail})" if space.detail else "globals()")


@models.of("builtins", "locals")
def _locals(m: Machine, _: object, /) -> Node:
    return locals_of(m, _frame(m))


@models.of("builtins", "vars", guardable=True)
def _vars(m: Machine, function: object, owner: Node | None = None, /) -> Node:
    if owner is None:
        return m.call(const(locals))
    found = m.find_attr(owner, "__dict__")
    if found is None:
        raise m.error(TypeError, "vars() argument must have __dict__ attribute")
    return found


@models.of("builtins", "dir")
def _dir(m: Machine, function: object, owner: Node | None = None, /) -> Node:
    if owner is None:
        return m.call(const(sorted), (m.call(m.get_attr(locals_of(m, _frame(m)), "keys")),))
    shape = m.shape_of(owner)
    if not is_subclass(shape.target, type) and (space := m.space_of(owner, shape)) is not None:
        m.attribute_log(Op.ATTR, owner, space).whole = True
    method = m.lookup(shape, "__dir__")
    assert method is not None
    return m.call(const(sorted), (m.call_special(method, owner),))


def _compile(source: Any, mode: str, flags: int) -> CodeType:
    source = str.__str__(source) if issubclass(type(source), str) else bytes(memoryview(source))
    if mode == "eval":
        source = source.lstrip(" \t" if type(source) is str else b" \t")
    code: CodeType = compile(source, "<string>", mode, flags, dont_inherit=True)
    return code


def _rehearse(
    function: Callable[..., object], source: Any, *scopes: object, **named: object
) -> None:
    """Have CPython check the arguments, on code that does nothing and in scopes of its own."""

    def spare(scope: object) -> object:
        return {} if issubclass(type(scope), dict) else scope

    if type(source) is CodeType:
        source = _NOTHING.replace(co_freevars=source.co_freevars)
    elif issubclass(type(source), str | bytes | bytearray):
        source = _NOTHING if named.get("closure") is None else "0"
    function(source, *map(spare, scopes), **{name: spare(named[name]) for name in named})


_NOTHING = compile("0", __file__, "eval")


@models.of("builtins", "exec eval")
def _execute(
    m: Machine, function: Callable[..., object], source: Node, /, *scopes: Node, **named: Node
) -> Node:
    if type(source.value) is memoryview:
        m.refuse(Code.BARRIER, f"`{function.__name__}` is given a memoryview")
    m.native(_rehearse, _KEEPS, (const(function), source, *scopes), named)
    space, scope = (*scopes, NONE, NONE)[:2]
    space, scope = named.get("globals", space), named.get("locals", scope)
    caller = program_frame(m)
    if space.value is None:
        caller = _frame(m)
        space, scope = caller.globals, locals_of(m, caller) if scope.value is None else scope
    scope = space if scope.value is None else scope
    space = m.namespace(space.value)
    builtins = m.load(Op.GLOBAL, space, space.value, "__builtins__")
    if builtins is None:
        builtins = const(BUILTINS if caller is None else caller.builtins)
        m.store(Op.SET_GLOBAL, space, space.value, "__builtins__", builtins)
    if type(source.value) is not CodeType:
        flags = const(caller.program.code.co_flags & _FUTURES if caller else 0)
        source = m.native(_compile, _COMPILES, (source, const(function.__name__), flags), {})
    code = source.value
    if code.co_flags & (SUSPENDS | _STARS) or code.co_argcount or code.co_kwonlyargcount:
        m.refuse(Code.BARRIER, f"`{function.__name__}` is given the code of a function")
    program = program_of(code)
    found = vars(builtins.value) if type(builtins.value) is type(sys) else builtins.value
    frame = Frame(program, program.registers.copy(), space, found)
    frame.namespace = scope
    if code.co_freevars:
        cells = m.elements(named["closure"])
        frame.registers[program.first_free : len(program.routine.names)] = cells
    run(m, frame)
    return frame.result if function is eval else NONE


_KEEPS = pure(rest=Use.KEEP)
_COMPILES = pure(trusts=("encodings*", "codecs"))


@models.of("sys", "exception", guardable=True)
def _exception(m: Machine, _: object, /) -> Node:
    return exceptions.handled(m)


@models.of("sys", "exc_info", guardable=True)
def _exc_info(m: Machine, _: object, /) -> Node:
    error = exceptions.handled(m)
    if m.type_of(error) is type(None):
        return const((None, None, None))
    traceback = exceptions.field_of(m, error, exceptions.TRACEBACK)
    return m.build(tuple, (const(m.type_of(error)), error, traceback))


@models.of("sys", "getrecursionlimit")
def _recursion_limit(m: Machine, _: object, /) -> Node:
    return const(m.recursion_limit or loans.real_recursion_limit())


class _RecursionLimit(Log):
    """`target` is the limit before the call."""

    __slots__ = ()

    def undo(self) -> None:
        loans.set_recursion_limit(self.target)

    def observe(self) -> list[object]:
        return [loans.real_recursion_limit()]


@models.of("sys", "setrecursionlimit")
def _set_recursion_limit(m: Machine, function: object, limit: Node, /) -> Node | None:
    if type(limit.value) is not int or not m.depth + loans.stack_depth() < limit.value < _C_INT_END:
        return None
    owner = const(sys, "sys")
    if m.recursion_limit is None:
        m.record.keep(_RecursionLimit(loans.real_recursion_limit(), owner, old=True))
    m.recursion_limit, m.deepest, m.checked_depth = limit.value, None, 0
    call, via = (const(function), limit), (const(loans.set_recursion_limit), limit)
    m.write(Write(Op.MUTATE, call, (), m.at, m.site, owner, id(function), via=via))
    return NONE


@models.of("builtins.frame", "clear", guardable=True)
def _clear_frame(m: Machine, _: object, frame: Node, /) -> Node | None:
    traced = frame_of(m, m.pin(frame))
    if traced is None:
        return None
    clear_frame(m, traced)
    return NONE


@models.override(FrameView.__module__, "FrameView.__getattr__ FrameView.__setattr__")
def _look_further(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    frame = frame_of(m, args[0].value)
    if frame is not None and len(args) == 2 and args[1].value == "f_locals":
        return f_locals_of(m, frame)
    m.refuse(Code.INTROSPECTION, f"`{args[1].value}` of a traced frame is used")


@models.override(FrameView.__module__, "FrameVariables.__setitem__")
def _write_variable(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    m.refuse(Code.INTROSPECTION, "a variable of a traced frame is changed through `f_locals`")


@models.of("sys", "_getframe _getframemodulename")
def _getframe(m: Machine, function: Callable[..., object], /, depth: Node | None = None) -> Node:
    views = stack_views(m)
    index = max(0, depth.value if depth is not None and type(depth.value) is int else 0)
    if function.__name__ == "_getframemodulename":
        return const(views[index].f_globals.get("__name__")) if index < len(views) else NONE
    if index >= len(views):
        raise m.error(ValueError, "call stack is not deep enough")
    return m.foreign(views[index], "frame")


LIBRARY = Library(models=models)
