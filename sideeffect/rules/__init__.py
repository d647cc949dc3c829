"""What each C callable does. One that has no rule is denied.

A rule describes the unbound form: position 0 is `self`, or `cls` for `__new__` and class methods.
The tables are data keyed by names, so they import none of the modules that they describe.
"""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from sideeffect.rules import index
from sideeffect.rules.names import (
    DISPATCHER,
    UFUNCS,
    locate,
    mro_of,
    name_of,
    namespace_of,
    owner_of,
)
from sideeffect.rules.rule import MODELLED, Action, Result, Rule, Use

__all__ = ["Action", "Result", "Rule", "Use", "chooser_for", "name_of", "rule_for", "rule_named"]

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

_EXCEPTIONS = frozenset(
    f"builtins.{name}"
    for name, value in vars(builtins).items()
    if issubclass(type(value), type) and issubclass(value, BaseException)
)


def rule_named(owner: str, name: str) -> Rule | None:
    """The rule for a type's method (`"builtins.list", "pop"`) or a module's function."""
    return index.find(owner, name, is_type="." in owner, is_exception=owner in _EXCEPTIONS)


def rule_for(function: object) -> Rule | None:
    """The rule for a C callable. For a C type, positions start at the constructor's arguments."""
    name, home = locate(function)
    if name is None:
        return None
    if home is not None and home is function:
        return _constructor_rule(home)
    if home is not None:
        return _method_rule(home, name[1])
    if name[0] == UFUNCS:
        ufunc: Any = function
        return index.ufunc_rule(ufunc.__name__, ufunc.nin, ufunc.nout)
    rule = index.find(*name, is_type=False, is_exception=False)
    if rule is None and owner_of(type(function)) == DISPATCHER:
        dispatcher: Any = function
        return MODELLED if name_of(dispatcher._implementation) is None else None
    return rule


def chooser_for(function: object) -> Callable[[Sequence[object]], Rule] | None:
    """For the few callables whose use of an argument depends on the call, a sharper rule.

    `max(xs)` iterates and `max(a, b)` compares; `xs[i] = v` keeps and `xs[i:j] = v` iterates.
    `rule_for` says READ there. Its rule for `mapping[key]` leaves out `__missing__`, where the
    chooser says MODELLED. A chooser takes the positional arguments of one call, numbered as in
    that rule, and runs no code of theirs.
    """
    name, home = locate(function)
    if name is None:
        return None
    if home is None or home is not function:
        return index.chooser(name)
    slot = _constructor_slot(home)
    choose = index.chooser((name[0], slot))
    if choose is None:
        return None
    return lambda arguments: _without_receiver(choose((None, *arguments)), slot)


def _method_rule(cls: type, name: str) -> Rule | None:
    is_exception = issubclass(cls, BaseException)
    return index.find(owner_of(cls), name, is_type=True, is_exception=is_exception)


def _definer(cls: type, name: str) -> type:
    return next(base for base in mro_of(cls) if name in namespace_of(base))


def _constructor_slot(cls: type) -> str:
    """Which half of the constructor looks at the arguments."""
    return "__new__" if _definer(cls, "__init__") is object else "__init__"


def _constructor_rule(cls: type) -> Rule | None:
    if not (index.covers(owner_of(cls)) or issubclass(cls, BaseException)):
        return None
    new = _method_rule(_definer(cls, "__new__"), "__new__")
    slot = _constructor_slot(cls)
    rule = _method_rule(_definer(cls, slot), slot)
    if new is None or rule is None:
        return None
    rule = _without_receiver(rule, slot)
    if new.action is Action.PURE or rule.action is not Action.PURE:
        return rule
    return rule._replace(action=new.action, reason=new.reason)


def _without_receiver(rule: Rule, slot: str) -> Rule:
    """The object that a constructor fills is new, so filling it is no effect."""
    rule = rule._replace(uses=rule.uses[1:])
    if rule.action is Action.MUTATES and Use.WRITE not in rule.uses:
        rule = rule._replace(action=Action.PURE)
    return rule._replace(result=Result.CONTAINER) if slot == "__init__" else rule
