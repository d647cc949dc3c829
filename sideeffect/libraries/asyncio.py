"""`asyncio`."""

from sideeffect.rules import Library, Result
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import KEEP, observes

_FINDS = observes(KEEP, result=Result.ANY)


_RULES: Table = {
    "_asyncio": {
        "current_task get_running_loop _get_running_loop": _FINDS,
        "*": barrier("drives an event loop"),
    },
}

LIBRARY = Library(rules=_RULES)
