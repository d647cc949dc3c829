"""What a real call has changed, and the undo of that."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.location import Location
from sideeffect.interpreter.own_code import entry_point
from sideeffect.record.effects import Effect
from sideeffect.record.paths import Paths
from sideeffect.rules import Registry
from sideeffect.snapshot import Difference
from sideeffect.snapshot.restoring import obstacles, restore
from sideeffect.view import Stage, WatchView, unfinished_body

R = TypeVar("R")
_turns = Lock()


class Findings(NamedTuple):
    """All that outlasts a picture."""

    effects: tuple[Effect, ...]
    differences: Sequence[Difference]
    unseen: tuple[str, ...]
    unseen_arguments: tuple[str, ...]
    registry: Registry


class Watch(Generic[R]):
    """What a real call or a block changed. `sideeffect.watch` and `watching` make one."""

    def __init__(self, name: str, location: Location, is_block: bool = False) -> None:
        self.result: R = None  # type: ignore[assignment]
        """What the call returned. It is None if the call raised, and for a block."""
        self.exception: BaseException | None = None
        self._name = name
        self._location = location
        self._is_block = is_block
        self._stage: Stage = "committed"
        self._findings: Findings | None = None

    @property
    def _found(self) -> Findings:
        if self._findings is None:
            raise RuntimeError("what a block changes is known only once it has ended")
        return self._findings

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The net change to what existed before, in the order in which it came about."""
        return self._found.effects

    @property
    def unseen(self) -> tuple[str, ...]:
        """The targets of the objects that could not be looked into, and so may have changed."""
        return self._found.unseen

    def _view(self) -> WatchView:
        raised = self.exception is not None
        return WatchView(
            name=self._name,
            location=self._location,
            value=self.exception if raised else self.result,
            raised=raised,
            stage=self._stage,
            effects=self.effects,
            writes=(),
            new_ids={id(self.result)},
            paths=Paths((), {}),
            unseen=self.unseen,
            is_block=self._is_block,
        )

    @entry_point
    def undo(self) -> None:
        """Put memory back. Files, processes, connections, threads and output stay as they are.

        Raises CaptureError, and changes nothing, if some change cannot be put back or has been
        changed again. A cache fill of which that is true is left alone.
        """
        in_memory = [each for each in self._found.differences if not each.facet.outside]
        with _turns:
            if self._stage == "undone":
                self._refuse(Code.NOT_COMMITTED, "this call has been undone before")
            for difference, stale in obstacles(in_memory):
                if difference.cache_fill:
                    continue
                target, at = f"`{difference.target}`", difference.stack
                if stale:
                    message = f"{target} has changed again since the call"
                    self._refuse(Code.STALE, message, at, "Take the later change back first.")
                message = f"{target} cannot be put back: {difference.new_text}"
                self._refuse(Code.IRREVERSIBLE, message, at, "Pass the call a copy, or a new one.")
            restore(in_memory, self._found.registry)
            self._stage = "undone"

    def _refuse(
        self, code: Code, message: str, stack: tuple[Location, ...] = (), hint: str = ""
    ) -> NoReturn:
        at = stack or (self._location,)
        Collector().refuse(Diagnostic(code, message, at, hint, component="watch", operation="undo"))

    def __str__(self) -> str:
        from sideeffect.report import table

        return table(self)

    def _repr_html_(self) -> str:
        from sideeffect.report import notebook

        return notebook(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from sideeffect.report.text import short_table

        printer.text(short_table(self))

    def __repr__(self) -> str:
        if self._findings is None:
            return f"<watch of {self._name}: running>"
        count = len(self.effects)
        parts = [f"{count} effect{'s' * (count != 1)}"]
        parts += [f"{len(self.unseen)} unseen"] * bool(self.unseen)
        parts += filter(None, [unfinished_body(self._view())])
        parts += ["undone"] * (self._stage == "undone")
        return f"<watch of {self._name}: {', '.join(parts)}>"


def conclude(run: Watch[R], findings: Findings) -> None:
    run._findings = findings


def unseen_arguments(run: Watch[R]) -> tuple[str, ...]:
    """Those of `unseen` that the arguments reach."""
    return run._found.unseen_arguments
