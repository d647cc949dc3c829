"""Tests of a call's arguments, for rules whose use of an argument depends on the call.

They look only at types, and run none of the program's code.
"""

import builtins
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from gc import get_referents
from types import MappingProxyType

from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.rules.names import is_c_type
from sideeffect.rules.rule import Rule, Use

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

_PLAIN = frozenset(
    map(id, (list, tuple, dict, set, frozenset, str, bytes, bytearray, range))
) | frozenset(map(id, (deque, defaultdict, OrderedDict)))
_NOT_ITERATED = ("__bytes__", "__index__", "__buffer__")


def at(position: int, test: Callable[[object], bool]) -> Callable[[Sequence[object]], bool]:
    """For `Rule.unless`: there is an argument at this position, and it passes the test."""
    return lambda arguments: position < len(arguments) and test(arguments[position])


def iterating(rule: Rule, position: int) -> Rule:
    """The rule, but it consumes an argument that is only good for iterating."""
    return rule.unless(at(position, _is_only_iterable), rule.using(position, Use.CONSUME))


def peeking(rule: Rule, position: int) -> Rule:
    """The rule, but it does not look into the items of an exact builtin container."""
    is_plain = at(position, lambda thing: id(type(thing)) in _PLAIN)
    return rule.unless(is_plain, rule.using(position, Use.PEEK))


def is_class(thing: object) -> bool:
    return issubclass(type(thing), type)


def may_fill(mapping: object) -> bool:
    """Whether subscripting it may call `__missing__`, which for a defaultdict is a write in C."""
    while type(mapping) is MappingProxyType:
        [mapping] = get_referents(mapping)
    return _defines(mapping, "__missing__")


def _defines(thing: object, name: str) -> bool:
    return any(name in dict_of_type(cls) for cls in mro_of(type(thing)))


def _is_only_iterable(thing: object) -> bool:
    """Whether iteration is all that C can do with it: it is no buffer, number, set or view."""
    if any(_defines(thing, name) for name in _NOT_ITERATED):
        return False
    if _defines(thing, "__next__"):
        return True
    return _defines(thing, "__iter__") and not any(map(is_c_type, mro_of(type(thing))[:-1]))
