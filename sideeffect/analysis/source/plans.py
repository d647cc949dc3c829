"""A function's instructions, with its constants as values and its jump targets."""

from functools import cache, lru_cache
from typing import NamedTuple

from sideeffect.analysis.source.live import Live
from sideeffect.analysis.source.values import Place, Plain, Value
from sideeffect.graph import instructions as ins

_JUMPS = (ins.Jump, ins.Branch, ins.ForIter)

Registers = list[Value]


class Plan(NamedTuple):
    """What every walk through a routine starts from."""

    routine: ins.Routine
    registers: Registers
    labels: set[int]


@cache
def _of_type(kind: type) -> Value:
    return (Plain(kind),)


@lru_cache(4096)
def _of_text(text: str) -> Value:
    return (Plain(str, text),)


def make_plan(routine: ins.Routine, live: Live, lost: Place) -> Plan:
    registers: Registers = [()] * routine.size
    for register, value in routine.constants.items():
        if type(value) is str and (value.replace(".", "_").isidentifier() or "{" in value):
            registers[register] = _of_text(value)
        elif type(value) is type or value is all or value is any:
            registers[register] = live.value(value, lost)
        else:
            registers[register] = _of_type(type(value))  # type: ignore[arg-type]
    return Plan(
        routine, registers, {op.target for op in routine.instructions if isinstance(op, _JUMPS)}
    )
