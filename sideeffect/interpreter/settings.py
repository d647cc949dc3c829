"""What a run is told: its limits and its user's rules, and what earlier attempts have found."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import CodeType, FunctionType
from typing import NamedTuple

from sideeffect import libraries
from sideeffect.graph.diagnostics import Diagnostic
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Site
from sideeffect.interpreter import models
from sideeffect.rules.catalog import Catalog
from sideeffect.rules.rule import Rule


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Bounds on one trace. Past `steps`, `depth`, `memory` or `files`, a capture is refused."""

    steps: int = 24_000_000
    """Instructions. A call counts as several, and C code by the size of what it reads.
    In the hot code of a long call, four instructions count as one.
    Each million steps also allow one second of processor time, and there are at least eight."""
    depth: int = 10_000
    """Nested calls. Python's own recursion limit applies too."""
    memory: int = 800_000_000
    """Bytes in the large values that the call computes and that have not been let go."""
    files: int = 256_000_000
    """Bytes in the files that the call has written to, which a dry run holds in memory."""
    unroll: int = 20_000
    """Instructions in one segment of `jit`; a longer one is left to CPython."""
    variants: int = 8
    """Traces that `jit` keeps for one starting point."""
    picture: int = 50_000_000
    """References that `watch` keeps to compare, with 8 bytes of an array or the like as one.
    Whatever is past this is reported as unseen."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int:
                raise TypeError(f"Limits.{field.name} must be an int, not {type(value).__name__}")
            if value < 1:
                raise ValueError(f"Limits.{field.name} must be at least 1, not {value}")


DEFAULT_CATALOG = Catalog(lambda: [*models.SOURCES, *libraries.sources()])


class Settings(NamedTuple):
    """`rules` is keyed by the `id` of a callable, which its entry keeps alive."""

    limits: Limits
    rules: Mapping[int, tuple[object, Rule]]
    catalog: Catalog = DEFAULT_CATALOG

    def may_overrule(self, key: int) -> bool:
        """Whether the user's rules or descriptions may speak of the callable with this `id`."""
        return key in self.rules or self.catalog is not DEFAULT_CATALOG


class RetryState:
    """What earlier attempts at one call have found out."""

    def __init__(self) -> None:
        self.called_from_c: set[CodeType] = set()
        self.functions: list[FunctionType] = []
        """The old functions that have such code."""
        self.surprises: dict[CodeType, int] = {}
        self.watched: set[str] = set()
        """The names of the generators and classes whose deaths must be found at once."""
        self.states: dict[object, object] = {}
        """What models have found, by its class."""
        self.warns: set[Location] = set()
        """Where C code has issued a warning."""
        self.has_new_classes = False
        self.written: set[int] = set()
        """The standard streams that the call reads back."""
        self.imported: dict[str, tuple[Location, Site]] = {}
        """Imports stay, so a later attempt must still report them."""
        self.entangled: Diagnostic | None = None
        """Why the call cannot start again."""
