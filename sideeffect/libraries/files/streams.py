"""`open`, and the layers of `io`. CPython's own code runs them, over the overlay's descriptors."""

import io
import os
from collections.abc import Callable
from gc import get_referents
from itertools import islice
from types import BuiltinFunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.libraries.files.calls import after_use, foresee, is_open_here, open_for_stream
from sideeffect.libraries.files.session import Files
from sideeffect.libraries.logging import Handling
from sideeffect.rules import Args, Context, Kwargs, Models
from sideeffect.rules.context import Thrown
from sideeffect.rules.vocabulary import CODECS, KEEP, WRITE, builds, changes

models = Models()

_BUFFERED = (io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
_BELOW: dict[type, Any] = {
    io.TextIOWrapper: vars(io.TextIOWrapper)["buffer"],
    **{kind: vars(kind)["raw"] for kind in _BUFFERED},
}
_IO_BASE = io.IOBase.__base__
_LAYERS = "_io.TextIOWrapper _io.BufferedReader _io.BufferedWriter _io.BufferedRandom"
_TRUSTS = (*CODECS, "locale")
_OPENS = builds(rest=KEEP, trusts=_TRUSTS)
_USES = builds(KEEP, trusts=_TRUSTS)
_FILLS = changes(KEEP, WRITE)._replace(replayed=False)
_CALLED_BACK = (
    "read read1 readall readinto write seek tell truncate flush close readable writable seekable "
    "fileno isatty __getattr__"
).split()
_TRANSFERS = ("read", "readline", "write", "flush", "seek", "tell")
_MANY = 32
_OPEN_PARAMETERS = ("file", "mode", "buffering", "encoding", "errors", "newline", "closefd")
_FILE_PARAMETERS = ("self", "file", "mode", "closefd")


class _Shared(set[int]):
    """The ids of the streams that the program has used itself, and not only through a layer."""


def layers_of(stream: object) -> list[Any]:
    """A stream and those below it, as far as C code leads. The last is None if it has none yet."""
    layers = [stream]
    while below := next((at for kind, at in _BELOW.items() if _is(layers[-1], kind)), None):
        layers.append(below.__get__(layers[-1]))
    return layers


def _is(value: object, kind: Any) -> bool:
    return type.__subclasscheck__(kind, type(value))


def _number_of(raw: Any) -> int | None:
    """The descriptor of a FileIO that is open."""
    is_open = _is(raw, io.FileIO) and not vars(io.FileIO)["closed"].__get__(raw)
    return io.FileIO.fileno(raw) if is_open else None


def _is_ours(cx: Context, layers: list[Any]) -> bool:
    """Whether C code that works on these layers can change nothing older, unless it is traced."""
    if any(cx.is_old(layer) for layer in layers if layer is not None):
        return False
    base = layers[-1]
    if (number := _number_of(base)) is not None:
        return is_open_here(cx, number)
    if base is None or type(base) in (io.FileIO, io.BytesIO):
        return True
    # It may hand C code the methods of another stream as its own.
    parts = get_referents(base)
    parts += [each for part in parts if type(part) is dict for each in part.values()]
    owners = [part.__self__ if type(part) is BuiltinFunctionType else part for part in parts]
    return not any(_is(each, _IO_BASE) and cx.is_old(each) for each in owners)


def is_own_stream(cx: Context, value: object) -> bool:
    """Whether other C code may read and write this stream unseen, as the call has opened it."""
    return _is(value, _IO_BASE) and _is_ours(cx, layers_of(value))


def uses_own_stream(cx: Context, function: object) -> bool:
    """Whether this is a bound method of such a stream, and not one that opens or closes it."""
    if type(function) is not BuiltinFunctionType or function.__name__ not in _TRANSFERS:
        return False
    return is_own_stream(cx, function.__self__)


# Opening


def _opening(
    cx: Context, function: Any, parameters: tuple[str, ...], args: Args, kwargs: Kwargs
) -> Node | None:
    """Call `open` or `FileIO` with an opener of our own. Gives None for an older descriptor."""
    given = dict(zip((*parameters, "opener"), args, strict=False)) | dict(kwargs)
    if len(given) != len(args) + len(kwargs) or "file" not in given:
        cx.fail(function, *args, **kwargs)
    file, theirs = given["file"], given.pop("opener", NONE)
    is_number = cx.special(type(file.value), "__index__") is not None
    if is_number and not is_open_here(cx, file.value):
        return None
    shown = (const(function), file)

    def descriptor(name: object, flags: int) -> int:
        if theirs.value is None:
            return open_for_stream(cx, shown, cx.from_c(name), flags)
        number: int = cx.call(theirs, (cx.from_c(name), const(flags))).value
        if type(number) is int and number >= 0 and not is_open_here(cx, number):
            cx.refuse(Code.BARRIER, "an opener gives a descriptor that is older than the call")
        return number

    def opener(name: object, flags: int) -> int:
        return cx.reenter(lambda: descriptor(name, flags))

    descriptors = cx.state(Files).start(cx).descriptors
    cx.expect(type(file.value), "__fspath__")
    named = {name: node for name, node in kwargs.items() if name != "opener"}
    try:
        result = cx.native(
            function, _OPENS, args[: len(parameters)], {**named, "opener": const(opener)}
        )
    except Thrown:
        descriptors.forget_closed()
        raise
    stream = given.get("self", result)
    layers = layers_of(stream.value)
    for layer in layers:
        cx.adopt(layer)
    if vars(io.FileIO)["closefd"].__get__(layers[-1]):
        descriptors.handles[io.FileIO.fileno(layers[-1])][0].raw = layers[-1]
    _keep_track(cx, stream)
    return result


def _keep_track(cx: Context, stream: Node) -> None:
    cx.finalizes(stream)
    base, files = layers_of(stream.value)[-1], cx.state(Files)
    if type(base) is io.BytesIO:
        return
    descriptors = files.start(cx).descriptors
    files.streams[id(stream.value)] = stream
    if (number := _number_of(base)) is not None:
        inode = descriptors.inode_of(number)
        # A layer that is dropped closes the one below, so even one that only reads counts.
        if inode is not None and (io.FileIO.writable(base) or _lies_on_shared(cx, stream.value)):
            files.writers.setdefault(inode, []).append(stream)
    if len(files.streams) > _MANY and len(files.streams) > os.sysconf("SC_OPEN_MAX") // 4:
        # The dropped ones must be closed in time, or no descriptor will be left.
        cx.has_died(next(islice(reversed(files.streams.values()), _MANY // 2, None)).value)


def _lies_on_shared(cx: Context, stream: object) -> bool:
    return not cx.state(_Shared).isdisjoint(map(id, layers_of(stream)[1:]))


@models.of("_io", "open")
def _open(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    return _opening(cx, function, _OPEN_PARAMETERS, args, kwargs)


@models.of("_io", "open_code")
def _open_code(cx: Context, function: Any, /, path: Node) -> Node | None:
    if not _is(path.value, str):
        cx.fail(function, path)
    return _open(cx, io.open, path, const("rb"))


@models.of("_io.FileIO", "__new__ __init__")
def _new_file(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    if function is io.FileIO:
        return _opening(cx, function, _FILE_PARAMETERS[1:], args, kwargs)
    if function.__name__ == "__new__":
        return cx.native(function, _OPENS, args, kwargs)
    if cx.is_old(args[0].value) or _number_of(args[0].value) is not None:
        return None
    return _opening(cx, function, _FILE_PARAMETERS, args, kwargs)


@models.of(_LAYERS, "__new__ __init__")
def _wrap(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """A layer closes the one below when it is dropped, so that must be new as well."""
    is_class = type(function) is type
    if not is_class and function.__name__ == "__new__":
        return cx.native(function, _OPENS, args, kwargs)
    given = args if is_class else args[1:]
    below = given[0] if given else kwargs.get("buffer") or kwargs.get("raw", NONE)
    if type(below.value) is io.BytesIO and cx.is_old(below.value):
        cx.refuse(
            Code.FINALIZER,
            "a new layer of `io` would close the caller's BytesIO when the capture is dropped",
            "Wrap a new BytesIO, and copy its contents over.",
        )
    layers = layers_of(below.value)
    if not _is_ours(cx, layers) or (not is_class and cx.is_old(args[0].value)):
        return None
    cx.expect(type(layers[-1]), *_CALLED_BACK)
    result = cx.native(function, _OPENS, args, kwargs)
    cx.state(_Shared).add(id(below.value))
    _keep_track(cx, result if is_class else args[0])
    return result


# Using

_USED = "close flush seek tell truncate detach _dealloc_warn"
_READS = "read read1 readline readinto readinto1 peek __next__"


@models.of("_io.TextIOWrapper", f"{_USED} read readline write reconfigure __next__")
@models.of("_io.BufferedReader _io.BufferedRandom", f"{_USED} {_READS} write")
@models.of("_io.BufferedWriter", _USED.replace("flush ", ""))
@models.of("_io.FileIO", f"{_USED} read readall readinto")
def use_stream(
    cx: Context, function: Callable[..., object], stream: Node, /, *args: Node, **kwargs: Node
) -> Node | None:
    """A binary stream's writes come here once it is known to be no standard stream."""
    name, layers = function.__name__, layers_of(stream.value)
    if not _is_ours(cx, layers):
        if _is(stream.value, io.TextIOWrapper) and name in ("write", "flush"):
            if cx.is_deferred_stream(stream) or _is_log_file(cx, layers[1]):
                method = Node(Op.METHOD, None, (const(function), stream), name, cx.at)
                return cx.write_to_stream(method, args, kwargs)
        return None
    number = _number_of(layers[-1])
    if number is not None and name == "write":
        foresee(cx, args)
    cx.state(_Shared).add(id(stream.value))
    if number is not None:
        files = cx.state(Files)
        inode = files.start(cx).descriptors.inode_of(number)
        has_rivals = inode is not None and files.settle(cx, inode, layers)
        if name == "close" and (has_rivals or _lies_on_shared(cx, stream.value)):
            files.note(cx, (const(function), stream))  # so its moment matters
    rule = _FILLS if name.startswith("readinto") else _USES
    result = cx.native(function, rule, (stream, *args), kwargs)
    if number is not None:
        after_use(cx, number)
    if name in ("close", "detach"):
        cx.state(Files).streams.pop(id(stream.value), None)
    if name == "detach":
        _keep_track(cx, result)
    return result


def _is_log_file(cx: Context, buffer: object) -> bool:
    """What a log handler writes to an older file is output."""
    return cx.state(Handling).depth > 0 and type(buffer) is io.BufferedWriter
