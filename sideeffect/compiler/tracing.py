"""Traces one segment: from a point in the root frame to its end, or to the last safe point."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from sideeffect.advisor.protocol import Advice, Advisor, CallSite
from sideeffect.codegen.emitter import Parameters
from sideeffect.codegen.resume import UNBOUND
from sideeffect.compiler.machine import JitMachine
from sideeffect.compiler.outline import outline_of
from sideeffect.compiler.runtime import is_in_stdlib
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Instruction, ResumePoint
from sideeffect.graph.location import NOWHERE, Location
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.interpreter.frames import Frame, Program, program_of, run
from sideeffect.interpreter.language import calls, displays, lifetimes
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.session import location_of
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules import Args, Kwargs

ABSENT = const(UNBOUND, "unbound")
"""An argument that was not given, or a variable that has no value."""
CALLEE = ".function"
"""The name of a first parameter that brings the function, where all of one code share traces."""


class Checkpoint(NamedTuple):
    """A state of the root frame that CPython could take over."""

    mark: int
    point: ResumePoint
    slots: tuple[Node | None, ...]
    stack: tuple[Node | None, ...]
    op: Instruction


class Inlining:
    """One answer of the advisor. `end` is the position in the trace where the call returned."""

    __slots__ = ("advice", "end", "start")

    def __init__(self, advice: Advice, start: int) -> None:
        self.advice = advice
        self.start = start
        self.end: int | None = None


class Tracing(JitMachine):
    advisor: Advisor | None = None
    breaks_anywhere = False
    """Whether segments also begin and end inside loops, and a callee with a break is compiled."""
    uses_stand_ins = False
    """Whether the core's results have no values while tracing, so that no guard can need them."""
    keeps_errors = False
    """Whether the core may raise or warn as NumPy and `math` do, which must be neither lost nor
    repeated: a result that nothing uses is an output all the same, and a warning is a miss."""

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.observed = True
        self.root: Frame | None = None
        self.start = NOWHERE
        self.module: object = None
        self.offset = 0
        """Of the instruction that the root frame has come to."""
        self.running: Instruction | None = None
        """The last instruction that the root frame has begun."""
        self.bound = 0
        """The length of the trace when the arguments had been taken, and nothing had been done."""
        self.checkpoints: list[Checkpoint] = []
        self.parameters: list[Node] = []
        self.stars: tuple[str | None, ...] = ()
        """The parameters that gather arguments, and so are never left out."""
        self.fragile: list[Node] = []
        """Variables whose objects would notice being dropped."""
        self.held_by_stack: dict[Node, int] = {}
        """The same for what is on the stack at the start, each with its register."""
        self.ends_round = False
        """Whether the segment began in a loop, and has ended with the round."""
        self.callees_at: dict[Instruction, CodeType] = {}
        """For a call in the root frame, the code that it entered, if that is worth compiling."""
        self._first = self._last = self._loop_end = -1
        self.inlinings: list[Inlining] = []
        self.calls: Counter[int] = Counter()

    # What a backend may be given

    def is_value(self, node: Node) -> bool:
        """Whether nothing about it can change."""
        return type(node.value) in _VALUES

    def belongs_in_core(self, node: Node) -> bool:
        operands = node.inputs[1:] if node.op in (Op.CALL, Op.MAKE) else node.inputs
        return node.op in _COMPUTES and self.is_value(node) and all(map(self.is_value, operands))

    def is_stand_in(self, node: Node) -> bool:
        """Whether it has a value only inside some operation of the core."""
        return False

    def is_pending(self, node: Node) -> bool:
        """Whether it takes a value out of a result of the core, which the trace has made up."""
        return False

    def has_effects(self, node: Node) -> bool:
        """Whether this node of the core must run exactly once."""
        return False

    def add_last_guards(self) -> None:
        """Add the guards that were put off, so as to check many things at once."""

    def count_operations(self, nodes: Sequence[Node]) -> int:
        """How many array operations some nodes stand for."""
        return 0

    @staticmethod
    def is_array_operation(frame: FrameType) -> bool:
        """Whether a frame that has just started is one, which CPython has called by itself."""
        return False

    def example(self, node: Node) -> object:
        """What the graph of a core shows as a node's value."""
        return node.value

    # The root frame

    def _begin(self, function: FunctionType, start: Location) -> Node:
        self.at = self.start = start
        self.module = function.__module__
        return self.namespace(function.__globals__)

    def _take(self, names: Sequence[str], values: Sequence[object]) -> list[Node | None]:
        self.parameters = [
            self.add(Op.INPUT, value, (), name) for name, value in zip(names, values, strict=True)
        ]
        taken = [
            None if node.value is UNBOUND and self.is_(node, ABSENT) else node
            for node in self.parameters
        ]
        self.bound = self.record.mark()
        return taken

    def from_start(
        self, function: FunctionType, parameters: Parameters, values: Sequence[object]
    ) -> Frame:
        """Raises Thrown if the arguments do not fit."""
        self._begin(function, location_of(function))
        given = dict(zip(parameters.names, self._take(parameters.names, values), strict=True))
        callee = given.pop(CALLEE, None) or const(function)
        parameters = parameters._replace(
            positional_only=tuple(name for name in parameters.positional_only if name != CALLEE)
        )
        self.typed.add(callee)
        code = self.open(callee)
        args, kwargs = spread(parameters, given)
        self.stars = (parameters.star, parameters.double_star)
        for name in self.stars:
            if (node := given.get(name or "")) is not None:
                self.typed.add(node)
                if not self.test(self.add(Op.UNARY, bool(node.value), (node,), "bool")):
                    continue
                if name == parameters.star:
                    args += self.elements(node)
                else:
                    kwargs |= displays.keywords(self, node)
        if code.co_flags & SUSPENDS:
            self.unguarded("is a generator or a coroutine")
        return calls.new_frame(self, callee, program_of(code), args, kwargs)

    def from_stop(
        self, function: Any, code: CodeType, offset: int, values: Sequence[object]
    ) -> Frame:
        program = program_of(code)
        names, outline = _distinct(program.routine.names), outline_of(program)
        pc, stack = outline.points[offset], outline.stack_at(offset)
        space = self._begin(function, program.routine.instructions[pc].location)
        frame = Frame(program, program.registers.copy(), space, function.__builtins__)
        taken = self._take((*names, *(f".stack{index}" for index in range(len(stack)))), values)
        frame.registers[: len(names)] = taken[: len(names)]
        frame.pc = self._first = pc
        variables = self.parameters[: len(names)]
        self.fragile = [node for node in variables if self.has_finalizer(node.value)]
        for register, (entry, node) in enumerate(
            zip(stack, taken[len(names) :], strict=True), len(names)
        ):
            if entry == register:  # any other is a NULL, a constant, or in another register too
                frame.registers[register] = node
                if node is not None and self.has_finalizer(node.value):
                    self.held_by_stack[node] = register
        return frame

    def run_root(self, frame: Frame) -> tuple[Node, bool]:
        """What the function returns or raises, and whether it raises."""
        self.root, self.bound, self.just_typed = frame, self.record.mark(), None
        self._outline = outline_of(frame.program)
        try:
            run(self, frame)
        except Thrown as thrown:
            outcome = thrown.node, True
        else:
            outcome = frame.result, False
        if self._has_loose_ends():
            self.unguarded("leaves a generator or coroutine unfinished")
        return outcome

    def _has_loose_ends(self) -> bool:
        """Whether CPython would do something, on dropping a generator, that the trace has not."""
        return any(
            lifetimes.has_cleanup(self, state)
            or (state.frame is not None and state.iterable is None)
            for state in self.generators.values()
        )

    def before_step(self, frame: Frame, op: Instruction) -> None:
        if frame is not self.root:
            return
        may_end = (
            self._follow_loops(frame, op) if self.breaks_anywhere else op in self._outline.safe
        )
        self.offset = op.offset
        registers, count = frame.registers, len(frame.program.routine.names)
        for node in self.fragile:
            if node not in registers[:count]:
                self._refuse_drop(node)
        if may_end and op.resume is not None and not self._has_loose_ends():
            slots = tuple(registers[:count])
            stack = tuple(None if index is None else registers[index] for index in op.resume.stack)
            self.just_typed = None
            self.checkpoints.append(Checkpoint(self.record.mark(), op.resume, slots, stack, op))
        self.running = op

    def _follow_loops(self, frame: Frame, op: Instruction) -> bool:
        """Whether the segment may end here, which inside a loop it may only in the first round.

        One that began in a loop ends with the round, so that it serves every round.
        """
        last, index = self._last, self._outline.positions[op]
        self._last = index
        has_left = any(
            register not in op.live or frame.registers[register] is not node
            for node, register in self.held_by_stack.items()
        )
        if has_left or (index <= last and index <= self._first):
            self.ends_round = True
            self.unguarded("goes round a loop that holds a break")
        if index <= last:
            self._loop_end = max(self._loop_end, last)
        return index > self._loop_end

    def _refuse_drop(self, node: Node) -> None:
        self.refuse(
            Code.FINALIZER,
            f"`{node.detail}`, which has a finalizer, may be dropped here",
            "Let go of it outside the compiled function.",
        )

    # Inlining

    def enter(self, callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Node:
        root, start = self.root, self.record.mark()
        if not (self.breaks_anywhere and root is not None and self.frame is root and root.op):
            return self._inline(callee, program, args, kwargs)
        try:
            return self._inline(callee, program, args, kwargs)
        finally:
            is_library = is_in_stdlib(program.code) or "-packages" in program.code.co_filename
            if not is_library or self.count_operations(self.nodes[start:]):
                self.callees_at[root.op] = program.code

    def _inline(self, callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Node:
        if self.advisor is None or program.hidden or program.code.co_flags & SUSPENDS:
            return super().enter(callee, program, args, kwargs)
        code = program.code
        site = CallSite(
            callee_size=len(program.routine.instructions),
            depth=self.depth - 1,
            callee_loops=outline_of(program).loops,
            earlier_calls=self.calls[id(code)],
            constant_arguments=sum(node.op is Op.CONST for node in (*args, *kwargs.values())),
            effects=self.effects,
            trace_size=self.record.mark(),
            name=code.co_qualname,
            location=self.at,
        )
        self.calls[id(code)] += 1
        inlining = Inlining(self.advisor.advise(site), self.record.mark())
        self.inlinings.append(inlining)
        if not inlining.advice.inline:
            self.refuse(Code.NOT_INLINED, f"the advisor leaves `{code.co_qualname}` as a call")
        try:
            result = super().enter(callee, program, args, kwargs)
        except Thrown:
            inlining.end = self.record.mark()
            raise
        inlining.end = self.record.mark()
        return result

    def tell_advisor(self, mark: int) -> None:
        """The segment keeps the trace up to `mark`."""
        for inlining in self.inlinings:
            end = inlining.end
            inlined = end is not None and end <= mark
            inlining.advice.record(inlined, end - inlining.start if inlined and end else 0)


_VALUES = frozenset((type(None), bool, int, float, complex, str, bytes))
_COMPUTES = frozenset((Op.BINARY, Op.UNARY, Op.ITEM, Op.CALL, Op.MAKE, Op.BUILD))


def spread(parameters: Parameters, given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The call that filled the named parameters. None stands for one that was left out."""
    args: list[Any] = []
    kwargs = {}
    positional = (*parameters.positional_only, *parameters.positional)
    by_position = True
    for name in (*positional, *parameters.keyword_only):
        by_position = by_position and given[name] is not None and name in positional
        if by_position:
            args.append(given[name])
        elif given[name] is not None:
            kwargs[name] = given[name]
    return args, kwargs


@lru_cache(maxsize=64)
def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    """An inlined comprehension's variable may have the name of a free one."""
    return tuple(name + "'" * names[:index].count(name) for index, name in enumerate(names))
