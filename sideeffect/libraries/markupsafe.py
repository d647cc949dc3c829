"""MarkupSafe."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import VALUE, Table

_RULES: Table = {
    "markupsafe._speedups": {"_escape_inner": VALUE},
}

LIBRARY = Library(rules=_RULES, static=Static(common_methods={"__html__": VALUE}))
