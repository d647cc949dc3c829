"""The few words in which a user gives a callable a rule."""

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
