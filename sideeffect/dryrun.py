"""A finished dry run, and the commit and undo of its effects."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from threading import Lock, RLock
from types import FunctionType
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import NONE, Node, Op, Trait, Write, const
from sideeffect.graph.preview import preview
from sideeffect.graph.printer import show_constant
from sideeffect.interpreter.contained.restating import restate
from sideeffect.interpreter.drafts.draft import Draft
from sideeffect.interpreter.drafts.running import recall
from sideeffect.interpreter.language.exceptions import CONTEXT, TRACEBACK
from sideeffect.interpreter.language.handover import Ticket
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.own_code import entry_point
from sideeffect.interpreter.process.turns import new_holds
from sideeffect.interpreter.session import finally_
from sideeffect.record import redirects
from sideeffect.record.effects import Effect, effects_of
from sideeffect.record.handoff import Handoff
from sideeffect.record.intrusions import not_undone
from sideeffect.record.journal import Change, uninterrupted
from sideeffect.record.paths import Paths
from sideeffect.record.record import Record
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.file_change import NotWrittenError
from sideeffect.rules.holds import Holds
from sideeffect.rules.log import OvertakenError, Replay
from sideeffect.view import CaptureView, Stage, unfinished_body

if TYPE_CHECKING:
    from sideeffect.passes import Pass, Pipeline

models = Models()

R = TypeVar("R")
N = TypeVar("N", bound=Node)
_SKIPPED = int(Trait.LOCAL | Trait.DONE)
_IMPORTED_LATER = (
    "sideeffect.interpreter.drafts.compiling",
    "sideeffect.codegen.restore",
    "sideeffect.passes.merging",
    "sideeffect.report",
)
_turns = Lock()
_recalling = RLock()


def _from_draft() -> Any:
    return _Recalled()


class _Recalled:
    """An attribute that the capture of a draft gets at the first use of any such."""

    def __set_name__(self, cls: type, name: str) -> None:
        self.name = name

    def __get__(self, capture: "Capture[object] | None", cls: type) -> object:
        if capture is None:
            return self
        _complete(capture)
        return vars(capture)[self.name]


class Capture(Generic[R]):
    """What a call did, with all of it taken back. `sideeffect.capture` makes one."""

    graph: Graph = _from_draft()
    """The value-node graph of the call. It prints like Python."""
    _record: Record = _from_draft()
    _home: dict[str, object] = _from_draft()
    _ticket: Ticket = _from_draft()
    _irreversible: Diagnostic | None = _from_draft()
    _location: Location = _from_draft()
    _final: dict[int, Replay] = _from_draft()
    _passes: "Sequence[Pass] | None" = _from_draft()
    _stage: Stage = _from_draft()
    _holds: Holds = _from_draft()
    _handoff: Handoff = _from_draft()
    _restated: dict[Write, list[Write]] = _from_draft()
    _draft: Draft | None = None

    def __init__(
        self,
        m: Machine,
        graph: Graph,
        location: Location,
        final: dict[int, Replay],
        passes: "Sequence[Pass] | None",
        seen: list[list[object]] | None = None,
    ) -> None:
        self.graph = graph
        outcome = graph.outputs[0].value
        self.result: R = None if graph.raises else outcome  # type: ignore[assignment]
        """What the call returned, or None if it raised."""
        self.exception: BaseException | None = outcome if graph.raises else None
        self._record = m.record
        self._home = next(iter(m.spaces.values())).value if m.spaces else {}
        self._ticket = m.ticket
        self._irreversible = m.irreversible
        self._location = location
        self._final = final
        self._passes = passes
        self._stage = "fresh"
        holds = m.record.journal.holds
        assert holds is not None
        self._holds = holds
        self._handoff = Handoff(m.record.journal, holds)
        modules = self._record.logs.get(id(sys.modules))
        if modules is not None and (modules.whole or modules.sized):
            for name in _IMPORTED_LATER:  # or importing them would make this capture stale
                import_module(name)
        self._restated = restate(m)
        if seen is None:
            self._record.journal.remember()
        else:
            self._record.journal.seen = seen
        if passes is not None:  # the user's may fail, which is for `capture` to say
            _ = self._generated

    @cached_property
    def _paths(self) -> Paths:
        record = self._record
        return Paths(self.graph.nodes, record.new, record.logs, record.registry).entitle(
            record.shared
        )

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        """In program order, and only on what existed before the call."""
        writes = self._record.writes
        if self._restated:
            writes = [each for write in writes for each in (write, *self._restated.get(write, ()))]
        return effects_of(writes, self._paths)

    def _view(self) -> CaptureView:
        return CaptureView(
            name=self.graph.name,
            location=self._location,
            value=self.graph.outputs[0].value,
            raised=self.graph.raises,
            stage=self._stage,
            effects=self.effects,
            writes=self._record.writes,
            new_ids=self._record.new,
            paths=self._paths,
            graph=self.graph,
            pipeline=lambda: self._pipeline,
            restore=lambda: self.restore,
        )

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from sideeffect.passes import run_passes

        graph = self.graph.with_nodes(self._replayable(self.graph.nodes))
        graph.evaluated = True
        return run_passes(graph, self._passes, registry=self._record.registry)

    def _replayable(self, nodes: Sequence[N]) -> Sequence[N | Write]:
        """`nodes`, with one store of the last state for all writes to an object logged by state."""
        if not self._final:
            return nodes
        last = {write.place: write for write in self._record.writes if write.place in self._final}
        replayable: list[N | Write] = []
        for node in nodes:
            replayable.append(node)
            if isinstance(node, Write) and node.place in last:
                node.traits |= int(Trait.DONE)
                if last[node.place] is node:
                    replayable += [_put(call, node) for call in self._final[node.place]]
        return replayable

    @cached_property
    def _generated(self) -> tuple[FunctionType, list[Node]]:
        return self._generate({})

    def _generate(self, streams: dict[str, Node]) -> tuple[FunctionType, list[Node]]:
        """The restore function, and what its cells hold. `streams` have been rebound since."""
        from sideeffect.codegen.restore import generate_restore
        from sideeffect.passes.merging import net_runs

        chosen = None if self._passes is None else self._pipeline.graph.writes
        with Collector().stage("codegen", self.graph):
            if chosen is None:
                # All that the default passes change in the restore, at a cost for each write alone.
                runs = net_runs(self._replayable(self._record.writes), self._record.registry)
                chosen = self._record.merge_stores(runs)
            writes = [write for write in chosen if not write.traits & _SKIPPED]
            writes = self._handoff.placed_in(redirects.redirected(writes, streams))
            name = f"restore_{self.graph.name.strip('<>')}"
            return generate_restore(name, self._location.file, writes, self._home)

    @cached_property
    def restore(self) -> Callable[[], None]:
        """The generated function that `commit` runs. `dis.dis` shows it."""
        from sideeffect.codegen.restore import name_cells

        function, held = self._generated
        name_cells(function, list(map(self._label, held)))
        return function

    def _label(self, node: Node) -> str:
        if path := self._paths.name(node.value):
            return path
        return (show_constant(node) if node.op is Op.CONST else preview(node.value)) or "globals"

    @entry_point
    def commit(self) -> R:
        """Carry out the effects, once. Returns the result, or raises the call's exception.

        Raises CaptureError, and changes nothing, if this is the second commit or if something that
        the call read or overwrote has changed since.
        """
        record = self._record
        streams = {
            name: stream
            for name, stream in redirects.only_read(record).items()
            if redirects.can_follow(record, self.graph, name, stream)
        }
        restore = (self._generate(streams) if streams else self._generated)[0]
        finally_(self._commit, (restore, streams), self._holds.let_go, ())
        try:
            return return_or_raise(self)
        except BaseException as error:
            if error is self.exception:  # leave this frame out of its traceback too
                TRACEBACK.__set__(error, TRACEBACK.__get__(error).tb_next)
            raise

    def _commit(self, restore: Callable[[], None], streams: dict[str, Node]) -> None:
        journal = self._record.journal
        if self._stage != "fresh":
            self._refuse(Code.ALREADY_COMMITTED, "this capture has been committed before")
        self._holds.keep_needed()
        self._advance("fresh", "committed", "the capture", streams)
        done = False
        try:
            journal.prepare_commit()
            self._handoff.run(restore)
            done = self._ticket.committed = True
        except OvertakenError as overtaken:
            self._stage, done = "fresh", True
            journal.cancel_commit()
            self._refuse_stale(Change(overtaken.log.node, ""), "fresh", "the capture")
        except NotWrittenError as error:  # files come first, so nothing else has happened
            self._stage, done = "fresh", True
            journal.cancel_commit()
            raise error.__cause__ or error from None
        finally:
            if not done:  # Ctrl-C, or output that failed
                self._handoff.before_unwind()
                self._unwind()

    def _unwind(self) -> None:
        uninterrupted(self._record.journal.unwind)
        if self._record.journal.lost:
            Collector().refuse(not_undone(self._record, self._paths, "commit"))

    @entry_point
    def undo(self) -> None:
        """Take a commit back. What was printed stays printed.

        Raises CaptureError, and changes nothing, if something that the call read or wrote has
        changed since the commit.
        """
        if self._irreversible is not None and self._stage == "committed":
            Collector().refuse(self._irreversible._replace(component="commit", operation="undo"))
        finally_(self._undo, (), self._holds.let_go, ())

    def _undo(self) -> None:
        if self._stage == "committed":
            self._holds.keep_needed()
        self._advance("committed", "undone", "the commit", redirects.only_read(self._record))
        try:
            self._record.journal.prepare_undo()
        except BaseException:  # such as a full disk
            self._stage = "committed"
            raise
        self._ticket.committed = False
        self._unwind()

    def _advance(self, before: Stage, after: Stage, since: str, streams: dict[str, Node]) -> None:
        """Move on to the next stage, unless anything but `streams` has changed."""
        change = None
        if self._stage == before:
            seen = redirects.excused(self._record, streams) if streams else None
            change = self._record.journal.first_change(seen)
        with _turns:
            if self._stage != before:
                if before == "fresh":
                    self._refuse(Code.ALREADY_COMMITTED, "this capture has been committed before")
                message = "this capture has no commit to take back"
                self._refuse(Code.NOT_COMMITTED, message, operation="undo")
            if change is None:
                self._stage = after
                return
        self._refuse_stale(change, before, since)

    def _refuse_stale(self, change: Change, before: Stage, since: str) -> NoReturn:
        node = change.node
        at = node.location if node.location.line else None
        message = f"`{change.path(self._paths)}` has changed since {since}"
        if before == "fresh":
            self._refuse(Code.STALE, message, at)
        self._refuse(Code.STALE, message, at, "undo", "Take the later change back first.")

    def _refuse(
        self,
        code: Code,
        message: str,
        at: Location | None = None,
        operation: str = "commit",
        hint: str = "",
    ) -> NoReturn:
        stack = (at or self._location,)
        Collector().refuse(
            Diagnostic(code, message, stack, hint, component="commit", operation=operation)
        )

    def __str__(self) -> str:
        from sideeffect.report import table

        return table(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What IPython shows where it cannot show a page."""
        from sideeffect.report.text import short_table

        printer.text(short_table(self))

    def _repr_html_(self) -> str:
        from sideeffect.report import notebook

        return notebook(self)

    def __repr__(self) -> str:
        count = len(self.effects)
        parts = f"{count} effect{'s' * (count != 1)}", unfinished_body(self._view()), self._stage
        return f"<capture of {self.graph.name}: {', '.join(filter(None, parts))}>"


