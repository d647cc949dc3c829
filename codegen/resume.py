"""Lets CPython itself continue a function from the middle."""

import builtins
import enum
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import CO_OPTIMIZED
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from sideeffect.codegen.emitter.reentry import Reentry, slot_count

globals()["__builtins__"] = vars(builtins).copy()  # The program may patch the real ones.


class _Unbound(enum.Enum):
    UNBOUND = enum.auto()


UNBOUND = _Unbound.UNBOUND
"""Stands in `Stopped.slots` for a variable that has no value."""


class Stopped(NamedTuple):
    """The function has come to one of its stops, and has not run the instruction there.

    `slots` ends with what is on the stack, where `UNBOUND` stands for a NULL.
    """

    offset: int
    slots: tuple[object, ...]


class Resumer:
    """Runs `code` from `offset`, any number of times and from any thread.

    `bound` says for each of `Routine.names` whether it has a value, and `stack` says for each
    entry of CPython's stack whether it is a value or NULL. Both must be true of `offset`, as
    CPython does not check them. Offsets lie after the set-up that makes the function's cells.

    A run gives what the function returns, or `Stopped` when control comes to one of `stops`.
    The stack must be empty there, unless `stops` maps each to a description like `stack`. No
    exception may be being handled. Starting on a stop does not count as coming to it. For a
    generator or coroutine, a run gives a new one, whose first `send(None)` starts at `offset`.
    """

    __slots__ = ("_count", "_defaults", "_empty_cells", "_first_free", "code")

    def __init__(
        self,
        code: CodeType,
        offset: int,
        bound: tuple[bool, ...],
        stack: tuple[bool, ...],
        stops: Collection[int] = (),
    ) -> None:
        if not code.co_flags & CO_OPTIMIZED:
            raise ValueError(f"{code.co_qualname} is a module or class body, not a function")
        if len(bound) != slot_count(code):
            raise ValueError(f"{code.co_qualname} has {slot_count(code)} slots, not {len(bound)}")
        stacks = stops if isinstance(stops, Mapping) else dict.fromkeys(stops, ())
        self.code = Reentry(code).assemble(offset, bound, stack, stacks, Stopped, UNBOUND)
        self._count = (len(bound), sum(stack))
        self._first_free = len(bound) - len(code.co_freevars)
        self._empty_cells = [i for i, full in enumerate(bound[self._first_free :]) if not full]
        self._defaults = (None,) * self.code.co_argcount

    def __call__(
        self, globals: dict[str, Any], slots: Sequence[Any], stack_values: Sequence[Any]
    ) -> Any:
        """The slot of a cell or free variable holds the cell. `stack_values` has no NULLs."""
        return self.prepare(globals, slots, stack_values)()

    def split(self, state: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """The slots and the stack's values, from a sequence that has one after the other."""
        return state[: self._count[0]], state[self._count[0] :]

    def prepare(
        self, globals: dict[str, Any], slots: Sequence[Any], stack_values: Sequence[Any]
    ) -> Callable[[], Any]:
        """The same run, as a function to call once.

        Unlike a call of the resumer, this leaves no frame of ours below the function's, and
        lets the caller drop the values first, so that they die when the function lets them go.
        """
        if (len(slots), len(stack_values)) != self._count:
            raise ValueError("expected {} slots and {} stack values".format(*self._count))
        first_free = self._first_free
        closure = [*slots[first_free:], CellType((*slots[:first_free], *stack_values))]
        for index in self._empty_cells:
            closure[index] = CellType()
        return FunctionType(self.code, globals, None, self._defaults, tuple(closure))
