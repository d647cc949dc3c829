"""Ready-made models, and questions about functions, that several descriptions use."""

from collections.abc import Callable
from sys import stdlib_module_names
from types import FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, const
from sideeffect.rules.context import Args, Context, Kwargs
from sideeffect.rules.log import Log
from sideeffect.rules.models import Body
from sideeffect.rules.rule import OBSERVES
from sideeffect.rules.stubs import code_of


def quiet(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """The override for a function that only keeps its library's books, which is no effect."""
    with cx.quietly():
        return cx.trace(function, args, kwargs)


def interning(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """As `quiet`, for a function that keeps its result and gives that to every later caller."""
    result = quiet(cx, function, args, kwargs)
    cx.share(result)
    return result


class _SettingLog(Log):
    """`target` is the setter."""

    __slots__ = ("first", "get")

    def __init__(self, setter: Callable[..., object], get: Callable[[Any], object]) -> None:
        super().__init__(setter, const(setter, setter.__module__.lstrip("_")), old=True)
        self.get = get
        self.first = get(setter)

    def undo(self) -> None:
        self.target(self.first)

    def observe(self) -> list[object]:
        return [self.get(self.target)]


class _Settings(dict[object, _SettingLog]):
    """By setter."""


def setting(get: Callable[[Any], object]) -> Body:
    """The model for a function that sets one value of the process. `get(setter)` reads that."""

    def set_it(cx: Context, setter: Callable[..., object], /, *args: Node, **kwargs: Node) -> Node:
        logs = cx.state(_Settings)
        if setter not in logs:
            logs[setter] = _SettingLog(setter, get)
            cx.keep(logs[setter])
        result = cx.native(setter, OBSERVES, args, kwargs)
        if args or kwargs:
            now = get(setter)
            cx.record_call(logs[setter], (const(setter), const(now)), (setter, now), 0)
        return result

    return set_it


def unless_asked_to_print(position: int, keyword: str) -> Body:
    """The model for C code that prints if one of its arguments is true. It declines if not."""

    def check(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> None:
        asked = args[position] if position < len(args) else kwargs.get(keyword)
        if asked is not None and cx.truth(asked):
            name = ".".join(cx.registry.name_of(function) or ())
            message = f"`{name}` prints from C code, which can be neither undone nor put off"
            cx.refuse(Code.BARRIER, message, "Turn its messages off, or use `sideeffect.watch`.")

    return check


def is_standard(function: object) -> bool:
    """Whether this is a Python function of the standard library."""
    module = function.__globals__.get("__name__") if type(function) is FunctionType else None
    return type(module) is str and module.partition(".")[0] in stdlib_module_names


def cell_of(function: Any, name: str) -> Any:
    """A free variable of a function, or None if it has no such."""
    cells = dict(zip(code_of(function).co_freevars, function.__closure__ or (), strict=True))
    return cells[name].cell_contents if name in cells else None
