"""`gettext`, whose functions only read the catalogues, and keep them in a private cache."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OBSERVES

_TRANSLATES = "dgettext dngettext dnpgettext dpgettext gettext ngettext npgettext pgettext"

LIBRARY = Library(static=Static(rules={"gettext": {_TRANSLATES: OBSERVES}}))
