"""What calls of C code are charged against the limits on steps and memory."""

from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import ATOMS, MISSING

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

NATIVE_COST = 8
_SMALL = 256
"""A result of up to so many bytes is not counted."""


def size_of(m: "Machine", value: Any) -> int:
    """Of a container, in bytes. Other types are not asked: some crash before their `__init__`."""
    shape = m.shape(type(value))
    if (measure := shape.plans.get("<size>", MISSING)) is MISSING:
        sized = (
            base.__sizeof__
            for base, _, fixed in shape.bases
            if fixed and m.registry.c_type(base).sized
        )
        measure = shape.plans["<size>"] = next(sized, None)
    return 0 if measure is None else measure(value)


def weigh_result(m: "Machine", value: Any) -> None:
    size = value.__sizeof__() if type(value) in ATOMS else size_of(m, value)
    if size > _SMALL:
        m.weigh_value(value, size)


def charge_range(m: "Machine", numbers: range) -> None:
    """C code is about to go through a range, which may be far longer than memory allows a list."""
    m.spend(max(0, (numbers.stop - numbers.start) // numbers.step) >> 5)
