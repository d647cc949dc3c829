"""What every stream does when it is dropped."""

import warnings
from io import FileIO
from types import FunctionType

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.libraries.files.streams import layers_of
from sideeffect.rules import Context, Library, Models
from sideeffect.rules.context import Thrown

models = Models()
_CLOSES_DESCRIPTOR = vars(FileIO)["closefd"].__get__


@models.of("_io._IOBase", "__del__")
def _close_unless_closed(cx: Context, _: object, stream: Node, /) -> Node:
    bottom = cx.foreign(layers_of(stream.value)[-1], "stream", stream)  # it is closed if that is
    try:
        is_open = not cx.truth(cx.get_attr(stream, "closed"))
    except Thrown:  # it was never set up, or has been detached
        return NONE
    if is_open:
        closes = type((cx.special(type(stream.value), "close") or NONE).value) is not FunctionType
        if closes and issubclass(type(bottom.value), FileIO) and _CLOSES_DESCRIPTOR(bottom.value):
            _warn(cx, stream)
        cx.call(cx.get_attr(stream, "close"))
    return NONE


def _warn(cx: Context, stream: Node) -> None:
    """As a rule the warning is ignored. Then the moment of the drop need not be found."""
    module = cx.foreign(warnings, "warnings", cx.foreign(vars(warnings), "globals"))
    current = cx.find_attr(module, "_get_filters")
    filters = cx.call(current) if current else cx.get_attr(module, "filters")
    for entry in cx.elements(filters) if type(filters.value) is list else ():
        match entry.value:
            case ("ignore", None, kind, None, 0) if kind in (ResourceWarning, Warning):
                return
            case (_, _, kind, _, _) if type(kind) is type and not issubclass(ResourceWarning, kind):
                continue
        break
    text = const(f"unclosed file {cx.call(const(repr), (stream,)).value}")
    cx.call(const(warnings.warn), (text, const(ResourceWarning)))


LIBRARY = Library(models=models)
