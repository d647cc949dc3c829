"""`string`, with the templates that t-strings make, `textwrap` and `difflib`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import VALUE, Table
from sideeffect.rules.vocabulary import CONSUME, HOLDS, ITERATOR, SHOW, builds

_RULES: Table = {
    "_string": {"formatter_field_name_split formatter_parser": VALUE},
    "string.templatelib.TemplateIter": ITERATOR,
    "string.templatelib.Template": {"__new__ __add__ __iter__ __reduce__": HOLDS},
    "string.templatelib.Interpolation": {"__new__ __reduce__": HOLDS},
}

_STATIC = Static(
    rules={
        "difflib": {"context_diff get_close_matches unified_diff": builds(SHOW, CONSUME)},
        "textwrap": {"dedent fill shorten wrap": VALUE},
    }
)

LIBRARY = Library(rules=_RULES, static=_STATIC)
