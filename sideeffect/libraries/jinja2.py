"""Jinja. An environment imports its extensions by name, and they set up only that environment."""

from sideeffect.rules import Library, Static
from sideeffect.rules.vocabulary import KEEP, changes

LIBRARY = Library(
    static=Static(rules={"jinja2.environment.Environment": {"__init__": changes(rest=KEEP)}})
)
