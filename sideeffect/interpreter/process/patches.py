"""Leads a Python function that C code calls back into the tracer.

C calls `__hash__`, `__lt__` or `__repr__` straight from the class, so no wrapper can be passed
in its place. For the length of a capture, such a function's code is swapped for a stub. The stub
enters the tracer on the thread that is tracing, and runs the real code everywhere else.
"""

import sys
from gc import get_freeze_count, get_referents, get_referrers, is_tracked
from threading import RLock
from types import CodeType, FunctionType

from sideeffect.graph.nodes import Node
from sideeffect.rules.log import Log
from sideeffect.rules.stubs import Entry, Patch, code_of

_patches: dict[int, Patch] = {}
_lock = RLock()


def functions_of(code: CodeType) -> list[FunctionType]:
    """Search the heap. Another thread's capture may have patched one since its frame started."""
    with _lock:
        found = [*get_referrers(code), *(each.function() for each in _patches.values())]
        return [item for item in found if type(item) is FunctionType and code_of(item) is code]


def frozen_functions_of(code: CodeType, *roots: object) -> list[FunctionType]:
    """`gc.freeze` hides objects from a search of the heap, so walk from modules and `roots`."""
    seen: dict[int, object] = {}
    level = [sys.modules, *roots] if get_freeze_count() else []
    while level:
        fresh = {id(item): item for item in level if is_tracked(item) and id(item) not in seen}
        seen |= fresh
        level = get_referents(*fresh.values())
    return [item for item in seen.values() if type(item) is FunctionType and code_of(item) is code]


class _OwnCode:
    """Reads `__code__` for a log. A stub that another thread's capture put there is no change."""

    __name__ = "__code__"

    def __get__(self, function: FunctionType, _: object = None) -> CodeType:
        return code_of(function)


OWN_CODE = _OwnCode()


class CodeLog(Log):
    """The functions that a call has entered, whose code must still be the same at the commit."""

    __slots__ = ()

    def observe(self) -> list[object]:
        return [code_of(node.value) for node in self.target.values()]

    def describe(self, index: int) -> str:
        return ".__code__"

    def node_at(self, index: int) -> Node:
        return list(self.target.values())[index]  # type: ignore[no-any-return]


def patch(function: FunctionType, user: object, entry: Entry) -> None:
    with _lock:
        found = _patches.get(id(function))
        if found is None:
            found = _patches[id(function)] = Patch(function, entry)
        found.users.add(id(user))
        function.__code__ = found.stub


def release(function: FunctionType, user: object) -> None:
    """Take a patch off, unless a capture on another thread still needs it."""
    with _lock:
        found = _patches.get(id(function))
        if found is not None:
            found.users.discard(id(user))
            if not found.users:
                if function.__code__ is found.stub:
                    function.__code__ = found.code
                del _patches[id(function)]
