"""SQLAlchemy's helpers in Cython. The database is reached through a driver, with its own rules.

The collections get rules of their own. They only hold or hash their members, and a picture of what
those reach would take in a session, its engine and its connections.
"""

from typing import Any

from sideeffect.rules import Contained, CType, Fact, Library, Rule, State, Use, Versions
from sideeffect.rules.looks import Look, named
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import Table, barrier, mutates, pure
from sideeffect.rules.vocabulary import (
    CONSUME,
    COPY,
    HOLDS,
    IGNORES,
    KEEP,
    MEASURES,
    PAIRS,
    PEEK,
    SHOW,
    VIEWS,
    WRITE,
    builds,
    changes,
    value,
)

_COLLECTIONS, _DICTS = "sqlalchemy.util._collections_cy", "sqlalchemy.util._immutabledict_cy"
_MAPS = "sqlalchemy.sql._util_cy"
_COMBINES = "union intersection difference symmetric_difference __or__ __and__ __sub__ __xor__"
_UPDATES = """
    __init__ update intersection_update difference_update symmetric_difference_update
    __ior__ __iand__ __isub__ __ixor__
"""


def _of_a_set(member: Use, members: Use) -> dict[str, Rule]:
    """The rules of a set that uses one member, and an iterable of them, so."""
    return {
        "__new__ __class_getitem__": HOLDS,
        "add remove discard insert clear": changes(WRITE, rest=member),
        "pop": mutates(WRITE),
        _UPDATES: mutates(WRITE, rest=members),
        f"{_COMBINES} __add__": builds(PEEK, rest=members),
        "issubset issuperset __le__ __lt__ __ge__ __gt__": value(PEEK, members),
        "__contains__": value(PEEK, member),
        "__getitem__": pure(PEEK),
        "copy __copy__ __iter__": VIEWS,
        "__len__": MEASURES,
    }


_ALWAYS_RAISES = "__delitem__ __setitem__ __setattr__ __delattr__ __ior__ _readonly"
_IMMUTABLE: dict[str, Rule] = {
    "__new__ __class_getitem__": HOLDS,
    f"{_ALWAYS_RAISES} clear pop popitem setdefault update": IGNORES,
    "union merge_with __or__ __ror__": pure(PEEK, rest=PAIRS),
    "copy __reduce__": pure(PEEK),
}

_RULES: Table = {
    _COLLECTIONS: {"unique_list": builds(CONSUME)},
    f"{_COLLECTIONS}.OrderedSet": _of_a_set(SHOW, CONSUME),
    f"{_COLLECTIONS}.IdentitySet": _of_a_set(KEEP, COPY) | {"__eq__ __ne__": value(rest=SHOW)},
    f"{_DICTS}.ReadOnlyContainer": {_ALWAYS_RAISES: IGNORES},
    f"{_DICTS}.ImmutableDictBase": _IMMUTABLE,
    f"{_DICTS}.immutabledict": _IMMUTABLE,
    # It counts beside its entries, which a new one alone can afford.
    f"{_MAPS}.anon_map": {"get_anon": mutates(WRITE, KEEP).that(Fact.RESHAPES)},
}


def _set_type(name: str) -> CType:
    def members(target: Any) -> list[object]:
        return list(c_base(target, name).__iter__(target))

    def put(target: Any, saved: list[object]) -> None:
        base = c_base(target, name)
        if [*map(id, saved)] != [*map(id, members(target))]:
            base.clear(target)
            base.update(target, saved)

    state = State(members, lambda target, saved: ((put, target, saved),), replayed=False)
    return CType(state, holds=members)


LIBRARY = Library(
    rules=_RULES,
    contained={
        "sqlalchemy": Contained(),
        "sqlalchemy.engine._result_cy": barrier("fetches rows from a cursor"),
    },
    versions={"sqlalchemy": Versions("2.1", "2.1")},
    types={
        name: _set_type(name)
        for name in (f"{_COLLECTIONS}.OrderedSet", f"{_COLLECTIONS}.IdentitySet")
    },
    looks={
        "sqlalchemy.engine._row_cy.BaseRow": Look(fields="_data _key_to_index"),
        "sqlalchemy.util.langhelpers.HasMemoized": Look(caches="_memoized_keys"),
        "sqlalchemy.sql.elements.quoted_name": Look(caches="lower upper"),
        **named(
            f"{_DICTS}.* sqlalchemy.engine._processors_cy.* sqlalchemy.sql._cache_key_cy.*", Look()
        ),
    },
)
