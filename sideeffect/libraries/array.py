"""`array`."""

from sideeffect.rules import CType, Fact, Inert, Library, State
from sideeffect.rules.choosers import iterating
from sideeffect.rules.log import Replay
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import VALUE, Table, barrier, mutates
from sideeffect.rules.vocabulary import (
    BUFFER,
    ITERATOR,
    KEEP,
    MEASURES,
    PEEK,
    SHOW,
    VIEWS,
    WRITE,
    builds,
    changes,
    value,
)

_OPERAND = value(rest=SHOW)


def _get(target: object) -> list[object]:
    return [c_base(target, "array.array").tobytes(target)]


def _put(target: object, state: list[object]) -> Replay:
    base = c_base(target, "array.array")
    items = base(base.typecode.__get__(target))
    items.frombytes(state[0])
    return ((base.__setitem__, target, slice(None), items),)


_RULES: Table = {
    "array.arrayiterator": ITERATOR,
    "array.array": {
        **BUFFER,
        "__new__": iterating(value(KEEP), 2),
        "extend": iterating(changes(), 1),
        "__getitem__ __len__ __copy__ buffer_info": MEASURES,
        "__deepcopy__": value(PEEK, KEEP),
        "__iter__": VIEWS,
        "__add__ __mul__ __rmul__ tobytes tolist tounicode": VALUE,
        "__contains__ count": _OPERAND.that(Fact.ONLY_COMPARES),
        "index": _OPERAND,
        "__reduce_ex__": builds(),
        "byteswap clear frombytes fromlist fromunicode reverse": changes(WRITE),
        "append insert pop remove __setitem__ __delitem__": changes(WRITE).that(Fact.ATOMIC),
        "__iadd__ __imul__": mutates(),
        "fromfile": barrier("reads from a file"),
        "tofile": barrier("writes to a file"),
    },
    "array": {"_array_reconstructor": value(KEEP)},
}

LIBRARY = Library(
    rules=_RULES,
    types={
        "array.array": CType(
            State(_get, _put, is_buffer=True, item=lambda items, index: items[index]),
            sized=True,
            inert=Inert(mutable=True, copy=lambda items: items[:]),
        ),
    },
)
