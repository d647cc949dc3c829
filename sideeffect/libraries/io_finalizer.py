"""What every stream does when it is dropped."""

from io import TextIOWrapper

from sideeffect.graph.nodes import NONE, Node
from sideeffect.rules import Context, Library, Models
from sideeffect.rules.context import Thrown

models = Models()
_BUFFER = TextIOWrapper.__dict__["buffer"]


@models.of("_io._IOBase", "__del__")
def _close_unless_closed(cx: Context, _: object, stream: Node, /) -> Node:
    if issubclass(type(stream.value), TextIOWrapper):  # it is closed if its buffer is
        cx.foreign(_BUFFER.__get__(stream.value), "buffer", stream)
    try:
        is_open = not cx.truth(cx.get_attr(stream, "closed"))
    except Thrown:  # it was never set up, or has been detached
        return NONE
    if is_open:
        cx.call(cx.get_attr(stream, "close"))
    return NONE


LIBRARY = Library(models=models)
