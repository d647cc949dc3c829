"""Turns a routine that has run often into one Python function, which saves the loop's dispatch.

Registers stay in the frame and the record comes out the same, so the loop can hand a frame over
at any jump. No text of the program gets into the source but as the `repr` of a name.
"""

from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.location import NOWHERE
from sideeffect.graph.nodes import (
    ATOMS,
    FALSE,
    MISSING,
    NONE,
    TRUE,
    BlankNode,
    BlankWrite,
    Op,
    const,
)
from sideeffect.interpreter.budget import THIN_STEP
from sideeffect.interpreter.fast_paths import calls, containers, loops, names
from sideeffect.interpreter.fast_paths.templates import TEMPLATES, Spot, fill
from sideeffect.interpreter.frames import FAST_PATHS, HANDLERS, RETURNED, Body, Program
from sideeffect.interpreter.language.iteration import step_in_list
from sideeffect.interpreter.memory import BUILTINS, INSERTS, LOCAL, PLAIN
from sideeffect.interpreter.signals import Thrown
from sideeffect.interpreter.thinning import SUMMARY
from sideeffect.record.logs import DictLog

_BY_OWN_NAME = (
    *(BlankNode, BlankWrite, DictLog, Thrown, names.instance, containers.truth, step_in_list),
    *(calls.call_simply, calls.call_other, calls.call_generally, const),
)
_NAMES: dict[str, object] = {
    **Op.__members__,
    **{each.__name__: each for each in _BY_OWN_NAME},
    "ADDS": PLAIN | INSERTS,
    "ATOMS": ATOMS,
    "BUILTINS": BUILTINS,
    "BUILTINS_NODE": names.BUILTINS_NODE,
    "FALSE": FALSE,
    "FunctionType": FunctionType,
    "LOCAL": LOCAL,
    "METHODS": names.METHODS,
    "MISSING": MISSING,
    "MethodType": MethodType,
    "NEXT": loops.NEXT,
    "NONE": NONE,
    "NOWHERE": NOWHERE,
    "PLAIN": PLAIN,
    "RangeIterator": loops.RangeIterator,
    "SUMMARY": (SUMMARY,),
    "TRUE": TRUE,
}
"""The globals of the generated source."""
_FEW_BLOCKS = 4
_FUNCTION = """
    def body(m, frame, pc, spent):
        r = frame.registers
        try:
            while True:
                $blocks
        except Thrown:
            frame.pc = pc; m.fuel -= spent
            raise
    """


def compile_program(program: Program, thin: bool) -> Body:
    space: dict[str, Any] = _NAMES.copy()
    for pc, op in enumerate(program.routine.instructions):
        handler = FAST_PATHS.get(type(op)) or HANDLERS[type(op)]
        space |= {f"op{pc}": op, f"at{pc}": op.location, f"do{pc}": handler}
    source = _Source(program, thin).text()
    exec(compile(source, f"{__file__}:{program.code.co_qualname}", "exec"), space)
    body: Body = space.pop("body")
    return body


def block_starts(instructions: Sequence[ins.Instruction]) -> list[int]:
    """Where a jump, an exception or the next step of a generator may come in."""
    found = {0}
    for pc, op in enumerate(instructions):
        found.add(getattr(op, "target", 0))
        if op.handler is not None:
            found.add(op.handler.target)
        if isinstance(op, ins.Yield | ins.YieldFrom):
            found |= {pc, pc + 1}
    return sorted(found)


def choice(blocks: list[range], text_of: Callable[[range], str]) -> str:
    """Goes to the block at `pc`. A block runs on into the next. A jump starts the choice again."""
    if len(blocks) <= _FEW_BLOCKS:
        parts = [(f"pc == {block.start}", text_of(block)) for block in blocks]
    else:
        halves = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
        parts = [(f"pc < {half[-1].stop}", choice(half, text_of)) for half in halves]
    return "".join(fill("if $test:\n    $then", test=test, then=then) for test, then in parts)


class _Source:
    """`spent` counts the steps that have not been taken from the fuel yet."""

    def __init__(self, program: Program, thin: bool) -> None:
        self.routine = program.routine
        self.thin = thin

    def text(self) -> str:
        starts = block_starts(self.routine.instructions)
        ends = [*starts[1:], len(self.routine.instructions)]
        return fill(_FUNCTION, blocks=choice(list(map(range, starts, ends)), self._block))

    def _block(self, block: range) -> str:
        steps = [self._step(pc, pc + 1 - block.start) for pc in block]
        return "".join(steps) + f"spent += {len(block)}; pc = {block.stop}\n"

    def _step(self, pc: int, count: int) -> str:
        """`count` says how many steps of its block have run with this one."""
        op = self.routine.instructions[pc]
        if type(op) is ins.Return:
            return f"frame.result = r[{op.src}]\n" + self._leave(pc, count, RETURNED)
        jump = self._jump(pc, count, op.target) if hasattr(op, "target") else ""
        otherwise = f"pc = {pc}; m.at = at{pc}\n"
        if isinstance(op, ins.Yield | ins.YieldFrom):
            jump = self._leave(pc, count, "v")
        if jump:
            test = f"if (v := do{pc}(m, frame, op{pc})) is not None:\n    $jump"
            otherwise += fill(test, jump=jump)
        else:
            otherwise += f"do{pc}(m, frame, op{pc})\n"
        template = TEMPLATES.get(type(op))
        spot = Spot(self.routine, pc, op, self.thin, otherwise, jump)
        return otherwise if template is None else template(spot)

    def _pay(self, pc: int, count: int) -> str:
        cost = f"(spent + {count}) // {THIN_STEP} + 1" if self.thin else f"spent + {count}"
        return f"m.fuel -= {cost}\nif m.fuel < 0:\n    m.at = at{pc}; m.between_steps()\n"

    def _leave(self, pc: int, count: int, outcome: int | str) -> str:
        return self._pay(pc, count) + f"frame.pc = {pc}\nreturn {outcome}\n"

    def _jump(self, pc: int, count: int, target: int) -> str:
        if target > pc:
            return f"spent += {count}; pc = {target}\ncontinue\n"
        hand_over = "" if self.thin else f"if m.record.is_thin:\n    return {target}\n"
        return self._pay(pc, count) + hand_over + f"spent = 0; pc = {target}\ncontinue\n"
