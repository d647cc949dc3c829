"""`pickle`, `copyreg` and `marshal`.

Dumping stays in C. Loading calls whatever the data names, so it is traced.
"""

from collections.abc import Callable
from functools import partial
from sys import modules
from types import SimpleNamespace
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.rules import Context, Library, Models
from sideeffect.rules.context import Thrown
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import MODELLED, VALUE, Table, barrier
from sideeffect.rules.vocabulary import (
    CALL,
    CODECS,
    COPYREG,
    IGNORES,
    KEEP,
    WRITE,
    builds,
    changes,
    value,
)

models = Models()

_DUMPS = value(KEEP, trusts=(*COPYREG, *CODECS), obj=KEEP, buffer_callback=CALL)
_ALLOCATES = builds(KEEP)
_SETS_UP = changes(WRITE, KEEP)._replace(named={"buffer_callback": CALL})
_ADDS = changes(WRITE, KEEP)._replace(trusts=_DUMPS.trusts)
_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__")


@models.of("_pickle", "dumps")
def _dumps(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node:
    cx.read_deeply(args[0] if args else kwargs.get("obj", NONE), _HOOKS)
    return cx.native(function, _DUMPS, args, kwargs)


@models.of("_pickle", "dump")
def _dump(cx: Context, _: object, /, obj: Node, file: Node, *args: Node, **kwargs: Node) -> Node:
    write = cx.find_attr(file, "write")
    if write is None:
        raise cx.error(TypeError, "file must have a 'write' attribute")
    cx.call(write, (_dumps(cx, modules["_pickle"].dumps, obj, *args, **kwargs),))
    return NONE


class _Outlets(dict[int, tuple[Any, Node]]):
    """By a new `Pickler`'s id: the `partial` that it writes through, and its file's `write`."""


@models.of("_pickle.Pickler", "__new__ __init__")
def _new_pickler(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    if type(function) is type:
        pickler = cx.native(function.__new__, _ALLOCATES, (const(function),), {})
        return _set_up(cx, vars(function)["__init__"], pickler, *args, **kwargs) and pickler
    if function.__name__ == "__new__":
        return cx.native(function, _ALLOCATES, args, kwargs)
    return _set_up(cx, function, *args, **kwargs)


def _set_up(
    cx: Context, function: object, pickler: Node, /, file: Node = NONE, *args: Node, **kwargs: Node
) -> Node | None:
    if cx.is_old(pickler.value) or file is NONE:
        return None
    cx.unguarded("makes a `Pickler`")
    write = cx.find_attr(file, "write")
    if write is None:
        raise cx.error(TypeError, "file must have a 'write' attribute")
    if not callable(write.value):
        return None
    outlet = partial(write.value)
    cx.adopt(outlet)
    cx.state(_Outlets)[id(pickler.value)] = outlet, write
    holder = cx.foreign(SimpleNamespace(write=outlet), "file", file)
    return cx.native(function, _SETS_UP, (pickler, holder, *args), kwargs)


@models.of("_pickle.Pickler", "dump")
def _pickler_dump(cx: Context, function: object, pickler: Node, obj: Node, /) -> Node | None:
    """What C code would write is collected, so that the file gets it by traced calls."""
    if id(pickler.value) not in cx.state(_Outlets):
        return None
    outlet, write = cx.state(_Outlets)[id(pickler.value)]
    cx.read_deeply(obj, _HOOKS)
    chunks: list[object] = []
    state, failure = (outlet.func, outlet.args, outlet.keywords, None), None
    outlet.__setstate__((chunks.append, (), None, None))
    try:
        cx.native(function, _ADDS, (pickler, obj), {})
    except Thrown as thrown:
        failure = thrown
    finally:
        outlet.__setstate__(state)
    for chunk in chunks:
        cx.call(write, (cx.from_c(chunk),))
    if failure is not None:
        raise failure
    return NONE


@models.of("_pickle", "loads load")
def _load(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node | None:
    if "pickle" not in modules:
        return None
    if function.__name__ == "load" and args and (peek := cx.find_attr(args[0], "peek")):
        if not cx.truth(cx.call(peek, (const(1),))):  # how a loop over a file's pickles ends
            raise cx.error(EOFError, "Ran out of input")
    space = vars(modules["pickle"])
    try:
        return cx.call(const(space[f"_{function.__name__}"]), args, kwargs)
    except Thrown as thrown:
        last = vars(BaseException)["__traceback__"].__get__(thrown.node.value)
        while last is not None and last.tb_next is not None:
            last = last.tb_next
        if last is not None and last.tb_frame.f_globals is not space:
            raise
    cx.refuse(Code.NO_RULE, "the data cannot be unpickled, and only C code could word the error")


models.override("copyreg", "_slotnames")(quiet)


_RULES: Table = {
    "_pickle": {"dump dumps load loads": MODELLED},
    "_pickle.Pickler": {
        "__new__ __init__ dump": MODELLED,
        "clear_memo": changes(WRITE),
        "persistent_id": IGNORES,
    },
    "marshal": {
        "dumps loads": VALUE,
        "dump": barrier("writes to a file"),
        "load": barrier("reads from a file"),
    },
}

LIBRARY = Library(rules=_RULES, models=models)
