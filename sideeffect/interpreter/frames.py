"""Frames, and the loop that runs one."""

from collections.abc import Callable
from copy import copy
from functools import cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from sys import maxsize
from types import CodeType, TracebackType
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

Body = Callable[["Machine", "Frame", int, int], int]
"""A whole routine, compiled. It takes where to start and the steps spent so far, and returns as a
handler does."""
HOT = 300
"""A routine is compiled once it has run so many steps for each of its instructions."""
WARM = 12
"""So many dry runs of a function are traced in full before a draft is tried."""
LONGEST_COMPILED = 1000

H = TypeVar("H", bound=Handler)
HANDLERS: dict[type[Instruction], Handler] = {}
FAST_PATHS: dict[type[Instruction], Handler] = {}
"""Faster handlers for a run that needs no guards. Each falls back on the one in HANDLERS."""
RECALLS: dict[type[Instruction], Handler] = {}
"""Handlers for the recall of a draft, where those in HANDLERS would look at the heap."""

STAND_INS: set[str] = set()
"""Our files whose functions are traced in place of C code. Their frames show nowhere."""

FAST, OBSERVED, RECALLED = 1, 2, 4
_MODES = RECALLED + 1
CALL_COST = 6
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
        "bodies",
        "catches",
        "code",
        "cold",
        "credit",
        "draft",
        "first_free",
        "hidden",
        "is_ordinary",
        "location",
        "past_arguments",
        "registers",
        "routine",
        "simple",
        "variants",
        "was_brief",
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
        """The steps for each mode: any combination of FAST and OBSERVED, or RECALLED."""
        self.was_brief = False
        """Whether the last trace that started here took few steps."""
        self.catches = any(op.handler is not None for op in routine.instructions)
        size = len(routine.instructions)
        self.cold = maxsize if self.hidden or size > LONGEST_COMPILED else HOT * size - 1
        """Counts the steps down that the loop is to run. Below zero, a body runs instead."""
        self.bodies: list[Body | None] = [None, None]
        """For a full record, and for a thin one."""
        self.draft: Callable[..., object] | None = None
        """The routine as compiled for drafts."""
        self.credit = -WARM
        """A dry run that starts here is a draft unless this is below zero."""

    def body(self, thin: bool) -> Body:
        from sideeffect.interpreter.fast_paths.compiling import compile_program

        body = self.bodies[thin] = compile_program(self, thin)
        return body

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
    if mode == RECALLED:
        return {**HANDLERS, **RECALLS}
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


def lowered(code: CodeType) -> Program | None:
    """The program of a code object that has been traced before."""
    return _programs.get(id(code))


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
        pc, spent = frame.pc, CALL_COST
        mode = m.mode
        while pc >= 0:
            if thrown is not None:
                pc, spent = catch(m, frame, thrown), 0
                thrown = None
            try:
                if program.cold < 0 and mode == FAST:
                    thin = m.record.is_thin
                    pc = (program.bodies[thin] or program.body(thin))(m, frame, pc, spent)
                else:
                    pc = _interpret(m, frame, mode, pc, spent)
            except Thrown as signal:
                m.fuel -= CALL_COST
                thrown = signal.with_traceback(None)
            spent = 0
        return pc == RETURNED
    finally:
        m.depth = depth
        m.frame = parent
        m.at = at
        m.site = site


def _interpret(m: "Machine", frame: Frame, mode: int, pc: int, spent: int) -> int:
    """As a `Body`. It gives up at a jump when the routine has become hot."""
    program = frame.program
    steps = program.variants[mode] or program.steps(mode)
    start, step = pc - spent, steps[pc]
    try:
        while True:
            handler, op, m.at, pc, step = step
            if (target := handler(m, frame, op)) is None:
                continue
            spent = pc + 1 - start
            m.fuel = fuel = m.fuel - spent
            if fuel < 0:
                m.between_steps()
            if mode == FAST:
                program.cold = cold = program.cold - spent
                if cold < 0 <= target:
                    return target
            if target < 0:
                frame.pc = pc
                return target
            start = target
            step = steps[target]
    except Thrown:
        frame.pc = pc
        m.fuel -= pc - start
        raise


def line_of_fault(traceback: TracebackType | None) -> Location | None:
    """The machine has left the line of an exception when that is caught, but its frames tell."""
    at = None
    while traceback is not None:
        variables = traceback.tb_frame.f_locals
        if type(frame := variables.get("frame")) is Frame and variables.get("pc", -1) >= 0:
            at = frame.program.routine.instructions[variables["pc"]].location
        traceback = traceback.tb_next
    return at


def catch(m: "Machine", frame: Frame, thrown: Thrown) -> int:
    """Find the frame's handler for an exception, or pass it to the caller."""
    op = frame.program.routine.instructions[frame.pc]
    if not frame.program.hidden:
        m.at = op.location
        if not thrown.passed_on:
            m.extend_traceback(thrown.node, frame, op)
    if m.fuel < 0:
        m.between_steps()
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
