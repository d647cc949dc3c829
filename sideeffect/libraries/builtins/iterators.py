"""The builtin iterators, and those of containers."""

from sideeffect.rules import Library
from sideeffect.rules.choosers import peeking
from sideeffect.rules.rule import Table
from sideeffect.rules.vocabulary import (
    CALL,
    ITERATOR,
    KEEP,
    LAZY,
    LAZY_READ,
    READ,
    alike,
    builds,
    iterator_of,
)

_RULES: Table = {
    **alike(
        "iterator callable_iterator list_iterator list_reverseiterator tuple_iterator "
        "range_iterator longrange_iterator str_iterator str_ascii_iterator bytes_iterator "
        "bytearray_iterator memory_iterator set_iterator dict_keyiterator dict_valueiterator "
        "dict_itemiterator dict_reversekeyiterator dict_reversevalueiterator "
        "dict_reverseitemiterator odict_iterator generic_alias_iterator line_iterator "
        "positions_iterator fieldnameiterator formatteriterator",
        ITERATOR,
        "builtins.",
    ),
    "builtins.enumerate": iterator_of(LAZY, iterable=LAZY),
    "builtins.filter": iterator_of(CALL, LAZY_READ),
    "builtins.map": iterator_of(CALL, rest=LAZY, strict=READ),
    "builtins.zip": iterator_of(rest=LAZY, strict=READ),
    "builtins.reversed": {**ITERATOR, "__new__": peeking(builds(KEEP, READ), 1)},
}

LIBRARY = Library(rules=_RULES)
