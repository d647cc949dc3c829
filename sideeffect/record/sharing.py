"""New objects that a hidden cache or registry has taken in, and that everyone shares from then on.

They need no undo, as the cache entry is undone. But a change to one is an effect, just as it would
be had the cache been warm.
"""

from collections.abc import Callable, Mapping
from gc import get_referents
from types import MethodType

from sideeffect.graph.nodes import ATOMS, Node, Op, Trait, Write, const

_CARRIERS = (tuple, frozenset, MethodType)
"""These lead to new objects, and may be new without being known to be."""
_LOCAL, _DONE, _QUIET = int(Trait.LOCAL), int(Trait.DONE), int(Trait.QUIET)


class Shared(dict[int, object]):
    """The shared objects, by `id`."""

    def __init__(self) -> None:
        self.titles: dict[int, Node] = {}
        """For what a cache has given out, new or old: a constant that is named for that call."""

    def add(self, node: Node, new: Mapping[int, object], title: Callable[[], str] | None) -> None:
        """Share an object, with the new objects that it holds at this moment."""
        value = node.value
        if type(value) in ATOMS:
            return
        if title is not None and id(value) not in self.titles:
            self.titles[id(value)] = const(value, title())
        if node.op is Op.FOREIGN and id(value) not in new:  # from a warm cache, and of any size
            return
        pending = [value]
        while pending:
            item = pending.pop()
            if id(item) not in self and (id(item) in new or type(item) in _CARRIERS):
                self[id(item)] = item
                pending += [inner for inner in get_referents(item) if type(inner) not in ATOMS]

    def review(self, write: Write) -> None:
        """Have a write listed if its object is shared. It has been made, and is never replayed."""
        if write.traits & (_LOCAL | _QUIET) == _LOCAL:
            if id(write.owner.value) in self or write.place in self:
                write.traits = write.traits & ~_LOCAL | _DONE
