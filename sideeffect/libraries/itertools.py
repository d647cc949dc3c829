"""`itertools`."""

from sideeffect.rules import Library
from sideeffect.rules.rule import Table
from sideeffect.rules.vocabulary import (
    CALL,
    COPY,
    KEEP,
    LAZY,
    LAZY_NESTED,
    LAZY_READ,
    READ,
    alike,
    builds,
    iterator_of,
    value,
)

_SHOWS_PROGRESS = {"__repr__": value()}


_RULES: Table = {
    "itertools": {"tee": builds(LAZY)},
    "itertools.accumulate": iterator_of(LAZY_READ, CALL, iterable=LAZY_READ, func=CALL),
    "itertools.chain": {**iterator_of(rest=LAZY), "from_iterable": builds(KEEP, LAZY_NESTED)},
    **alike(
        "combinations combinations_with_replacement permutations",
        iterator_of(COPY, iterable=COPY),
        "itertools.",
    ),
    "itertools.product": iterator_of(rest=COPY, repeat=READ),
    "itertools.compress": iterator_of(LAZY, LAZY_READ, data=LAZY, selectors=LAZY_READ),
    "itertools.count": {**iterator_of(), **_SHOWS_PROGRESS},
    "itertools.repeat": {**iterator_of(KEEP, object=KEEP), **_SHOWS_PROGRESS},
    **alike("cycle islice pairwise", iterator_of(LAZY), "itertools."),
    "itertools.batched": iterator_of(LAZY, iterable=LAZY),
    **alike("dropwhile takewhile", iterator_of(CALL, LAZY), "itertools."),
    "itertools.filterfalse": iterator_of(CALL, LAZY_READ),
    "itertools.groupby": iterator_of(LAZY_READ, CALL, iterable=LAZY_READ, key=CALL),
    "itertools.starmap": iterator_of(CALL, LAZY_NESTED),
    "itertools.zip_longest": iterator_of(rest=LAZY, fillvalue=KEEP),
    "itertools._grouper": iterator_of(),
    "itertools._tee": {**iterator_of(LAZY), "__copy__": builds()},
    "itertools._tee_dataobject": {"__new__ __reduce__": builds(KEEP)},
}

LIBRARY = Library(rules=_RULES)
