"""The operations of NumPy whose result is new, and has a type that their operands' types fix."""

from collections.abc import Sequence
from sys import modules
from typing import Any

from sideeffect.graph.operators import ARITHMETIC, COMPARISONS, UNARY
from sideeffect.rules.names import Name

_NUMERIC = "biufc"
BINARY_SIGNS = {f"__{name}__": sign for sign, name in (ARITHMETIC | COMPARISONS).items()}
REFLECTED_SIGNS = {f"__r{name}__": sign for sign, name in ARITHMETIC.items()}
UNARY_SIGNS = {f"__{name}__": sign for sign, name in UNARY.items()}
_OPERATORS = frozenset((*BINARY_SIGNS, *REFLECTED_SIGNS, *UNARY_SIGNS, "__abs__"))
_REDUCTIONS = frozenset("all any cumprod cumsum max mean min prod std sum var".split())


def is_array(value: Any) -> bool:
    """Whether it is an array of numbers, of no subclass, in the machine's byte order.

    An empty one does not count: its mean issues a warning that a miss would repeat.
    """
    numpy = modules.get("numpy")
    if numpy is None or type(value) is not numpy.ndarray:
        return False
    return value.dtype.kind in _NUMERIC and bool(value.dtype.isnative and value.size)


def is_scalar(value: Any) -> bool:
    numpy = modules.get("numpy")
    if numpy is None or not issubclass(type(value), numpy.generic):
        return False
    dtype = numpy.generic.dtype.__get__(value)
    return dtype.kind in _NUMERIC and type(value) is dtype.type


def has_fixed_promotion() -> bool:
    """Before NumPy 2, the dtype of a result depends on the values of scalars."""
    return not modules["numpy"].__version__.startswith("1.")


def kind_of_array(array: Any) -> tuple[str, int] | None:
    """The dtype's letter, as the equal `long` and `longlong` have different scalars, and `ndim`."""
    dtype = array.dtype
    return (dtype.char, array.ndim) if dtype.isnative and array.size else None


def blank_like(array: Any) -> object:
    """Zeros of the same dtype and shape, which take no memory."""
    numpy = modules["numpy"]
    return numpy.broadcast_to(numpy.zeros((), array.dtype), array.shape)


def operand_positions(function: Any, name: Name, args: Sequence[object]) -> range | None:
    """Which arguments a call computes with, if it is such an operation. The rest are options."""
    numpy, (owner, title) = modules["numpy"], name
    if type(function) is numpy.ufunc:
        is_own = function.nout == 1 and function is vars(numpy).get(title)
        return range(function.nin) if is_own else None
    if function is abs or (function is numpy.where and len(args) == 3):
        return range(len(args))
    if function is numpy.dot or name == ("numpy.ndarray", "dot"):
        return range(2)
    if name == ("numpy.ufunc", "reduce"):
        return range(1, 2)
    if not owner.startswith("numpy.") or not (args and (is_array(args[0]) or is_scalar(args[0]))):
        return None
    if title in _OPERATORS or name == ("numpy.ndarray", "clip"):
        return range(len(args))
    return range(1) if owner == "numpy.ndarray" and title in _REDUCTIONS else None


def method_for(implementation: object) -> str | None:
    """The method of arrays that does what this Python function of NumPy does."""
    space = vars(modules["numpy"])
    for name in ("mean", "std", "var"):
        if getattr(space.get(name), "_implementation", None) is implementation:
            return name
    return None


def depends_on_exponent(name: Name, args: Sequence[Any]) -> bool:
    """`array ** 2` takes a short cut, which may give another dtype than `array ** 3` has."""
    is_power = name == ("numpy.ndarray", "__pow__")
    return is_power and args[0].dtype.char != "d" and not getattr(args[1], "ndim", 0)
