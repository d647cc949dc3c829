"""Lets CPython carry on with a traced generator that outlives its capture."""

from collections.abc import Callable
from typing import Any

from sideeffect.codegen.resume import Resumer
from sideeffect.graph.instructions import ResumePoint
from sideeffect.interpreter.frames import Frame


class Ticket:
    """Shared by the generators of one capture. Until it is committed, dropping one does nothing."""

    __slots__ = ("committed",)

    def __init__(self) -> None:
        self.committed = False


class Parked:
    """A suspended frame as plain values, from which a native generator is made at its next step.

    With no `point`, the frame has not started, and `call` makes the generator again.
    """

    def __init__(
        self,
        frame: Frame,
        point: ResumePoint | None,
        ticket: Ticket,
        call: Callable[[], object] | None = None,
    ) -> None:
        self.ticket = ticket
        self.point = point
        self.call = call
        self.native: Any = None
        self.inner: Any = None
        self.code = frame.program.code
        self.globals = frame.globals.value
        slots = frame.registers[: len(frame.program.routine.names)]
        stack = [None if r is None else frame.registers[r] for r in (point.stack if point else ())]
        self.bound = tuple(node is not None for node in slots)
        self.layout = (*(node is not None for node in stack), True)
        self.slots = [node and node.value for node in slots]
        self.stack = [*(node.value for node in stack if node is not None), None]

    def _revive(self) -> object:
        if self.point is None:
            assert self.call is not None
            return self.call()
        resumer = Resumer(self.code, self.point.offset, self.bound, self.layout)
        native = resumer(self.globals, self.slots, self.stack)
        native.send(None)  # yields the dummy on top of the stack, and so is suspended in place
        return native

    def step(self, sent: object, error: BaseException | None) -> tuple[bool, bool, object]:
        if self.native is None:
            if isinstance(error, GeneratorExit) and not self.ticket.committed:
                return True, False, None
            self.native = self._revive()
            self.slots = self.stack = self.call = None  # type: ignore[assignment]
        if hasattr(self.native, "asend"):
            return self._step_asynchronously(sent, error)
        try:
            return (
                False,
                False,
                self.native.send(sent) if error is None else self.native.throw(error),
            )
        except StopIteration as stop:
            return True, False, stop.value

    def _step_asynchronously(
        self, sent: object, error: BaseException | None
    ) -> tuple[bool, bool, object]:
        if self.inner is None:
            self.inner = self.native.asend(sent) if error is None else self.native.athrow(error)
            sent = error = None
        try:
            return False, True, self.inner.send(sent) if error is None else self.inner.throw(error)
        except StopIteration as stop:
            self.inner = None
            return False, False, stop.value
        except StopAsyncIteration:
            return True, False, None
