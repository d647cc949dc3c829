"""Hears the warnings that C code issues for the tracer, before any filter or registry does.

Left alone, such a warning would be filed under the tracer's frame, shown once for all programs,
and shown during a dry run. So for the length of a call that may warn, one more filter stands first
in `warnings.filters`. It hands the warning to the tracer, and then tells CPython to ignore it.
"""

import sys
import warnings
from threading import local
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.rules.rule import EVERYTHING

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

REGISTRY: dict[object, object] = {}
"""The `__warningregistry__` of the frame that calls C code. Any warning leaves a mark in it."""

_seen = local()


def settings() -> dict[str, Any]:
    """The globals of the module that C code consults."""
    return vars(sys.modules.get("warnings", warnings))


def active_filters() -> Any:
    """The list that C code consults. With context-aware warnings it may not be the module's."""
    space = settings()
    return space["_get_filters"]() if "_get_filters" in space else space.get("filters", ())


class _Field:
    """In the place of a filter's pattern, to be shown the text or the module."""

    def __init__(self, name: str) -> None:
        self.name = name

    def match(self, value: object) -> bool:
        setattr(_seen, self.name, value)
        return True


class _Hearing(type):
    def __subclasscheck__(cls, category: type) -> bool:
        from sideeffect.interpreter.models.warnings import overheard

        return overheard(category, _seen.text, _seen.module)


FILTER = ("ignore", _Field("text"), _Hearing("Overheard", (Warning,), {}), _Field("module"), 0)


def listen(m: "Machine", trusts: tuple[str, ...]) -> list[object] | None:
    """Before C code runs. Gives the list that `FILTER` is now in, for `stop`.

    The program could see the filter, so most calls go without it until they have warned once.
    """
    if trusts == EVERYTHING or not (trusts or m.at in m.retry_state.warns):
        return None
    filters = active_filters()
    if type(filters) is not list:
        return None
    filters.insert(0, FILTER)
    return filters


def stop(filters: list[object]) -> None:
    """Take the filter out again."""
    if FILTER in filters:
        filters.remove(FILTER)


def missed(m: "Machine") -> None:
    """C code has warned while nothing listened. Start again, and listen there."""
    for name, module in list(sys.modules.items()):
        if name.startswith("sideeffect."):
            vars(module).get("__warningregistry__", {}).clear()
    locations = m.retry_state.warns
    if m.at not in locations:
        locations.add(m.at)
        m.retry(Code.UNTRACED_CALLBACK, "C code issues a warning")
