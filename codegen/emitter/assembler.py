"""Lays instructions out: arguments, inline caches, jumps, and the tables that point into them.

`bytecode` spends microseconds on every instruction and cache entry that it is given. So code
is encoded as it arrives, and handed over in runs that share a source position.
"""

import opcode
from functools import cache
from types import CodeType
from typing import NamedTuple

from bytecode import ConcreteBytecode, ConcreteInstr
from bytecode.concrete import ExceptionTableEntry
from bytecode.instr import InstrLocation, opcode_has_argument


class Label:
    """A place in the code. It may be jumped to before it is placed."""

    __slots__ = ("run",)

    def __init__(self) -> None:
        self.run: _Run | None = None


class _Run:
    """Instructions that are only entered at the top.

    The last may be `pending`: its argument, a label or a free variable's number, has to wait
    for the layout. `start` counts two-byte units, as jumps and the exception table do.
    """

    __slots__ = ("body", "location", "pending", "start", "tail")

    def __init__(self, location: InstrLocation) -> None:
        self.location = location
        self.body = bytearray()
        self.pending: tuple[str, Label | int] | None = None
        self.tail = b""
        self.start = 0


class _Encoded(ConcreteInstr):
    """Finished code, which passes through `bytecode` as one long instruction."""

    __slots__ = ("data",)

    def __init__(self, location: InstrLocation) -> None:
        super().__init__("NOP", location=location)
        self.data = bytearray()

    @property
    def size(self) -> int:
        return len(self.data)

    def assemble(self) -> bytes:
        return bytes(self.data)


class _Protected(NamedTuple):
    start: Label
    end: Label
    handler: Label
    depth: int
    push_lasti: bool


@cache
def _template(name: str) -> tuple[int, bytes]:
    """An instruction's opcode, and the blank inline caches that must follow it."""
    number = opcode.opmap[name]
    sample = ConcreteInstr(name, 0) if opcode_has_argument(number) else ConcreteInstr(name)
    return number, bytes(2 * sample.use_cache_opcodes())


def encode(name: str, arg: int) -> bytes:
    number, caches = _template(name)
    encoded = bytes((number, arg & 0xFF)) + caches
    while arg > 0xFF:
        arg >>= 8
        encoded = bytes((opcode.EXTENDED_ARG, arg & 0xFF)) + encoded
    return encoded


def _start(label: Label) -> int:
    if label.run is None:
        raise ValueError("a label is jumped to but never placed")
    return label.run.start


class Assembler:
    """Takes instructions by name and number, and checks nothing about their meaning."""

    def __init__(self, location: InstrLocation) -> None:
        self._run = _Run(location)
        self._runs = [self._run]
        self._protected: list[_Protected] = []

    def emit(self, name: str, arg: int = 0) -> None:
        self._run.body += encode(name, arg)

    def emit_late(self, name: str, arg: Label | int) -> None:
        """A jump to a label, or an instruction on the free variable with this number."""
        self._run.pending = (name, arg)
        self._split(self._run.location)

    def put_label(self, label: Label) -> None:
        if label.run is not None:
            raise ValueError("a label is placed twice")
        self._split(self._run.location)
        label.run = self._run

    def locate(self, location: InstrLocation) -> None:
        """Give the following instructions this source position."""
        if location is not self._run.location:
            self._split(location)

    def protect(
        self, start: Label, end: Label, handler: Label, depth: int, push_lasti: bool = False
    ) -> None:
        """Add to the exception table. Ranges must come in order and not overlap."""
        self._protected.append(_Protected(start, end, handler, depth, push_lasti))

    def prepend(self, name: str, arg: int) -> None:
        """Put an instruction with no source position before all others."""
        run = _Run(InstrLocation(None, None, None, None))
        run.body += encode(name, arg)
        self._runs.insert(0, run)

    def finish(self, header: ConcreteBytecode, stack_size: int) -> CodeType:
        """Make a code object. `header` gives all of it but the instructions and their tables."""
        self._lay_out(first_free=len({*header.varnames, *header.cellvars}))
        pieces: list[_Encoded] = []
        location = None
        for run in self._runs:
            if run.body or run.tail:
                if run.location is not location:
                    location = run.location
                    pieces.append(_Encoded(location))
                pieces[-1].data += run.body + run.tail
        header[:] = pieces
        header.exception_table = [
            ExceptionTableEntry(_start(start), _start(end) - 1, _start(handler), depth, lasti)
            for start, end, handler, depth, lasti in self._protected
            if _start(start) < _start(end)
        ]
        return header.to_code(stack_size, compute_exception_stack_depths=False)

    def _split(self, location: InstrLocation) -> None:
        if self._run.body or self._run.pending:
            self._run = _Run(location)
            self._runs.append(self._run)
        else:
            self._run.location = location

    def _lay_out(self, first_free: int) -> None:
        jumps = []
        for run, following in zip(self._runs, self._runs[1:], strict=False):
            if run.pending is not None:
                name, arg = run.pending
                if isinstance(arg, Label):
                    jumps.append((run, name, arg, following))
                    run.tail = encode(name, 0)
                else:
                    run.tail = encode(name, first_free + arg)
        # A jump that needs EXTENDED_ARG lengthens others. Sizes only grow, so this ends.
        grown = True
        while grown:
            position = 0
            for run in self._runs:
                run.start = position
                position += (len(run.body) + len(run.tail)) >> 1
            grown = False
            for run, name, target, following in jumps:
                tail = encode(name, abs(_start(target) - following.start))
                grown |= len(tail) != len(run.tail)
                run.tail = tail
