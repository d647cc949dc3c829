"""The read-only view of a finished call, which is all that reports and assertions know of it.

`View` holds what is true of any call, however its effects were found. `CaptureView` adds what only
a dry run has. Code that takes a `View` needs neither a value graph nor restore code.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from sideeffect.graph.graph import Graph
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Write
from sideeffect.graph.preview import full_name, instance_dict
from sideeffect.record.effects import Effect, effects_of
from sideeffect.record.paths import Paths

if TYPE_CHECKING:
    from sideeffect.passes import Pipeline

Stage = Literal["fresh", "committed", "undone"]
"""What has become of a call's effects: not carried out yet, carried out, or taken back again."""


@dataclass(frozen=True, eq=False)
class View:
    """A call, how it ended, and what it changed. It does not follow a later commit or undo."""

    name: str
    location: Location
    """Where the function is defined."""
    value: object
    """What the call returned or, if `raised`, its exception."""
    raised: bool
    stage: Stage
    effects: Sequence[Effect]
    writes: Sequence[Write]
    """Every write in order, also those that are no effect because they change a new object."""
    new_ids: Container[int]
    paths: Paths

    def is_new(self, value: object) -> bool:
        """Whether the call made the object."""
        return id(value) in self.new_ids


@dataclass(frozen=True, eq=False)
class CaptureView(View):
    """A dry run. Passes run and code is generated on first use, and either may be refused."""

    graph: Graph
    pipeline: Callable[[], "Pipeline"]
    restore: Callable[[], Callable[[], None]]

    @cached_property
    def net_effects(self) -> Sequence[Effect]:
        """What the passes leave of the effects."""
        return effects_of(self.pipeline().graph.writes, self.paths)


@dataclass(frozen=True, eq=False)
class WatchView(View):
    """A real call or a block. It has effects, and no writes."""

    unseen: Sequence[str]
    is_block: bool


_BODIES = {
    id(GeneratorType): "generator",
    id(AsyncGeneratorType): "generator",
    id(CoroutineType): "coroutine",
}


def unfinished_body(view: View) -> str:
    """A warning, if the call has only made a generator or a coroutine, or else nothing."""
    body: Any = view.value
    if full_name(type(body)).startswith("contextlib._"):  # as `@contextmanager` wraps one
        body = (instance_dict(body) or {}).get("gen")
    noun = _BODIES.get(id(type(body)))
    if noun is None or not view.is_new(view.value):
        return ""
    how_far = "" if body.__name__ == view.name else " to its end"
    return f"the body of the {noun} has not run{how_far}"


V_co = TypeVar("V_co", bound=View, covariant=True)


class Viewable(Protocol[V_co]):
    """The result of a call. The method is private because the view is no part of the public API."""

    def _view(self) -> V_co: ...


def view_of(result: Viewable[V_co]) -> V_co:
    """The result as it is now."""
    return result._view()
