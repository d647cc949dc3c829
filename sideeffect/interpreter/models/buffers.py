"""Views of the caller's buffers. While one lives, neither an undo nor the caller can resize it."""

from contextlib import suppress
from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.language.lifetimes import in_reach
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old
from sideeffect.record.states import STATES
from sideeffect.rules.log import Log, StateLog
from sideeffect.rules.vocabulary import IGNORES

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
    """Releases the new memoryviews of `target` that the program has dropped.

    It is kept after the buffer's own log, and so is undone before it.
    """

    __slots__ = ("born", "kept")

    def __init__(self, node: Node, born: dict[int, object]) -> None:
        super().__init__(node.value, node, old=True)
        self.born = born
        self.kept: set[int] = set()

    def views(self) -> list[memoryview]:
        views = [item for item in self.born.values() if type(item) is memoryview]
        return [view for view in views if _VIEWED(view) is self.target]

    def undo(self) -> None:
        for view in self.views():
            if id(view) not in self.kept:
                with suppress(BufferError):  # something else is looking through it
                    view.release()

    def observe(self) -> list[object]:
        return []


def _keep_views(m: Machine, log: _Views) -> None:
    kept = in_reach(m, (m.outcome.value, *m.held.values()), set(map(id, log.views())))
    if kept and _is_resized(m, log.target):
        _refuse(m)
    log.kept = kept


@model("builtins.memoryview", "__new__")
@model("_io.BytesIO", "getbuffer")
@model("builtins.bytearray array.array", "__buffer__")
def _view(m: Machine, _: Any, /, *args: Node, **kwargs: Node) -> None:
    for node in (*args, *kwargs.values()):
        log = m.record.log_of(node.value, node)
        if type(log) is StateLog and log.old and log.target is node.value:
            if log.state in _RESIZABLE and (_Views, id(log)) not in m.notes:
                m.notes[_Views, id(log)] = views = _Views(node, m.record.new)
                m.record.keep(views)
                m.finishers.append(partial(_keep_views, m, views))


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
