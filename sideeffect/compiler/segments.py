"""Makes one segment: traces it, finds where it can end, and generates its code."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import count
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from sideeffect.advisor.protocol import Advisor
from sideeffect.codegen.resume import Resumer
from sideeffect.codegen.segment import (
    ENVIRONMENT,
    FAILED,
    MISS,
    Core,
    generate_core,
    generate_segment,
)
from sideeffect.compiler.guard_text import texts_of
from sideeffect.compiler.outline import Outline, outline_of
from sideeffect.compiler.partition import as_graph, partition
from sideeffect.compiler.plan import Escapes, TooEarly, is_restored, plan
from sideeffect.compiler.runtime import pass_on_signal
from sideeffect.compiler.tracing import Checkpoint, Tracing
from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.instructions import Call, CallStar
from sideeffect.graph.location import NOWHERE, Location
from sideeffect.graph.nodes import NONE, Node, Op, Write
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.process import loans
from sideeffect.interpreter.session import trace_call
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.signals import Barrier, Retry, Thrown

Backend = Callable[[Callable[..., tuple[Any, ...]], tuple[Any, ...]], Callable[..., Sequence[Any]]]
MISSED: Any = object()
"""What a segment's function gives when it has done nothing."""
_serials = count()
_SEES_ITS_CALLER = frozenset(("_getframe", "currentframe", "warn", "extract_stack"))
_COMPUTING = (Op.CALL, Op.MUTATE, Op.BINARY, Op.UNARY)


class Options(NamedTuple):
    settings: Settings
    strict: bool
    machine: type[Tracing]
    backend: Backend | None
    advisor: Advisor | None
    passes: Sequence[Callable[[Graph], Graph]] | None


class Exit(StrEnum):
    RETURNS = auto()
    RAISES = auto()
    BREAKS = auto()


@dataclass(eq=False, slots=True)
class Segment:
    """At a break, `run` gives the frame's variables and stack for `resumer`.

    With no resumer, the whole function is left to CPython. `guards` have no values left in them.
    """

    run: FunctionType
    exit: Exit
    guards: list[Node]
    computed: int
    restored: int
    start: Location
    operations: int
    """How many array operations the core has."""
    reason: Diagnostic | None = None
    resumer: Resumer | None = None
    resumed: CodeType | None = None
    """The code that the resumer has a copy of."""
    notes: list[Diagnostic] = field(default_factory=list)
    callee: tuple[int, CodeType] | None = None
    """For a break inside a call: where the resumer's state has the callee, and its code."""
    eager: int | None = None
    """How many array operations CPython was seen to run at the break."""

    def run_first(self, values: Sequence[object]) -> tuple[Any, list[BaseException]]:
        """As `run`. The list has the exception that made it miss."""
        errors: list[BaseException] = []
        space = self.run.__globals__

        def keep(error: BaseException) -> None:
            pass_on_signal(error)
            errors.append(error)

        run = FunctionType(self.run.__code__, {**space, FAILED: keep}, closure=self.run.__closure__)
        return run(*values), errors


class Miscalled(Exception):
    """The arguments do not fit the function, which CPython can say best."""


class _Trace(NamedTuple):
    outcome: Node | None
    raises: bool
    reason: Diagnostic | None
    end: int | None = None
    """How much of it may be kept, if not all."""


class AllAlike(Exception):
    """No guard could be found that tells a trace from the earlier ones."""


def compile_segment(
    options: Options,
    name: str,
    begin: Callable[[Tracing], Frame],
    may_stop: bool,
    earlier: Sequence[Segment] = (),
) -> Segment:
    """Nothing older than this call is changed by it. Raises CaptureError for a strict refusal.

    Given `earlier` segments, this one ends before it differs from them, or AllAlike is raised.
    """
    machines: list[Tracing] = []

    def start(settings: Settings, retry_state: RetryState, outer: BaseException | None) -> Tracing:
        machines.append(options.machine(settings, retry_state, outer))
        machines[-1].advisor = options.advisor
        machines[-1].spares_copies = not options.strict and options.backend is None
        return machines[-1]

    mark = 0
    trace: _Trace | None
    try:
        loans.borrow(start)  # a collection would only walk nodes that are about to go
        try:
            trace = trace_call(start, options.settings, lambda m: _trace(m, begin))[1]
        except Barrier as barrier:  # a fault of ours or of the advisor, or the end of the stack
            trace = _Trace(None, False, barrier.diagnostic)
            if options.strict:
                Collector().refuse(barrier.diagnostic, cause=barrier.__cause__)
        if trace is None:
            raise Miscalled
        if earlier:
            trace = _while_alike(machines[-1], earlier)
        segment, mark = _finish(options, machines[-1], name, trace, may_stop)
        return segment
    finally:
        loans.give_back(start)
        for m in machines:
            m.tell_advisor(mark if m is machines[-1] else 0)
            vars(m).clear()  # its cycles would keep the arguments until a collection
        machines.clear()


