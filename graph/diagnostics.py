"""Why something was refused or went wrong, in a form for people and for programs."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from sideeffect.graph.location import NOWHERE, CallStack, Location


class Code(IntEnum):
    """Stable: a name or number is never reused. docs/errors.md explains each."""

    UNKNOWN = 0
    UNSUPPORTED_INSTRUCTION = 10
    NO_RULE = 11
    BARRIER = 12
    OPAQUE_STORE = 13
    FOREIGN_ITERATOR = 14
    UNTRACED_CALLBACK = 15
    FINALIZER = 16
    INTROSPECTION = 17
    NESTED_CAPTURE = 18
    PROFILER_ACTIVE = 19
    WOULD_BLOCK = 20
    NOT_RESTORABLE = 21
    STEP_LIMIT = 30
    DEPTH_LIMIT = 31
    MEMORY_LIMIT = 32
    STALE = 40
    ALREADY_COMMITTED = 41
    NOT_COMMITTED = 42
    IRREVERSIBLE = 43
    NOT_COMPILABLE = 50
    VARIANT_LIMIT = 51
    UNROLL_LIMIT = 52
    NOT_INLINED = 53
    ARRAY_VALUE_NEEDED = 54
    WRITE_UNDER_TRANSFORM = 55
    INVALID_GRAPH = 60


class Diagnostic(NamedTuple):
    """What happened, where, and what to try."""

    code: Code
    message: str
    stack: CallStack = ()
    hint: str = ""
    notes: tuple[str, ...] = ()
    component: str = ""
    subcomponent: str = ""
    operation: str = ""

    @property
    def location(self) -> Location:
        return self.stack[0] if self.stack else NOWHERE

    def __str__(self) -> str:
        lines = [f"{self.location}: {self.code.name}: {self.message}", *self.notes]
        lines += [f"  called from {location}" for location in self.stack[1:]]
        return "\n".join([*lines, f"  hint: {self.hint}"] if self.hint else lines)


class CaptureError(Exception):
    """A refusal. Nothing was changed."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))
