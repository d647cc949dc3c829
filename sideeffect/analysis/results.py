"""What the analyser tells its user."""

from dataclasses import dataclass
from typing import Literal

from sideeffect.graph.location import CallStack, Location
from sideeffect.record.kinds import Kind

Verdict = Literal["pure", "effects", "unknown"]
Root = Literal["argument", "self", "global", "outside"]

CALLBACK = "it is a callback that the function was given"


@dataclass(frozen=True)
class PossibleEffect:
    """A change that some path through a function may make."""

    kind: Kind
    target: str
    """A path from a parameter, global or cell. `[*]` is any item, and `.**` any depth."""
    location: Location
    """Of the write itself, which may be in a callee."""
    stack: CallStack
    """`location`, then the calls that lead to it, innermost first."""
    method: str = ""
    """For a call or output: what is called."""
    cache_fill: bool = False
    """The write is a `cached_property` keeping its value."""
    root: Root = "argument"
    """What the target is reached from. A cell counts as `global`, and output as `outside`."""

    def describe(self) -> str:
        """The effect without its place: `call rows[*] (append)`."""
        note = "cache fill" if self.cache_fill else self.method
        return f"{self.kind} {self.target}" + (f" ({note})" if note else "")

    def __str__(self) -> str:
        return f"{self.location}: {self.describe()}"


@dataclass(frozen=True)
class Unknown:
    """A call, or another operation, that the analyser cannot see through."""

    call: str
    reason: str
    location: Location
    stack: CallStack

    def describe(self) -> str:
        return f"unknown {self.call}: {self.reason}"

    def __str__(self) -> str:
        return f"{self.location}: {self.describe()}"


@dataclass(frozen=True)
class Suspect:
    """An effect that is probably a bug."""

    code: str
    message: str
    effect: PossibleEffect
    location: Location
    """The expression in the function's own lines that makes the change, or calls what does."""
    source: str
    """That line."""

    @property
    def stack(self) -> CallStack:
        return self.effect.stack

    def describe(self) -> str:
        return self.message


@dataclass(frozen=True)
class Summary:
    """All that a function may change. With any `unknowns`, it may change more than `effects`."""

    qualname: str
    location: Location
    effects: tuple[PossibleEffect, ...]
    unknowns: tuple[Unknown, ...]

    @property
    def verdict(self) -> Verdict:
        return "unknown" if self.unknowns else "effects" if self.effects else "pure"

    def __str__(self) -> str:
        lines = [f"  {finding}" for finding in (*self.effects, *self.unknowns)]
        return "\n".join([headline(self), *lines])


def headline(summary: Summary) -> str:
    """The function and its verdict: `retry: unknown, only through its callback`."""
    is_clear = summary.unknowns and all(each.reason == CALLBACK for each in summary.unknowns)
    note = ", only through its callback" if is_clear else ""
    return f"{summary.qualname}: {summary.verdict}{note}"
