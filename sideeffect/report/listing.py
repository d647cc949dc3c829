"""The restore function's instructions, each with the effects that it carries out."""

import dis
from collections import defaultdict
from typing import NamedTuple

from sideeffect.graph.nodes import Op, Trait, Write
from sideeffect.graph.preview import WIDTH, cut, printable
from sideeffect.record.effects import Effect, write_of
from sideeffect.view import CaptureView

_ENDS_OF_WRITES = frozenset(
    f"{verb}_{place}" for verb in ("STORE", "DELETE") for place in ("ATTR", "GLOBAL", "SUBSCR")
) | {"POP_TOP"}
_FRAMING = ("COPY_FREE_VARS", "RESUME", "NOP")


class Instruction(NamedTuple):
    """`write` counts the replayed writes from 0. It is None for what serves them all."""

    name: str
    argument: str
    write: int | None

    def __str__(self) -> str:
        return f"{self.name:<18} {self.argument}".rstrip()


def replayed(view: CaptureView) -> list[Write]:
    skipped = Trait.LOCAL | Trait.DONE
    return [write for write in view.pipeline().graph.writes if not write.traits & skipped]


def disassemble(view: CaptureView) -> list[Instruction]:
    code = list(dis.get_instructions(view.restore()))
    count = len(replayed(view))
    # A long restore is a loop over a table, where no instruction belongs to one write.
    unrolled = not any(each.opname == "FOR_ITER" for each in code)
    instructions, write = [], 0
    for each in code:
        argument = each.argrepr or ("" if each.arg is None else str(each.arg))
        owned = unrolled and write < count and each.opname not in _FRAMING
        instructions.append(
            Instruction(each.opname, cut(printable(argument), WIDTH), write if owned else None)
        )
        write += each.opname in _ENDS_OF_WRITES
    return instructions


def origins(view: CaptureView) -> list[list[int]]:
    """For each replayed write, the positions in `view.effects` of those that it stands for."""
    writes = replayed(view)
    found: list[list[int]] = [[] for _ in writes]
    positions = {write: index for index, write in enumerate(writes)}
    by_target: dict[tuple[int, str], list[int]] = defaultdict(list)
    by_place: dict[int, list[int]] = defaultdict(list)
    original = set(view.writes)
    for index, write in enumerate(writes):
        is_call = write.op in (Op.MUTATE, Op.OUTPUT)
        if not (is_call and write in original):  # which could only stand for itself
            by_target[write.place, Effect(write, view.paths).target].append(index)
        if write not in original and (is_call or type(write.owner.value) is list):
            by_place[write.place].append(index)
    for number, effect in enumerate(view.effects):
        write = write_of(effect)
        if write in positions:
            found[positions[write]].append(number)
            continue
        for index in by_target.get((write.place, effect.target)) or by_place[write.place]:
            found[index].append(number)
    return found
