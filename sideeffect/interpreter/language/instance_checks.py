"""`isinstance`, where neither the class nor the instance has a say in it."""

from typing import TYPE_CHECKING

from sideeffect.graph.nodes import FALSE, TRUE, Node
from sideeffect.record.logs import CLASS

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

HONEST = frozenset(
    id(kind.__getattribute__)
    for kind in (object, str, bytes, int, float, list, tuple, dict, set, BaseException)
)
"""These find `__class__` as `object` does. A proxy's does not."""


def quick_check(m: "Machine", subject: Node, classes: Node) -> Node | None:
    """None unless it is sure."""
    if m.type_of(classes) is not type:
        return None
    cls = m.pin(classes)
    if (kind := m.type_of(subject)) is cls:
        return TRUE
    shape = m.shape(kind)
    for base, _, _ in shape.bases:
        if base is cls:
            return TRUE
    getter, claim = m.lookup(shape, "__getattribute__"), m.lookup(shape, "__class__")
    if getter and claim and id(getter.value) in HONEST and claim.value is CLASS:
        m.pin(getter)
        m.pin(claim)
        return FALSE
    return None
