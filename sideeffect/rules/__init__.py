"""The interface for describing a library: rules, states, models, and the registry of them all.

This interface is provisional: it may change between releases. docs/describing.md is its manual.
"""

from sideeffect.rules.c_types import Attributes, CType, Inert
from sideeffect.rules.context import Args, Context, Kwargs
from sideeffect.rules.library import CallableType, Library
from sideeffect.rules.log import Log, State
from sideeffect.rules.models import Models
from sideeffect.rules.packages import Contained, Versions
from sideeffect.rules.registry import Registry
from sideeffect.rules.rule import Action, Fact, Result, Rule, Use
from sideeffect.rules.static import Static

__all__ = [
    "Action",
    "Args",
    "Attributes",
    "CType",
    "CallableType",
    "Contained",
    "Context",
    "Fact",
    "Inert",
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
    "Versions",
]