def _trace(m: Tracing, begin: Callable[[Tracing], Frame]) -> _Trace | None:
    try:
        return _Trace(*m.run_root(begin(m)), None)
    except Thrown:
        return None
    except Retry:
        raise
    except Barrier as barrier:
        return _Trace(None, False, barrier.diagnostic)


def _while_alike(m: Tracing, earlier: Sequence[Segment]) -> _Trace:
    """The trace up to the first guard that the nearest of some segments does not have."""
    optional = {*m.sure, *m.size_guards.values()}
    guards = [node for node in m.nodes if node.op is Op.GUARD and node not in optional]
    texts = texts_of(guards)
    shared = max(
        next((index for index, text in enumerate(texts) if text not in known), len(texts))
        for known in ({*texts_of(segment.guards)} for segment in earlier)
    )
    if shared == len(texts):
        raise AllAlike
    reason = Diagnostic(
        Code.VARIANT_LIMIT,
        f"{len(earlier)} traces did not suffice for what differs here: now `{texts[shared]}`",
        (guards[shared].location,),
        "Keep shapes and lengths the same from call to call, as with a mask or a running sum.",
        component="jit",
    )
    return _Trace(None, False, reason, m.nodes.index(guards[shared]))


def _finish(
    options: Options, m: Tracing, name: str, trace: _Trace, may_stop: bool
) -> tuple[Segment, int]:
    """Cut the trace at its end, or else at the last checkpoint that generated code can get to."""
    collector, reason = Collector(), trace.reason
    limit = m.record.mark() if trace.end is None else trace.end
    if trace.outcome is not None:
        try:
            graph = plan(m, name, (trace.outcome,), raises=trace.raises)
            ending = Exit.RAISES if trace.raises else Exit.RETURNS
            return _generate(options, m, graph, ending, collector), limit
        except Escapes as escapes:
            reason = escapes.diagnostic()
            if isinstance(escapes, TooEarly) and escapes.node in m.nodes:
                limit = m.nodes.index(escapes.node)
    assert reason is not None
    if options.strict:
        collector.refuse(reason)
    reason = collector.report(reason)
    positions = {node: index for index, node in enumerate(m.nodes)}
    for checkpoint in reversed(m.checkpoints):
        if checkpoint.mark <= limit:
            try:
                m.running = m.running if trace.outcome is None else checkpoint.op
                segment = _break_at(options, m, name, checkpoint, reason, may_stop, collector)
            except Escapes as escapes:
                limit = min(positions.get(escapes.node, limit), checkpoint.mark)
            else:
                return segment, checkpoint.mark
    segment = _generate(options, m, plan(m, name, (NONE,), cut=m.bound), Exit.BREAKS, collector)
    segment.reason = reason
    return segment, 0


def _break_at(
    options: Options,
    m: Tracing,
    name: str,
    checkpoint: Checkpoint,
    reason: Diagnostic,
    may_stop: bool,
    collector: Collector,
) -> Segment:
    slots, stack = checkpoint.slots, checkpoint.stack
    state = [*(node or NONE for node in slots), *(node for node in stack if node is not None)]
    graph = plan(m, name, state, cut=checkpoint.mark)
    result = Node(Op.BUILD, None, tuple(state), tuple, NOWHERE)
    split = len(graph.nodes) - sum(map(is_restored, graph.nodes))
    graph = Graph(name, [*graph.nodes[:split], result, *graph.nodes[split:]], (result,))
    segment = _generate(options, m, graph, Exit.BREAKS, collector)
    assert m.root is not None
    program = m.root.program
    # An object with a finalizer is left to CPython, which knows when it is dropped.
    outline, stops = outline_of(program), {}
    if may_stop and (m.breaks_anywhere or reason.code is not Code.FINALIZER):
        if m.breaks_anywhere:
            varies = reason.code is Code.VARIANT_LIMIT  # and so will the rest of the statement
            within = () if varies else _points_within(m, checkpoint, outline)
            stops = outline.exits({*outline.inner_stops, *within})
        else:
            stops = {offset: () for offset in outline.stops if offset > m.offset}
        segment.callee = _callee_of(m, checkpoint, outline, stops)
    is_round = m.ends_round and reason.code is not Code.VARIANT_LIMIT
    segment.reason, segment.resumed = None if is_round else reason, program.code
    segment.resumer = Resumer(
        program.code,
        checkpoint.point.offset,
        tuple(node is not None for node in slots),
        tuple(node is not None for node in stack),
        stops,
    )
    return segment


