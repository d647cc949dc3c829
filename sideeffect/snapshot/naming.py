"""Roots, and the paths that lead from them to the objects of a picture."""

from enum import IntEnum, auto
from typing import NamedTuple

from sideeffect.graph.printer import is_name
from sideeffect.record.paths import Path
from sideeffect.snapshot.facets import UNNAMED
from sideeffect.snapshot.plans import Plan

_ENDS = 6
"""A long path keeps this many steps at each end."""


class Origin(IntEnum):
    """What kind of thing a root is."""

    ARGUMENT = auto()
    """A value that is handed over. If it is a module or a class, it is looked into in any case."""
    VARIABLE = auto()
    """A default value, or a cell, whose contents then go by the root's name."""
    GLOBALS = auto()
    """A dict of globals. If the root's name is empty, each goes by its bare name."""
    MODULE = auto()
    """A module or a class."""
    PROCESS = auto()


class Root(NamedTuple):
    """An object at which paths start."""

    name: str
    value: object
    origin: Origin = Origin.ARGUMENT


class Place(NamedTuple):
    """Where an object is.

    `spelling` says how the next step is written: as it is, as an `attribute` though it is a key,
    or not at all if it is to the contents of a `cell`.
    """

    root: Root
    path: Path
    in_cache: bool = False
    spelling: str = ""
    variables: tuple[str, ...] = ()
    """If the object is a function's closure, the names of its cells."""

    @property
    def target(self) -> str:
        return "".join(self.path)

    def closure(self, variables: tuple[str, ...]) -> "Place":
        """The place of the closure of the function that is here: `handler.<closure>.items`."""
        return Place(self.root, (*self.path, ".<closure>"), self.in_cache, "", variables)

    def extended(self, step: str, plan: Plan) -> "Place":
        """The place one step on. `plan` is that of the object whose attribute the step may be."""
        in_cache = self.in_cache or step in plan.caches
        if self.variables:
            name = self.variables[int(step[1:-1])]
            return Place(self.root, (*self.path, f".{name}"), in_cache, "cell")
        if step in plan.attribute_dicts:
            return Place(self.root, self.path, in_cache, "attribute")
        if not step or step in plan.item_holders or self.spelling == "cell":
            return Place(self.root, self.path, in_cache)
        key = step[2:-2] if self.spelling == "attribute" and step.startswith("['") else ""
        if is_name(key):
            step = f".{key}"
        elif key.isdecimal():
            step = f"[{key}]"
        path = self.path
        if len(path) > 2 * _ENDS:
            path = (*path[:_ENDS], UNNAMED, *path[1 - _ENDS :])
        return Place(self.root, (*path, step if path else _bare(step)), in_cache)


def _bare(step: str) -> str:
    is_item = step.startswith(".__dict__[")
    return f"globals(){step.removeprefix('.__dict__')}" if is_item else step.removeprefix(".")
