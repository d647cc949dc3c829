"""Frames, and the loop that runs one."""

from collections.abc import Callable
from copy import copy
from functools import cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeVar

from sideeffect.graph.instructions import Binary, Instruction, Move
from sideeffect.graph.location import Location
from sideeffect.graph.lowering import lower
from sideeffect.graph.nodes import NONE, Node, Site, const
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

Handler = Callable[["Machine", "Frame", Any], int | None]
"""Carries out one instruction. Returns None to go on, where to jump, or one of the next two."""
RETURNED = -1
SUSPENDED = -2

H = TypeVar("H", bound=Handler)
HANDLERS: dict[type[Instruction], Handler] = {}
FAST_PATHS: dict[type[Instruction], Handler] = {}
"""Faster handlers for a run that needs no guards. Each falls back on the one in HANDLERS."""

STAND_INS: set[str] = set()
"""Our files whose functions are traced in place of C code. Their frames show nowhere."""

FAST, OBSERVED = 1, 2
_MODES = (FAST | OBSERVED) + 1
_CALL_COST = 6
_MOST_PROGRAMS = 4096


def handles(
    kind: type[Instruction], table: dict[type[Instruction], Handler] = HANDLERS
) -> Callable[[H], H]:
    def register(handler: H) -> H:
        table[kind] = handler
        return handler

    return register


Step = tuple[Handler, Instruction, Location, int, Any]
"""An instruction ready to run: its handler, itself, its location, its index, and the next step.

The last step has None after it, which the loop never reaches and so does not test for.
"""


class Program:
    """A code object, lowered once, with a handler bound to each instruction."""

    __slots__ = (
        "code",
        "first_free",
        "hidden",
        "is_ordinary",
        "location",
        "past_arguments",
        "registers",
        "routine",
        "simple",
        "variants",
    )

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.routine = routine = lower(code)
        self.location = Location(code.co_filename, code.co_firstlineno, function=code.co_qualname)
        self.hidden = code.co_filename in STAND_INS
        self.is_ordinary: bool | None = None
        """Whether the fast paths may enter it, once they have asked."""
        self.first_free = len(routine.names) - len(code.co_freevars)
        plain = not (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS) or code.co_kwonlyargcount)
        self.simple = code.co_argcount if plain else -1
        """How many positional arguments fill the parameters with nothing more to do."""
        self.registers: list[Any] = [None] * routine.size
        for register, value in routine.constants.items():
            self.registers[register] = const(value)
        self.past_arguments = self.registers[code.co_argcount :]
        self.variants: list[list[Step] | None] = [None] * _MODES
        """The steps for each mode: any combination of FAST and OBSERVED."""

    def steps(self, mode: int) -> list[Step]:
        table = _table(mode, self.hidden)
        steps: list[Step] = []
        step: Any = None
        for pc, op in reversed(list(enumerate(self.routine.instructions))):
            if mode == FAST and type(op) is Binary and self._only_moved(op.dst, step):
                op = copy(op)
                op.dst, step = step[1].dst, step[4]
            steps.append(step := (table[type(op)], op, op.location, pc, step))
        steps.reverse()
        self.variants[mode] = steps
        return steps

    def _only_moved(self, register: int, step: Step) -> bool:
        """Whether a step moves this temporary, which is then dead. `a.b += c` has such a move."""
        _, op, _, _, after = step
        if type(op) is not Move or op.src != register or register < len(self.routine.names):
            return False
        return register in op.live and register not in after[1].live


Entrance = tuple[Program, list[Any], Node, dict[str, object]]
"""A function's program, its registers past the arguments, its globals and its builtins."""


@cache
def _table(mode: int, hidden: bool) -> dict[type[Instruction], Handler]:
    table = {**HANDLERS, **FAST_PATHS} if mode & FAST else HANDLERS
    if mode & OBSERVED:
        table = {kind: _observed(handler) for kind, handler in table.items()}
    return {kind: _hidden(handler) for kind, handler in table.items()} if hidden else table


