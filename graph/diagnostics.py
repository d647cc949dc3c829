"""Why something was refused or went wrong, in a form for people and for programs."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from sideeffect.graph.location import NOWHERE, CallStack, Location

FORMAT_VERSION = 1
"""Of the JSON that `CaptureError.to_json` writes."""
_LONGEST_NOTE = 1024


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
    NOT_UNDONE = 44
    NOT_COMPILABLE = 50
    VARIANT_LIMIT = 51
    UNROLL_LIMIT = 52
    NOT_INLINED = 53
    ARRAY_VALUE_NEEDED = 54
    WRITE_UNDER_TRANSFORM = 55
    INVALID_GRAPH = 60


_MOVE_IT = "Move this out of the traced function."
_RAISE_LIMIT = "Raise the limit: Tracer(limits=Limits({}=...))."
HINTS = {
    Code.UNKNOWN: "This is a fault of sideeffect. Please report it with this message.",
    Code.UNSUPPORTED_INSTRUCTION: _MOVE_IT,
    Code.NO_RULE: "Say what the callable does, with Tracer(rules=...).",
    Code.BARRIER: "Move this out of the traced function, or use `watch`, which runs it for real.",
    Code.OPAQUE_STORE: "Make the change after the traced function returns.",
    Code.FOREIGN_ITERATOR: "Pass a list of its items.",
    Code.UNTRACED_CALLBACK: "Call it from Python instead.",
    Code.FINALIZER: "Finish or close the object before the traced function lets go of it.",
    Code.INTROSPECTION: _MOVE_IT,
    Code.NESTED_CAPTURE: "Make this call before or after the outer one.",
    Code.PROFILER_ACTIVE: "Stop the profiler, or another tool that monitors this process.",
    Code.WOULD_BLOCK: "Wait for it before the traced function is called.",
    Code.NOT_RESTORABLE: _MOVE_IT,
    Code.STEP_LIMIT: _RAISE_LIMIT.format("steps"),
    Code.DEPTH_LIMIT: "Check that the recursion ends, and capture from a shallower stack.",
    Code.MEMORY_LIMIT: _RAISE_LIMIT.format("memory"),
    Code.STALE: "Capture the call again.",
    Code.ALREADY_COMMITTED: "Capture the call again.",
    Code.NOT_COMMITTED: "Call undo() once, after commit(). A dry run needs no undo.",
    Code.IRREVERSIBLE: "Pass a list in place of an iterator if the commit may have to be undone.",
    Code.NOT_UNDONE: "Check that value. Threads that share it should hold one lock to change it.",
    Code.NOT_COMPILABLE: "Move this out of the compiled function, or leave it to CPython.",
    Code.VARIANT_LIMIT: _RAISE_LIMIT.format("variants"),
    Code.UNROLL_LIMIT: _RAISE_LIMIT.format("unroll"),
    Code.NOT_INLINED: "Give the Tracer another advisor if this call should be inlined.",
    Code.ARRAY_VALUE_NEEDED: "Use jax.numpy.where or jax.lax.cond in place of the Python value.",
    Code.WRITE_UNDER_TRANSFORM: "Return the value, and store it outside the transformation.",
    Code.INVALID_GRAPH: "Build the new graph with Graph.edit, and try it with Graph.check.",
}
"""What to try, for a diagnostic that has no hint of its own."""


class Diagnostic(NamedTuple):
    """What happened, where, and what to try.

    `component` is the stage that reported it, `subcomponent` the pass, and `operation` the name
    of the operation at that place.
    """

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
        from sideeffect.graph.messages import labelled, show_problem

        lines = show_problem(self.stack, self.code.name, self.message)
        for note in self.notes:
            lines += labelled("note", note)
        return "\n".join(lines + labelled("hint", self.hint or HINTS[self.code]))

    def as_json(self) -> dict[str, object]:
        """The record as the JSON form of TensorFlow Lite's `ConverterErrorData`."""
        notes = [*self.notes, f"hint: {self.hint or HINTS[self.code]}"]
        calls = [_call(at) for at in self.stack if at != NOWHERE]
        record = {
            "component": _utf8(self.component),
            "subcomponent": _utf8(self.subcomponent),
            "error_code": f"ERROR_{self.code.name}" if self.code else "UNKNOWN",
            "error_message": "\n".join([_utf8(self.message), *map(_cut, notes)]),
            "operator": self.operation and {"name": _utf8(self.operation)},
            "location": {"type": "CALLSITELOC" if calls else "UNKNOWNLOC", "call": calls},
        }
        return {field: content for field, content in record.items() if content}


def _utf8(text: str) -> str:
    """Without lone surrogates, which a file name may hold and which readers of JSON reject."""
    return text.encode(errors="backslashreplace").decode()


def _cut(note: str) -> str:
    data = _utf8(note).encode()
    return data[:_LONGEST_NOTE].decode(errors="ignore") + "..." * (len(data) > _LONGEST_NOTE)


def _call(at: Location) -> dict[str, object]:
    column = {} if at.column is None else {"column": at.column + 1}
    source = {"filename": _utf8(at.file), "line": at.line, **column}
    return {"name": _utf8(at.function), "source": source}


class CaptureError(Exception):
    """A refusal. Nothing was changed, but for an import that it notes, or as NOT_UNDONE says."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def to_json(self) -> str:
        """A JSON document with `version` and `diagnostics`. docs/errors.md has the fields."""
        import json

        records = [diagnostic.as_json() for diagnostic in self.diagnostics]
        return json.dumps({"version": FORMAT_VERSION, "diagnostics": records}, indent=2)
