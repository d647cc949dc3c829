"""`struct`."""

from sideeffect.rules import CType, Inert, Library
from sideeffect.rules.rule import VALUE, Table
from sideeffect.rules.vocabulary import (
    HOLDS,
    KEEP,
    READ,
    WRITE,
    builds,
    changes,
    iterator_of,
    value,
)

_RULES: Table = {
    "_struct": {
        "calcsize pack unpack unpack_from _clearcache": VALUE,
        "iter_unpack": builds(),
        "pack_into": changes(READ, WRITE),
    },
    "_struct.Struct": {
        "__new__": HOLDS,
        "__init__": changes(),
        "pack unpack unpack_from": value(KEEP),
        "iter_unpack": builds(KEEP),
        "pack_into": changes(KEEP, WRITE),
    },
    "_struct.unpack_iterator": iterator_of(),
}

LIBRARY = Library(rules=_RULES, types={"_struct.Struct": CType(inert=Inert())})
