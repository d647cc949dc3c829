"""Where the segments of a function may begin and end."""

from functools import cached_property, lru_cache

from sideeffect.graph import instructions as ins
from sideeffect.interpreter.frames import Program

_LEAVES = (ins.Jump, ins.Return, ins.Raise, ins.Reraise, ins.Refuse)
_SEES_ITS_FRAME = frozenset(("locals", "vars", "exec", "eval", "_getframe", "currentframe"))


class Outline:
    """Segments end only outside loops, so a loop that holds a break runs natively as a whole."""

    def __init__(self, routine: ins.Routine) -> None:
        self._routine = routine
        self.loops = sum(
            getattr(op, "target", index + 1) <= index
            for index, op in enumerate(routine.instructions)
        )

    @cached_property
    def safe(self) -> frozenset[ins.Instruction]:
        """The instructions that run at most once in a call."""
        instructions = self._routine.instructions
        after = [_successors(index, op) for index, op in enumerate(instructions)]
        before: list[list[int]] = [[] for _ in instructions]
        for index, targets in enumerate(after):
            for target in targets:
                before[target].append(index)
        looping: set[int] = set()
        for index, targets in enumerate(after):
            if index not in looping and any(target <= index for target in targets):
                looping |= _reach(after, index) & _reach(before, index)
        return frozenset(op for index, op in enumerate(instructions) if index not in looping)

    @cached_property
    def stops(self) -> dict[int, int]:
        """Where a native run may hand back: from CPython's offset to the index of an instruction.

        A function that may look at its own frame stays in one.
        """
        if not _SEES_ITS_FRAME.isdisjoint(self._routine.code.co_names):
            return {}
        found: dict[int, int] = {}
        for index, op in enumerate(self._routine.instructions):
            if op.resume is not None and not op.resume.stack and op in self.safe:
                found.setdefault(op.resume.offset, index)
        return found


def _successors(index: int, op: ins.Instruction) -> list[int]:
    found = [] if isinstance(op, _LEAVES) else [index + 1]
    found += [op.target] if hasattr(op, "target") else []
    return found if op.handler is None else [*found, op.handler.target]


def _reach(edges: list[list[int]], start: int) -> set[int]:
    """All that one step or more lead to."""
    found: set[int] = set()
    pending = list(edges[start])
    while pending:
        if (index := pending.pop()) not in found:
            found.add(index)
            pending += edges[index]
    return found


@lru_cache(maxsize=512)
def outline_of(program: Program) -> Outline:
    return Outline(program.routine)
