"""Leaves a call's writes in place, where a commit would follow at once and only make them again."""

from collections import deque

from sideeffect.graph.nodes import Op
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import BUILTINS, DONE, LOCAL, QUIET
from sideeffect.interpreter.process.patches import CodeLog
from sideeffect.interpreter.shapes import Shape
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.logs import DictLog, MemberLog
from sideeffect.rules.holds import is_alone
from sideeffect.rules.log import StateLog
from sideeffect.rules.readings import Readings

_WRITTEN_THROUGH = frozenset((DictLog, ListLog, SetLog, MemberLog, Shape, CodeLog, Readings))
"""The objects of these logs are as the program has left them."""
_OUTPUT = Op.OUTPUT


def keep_writes(m: Machine) -> None:
    """Commit a call that has ended by not undoing it, if nothing else is left to do."""
    if _is_all_done(m):
        m.ticket.committed = True
        m.record.journal.logs.clear()


def _is_all_done(m: Machine) -> bool:
    record, journal = m.record, m.record.journal
    if journal.is_exposed or not is_alone() or (journal.holds and journal.holds.locks):
        return False
    if m.finishers or m.mortals or m.copies or m.irreversible or m.builtins is not BUILTINS:
        return False
    if m.generators and any(each.frame or each.old for each in m.generators.values()):
        return False
    for log in journal.logs:
        if type(log) not in _WRITTEN_THROUGH:
            if type(log) is not StateLog or type(log.target) is not deque:
                return False
    for write in record.writes:
        if write.op is _OUTPUT or write.via is not None or write.traits & (QUIET | DONE):
            return False
        if not (
            write.traits & LOCAL or write.place in record.logs or -write.place in record.members
        ):
            return False
    return True
