"""`random`."""

from typing import Any

from sideeffect.rules import CType, Library, State, Static
from sideeffect.rules.log import Replay
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table
from sideeffect.rules.vocabulary import KEEP, MEASURES, SHOW, WRITE, changes, observes


def _get_state(target: object) -> Any:
    return c_base(target, "_random.Random").getstate(target)


def _put_state(target: object, state: list[object]) -> Replay:
    return ((c_base(target, "_random.Random").setstate, target, tuple(state)),)


_RULES: Table = {
    "_random.Random": {
        "__new__": observes(KEEP),  # With no seed, a new generator takes one from the system.
        "__init__ seed": changes(WRITE, SHOW),
        "random getrandbits setstate": changes(),
        "getstate": MEASURES,
    },
}

_STATIC = Static(
    rules={
        "random.Random": {
            "randint randrange uniform gauss seed": changes(),
            "choice choices sample shuffle": MODELLED,
        }
    }
)

LIBRARY = Library(
    rules=_RULES,
    types={
        "_random.Random": CType(State(_get_state, _put_state, replayed=False)),
    },
    static=_STATIC,
)
