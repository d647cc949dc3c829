"""Calls with positional arguments only, of simple Python functions and of a few in C."""

from inspect import CO_VARARGS, CO_VARKEYWORDS, TPFLAGS_IS_ABSTRACT
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, cast

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, Node, Op, const
from sideeffect.graph.preview import flags_of
from sideeffect.interpreter import handlers
from sideeffect.interpreter.fast_paths.atoms import CALLEES, call_on_atoms
from sideeffect.interpreter.fast_paths.containers import FUNCTIONS
from sideeffect.interpreter.frames import (
    CALL_COST,
    FAST,
    FAST_PATHS,
    Entrance,
    Frame,
    Program,
    catch,
    handles,
    program_of,
    run,
)
from sideeffect.interpreter.language.calls import COMPILED, SUSPENDS, check_init, default_of
from sideeffect.interpreter.memory import DEFAULTS
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.redirects import STREAM_METHODS
from sideeffect.rules.names import is_c_type
from sideeffect.rules.stubs import code_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_MAKE, _METHOD, ALLOCATE = Op.MAKE, Op.METHOD, const(object.__new__)
_SPECIAL_FILES = (*OUR_FILES, COMPILED)


def is_ordinary(code: CodeType) -> bool:
    return not (code.co_flags & SUSPENDS or code.co_filename.startswith(_SPECIAL_FILES))


def _prepare(m: "Machine", callee: Node) -> Entrance | None:
    """What it takes to enter a function, unless there is more to calling it than that."""
    function = callee.value
    if type(function) is not FunctionType or m.settings.rules:
        return None
    code = code_of(function)
    program = program_of(code)
    if program.is_ordinary is None:
        program.is_ordinary = is_ordinary(code)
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
    if program.code is not function.__code__ and program.code is not code_of(function):
        return None
    if program.simple != len(args):
        if (registers := _bound(m, callee, program, args, rest)) is None:
            return None
    else:
        registers = args + rest
    frame = Frame(program, registers, space, builtins)
    body, depth = program.bodies[m.record.is_thin], m.depth
    if body is None or program.catches or m.mode != FAST or depth >= m.checked_depth:
        run(m, frame)
        return frame.result
    at, site = m.at, m.site  # what follows is `run`, less all that cannot happen here
    parent = frame.parent = m.frame
    if parent is not None:
        m.site = frame.site = (at, site)
    m.frame = frame
    try:
        m.depth = depth + 1
        pc = body(m, frame, 0, CALL_COST)
    except Thrown as thrown:
        m.fuel -= CALL_COST
        catch(m, frame, thrown.with_traceback(None))  # which passes it on
    finally:
        m.depth = depth
        m.frame = parent
        m.at = at
        m.site = site
    if pc >= 0:  # the record has become thin meanwhile
        frame.pc = pc
        run(m, frame)
    return frame.result


def _bound(
    m: "Machine", callee: Node, program: Program, args: list[Node], rest: list[Any]
) -> list[Any] | None:
    """The registers for a call that leaves defaults to fill in, or that fills a `*args`."""
    code, values = program.code, callee.value.__defaults__
    count = code.co_argcount
    if program.simple < 0:
        only_star = code.co_flags & (CO_VARARGS | CO_VARKEYWORDS) == CO_VARARGS
        if not only_star or code.co_kwonlyargcount or len(args) < count:
            return None
        return [*args[:count], m.build(tuple, args[count:]), *rest[1:]]
    if type(values) is not tuple or not len(args) < count <= len(args) + len(values):
        return None
    return args + _defaults(m, callee, len(args) - count) + rest


def _defaults(m: "Machine", callee: Node, first: int) -> list[Node]:
    """Those from a negative index on. A thin record needs no nodes for plain ones."""
    values = callee.value.__defaults__
    if m.record.is_thin and ATOMS.issuperset(map(type, values)):
        m.record.member_log(callee).read_set.setdefault(DEFAULTS)
        return list(map(const, values[first:]))
    return [cast(Node, default_of(m, callee, index)) for index in range(first, 0)]


def call_other(m: "Machine", callee: Node, args: list[Node]) -> Node | None:
    """As `call_simply`, for C code."""
    key = id(callee.value)
    if key in FUNCTIONS:
        return None if m.settings.rules or m.settings.may_overrule(key) else FUNCTIONS[key](m, args)
    if key in CALLEES and not m.settings.may_overrule(key):
        return call_on_atoms(m, CALLEES[key], args)
    if type(callee.value) is type and not m.settings.rules:
        return _instantiate(m, callee, args)
    return None


def _instantiate(m: "Machine", cls: Node, args: list[Node]) -> Node | None:
    """For a class that has only an `__init__` of its own."""
    shape = m.shape(cls.value)
    if (is_simple := shape.plans.get("<simple>")) is None:
        *own, _ = shape.bases
        is_simple = shape.plans["<simple>"] = not shape.fixed and not any(
            fixed or is_c_type(base) or "__new__" in space or "__del__" in space
            for base, space, fixed in own
        )
    if not is_simple or flags_of(cls.value) & TPFLAGS_IS_ABSTRACT:
        return None
    m.lookup(shape, "__new__")
    init = m.lookup(shape, "__init__")
    if init is None or type(init.value) is not FunctionType:
        return None
    m.lookup(shape, "__del__")
    made = object.__new__(cls.value)
    m.record.new[id(made)] = made
    args = [m.node(_MAKE, made, (ALLOCATE, cls), ()), *args]
    check_init(m, call_simply(m, init, args) or m.call(init, args))
    return args[0]


def call_generally(m: "Machine", frame: Frame, op: ins.Call) -> Node:
    """For a call without keywords."""
    r = frame.registers
    return m.call(r[op.callee], [r[register] for register in op.args])


@handles(ins.Call, FAST_PATHS)
def call(m: "Machine", frame: Frame, op: ins.Call) -> None:
    if op.names:
        return handlers.call(m, frame, op)
    r = frame.registers
    callee = r[op.callee]
    if callee.op is _METHOD and callee.detail not in STREAM_METHODS:
        callee, receiver = callee.inputs
        args = [receiver]
    else:
        args = []
    for register in op.args:
        args.append(r[register])
    fast_path = call_simply if type(callee.value) is FunctionType else call_other
    r[op.dst] = fast_path(m, callee, args) or call_generally(m, frame, op)
