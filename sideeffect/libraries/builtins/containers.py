"""The builtin containers."""

from collections.abc import Iterable, Sequence
from gc import get_referents
from itertools import chain

from sideeffect.rules import CType, Fact, Inert, Library, Rule, Static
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
_HAS_KEY = value(PEEK, SHOW).that(Fact.ONLY_COMPARES)
_SEARCHES = COMPARES.that(Fact.ONLY_COMPARES)
_CLEARS = changes().that(Fact.CANNOT_RAISE, Fact.CONFINED)
_HASHES_ALL = (Fact.DRAINS, Fact.ONLY_COMPARES)
ONE_STEP = (Fact.ATOMIC, Fact.CONFINED)
"""The facts of a write to one key or index."""
_SEQUENCE = {
    "__len__": MEASURES,
    "__iter__ __reversed__ __mul__ __rmul__": VIEWS,
    "__getitem__": pure(PEEK).that(Fact.ONLY_INDEXES),  # An item, or a new container.
    "__add__": builds(PEEK, PEEK),
    "__contains__ count": _SEARCHES,
    "index": COMPARES,  # Its error may show the item.
}
MUTABLE_SEQUENCE = {
    **_SEQUENCE,
    "__new__": HOLDS,
    "copy": VIEWS,
    "append": changes(WRITE, KEEP).that(*ONE_STEP, Fact.CANNOT_RAISE),
    "insert": changes(WRITE, READ, KEEP).that(*ONE_STEP, Fact.DROPS_NOTHING),
    "extend": changes(WRITE, COPY).that(Fact.CANNOT_RAISE, Fact.CONFINED),
    "__iadd__": mutates(WRITE, COPY).that(Fact.CANNOT_RAISE, Fact.CONFINED),
    "__imul__": mutates(),
    "pop": mutates(result=ITEM).that(*ONE_STEP),
    "remove": changes(REORDER, SHOW).that(Fact.ATOMIC),
    "clear": _CLEARS,
    "reverse": changes().that(Fact.CANNOT_RAISE, Fact.CONFINED, Fact.DROPS_NOTHING),
    "__delitem__": changes().that(*ONE_STEP),
}
_MAPPING = {
    "__len__": MEASURES,
    "__iter__ __reversed__ keys values items copy": VIEWS,
    "get": _GETS,
    "__getitem__": _GETS.unless(at(0, may_fill), MODELLED),
    "__contains__": _HAS_KEY,
    "__or__ __ror__": builds(PEEK, PEEK),
}
_UPDATES = changes(WRITE, PAIRS, rest=KEEP).that(Fact.ONLY_COMPARES)
DICT = {
    **_MAPPING,
    "__new__": HOLDS,
    "__init__": _UPDATES.that(Fact.DRAINS),
    "update": _UPDATES,
    "__ior__": mutates(WRITE, PAIRS),
    "fromkeys": builds(KEEP, CONSUME, KEEP, iterable=CONSUME, value=KEEP).that(*_HASHES_ALL),
    "__setitem__ __delitem__": changes(WRITE, SHOW, KEEP).that(*ONE_STEP),
    "pop setdefault": mutates(WRITE, SHOW, KEEP, key=SHOW, default=KEEP, result=ITEM).that(
        *ONE_STEP
    ),
    "popitem": mutates().that(*ONE_STEP),
    "clear": _CLEARS,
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
STORES_ITEM = changes(WRITE, READ, KEEP).that(*ONE_STEP)
_STORES_SLICE = changes(WRITE, READ, COPY).that(*ONE_STEP)


def _store_in_list(args: Sequence[object]) -> Rule:
    return _STORES_SLICE if len(args) > 1 and type(args[1]) is slice else STORES_ITEM


_RULES: Table = {
    "builtins.list": {
        **MUTABLE_SEQUENCE,
        "__init__": changes(WRITE, COPY).that(Fact.DRAINS),
        "insert": MUTABLE_SEQUENCE["insert"].that(Fact.CANNOT_RAISE),  # A full deque's can.
        "__setitem__": changes(WRITE, READ, READ)._replace(sharper=_store_in_list),
        "sort": changes(REORDER, key=CALL).that(Fact.ONLY_COMPARES, Fact.DROPS_NOTHING),
    },
    "builtins.tuple": {
        **_SEQUENCE,
        "__new__": builds(KEEP, COPY).that(Fact.DRAINS),
        "__getnewargs__": VIEWS,
    },
    "builtins.range": {
        "__new__ __getitem__": value(KEEP).that(Fact.ONLY_INDEXES),
        "__len__ __iter__ __reversed__ __reduce__": value(KEEP),
        "__contains__ count": value(KEEP, SHOW).that(Fact.ONLY_COMPARES),
        "index": value(KEEP, SHOW),
    },
    "builtins.slice": {"__new__ __reduce__": HOLDS, "indices": value()},
    "builtins.dict": {**DICT, "update": _UPDATES.that(Fact.CONFINED)},
    "builtins.mappingproxy": {
        **_MAPPING,
        "__new__": HOLDS,
        "__ior__": value(rest=KEEP),  # It only raises TypeError.
    },
    "builtins.dict_keys": {**_SET_VIEW, "__contains__": _HAS_KEY},
    "builtins.dict_items": {**_SET_VIEW, "__contains__": _SEARCHES},
    **alike("dict_values odict_keys odict_values odict_items", _VIEW, "builtins."),
    "builtins.frozenset": {**_SET, "__new__": builds(KEEP, CONSUME).that(*_HASHES_ALL)},
    "builtins.set": {
        **_SET,
        "__new__": HOLDS,
        "__init__": changes(WRITE, rest=CONSUME).that(*_HASHES_ALL),
        "update": changes(WRITE, rest=CONSUME).that(Fact.ONLY_COMPARES),
        "difference_update intersection_update symmetric_difference_update": changes(
            WRITE, rest=CONSUME
        ),
        "__iand__ __ior__ __isub__ __ixor__": mutates(WRITE, SHOW),
        "add discard remove": changes(WRITE, SHOW).that(*ONE_STEP),
        "pop": mutates(result=ITEM).that(Fact.ATOMIC),
        "clear": _CLEARS,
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


def keys_and_values(mapping: dict[object, object]) -> Iterable[object]:
    return chain(dict.keys(mapping), dict.values(mapping))


def container(inert: Inert) -> CType:
    return CType(holds=get_referents, sized=True, inert=inert)


_VIEWS = "dict_keys dict_values dict_items odict_keys odict_values odict_items mappingproxy"
_TYPES = {
    "builtins.list": container(
        Inert(list.__iter__, mutable=True, copy=list.copy, ignores_overrides=True)
    ),
    "builtins.dict": container(
        Inert(keys_and_values, mutable=True, copy=dict.copy, ignores_overrides=True)
    ),
    "builtins.set": container(Inert(set.__iter__, mutable=True, copy=set.copy)),
    "builtins.tuple": container(Inert(tuple.__iter__)),
    "builtins.frozenset": container(Inert(frozenset.__iter__)),
    "builtins.slice": CType(holds=get_referents, inert=Inert(get_referents)),
    **{f"builtins.{name}": CType(holds=get_referents) for name in _VIEWS.split()},
}

LIBRARY = Library(rules=_RULES, types=_TYPES, static=_STATIC)
