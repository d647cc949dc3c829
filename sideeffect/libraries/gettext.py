"""`gettext`, whose functions only read the catalogues, and keep them in a private cache."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OBSERVES

_TRANSLATES = "dgettext dngettext dnpgettext dpgettext gettext ngettext npgettext pgettext"

_LOOKS_UP = {"gettext ngettext npgettext pgettext": OBSERVES}

LIBRARY = Library(
    static=Static(
        rules={
            "gettext": {_TRANSLATES: OBSERVES},
            "gettext.NullTranslations": _LOOKS_UP,
            "gettext.GNUTranslations": _LOOKS_UP,
        }
    )
)
