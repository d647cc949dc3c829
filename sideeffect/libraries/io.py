"""`io`: streams in memory, and the rules for files. `files/streams.py` has the models for those."""

from io import BytesIO, StringIO
from types import FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.rules import Context, CType, Inert, Library, Models, State, Static
from sideeffect.rules.log import Replay
from sideeffect.rules.rule import MODELLED, VALUE, Table, barrier, pure
from sideeffect.rules.vocabulary import (
    ADVANCES,
    BUFFER,
    CONSUME,
    HOLDS,
    KEEP,
    MEASURES,
    PEEK,
    VIEWS,
    WRITE,
    alike,
    changes,
    observes,
)

models = Models()
_ASKS = "readable writable seekable isatty fileno"
_IN_MEMORY = {
    "__new__": HOLDS,
    # Reading moves the position.
    "__init__ read read1 readline readlines write seek truncate close __setstate__": changes(),
    "readinto": changes(WRITE, WRITE),
    "writelines": changes(WRITE, CONSUME),
    "__next__": ADVANCES,
    "__iter__": pure(KEEP),
    f"{_ASKS} getvalue tell flush": MEASURES,
    "__getstate__": VIEWS,
}
_FILE = {_ASKS: observes(KEEP), "*": barrier("uses a file that was opened before the call")}


def _stream_state(base: Any, mode: str) -> State:
    def get(target: Any) -> list[object]:
        if base.closed.__get__(target):
            return []
        return [base.getvalue(target), base.tell(target), *newline(target)]

    def newline(target: Any) -> list[object]:
        return [base.__getstate__(target)[1]] if mode == "text" else []

    def put(target: Any, state: list[Any]) -> Replay:
        if not state:
            return ((base.close, target),)
        # `__init__` opens a closed stream again, and `__setstate__` translates no newline.
        if mode == "text":
            whole = (state[0], state[2], state[1], None)
            return (base.__init__, target), (base.__setstate__, target, whole)
        return (_refill_bytes, target, state[0]), (base.seek, target, state[1])

    return State(get, put, is_buffer=mode == "binary")


def _refill_bytes(target: BytesIO, data: bytes) -> None:
    """`__init__` opens a closed stream again, but fails while there is a view of it."""
    if BytesIO.closed.__get__(target) or len(BytesIO.getvalue(target)) != len(data):
        BytesIO.__init__(target, data)
    else:
        with BytesIO.getbuffer(target) as view:
            view[:] = data


def copy_of_stream(stream: Any) -> object:
    copy = type(stream)()
    copy.__setstate__((*stream.__getstate__()[:-1], None))
    return copy


_INERT = Inert(mutable=True, copy=copy_of_stream)


@models.of("_io.StringIO _io.BytesIO _io._IOBase", "__next__", guardable=True)
def _next_line(cx: Context, function: Any, stream: Node, /) -> Node:
    if function.__objclass__ is BytesIO:  # it alone ignores a subclass's `readline`
        line = cx.call(const(BytesIO.readline), (stream,))
    else:
        line = cx.call(cx.get_attr(stream, "readline"))
    if not cx.truth(cx.call(const(len), (line,))):
        raise cx.error(StopIteration)
    return line


@models.of("_io._IOBase", "writelines")
def _write_lines(cx: Context, function: object, stream: Node, lines: Node, /) -> Node:
    if cx.truth(cx.find_attr(stream, "closed") or NONE):
        raise cx.error(ValueError, "I/O operation on closed file.")
    for line in cx.each(lines):
        cx.call(cx.get_attr(stream, "write"), (line,))
    return NONE


@models.of("_io._IOBase", "__exit__")
def _exit(cx: Context, _: object, stream: Node, /, *args: Node) -> Node:
    return cx.call(cx.get_attr(stream, "close"))


@models.of("_io.IncrementalNewlineDecoder", "__new__ __init__")
def _wrap_decoder(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> None:
    """It calls the methods of its decoder, which the tracer sees only if they are in Python."""
    given = args if type(function) is type else args[1:]
    decoder = given[0] if given else kwargs.get("decoder", NONE)
    decode = cx.special(type(decoder.value), "decode")
    if decode and type(decode.value) is not FunctionType and cx.is_old(decoder.value):
        cx.refuse(
            Code.OPAQUE_STORE,
            "C code would advance a decoder that was made before the call",
            "Make the decoder inside the traced function.",
        )


_RULES: Table = {
    "_io": {"open open_code": barrier("opens a file"), "text_encoding": VALUE},
    "_io.StringIO": _IN_MEMORY,
    "_io.BytesIO": {**_IN_MEMORY, "getbuffer": pure(PEEK)},
    "_io._BytesIOBuffer": BUFFER,
    # Real files inherit these too. A write to one that is older than the call is refused.
    "_io._IOBase": {
        "__new__": HOLDS,
        "__enter__ __iter__": pure(PEEK),
        "__next__": ADVANCES,
        "close __exit__ __del__": changes(WRITE, rest=KEEP),
        "readline readlines seek tell truncate": changes(),
        "writelines": MODELLED,
        f"{_ASKS} flush _checkClosed _checkReadable _checkSeekable _checkWritable": MEASURES,
    },
    **alike(
        "_RawIOBase _BufferedIOBase _TextIOBase",
        {
            "detach read read1 readall readline write": changes(),
            "readinto readinto1": changes(WRITE, WRITE),
        },
        "_io.",
    ),
    **alike("FileIO BufferedReader BufferedWriter BufferedRandom BufferedRWPair", _FILE, "_io."),
    "_io.TextIOWrapper": _FILE,
    "_io.IncrementalNewlineDecoder": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, KEEP, decoder=KEEP),
        "decode reset setstate": changes(),
        "getstate": MEASURES,
    },
}

_STATIC = Static(
    acts_outside={
        "_io": "open open_code",
        "_io.FileIO _io.BufferedReader _io.BufferedWriter _io.BufferedRandom _io.BufferedRWPair "
        "_io.TextIOWrapper": "*",
    },
    give_iterators="io.open _io.open",
    result_types="_io.StringIO",
    common_methods={
        "write writelines flush close read readline readlines seek truncate": changes(),
        f"{_ASKS} tell": observes(KEEP),
    },
)

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "_io.StringIO": CType(_stream_state(StringIO, "text"), inert=_INERT),
        "_io.BytesIO": CType(_stream_state(BytesIO, "binary"), inert=_INERT),
    },
    aliases={"io": "_io"},
    static=_STATIC,
    deferrable=dict.fromkeys(
        ("_io.FileIO", "_io.BufferedWriter", "_io.BufferedRandom", "_io.TextIOWrapper"),
        "write flush",
    ),
    for_result={
        "_io": "open open_code",
        "builtins": "open input",
        **dict.fromkeys(
            ("_io.FileIO", "_io.BufferedReader", "_io.BufferedRandom", "_io.TextIOWrapper"),
            "read read1 readall readinto readline readlines peek tell __next__",
        ),
    },
)
