"""Operators, subscripts, truth and length: which special method runs, and in what order."""

import operator
from array import array
from collections import deque
from collections.abc import Callable
from sys import maxsize
from types import FunctionType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, FALSE, TRUE, Node, Op, const
from sideeffect.graph.operators import ARITHMETIC, COMPARISONS, SWAPPED, UNARY
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.interpreter.boundary.costs import charge_range, weigh_result
from sideeffect.interpreter.shapes import c_name, is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules.rule import VALUE

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

NOT_IMPLEMENTED = const(NotImplemented)
_SIZES = const(range(maxsize + 1))
FUNCTIONS: dict[str, Callable[..., object]] = {
    **{
        symbol: getattr(operator, f"__{name}__")
        for symbol, name in (ARITHMETIC | COMPARISONS).items()
    },
    **{f"{symbol}=": getattr(operator, f"__i{name}__") for symbol, name in ARITHMETIC.items()},
}
GROWING = ("*", "**", "<<")
_SEQUENCES = (list, tuple, str, bytes, bytearray, deque, array)
_SEQUENCE_SLOTS = frozenset(("__add__", "__iadd__", "__mul__", "__rmul__", "__imul__"))


class Returns:
    """Lets CPython itself judge, and word the error about, what a special method returned."""

    def __init__(self, value: object) -> None:
        self.value = value

    def _give(self, *_: object) -> Any:
        return self.value

    __bool__ = __len__ = __iter__ = __hash__ = __repr__ = __str__ = __format__ = _give
    __await__ = __aiter__ = _give


def judged(m: "Machine", check: Callable[..., object], result: Node) -> Node:
    m.unguarded("has a special method that returns an unusual type")
    return m.native(_judge, VALUE, (const(check), result), {})


def _judge(check: Callable[..., object], value: object) -> object:
    return check(Returns(value))


def compute(
    m: "Machine", op: Op, function: Callable[..., object], inputs: tuple[Node, ...], detail: object
) -> Node:
    """An operation on atoms."""
    if detail in GROWING:
        m.foresee(detail, inputs[0].value, inputs[1].value)
    try:
        value = function(*[node.value for node in inputs])
    except (ArithmeticError, TypeError, ValueError, LookupError, MemoryError) as error:
        if from_signal(error):
            raise
    else:
        weigh_result(m, value)
        return m.node(op, value, inputs, detail)
    m.fail(function, *inputs)


def is_implemented(m: "Machine", result: Node) -> bool:
    return m.type_of(result) is not type(NotImplemented)


def _is_sequence_slot(method: Node, owner: Node) -> bool:
    """CPython tries a sequence's `+` and `*` only after both operands' numeric methods."""
    slot = method.value
    return (
        type(slot) is WrapperDescriptorType
        and slot.__name__ in _SEQUENCE_SLOTS
        and slot.__objclass__ in _SEQUENCES
        # A subclass inherits `+=` as a numeric method too.
        and (slot.__name__ != "__iadd__" or type(owner.value) is slot.__objclass__)
    )


def binary(m: "Machine", symbol: str, left: Node, right: Node) -> Node:
    first, second = m.type_of(left), m.type_of(right)
    if first in ATOMS and second in ATOMS:
        return m.compute(Op.BINARY, FUNCTIONS[symbol], (left, right), symbol.rstrip("="))
    name = ARITHMETIC[symbol.rstrip("=")]
    attempts = _attempts(m, name, left, right)
    if symbol.endswith("="):
        attempts.insert(0, (m.lookup(m.shape(first), f"__i{name}__"), left, right))
    last = []
    for method, owner, other in attempts:
        if method is not None and _is_sequence_slot(method, owner):
            last.append((method, owner, other))
        elif method is not None and is_implemented(
            m, result := m.call_special(method, owner, (other,))
        ):
            return result
    for method, owner, other in last:
        if name == "mul" and m.lookup(m.shape_of(other), "__index__") is None:
            raise m.error(
                TypeError, f"can't multiply sequence by non-int of type '{c_name(other.value)}'"
            )
        return m.call_special(method, owner, (other,))
    if symbol == ">>" and left.value is print:  # some CPythons add a hint
        if all(type(method.value) is WrapperDescriptorType for method, _, _ in attempts if method):
            m.fail(operator.rshift, left, right)
    raise m.error(TypeError, _unsupported("** or pow()" if symbol == "**" else symbol, left, right))


def _unsupported(symbol: str, left: Node, right: Node) -> str:
    return f"unsupported operand type(s) for {symbol}: {_both(left, right)}"


def _both(left: Node, right: Node) -> str:
    return f"'{c_name(left.value)}' and '{c_name(right.value)}'"


def _attempts(
    m: "Machine", name: str, left: Node, right: Node
) -> list[tuple[Node | None, Node, Node]]:
    mine, theirs = m.shape(type(left.value)), m.shape(type(right.value))
    attempts = [(m.lookup(mine, f"__{name}__"), left, right)]
    if mine is not theirs and (reflected := m.lookup(theirs, f"__r{name}__")) is not None:
        first = False
        if is_subclass(theirs.target, mine.target):
            inherited = m.lookup(mine, f"__r{name}__")
            first = inherited is None or not m.is_(inherited, reflected)
        attempts.insert(0 if first else 1, (reflected, right, left))
    return attempts


