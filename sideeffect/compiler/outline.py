"""Where the segments of a function may begin and end."""

from collections.abc import Iterator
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
    """`stops` lie outside loops and `with` blocks. `inner_stops` has those inside them too."""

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
        """As `stops`, wherever the stack has nothing but iterators and `__exit__` methods."""
        if not _SEES_ITS_FRAME.isdisjoint(self._routine.code.co_names):
            return {}
        blocks = list(self._blocks())
        found: dict[int, int] = {}
        for index, op in enumerate(self._routine.instructions):
            if op.resume is not None and not isinstance(op, ins.ForIter | ins.Jump):
                held = {register for register, span in blocks if index in span}
                if held.issuperset(op.resume.stack):
                    found.setdefault(op.resume.offset, index)
        return found | self.stops

    def stack_at(self, offset: int) -> tuple[int, ...]:
        """The registers that are on the stack at a stop."""
        point = self._routine.instructions[self.inner_stops[offset]].resume
        return tuple(each for each in point.stack if each is not None) if point else ()

    @cached_property
    def positions(self) -> dict[ins.Instruction, int]:
        return {op: index for index, op in enumerate(self._routine.instructions)}

    def _blocks(self) -> Iterator[tuple[int, range]]:
        """For each loop and `with` block: the register that it holds, and its instructions."""
        instructions = self._routine.instructions
        guarded: dict[int, list[int]] = {}
        for index, op in enumerate(instructions):
            if isinstance(op, ins.ForIter):
                yield op.iterator, range(index, op.target)
            if op.handler is not None:
                guarded.setdefault(op.handler.target, []).append(index)
        for target, body in guarded.items():
            for op in instructions[target : target + _HANDLER_START]:
                if isinstance(op, ins.Intrinsic) and op.name == "exit_with":
                    yield op.args[0], range(body[0], body[-1] + 1)

    def is_used_only_by(self, call: ins.Instruction, register: int) -> bool:
        """Whether nothing but a call, as its callee, reads a variable before the next stop."""
        instructions, stops = self._routine.instructions, set(self.inner_stops.values())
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
