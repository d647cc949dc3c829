"""Requests, whose adapters are looked up at run time, and all end at a socket."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OUTPUT

LIBRARY = Library(
    static=Static(
        rules={"requests.api": {"delete get head options patch post put request": OUTPUT}}
    )
)
