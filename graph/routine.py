"""A lowered code object, and what each of its instructions carries besides its operands."""

from types import CodeType
from typing import NamedTuple

from sideeffect.graph.location import Location


class Handler(NamedTuple):
    """Where an exception goes: it is put in register `caught`, and `target` runs next."""

    target: int
    caught: int


class ResumePoint(NamedTuple):
    """How CPython itself can take over: build `stack`, then jump to `offset`.

    `stack` lists registers from the bottom up. None, or an unbound register, is CPython's NULL.
    """

    offset: int
    stack: tuple[int | None, ...]


class Instruction:
    """What every instruction carries besides its operands."""

    __slots__ = ("handler", "live", "location", "offset", "popped", "resume")

    location: Location
    offset: int
    """Of the CPython instruction that this came from, as in `tb_lasti`."""
    handler: Handler | None
    """None outside any `try`, and on what cannot raise: `Move`, `Swap`, `Clear`, `MakeCell`,
    `Jump`, `Return`, `EnterExcept` and `LeaveExcept`."""
    live: tuple[int, ...]
    """The temporaries that hold a value just before this runs, its own operands included.
    One in which a comprehension has saved an outer variable may be unbound."""
    popped: tuple[int, ...]
    """Those of `live` that CPython has let go of already, and that only `resume` still names."""
    resume: ResumePoint | None
    """The state just before this runs. None in the middle of one CPython instruction, and
    while an exception is being handled. From 3.13 on, a `Compare` and the `Branch` on its result
    count as one instruction."""


class Routine(NamedTuple):
    """A lowered code object.

    Registers start with `names`, which are CPython's own slots: locals, then the other
    cells, then free variables. The caller fills the parameters and the free variables' cells.
    The rest are temporaries, and `constants`, which are filled on entry and never written.
    A generator's instructions start where its first `next()` starts.
    """

    code: CodeType
    instructions: tuple[Instruction, ...]
    names: tuple[str, ...]
    constants: dict[int, object]
    size: int
