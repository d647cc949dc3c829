"""Where the segments of a function may begin and end."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property, lru_cache
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.interpreter.frames import Program

_LEAVES = (ins.Jump, ins.Return, ins.Raise, ins.Reraise, ins.Refuse)
_HANDLER_START = 3
"""The handler of a `with` block calls `__exit__` within so many instructions."""
_SEES_ITS_FRAME = frozenset(("locals", "vars", "exec", "eval", "_getframe", "currentframe"))


class Outline:
    """`stops` lie outside loops and `with` blocks. `inner_stops` has those inside them too.

    Both lie between statements. `points` has those in the middle of an expression as well.
    """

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

    @cached_property
    def inner_stops(self) -> dict[int, int]:
        """As `stops`, wherever the stack has only what the loops and `with` blocks around hold."""
        blocks = list(self._blocks())
        return {
            offset: index
            for offset, index in self.points.items()
            if len(self.stack_at(offset))
            <= max((depth for depth, span in blocks if index in span), default=0)
        }

    @cached_property
    def points(self) -> dict[int, int]:
        """As `stops`, whatever the stack has."""
        if not _SEES_ITS_FRAME.isdisjoint(self._routine.code.co_names):
            return {}
        # Where paths meet, only the instruction that forwards no entry is right for all of them.
        best: dict[int, tuple[int, bool, int]] = {}
        for index, op in enumerate(self._routine.instructions):
            if op.resume is not None:
                rank = (-len(op.live), isinstance(op, ins.ForIter | ins.Jump), index)
                best[op.resume.offset] = min(rank, best.get(op.resume.offset, rank))
        return {at: index for at, (_, jumps, index) in best.items() if not jumps} | self.stops

    def points_after(self, op: ins.Instruction) -> set[int]:
        """The offsets of the first points that control can come to, once `op` has run."""
        instructions = self._routine.instructions
        offsets = {index: offset for offset, index in self.points.items()}
        own = op.resume.offset if op.resume else None
        found, seen, pending = set(), set(), [self.positions[op]]
        while pending:
            index = pending.pop()
            if offsets.get(index, own) != own:
                found.add(offsets[index])
            elif index not in seen:
                seen.add(index)
                pending += _successors(index, instructions[index], raises=False)
        return found

    def stack_at(self, offset: int) -> tuple[int | None, ...]:
        """The registers that are on the stack at a point, with None for a NULL."""
        point = self._routine.instructions[self.points[offset]].resume
        return point.stack if point else ()

    def exits(self, offsets: Iterable[int]) -> dict[int, tuple[bool, ...]]:
        """Some points, as a `Resumer` takes them."""
        return {at: tuple(each is not None for each in self.stack_at(at)) for at in offsets}

    @cached_property
    def positions(self) -> dict[ins.Instruction, int]:
        return {op: index for index, op in enumerate(self._routine.instructions)}

    def _blocks(self) -> Iterator[tuple[int, range]]:
        """For each loop and `with` block: how deep the stack is in it, and its instructions."""
        instructions, base = self._routine.instructions, len(self._routine.names)
        guarded: dict[int, list[int]] = {}
        for index, op in enumerate(instructions):
            if isinstance(op, ins.ForIter):
                yield op.iterator - base + 1, range(index, op.target)
            if op.handler is not None:
                guarded.setdefault(op.handler.target, []).append(index)
        for target, body in guarded.items():
            for op in instructions[target : target + _HANDLER_START]:
                if isinstance(op, ins.Intrinsic) and op.name == "exit_with":
                    handler = instructions[body[0]].handler
                    assert handler is not None
                    depth = handler.caught - base - 1  # below the exception and its offset
                    yield depth, range(body[0], body[-1] + 1)

    def is_used_only_by(self, call: ins.Instruction, register: int, exits: Iterable[int]) -> bool:
        """Whether nothing but a call, as its callee, reads a variable before the next exit."""
        instructions, stops = self._routine.instructions, {self.points[at] for at in exits}
        start = self.positions[call]
        if call.handler is not None or list(_registers_of(call)).count(register) != 1:
            return False
        for index, op in enumerate(instructions[start + 1 :], start + 1):
            if index in stops or (isinstance(op, ins.Return) and op.src != register):
                return True
            if isinstance(op, ins.Jump) and isinstance(instructions[op.target], ins.ForIter):
                return True
            if hasattr(op, "target") or register in _registers_of(op):
                break
        return False


def _registers_of(op: Any) -> Iterator[object]:
    """Its operands, and any other numbers that it has."""
    for field in fields(op):
        value = getattr(op, field.name)
        yield from value if type(value) is tuple else (value,) * (field.name != "dst")


def _successors(index: int, op: ins.Instruction, raises: bool = True) -> list[int]:
    found = [] if isinstance(op, _LEAVES) else [index + 1]
    found += [op.target] if hasattr(op, "target") else []
    return found if op.handler is None or not raises else [*found, op.handler.target]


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
