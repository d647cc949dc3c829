"""Numbers, text and bytes."""

from sideeffect.rules import CType, Fact, Inert, Library, Static
from sideeffect.rules.choosers import at, iterating, may_fill, peeking
from sideeffect.rules.rule import MODELLED, VALUE, Table, mutates, pure
from sideeffect.rules.vocabulary import (
    ARITHMETIC,
    BITWISE,
    BUFFER,
    CODECS,
    CONSUME,
    CONVERSIONS,
    IGNORES,
    IMPORTS,
    ITSELF,
    KEEP,
    MEASURES,
    PEEK,
    READ,
    SHOW,
    VIEWS,
    builds,
    changes,
    value,
)

# Very long integers are converted and divided in Python.
_LONG = ("_pylong", *IMPORTS)
_OPERAND = value(rest=SHOW)
_NUMBER = {
    # A number's slot answers NotImplemented to any other type, without looking into it.
    f"{ARITHMETIC} {BITWISE}": IGNORES,
    f"{CONVERSIONS} __getnewargs__ conjugate as_integer_ratio is_integer": value(KEEP),
    "__new__ from_number": value(KEEP, trusts=_LONG),
}
_TEXT = {
    "capitalize center endswith expandtabs find index isalnum isalpha isascii isdigit "
    "islower isspace istitle isupper ljust lower lstrip partition removeprefix removesuffix "
    "replace rfind rindex rjust rpartition rsplit rstrip split splitlines startswith strip "
    "swapcase title upper zfill __add__ __mul__ __rmul__ __getnewargs__": VALUE,
    "maketrans": builds(),
    "__contains__ count": VALUE.that(Fact.ONLY_COMPARES),
    "__getitem__": MEASURES.that(Fact.ONLY_INDEXES),
    "__len__": MEASURES,
    "__iter__": VIEWS,
    "join": value(READ, CONSUME).that(Fact.DRAINS, Fact.LISTS_FIRST, Fact.FIXED_TYPE),
}
_BINARY = {
    **_TEXT,
    **BUFFER,
    "hex translate __bytes__": VALUE,
    "fromhex": value(KEEP),
    "decode": value(trusts=CODECS),
    # As for str: with a mapping it subscripts, which may write to a defaultdict.
    "__mod__": MODELLED.unless(at(1, lambda values: not may_fill(values)), VALUE),
    "__rmod__": _OPERAND,
}


_RULES: Table = {
    "builtins.int": (
        {
            **_NUMBER,
            "bit_count bit_length to_bytes": value(KEEP),
            "from_bytes": iterating(value(KEEP), 1),
            "__repr__ __format__": value(KEEP, trusts=_LONG),
            "__floordiv__ __rfloordiv__ __mod__ __rmod__ __divmod__ __rdivmod__": value(
                rest=KEEP, trusts=_LONG
            ),
        }
    ),
    "builtins.bool": {BITWISE: IGNORES, "__new__": peeking(value(KEEP, SHOW), 1)},
    "builtins.float": {**_NUMBER, "hex fromhex __getformat__": value(KEEP)},
    "builtins.complex": _NUMBER,
    "builtins.str": {
        **_TEXT,
        "__new__": value(KEEP, rest=SHOW, trusts=(*CODECS, "_pylong")),
        "casefold isdecimal isidentifier isnumeric isprintable": VALUE,
        "encode": value(trusts=CODECS),
        "__mod__ format format_map translate": MODELLED,
        # Only reached with a str on the left, whose format can subscript only the str on the right.
        "__rmod__": _OPERAND,
    },
    "builtins.bytes": {
        **_BINARY,
        "__new__": iterating(value(KEEP, trusts=CODECS), 1).that(Fact.DRAINS),
    },
    "builtins.bytearray": {
        **_BINARY,
        "__new__": IGNORES,
        "__init__": iterating(changes(trusts=CODECS), 1).that(Fact.DRAINS),
        "extend": iterating(changes(), 1),
        "__setitem__": iterating(changes(), 2).that(Fact.ATOMIC),
        "append insert pop remove __delitem__": changes().that(Fact.ATOMIC),
        "reverse clear": changes(),
        "resize": changes().that(Fact.RESHAPES),
        "__iadd__ __imul__": mutates(),
        "copy __alloc__": MEASURES,
        "__reduce__ __reduce_ex__": builds(trusts=("copyreg",)),
    },
    "builtins.memoryview": {
        **BUFFER,
        # A view is a way to write to its base, so it does not count as a new container.
        "__new__ _from_flags": pure(KEEP, PEEK, object=PEEK),
        "__getitem__ cast toreadonly": pure(PEEK),
        "__len__": MEASURES,
        "__iter__": VIEWS,
        "hex tobytes tolist count index": VALUE,
        "__setitem__ __delitem__": changes().that(Fact.ATOMIC),
        "__enter__": ITSELF,
        "release __exit__": MODELLED,
    },
    "builtins.EncodingMap": {"size": IGNORES},
}

_STATIC = Static(common_types="builtins.str builtins.bytes builtins.int builtins.float")

LIBRARY = Library(
    rules=_RULES,
    types={
        **dict.fromkeys(("builtins.int", "builtins.str", "builtins.bytes"), CType(inert=Inert())),
        **dict.fromkeys(("builtins.float", "builtins.complex"), CType(inert=Inert(has_nans=True))),
    },
    static=_STATIC,
)
