"""Views of a buffer that the call has resized. While one lives, no undo can resize it."""

from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node
from sideeffect.interpreter.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old, outlives
from sideeffect.record.logs import Log, StateLog
from sideeffect.record.states import STATES
from sideeffect.rules.common import IGNORES

_RESIZABLE = tuple(STATES[name] for name in ("builtins.bytearray", "array.array", "_io.BytesIO"))
_VIEWED: Any = STATES["builtins.memoryview"].root


def _is_resized(m: Machine, value: Any) -> bool:
    while type(value) is memoryview:
        value = _VIEWED(value)
    log = m.record.logs.get(id(value))
    if type(log) is not StateLog or log.state not in _RESIZABLE or not log.copy:
        return False
    now: list[Any] = log.observe()
    return bool(now) and len(now[0]) != len(log.copy[0])  # type: ignore[arg-type]


def _refuse(m: Machine) -> None:
    m.refuse(
        Code.NOT_RESTORABLE,
        "a view would keep a buffer at the size that the call has given it",
        "View a copy, such as `bytes(buffer)`.",
    )


class _Views(Log):
    """Releases the new memoryviews of `target`. It is undone before the buffer's own log."""

    __slots__ = ("born",)

    def __init__(self, node: Node, born: dict[int, object]) -> None:
        super().__init__(node.value, node, old=True)
        self.born = born

    def views(self) -> list[memoryview]:
        views = [item for item in self.born.values() if type(item) is memoryview]
        return [view for view in views if _VIEWED(view) is self.target]

    def undo(self) -> None:
        for view in self.views():
            view.release()

    def observe(self) -> list[object]:
        return []


def _check_views(m: Machine, log: _Views) -> None:
    if any(outlives(m, view) for view in log.views()):
        _refuse(m)


@model("builtins.memoryview", "__new__")
@model("_io.BytesIO", "getbuffer")
@model("builtins.bytearray array.array", "__buffer__")
def _view(m: Machine, _: Any, /, *args: Node, **kwargs: Node) -> None:
    for node in (*args, *kwargs.values()):
        key = (_Views, id(node.value))
        if key not in m.notes and type(node.value) is not memoryview and _is_resized(m, node.value):
            m.notes[key] = log = _Views(node, m.record.born)
            m.record.keep(log)
            m.finishers.append(partial(_check_views, m, log))


@model("re.Pattern", "finditer scanner", guardable=True)
@model("_struct _struct.Struct", "iter_unpack", guardable=True)
def refuse_if_resized(m: Machine, _: Any, /, *args: Node, **kwargs: Node) -> None:
    """For the callables that hold on to a buffer in a way that cannot be released."""
    if any(_is_resized(m, node.value) for node in (*args, *kwargs.values())):
        _refuse(m)


@model("builtins.memoryview", "release __exit__")
def _release(m: Machine, function: Any, view: Node, /, *args: Node) -> Node:
    if is_old(m, view.value):
        m.refuse(Code.OPAQUE_STORE, "a memoryview of the caller's would be released for good")
    return m.native(function, IGNORES, (view, *args), {})


def _is_closed(view: memoryview) -> bool:
    try:
        return view.readonly
    except ValueError:  # it has been released
        return True


@model("builtins.memoryview", "__setitem__ __delitem__")
def _store(m: Machine, function: Any, view: Node, /, *args: Node) -> None:
    if function.__name__ == "__delitem__" or _is_closed(view.value):
        m.fail(function, view, *args)
