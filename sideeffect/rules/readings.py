"""Readings: facts that C code has told the call about old objects, which a commit asks again."""

from collections.abc import Callable
from typing import Any

from sideeffect.graph.nodes import NONE, Node
from sideeffect.rules.context import Context
from sideeffect.rules.log import Log

Reader = Callable[[Any], object]
"""Gives plain values or lasting objects, or tuples of those. It changes nothing."""


class Readings(Log):
    """`target` has the node of each object, and the reader and the name of the part."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__({}, NONE, old=True)

    def observe(self) -> list[object]:
        state = []
        for node, read, _ in self.target.values():
            try:
                state.append(read(node.value))
            except (AttributeError, ValueError, TypeError) as error:  # closed, emptied or the like
                state.append(type(error))
        return state

    def node_at(self, index: int) -> Node:
        node: Node = list(self.target.values())[index][0]
        return node

    def describe(self, index: int) -> str:
        return str(list(self.target.values())[index][2])


_NAME, _QUALNAME = type.__dict__["__name__"].__get__, type.__dict__["__qualname__"].__get__


def names_of_class(cls: type) -> object:
    return _NAME(cls), _QUALNAME(cls)


def rely_on(cx: Context, node: Node, read: Reader, part: str = "", key: object = None) -> None:
    """Make a commit stale if `read` says something else of an old object by then.

    `key` tells the readings of one object apart, if their readers are made anew each time.
    """
    if cx.is_old(node.value):
        readings = cx.state(Readings)
        if not readings.target:
            cx.keep(readings)
        readings.target.setdefault((id(node.value), key or read), (node, read, part))
