"""Fields that a description calls caches, which merely looking at an object may fill."""

from typing import TYPE_CHECKING

from sideeffect.graph.nodes import MISSING
from sideeffect.interpreter.contained.parts import Layouts
from sideeffect.interpreter.memory import QUIET
from sideeffect.record.logs import read_member

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def settle_caches(m: "Machine") -> None:
    """Let such a field be filled between a dry run, its commit and the undo, with none made stale.

    So that no cache then outlives what it was made from, the commit and the undo of a changed
    object set all of its caches, to what they were in the dry run.
    """
    for log in [log for log in m.record.members.values() if log.old]:
        layout = m.state(Layouts).of(m, type(log.target))
        caches = log.unchecked = [at for at in layout.descriptors() if at.__name__ in layout.caches]
        for field in caches if log.saved else ():
            if (value := read_member(field, log.target)) is not MISSING:
                node = m.from_c(value)
                m.store_member(log.node, field, node, field.__name__, traits=QUIET, direct=False)
