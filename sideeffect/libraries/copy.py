"""`copy`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import MODELLED

LIBRARY = Library(static=Static(rules={"copy": {"copy deepcopy": MODELLED}}))
