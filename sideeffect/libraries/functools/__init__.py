"""`functools`."""

from gc import get_referents

from sideeffect.libraries.functools.lru import models
from sideeffect.rules import CType, Library, Static
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import MODELLED, Table, pure
from sideeffect.rules.vocabulary import (
    CALL,
    CONSUME,
    HOLDS,
    IGNORES,
    KEEP,
    READ,
    VIEWS,
    WRITE,
    builds,
    changes,
)

models.override("functools", "singledispatch.<locals>.dispatch")(quiet)


_RULES: Table = {
    "_functools": {
        # CONSUME and not COPY: the function runs between one item and the next.
        "reduce": pure(CALL, CONSUME, KEEP, initial=KEEP),
        "cmp_to_key": pure(CALL, mycmp=CALL),
    },
    "functools.KeyWrapper": {"__call__": HOLDS},
    "functools.partial": {
        "__new__": HOLDS,
        "__reduce__": VIEWS,
        "__setstate__": changes(WRITE, READ),
    },
    "functools._PlaceholderType": {"__new__ __reduce__": IGNORES},
    "functools._lru_cache_wrapper": {
        "__new__": builds(KEEP, KEEP, user_function=KEEP),
        "cache_clear cache_info": MODELLED,
        "__copy__ __deepcopy__": pure(rest=KEEP),
        "__reduce__": IGNORES,
    },
}

_STATIC = Static(rules={"functools": {"cache lru_cache wraps update_wrapper": MODELLED}})

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "functools._lru_cache_wrapper": CType(binds=True),
        **dict.fromkeys(("functools.KeyWrapper", "functools.partial"), CType(holds=get_referents)),
    },
    static=_STATIC,
)
