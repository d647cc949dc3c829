"""Stubs: code to swap for a Python function's own, so that each call of it comes to us."""

from collections.abc import Callable
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType
from typing import Any
from weakref import ref

KIND = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
"""The flags by which `inspect` tells kinds of function. Only an instruction makes a generator."""
_HOLE = "the patch goes here"

Entry = Callable[[FunctionType, tuple[object, ...], dict[str, object]], object]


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
            # The flag keeps CPython from warning.
            co_flags=template.co_flags | code.co_flags & KIND,
        )

    def enter(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        return self.entry(self.function(), args, kwargs)  # type: ignore[arg-type]


_templates: dict[int, CodeType] = {}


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
