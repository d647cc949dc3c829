"""`pprint`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import MODELLED, VALUE

LIBRARY = Library(static=Static(rules={"pprint": {"pformat": VALUE, "pprint pp": MODELLED}}))
