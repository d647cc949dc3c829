"""Arithmetic and comparisons on plain numbers."""

from typing import TYPE_CHECKING

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import BlankNode, Op
from sideeffect.interpreter import handlers
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles
from sideeffect.interpreter.language.operators import FUNCTIONS

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_BINARY = Op.BINARY
LARGE = 200
"""What two ints of fewer bits give is too small to be weighed."""
_OPERATORS = {
    symbol + suffix: (FUNCTIONS[symbol + suffix], symbol)
    for symbol in ("+", "-", "*", "/", "//", "%", "&", "|", "^")
    for suffix in ("", "=")
}


@handles(ins.Binary, FAST_PATHS)
def binary(m: "Machine", frame: Frame, op: ins.Binary) -> None:
    r = frame.registers
    left, right = r[op.left], r[op.right]
    a = left.value
    b = right.value
    if (a.bit_length() < LARGE if type(a) is int else type(a) is float) and (
        b.bit_length() < LARGE if type(b) is int else type(b) is float
    ):
        try:
            function, symbol = _OPERATORS[op.operator]
            value = function(a, b)
        except (KeyError, ZeroDivisionError, TypeError):
            pass
        else:
            node = r[op.dst] = BlankNode()  # as `m.node`, which a call would make a third dearer
            node.op = _BINARY
            node.value = value
            node.inputs = (left, right)
            node.detail = symbol
            node.location = m.at
            m.nodes.append(node)
            return
    handlers.binary(m, frame, op)


@handles(ins.Compare, FAST_PATHS)
def compare(m: "Machine", frame: Frame, op: ins.Compare) -> None:
    r = frame.registers
    left, right = r[op.left], r[op.right]
    kind, symbol = type(left.value), op.operator
    other = type(right.value)
    is_number = kind is int or kind is float
    if (other is int or other is float) if is_number else kind is str is other:
        value = FUNCTIONS[symbol](left.value, right.value)
        r[op.dst] = m.node(_BINARY, value, (left, right), symbol)
    else:
        handlers.compare(m, frame, op)
