"""The builtin containers."""

from collections.abc import Sequence

from sideeffect.rules import Library, Rule, Static
from sideeffect.rules.choosers import at, iterating, may_fill
from sideeffect.rules.rule import MODELLED, Table, mutates, pure
from sideeffect.rules.vocabulary import (
    CALL,
    COMPARES,
    CONSUME,
    COPY,
    HOLDS,
    ITEM,
    KEEP,
    MEASURES,
    PAIRS,
    PEEK,
    PICKLES,
    READ,
    REORDER,
    SHOW,
    VIEWS,
    WRITE,
    alike,
    builds,
    changes,
    value,
)

_GETS = pure(PEEK, SHOW, KEEP, result=ITEM)
_HAS_KEY = value(PEEK, SHOW)
_SEQUENCE = {
    "__len__": MEASURES,
    "__iter__ __reversed__ __mul__ __rmul__": VIEWS,
    "__getitem__": pure(PEEK),  # An item, or for a slice a new container.
    "__add__": builds(PEEK, PEEK),
    "__contains__ count index": COMPARES,
}
MUTABLE_SEQUENCE = {
    **_SEQUENCE,
    "__new__": HOLDS,
    "copy": VIEWS,
    "append": changes(WRITE, KEEP),
    "insert": changes(WRITE, READ, KEEP),
    "extend": changes(WRITE, COPY),
    "__iadd__": mutates(WRITE, COPY),
    "__imul__": mutates(),
    "pop": mutates(result=ITEM),
    "remove": changes(REORDER, SHOW),
    "clear reverse __delitem__": changes(),
}
_MAPPING = {
    "__len__": MEASURES,
    "__iter__ __reversed__ keys values items copy": VIEWS,
    "get": _GETS,
    "__getitem__": _GETS.unless(at(0, may_fill), MODELLED),
    "__contains__": _HAS_KEY,
    "__or__ __ror__": builds(PEEK, PEEK),
}
DICT = {
    **_MAPPING,
    "__new__": HOLDS,
    "__init__ update": changes(WRITE, PAIRS, rest=KEEP),
    "__ior__": mutates(WRITE, PAIRS),
    "fromkeys": builds(KEEP, CONSUME, KEEP, iterable=CONSUME, value=KEEP),
    "__setitem__ __delitem__": changes(WRITE, SHOW, KEEP),
    "pop setdefault": mutates(WRITE, SHOW, KEEP, key=SHOW, default=KEEP, result=ITEM),
    "popitem": mutates(),
    "clear": changes(),
}
_SET_OPERATORS = "__and__ __rand__ __or__ __ror__ __sub__ __rsub__ __xor__ __rxor__"
_SET = {
    "__len__": MEASURES,
    "__iter__ copy": VIEWS,
    "__contains__": _HAS_KEY,
    _SET_OPERATORS: builds(SHOW, SHOW),
    "union intersection difference symmetric_difference": builds(SHOW, rest=CONSUME),
    "isdisjoint issubset issuperset": value(SHOW, CONSUME),
    "__reduce__": PICKLES,
}
_VIEW = {"__len__": MEASURES, "__iter__ __reversed__": VIEWS}
_SET_VIEW = {
    **_VIEW,
    # Unlike a set's, these operators take any iterable, and treat sets and views apart from the
    # rest.
    _SET_OPERATORS: iterating(builds(SHOW, READ), 1),
    "isdisjoint": value(SHOW, CONSUME),
}
_STORES_ITEM = changes(WRITE, READ, KEEP)
_STORES_SLICE = changes(WRITE, READ, COPY)


def _store_in_list(args: Sequence[object]) -> Rule:
    return _STORES_SLICE if len(args) > 1 and type(args[1]) is slice else _STORES_ITEM


_RULES: Table = {
    "builtins.list": {
        **MUTABLE_SEQUENCE,
        "__init__": changes(WRITE, COPY),
        "__setitem__": changes(WRITE, READ, READ)._replace(sharper=_store_in_list),
        "sort": changes(REORDER, key=CALL),
    },
    "builtins.tuple": {**_SEQUENCE, "__new__": builds(KEEP, COPY), "__getnewargs__": VIEWS},
    "builtins.range": {
        "__new__ __len__ __iter__ __reversed__ __getitem__ __reduce__": value(KEEP),
        "__contains__ count index": value(KEEP, SHOW),
    },
    "builtins.slice": {"__new__ __reduce__": HOLDS, "indices": value()},
    "builtins.dict": DICT,
    "builtins.mappingproxy": {
        **_MAPPING,
        "__new__": HOLDS,
        "__ior__": value(rest=KEEP),  # It only raises TypeError.
    },
    "builtins.dict_keys": {**_SET_VIEW, "__contains__": _HAS_KEY},
    "builtins.dict_items": {**_SET_VIEW, "__contains__": COMPARES},
    **alike("dict_values odict_keys odict_values odict_items", _VIEW, "builtins."),
    "builtins.frozenset": {**_SET, "__new__": builds(KEEP, CONSUME)},
    "builtins.set": {
        **_SET,
        "__new__": HOLDS,
        "__init__ update difference_update intersection_update "
        "symmetric_difference_update": changes(WRITE, rest=CONSUME),
        "__iand__ __ior__ __isub__ __ixor__": mutates(WRITE, SHOW),
        "add discard remove": changes(WRITE, SHOW),
        "pop": mutates(result=ITEM),
        "clear": changes(),
    },
    **alike(
        "builtins.UnraisableHookArgs builtins.asyncgen_hooks _thread._ExceptHookArgs "
        "os.stat_result os.statvfs_result os.terminal_size posix.sched_param posix.times_result "
        "posix.uname_result posix.waitid_result signal.struct_siginfo sys.flags sys.float_info "
        "sys.hash_info sys.int_info sys.thread_info sys.version_info time.struct_time "
        "grp.struct_group pwd.struct_passwd resource.struct_rusage",
        {
            "__new__": builds(KEEP, READ, PEEK, dict=PEEK),
            "__reduce__ __replace__": builds(PEEK, rest=KEEP),
        },
    ),
}

_STATIC = Static(common_types="builtins.dict builtins.list builtins.set")

LIBRARY = Library(rules=_RULES, static=_STATIC)
