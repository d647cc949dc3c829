"""Copies a code object so that it can be entered in the middle, and left early.

The copy has the original's slots and one more free variable, whose cell brings a tuple of the
slots' values followed by the stack's. It is laid out as::

    the original's set-up of cells and of the generator
    rebuild the stack and the slots, and empty the extra cell
    RESUME, and jump to the start
    the original's body, with an exit before each stop
    gather the slots for an exit
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import CodeType

from bytecode import CompilerFlags, ConcreteBytecode, ConcreteInstr
from bytecode.instr import InstrLocation

from sideeffect.codegen.emitter.assembler import Assembler, Label
from sideeffect.codegen.emitter.operators import subscript

_PY312 = sys.version_info >= (3, 12)
_PY313 = sys.version_info >= (3, 13)

_NOWHERE = InstrLocation(None, None, None, None)
_STATE = ".state"
_ADD = 0
"""The argument of BINARY_OP for `+`."""
_SPARE_STACK = 4
"""What the added code needs beyond one place for each slot and each stack entry."""


def slot_count(code: CodeType) -> int:
    """A variable that is both a local and a cell has one slot."""
    return len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)


class Reentry:
    """Writes one copy. Its function takes a dummy argument if the original has positionals."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._header = ConcreteBytecode.from_code(code)
        decoded = list(self._decode())
        split = 1 + [instruction.name for _, instruction in decoded].index("RESUME")
        self._set_up, self._body = decoded[:split], decoded[split:]
        self._slots = slot_count(code)
        self._out = Assembler(_NOWHERE)
        self._labels: defaultdict[int, Label] = defaultdict(Label)
        self._def_line = InstrLocation(code.co_firstlineno, code.co_firstlineno, None, None)

    def assemble(
        self,
        offset: int,
        bound: tuple[bool, ...],
        stack: tuple[bool, ...],
        stops: Mapping[int, int],
        stopped: Callable[[int, tuple[object, ...]], object],
        unbound: object,
    ) -> CodeType:
        """At a stop, the copy returns `stopped(offset, slots)`, with `unbound` in empty slots.

        `stops` gives the depth of the stack at each. Its values follow those of the slots.
        """
        start, gather = Label(), Label()
        first = self._position(offset)
        exits = {self._position(stop): stop for stop in stops}
        self._enter(bound, stack, start)
        for entry in self._header.exception_table:
            self._out.protect(
                self._labels[entry.start_offset],
                self._labels[entry.stop_offset + 1],
                self._labels[entry.target],
                entry.stack_depth,
                entry.push_lasti,
            )
        for position, _ in self._set_up:
            self._out.put_label(self._labels[position])
        for position, instruction in self._body:
            self._out.put_label(self._labels[position])
            if position in exits:
                self._exit(stopped, exits[position], stops[exits[position]], gather)
            if position == first:
                self._out.put_label(start)
            self._out.locate(instruction.location or _NOWHERE)
            self._copy(position, instruction)
        self._out.put_label(self._labels[len(self._code.co_code) // 2])
        if exits:
            self._gather(gather, unbound)

        header = self._header
        header.freevars.append(_STATE)
        header.argcount = min(1, header.argcount)  # super() looks for its instance there
        header.posonlyargcount = header.kwonlyargcount = 0
        header.flags &= ~(CompilerFlags.VARARGS | CompilerFlags.VARKEYWORDS)
        depth = self._code.co_stacksize + self._slots + 2 * len(stack) + _SPARE_STACK
        return self._out.finish(header, depth)

    def _decode(self) -> Iterator[tuple[int, ConcreteInstr]]:
        """Each instruction, with the two-byte unit at which its prefixes start."""
        position = 0
        for instruction in self._header:
            if isinstance(instruction, ConcreteInstr) and instruction.name != "CACHE":
                yield position, instruction
                position += instruction.size // 2 + instruction.use_cache_opcodes()

    def _position(self, offset: int) -> int:
        """An offset may name an instruction, or the EXTENDED_ARG before it."""
        for position, instruction in self._body:
            if offset - 2 * position in (0, instruction.size - 2):
                return position
        raise ValueError(f"the body of {self._code.co_qualname} has nothing at offset {offset}")

    def _load_const(self, value: object) -> None:
        self._out.emit("LOAD_CONST", len(self._header.consts))
        self._header.consts.append(value)

    def _enter(self, bound: tuple[bool, ...], stack: tuple[bool, ...], start: Label) -> None:
        out, state = self._out, self._slots
        first_free = self._slots - len(self._code.co_freevars)
        filled = {0} if self._code.co_argcount else set()
        out.emit("COPY_FREE_VARS", len(self._code.co_freevars) + 1)
        for _, instruction in self._set_up:
            if instruction.name == "MAKE_CELL":
                # These cells are replaced below. But up to 3.12, locals() and super() look
                # inside a cell only if the code before the current instruction makes it.
                out.emit("MAKE_CELL", instruction.arg)
                filled.add(instruction.arg)
            elif instruction.name == "RETURN_GENERATOR":
                out.locate(self._def_line)
                out.emit("RETURN_GENERATOR")
                out.emit("POP_TOP")

        count = first_free
        for is_value in stack:
            if is_value:
                out.emit("LOAD_DEREF", state)
                self._load_const(count)
                out.emit(*subscript())
                count += 1
            else:
                out.emit("PUSH_NULL")
        out.emit("LOAD_DEREF", state)
        out.emit("DELETE_DEREF", state)
        out.emit("UNPACK_SEQUENCE", count)
        for slot in range(count):
            if slot < first_free and bound[slot]:
                out.emit("STORE_FAST", slot)
            else:
                out.emit("POP_TOP")
                if slot in filled:
                    out.emit("DELETE_FAST", slot)
        out.locate(self._def_line)
        out.emit("RESUME")
        out.emit_late("JUMP_FORWARD", start)

    def _copy(self, position: int, instruction: ConcreteInstr) -> None:
        target = instruction.get_jump_target(position)
        if target is not None:
            self._out.emit_late(instruction.name, self._labels[target])
        else:
            self._out.emit(instruction.name, instruction.arg if instruction.require_arg() else 0)

    def _exit(self, stopped: object, offset: int, depth: int, gather: Label) -> None:
        self._out.locate(_NOWHERE)
        self._out.emit("BUILD_TUPLE", depth)
        self._out.emit("STORE_DEREF", self._slots)
        if not _PY313:
            self._out.emit("PUSH_NULL")
        self._load_const(stopped)
        if _PY313:
            self._out.emit("PUSH_NULL")
        self._load_const(offset)
        self._out.emit_late("JUMP_FORWARD", gather)

    def _gather(self, gather: Label, unbound: object) -> None:
        """Finish the call that `_exit` began. Only an exception can tell that a slot is empty."""
        out = self._out
        out.put_label(gather)
        out.locate(self._def_line)
        for slot in range(self._slots):
            before, after, empty, done = Label(), Label(), Label(), Label()
            out.protect(before, after, empty, depth=3 + slot)
            out.put_label(before)
            out.emit("LOAD_FAST_CHECK" if _PY312 else "LOAD_FAST", slot)
            out.put_label(after)
            out.emit_late("JUMP_FORWARD", done)
            out.put_label(empty)
            out.emit("POP_TOP")
            self._load_const(unbound)
            out.put_label(done)
        out.emit("BUILD_TUPLE", self._slots)
        out.emit("LOAD_DEREF", self._slots)
        out.emit("DELETE_DEREF", self._slots)
        out.emit("BINARY_OP", _ADD)
        if not _PY312:
            out.emit("PRECALL", 2)
        out.emit("CALL", 2)
        out.emit("RETURN_VALUE")
