"""`asyncio`."""

from sideeffect.rules import Library, Result, Static
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import KEEP, changes, observes

_FINDS = observes(KEEP, result=Result.ANY)
_DRIVES = barrier("drives an event loop")
_ASKS = "done cancelled get_loop"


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

LIBRARY = Library(rules=_RULES, static=_STATIC)
