"""One run of the tracer: its state, and Python's operations on nodes as methods."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType, FunctionType, TracebackType
from typing import TypeVar, cast

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.instructions import Instruction
from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, Write, const
from sideeffect.interpreter import context, thinning
from sideeffect.interpreter.boundary import (
    callbacks,
    callees,
    glances,
    iterables,
    listeners,
    natives,
    output,
    reads,
)
from sideeffect.interpreter.boundary.callback_detection import Hooks
from sideeffect.interpreter.contained import restating
from sideeffect.interpreter.frames import FAST, OBSERVED, Entrance, Frame
from sideeffect.interpreter.language import (
    attributes,
    caller_iterators,
    calls,
    drops,
    exceptions,
    finalizers,
    frame_views,
    generators,
    imports,
    in_use,
    iteration,
    operators,
    stores,
)
from sideeffect.interpreter.language.handover import Ticket
from sideeffect.interpreter.memory import Memory
from sideeffect.interpreter.process.loans import make_room, real_recursion_limit, stack_depth
from sideeffect.interpreter.process.turns import new_holds
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.rules import Rule
from sideeffect.rules.context import Escort
from sideeffect.rules.holds import Holds

T = TypeVar("T")
_GET, _NOT_THERE = dict.get, const(MISSING, "MISSING")
_SHALLOW = 24
"""Traced calls nest this deep before anyone needs to think about the recursion limit."""


def _instance_in(states: dict[object, object], kind: Callable[[], T]) -> T:
    """The one instance of a class in a table of states, made at its first use."""
    if kind not in states:
        states[kind] = kind()
    return cast(T, states[kind])


class Machine(Memory):
    """The operations live in a module each, and reach one another through here.

    A library's models see only the part that `rules.Context` lists.
    """

    __slots__ = (
        "aborted callees checked_depth copies creating cursors deepest depth entered escort "
        "exposed finishers frame frames_shown generators handling hashing_writes hooks hooks_run "
        "imported in_flight irreversible iterated known last_stop listening mode mortals muted "
        "observer open_line outcome outer patched raised recursion_limit reentries "
        "stand_in_frames states streams thinning ticket trusts written_streams"
    ).split()

    fast_paths = True

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state)
        self.frame: Frame | None = None
        self.depth = 0
        self.entered: dict[int, Entrance] = {}
        """By `id`, the functions that a fast path has called."""
        self.mode = FAST * self.fast_paths + OBSERVED * bool(retry_state.watched)
        self.checked_depth = min(_SHALLOW, settings.limits.depth)
        self.outer = outer
        """The exception that the caller is handling."""
        self.handling: list[Node] = [NONE]
        """The exception being handled by the call, and by each generator that is running."""
        self.raised: dict[int, Node] = {}
        self.in_flight: dict[int, tuple[Node, BaseException | None, TracebackType | None]] = {}
        """Exceptions on their way through C code, each with its context and traceback before."""
        self.stand_in_frames: dict[Frame, FrameType] = {}
        self.frames_shown: dict[int, Frame] = {}
        """By the `id` of a stand-in or a view that the program may have, the traced frame."""
        self.known: dict[int, Node] = {}
        """The nodes of objects that have been given to C code, which may give them back."""
        self.patched: dict[int, FunctionType] = {}
        self.imported: list[str] = []
        self.generators: dict[int, generators.Activation] = {}
        self.mortals: finalizers.Mortals | None = None
        self.muted = 0
        """How many of the new objects have been looked at for finalizers, once the call ends."""
        self.observer: Callable[[Machine, Frame, Instruction], None] | None = None
        """Who is told of each step, if not the watch for dropped objects."""
        self.thinning: thinning.Thinning | None = None
        self.ticket = Ticket()
        self.cursors: dict[int, iteration.Cursor] = {}
        self.copies: dict[int, Iterator[object]] = {}
        """The copies that are advanced in place of the caller's iterators."""
        self.iterated: list[tuple[object, object]] = []
        """The containers that those run over, each with the caller's iterator."""
        self.exposed: dict[int, object] = {}
        """Old objects that deferred calls will look at."""
        self.streams = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
        self.written_streams: dict[int, Node] = {}
        self.states: dict[object, object] = {}
        self.callees = callees.cache_for(self.registry)
        self.finishers: list[Callable[[], None]] = []
        """Run when the call has ended, before its writes are undone. One may refuse."""
        self.deepest: int | None = None
        self.recursion_limit: int | None = None
        """What the program has set it to, which only a commit does for real."""
        self.hooks: Hooks | None = None
        self.trusts: tuple[str, ...] | None = None
        """While C code runs: the modules whose Python code it may run untraced."""
        self.aborted: BaseException | None = None
        """A refusal or an interrupt that has passed into C code, which might swallow it."""
        self.listening: list[object] | None = None
        """While C code runs: the list of warning filters that the tracer has put its own into."""
        self.escort: Escort | None = None
        """While C code runs: who is told when it calls the program back."""
        self.hooks_run = 0
        self.reentries = 0
        self.hashing_writes = False
        """Whether a `__hash__` or `__eq__` that C code called has had an effect."""
        self.creating = False
        """Whether the C code that is running is `type.__new__`."""
        self.last_stop: Node | None = None
        """The StopIteration that last ended a C iterator, which may carry a value."""
        self.outcome: Node = NONE
        """What the call returned or raised, for the finishers."""
        self.open_line: Write | None = None
        self.irreversible: Diagnostic | None = None
        """Why a commit could not be undone."""

    @property
    def observed(self) -> bool:
        """Whether `before_step` is called."""
        return bool(self.mode & OBSERVED)

    @observed.setter
    def observed(self, on: bool) -> None:
        self.mode = self.mode & ~OBSERVED | OBSERVED * on

    call = calls.call
    call_special = calls.call_special
    enter = calls.enter
    check_finalizer = calls.check_finalizer
    resolve = callees.resolve
    declared = callees.declared
    new_generator = generators.new_generator
    watch_generator = finalizers.watch_generator
    finalizes = finalizers.finalizes
    weak_callback = finalizers.gate
    refers_weakly = finalizers.refers_weakly
    has_died = finalizers.has_died

    get_attr = attributes.get_attr
    find_attr = attributes.find_attr
    bind = attributes.bind
    compute_field = attributes.compute_field
    inspect = frame_views.inspect
    set_attr = stores.set_attr

    compute = operators.compute
    unary = operators.unary
    binary = operators.binary
    compare = operators.compare
    contains = operators.contains
    truth = operators.truth
    length = operators.length
    get_item = operators.get_item
    set_item = operators.set_item

    iterate = iteration.iterate
    iterate_list = iteration.iterate_list
    advance = iteration.advance
    step = iteration.step
    step_in_list = iteration.step_in_list
    unpack = iteration.unpack
    refuse_iterator = caller_iterators.refuse_iterator

    error = exceptions.error
    fail = exceptions.fail
    note = exceptions.note
    is_a = exceptions.is_a
    caught = exceptions.caught
    let_out = exceptions.let_out
    check_native_error = exceptions.check_native_error
    extend_traceback = exceptions.extend_traceback

    read_all = reads.read_all
    is_c_iterator = reads.is_c_iterator
    for_iteration = iterables.for_iteration
    before_import = imports.before_import
    report_imports = imports.report_imports

    is_deferred_stream = output.is_deferred_stream
    is_open = output.is_open
    write_to_stream = output.write_to_stream
    before_reading = output.before_reading
    defer = output.defer
    freeze = output.freeze

    reenter = callbacks.reenter
    native_escorted = callbacks.native_escorted
    expect_call = callbacks.expect
    read_deeply = reads.read_deeply
    tell = listeners.tell
    special = context.special
    plain_attribute = context.plain_attribute
    each = context.each
    trace = context.trace
    stand_in = context.stand_in
    caller_globals = context.caller_globals
    untraced = context.untraced
    to_c = context.to_c
    callback = context.callback
    expect = context.expect
    is_old = context.is_old
    adopt = context.adopt
    log_of = context.log_of
    logged = context.logged
    attach = context.attach
    log_as_cache = context.log_as_cache
    keep = context.keep
    own_log = context.own_log
    record_call = context.record_call
    record_output = context.record_output
    quietly = context.quietly
    forbid_undo = context.forbid_undo
    at_end = context.at_end
    outliving = context.outliving
    in_use = in_use.in_use
    between_changes = restating.between_changes

    @property
    def new_objects(self) -> Mapping[int, object]:
        return self.record.new

    @property
    def writes(self) -> Sequence[Write]:
        return self.record.writes

    @property
    def kept_locks(self) -> Holds:
        journal = self.record.journal
        journal.holds = journal.holds or new_holds()
        return journal.holds

    @property
    def file_limit(self) -> int:
        return self.settings.limits.files

    def commit_first(self, write: Write) -> None:
        self.record.put_first(write)

    def share(self, node: Node, title: Callable[[], str] | None = None) -> None:
        self.record.shared.add(node, self.record.new, title)

    def state(self, kind: Callable[[], T]) -> T:
        return _instance_in(self.states, kind)

    def learnt(self, kind: Callable[[], T]) -> T:
        return _instance_in(self.retry_state.states, kind)

    def diagnose(self, code: Code, message: str, hint: str = "") -> Diagnostic:
        diagnostic = super().diagnose(code, message, hint)
        if self.frame is None or message.startswith("`"):  # that names the operation itself
            return diagnostic
        steps = self.frame.program.routine.instructions
        names = (type(op).__name__ for op in steps if op.location is self.at)
        return diagnostic._replace(operation=next(names, ""))

    def native(
        self, function: object, rule: Rule, args: Sequence[Node], kwargs: Mapping[str, Node]
    ) -> Node:
        """Call C code under a rule."""
        if self.fast_paths and not kwargs:
            rule = glances.narrowed(self, function, rule, args)
        return natives.NativeCall(self, function, rule, args, kwargs).run()

    def failure(
        self,
        error: BaseException,
        function: object,
        args: Sequence[Node],
        kwargs: Mapping[str, Node],
    ) -> Node:
        """The node for what a call that was bound to fail has raised."""
        return self.foreign(error, "exception", *args, *kwargs.values())

    def dict_item(self, mapping: Node, key: Node) -> Node | None:
        """What a dict has for a key, whatever its class would make of a missing one."""
        found = self.resolve(_GET).call(self, (mapping, key, _NOT_THERE), {})
        return None if self.is_(found, _NOT_THERE) else found

    def receiver_of(self, method: Node, descriptor: object) -> Node:
        return self.field(method, "__self__")

    def outer_exception(self) -> Node:
        return NONE if self.outer is None else const(self.outer, "outer_exception")

    def from_c(self, value: object) -> Node:
        if type(value) in ATOMS:
            return const(value)
        return self.known.get(id(value)) or self.foreign(value, "from_c")

    def note_new_class(self, cls: type) -> None:
        self.record.new[id(cls)] = cls
        self.retry_state.has_new_classes = True

    def forget_shapes(self) -> None:
        """Classes may have changed in ways that were not seen one by one."""
        self.shapes = {}
        self.instances.clear()

    def before_step(self, frame: Frame, op: Instruction) -> None:
        """Called before every instruction while `observed`."""
        (self.observer or self.state(drops.Watch).step)(self, frame, op)

    def refill_step_budget(self) -> None:
        super().refill_step_budget()
        if self.budget is not None and thinning.is_due(self):
            self.budget.steps += self.fuel  # so the next jump comes to `between_steps`
            self.fuel = 0

    def between_steps(self) -> None:
        """The fuel has run out at a jump, where values can be let go."""
        if thinning.is_due(self):
            self.thinning = self.thinning or thinning.Thinning(self)
            self.thinning.sweep(self)
        self.refill_step_budget()

    def deepen(self) -> None:
        """Make room on our own stack for deeper calls, or refuse them."""
        limit = self.settings.limits.depth
        if self.deepest is None:
            allowed = self.recursion_limit or real_recursion_limit()
            make_room(allowed)
            self.deepest = allowed - stack_depth()
        if self.depth > limit:
            self.refuse(
                Code.DEPTH_LIMIT,
                f"calls nest more than {limit:,} deep",
                f"Raise the limit: Tracer(limits=Limits(depth={limit * 10:_})).",
            )
        if self.depth > self.deepest:
            self.refuse(
                Code.DEPTH_LIMIT,
                "calls nest as deep as Python's recursion limit",
                "If the recursion does end, raise that with sys.setrecursionlimit.",
            )
        self.checked_depth = min(limit, self.deepest)
