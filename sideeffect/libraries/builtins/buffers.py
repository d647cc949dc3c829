"""Views of old buffers. While one lives, neither an undo nor the caller can resize it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from gc import get_referents
from io import BytesIO
from typing import Any, TypeGuard

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import full_name
from sideeffect.rules import Context, CType, Inert, Library, Log, Models, State
from sideeffect.rules.log import StateLog, view_of
from sideeffect.rules.vocabulary import IGNORES

models = Models()


def viewed(view: memoryview) -> object:
    try:
        owner = view.obj
    except ValueError:  # released: it shows nothing any more
        return None
    if full_name(type(owner)) == "_io._BytesIOBuffer":
        return next(item for item in get_referents(owner) if issubclass(type(item), BytesIO))
    return owner


def _can_be_resized(log: Log | None) -> TypeGuard[StateLog]:
    return type(log) is StateLog and log.state.is_buffer


def _is_resized(cx: Context, value: object) -> bool:
    while type(value) is memoryview:
        value = viewed(value)
    log = cx.logged(value)
    if not _can_be_resized(log) or not log.copy:
        return False
    now: list[Any] = log.observe()
    return bool(now) and len(now[0]) != len(log.copy[0])  # type: ignore[arg-type]


def _refuse(cx: Context) -> None:
    cx.refuse(
        Code.NOT_RESTORABLE,
        "a view would keep a buffer at the size that the call has given it",
        "View a copy, such as `bytes(buffer)`.",
    )


class _Views(Log):
    """Releases the new memoryviews of `target` that the program has dropped.

    It is kept after the buffer's own log, and so is undone before it.
    """

    __slots__ = ("kept", "new")

    def __init__(self, node: Node, new: Mapping[int, object]) -> None:
        super().__init__(node.value, node, old=True)
        self.new = new
        self.kept: set[int] = set()

    def views(self) -> list[memoryview]:
        views = [item for item in self.new.values() if type(item) is memoryview]
        return [view for view in views if viewed(view) is self.target]

    def undo(self) -> None:
        for view in self.views():
            if id(view) not in self.kept:
                with suppress(BufferError):  # something else is looking through it
                    view.release()

    def observe(self) -> list[object]:
        return []


class _Viewed(set[int]):
    """The ids of the logs of the buffers whose views are being followed."""


def _keep_views(cx: Context, log: _Views) -> None:
    kept = cx.outliving(log.views())
    if kept and _is_resized(cx, log.target):
        _refuse(cx)
    log.kept = kept


@models.of("builtins.memoryview", "__new__")
@models.of("_io.BytesIO", "getbuffer")
@models.of("builtins.bytearray array.array", "__buffer__")
def _view(cx: Context, _: object, /, *args: Node, **kwargs: Node) -> None:
    for node in (*args, *kwargs.values()):
        log, viewed_buffers = cx.log_of(node), cx.state(_Viewed)
        if _can_be_resized(log) and log.old and log.target is node.value:
            if id(log) not in viewed_buffers:
                viewed_buffers.add(id(log))
                views = _Views(node, cx.new_objects)
                cx.keep(views)
                cx.at_end(partial(_keep_views, cx, views))


@models.of("re.Pattern", "finditer scanner", guardable=True)
@models.of("_struct _struct.Struct", "iter_unpack", guardable=True)
def refuse_if_resized(cx: Context, _: object, /, *args: Node, **kwargs: Node) -> None:
    """For the callables that hold on to a buffer in a way that cannot be released."""
    if any(_is_resized(cx, node.value) for node in (*args, *kwargs.values())):
        _refuse(cx)


@models.of("builtins.memoryview", "release __exit__")
def _release(cx: Context, function: object, view: Node, /, *args: Node) -> Node:
    if cx.is_old(view.value):
        cx.refuse(Code.OPAQUE_STORE, "a memoryview of the caller's would be released for good")
    return cx.native(function, IGNORES, (view, *args), {})


def _is_closed(view: memoryview) -> bool:
    try:
        return view.readonly
    except ValueError:  # it has been released
        return True


@models.of("builtins.memoryview", "__setitem__ __delitem__")
def _store(cx: Context, function: Callable[..., object], view: Node, /, *args: Node) -> None:
    if function.__name__ == "__delitem__" or _is_closed(view.value):
        cx.fail(function, view, *args)


def _old_item(view: memoryview, index: Any) -> object:
    item = view[index]
    return item.tobytes() if type(item) is memoryview else item


LIBRARY = Library(
    models=models,
    types={
        "builtins.bytearray": CType(
            State(
                lambda target: [bytes(bytearray.copy(target))],
                lambda target, state: ((bytearray.__setitem__, target, slice(None), state[0]),),
                is_buffer=True,
                item=bytearray.__getitem__,
            ),
            sized=True,
            inert=Inert(mutable=True, copy=bytearray.copy),
        ),
        "builtins.memoryview": CType(view_of(viewed), old_item=_old_item),
    },
)
