"""Settings of the process that can be read and set again, and so undone."""

import os
import sys
from _csv import field_size_limit
from collections.abc import Callable
from typing import Any

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.scopes import program_frame
from sideeffect.interpreter.models.support import record_call
from sideeffect.rules.log import Log
from sideeffect.rules.rule import OBSERVES
from sideeffect.rules.vocabulary import KEEP, SHOW, WRITE, changes

_GETTERS: dict[str, Callable[[], object]] = {
    "field_size_limit": field_size_limit,
    "set_int_max_str_digits": sys.get_int_max_str_digits,
}


class SettingLog(Log):
    """`target` is the setter."""

    __slots__ = ("first", "get")

    def __init__(self, node: Node, setter: Callable[[Any], object], get: Callable[[], Any]) -> None:
        super().__init__(setter, node, old=True)
        self.get = get
        self.first = get()

    def undo(self) -> None:
        self.target(self.first)

    def observe(self) -> list[object]:
        return [self.get()]


@model("_csv", "field_size_limit")
@model("sys", "set_int_max_str_digits")
def _set(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    if function not in m.notes:
        owner = const(function, function.__module__.lstrip("_"))
        m.notes[function] = SettingLog(owner, function, _GETTERS[function.__name__])
        m.record.keep(m.notes[function])
    log, result = m.notes[function], m.native(function, OBSERVES, args, kwargs)
    if args or kwargs:
        record_call(m, log, (const(function), const(log.get())), (function, log.get()), traits=0)
    return result


@model("_csv", "register_dialect unregister_dialect")
def _register(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    def register_dialect(_: object, /, *values: Any, **named: Any) -> None:
        function(*values, **named)

    dialects = const(function.__self__._dialects, "csv.dialects")
    register_dialect.__name__ = function.__name__
    result = m.native(register_dialect, changes(WRITE, SHOW, KEEP), (dialects, *args), kwargs)
    m.record.by_state[id(dialects.value)] = m.record.logs[id(dialects.value)]
    return result


class _VariableLog(Log):
    """One variable of the C library's environment, which only the commit changes."""

    __slots__ = ("first", "written")

    def __init__(self, name: bytes, first: bytes | None) -> None:
        super().__init__(name, const(os.environ, "os.environ"), old=True)
        self.first = first
        self.written = False

    def put(self, value: bytes | None) -> None:
        self.written = True
        if value is None:
            os.unsetenv(self.target)
        else:
            os.putenv(self.target, value)

    def undo(self) -> None:
        if self.written:
            self.put(self.first)

    def observe(self) -> list[object]:
        return []


@model("posix", "putenv unsetenv")
def _environment(m: Machine, function: Any, name: Node, value: Node = NONE, /) -> Node | None:
    """Only for `os.environ`, whose own dict shows the change and holds the old value."""
    frame, key, text = program_frame(m), name.value, value.value
    if frame is None or frame.globals.value is not vars(os) or type(key) is not bytes:
        return None
    if not key or b"=" in key or b"\0" in key + (text or b""):
        return None
    if ("environment", key) not in m.notes:
        m.notes["environment", key] = log = _VariableLog(key, vars(os.environ)["_data"].get(key))
        m.record.keep(log)
    log = m.notes["environment", key]
    record_call(m, log, (const(function), name), (log.put, text))
    return NONE
