"""What C code is given in place of an object that it will iterate."""

from gc import get_referents
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import Node
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callbacks import (
    Feed,
)
from sideeffect.interpreter.boundary.reads import GENERATORS, VIEWS, admit, c_bases, read_all

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def is_iterable(m: "Machine", value: object) -> bool:
    shape = m.shape(type(value))
    return m.lookup(shape, "__iter__") is not None or (
        not shape.fixed and m.lookup(shape, "__getitem__") is not None
    )


def for_iteration(m: "Machine", node: Node, reads: bool, nested: bool = False) -> Any:
    """What C code is given to iterate: the object itself if that is safe, or else a feed."""
    value = node.value
    shape = m.shape(type(value))
    start = m.lookup(shape, "__iter__")
    if type(value) is Feed or (
        start is None and shape.fixed and "__getitem__" not in shape.bases[0][1]
    ):
        return value
    if m.is_c_iterator(value) or type(value) in GENERATORS:
        return Feed(m.iterate(node), reads, nested)
    if start is not None and type(start.value) in METHOD_TYPES:
        if m.resolve(start.value).contained is not None:
            return Feed(m.iterate(node), reads, nested)
        m.resolve(start.value).require(m)
    elif not shape.fixed and not shape.admitted:
        admit(m, shape)
    if reads:
        read_all(m, node)
    else:
        inner = value
        while not VIEWS.isdisjoint(c_bases(m.shape(type(inner)))):
            inner = get_referents(inner)[0]
        if (log := m.record.log_of(inner, node)) is not None:
            log.whole = True
        if not shape.fixed and not shape.admitted:
            admit(m, shape)
    m.before_reading(value)
    return value
