"""`asyncio`."""

from sideeffect.rules import Library, Result
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import KEEP, observes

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

LIBRARY = Library(rules=_RULES)
