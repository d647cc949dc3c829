"""The few words in which a user gives a callable or a package a rule."""

from sys import stdlib_module_names
from types import ModuleType

from sideeffect.rules.library import Library
from sideeffect.rules.packages import Contained
from sideeffect.rules.rule import Action, Rule, Use


def rule_of(subject: object, what: object) -> Rule:
    """Raises ValueError, which names `subject`, if `what` is no declaration."""
    match what:
        case "pure":
            return Rule(Action.PURE)
        case "deferred":
            return Rule(Action.OUTPUT)
        case "mutates":
            return Rule(Action.MUTATES, (Use.REORDER,))
        case ("mutates", str(name)):
            return Rule(Action.MUTATES, named={name: Use.REORDER})
        case ("mutates", int(position)) if position >= 0:
            return Rule(Action.MUTATES, (*[Use.READ] * position, Use.REORDER))
    raise ValueError(
        f'the rule for {subject!r} must be "pure", "deferred", "mutates" or '
        f'("mutates", position or keyword), not {what!r}'
    )


def is_package(subject: object, what: object) -> bool:
    """Whether a declaration is meant for a package, and not for a callable."""
    return isinstance(what, str) and what == "contained"


def of_package(subject: object, what: object) -> Library:
    """The description that `{"shapely": "contained"}` stands for. It holds for any release."""
    name = subject.__name__ if isinstance(subject, ModuleType) else subject
    if not isinstance(name, str):
        raise TypeError(f'{what!r} is for a package, as in {{"shapely": {what!r}}}, not {name!r}')
    if not all(map(str.isidentifier, name.split("."))):
        raise ValueError(f"{name!r} is not the name by which a package is imported")
    package = name.partition(".")[0]
    if package in stdlib_module_names:
        raise ValueError(f"{name} is part of the standard library, which has its own rules")
    return Library(contained={name: Contained()}, versions={package: None})
