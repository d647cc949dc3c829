"""The caller's hash objects. A copy is updated, and the commit updates the real one."""

from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old, own_log, record_call
from sideeffect.rules.formats import HASHES
from sideeffect.rules.log import Log
from sideeffect.rules.vocabulary import KEEP, value

_USES = value(KEEP)


class HashLog(Log):
    __slots__ = ("twin",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.twin = target.copy()

    def observe(self) -> list[object]:
        return [self.target.digest() if self.target.digest_size else self.target.digest(32)]


@model(HASHES, "update copy digest hexdigest")
def _use(m: Machine, function: Any, hashed: Node, /, *args: Node, **kwargs: Node) -> Node | None:
    if not is_old(m, hashed.value):
        return None
    log = own_log(m, HashLog, hashed)
    result = m.native(function, _USES, (m.foreign(log.twin, "copy", hashed), *args), kwargs)
    if function.__name__ != "update":
        return result
    [data] = (m.native(_contents, value(), (node,), {}) for node in (*args, *kwargs.values()))
    m.irreversible = m.diagnose(
        Code.IRREVERSIBLE, "the call updated a hash, which cannot be undone"
    )
    record_call(m, log, (const(function), hashed, data), (function, hashed.value, data.value), 0)
    return NONE


def _contents(data: Any) -> bytes:
    with memoryview(data) as view:
        return view.tobytes()
