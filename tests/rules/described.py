"""Look-ups in the registry of every description."""

from sideeffect.interpreter.settings import DEFAULT_CATALOG

REGISTRY = DEFAULT_CATALOG.complete()
name_of, rule_for, rule_named = REGISTRY.name_of, REGISTRY.rule_for, REGISTRY.rule_named


def chooser_for(function):
    rule = rule_for(function)
    return rule and rule.sharper
