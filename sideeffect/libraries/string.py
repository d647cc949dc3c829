"""`string`, with the templates that t-strings make, and `textwrap`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import VALUE, Table
from sideeffect.rules.vocabulary import HOLDS, ITERATOR

_RULES: Table = {
    "_string": {"formatter_field_name_split formatter_parser": VALUE},
    "string.templatelib.TemplateIter": ITERATOR,
    "string.templatelib.Template": {"__new__ __add__ __iter__ __reduce__": HOLDS},
    "string.templatelib.Interpolation": {"__new__ __reduce__": HOLDS},
}

_STATIC = Static(rules={"textwrap": {"dedent fill shorten wrap": VALUE}})

LIBRARY = Library(rules=_RULES, static=_STATIC)
