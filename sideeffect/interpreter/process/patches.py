"""Leads a Python function that C code calls back into the tracer.

C calls `__hash__`, `__lt__` or `__repr__` straight from the class, so no wrapper can be passed
in its place. For the length of a capture, such a function's code is swapped for a stub. The stub
enters the tracer on the thread that is tracing, and runs the real code everywhere else.
"""

from collections.abc import Callable
from gc import get_referrers
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from threading import RLock
from types import CodeType, FunctionType
from typing import Any
from weakref import ref

from sideeffect.graph.nodes import Node
from sideeffect.rules.log import Log

_KIND = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_HOLE = "the patch goes here"

Entry = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]


class Patch:
    __slots__ = ("code", "entry", "function", "stub", "users")

    def __init__(self, function: FunctionType, entry: Entry) -> None:
        # Code objects are hidden from the garbage collector, so a stub must not close a cycle.
        self.function = ref(function)
        self.entry = entry
        self.code = code = function.__code__
        self.users: set[int] = set()
        template = _template(len(code.co_freevars))
        self.stub = template.replace(
            co_consts=tuple(self if item == _HOLE else item for item in template.co_consts),
            co_name=code.co_name,
            co_qualname=code.co_qualname,
            # Only an instruction makes a generator. The flag keeps CPython from warning.
            co_flags=template.co_flags | code.co_flags & _KIND,
        )

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.entry(self.function(), args, kwargs)  # type: ignore[arg-type]


_templates: dict[int, CodeType] = {}
_patches: dict[int, Patch] = {}
_lock = RLock()


def _template(free: int) -> CodeType:
    """A stub for a function that has so many free variables, which new code must match."""
    if free not in _templates:
        names = ", ".join(f"free{number}" for number in range(free))
        source = (
            f"def outer({names}):\n"
            f"    def stub(*args, **kwargs):\n"
            f"        return {_HOLE!r}.enter(args, kwargs)\n"
            f"        [{names}]\n"
            f"    return stub"
        )
        space: dict[str, Any] = {}
        exec(compile(source, __file__, "exec"), space)
        _templates[free] = space["outer"](*range(free)).__code__
    return _templates[free]


def code_of(function: FunctionType) -> CodeType:
    """A function's own code, whether or not it is patched."""
    code = function.__code__
    if code.co_filename == __file__:
        return next((item.code for item in code.co_consts if type(item) is Patch), code)
    return code


def functions_of(code: CodeType) -> list[FunctionType]:
    """Search the heap. Another thread's capture may have patched one since its frame started."""
    with _lock:
        found = [*get_referrers(code), *(each.function() for each in _patches.values())]
        return [item for item in found if type(item) is FunctionType and code_of(item) is code]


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


def unpatched(function: FunctionType) -> FunctionType:
    """A twin of a function that runs its own code."""
    twin = FunctionType(
        code_of(function),
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    twin.__qualname__ = function.__qualname__
    return twin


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
