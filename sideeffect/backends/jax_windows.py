"""A slice whose start changes from call to call, as in `data[at : at + size]`, is an input."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import jax

from sideeffect.backends.jax_operations import Expression, Step
from sideeffect.graph.nodes import NONE, Node, Op, const

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_Cut = tuple[int, Any, int]
"""An axis, a start and a size."""


class WindowUpdate:
    """As `array.at[key]`, where `key` applies to a part of the array."""

    def __init__(self, array: Any, cuts: Sequence[_Cut], key: object) -> None:
        self._array, self._cuts, self._key = array, cuts, key

    def __getattr__(self, name: str) -> object:
        return partial(self._apply, name)

    def _apply(self, name: str, /, *args: object, **kwargs: object) -> object:
        part = getattr(_cut(self._array, self._cuts).at[self._key], name)(*args, **kwargs)
        if name == "get":
            return part
        starts = {axis: start for axis, start, _ in self._cuts}
        zero = next(iter(starts.values())) * 0
        corner = [starts.get(axis, zero) for axis in range(self._array.ndim)]
        return jax.lax.dynamic_update_slice(self._array.astype(part.dtype), part, corner)


def _cut(array: Any, cuts: Sequence[_Cut]) -> Any:
    for axis, start, size in cuts:
        array = jax.lax.dynamic_slice_in_dim(array, start, size, axis)
    return array


def window(array: Any, cuts: Sequence[_Cut], key: object) -> object:
    return _cut(array, cuts)[key]


def through_window(m: "JaxTracing", array: Node, key: Node, updates: bool) -> Expression | None:
    """`array[key]` or `array.at[key]`. None if no slice in the key has a start that may change."""
    if key.op is not Op.BUILD or type(key.value) not in (tuple, slice):
        return None
    parts = list(key.inputs) if type(key.value) is tuple else [key]
    moving = [index for index, part in enumerate(parts) if _moves(m, part)]
    if not moving or any(getattr(part.value, "dtype", type(part.value)) == bool for part in parts):  # noqa: E721
        return None
    m.guard_array(array)
    shape, cuts = array.value.shape, []
    for index in moving:
        axis = _axis_of([part.value for part in parts], index, len(shape))
        start, stop = parts[index].inputs[:2]
        size = m.binary("-", stop, start)
        order = ((const(0), start), (const(1), size), (stop, const(shape[axis % len(shape)])))
        if 0 <= axis < len(shape) and all(m.test(m.compare("<=", *pair)) for pair in order):
            cuts.append(m.build(tuple, (const(axis), start, const(m.pin(size)))))
            parts[index] = m.build(slice, (NONE, NONE))
    if not cuts:
        return None
    args = (array, m.build(tuple, cuts), m.build(tuple, parts))
    return Expression(const(WindowUpdate if updates else window), (Step(args),))


def _moves(m: "JaxTracing", part: Node) -> bool:
    if part.op is not Op.BUILD or type(part.value) is not slice or len(part.inputs) != 2:
        return False
    return not m.is_fixed(part.inputs[0]) and all(m.type_of(end) is int for end in part.inputs)


def _axis_of(key: list[object], index: int, rank: int) -> int:
    if any(part is ... for part in key[:index]):
        return rank - sum(part is not None for part in key[index:])
    return sum(part is not None for part in key[:index])
