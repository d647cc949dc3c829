"""A cheaper lowering, for code that will be read but never run."""

from bisect import bisect_right
from inspect import CO_ASYNC_GENERATOR
from itertools import groupby
from operator import itemgetter
from types import CodeType
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.location import Location
from sideeffect.graph.lowering.builder import Builder, Position, Stack, new_record
from sideeffect.graph.lowering.decode import SIZES
from sideeffect.graph.lowering.table import LOWERERS, MINOR

_LINE = itemgetter(2)
_ANY_POINT = (0, ())


class Sketcher(Builder):
    """Keeps no resume points, and has the instructions of one line share a location."""

    __slots__ = ("_entered", "_first", "_last", "_lines", "_location", "_starts")

    def __init__(self, code: CodeType, trust_bound: bool) -> None:
        super().__init__(code, trust_bound)
        runs = list(code.co_lines()) or [(0, 0, None)]
        if MINOR == 11:  # It has a run for each instruction.
            runs = [next(run) for _, run in groupby(runs, _LINE)]
        self._starts, _, self._lines = zip(*runs, (len(self.raw), 0, None), strict=True)
        self._location: Location = new_record(
            Location, (self._file, self._line, None, None, None, self._function)
        )
        self._first = self._last = 0
        """The offsets that `_location` is known to cover."""
        self._entered: dict[int, Stack] = {}

    def _read_positions(self) -> list[Position]:
        return []

    def run(self) -> ins.Routine:
        routine = super().run()
        for index, stack in self._entered.items():
            self._out[index].live = self._own(stack)
        return routine

    def _walk(self, offset: int) -> None:
        """The short way, up to anything unusual: a handler, an async yield, a long argument."""
        if self.code.co_exceptiontable or self.code.co_flags & CO_ASYNC_GENERATOR:
            return super()._walk(offset)
        raw, labels = self.raw, self.labels
        while True:
            op = raw[offset]
            self.start = self.offset = offset
            self.following = offset + SIZES[op]
            if (lowerer := LOWERERS[op]) is None:
                return super()._walk(offset)
            lowerer(self, raw[offset + 1])
            offset = self.following
            if offset < 0 or (offset in labels and not self._fall_into(offset)):
                return None

    def _enter(self, offset: int) -> None:
        super()._enter(offset)
        self._entered[len(self._out)] = self._blocks[offset].stack

    def _mark(self) -> None:
        self._point = _ANY_POINT

    def settle(self) -> None:
        pass

    def absorbed(self) -> None:
        pass

    def quiet(self, op: ins.Instruction) -> None:
        op.location = self._location if self._first <= self.offset < self._last else self._locate()
        op.handler = self.producer = None
        self._out.append(op)

    def produce(self, op: Any) -> None:
        """Add an instruction and push its result. This is the commonest step, so it is inlined."""
        offset = self.offset
        op.location = self._location if self._first <= offset < self._last else self._locate()
        op.handler = None
        self._out.append(op)
        if (region := self.regions[offset >> 1]) is not None:
            self._guard(op, region)
        self.stack.append(op.dst)
        self.producer = op

    def _locate(self) -> Location:
        after = bisect_right(self._starts, self.offset)
        self._first, self._last = self._starts[after - 1], self._starts[after]
        line = self._lines[after - 1]
        if line and line != self._line:
            self._line = line
            self._location = new_record(
                Location, (self._file, line, None, None, None, self._function)
            )
        return self._location
