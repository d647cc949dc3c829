"""A library's description: all that sideeffect knows of it, as one value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from sideeffect.rules.c_types import CType
from sideeffect.rules.looks import Look, Setting
from sideeffect.rules.models import Models
from sideeffect.rules.names import Name
from sideeffect.rules.packages import Contained, Versions
from sideeffect.rules.rule import Rule, Table
from sideeffect.rules.static import Static

if TYPE_CHECKING:
    from sideeffect.rules.registry import Registry


class CallableType(NamedTuple):
    """A C type whose instances are functions, each with a name of its own: NumPy's `ufunc`."""

    name: Callable[[Any], Name | None]
    rule: Callable[["Registry", Any], Rule | None] | None = None
    """For an instance whose name is in no table."""
    lasts: bool = False
    """Whether instances live as long as their module, so that look-ups may be cached."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Library:
    """Everything is keyed by name, so a description need not import what it describes.

    An owner is a module (`_heapq`) or a type (`collections.deque`).
    """

    rules: Table = field(default_factory=dict)
    """For C callables: by owner, and then by space-separated names. `*` is every other name."""
    python_rules: Table = field(default_factory=dict)
    """For Python functions that are taken at their word, and run without being traced."""
    contained: Mapping[str, Contained | Rule] = field(default_factory=dict)
    """By package, module or type: for all C callables in it that have no rule of their own.
    The nearest counts, so a barrier here takes a module out of a contained package."""
    versions: Mapping[str, Versions | None] = field(default_factory=dict)
    """By package, the releases for which its rules hold. None lifts another description's bound."""
    static: Static = field(default_factory=Static)
    """What only the static analyser is told."""
    models: Models = field(default_factory=Models)
    types: Mapping[str, CType] = field(default_factory=dict)
    looks: Mapping[str, Look] = field(default_factory=dict)
    """By class, which may be written in Python: how a picture sees its instances."""
    settings: tuple[Setting, ...] = ()
    """The state of the process that the library keeps."""
    generated_globals: tuple[str, ...] = ()
    """How the full names start of the globals that it makes up for the code that it compiles."""
    callable_types: Mapping[str, CallableType] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    """From what some versions call an owner to the name that the tables use."""
    deferrable: Mapping[str, str] = field(default_factory=dict)
    """By owner, the barriers that are called for what they do. A hint offers to defer these."""
    for_result: Mapping[str, str] = field(default_factory=dict)
    """By owner, the callables that are only good for their result. Deferring one is refused."""

    def __post_init__(self) -> None:
        if not isinstance(self.static, Static):
            raise TypeError(f"static must be a sideeffect.rules.Static, not {self.static!r}")
        for table in (self.rules, self.static.rules, self.python_rules):
            for owner, rows in table.items():
                if not isinstance(owner, str) or not isinstance(rows, Mapping):
                    raise TypeError(
                        f'rules go by owner and then by name, as in {{"math": {{"sqrt": pure()}}}}'
                        f", not as in {{{owner!r}: {rows!r}}}"
                    )
                for names, rule in rows.items():
                    if not isinstance(rule, Rule):
                        raise TypeError(f"the rule for {owner}.{names} is {rule!r}, not a Rule")
