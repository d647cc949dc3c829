"""`random`."""

from typing import Any

from sideeffect.rules import CType, Inert, Library, State, Static
from sideeffect.rules.log import Replay
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table
from sideeffect.rules.vocabulary import KEEP, MEASURES, SHOW, WRITE, changes, observes


def _get_state(target: object) -> Any:
    return c_base(target, "_random.Random").getstate(target)


def _put_state(target: object, state: list[object]) -> Replay:
    return ((c_base(target, "_random.Random").setstate, target, tuple(state)),)


def copy_of_generator(source: object) -> object:
    base = c_base(source, "_random.Random")
    copy = base(0)
    copy.setstate(base.getstate(source))
    return copy


_RULES: Table = {
    "_random.Random": {
        "__new__": observes(KEEP),  # With no seed, a new generator takes one from the system.
        "__init__": changes(WRITE, SHOW),
        "seed": changes(WRITE, SHOW)._replace(replayed=False),  # It may ask the system for one.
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
        "_random.Random": CType(
            State(
                _get_state,
                _put_state,
                replayed=False,
                twin=copy_of_generator,
                draws=("random", "getrandbits"),
            ),
            inert=Inert(mutable=True, copy=copy_of_generator, ignores_overrides=True),
        ),
    },
    static=_STATIC,
)
