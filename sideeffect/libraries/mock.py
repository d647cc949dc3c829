"""`unittest.mock`. A patch that the call both starts and stops is no effect."""

from collections.abc import Sequence

from sideeffect.graph.installed import is_installed
from sideeffect.graph.nodes import Node, Write
from sideeffect.rules import Args, Context, Kwargs, Library, Models
from sideeffect.rules.log import QUIET

models = Models()


class _Started(dict[int, Sequence[Write]]):
    """By the `id` of each patcher that the call has entered, the writes that it made."""


def _traced(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> tuple[Node, list[Write]]:
    """Also gives the writes, but for those of a factory or a hook of the program's own."""
    count = len(cx.writes)
    result = cx.trace(function, args, kwargs)
    return result, [w for w in cx.writes[count:] if w.place and is_installed(w.location.file)]


@models.override("unittest.mock", "_patch.__enter__ _patch_dict.__enter__")
def _enter(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    result, writes = _traced(cx, function, args, kwargs)
    cx.state(_Started)[id(args[0].value)] = writes
    return result


@models.override("unittest.mock", "_patch.__exit__ _patch_dict.__exit__")
def _exit(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    if (started := cx.state(_Started).pop(id(args[0].value), None)) is None:
        return None
    result, writes = _traced(cx, function, args, kwargs)
    for write in (*started, *writes):
        write.traits |= QUIET
    return result


LIBRARY = Library(models=models)
