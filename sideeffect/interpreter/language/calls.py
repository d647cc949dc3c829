"""Calls: Python functions are entered, and the rest go to their rule or model."""

from collections.abc import Callable
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any, NoReturn

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.graph.preview import dict_of_type, name_of_type
from sideeffect.interpreter.frames import Frame, Program, program_of, run
from sideeffect.interpreter.memory import DEFAULTS, KWDEFAULTS
from sideeffect.interpreter.own_code import ENTRY_POINTS
from sideeffect.interpreter.process.collector import can_mute
from sideeffect.interpreter.shapes import c_name, is_subclass
from sideeffect.interpreter.signals import Barrier
from sideeffect.record.redirects import STREAM_METHODS
from sideeffect.rules import Args, Kwargs
from sideeffect.rules.names import locate
from sideeffect.rules.stubs import unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

NO_KWARGS: Kwargs = {}
SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
COMPILED = "<sideeffect.jit>"
"""The file name in the code of a function that `jit` made. Its `__wrapped__` is traced instead."""


def call(m: "Machine", callee: Node, args: Args = (), kwargs: Kwargs = NO_KWARGS) -> Node:
    while callee.op is Op.METHOD:
        receiver = callee.inputs[1]
        if callee.detail in STREAM_METHODS and m.is_deferred_stream(receiver):
            return m.write_to_stream(callee, args, kwargs)
        callee, args = callee.inputs[0], (receiver, *args)
    kind = m.type_of(callee)
    return _CALLERS.get(id(kind), _call_object)(m, callee, args, kwargs)


def call_function(m: "Machine", callee: Node, args: Args, kwargs: Kwargs) -> Node:
    function = callee.value
    if m.settings.rules and id(function) in m.settings.rules:
        return m.resolve(m.pin(callee)).call(m, args, kwargs)
    code = m.open(callee)
    takeover = m.registry.override_of(function, code.co_qualname)
    if takeover is not None and (result := takeover(m, callee, args, kwargs)) is not None:
        return result
    if code.co_filename == COMPILED:
        m.pin(callee)
        return m.call(const(function.__wrapped__), args, kwargs)
    return m.enter(callee, program_of(code), args, kwargs)


