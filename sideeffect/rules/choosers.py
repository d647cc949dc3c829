"""Sharper rules for callables whose use of an argument depends on the call.

Each chooser takes the positional arguments of the unbound form. It looks only at their types.
"""

import builtins
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from gc import get_referents
from types import MappingProxyType

from sideeffect.rules import index
from sideeffect.rules.names import Name, is_c_type, mro_of, namespace_of
from sideeffect.rules.rule import MODELLED, OBSERVES, Rule, Use
from sideeffect.rules.vocabulary import CONSUME, COPY, KEEP, PEEK, READ, WRITE, changes, value

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

Arguments = Sequence[object]
Test = Callable[[Arguments], bool]

CHOOSERS: dict[Name, Callable[[Arguments], Rule]] = {}

_PLAIN = frozenset(
    map(id, (list, tuple, dict, set, frozenset, str, bytes, bytearray, range))
) | frozenset(map(id, (deque, defaultdict, OrderedDict)))
_NOT_ITERATED = ("__bytes__", "__index__", "__buffer__")


def _defines(thing: object, name: str) -> bool:
    return any(name in namespace_of(cls) for cls in mro_of(type(thing)))


def _at(position: int, test: Callable[[object], bool]) -> Test:
    return lambda arguments: position < len(arguments) and test(arguments[position])


def _is_plain(thing: object) -> bool:
    return id(type(thing)) in _PLAIN


def _is_only_iterable(thing: object) -> bool:
    """Whether iteration is all that C can do with it: it is no buffer, number, set or view."""
    if any(_defines(thing, name) for name in _NOT_ITERATED):
        return False
    if _defines(thing, "__next__"):
        return True
    return _defines(thing, "__iter__") and not any(map(is_c_type, mro_of(type(thing))[:-1]))


def _is_slice(thing: object) -> bool:
    return type(thing) is slice


def _rule(owner: str, name: str) -> Rule:
    rule = index.find(owner, name, is_type=False, is_exception=False)
    if rule is None:
        raise LookupError(f"{owner}.{name} has a chooser and no rule")
    return rule


def _choose(owner: str, names: str, test: Test, then: Callable[[Rule], Rule]) -> None:
    """When `test` holds, the table's rule becomes `then` of it."""

    def chooser(name: str) -> Callable[[Arguments], Rule]:
        usual = _rule(owner, name)
        special = then(usual)
        return lambda arguments: special if test(arguments) else usual

    CHOOSERS.update({(owner, name): chooser(name) for name in names.split()})


def _using(position: int, use: Use) -> Callable[[Rule], Rule]:
    def change(rule: Rule) -> Rule:
        uses = [rule.use(at) for at in range(max(position + 1, len(rule.uses)))]
        uses[position] = use
        return rule._replace(uses=tuple(uses))

    return change


def _iterates(owner: str, names: str, position: int) -> None:
    _choose(owner, names, _at(position, _is_only_iterable), _using(position, CONSUME))


def _store_in_list(arguments: Arguments) -> Rule:
    return _STORES_SLICE if len(arguments) > 1 and _is_slice(arguments[1]) else _STORES_ITEM


def _may_fill(mapping: object) -> bool:
    """Whether subscripting it may call `__missing__`, which for a defaultdict is a write in C."""
    while type(mapping) is MappingProxyType:
        [mapping] = get_referents(mapping)
    return _defines(mapping, "__missing__")


_STORES_ITEM = changes(WRITE, READ, KEEP)
_STORES_SLICE = changes(WRITE, READ, COPY)
CHOOSERS["builtins.list", "__setitem__"] = _store_in_list

_choose("builtins", "max min", lambda arguments: len(arguments) == 1, _using(0, CONSUME))
_choose("builtins.bool", "__new__", _at(1, _is_plain), _using(1, PEEK))
_choose("builtins.reversed", "__new__", _at(1, _is_plain), _using(1, PEEK))
_choose(
    "builtins.BaseExceptionGroup",
    "split subgroup",
    _at(1, lambda matcher: issubclass(type(matcher), type)),
    _using(1, KEEP),
)
_iterates("builtins.int", "from_bytes", 1)
_iterates("builtins.bytes", "__new__", 1)
_iterates("builtins.bytearray", "__init__ extend", 1)
_iterates("builtins.bytearray", "__setitem__", 2)
_iterates("array.array", "__new__", 2)
_iterates("array.array", "extend", 1)
for _view in ("builtins.dict_keys", "builtins.dict_items"):
    _iterates(_view, "__and__ __rand__ __or__ __ror__ __sub__ __rsub__ __xor__ __rxor__", 1)
for _binary in ("builtins.bytes", "builtins.bytearray"):
    _choose(_binary, "__mod__", _at(1, lambda values: not _may_fill(values)), lambda _: value())
for _mapping in ("builtins.dict", "builtins.mappingproxy"):
    _choose(_mapping, "__getitem__", _at(0, _may_fill), lambda _: MODELLED)
_choose(
    "_locale",
    "setlocale",
    lambda arguments: len(arguments) < 2 or arguments[1] is None,
    lambda _: OBSERVES,
)
