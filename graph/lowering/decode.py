"""Reading a code object's bytes: instruction sizes, jump targets and the exception table."""

import opcode
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from sideeffect.graph.lowering.table import MINOR, opcodes

EXTENDED_ARG = opcode.EXTENDED_ARG


def _sizes() -> list[int]:
    caches = vars(opcode)["_inline_cache_entries"]
    if isinstance(caches, dict):
        caches = [caches.get(name, 0) for name in opcode.opname]
    return [2 + 2 * count for count in caches[:256]]


SIZES = _sizes()
"""Bytes that each opcode takes, its inline caches included."""

_FOR_ITER = opcode.opmap["FOR_ITER"]
_LOOP_EPILOGUE = {11: 0, 12: 2}.get(MINOR, 4)  # END_FOR, and the pop of the iterator
_BACKWARD = frozenset(op for op in opcode.hasjrel if "BACKWARD" in opcode.opname[op])
_JUMPS = frozenset(opcode.hasjrel) - opcodes("SEND", "END_ASYNC_FOR")
_JUMP = re.compile(b"[%s]" % re.escape(bytes([op for op in _JUMPS if op < 256])))
_INSIDE_SEND_LOOP = opcodes("SEND", "END_SEND")
_DELETE_FAST = opcode.opmap["DELETE_FAST"]
_CALL_INTRINSIC_1 = opcodes("CALL_INTRINSIC_1")
_STOPITERATION_ERROR = 3


class Region(NamedTuple):
    """What an entry of the exception table says of the instructions that it covers."""

    target: int
    depth: int
    lasti: bool


def argument(raw: bytes, offset: int) -> int:
    """The whole argument of the instruction at `offset`, which is past its EXTENDED_ARGs."""
    arg, shift = raw[offset + 1], 8
    while offset and raw[offset - 2] == EXTENDED_ARG:
        offset -= 2
        arg |= raw[offset + 1] << shift
        shift += 8
    return arg


def jump_target(op: int, offset: int, arg: int) -> int:
    """Where a jump leads. For FOR_ITER, that is past the instructions which tidy the stack."""
    after = offset + SIZES[op]
    if op in _BACKWARD:
        return after - 2 * arg
    return after + 2 * arg + (_LOOP_EPILOGUE if op == _FOR_ITER else 0)


def find_labels(raw: bytes) -> set[int]:
    """The offsets that jumps lead to, but for those inside the loop of an `await`."""
    labels = set()
    for found in _JUMP.finditer(raw[::2]):
        offset = 2 * found.start()
        arg = argument(raw, offset) if raw[offset - 2] == EXTENDED_ARG else raw[offset + 1]
        target = jump_target(raw[offset], offset, arg)
        if raw[target] not in _INSIDE_SEND_LOOP:
            labels.add(target)
    return labels


def has_opcode(code: CodeType, opname: str) -> bool:
    """A quick way to tell that a code object is not worth lowering."""
    return opcode.opmap[opname] in code.co_code[::2]


def deleted_locals(raw: bytes) -> int:
    """A bit for each local that the code deletes somewhere."""
    ops, mask = raw[::2], 0
    unit = ops.find(_DELETE_FAST)
    while unit >= 0:
        mask |= 1 << argument(raw, 2 * unit)
        unit = ops.find(_DELETE_FAST, unit + 1)
    return mask


def _varints(table: bytes) -> Iterator[int]:
    value = 0
    for byte in table:
        value = value << 6 | byte & 63
        if not byte & 64:
            yield value
            value = 0


def find_regions(code: CodeType, raw: bytes) -> list[Region | None]:
    """Each code unit's region, leaving out the one that wraps a whole generator."""
    regions: list[Region | None] = [None] * (len(raw) // 2)
    if not code.co_exceptiontable:
        return regions
    numbers = _varints(code.co_exceptiontable)
    for start, length, unit, packed in zip(numbers, numbers, numbers, numbers, strict=True):
        target = 2 * unit
        if raw[target] not in _CALL_INTRINSIC_1 or raw[target + 1] != _STOPITERATION_ERROR:
            regions[start : start + length] = [
                Region(target, packed >> 1, packed & 1 == 1)
            ] * length
    return regions


def slot_names(code: CodeType) -> tuple[str, ...]:
    """The names of a frame's slots: locals, then the other cells, then free variables."""
    local, cells = code.co_varnames, code.co_cellvars
    others = tuple([name for name in cells if name not in local]) if cells else ()
    return local + others + code.co_freevars