def _observed(handler: Handler) -> Handler:
    def step(m: "Machine", frame: "Frame", op: Instruction) -> int | None:
        frame.op = op
        m.before_step(frame, op)
        return handler(m, frame, op)

    return step


def _hidden(handler: Handler) -> Handler:
    def step(m: "Machine", frame: "Frame", op: Instruction) -> int | None:
        if frame.site is not None:
            m.at = frame.site[0]
        return handler(m, frame, op)

    return step


_programs: dict[int, Program] = {}


def program_of(code: CodeType) -> Program:
    program = _programs.get(id(code))
    if program is None:
        if len(_programs) >= _MOST_PROGRAMS:
            _programs.clear()
        program = _programs[id(code)] = Program(code)
    return program


class Frame:
    """One activation. A register holds a node, or None while it is unbound."""

    __slots__ = (
        "builtins",
        "delegate",
        "globals",
        "namespace",
        "op",
        "parent",
        "pc",
        "program",
        "registers",
        "result",
        "site",
    )

    def __init__(
        self, program: Program, registers: list[Any], space: Node, builtins: dict[str, object]
    ) -> None:
        self.program = program
        self.registers = registers
        self.globals = space
        self.builtins = builtins
        self.namespace: Node | None = None
        """The variables of a class body or module. A function's are in its registers."""
        self.pc = 0
        self.result = NONE
        self.op: Instruction | None = None
        """The instruction being run. Kept up only while steps are observed."""
        self.parent: Frame | None = None
        self.site: Site = None
        self.delegate: Node | None = None
        """What a suspended `yield from` is waiting on."""


def run(m: "Machine", frame: Frame, thrown: Thrown | None = None) -> bool:
    """Run until the frame returns (True) or yields; its `result` has the value.

    With `thrown`, the instruction at `frame.pc` raises that instead of running.
    """
    program = frame.program
    parent = frame.parent = m.frame
    at = m.at
    site = m.site
    if parent is not None or program.hidden:
        m.site = frame.site = (at, site)
    m.frame = frame
    depth = m.depth
    try:
        m.depth = depth + 1
        if depth >= m.checked_depth:
            m.deepen()
        mode = m.mode
        steps = program.variants[mode] or program.steps(mode)
        pc = frame.pc
        start = pc - _CALL_COST
        while True:
            if thrown is not None:
                start = pc = _catch(m, frame, steps[pc][1], thrown)
                thrown = None
            step = steps[pc]
            try:
                while True:
                    handler, op, m.at, pc, step = step
                    if (target := handler(m, frame, op)) is None:
                        continue
                    m.fuel = fuel = m.fuel + start - pc - 1
                    if fuel < 0:
                        m.refill_step_budget()
                    if target < 0:
                        frame.pc = pc
                        return target == RETURNED
                    start = target
                    step = steps[target]
            except Thrown as signal:
                m.fuel -= pc + _CALL_COST - start
                thrown = signal.with_traceback(None)
    finally:
        m.depth = depth
        m.frame = parent
        m.at = at
        m.site = site


def _catch(m: "Machine", frame: Frame, op: Instruction, thrown: Thrown) -> int:
    """Find the frame's handler for an exception, or pass it to the caller."""
    if not frame.program.hidden:
        m.at = op.location
        if not thrown.passed_on:
            m.extend_traceback(thrown.node, frame, op)
    if m.fuel < 0:
        m.refill_step_budget()
    if op.handler is None:
        raise Thrown(thrown.node)
    frame.registers[op.handler.caught] = thrown.node
    return op.handler.target


def traced(function: Callable[..., object]) -> Node:
    """The node to call for a function of ours that is written to be traced."""
    STAND_INS.add(function.__code__.co_filename)
    return const(function)


def program_frame(m: "Machine") -> Frame | None:
    """The innermost frame of the traced program, past any stand-ins."""
    frame = m.frame
    while frame is not None and frame.program.hidden:
        frame = frame.parent
    return frame