def of_draft(draft: Draft) -> Capture[Any]:
    """A capture that has only its result so far."""
    capture: Capture[Any] = Capture.__new__(Capture)
    capture._draft, capture.result, capture.exception = draft, draft.result, None
    return capture


def _complete(capture: Capture[object]) -> None:
    """Recall a draft. The capture changes in one step, so an interrupt leaves it a draft."""
    with _recalling:
        if capture._draft is not None:
            m, graph = recall(capture._draft)
            m.record.journal.holds = new_holds()
            whole: Capture[object] = Capture(m, graph, m.at, {}, None, m.as_observed())
            vars(capture).update(vars(whole) | vars(capture) | {"_draft": None})


@models.override(__name__, "_complete")
def _complete_in_trace(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    """A traced call looks at an earlier capture. A recall has no effects, so it is real."""
    m.unguarded("looks at a capture")
    _complete(args[0].value)
    return NONE


def was_stale(capture: Capture[R], error: CaptureError) -> bool:
    """Whether this error is the refusal of a commit that went stale, and that so did nothing."""
    is_ours = capture._stage == "fresh" and error is not capture.exception
    return is_ours and error.diagnostics[0].code is Code.STALE


def result_is_new(capture: Capture[object]) -> bool:
    """Whether the call made what it returned. Unlike a view, this names none of the effects."""
    return id(capture.result) in capture._record.new


def return_or_raise(capture: Capture[R]) -> R:
    """Return the call's result, or raise its exception with its traceback and context intact."""
    error = capture.exception
    if error is None:
        return capture.result
    traceback, context = TRACEBACK.__get__(error), CONTEXT.__get__(error)
    try:
        raise error
    except BaseException:
        TRACEBACK.__set__(error, traceback)
        CONTEXT.__set__(error, context)
        raise  # a bare raise adds no frame of ours to the traceback


def _put(call: tuple[object, ...], last: Write) -> Write:
    """One of the calls that give an object its last state. The effects list its own writes."""
    inputs = tuple(last.owner if value is last.owner.value else const(value) for value in call)
    where = (last.location, last.site, last.owner, last.place)
    if call[0] is list.__setitem__ and type(call[1]) is list:
        return Write(Op.SET_ITEM, inputs[1:], None, *where, traits=int(Trait.QUIET))
    return Write(Op.MUTATE, inputs, (), *where, traits=int(Trait.QUIET))


LIBRARY = Library(models=models)
