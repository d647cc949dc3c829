"""The state of one lowering: an abstract stack, and the instructions made so far.

An entry of the abstract stack is None (CPython's NULL), `LASTI`, or the register that holds the
value: the slot's own temporary or, *forwarded*, a local, a constant or a lower slot's temporary.
Nothing is forwarded along a jump, nor below the depth of the handler in force.
"""

from heapq import heappop, heappush
from opcode import opname
from types import CodeType
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.location import Location
from sideeffect.graph.lowering import decode
from sideeffect.graph.lowering.decode import EXTENDED_ARG, SIZES, Region
from sideeffect.graph.lowering.table import LOWERERS, MINOR

LASTI = -1
"""Stands for the offset that CPython pushes for some handlers. No register holds it."""

_ENDED = -1
_VARARGS, _VARKEYWORDS = 4, 8
new_record: Any = tuple.__new__  # a third of the cost of calling a NamedTuple class

Stack = tuple[int | None, ...]
Position = tuple[int | None, int | None, int | None, int | None]
"""An item of `co_positions()`: line, end line, column and end column."""


class BoundTooEarly(Exception):
    """A block was lowered as if a local were bound, and then a path without it was found."""


class _Block:
    """The state in which a jump target or a handler is entered."""

    __slots__ = ("bound", "caught", "handling", "index", "stack")

    def __init__(self, stack: Stack, bound: int, handling: int, caught: bool) -> None:
        self.stack = stack
        self.bound = bound
        self.handling = handling
        self.caught = caught
        self.index = -1


