"""Calls with positional arguments only, of simple Python functions and of a few in C."""

from types import FunctionType
from typing import TYPE_CHECKING

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import Node, Op
from sideeffect.interpreter import handlers
from sideeffect.interpreter.fast_paths.containers import FUNCTIONS
from sideeffect.interpreter.frames import FAST_PATHS, Entrance, Frame, handles, program_of, run
from sideeffect.interpreter.language.calls import COMPILED, SUSPENDS
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.record.redirects import STREAM_METHODS
from sideeffect.rules.stubs import code_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_METHOD = Op.METHOD
_SPECIAL_FILES = (*OUR_FILES, COMPILED)


def _prepare(m: "Machine", callee: Node) -> Entrance | None:
    """What it takes to enter a function, unless there is more to calling it than that."""
    function = callee.value
    if type(function) is not FunctionType or m.settings.rules:
        return None
    code = code_of(function)
    program = program_of(code)
    if program.is_ordinary is None:
        special = code.co_flags & SUSPENDS or code.co_filename.startswith(_SPECIAL_FILES)
        program.is_ordinary = not special
    if not program.is_ordinary or m.registry.override_of(function, code.co_qualname):
        return None
    m.functions.setdefault(id(function), callee)
    rest = program.past_arguments
    if code.co_freevars:
        first = program.first_free - code.co_argcount
        rest = rest.copy()
        rest[first : first + len(code.co_freevars)] = m.cells(callee)
    space = m.spaces.get(id(function.__globals__)) or m.namespace(function.__globals__)
    found = m.entered[id(function)] = (program, rest, space, callee.value.__builtins__)
    return found


def call_simply(m: "Machine", callee: Node, args: list[Node]) -> Node | None:
    """Gives None, having done nothing, to leave the call to the general case."""
    function = callee.value
    if (entrance := m.entered.get(id(function)) or _prepare(m, callee)) is None:
        return None
    program, rest, space, builtins = entrance
    if program.simple != len(args) or (
        program.code is not function.__code__ and program.code is not code_of(function)
    ):
        return None
    frame = Frame(program, args + rest, space, builtins)
    run(m, frame)
    return frame.result


@handles(ins.Call, FAST_PATHS)
def call(m: "Machine", frame: Frame, op: ins.Call) -> None:
    if not op.names:
        r = frame.registers
        callee = r[op.callee]
        if callee.op is _METHOD and callee.detail not in STREAM_METHODS:
            callee, receiver = callee.inputs
            args = [receiver]
        else:
            args = []
        for register in op.args:
            args.append(r[register])
        if type(callee.value) is FunctionType:
            result = call_simply(m, callee, args)
        elif (fast_path := FUNCTIONS.get(id(callee.value))) is not None and not m.settings.rules:
            result = fast_path(m, args)
        else:
            result = None
        if result is not None:
            r[op.dst] = result
            return
    handlers.call(m, frame, op)
