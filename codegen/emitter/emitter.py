"""One way to write a function's bytecode on every supported CPython."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, EllipsisType, NoneType

from bytecode import CompilerFlags, ConcreteBytecode
from bytecode.instr import InstrLocation, Intrinsic1Op

from sideeffect.codegen.emitter import operators
from sideeffect.codegen.emitter.assembler import Label
from sideeffect.codegen.emitter.flow import Flow
from sideeffect.codegen.emitter.parameters import Parameters

_PY312 = sys.version_info >= (3, 12)
_PY313 = sys.version_info >= (3, 13)
_PY314 = sys.version_info >= (3, 14)

_ATOMS = frozenset({NoneType, EllipsisType, bool, int, float, complex, str, bytes})
_BUILDERS: dict[type, str] = {
    tuple: "BUILD_TUPLE",
    list: "BUILD_LIST",
    set: "BUILD_SET",
    dict: "BUILD_MAP",
    slice: "BUILD_SLICE",
    str: "BUILD_STRING",
}
_UNARY = {
    "-": ("UNARY_NEGATIVE", 0),
    "~": ("UNARY_INVERT", 0),
    "not": ("UNARY_NOT", 0),
    "+": ("CALL_INTRINSIC_1", int(Intrinsic1Op.INTRINSIC_UNARY_POSITIVE))
    if _PY312
    else ("UNARY_POSITIVE", 0),
}
_CONVERSIONS = ("", "s", "r", "a")
_GIVES_BOOL = frozenset({"CHECK_EXC_MATCH", "CONTAINS_OP", "IS_OP", "UNARY_NOT"})
_COMPARE_TO_BOOL = 16
_OPPOSITE = {"TRUE": "FALSE", "FALSE": "TRUE", "NONE": "NOT_NONE", "NOT_NONE": "NONE"}


def is_constant(value: object) -> bool:
    """Whether `load_const` takes this value: an exact atom, or a tuple of such."""
    if type(value) is tuple:
        return all(map(is_constant, value))
    # Hashing a class with a metaclass could run the user's code.
    return type(type(value)) is type and type(value) in _ATOMS


@lru_cache(maxsize=4096)
def _on_line(line: int) -> InstrLocation:
    return InstrLocation(line, line, None, None)


class Emitter:
    """Writes one function for a stack machine.

    Docstrings show the stack as `before -- after`, with the top on the right. Locals and free
    variables need no declaration: one that is new gets the next slot, and `co_freevars` gives
    the order that the closure must have. Code that nothing leads to is dropped.
    """

    def __init__(
        self,
        name: str,
        filename: str,
        parameters: Parameters = Parameters(),  # noqa: B008 (immutable)
        free: Iterable[str] = (),
        *,
        line: int = 1,
        qualname: str | None = None,
    ) -> None:
        self._header = header = ConcreteBytecode()
        header.name, header.qualname = name, qualname or name
        header.filename, header.first_lineno = filename, line
        header.posonlyargcount = len(parameters.positional_only)
        header.argcount = header.posonlyargcount + len(parameters.positional)
        header.kwonlyargcount = len(parameters.keyword_only)
        header.flags = CompilerFlags.OPTIMIZED | CompilerFlags.NEWLOCALS
        if parameters.star is not None:
            header.flags |= CompilerFlags.VARARGS
        if parameters.double_star is not None:
            header.flags |= CompilerFlags.VARKEYWORDS

        self._locals = {name: slot for slot, name in enumerate(parameters.names)}
        if len(self._locals) != len(parameters.names):
            raise ValueError(f"a parameter is named twice in {parameters.names}")
        self._free = {name: slot for slot, name in enumerate(dict.fromkeys(free))}
        self._names: dict[str, int] = {}
        # By identity, as 0.0 equals -0.0. None comes first, or a string would be the docstring.
        self._constants: dict[int, tuple[int, object]] = {id(None): (0, None)}
        self._handlers: list[tuple[Label, Label, bool]] = []
        self._in_try = False
        self._flow = Flow(_on_line(line), bound=(1 << len(self._locals)) - 1)
        self._emit = self._flow.emit
        self._emit("RESUME")

    def at(self, line: int) -> None:
        """Tracebacks show this line for the code that follows."""
        self._flow.locate(_on_line(line))

    def assemble(self) -> CodeType:
        """Finish the code. Every path must have returned or raised."""
        if self._flow.reachable:
            raise ValueError(f"{self._header.name} can run past its last instruction")
        while self._handlers:
            self._emit_handler(*self._handlers.pop())
        if self._free:
            self._flow.prepend("COPY_FREE_VARS", len(self._free))
        header = self._header
        header.varnames, header.freevars = list(self._locals), list(self._free)
        header.names = list(self._names)
        header.consts = [value for _, value in self._constants.values()]
        return self._flow.finish(header, self._flow.deepest)

    # Constants and variables

    def load_const(self, value: object) -> None:
        """`-- value`. A live object must come through a cell or a parameter instead."""
        if not is_constant(value):
            raise TypeError(f"a {type(value).__name__} that is not made of atoms is no constant")
        if _PY314 and type(value) is int and 0 <= value < 256:
            self._emit("LOAD_SMALL_INT", value)
        else:
            self._emit("LOAD_CONST", self._constant(value))

    def load_local(self, name: str) -> None:
        slot = self._locals.setdefault(name, len(self._locals))
        unchecked = not _PY312 or self._flow.bound >> slot & 1
        self._emit("LOAD_FAST" if unchecked else "LOAD_FAST_CHECK", slot)

    def store_local(self, name: str) -> None:
        slot = self._locals.setdefault(name, len(self._locals))
        self._emit("STORE_FAST", slot)
        self._flow.bound |= 1 << slot

    def load_cell(self, name: str) -> None:
        """`-- value`, the contents of a free variable."""
        self._flow.emit_late("LOAD_DEREF", self._free.setdefault(name, len(self._free)))

    def store_cell(self, name: str) -> None:
        self._flow.emit_late("STORE_DEREF", self._free.setdefault(name, len(self._free)))

    def delete_cell(self, name: str) -> None:
        self._flow.emit_late("DELETE_DEREF", self._free.setdefault(name, len(self._free)))

    def load_global(self, name: str) -> None:
        after_null = not _PY313 and self._flow.retract("PUSH_NULL") is not None
        self._emit("LOAD_GLOBAL", self._name(name) << 1 | after_null)

    def store_global(self, name: str) -> None:
        self._emit("STORE_GLOBAL", self._name(name))

    def delete_global(self, name: str) -> None:
        self._emit("DELETE_GLOBAL", self._name(name))

    # Attributes and items

    def load_attr(self, name: str) -> None:
        """`owner -- value`"""
        self._emit("LOAD_ATTR", self._name(name) << _PY312)

    def store_attr(self, name: str) -> None:
        """`value owner --`"""
        self._emit("STORE_ATTR", self._name(name))

    def delete_attr(self, name: str) -> None:
        """`owner --`"""
        self._emit("DELETE_ATTR", self._name(name))

    def load_item(self) -> None:
        """`owner key -- value`"""
        self._emit(*operators.subscript())

    def store_item(self) -> None:
        """`value owner key --`"""
        self._emit("STORE_SUBSCR")

    def delete_item(self) -> None:
        """`owner key --`"""
        self._emit("DELETE_SUBSCR")

    # Operators and displays

    def binary(self, operator: str) -> None:
        """`left right -- result`, for an operator spelled as in source: `+`, `+=`."""
        self._emit(*operators.binary(operator))

    def compare(self, operator: str) -> None:
        """`left right -- result`, for the six rich comparisons."""
        self._emit(*operators.comparison(operator))

    def is_(self, negate: bool = False) -> None:
        """`left right -- bool`"""
        self._emit("IS_OP", negate)

    def contains(self, negate: bool = False) -> None:
        """`item container -- bool`"""
        self._emit("CONTAINS_OP", negate)

    def unary(self, operator: str) -> None:
        """`value -- result`, for `-`, `+`, `~`, `not` and `bool`."""
        if operator in ("not", "bool"):
            self._to_bool()
        if operator != "bool":
            self._emit(*_UNARY[operator])
        elif not _PY313:
            self._emit("UNARY_NOT")
            self._emit("UNARY_NOT")

    def build(self, kind: type, count: int) -> None:
        """`items -- object`. A dict takes `count` pairs of key and value; a str is joined."""
        if kind is slice and count not in (2, 3):
            raise ValueError(f"a slice has 2 or 3 parts, not {count}")
        self._emit(_BUILDERS[kind], count)

    def format(self, conversion: str = "", *, spec: bool = False) -> None:
        """`value [spec] -- str`: one field of an f-string."""
        number = _CONVERSIONS.index(conversion)
        if not _PY313:
            self._emit("FORMAT_VALUE", number | spec << 2)
            return
        if number:
            self.swap(1 + spec)
            self._emit("CONVERT_VALUE", number)
            self.swap(1 + spec)
        self._emit("FORMAT_WITH_SPEC" if spec else "FORMAT_SIMPLE")

    def unpack(self, count: int) -> None:
        """`iterable -- last ... first`"""
        self._emit("UNPACK_SEQUENCE", count)

    def pop(self) -> None:
        self._emit("POP_TOP")

    def dup(self, depth: int = 1) -> None:
        """Push a copy of the value at `depth`, where the top is 1."""
        self._emit("COPY", self._within_stack(depth))

    def swap(self, depth: int = 2) -> None:
        """Exchange the top with the value at `depth`."""
        if self._within_stack(depth) > 1:
            self._emit("SWAP", depth)

    # Calls: before_callee, the callee, after_callee, the arguments, then call or call_star.
    # For a method: the owner, load_method, the arguments, then call.

    def before_callee(self) -> None:
        if not _PY313:
            self._emit("PUSH_NULL")

    def after_callee(self) -> None:
        if not _PY313:
            return
        if (arg := self._flow.retract("LOAD_GLOBAL")) is not None:
            self._emit("LOAD_GLOBAL", arg | 1)
        else:
            self._emit("PUSH_NULL")

    def load_method(self, name: str) -> None:
        """`owner -- callee`, without making a bound method. Not for `call_star`."""
        if _PY312:
            self._emit("LOAD_ATTR", self._name(name) << 1 | 1)
        else:
            self._emit("LOAD_METHOD", self._name(name))

    def call(self, count: int, names: tuple[str, ...] = ()) -> None:
        """`callee arguments -- result`. Of the `count` arguments, the last have `names`."""
        if len(names) > count:
            raise ValueError(f"{len(names)} keywords for {count} arguments")
        self._within_stack(count + 2)
        if names and _PY313:
            self.load_const(names)
            self._emit("CALL_KW", count)
            return
        if names:
            self._emit("KW_NAMES", self._constant(names))
        if not _PY312:
            self._emit("PRECALL", count)
        self._emit("CALL", count)

    def call_star(self, *, keywords: bool = False) -> None:
        """`callee iterable [mapping] -- result`"""
        self._within_stack(3 + keywords)
        if keywords:
            # The call itself takes nothing but an exact dict.
            self.build(dict, 0)
            self.swap()
            self._emit("DICT_MERGE", 1)
        elif _PY314:
            self._emit("PUSH_NULL")
        self._emit("CALL_FUNCTION_EX", keywords and not _PY314)

    # Control

    def label(self) -> Label:
        return Label()

    def put_label(self, label: Label) -> None:
        self._flow.put_label(label)

    def jump(self, label: Label) -> None:
        self._flow.emit_late("JUMP_FORWARD" if label.run is None else "JUMP_BACKWARD", label)

    def jump_if(self, truth: bool, label: Label, is_bool: bool = False) -> None:
        """`value --`. `is_bool` promises that the value is True or False, which is faster."""
        if not is_bool:
            self._to_bool()
        self._branch("TRUE" if truth else "FALSE", label)

    def jump_if_none(self, label: Label, negate: bool = False) -> None:
        """`value --`"""
        self._branch("NOT_NONE" if negate else "NONE", label)

    @contextmanager
    def for_each(self) -> Iterator[Label]:
        """`iterable --`. The body finds an item on the stack, above the iterator.

        Jump to the given label to continue. To break, `pop` the iterator and jump.
        """
        again, done = Label(), Label()
        self._emit("GET_ITER")
        self.put_label(again)
        self._flow.emit_late("FOR_ITER", done)
        yield again
        self.jump(again)
        self.put_label(done)
        if _PY312:
            self._emit("END_FOR")
        if _PY313:
            self._emit("POP_ITER" if _PY314 else "POP_TOP")

    @contextmanager
    def on_exception(self, label: Label, keep: bool = False) -> Iterator[None]:
        """If the body raises an `Exception`, drop it and go to `label`. This cannot nest.

        The stack is cut back to what it is now, which the body must leave alone. With `keep`, the
        exception is then put on it.
        """
        if self._in_try:
            raise ValueError("on_exception cannot nest")
        flow = self._flow
        start, end, handler = Label(), Label(), Label()
        if flow.reachable:
            flow.arrive(label, flow.depth + keep)
            flow.arrive(handler, flow.depth + 1)
            flow.protect(start, end, handler, flow.depth)
            self._handlers.append((handler, label, keep))
        self.put_label(start)
        self._in_try, flow.floor = True, flow.depth if flow.reachable else 0
        yield
        self._in_try, flow.floor = False, 0
        self.put_label(end)

    def raise_(self, *, cause: bool = False) -> None:
        """`exception [cause] --`"""
        self._emit("RAISE_VARARGS", 1 + cause)

    def return_(self) -> None:
        """`value --`. Anything else on the stack is dropped first."""
        self._within_stack(1)
        floor, self._flow.floor = self._flow.floor, 0
        while self._flow.reachable and self._flow.depth > 1:
            self.swap()
            self.pop()
        self._emit("RETURN_VALUE")
        self._flow.floor = floor

    def _name(self, name: str) -> int:
        return self._names.setdefault(name, len(self._names))

    def _constant(self, value: object) -> int:
        return self._constants.setdefault(id(value), (len(self._constants), value))[0]

    def _within_stack(self, depth: int) -> int:
        if self._flow.reachable and not 1 <= depth <= self._flow.depth:
            raise ValueError(f"{depth} stack values are needed, and there are {self._flow.depth}")
        return depth

    def _to_bool(self) -> None:
        """From 3.13 on, branches and `not` only look whether a value is `True` or `False`."""
        last = self._flow.last
        if not _PY313 or (last is not None and last[0] in _GIVES_BOOL):
            return
        if (arg := self._flow.retract("COMPARE_OP")) is not None:
            self._emit("COMPARE_OP", arg | _COMPARE_TO_BOOL)
        else:
            self._emit("TO_BOOL")

    def _branch(self, condition: str, label: Label) -> None:
        if label.run is not None:
            # From 3.12 on, branches only go forward.
            stay = Label()
            self._branch(_OPPOSITE[condition], stay)
            self.jump(label)
            self.put_label(stay)
            return
        self._flow.emit_late(f"POP_JUMP_{'' if _PY312 else 'FORWARD_'}IF_{condition}", label)
        if _PY314:
            self._emit("NOT_TAKEN")

    def _emit_handler(self, handler: Label, target: Label, keep: bool) -> None:
        other = Label()
        self.put_label(handler)
        # Not by name: the function's globals may be the user's, who can rebind it.
        self._emit("LOAD_CONST", self._constant(Exception))
        self._emit("CHECK_EXC_MATCH")
        self.jump_if(False, other)
        if not keep:
            self.pop()
        self.jump(target)
        self.put_label(other)
        self._emit("RERAISE", 0)
