"""How a run is refused, and the limits on its steps and memory that lead to a refusal."""

from typing import NoReturn

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.location import NOWHERE
from sideeffect.graph.nodes import Site, call_stack
from sideeffect.interpreter.budget import PORTION, Budget, forecast
from sideeffect.interpreter.settings import Limits, Settings
from sideeffect.interpreter.signals import Barrier, Retry

_BYTES_PER_STEP = 1024
"""Making a large value costs one step for so many bytes."""


class Refusals:
    """The base of every machine: where in the source it is, and what it may still spend."""

    __slots__ = ("at", "budget", "fuel", "room", "settings", "site")

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.at = NOWHERE
        self.site: Site = None
        self.fuel = min(PORTION, settings.limits.steps)
        """The steps that are left of the present portion."""
        self.budget: Budget | None = None
        self.room = settings.limits.memory
        """The bytes that large values may still take."""

    def diagnose(self, code: Code, message: str, hint: str = "") -> Diagnostic:
        return Diagnostic(code, message, call_stack(self.at, self.site), hint, component="tracer")

    def refuse(self, code: Code, message: str, hint: str = "") -> NoReturn:
        raise Barrier(self.diagnose(code, message, hint))

    def retry(self, code: Code, message: str) -> NoReturn:
        raise Retry(self.diagnose(code, message))

    def unguarded(self, what: str) -> None:
        """What follows looks at values without the primitives, so no guard could cover it."""

    def refill_step_budget(self) -> None:
        """`fuel` is below zero: take the next portion of it, or refuse."""
        limits = self.settings.limits
        budget = self.budget = self.budget or Budget(limits)
        self.fuel = budget.deal(-self.fuel)
        due = budget.is_due()
        if self.fuel < 0 or (due and budget.is_late()):
            spent = f"{limits.steps:,} steps" if self.fuel < 0 else f"{budget.seconds:g} s"
            more = max(limits.steps, Limits().steps if self.fuel >= 0 else 0) * 10
            self.refuse(
                Code.STEP_LIMIT,
                f"the call is still running after {spent}",
                f"If it does end, raise the limit: Tracer(limits=Limits(steps={more:_})).",
            )
        if due and budget.is_too_large():
            self._refuse_memory()

    def spend(self, steps: int) -> None:
        self.fuel -= steps
        if self.fuel < 0:
            self.refill_step_budget()

    def weigh(self, size: int) -> None:
        """Account for a large value."""
        self.room -= size
        self.fuel -= size // _BYTES_PER_STEP
        if self.room < 0:
            self._refuse_memory()

    def foresee(self, symbol: object, left: object, right: object) -> None:
        """Refuse an operation before it starts, if it alone would pass a limit."""
        size, steps = forecast(symbol, left, right)
        if size > self.room:
            self._refuse_memory()
        if steps:
            self.spend(steps)

    def _refuse_memory(self) -> NoReturn:
        memory = self.settings.limits.memory
        self.refuse(
            Code.MEMORY_LIMIT,
            f"the values that the call computes take more than {memory:,} bytes",
            f"Raise the limit: Tracer(limits=Limits(memory={memory * 4:_})).",
        )
