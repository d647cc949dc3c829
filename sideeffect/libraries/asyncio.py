"""`asyncio`."""

from sideeffect.graph.diagnostics import Code
from sideeffect.rules import Context, Library, Models, Result, Static
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import KEEP, changes, observes

models = Models()
_FINDS = observes(KEEP, result=Result.ANY)
_DRIVES = barrier("drives an event loop")
_ASKS = "done cancelled get_loop"


@models.override("asyncio.base_events", "BaseEventLoop.call_soon_threadsafe")
def _from_another_thread(cx: Context, *_: object) -> None:
    """It queues the callback before it meets a barrier, and the loop could run that at once."""
    cx.refuse(
        Code.BARRIER,
        "`call_soon_threadsafe` wakes an event loop, which cannot be undone",
        "Make the call from a function of your own, and declare that deferred.",
    )


_RULES: Table = {
    "_asyncio": {
        "current_task get_running_loop _get_running_loop": _FINDS,
        "*": _DRIVES,
    },
    "_asyncio.Future": {_ASKS: _FINDS, "*": _DRIVES},
    "_asyncio.Task": {f"{_ASKS} get_name get_coro get_context cancelling": _FINDS, "*": _DRIVES},
}

# What these are given runs later, and so is no part of the call.
_SCHEDULES = (
    "add_done_callback call_at call_later call_soon call_soon_threadsafe set_exception set_result"
)
_STATIC = Static(common_methods={f"{_SCHEDULES} cancel": changes(rest=KEEP)})

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
