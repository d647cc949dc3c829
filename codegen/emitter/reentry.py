"""Copies a code object so that it can be entered in the middle, and left early.

The copy has the original's slots and one more free variable, whose cell brings a tuple of the
slots' values followed by the stack's. It is laid out as::

    the original's set-up of cells and of the generator
    rebuild the stack and the slots, and empty the extra cell
    RESUME, and jump to the start
    the original's body, with a jump to an exit before each stop
    for each exit, take the stack off
    gather the slots for an exit
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, MethodType
from typing import Any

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


def _as_one_callable(*parts: Any) -> object:
    """What LOAD_SPECIAL has pushed, topmost first: a callable, or an instance and its function."""
    return parts[0] if len(parts) == 1 else MethodType(parts[1], parts[0])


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
        stops: Mapping[int, tuple[bool, ...]],
        stopped: Callable[[int, tuple[object, ...]], object],
        unbound: object,
    ) -> CodeType:
        """At a stop, the copy returns `stopped(offset, slots)`, with `unbound` in empty slots.

        `stops` describes the stack at each, as `stack` does. Its entries follow the slots, with
        `unbound` for a NULL.
        """
        start, gather = Label(), Label()
        first = self._position(offset)
        exits = {self._position(stop): stop for stop in stops}
        tails = {stop: Label() for stop in stops}
        binds_methods = not all(map(all, stops.values()))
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
                self._out.locate(_NOWHERE)
                self._out.emit_late("JUMP_FORWARD", tails[exits[position]])
            if position == first:
                self._out.put_label(start)
            self._out.locate(instruction.location or _NOWHERE)
            if not (binds_methods and self._load_bound(instruction)):
                self._copy(position, instruction)
        self._out.put_label(self._labels[len(self._code.co_code) // 2])
        may_lack = any(instruction.name == "LOAD_FAST_AND_CLEAR" for _, instruction in self._body)
        for stop in exits.values():
            self._out.put_label(tails[stop])
            self._out.locate(self._def_line if may_lack else _NOWHERE)
            self._take_stack(stops[stop], may_lack, unbound)
            self._exit(stopped, stop, gather)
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

    def _load_bound(self, instruction: ConcreteInstr) -> bool:
        """Load a method as a bound one beside a NULL, so that an exit knows where the NULLs are.

        False if the instruction loads no method.
        """
        out, name, arg = self._out, instruction.name, instruction.arg
        if name == "LOAD_METHOD":
            out.emit("LOAD_ATTR", arg)
        elif _PY312 and name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and arg & 1:
            out.emit(name, arg - 1)
        elif name == "LOAD_SPECIAL":
            out.emit(name, arg)
            self._load_const(_as_one_callable)
            out.emit("SWAP", 3)
            out.emit("CALL", 1)
        else:
            return False
        out.emit("PUSH_NULL")
        if not _PY313:
            out.emit("SWAP", 2)
        return True

    def _take_stack(self, stack: tuple[bool, ...], may_lack: bool, unbound: object) -> None:
        """Move the stack into the extra cell, as a tuple.

        With `may_lack`, a value may be a NULL after all: an inlined comprehension keeps there
        what its variables held before.
        """
        out, state = self._out, self._slots
        depth = len(stack)
        while depth and stack[depth - 1] and not may_lack:
            depth -= 1
        out.emit("BUILD_TUPLE", len(stack) - depth)
        out.emit("STORE_DEREF", state)
        for index in reversed(range(depth)):
            if not stack[index]:  # only a call can take a NULL off
                self._load_const(tuple)
                if _PY313:
                    out.emit("SWAP", 2)
                self._call(0)
                out.emit("POP_TOP")
                self._load_const(unbound)
            elif may_lack:
                out.emit("LOAD_FAST_AND_CLEAR", 0)
                out.emit("SWAP", 2)
                out.emit("STORE_FAST", 0)
                self._load_slot(0, index + 1, unbound)
                out.emit("SWAP", 2)
                out.emit("STORE_FAST", 0)
            out.emit("BUILD_TUPLE", 1)
            out.emit("LOAD_DEREF", state)
            out.emit("BINARY_OP", _ADD)
            out.emit("STORE_DEREF", state)

    def _load_slot(self, slot: int, depth: int, unbound: object) -> None:
        """Only an exception can tell that a slot is empty. The stack is `depth` deep."""
        out = self._out
        before, after, empty, done = Label(), Label(), Label(), Label()
        out.protect(before, after, empty, depth)
        out.put_label(before)
        out.emit("LOAD_FAST_CHECK" if _PY312 else "LOAD_FAST", slot)
        out.put_label(after)
        out.emit_late("JUMP_FORWARD", done)
        out.put_label(empty)
        out.emit("POP_TOP")
        self._load_const(unbound)
        out.put_label(done)

    def _call(self, count: int) -> None:
        if not _PY312:
            self._out.emit("PRECALL", count)
        self._out.emit("CALL", count)

    def _exit(self, stopped: object, offset: int, gather: Label) -> None:
        if not _PY313:
            self._out.emit("PUSH_NULL")
        self._load_const(stopped)
        if _PY313:
            self._out.emit("PUSH_NULL")
        self._load_const(offset)
        self._out.emit_late("JUMP_FORWARD", gather)

    def _gather(self, gather: Label, unbound: object) -> None:
        """Finish the call that `_exit` began."""
        out = self._out
        out.put_label(gather)
        out.locate(self._def_line)
        for slot in range(self._slots):
            self._load_slot(slot, 3 + slot, unbound)
        out.emit("BUILD_TUPLE", self._slots)
        out.emit("LOAD_DEREF", self._slots)
        out.emit("DELETE_DEREF", self._slots)
        out.emit("BINARY_OP", _ADD)
        self._call(2)
        out.emit("RETURN_VALUE")
