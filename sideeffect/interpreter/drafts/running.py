"""A draft from start to end: whether to try one, running it, and recalling it."""

import gc
from collections.abc import Mapping, Sequence
from threading import get_ident
from types import FunctionType, MethodType

from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Op, const
from sideeffect.interpreter.boundary.callback_detection import RUNNING, from_signal
from sideeffect.interpreter.drafts import names
from sideeffect.interpreter.drafts.calls import call_function, recall_call
from sideeffect.interpreter.drafts.draft import Draft
from sideeffect.interpreter.drafts.recall import Recall
from sideeffect.interpreter.frames import lowered
from sideeffect.interpreter.process.debuggers import call_with_hooks
from sideeffect.interpreter.session import finally_
from sideeffect.interpreter.settings import Settings
from sideeffect.rules.holds import is_alone

_FILL_TABLES = (names,)
SETBACK = 32
"""Each dry run of a function earns one credit. A draft that is unfit or recalled costs so many."""
_MOST_CREDIT = 2 * SETBACK


def try_draft(
    settings: Settings,
    function: object,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    keep: bool,
) -> Draft | None:
    """Gives None, with nothing changed, to leave the call to a full trace.

    With `keep`, the writes of a call that returns are left in place, as its commit.
    """
    if type(function) is MethodType:
        args, function = (function.__self__, *args), function.__func__
    if type(function) is not FunctionType or (program := lowered(function.__code__)) is None:
        return None
    if (credit := program.credit) < _MOST_CREDIT:
        program.credit = credit + 1
    if credit < 0 or RUNNING or not is_alone() or "__wrapped__" in function.__dict__:
        return None
    d = Draft(settings, function, args, kwargs, keep)
    if finally_(call_with_hooks, (_attempt, (d,)), _close, (d,)):
        return d
    program.credit -= SETBACK
    return None


def _attempt(d: Draft) -> bool:
    d.collecting = gc.isenabled()
    gc.disable()
    RUNNING[get_ident()] = d  # type: ignore[assignment]
    try:
        d.result = call_function(d, d.function, d.args, d.kwargs)
    except Exception as error:  # also the program's own, which a full trace is to word
        if from_signal(error):
            raise
        return False
    if not d.keeps:
        d.unwind()
        for key, log in d.logs.items():
            if log.old:
                d.seen[key] = log.observe()
    d.is_settled = True
    return True


def _close(d: Draft) -> None:
    try:
        if not d.is_settled:
            d.unwind()
    finally:
        RUNNING.pop(get_ident(), None)
        if d.collecting:
            gc.enable()


def recall(d: Draft) -> tuple[Recall, Graph]:
    """The machine as a full trace would have left it, and its graph. It may be called again."""
    program = d.entered[id(d.function)]
    program.credit = max(program.credit - SETBACK, -SETBACK)
    m = Recall(d)
    m.at = program.location
    parameters = zip(program.routine.names, d.args, strict=False)
    args = [m.node(Op.INPUT, value, (), name) for name, value in parameters]
    named = {name: m.node(Op.INPUT, value, (), name) for name, value in d.kwargs.items()}
    return m, Graph(d.name, m.nodes, (recall_call(m, const(d.function), args, named),))