def compare(m: "Machine", symbol: str, left: Node, right: Node) -> Node:
    first, second = m.type_of(left), m.type_of(right)
    if first in ATOMS and second in ATOMS:
        return m.compute(Op.BINARY, FUNCTIONS[symbol], (left, right), symbol)
    name = COMPARISONS[symbol]
    attempts = [(left, name, right), (right, SWAPPED[name], left)]
    if first is not second and is_subclass(second, first):
        attempts.reverse()
    for owner, slot, other in attempts:
        method = m.lookup(m.shape(type(owner.value)), f"__{slot}__")
        if method is None:
            continue
        if type(method.value) is FunctionType or type(method.value) is WrapperDescriptorType:
            result = m.call_special(method, owner, (other,))
        else:
            result = _compare_through(m, method, owner, other)
        if is_implemented(m, result):
            return result
    if name in ("eq", "ne"):
        return identity(m, left, right, negate=name == "ne")
    names = _both(left, right)
    raise m.error(TypeError, f"'{symbol}' not supported between instances of {names}")


def _compare_through(m: "Machine", descriptor: Node, owner: Node, other: Node) -> Node:
    try:
        method = m.bind(descriptor, owner, type(owner.value), "method")
    except Thrown as thrown:
        if m.is_a(thrown.node, AttributeError):
            return NOT_IMPLEMENTED
        m.refuse(Code.INTROSPECTION, "the descriptor of a comparison method raises an exception")
    return m.call(method, (other,))


def identity(m: "Machine", left: Node, right: Node, negate: bool) -> Node:
    same = left.value is right.value
    return m.node(Op.BINARY, same != negate, (left, right), "is not" if negate else "is")


def unary(m: "Machine", symbol: str, operand: Node) -> Node:
    kind = m.type_of(operand)
    if symbol in ("not", "bool"):
        if kind in ATOMS:
            return m.node(Op.UNARY, bool(operand.value) == (symbol == "bool"), (operand,), symbol)
        return TRUE if m.truth(operand) == (symbol == "bool") else FALSE
    function = getattr(operator, UNARY[symbol])
    if kind in ATOMS and kind is not bool:  # `~True` may warn
        return m.compute(Op.UNARY, function, (operand,), symbol)
    method = m.lookup(m.shape(kind), f"__{UNARY[symbol]}__")
    return m.fail(function, operand) if method is None else m.call_special(method, operand)


def truth(m: "Machine", node: Node) -> bool:
    kind = m.type_of(node)
    if kind is bool:
        return m.test(node)
    if kind is type(None):
        return False
    if kind in ATOMS:
        return m.test(unary(m, "bool", node))
    shape = m.shape(kind)
    if (method := m.lookup(shape, "__bool__")) is not None:
        if method.value is None:
            m.fail(bool, node)
        result = m.call_special(method, node)
        return m.test(result if m.type_of(result) is bool else judged(m, bool, result))
    return m.lookup(shape, "__len__") is None or truth(m, length(m, node))


def length(m: "Machine", node: Node) -> Node:
    method = m.lookup(m.shape_of(node), "__len__")
    if method is None:
        m.fail(len, node)
    size = m.call_special(method, node)
    if type(method.value) is WrapperDescriptorType:
        return size
    if m.type_of(size) is int and m.test(
        m.node(Op.BINARY, size.value in _SIZES.value, (size, _SIZES), "in")
    ):
        return size
    return judged(m, len, size)


def contains(m: "Machine", container: Node, item: Node) -> Node:
    """`item in container`, as a bool."""
    shape = m.shape_of(container)
    method = m.lookup(shape, "__contains__")
    if shape.target is range and type(item.value) not in (int, bool):
        charge_range(m, container.value)  # it is searched item by item
    if method is not None and method.value is not None:
        found = m.call_special(method, container, (item,))
        return found if m.type_of(found) is bool else unary(m, "bool", found)
    if method is not None or not any(m.lookup(shape, name) for name in ("__iter__", "__getitem__")):
        m.fail(operator.contains, container, item)
    try:
        iterator = m.iterate(container)
    except Thrown as thrown:
        if not m.is_a(thrown.node, TypeError):
            raise
        raise m.error(TypeError, _not_a_container(c_name(container.value))) from None
    while (member := m.advance(iterator)) is not None:
        if m.is_(member, item) or m.truth(m.compare("==", member, item)):
            return TRUE
    return FALSE


def _not_a_container(name: str) -> str:
    try:
        operator.contains(None, None)  # type: ignore[arg-type]
    except TypeError as error:
        return str(error).replace("NoneType", name)
    raise AssertionError


def _check_index(
    m: "Machine", function: Callable[..., object], method: Node, args: tuple[Node, ...]
) -> None:
    """A deque words this error differently when it is subscripted and when its method is called."""
    of_deque = type(method.value) is WrapperDescriptorType and method.value.__objclass__ is deque
    if of_deque and m.lookup(m.shape_of(args[1]), "__index__") is None:
        m.fail(function, *args)


def get_item(m: "Machine", owner: Node, key: Node) -> Node:
    kind = m.type_of(owner)
    if kind in ATOMS and m.type_of(key) in ATOMS:
        return m.compute(Op.ITEM, operator.getitem, (owner, key), None)
    method = m.lookup(m.shape(kind), "__getitem__")
    if method is not None:
        _check_index(m, operator.getitem, method, (owner, key))
        return m.call_special(method, owner, (key,))
    if is_subclass(kind, type):
        if m.pin(owner) is type:
            return m.call(const(type(list[int])), (owner, key))
        generic = m.find_attr(owner, "__class_getitem__")
        if generic is not None and generic.value is not None:
            return m.call(generic, (key,))
    m.fail(operator.getitem, owner, key)


def set_item(m: "Machine", owner: Node, key: Node, value: Node | None) -> None:
    """Store an item or, with no value, delete one."""
    function: Callable[..., None] = operator.delitem if value is None else operator.setitem
    args = (key,) if value is None else (key, value)
    method = m.lookup(m.shape_of(owner), f"__{function.__name__}__")
    if method is None:
        m.fail(function, owner, *args)
    _check_index(m, function, method, (owner, *args))
    m.call_special(method, owner, args)
