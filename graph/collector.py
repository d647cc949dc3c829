"""The error collector, through which every stage of a run reports."""

from itertools import islice
from types import TracebackType
from typing import NoReturn

from sideeffect.graph.diagnostics import HINTS, CaptureError, Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.location import CallStack, Location
from sideeffect.graph.preview import preview


class Collector:
    """The diagnostics of one run, in order and each once. Nothing is shared between runs.

    The pass manager calls `before`, `after` and `failed` around each pass. Other stages use
    `with collector.stage(...)`, which does the same, or only `report` and `refuse`.
    """

    __slots__ = ("_component", "_graph", "_pass", "_records")

    def __init__(self) -> None:
        self._records: dict[object, Diagnostic] = {}
        self.after()

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(self._records.values())

    def before(self, component: str, name: str = "", graph: Graph | None = None) -> None:
        """A stage, or its pass called `name`, starts work on `graph`."""
        self._component, self._pass, self._graph = component, name, graph

    def after(self) -> None:
        """It has ended. What it reported stays, as a break explains a run that worked."""
        self.before("")

    def failed(self, error: Exception) -> NoReturn:
        """It has raised `error`. One that has no code becomes one UNKNOWN record."""
        if isinstance(error, CaptureError) and (coded := _well_formed(error)):
            self.refuse(*coded, cause=error.__cause__)
        culprit = f"the pass `{self._pass}`" if self._pass else f"the stage `{self._component}`"
        hint = "Mend that pass, or leave it out of Tracer(passes=...)." if self._pass else ""
        message = f"{culprit} failed: {preview(error)}"
        self.refuse(Diagnostic(Code.UNKNOWN, message, _stack_of(error), hint), cause=error)

    def report(self, diagnostic: Diagnostic) -> Diagnostic:
        """Keep a diagnostic, with what it leaves out filled in. Returns the record."""
        record = diagnostic._replace(
            hint=diagnostic.hint or HINTS[diagnostic.code],
            component=diagnostic.component or self._component,
            subcomponent=diagnostic.subcomponent or self._pass,
            operation=diagnostic.operation or self._operation(diagnostic),
        )
        key = (record.code, record.message, record.subcomponent, record.operation, record.location)
        return self._records.setdefault(key, record)

    def refuse(self, *diagnostics: Diagnostic, cause: BaseException | None = None) -> NoReturn:
        """Report these, and end the run with all its records."""
        for diagnostic in diagnostics:
            self.report(diagnostic)
        self.after()
        raise CaptureError(self.diagnostics) from cause

    def _operation(self, diagnostic: Diagnostic) -> str:
        """That of the first node at the location, or else a name that opens the message."""
        if diagnostic.stack and self._graph is not None:
            for node in self._graph.nodes:
                if node.location == diagnostic.location:
                    return str(node.op)
        opening, *quoted = diagnostic.message.split("`", 2)
        return quoted[0] if not opening and len(quoted) == 2 else ""

    def stage(self, component: str, graph: Graph | None = None) -> "Collector":
        self.before(component, graph=graph)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.failed(error)
        self.after()


def _well_formed(error: CaptureError) -> tuple[Diagnostic, ...]:
    """The diagnostics of an error that a user's pass may have put together, if they are sound."""
    sound = all(
        isinstance(each, Diagnostic)
        and isinstance(each.code, Code)
        and isinstance(each.stack, tuple)
        and isinstance(each.notes, tuple)
        and all(isinstance(at, Location) for at in each.stack)
        and all(isinstance(text, str) for text in (each.message, each.hint, *each.notes))
        for each in error.diagnostics
    )
    return error.diagnostics if sound else ()


def _stack_of(error: Exception) -> CallStack:
    """Where it was raised, without the frame that caught it unless there is no other."""
    stack = []
    traceback = error.__traceback__
    while traceback is not None:
        stack.append(_location_of(traceback))
        traceback = traceback.tb_next
    return tuple(reversed(stack[1:] or stack))


def _location_of(traceback: TracebackType) -> Location:
    code = traceback.tb_frame.f_code
    spans = islice(code.co_positions(), max(0, traceback.tb_lasti) // 2, None)
    line, end_line, column, end_column = next(spans, (None,) * 4)
    line = line or code.co_firstlineno
    return Location(code.co_filename, line, column, end_line, end_column, code.co_qualname)
