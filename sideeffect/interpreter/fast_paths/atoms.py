"""Calls of the builtins that, given plain numbers and strings, can run no Python code at all.

They need none of the watch that other C code is called under.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, Node, Op, const
from sideeffect.interpreter import handlers
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.interpreter.boundary.costs import weigh_result
from sideeffect.interpreter.fast_paths.numbers import LARGE
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_CALL = Op.CALL
MOST_DIGITS = 500
"""Some CPythons turn a longer string into an int with Python code."""
_OF_STR = (
    "capitalize casefold count endswith find index isalnum isalpha isascii isdecimal isdigit "
    "isidentifier islower isnumeric isprintable isspace istitle isupper lower lstrip partition "
    "removeprefix removesuffix replace rfind rindex rpartition rsplit rstrip split splitlines "
    "startswith strip swapcase title upper zfill center ljust rjust"
)
_OF_MATH = (
    "acos asin atan atan2 ceil copysign cos cosh degrees erf exp fabs floor fmod gcd hypot "
    "isfinite isinf isnan isqrt log log10 log2 pow radians sin sinh sqrt tan tanh trunc"
)
CALLEES = {
    id(function): const(function)
    for function in (
        *(abs, chr, divmod, float, format, int, max, min, ord, range, repr, round, str),
        *(int.bit_length, float.is_integer),
        *(getattr(str, name) for name in _OF_STR.split()),
        *(getattr(math, name) for name in _OF_MATH.split()),
    )
}


@handles(ins.Format, FAST_PATHS)
def format_(m: "Machine", frame: Frame, op: ins.Format) -> None:
    r = frame.registers
    args = [r[op.src]] if op.spec is None else [r[op.src], r[op.spec]]
    if not (op.conversion or m.settings.rules or (op.spec is None and type(args[0].value) is str)):
        if (text := call_on_atoms(m, CALLEES[id(format)], args)) is not None:
            r[op.dst] = text
            return
    handlers.format_(m, frame, op)


def call_on_atoms(m: "Machine", callee: Node, args: Sequence[Node]) -> Node | None:
    """Gives None to leave the call to the general case, which also words its errors."""
    function = callee.value
    values: list[Any] = []
    for node in args:
        value = node.value
        kind = type(value)
        if kind is str:
            if function is int and len(value) > MOST_DIGITS:
                return None
        elif not (value.bit_length() < LARGE if kind is int else kind is float):
            return None
        values.append(value)
    try:
        box = [function(*values)]
    except (ArithmeticError, TypeError, ValueError, MemoryError) as error:
        if from_signal(error):
            raise
        return None
    m.fuel -= 1
    kind = type(box[0])
    if kind is not float and kind is not bool:
        if kind not in ATOMS:
            m.record.adopt(box)
        weigh_result(m, box[0])
    return m.node(_CALL, box[0], (callee, *args), ())
