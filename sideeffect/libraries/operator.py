"""`operator`. Its functions spell Python's own operations, which the interpreter carries out."""

from sideeffect.rules import Library
from sideeffect.rules.rule import MODELLED, VALUE, Table
from sideeffect.rules.vocabulary import CONSUME, HOLDS, IGNORES, SHOW, alike, value

_RULES: Table = {
    "_operator": {
        "abs add and_ call concat contains delitem eq floordiv ge getitem gt iadd iand iconcat "
        "ifloordiv ilshift imatmul imod imul inv invert ior ipow irshift isub itruediv ixor le "
        "lshift lt matmul mod mul ne neg not_ or_ pos pow rshift setitem sub truediv truth "
        "xor": MODELLED,
        "is_ is_not is_none is_not_none": IGNORES,
        "index length_hint _compare_digest": VALUE,
        "countOf indexOf": value(CONSUME, SHOW),
    },
    **alike("attrgetter itemgetter methodcaller", {"__new__ __reduce__": HOLDS}, "operator."),
}

LIBRARY = Library(rules=_RULES)
