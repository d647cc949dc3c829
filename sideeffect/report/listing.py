"""The restore function's instructions, each with the effects that it carries out."""

import dis
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from sideeffect.graph.nodes import Op, Site, Trait, Write
from sideeffect.graph.preview import WIDTH, cut, printable
from sideeffect.record.effects import Effect, is_effect, write_of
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
        if write.op is Op.OUTPUT:
            continue
        is_call = write.op is Op.MUTATE
        if not (is_call and write in original):  # which could only stand for itself
            by_target[write.place, Effect(write, view.paths).target].append(index)
        if write not in original and (is_call or type(write.owner.value) is list):
            by_place[write.place].append(index)
    outputs = dict(_outputs(view, writes))
    for number, effect in enumerate(view.effects):
        write = write_of(effect)
        if not write.place:  # output, or an import, which no instruction carries out
            for index in outputs.get(write, ()):
                found[index].append(number)
            continue
        if write in positions:
            found[positions[write]].append(number)
            continue
        for index in by_target.get((write.place, effect.target)) or by_place[write.place]:
            found[index].append(number)
    return found


def _outputs(view: CaptureView, writes: list[Write]) -> Iterator[tuple[Write, list[int]]]:
    """Each effect that is output, with the positions in `writes` that carry it out.

    A pass may copy an output, but keeps its place in the source and its turn. A log record is
    carried out by the quiet writes that its handlers made just before it was listed.
    """
    turns: dict[object, deque[int]] = defaultdict(deque)
    for index, write in enumerate(writes):
        if write.op is Op.OUTPUT:
            turns[write.location, id(write.site)].append(index)
    quiet: list[int] = []
    for write in view.writes:
        if write.op is not Op.OUTPUT:
            continue
        waiting = turns[write.location, id(write.site)]
        own = [waiting.popleft()] if waiting and not write.traits & Trait.DONE else []
        if is_effect(write):
            yield write, own or [at for at in quiet if _is_within(writes[at].site, write.site)]
            quiet = []
        else:
            quiet += own


def _is_within(site: Site, outer: Site) -> bool:
    while site is not None and site is not outer:
        site = site[1]
    return site is outer