def enter(m: "Machine", callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Node:
    frame = new_frame(m, callee, program, args, kwargs)
    if program.code.co_flags & SUSPENDS:
        return m.new_generator(callee, frame, args, kwargs)
    run(m, frame)
    return frame.result


def new_frame(m: "Machine", callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Frame:
    function, code = callee.value, program.code
    if id(code) in ENTRY_POINTS:
        m.refuse(
            Code.NESTED_CAPTURE,
            f"`{code.co_qualname}` of sideeffect is called inside a call that is being traced",
            "Make this call before or after the outer one.",
        )
    registers = program.registers.copy()
    if len(args) == program.simple and not kwargs:
        registers[: len(args)] = args
    else:
        _bind(m, callee, code, registers, args, kwargs)
    if code.co_freevars:
        registers[program.first_free : len(program.routine.names)] = m.cells(callee)
    return Frame(program, registers, m.namespace(function.__globals__), function.__builtins__)


def _bind(
    m: "Machine", callee: Node, code: CodeType, registers: list[Any], args: Args, kwargs: Kwargs
) -> None:
    def mismatch() -> NoReturn:  # CPython words the error, before it would start the function
        m.fail(unpatched(callee.value), *args, **kwargs)

    count = code.co_argcount
    named = count + code.co_kwonlyargcount
    registers[: min(count, len(args))] = args[:count]
    slot = named
    if code.co_flags & CO_VARARGS:
        registers[slot] = m.build(tuple, args[count:])
        slot += 1
    elif len(args) > count:
        mismatch()
    names = code.co_varnames
    spare: list[Node] = []
    for name, value in kwargs.items():
        if name in names[code.co_posonlyargcount : named]:
            index = names.index(name, code.co_posonlyargcount)
            if registers[index] is not None:
                mismatch()
            registers[index] = value
        elif code.co_flags & CO_VARKEYWORDS:
            spare += (const(name), value)
        else:
            mismatch()
    if code.co_flags & CO_VARKEYWORDS:
        registers[slot] = m.build(dict, spare)
    for index in range(len(args), count):
        if registers[index] is None:
            registers[index] = default_of(m, callee, index - count) or mismatch()
    for index in range(count, named):
        if registers[index] is None:
            registers[index] = _keyword_default(m, callee, names[index]) or mismatch()


def default_of(m: "Machine", callee: Node, from_end: int) -> Node | None:
    defaults = m.load_member(callee, DEFAULTS, "__defaults__")
    assert defaults is not None
    if m.type_of(defaults) is type(None):
        return None
    if type(defaults.value) is not tuple:
        m.refuse(Code.INTROSPECTION, "a function's defaults are in a subclass of tuple")
    values = m.elements(defaults)
    return values[from_end] if len(values) >= -from_end else None


def _keyword_default(m: "Machine", callee: Node, name: str) -> Node | None:
    defaults = m.load_member(callee, KWDEFAULTS, "__kwdefaults__")
    assert defaults is not None
    return None if m.type_of(defaults) is type(None) else m.dict_item(defaults, const(name))


def _call_method(m: "Machine", callee: Node, args: Args, kwargs: Kwargs) -> Node:
    function, receiver = m.field(callee, "__func__"), m.field(callee, "__self__")
    name = function.value.__name__ if type(function.value) is FunctionType else "method"
    return call(m, Node(Op.METHOD, callee.value, (function, receiver), name, m.at), args, kwargs)


def _call_c(m: "Machine", callee: Node, args: Args, kwargs: Kwargs) -> Node:
    return m.resolve(m.pin(callee)).call(m, args, kwargs)


def _call_bound_c(m: "Machine", callee: Node, args: Args, kwargs: Kwargs) -> Node:
    """A saved `xs.append` is called as `list.append(xs, ...)`, so one rule serves all forms."""
    descriptor = descriptor_of(callee.value)
    if descriptor is None:
        return _call_c(m, callee, args, kwargs)
    inputs = (const(descriptor), m.receiver_of(callee, descriptor))
    return call(m, Node(Op.METHOD, callee.value, inputs, descriptor.__name__, m.at), args, kwargs)


def descriptor_of(function: Any) -> Any:
    """The unbound form of a bound C method. None for any other C function."""
    if type(function.__self__) is ModuleType and type(function) is BuiltinFunctionType:
        if function.__module__ is not None:
            return None
    name, home = locate(function)
    found = None if name is None or home is None else dict_of_type(home).get(name[1])
    return found if type(found) in _DESCRIPTORS else None


_DESCRIPTORS = (MethodDescriptorType, WrapperDescriptorType, ClassMethodDescriptorType)


def _call_object(m: "Machine", callee: Node, args: Args, kwargs: Kwargs) -> Node:
    value = callee.value
    if is_subclass(type(value), BuiltinFunctionType):
        return _call_bound_c(m, callee, args, kwargs)
    shape = m.shape(type(value))
    is_class = is_subclass(type(value), type)
    if id(value) in m.settings.rules or (
        shape.fixed and not is_class and m.registry.name_of(value)
    ):
        return _call_c(m, callee, args, kwargs)
    method = m.lookup(shape, "__call__")
    if method is None:
        m.fail(_call_it, callee)
    return m.call_special(method, callee, args, kwargs)


def _call_it(value: Any) -> None:
    value()


def call_special(
    m: "Machine", method: Node, owner: Node, args: Args = (), kwargs: Kwargs = NO_KWARGS
) -> Node:
    """Call a method that was found on the type of `owner`."""
    kind = m.type_of(method)
    if kind is FunctionType:
        return m.call(method, (owner, *args), kwargs)
    if kind is WrapperDescriptorType or kind is MethodDescriptorType:
        return _call_c(m, method, (owner, *args), kwargs)
    return m.call(m.bind(method, owner, type(owner.value), "method"), args, kwargs)


def check_init(m: "Machine", result: Node) -> None:
    if m.type_of(result) is not type(None):
        raise m.error(TypeError, f"__init__() should return None, not '{c_name(result.value)}'")


def check_finalizer(m: "Machine", node: Node) -> None:
    """Refuse to make an instance of a class with `__del__`, where that could not be traced."""
    if not is_subclass(m.type_of(node), type):
        return
    shape = m.shape(m.pin(node))
    finalizer = m.lookup(shape, "__del__")
    if finalizer is not None and type(finalizer.value) is WrapperDescriptorType:
        finalizer = m.lookup(shape, "close")  # what a stream's finalizer calls
    if finalizer is None or type(finalizer.value) in _DESCRIPTORS:
        return
    if not _traces_finalizers(m):
        m.refuse(
            Code.FINALIZER,
            f"a new {name_of_type(node.value)} has a finalizer, which would run when the capture "
            "is dropped and not when the program lets go of it",
            "Make the object before the call, and pass it in.",
        )


def _traces_finalizers(m: "Machine") -> bool:
    """`jit` does not: CPython is to make such an object, and so to drop it."""
    try:
        m.unguarded("makes an object that has a finalizer")
    except Barrier:
        return False
    return can_mute()


_CALLERS: dict[int, Callable[["Machine", Node, Args, Kwargs], Node]] = {
    id(FunctionType): call_function,
    id(MethodType): _call_method,
    id(BuiltinFunctionType): _call_bound_c,
    id(MethodWrapperType): _call_bound_c,
    **{id(kind): _call_c for kind in _DESCRIPTORS},
}
