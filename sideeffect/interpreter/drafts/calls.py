"""Calls of Python functions, of simple classes, and of the C callables that have a step."""

from collections.abc import Mapping, Sequence
from inspect import CO_VARARGS, CO_VARKEYWORDS, TPFLAGS_IS_ABSTRACT
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any, cast

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, const
from sideeffect.interpreter.drafts import containers, values
from sideeffect.interpreter.drafts.draft import MOST_DEPTH, Draft, UnfitError, layout_of, meet
from sideeffect.interpreter.drafts.recall import Recall, recalls
from sideeffect.interpreter.fast_paths.atoms import CALLEES, MOST_DIGITS
from sideeffect.interpreter.fast_paths.calls import ALLOCATE
from sideeffect.interpreter.fast_paths.names import METHODS
from sideeffect.interpreter.fast_paths.numbers import LARGE
from sideeffect.interpreter.frames import Frame, Program, program_of
from sideeffect.record.redirects import STREAM_METHODS
from sideeffect.rules.names import is_c_type

_STEPS = {id(function): pair for function, pair in containers.STEPS.items()}
_STEPS[id(isinstance)] = values.is_instance, values.recall_is_instance
Keywords = Mapping[str, object]
_NO_KEYWORDS: Keywords = {}


def _enter(d: Draft, function: Any) -> Program:
    if type(function) is not FunctionType:
        raise UnfitError
    program = program_of(code := function.__code__)
    d.use_as_space(function.__globals__)
    if d.registry.override_of(function, code.co_qualname):
        raise UnfitError
    if program.draft is None:
        from sideeffect.interpreter.drafts.compiling import compile_draft

        program.draft = compile_draft(program)
    d.entered[id(function)] = program
    return program


def call_function(
    d: Draft, function: Any, args: Sequence[object], named: Keywords = _NO_KEYWORDS
) -> object:
    program: Any = d.entered.get(id(function)) or _enter(d, function)
    if named or program.simple != len(args):
        args = _bound(d, function, program.code, args, named)
    if (depth := d.depth) > MOST_DEPTH:
        raise UnfitError
    d.depth = depth + 1
    result = program.draft(d, function, args)
    d.depth = depth
    return result


def _bound(
    d: Draft, function: FunctionType, code: CodeType, args: Sequence[object], named: Keywords
) -> list[object]:
    """The value of each parameter. The general binding recalls this."""
    count, defaults = code.co_argcount, function.__defaults__
    if code.co_flags & (CO_VARARGS | CO_VARKEYWORDS) or len(args) > count:
        raise UnfitError
    bound, unused = list(args), len(named)
    for index in range(len(args), count + code.co_kwonlyargcount):
        if index >= code.co_posonlyargcount and code.co_varnames[index] in named:
            bound.append(named[code.co_varnames[index]])
            unused -= 1
        elif index < count and type(defaults) is tuple:
            bound.append(defaults[index - count])
            d.tape.append(defaults)
            d.spend(len(defaults))
        else:
            raise UnfitError
    if unused or not all(type(name) is str for name in named):
        raise UnfitError
    return bound


def call(d: Draft, callee: Any, args: tuple[object, ...], named: Keywords = _NO_KEYWORDS) -> object:
    kind = type(callee)
    if kind is FunctionType:
        return call_function(d, callee, args, named)
    if kind is MethodType:
        function = callee.__func__
        if type(function) is not FunctionType or function.__name__ in STREAM_METHODS:
            raise UnfitError
        return call_function(d, function, (callee.__self__, *args), named)
    if kind is BuiltinFunctionType and (methods := METHODS.get(id(type(callee.__self__)))):
        callee, args = methods[callee.__name__].value, (callee.__self__, *args)
    if not named:
        if (pair := _STEPS.get(id(callee))) is not None:
            return pair[0](d, *args)
        if id(callee) in CALLEES:
            return _call_on_atoms(d, callee, args)
    if kind is not type:
        raise UnfitError
    return _instantiate(d, callee, args, named)


def _instantiate(d: Draft, cls: type, args: tuple[object, ...], named: Keywords) -> object:
    """For a class that has only an `__init__` of its own."""
    layout = d.classes.get(id(cls)) or layout_of(d, cls)
    if layout is None or cls.__flags__ & TPFLAGS_IS_ABSTRACT:
        raise UnfitError
    names, order, _ = layout
    if "__new__" in names or "__del__" in names or any(map(is_c_type, order[:-1])):
        raise UnfitError
    made: object = object.__new__(cls)
    d.tape.append(made)
    d.new[id(made)] = made
    d.instances[id(made)] = (meet(d, made)[0], names, [], layout)
    if call_function(d, names.get("__init__", MISSING), (made, *args), named) is not None:
        raise UnfitError
    return made


def _call_on_atoms(d: Draft, function: Any, args: tuple[Any, ...]) -> object:
    for value in args:
        if type(value) is str:
            if function is int and len(value) > MOST_DIGITS:
                raise UnfitError
            d.room -= len(value)
        elif not (value.bit_length() < LARGE if type(value) is int else type(value) is float):
            raise UnfitError
    d.tape.append(result := function(*args))
    if type(result) not in ATOMS:
        d.new[id(result)] = result
    d.weigh(result.__sizeof__())
    return result


def recall_call(m: Recall, callee: Node, args: list[Node], named: Mapping[str, Node]) -> Node:
    value = callee.value
    if callee.op is Op.METHOD:
        callee, args = callee.inputs[0], [callee.inputs[1], *args]
    elif type(value) is MethodType:
        callee, args = m.field(callee, "__func__"), [m.field(callee, "__self__"), *args]
    elif type(value) is BuiltinFunctionType and (methods := METHODS.get(id(type(value.__self__)))):
        callee, args = methods[value.__name__], [m.field(callee, "__self__"), *args]
    if type(function := callee.value) is FunctionType:
        m.open(callee)
        return m.enter(callee, m.draft.entered[id(function)], args, named)
    if id(function) in _STEPS:
        return _STEPS[id(function)][1](m, const(function), args)
    if function is iter:
        return containers.recall_iterate(m, *args)
    if function is next or id(function) in CALLEES:
        return m.node(Op.CALL, m.take(), (const(function), *args), ())
    shape = m.shape(function)
    _, init, _ = (m.lookup(shape, name) for name in ("__new__", "__init__", "__del__"))
    made = m.node(Op.MAKE, m.take(), (ALLOCATE, callee), ())
    recall_call(m, cast(Node, init), [made, *args], named)
    return made


@recalls(ins.Call)
def _recall_call(m: Recall, frame: Frame, op: ins.Call) -> None:
    r = frame.registers
    args, split = [r[arg] for arg in op.args], len(op.args) - len(op.names)
    named = dict(zip(op.names, args[split:], strict=True))
    r[op.dst] = recall_call(m, r[op.callee], args[:split], named)


def format_(d: Draft, value: object, *spec: object) -> object:
    return value if type(value) is str and not spec else _call_on_atoms(d, format, (value, *spec))


@recalls(ins.Format)
def _recall_format(m: Recall, frame: Frame, op: ins.Format) -> None:
    r = frame.registers
    args = [r[op.src]] if op.spec is None else [r[op.src], r[op.spec]]
    is_text = op.spec is None and type(args[0].value) is str
    r[op.dst] = args[0] if is_text else recall_call(m, const(format), args, {})
