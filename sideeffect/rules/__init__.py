"""The interface for describing a library: rules, states, models, and the registry of them all.

This interface is provisional: it may change between releases. docs/describing.md is its manual.
"""

from sideeffect.rules.context import Args, Context, Kwargs
from sideeffect.rules.library import CallableType, CType, Library
from sideeffect.rules.log import Log, State
from sideeffect.rules.models import Models
from sideeffect.rules.registry import Registry
from sideeffect.rules.rule import Action, Result, Rule, Use
from sideeffect.rules.static import Static

__all__ = [
    "Action",
    "Args",
    "CType",
    "CallableType",
    "Context",
    "Kwargs",
    "Library",
    "Log",
    "Models",
    "Registry",
    "Result",
    "Rule",
    "State",
    "Static",
    "Use",
]
