"""Opcodes that load attributes and methods, call, make functions and enter `with` blocks.

A call finds two slots below its arguments: a callee and a NULL, whose order changed in 3.13,
or a callee and its first argument.
"""

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering.builder import Builder
from sideeffect.graph.lowering.table import MINOR, lowers, opcodes

_SET_FUNCTION_ATTRIBUTE = opcodes("SET_FUNCTION_ATTRIBUTE")
_SPECIAL_METHODS = ("__enter__", "__exit__", "__aenter__", "__aexit__")
_FUNCTION_PARTS = (1, 2, 4, 16, 8)  # the flags of MakeFunction's optional fields, in their order


def produce_callee(b: Builder, op: ins.LoadGlobal | ins.LoadAttr | ins.LoadSpecial) -> None:
    """Add a load, and push its result with a NULL on the side where this CPython wants it."""
    b.emit(op)
    if MINOR >= 13:
        b.stack += (op.dst, None)
    else:
        op.dst += 1
        b.stack += (None, op.dst)


def _load_attribute(b: Builder, owner: int, name: str, method: int) -> None:
    op = ins.LoadAttr(b.top(), owner, name)
    if method:
        produce_callee(b, op)
    else:
        b.produce(op)


@lowers("LOAD_ATTR", until=11)
def load_plain_attr(b: Builder, arg: int) -> None:
    owner = b.stack.pop()
    b.produce(ins.LoadAttr(b.top(), owner, b.code.co_names[arg]))


@lowers("LOAD_METHOD", until=11)
def load_method(b: Builder, arg: int) -> None:
    _load_attribute(b, b.stack.pop(), b.code.co_names[arg], True)


@lowers("LOAD_ATTR", since=12)
def load_attr(b: Builder, arg: int) -> None:
    _load_attribute(b, b.stack.pop(), b.code.co_names[arg >> 1], arg & 1)


@lowers("LOAD_SUPER_ATTR")
def load_super_attr(b: Builder, arg: int) -> None:
    callee, cls, instance = b.take(3)
    b.emit(ins.Call(b.scratch, callee, (cls, instance) if arg & 2 else (), ()))
    _load_attribute(b, b.scratch, b.code.co_names[arg >> 2], arg & 1)


@lowers("KW_NAMES")
def kw_names(b: Builder, arg: int) -> None:
    b.keywords = b.code.co_consts[arg]
    b.joined = True


@lowers("PRECALL")
def precall(b: Builder, arg: int) -> None:
    b.joined = True


@lowers("CALL")
def call(b: Builder, arg: int) -> None:
    args = b.take(arg)
    first, callee = b.stack.pop(), b.stack.pop()
    if callee is None:
        callee = first
    elif first is not None:
        args = (first, *args)
    b.produce(ins.Call(b.top(), callee, args, b.keywords))
    b.keywords = ()


@lowers("CALL_KW")
def call_kw(b: Builder, arg: int) -> None:
    b.keywords = b.constants[b.stack.pop()]
    call(b, arg)


@lowers("CALL_FUNCTION_EX")
def call_function_ex(b: Builder, arg: int) -> None:
    kwargs = b.stack.pop() if MINOR >= 14 or arg & 1 else None
    lower, upper, args = b.take(3)
    b.produce(ins.CallStar(b.top(), lower if MINOR >= 13 else upper, args, kwargs))


@lowers("DICT_MERGE")
def dict_merge(b: Builder, arg: int) -> None:
    mapping = b.stack.pop()
    callee = b.stack[-arg - (3 if MINOR >= 13 else 2)]
    b.emit(ins.Collect(b.stack[-arg], "merge", (mapping, callee)))


@lowers("MAKE_FUNCTION", until=12)
def make_function_with_flags(b: Builder, arg: int) -> None:
    code = b.constants[b.stack.pop()]
    parts = {flag: b.stack.pop() for flag in (8, 4, 2, 1) if arg & flag}
    b.produce(ins.MakeFunction(b.top(), code, *map(parts.get, _FUNCTION_PARTS)))


@lowers("MAKE_FUNCTION", since=13)
def make_function(b: Builder, arg: int) -> None:
    code = b.constants[b.stack.pop()]
    parts = {}
    while b.raw[b.following] in _SET_FUNCTION_ATTRIBUTE:
        parts[b.skip()] = b.stack.pop()
    b.produce(ins.MakeFunction(b.top(), code, *map(parts.get, _FUNCTION_PARTS)))


def _enter_context(b: Builder, enter: str, leave: str) -> None:
    manager = b.stack.pop()
    b.emit(ins.LoadSpecial(b.scratch, manager, enter))
    b.produce(ins.LoadSpecial(b.top(), manager, leave))
    b.produce(ins.Call(b.top(), b.scratch, (), ()))


@lowers("BEFORE_WITH")
def before_with(b: Builder, arg: int) -> None:
    _enter_context(b, "__enter__", "__exit__")


@lowers("BEFORE_ASYNC_WITH")
def before_async_with(b: Builder, arg: int) -> None:
    _enter_context(b, "__aenter__", "__aexit__")


@lowers("LOAD_SPECIAL")
def load_special(b: Builder, arg: int) -> None:
    owner = b.stack.pop()
    produce_callee(b, ins.LoadSpecial(b.top(), owner, _SPECIAL_METHODS[arg]))


@lowers("WITH_EXCEPT_START")
def with_except_start(b: Builder, arg: int) -> None:
    leave = b.stack[-5 if MINOR >= 14 else -4]
    b.produce(ins.Intrinsic(b.top(), "exit_with", (leave, b.stack[-1])))