class Builder:
    """Walks the reachable blocks of a code object. The opcodes' functions call back into it."""

    # Past 30 attributes, an instance without slots is much slower to use.
    __slots__ = (
        "_blocks",
        "_depth_left",
        "_file",
        "_function",
        "_guarded",
        "_jumps",
        "_lasting",
        "_left",
        "_line",
        "_live",
        "_out",
        "_pinned",
        "_point",
        "_positions",
        "_reached",
        "_registers",
        "_resumable",
        "_waiting",
        "base",
        "bound",
        "caught",
        "code",
        "constants",
        "following",
        "handling",
        "joined",
        "keywords",
        "labels",
        "names",
        "offset",
        "producer",
        "raw",
        "regions",
        "scratch",
        "stack",
        "start",
        "started",
    )

    def __init__(self, code: CodeType, trust_bound: bool) -> None:
        self.code = code
        self.raw = raw = code.co_code
        self.names = decode.slot_names(code)
        self.labels = decode.find_labels(raw)
        self.regions = decode.find_regions(code, raw)
        self.base = len(self.names)
        """The temporary of stack slot 0."""
        self.scratch = self.base + code.co_stacksize + 1
        """A temporary that never outlives one CPython instruction."""
        self.constants: dict[int, Any] = {}
        self.stack: list[Any] = []

        self.offset = 0
        self.start = 0
        """Where the current instruction's indivisible group begins."""
        self.following = 0
        """The offset to lower next."""
        self.joined = False
        """The next CPython instruction belongs to this one's group."""
        self.started = False
        """The prefix, which ends with the first RESUME, is behind us."""
        self.handling = 0
        """How many saved exception states are on the stack."""
        self.caught = False
        """A handler was entered, and has not yet made its exception the handled one."""
        self.bound = 0
        """A bit for each local that is surely bound. Only 3.11 leaves that to us."""
        self.keywords: tuple[str, ...] = ()
        self.producer: Any = None
        """The last instruction, while its result may still be sent to a local instead."""

        # The earliest state that differs from the present one in nothing that was emitted.
        self._point: tuple[int, Stack] | None = None
        self._resumable = False
        self._pinned = -1

        self._lasting = ~decode.deleted_locals(raw) if trust_bound and MINOR == 11 else 0
        self._file, self._function = code.co_filename, code.co_qualname
        self._line = code.co_firstlineno
        self._positions = self._read_positions()
        self._out: list[ins.Instruction] = []
        self._registers: dict[int, int] = {}
        self._depth_left: int | None = None
        self._left: tuple[int, ...] | None = None
        self._live: dict[Stack, tuple[int, ...]] = {}
        self._blocks: dict[int, _Block] = {}
        self._waiting: list[int] = []
        self._jumps: list[ins.Jump | ins.Branch | ins.ForIter] = []
        self._guarded: dict[Region, list[ins.Instruction]] = {}
        self._reached: Region | None = None
        """The region whose handler has already been reached from the current block."""

    def _read_positions(self) -> list[Position]:
        """A position for each code unit, though `code.replace` can leave the line table short."""
        positions = list(self.code.co_positions())
        positions += [(None, None, None, None)] * (len(self.regions) - len(positions))
        return positions

    # The walk

    def run(self) -> ins.Routine:
        code = self.code
        count = code.co_argcount + code.co_kwonlyargcount
        count += bool(code.co_flags & _VARARGS) + bool(code.co_flags & _VARKEYWORDS)
        self.bound = (1 << count) - 1
        self._walk(0)
        while self._waiting:
            offset = heappop(self._waiting)
            if self._blocks[offset].index < 0:
                self._enter(offset)
                self._walk(offset)
        for jump in self._jumps:
            jump.target = self._blocks[jump.target].index
        for region, guarded in self._guarded.items():
            caught = self.base + region.depth + region.lasti
            handler = ins.Handler(self._blocks[region.target].index, caught)
            for op in guarded:
                op.handler = handler
        size = self.scratch + 1 + len(self.constants)
        return ins.Routine(code, tuple(self._out), self.names, self.constants, size)

    def _walk(self, offset: int) -> None:
        """Lower from `offset` until control no longer falls through."""
        raw, regions, labels, stack = self.raw, self.regions, self.labels, self.stack
        while True:
            if self.joined:
                self.joined = False
            else:
                self.start = offset
                if self._point is None:
                    self._mark()
                region = regions[offset >> 1]
                if region is not None and region.depth:
                    self.offset = offset
                    self.spill(min(region.depth, len(stack)))
            op, arg = raw[offset], raw[offset + 1]
            while op == EXTENDED_ARG:
                offset += 2
                op, arg = raw[offset], arg << 8 | raw[offset + 1]
            self.offset = offset
            self.following = offset + SIZES[op]
            lowerer = LOWERERS[op]
            if lowerer is None:
                self.refuse(opname[op])
            else:
                lowerer(self, arg)
            offset = self.following
            if offset == _ENDED or (offset in labels and not self._fall_into(offset)):
                return

    def _fall_into(self, offset: int) -> bool:
        """Reach a jump target from above. False if it was lowered before."""
        self.start = offset
        if self._point is None:
            self._mark()
        self.spill(len(self.stack))
        if self._reach(offset, tuple(self.stack), self.caught).index >= 0:
            self.jump(ins.Jump(offset))
            return False
        self._enter(offset)
        return True

    def _enter(self, offset: int) -> None:
        block = self._blocks[offset]
        block.index = len(self._out)
        self.stack[:] = block.stack
        self.bound, self.handling, self.caught = block.bound, block.handling, block.caught
        self.producer = self._point = self._reached = self._depth_left = None
        self._pinned = offset

    def _reach(self, offset: int, stack: Stack, caught: bool) -> _Block:
        bound = self.bound & self._lasting
        block = self._blocks.get(offset)
        if block is None:
            block = self._blocks[offset] = _Block(stack, bound, self.handling, caught)
            heappush(self._waiting, offset)
        elif block.stack != stack:
            raise ValueError(
                f"malformed bytecode in {self._function} ({self._file}): "
                f"two paths reach offset {offset} with different stacks"
            )
        elif block.bound & ~bound:
            if block.index >= 0:
                raise BoundTooEarly
            block.bound &= bound
        return block

    def peek(self) -> int:
        """The next opcode, if nothing but this instruction leads to it and they share a handler."""
        offset = self.following
        if offset in self.labels or self.regions[offset >> 1] != self.regions[self.offset >> 1]:
            return -1
        while self.raw[offset] == EXTENDED_ARG:
            offset += 2
        return self.raw[offset]

    def skip(self) -> int:
        """Consume the next instruction, whose argument fits a byte, and return that."""
        offset = self.following
        self.following += SIZES[self.raw[offset]]
        return self.raw[offset + 1]

    def target(self, arg: int) -> int:
        """The offset that the current instruction jumps to."""
        return decode.jump_target(self.raw[self.offset], self.offset, arg)

    # Resume points

    def _mark(self) -> None:
        stack = tuple(self.stack)
        self._point = (self.start, stack)
        self._resumable = self.started and not (self.handling or self.caught or LASTI in stack)

    def settle(self) -> None:
        """After a no-op or a pop, move the point on if that makes its stack no deeper."""
        if self._point is not None:
            offset, stack = self._point
            if not self._resumable or (offset != self._pinned and len(self.stack) <= len(stack)):
                self._point = self._depth_left = None
            elif self._depth_left is None or len(self.stack) < self._depth_left:
                self._depth_left = len(self.stack)

    def here(self, offset: int) -> ins.ResumePoint | None:
        """The present stack as a point to resume at `offset`."""
        if self.handling or self.caught or LASTI in self.stack:
            return None
        return ins.ResumePoint(offset, tuple(self.stack))

    def absorbed(self) -> None:
        """The current instruction was folded into the last one, so the state before it is gone."""
        self._point = self._depth_left = None

    # Emitting

    def quiet(self, op: ins.Instruction) -> None:
        """Add an instruction that cannot raise."""
        offset = op.offset = self.offset
        line, end_line, column, end_column = self._positions[offset >> 1]
        if line:
            self._line = line
            op.location = new_record(
                Location, (self._file, line, column, end_line, end_column, self._function)
            )
        else:
            op.location = Location(self._file, self._line, function=self._function)
        op.handler = None
        op.popped = ()
        point = self._point
        if point is None:
            op.resume = None
            op.live = self._live_after(self._out[-1]) if self._left is None else self._left
        else:
            op.resume = new_record(ins.ResumePoint, point) if self._resumable else None
            stack = point[1]
            live = self._live.get(stack)
            if live is None:
                live = self._live[stack] = self._own(stack)
            op.live = live
            if self._depth_left is not None:
                op.popped = tuple([slot for slot in live if slot >= self.base + self._depth_left])
        self._point = self.producer = self._left = self._depth_left = None
        self._out.append(op)

    def _own(self, stack: Stack) -> tuple[int, ...]:
        if not stack:
            return ()
        return tuple([slot for slot, entry in enumerate(stack, self.base) if slot == entry])

    def halfway(self) -> None:
        """Between the parts of a fused opcode: only what is on the stack now holds a value."""
        self._left = self._own(tuple(self.stack))

    def _live_after(self, op: ins.Instruction) -> tuple[int, ...]:
        written = op.dsts if type(op) is ins.Unpack else (getattr(op, "dst", -1),)
        return (*op.live, *[dst for dst in written if dst >= self.base and dst not in op.live])

    def emit(self, op: ins.Instruction) -> None:
        """Add an instruction that may raise."""
        self.quiet(op)
        region = self.regions[self.offset >> 1]
        if region is not None:
            self._guard(op, region)

    def _guard(self, op: ins.Instruction, region: Region) -> None:
        self._guarded.setdefault(region, []).append(op)
        if region is not self._reached:  # Within a block, locals only become more bound.
            self._reached = region
            below = self.stack[: region.depth]
            # An operand that was just popped still counts, if the handler's depth covers it.
            below += range(self.base + len(below), self.base + region.depth)
            if region.lasti:
                below.append(LASTI)
            self._reach(region.target, (*below, self.base + len(below)), caught=True)

    def produce(self, op: ins.Instruction) -> None:
        """Add an instruction whose `dst` is `top()`, and push that."""
        self.emit(op)
        self.stack.append(self.base + len(self.stack))
        self.producer = op

    def jump(self, op: ins.Jump | ins.Branch | ins.ForIter, depth: int | None = None) -> None:
        """Add a jump to the offset `op.target`, which gets the stack, or `depth` entries of it."""
        if type(op) is ins.Jump:
            self.quiet(op)
        else:
            self.emit(op)
        self._jumps.append(op)
        self._reach(op.target, tuple(self.stack[:depth]), self.caught)

    def end(self) -> None:
        """Control does not fall through the current instruction."""
        self.following = _ENDED

    def refuse(self, name: str) -> None:
        self.quiet(ins.Refuse(name))
        self.end()

    # The stack

    def top(self) -> int:
        """The temporary of the first free slot."""
        return self.base + len(self.stack)

    def take(self, count: int) -> tuple[Any, ...]:
        """Pop `count` entries, and return them lowest first."""
        if not count:
            return ()
        taken = tuple(self.stack[-count:])
        del self.stack[-count:]
        return taken

    def constant(self, value: object) -> int:
        """The register of this very object."""
        register = self._registers.get(id(value))
        if register is None:
            register = self._registers[id(value)] = self.scratch + 1 + len(self.constants)
            self.constants[register] = value
        return register

    def spill(self, depth: int) -> None:
        """Stop forwarding the lowest `depth` entries."""
        stack, base = self.stack, self.base
        for index in range(depth):
            if stack[index] != base + index:
                self.spill_entry(index)

    def spill_local(self, local: int, depth: int) -> None:
        """Stop forwarding, in the lowest `depth` entries, a local that is about to change."""
        if local in self.stack:
            for index in range(depth):
                if self.stack[index] == local:
                    self.spill_entry(index)

    def spill_entry(self, index: int) -> None:
        """Copy a forwarded entry to its own temporary.

        CPython sees no difference, so the current instruction stays a resume point. For that
        reason an opcode's function spills before it touches the stack.
        """
        entry = self.stack[index]
        if entry is not None and entry != LASTI:
            marked = self._point is not None
            self.quiet(ins.Move(self.base + index, entry))
            self.stack[index] = self.base + index
            if marked:
                self._mark()
