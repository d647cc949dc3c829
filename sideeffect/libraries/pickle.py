"""`pickle`, `copyreg` and `marshal`.

Dumping stays in C. Loading calls whatever the data names, so it is traced.
"""

from collections.abc import Callable
from sys import modules

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.rules import Context, Library, Models
from sideeffect.rules.context import Thrown
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import MODELLED, VALUE, Table, barrier
from sideeffect.rules.vocabulary import CALL, CODECS, COPYREG, KEEP, value

models = Models()

_DUMPS = value(KEEP, trusts=(*COPYREG, *CODECS), obj=KEEP, buffer_callback=CALL)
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
    "marshal": {
        "dumps loads": VALUE,
        "dump": barrier("writes to a file"),
        "load": barrier("reads from a file"),
    },
}

LIBRARY = Library(rules=_RULES, models=models)
