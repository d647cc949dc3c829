"""Iterators: the builtin ones, those of containers, and `itertools`."""

from sideeffect.rules.rule import Rule, Table, Use
from sideeffect.rules.vocabulary import (
    CALL,
    COPY,
    ITERATOR,
    KEEP,
    LAZY,
    LAZY_NESTED,
    LAZY_READ,
    PEEK,
    READ,
    alike,
    builds,
    value,
)


def _made_from(*uses: Use, rest: Use = READ, **named: Use) -> dict[str, Rule]:
    """An iterator type whose constructor uses its arguments so."""
    return {**ITERATOR, "__new__": builds(KEEP, *uses, rest=rest, trusts=(), **named)}


_SHOWS_PROGRESS = {"__repr__": value()}

TABLE: Table = {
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
    **alike("array.arrayiterator string.templatelib.TemplateIter _csv.reader", ITERATOR),
    # The views of a `contextvars.Context`, which are their own iterators.
    **alike("keys values items", {**ITERATOR, "__len__": value(KEEP)}, "builtins."),
    **alike("_deque_iterator _deque_reverse_iterator", _made_from(PEEK), "collections."),
    "_tokenize.TokenizerIter": _made_from(CALL),
    "_struct.unpack_iterator": _made_from(),
    "builtins.enumerate": _made_from(LAZY, iterable=LAZY),
    "builtins.filter": _made_from(CALL, LAZY_READ),
    "builtins.map": _made_from(CALL, rest=LAZY, strict=READ),
    "builtins.zip": _made_from(rest=LAZY, strict=READ),
    "builtins.reversed": _made_from(READ),  # Has a chooser.
    "itertools": {"tee": builds(LAZY)},
    "itertools.accumulate": _made_from(LAZY_READ, CALL, iterable=LAZY_READ, func=CALL),
    "itertools.chain": {**_made_from(rest=LAZY), "from_iterable": builds(KEEP, LAZY_NESTED)},
    **alike(
        "combinations combinations_with_replacement permutations",
        _made_from(COPY, iterable=COPY),
        "itertools.",
    ),
    "itertools.product": _made_from(rest=COPY, repeat=READ),
    "itertools.compress": _made_from(LAZY, LAZY_READ, data=LAZY, selectors=LAZY_READ),
    "itertools.count": {**_made_from(), **_SHOWS_PROGRESS},
    "itertools.repeat": {**_made_from(KEEP, object=KEEP), **_SHOWS_PROGRESS},
    **alike("cycle islice pairwise", _made_from(LAZY), "itertools."),
    "itertools.batched": _made_from(LAZY, iterable=LAZY),
    **alike("dropwhile takewhile", _made_from(CALL, LAZY), "itertools."),
    "itertools.filterfalse": _made_from(CALL, LAZY_READ),
    "itertools.groupby": _made_from(LAZY_READ, CALL, iterable=LAZY_READ, key=CALL),
    "itertools.starmap": _made_from(CALL, LAZY_NESTED),
    "itertools.zip_longest": _made_from(rest=LAZY, fillvalue=KEEP),
    "itertools._grouper": _made_from(),
    "itertools._tee": {**_made_from(LAZY), "__copy__": builds()},
    "itertools._tee_dataobject": {"__new__ __reduce__": builds(KEEP)},
}