def _points_within(m: Tracing, at: Checkpoint, outline: Outline) -> set[int]:
    """Where CPython hands back before the statement is over: right after what has broken.

    If that is a call which the segment cannot get to, it does so just before the call too. From
    there, the callee can be compiled.
    """
    op = m.running or at.op
    found = outline.points_after(op)
    if op is not at.op and op in m.callees_at and op.resume and op.resume.offset in outline.points:
        found.add(op.resume.offset)
    return found


def _callee_of(
    m: Tracing, at: Checkpoint, outline: Outline, exits: Iterable[int]
) -> tuple[int, CodeType] | None:
    op, code = at.op, m.callees_at.get(at.op)
    if code is None or not isinstance(op, Call | CallStar) or code.co_flags & SUSPENDS:
        return None
    if not _SEES_ITS_CALLER.isdisjoint(code.co_names):
        return None
    stack = [register for register, node in zip(at.point.stack, at.stack, strict=True) if node]
    if op.callee in stack:
        return len(at.slots) + stack.index(op.callee), code
    is_variable = op.callee < len(at.slots) and outline.is_used_only_by(op, op.callee, exits)
    return (op.callee, code) if is_variable else None


def _generate(
    options: Options, m: Tracing, graph: Graph, ending: Exit, collector: Collector
) -> Segment:
    if options.passes is not None:
        from sideeffect.passes import run_passes

        graph = run_passes(graph, options.passes, collector, registry=m.registry).graph
    restore = [node for node in graph.nodes if isinstance(node, Write) and is_restored(node)]
    nodes = [node for node in graph.nodes if not is_restored(node)]
    (result,) = graph.outputs
    before, core, operations = nodes, None, 0
    notes: list[Diagnostic] = []
    if options.backend is not None:
        needed = [result, *(node for write in restore for node in write.operands())]
        parts = partition(m, nodes, needed)
        core_graph = as_graph(m, f"core_of_{graph.name}", parts.core, parts.inputs, parts.outputs)
        examples = tuple(node.value for node in parts.inputs)
        function = _through_backend(options, m, core_graph, examples, notes)
        before, core = parts.before, Core(function, parts.arguments, parts.outputs, parts.after)
        operations = m.count_operations(parts.core)
    misses_on_warning = not options.strict and (options.backend is None or m.keeps_errors)
    scope = _warning_scope(m, nodes) if misses_on_warning else None
    with collector.stage("codegen", graph):
        code, constants = generate_segment(
            graph.name, m.parameters, before, core, restore, result, f"{next(_serials)}.", scope
        )
    space = {
        **constants,
        **ENVIRONMENT,
        MISS: _missed,
        FAILED: pass_on_signal,
        "__name__": m.module,
    }
    guards = [node for node in nodes if node.op is Op.GUARD]
    computed = len(nodes) - len(guards) - len(m.parameters)
    for node in graph.nodes:
        node.value = None
    run = FunctionType(code, space, None, None, (CellType(0),))
    return Segment(run, ending, guards, computed, len(restore), m.start, operations, notes=notes)


def _warning_scope(m: Tracing, nodes: Sequence[Node]) -> Callable[[], Callable[[], object]] | None:
    """What makes a miss of a warning, which would be issued again if a later guard missed."""
    for node in nodes:
        if node.op in _COMPUTING:
            for c_type in m.registry.c_types(type(node.value)):
                if c_type.raise_on_warnings is not None:
                    return c_type.raise_on_warnings
    return None


def _missed(*_: object) -> object:
    return MISSED


def _through_backend(
    options: Options, m: Tracing, graph: Graph, examples: tuple[Any, ...], notes: list[Diagnostic]
) -> Callable[..., Sequence[Any]]:
    """A backend that fails is an error if `strict`. Otherwise the core runs as it is."""
    assert options.backend is not None
    core = generate_core(graph, m.has_effects)
    core.graph = graph  # type: ignore[attr-defined]
    try:
        with Collector().stage("backend", graph):
            compiled = options.backend(core, examples)
            if not callable(compiled):
                raise TypeError(f"it returned a {type(compiled).__name__}, not a callable")
    except CaptureError as error:
        if options.strict:
            raise
        notes += error.diagnostics
        message = f"{error.diagnostics[0].message}; the core runs as it is"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return core
    return compiled
