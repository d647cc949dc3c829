"""The callable that a trace starts from: where it is, and the user's names for its arguments."""

from collections.abc import Mapping, Sequence
from functools import partial
from inspect import CO_VARARGS, getattr_static
from itertools import repeat
from sys import _getframe
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.location import NOWHERE, Location
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.graph.preview import compiled_name, dict_of_type, full_name, mro_of, name_of_type
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.frames import program_of
from sideeffect.interpreter.process.loans import first_outside
from sideeffect.rules.stubs import code_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_MOST_WRAPPERS = 20
_INPUT = Op.INPUT


def _method(cls: type, name: str) -> FunctionType | None:
    spaces = map(dict_of_type, mro_of(cls))
    found: Any = next((space[name] for space in spaces if name in space), None)
    found = found.__func__ if type(found) is staticmethod else found
    return found if type(found) is FunctionType else None


def _inside(function: Any) -> tuple[object, int]:
    """What a callable passes its arguments on to, and how many of its own it puts before them."""
    kind = type(function)
    if kind is FunctionType or full_name(kind) == "functools._lru_cache_wrapper":
        return function.__dict__.get("__wrapped__"), 0
    if kind is MethodType:
        return function.__func__, 1
    if kind is partial:
        return function.func, len(function.args)
    if issubclass(kind, type):
        return _method(function, "__init__") or _method(function, "__new__"), 1
    if (call := _method(kind, "__call__")) is not None:
        wrapped = getattr_static(function, "__wrapped__", None)
        if type(wrapped) is FunctionType and code_of(call).co_flags & CO_VARARGS:
            return wrapped, 0
    return call, 1


def functions_behind(function: object) -> list[tuple[FunctionType, int]]:
    """The functions behind a callable, from the outside in, each with its count of those."""
    found, before = [], 0
    for _ in range(_MOST_WRAPPERS):
        if type(function) is FunctionType:
            found.append((function, before))
        function, count = _inside(function)
        before += count
        if function is None:
            break
    return found


def location_of(function: object) -> Location:
    """Where a callable is defined, past its decorators. For C code, where it was handed to us."""
    functions = functions_behind(function)
    if not functions:
        frame = first_outside(_getframe())
        if frame is None:
            return NOWHERE
        code = frame.f_code
        return Location(code.co_filename, frame.f_lineno or 1, function=code.co_qualname)
    code = code_of(functions[-1][0])
    return Location(code.co_filename, code.co_firstlineno, function=code.co_qualname)


def name_of_callable(function: Any) -> str:
    if type(function) is FunctionType:
        return function.__name__
    while type(function) in (MethodType, partial):
        function = _inside(function)[0]
    if type(function) in (FunctionType, BuiltinFunctionType, *METHOD_TYPES):
        return str(function.__name__)
    if full_name(type(function)) == "functools._lru_cache_wrapper":
        return name_of_callable(_inside(function)[0])
    if name := compiled_name(function):
        return name
    return name_of_type(function if issubclass(type(function), type) else type(function))


def argument_names(functions: list[tuple[FunctionType, int]], count: int) -> list[str]:
    """By the first function that has a parameter for each argument, or else the innermost."""
    names: Sequence[str] = ()
    spare = "args"
    for function, before in functions:
        code = code_of(function)
        names = code.co_varnames[before : code.co_argcount]
        if not code.co_flags & CO_VARARGS:
            break
        spare = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
    return [*names[:count], *(f"{spare}[{index}]" for index in range(count - len(names)))]


def holds_placeholder(function: partial[object]) -> bool:
    return any(full_name(type(arg)) == "functools._PlaceholderType" for arg in function.args)


def name_inputs(
    m: "Machine", function: Any, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Node, list[Node], dict[str, Node]]:
    """Nodes for the callee and its arguments. What the callee has bound counts as arguments."""
    if type(function) is FunctionType and not kwargs and "__wrapped__" not in function.__dict__:
        program = program_of(code_of(function))
        if program.simple == len(args):  # the usual case, which needs no search
            m.at = program.location
            m.namespace(function.__globals__)
            nodes = map(m.node, repeat(_INPUT), args, repeat(()), program.routine.names)
            return const(function), list(nodes), {}
    m.at = location_of(function)
    while id(function) not in m.settings.rules:
        if type(function) is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        elif type(function) is partial and not holds_placeholder(function):
            if not all(type(name) is str for name in function.keywords):
                break
            m.record.dict_log(function.keywords, const(function.keywords, "keywords")).whole = True
            args, kwargs = (*function.args, *args), {**function.keywords, **kwargs}
            function = function.func
        else:
            break
    functions = functions_behind(function)
    if functions:
        m.namespace(functions[-1][0].__globals__)
    if type(function) is FunctionType:
        callee = const(function)
    else:
        call = None if issubclass(type(function), type) else _method(type(function), "__call__")
        name = "callee" if call is None else argument_names([(call, 0)], 1)[0]
        callee = m.node(Op.INPUT, function, (), name)
    inputs = [
        m.node(Op.INPUT, value, (), name)
        for value, name in zip(args, argument_names(functions, len(args)), strict=True)
    ]
    named = {name: m.node(Op.INPUT, value, (), name) for name, value in kwargs.items()}
    return callee, inputs, named
