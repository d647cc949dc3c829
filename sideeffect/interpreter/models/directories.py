"""`os.scandir`, which only reads but holds a file descriptor that no dry run may leave open."""

from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old, outlives
from sideeffect.rules.log import Log
from sideeffect.rules.vocabulary import CODECS, IGNORES, observes


class _Closer(Log):
    __slots__ = ()

    def undo(self) -> None:
        self.target.close()

    def observe(self) -> list[object]:
        return []


def _check_dropped(m: Machine, entries: Node) -> None:
    if outlives(m, entries.value):
        m.at = entries.location
        m.refuse(
            Code.NOT_RESTORABLE,
            "the iterator of `os.scandir` outlives the call",
            "Make a list of it.",
        )


@model("posix", "scandir")
def _scan(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    entries = m.native(function, observes(trusts=CODECS), args, kwargs)
    m.record.keep(_Closer(entries.value, entries, old=True))
    m.finishers.append(partial(_check_dropped, m, entries))
    return entries


@model("posix.ScandirIterator", "close __exit__")
def _close(m: Machine, function: Any, entries: Node, /, *args: Node) -> Node | None:
    return None if is_old(m, entries.value) else m.native(function, IGNORES, (entries, *args), {})
