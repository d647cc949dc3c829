"""IPython, which stores a `write` of its own on each standard stream for the length of a cell."""

from types import FunctionType, MethodType

from sideeffect.graph.preview import instance_dict

_HISTORY = ("IPython.core.interactiveshell", "InteractiveShell._tee.<locals>.write")


def has_history_writer(stream: object) -> bool:
    return history_writer(stream) is not None


def history_writer(stream: object) -> object | None:
    """The `write` that IPython has put on a stream, if there is one.

    It copies the text to the history of one cell, so it belongs to the output and not to the call.
    Between cells, IPython leaves the stream's own bound method in its place.
    """
    write = dict.get(instance_dict(stream) or {}, "write")
    if type(write) is FunctionType:
        return write if (write.__module__, write.__qualname__) == _HISTORY else None
    is_own = type(write) is MethodType and write.__self__ is stream
    return write if is_own and write.__func__ is getattr(type(stream), "write", None) else None  # type: ignore[union-attr]
