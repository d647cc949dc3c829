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
            text = const(f"unclosed file {cx.call(const(repr), (stream,)).value}")
            cx.call(const(warnings.warn), (text, const(ResourceWarning)))
        cx.call(cx.get_attr(stream, "close"))
    return NONE


LIBRARY = Library(models=models)
