"""Follows the stack depth and the bound locals through code as it is written.

CPython trusts its bytecode, so a mistake here would be a crash. These checks make the usual
ones a ValueError at the line that made them.
"""

from dis import opmap, stack_effect
from functools import lru_cache
from typing import NamedTuple

from bytecode.instr import InstrLocation, opcode_has_argument

from sideeffect.codegen.emitter.assembler import Assembler, Label, encode

_NO_FALL_THROUGH = frozenset(
    {"JUMP_BACKWARD", "JUMP_FORWARD", "RAISE_VARARGS", "RERAISE", "RETURN_VALUE"}
)


@lru_cache(maxsize=4096)
def _prepare(name: str, arg: int) -> tuple[bytes, int]:
    """An instruction's bytes, and what it adds to the stack when it does not jump."""
    number = opmap[name]
    effect = stack_effect(number, arg if opcode_has_argument(number) else None, jump=False)
    return encode(name, arg), effect


class _State(NamedTuple):
    depth: int
    bound: int


class Flow(Assembler):
    """An assembler that counts, and drops code that nothing leads to.

    `bound` has a bit for each local that is bound on every path to here. No local is ever
    unbound again, so a backward jump cannot take a bit away.
    """

    def __init__(self, location: InstrLocation, bound: int) -> None:
        super().__init__(location)
        self.bound = bound
        self.depth = self.deepest = 0
        self.floor = 0
        """The part of the stack that an enclosing `try` counts on."""
        self.reachable = True
        self.last: tuple[str, int, int] | None = None
        """The name, argument and place of the last instruction, unless a label follows it."""
        self._arrivals: dict[Label, _State] = {}

    def emit(self, name: str, arg: int = 0) -> None:
        if self.reachable:
            encoded, effect = _prepare(name, arg)
            self._step(name, effect)
            body = self._run.body
            self.last = (name, arg, len(body))
            body += encoded

    def emit_late(self, name: str, arg: Label | int) -> None:
        if self.reachable:
            if isinstance(arg, Label):
                self.arrive(arg, self.depth + stack_effect(opmap[name], 0, jump=True))
            self._step(name, _prepare(name, 0)[1])
            super().emit_late(name, arg)

    def retract(self, name: str) -> int | None:
        """If the last instruction is a `name`, take it back and give its argument."""
        if self.last is None or self.last[0] != name:
            return None
        _, arg, position = self.last
        del self._run.body[position:]
        self.depth -= _prepare(name, arg)[1]
        self.last = None
        return arg

    def arrive(self, label: Label, depth: int) -> None:
        """Note that control can get from here to `label`, with `depth` values on the stack."""
        known = self._arrivals.get(label)
        if known is None:
            if label.run is not None:
                raise ValueError("a jump leads back to code that was dropped as unreachable")
            self._arrivals[label] = _State(depth, self.bound)
        elif known.depth != depth:
            raise ValueError(f"a label is reached with {known.depth} and {depth} stack values")
        else:
            self._arrivals[label] = _State(depth, known.bound & self.bound)

    def put_label(self, label: Label) -> None:
        if self.reachable:
            self.arrive(label, self.depth)
        super().put_label(label)
        if label in self._arrivals:
            self.depth, self.bound = self._arrivals[label]
            self.deepest = max(self.deepest, self.depth)
            self.reachable = True

    def _split(self, location: InstrLocation) -> None:
        self.last = None
        super()._split(location)

    def _step(self, name: str, effect: int) -> None:
        self.depth = depth = self.depth + effect
        if depth > self.deepest:
            self.deepest = depth
        elif depth < self.floor:
            raise ValueError(f"{name} takes more values than the stack has")
        if name in _NO_FALL_THROUGH:
            self.reachable = False
