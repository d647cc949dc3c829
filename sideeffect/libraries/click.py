"""Click. Its output goes through layers for consoles and encodings that only a run can choose."""

from sideeffect.rules import Library, Static, Use
from sideeffect.rules.rule import OUTPUT

_PRINTS = OUTPUT._replace(uses=(Use.SHOW, Use.WRITE))

LIBRARY = Library(
    static=Static(rules={"click.termui": {"secho": _PRINTS}, "click.utils": {"echo": _PRINTS}})
)
