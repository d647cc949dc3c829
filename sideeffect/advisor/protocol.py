"""What `jit` asks about a call, and the default answer."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sideeffect.graph.location import NOWHERE, Location


class CallSite(NamedTuple):
    """A call of a Python function that `jit` may inline, or leave as a call."""

    callee_size: int
    """The number of neutral instructions in the callee."""
    depth: int
    """How many inlined calls this one is inside: 0 in the jitted function itself."""
    callee_loops: int
    """The number of backward jumps in the callee."""
    earlier_calls: int
    """How often this trace has called the same code before."""
    constant_arguments: int
    effects: int
    """The number of effects that the trace has recorded so far."""
    trace_size: int
    """The number of nodes in the trace so far."""
    name: str = ""
    location: Location = NOWHERE


FEATURES = CallSite._fields[: CallSite._fields.index("name")]
"""The fields that a log holds and a model can take, in column order."""


class Advice(Protocol):
    """An answer, which wants to hear what came of it."""

    @property
    def inline(self) -> bool: ...

    def record(self, inlined: bool, delta_size: int) -> None:
        """Called once: whether the call was inlined in the end, and how many nodes that added."""


class Advisor(Protocol):
    """Decides on inlining. Its answers change speed, and never a result or an effect."""

    def advise(self, site: CallSite) -> Advice: ...


@dataclass(frozen=True, slots=True)
class Decision:
    """Advice that takes no interest in the outcome."""

    inline: bool

    def record(self, inlined: bool, delta_size: int) -> None:
        pass


@dataclass(frozen=True, slots=True)
class HeuristicAdvisor:
    """Inlines every call, unless the callee or the trace is already very large."""

    max_callee_size: int = 2_000
    max_trace_size: int = 50_000

    def advise(self, site: CallSite) -> Decision:
        return Decision(
            site.callee_size <= self.max_callee_size and site.trace_size <= self.max_trace_size
        )
