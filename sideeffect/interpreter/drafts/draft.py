"""The state of a draft, and what it notes of each class and instance that it meets."""

from types import FunctionType, GetSetDescriptorType, ModuleType
from typing import Any, NamedTuple, NoReturn

from sideeffect.graph.contrast import previews
from sideeffect.graph.location import NOWHERE
from sideeffect.graph.nodes import ATOMS, MISSING
from sideeffect.graph.preview import IMMUTABLE_TYPE, mro_of
from sideeffect.interpreter.fast_paths.names import METHODS, is_plain
from sideeffect.interpreter.frames import Program
from sideeffect.interpreter.memory import BUILTINS, is_immutable
from sideeffect.interpreter.refusals import Refusals
from sideeffect.interpreter.settings import Settings
from sideeffect.interpreter.shapes import Shape
from sideeffect.rules.log import carry_out

MOST_STEPS = 20_000
MOST_BYTES = 8_000_000
MOST_DEPTH = 20
"""Within these, a full trace would neither become thin nor come near a limit."""

Space = dict[str, Any]
Undo = list[tuple[Any, ...]]
"""Calls, to be made from the last to the first. Each does no harm if its write was never made."""
Layout = tuple[Space, tuple[type, ...], list[Space]]
"""A plain class as it was: all its attributes, its MRO, and a copy of the dict of each base."""
Met = tuple[Space, Space, Undo, Layout]
"""A plain instance: its dict, the attributes of its class, who undoes its writes, and its class."""
NOT_PLAIN: Met = ({}, {}, [], ({}, (), []))


class UnfitError(Exception):
    """The call does what a draft cannot. It is undone, and traced in full."""


class Shown(NamedTuple):
    """On the tape in place of an old value, for a write that needs the text of its values."""

    old: object
    texts: tuple[str, ...]


class Draft(Refusals):
    """Containers have their logs at once. Names and fields have only entries in `undo`."""

    __slots__ = (
        "args classes collecting depth entered function instances is_settled keeps kwargs logs "
        "name new registry result seen spaces tape undo"
    ).split()

    # All else that is asked of whatever is RUNNING.
    trusts = None
    nodes = ()

    def __init__(
        self, settings: Settings, function: FunctionType, args: Any, kwargs: Any, keeps: bool
    ) -> None:
        self.settings, self.registry = settings, settings.catalog.registry()
        self.function, self.name, self.args, self.kwargs = function, function.__name__, args, kwargs
        self.keeps = keeps
        """Whether the writes stay if the call returns. Such a draft is never recalled."""
        self.fuel, self.room, self.depth = MOST_STEPS, MOST_BYTES, 0
        self.at, self.site = NOWHERE, None
        self.collecting = False
        """Whether it has paused the garbage collector."""
        self.is_settled = False
        """Whether its writes have been undone, or are to stay."""
        self.tape: list[Any] = []
        self.undo: Undo = []
        self.entered: dict[int, Program] = {}
        self.classes: dict[int, Layout] = {}
        self.instances: dict[int, Met] = {}
        self.spaces = {id(BUILTINS)}
        """The dicts whose keys are used as names. None of them may be used as a container too."""
        self.logs: dict[int, Any] = {}
        self.seen: dict[int, list[object]] = {}
        """What each of the old `logs` observed after the undo."""
        self.new: dict[int, object] = {}
        self.result: Any = None

    def refill_step_budget(self) -> NoReturn:
        raise UnfitError

    def use_as_space(self, space: Space) -> None:
        if type(space) is not dict or space is BUILTINS or id(space) in self.logs:
            raise UnfitError
        self.spaces.add(id(space))

    def note_write(self, is_old: bool, owner: object, old: object, *values: object) -> None:
        """Put a write on the tape. `values` are its inputs after the first, MISSING for `owner`.

        Only the last of them may be mutable.
        """
        is_plain = type(values[-1]) in ATOMS and (old is MISSING or type(old) in ATOMS)
        if is_old and not (is_plain or self.keeps):
            if not (is_immutable(old) and is_immutable(values[-1])):
                if values[-1] is owner:  # its text depends on whether the two are one node
                    raise UnfitError
                old = Shown(old, previews(old, values))
        self.tape.append(old)

    def unwind(self) -> None:
        """Running this twice does no harm."""
        if self.undo:
            carry_out((*self.undo[::-1], (self.undo.clear,)))
        for log in self.logs.values():
            if log.old:
                log.undo()


def meet(d: Draft, target: Any) -> Met:
    """For an object that is not among `d.instances` yet."""
    cls = type(target)
    if (layout := d.classes.get(id(cls))) is None:
        if id(cls) in METHODS or (layout := layout_of(d, cls)) is None:
            return NOT_PLAIN
    space = target.__dict__
    if type(space) is not dict or space is BUILTINS or id(space) in d.logs:
        raise UnfitError
    d.spaces.add(id(space))  # as `use_as_space`, which a call would make dearer
    met = d.instances[id(target)] = (space, layout[0], d.undo, layout)
    return met


def layout_of(d: Draft, cls: Any) -> Layout | None:
    """None unless its instances keep their attributes in a dict, with no hook in between."""
    order = mro_of(cls)
    if type(cls) is type and len(order) == 2 and not cls.__flags__ & IMMUTABLE_TYPE:
        names = cls.__dict__.copy()  # the usual class, done quickly
        getter, copies = names.get("__dict__"), [names]
        if type(getter) is not GetSetDescriptorType or getter.__objclass__ is not cls:
            return None
        if "__getattribute__" in names or "__setattr__" in names or getter.__name__ != "__dict__":
            return None
    else:
        if cls is ModuleType or order[0] is not cls or order[-1] is not object:
            return None
        if not is_plain(shape := Shape(cls, True)):
            return None
        names, copies = {}, [space.copy() for _, space, _ in shape.bases[:-1]]
        for copy in reversed(copies):
            names |= copy
    layout = d.classes[id(cls)] = (names, order, copies)
    return layout
