"""Which new objects the program can reach, and in which order CPython would free the others.

The tracer keeps every object whose death could show, so real reference counts tell nothing. The
references that CPython would have are followed instead: those between objects, and those of the
traced frames.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextvars import Context, ContextVar
from gc import get_referents
from itertools import chain, compress, islice
from operator import or_
from sys import getrefcount
from types import CellType, FrameType, MappingProxyType, MethodType, TracebackType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.instructions import Yield
from sideeffect.graph.nodes import Node, Op
from sideeffect.interpreter.boundary.callbacks import Feed, Trampoline
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.generators import Activation
from sideeffect.interpreter.memory import LOCAL
from sideeffect.rules.log import Log

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

ReferencePath = tuple[object, "ReferencePath | None"]
"""An object, and the path to what holds it, which is None for a root."""
_ONE_OWNER = 3
"""The references to a part that one object has: that, a list of parts, and the argument."""
_STEPS_PER_OBJECT = 4
"""Visiting this many objects costs one step of the budget."""


def _parts_of_a_context() -> set[type]:
    context = Context()
    kinds: set[type] = set()
    for _ in range(100):  # enough for its tree to have each kind of node
        context.run(ContextVar[None]("").set, None)
    level = get_referents(context)
    while level := [part for part in level if type(part).__name__.startswith("hamt")]:
        kinds.update(map(type, level))
        level = get_referents(*level)
    return kinds


_CARRIERS = frozenset(
    map(
        id,
        (
            *(tuple, frozenset, slice, super, CellType, MappingProxyType, FrameType, TracebackType),
            *(MethodType, type([].append), type([].__len__), Feed, Trampoline, Frame),
            *_parts_of_a_context(),
        ),
    )
)
"""The ids of the types whose instances may be new, though the record does not know it."""


class Snapshots(dict[Frame, Node]):
    """The dict that `locals()` has given each frame, where CPython keeps that with the frame."""


def value_in(node: Node) -> object:
    """What a register keeps alive. A method that is about to be called stands for its receiver."""
    return node.inputs[1].value if node.op is Op.METHOD else node.value


def _in_frame(m: "Machine", frame: Frame) -> list[object]:
    """What a frame holds even after it has ended. A traceback keeps its callers' frames too."""
    program = frame.program
    slots = () if program.hidden else frame.registers[: len(program.routine.names)]
    nodes = (*slots, frame.namespace, m.state(Snapshots).get(frame))
    held = [value_in(node) for node in nodes if node is not None]
    return held if program.code.co_flags & SUSPENDS else [*held, frame.parent]


def _in_generator(state: Activation) -> list[object]:
    frame = state.frame
    if frame is None:
        return []
    nodes = [state.handling]
    if frame.program.hidden:
        nodes += frame.registers[: len(frame.program.routine.names)]
    if state.started and not state.running:
        op = frame.program.routine.instructions[frame.pc]
        given_away = op.src if type(op) is Yield else None
        nodes += [frame.registers[register] for register in op.live if register != given_away]
    return [*(value_in(node) for node in nodes if node is not None), frame]


class Heap:
    """The new objects of one run, and the old ones that were written to and so may hold them."""

    def __init__(self) -> None:
        self.holders: dict[int, object] = {}
        """Those old objects, and the logs that keep values where the collector cannot see."""
        self.unfreed: dict[int, object] = {}
        """The new objects that CPython is not known to have freed."""
        self.writes_seen = self.new_seen = 0

    def lasting(self, m: "Machine") -> list[object]:
        """The roots that belong to no frame."""
        self.note_writes(m)
        return [*self.holders.values(), *m.copies.values()]

    def note_writes(self, m: "Machine") -> None:
        record = m.record
        for write in record.writes[self.writes_seen :]:
            if write.place and not write.traits & LOCAL:
                self.holders[id(write.owner.value)] = write.owner.value
                if (log := record.logs.get(write.place)) is not None:
                    self.holders[id(log.target)] = log.target
        self.writes_seen = max(0, len(record.writes) - 1)  # the last may yet be retracted

    def is_freed(self, m: "Machine", value: object) -> bool:
        self.catch_up(m)
        return id(value) in m.record.new and id(value) not in self.unfreed

    def catch_up(self, m: "Machine") -> None:
        new = m.record.new
        latest = list(islice(reversed(new.items()), len(new) - self.new_seen))
        self.unfreed.update(reversed(latest))
        self.new_seen = len(new)


def held_by(m: "Machine", value: Any) -> list[object]:
    """What an object refers to that may be new, in the order in which it would let go."""
    cls = type(value)
    held: list[object]
    if cls is dict:
        held = list(chain.from_iterable(value.items()))
    elif cls is Frame:
        held = _in_frame(m, value)[:: -1 if _LAST_VARIABLE_FIRST else 1]
    elif (frame := m.frames_shown.get(id(value))) is not None:
        return [frame]
    elif cls is FrameType:
        return []
    elif (state := m.generators.get(id(value))) is not None:
        held = _in_generator(state)
    elif issubclass(cls, Log):
        held = list(value.stored())
    else:
        held = get_referents(value)
        if id(value) in m.record.new and cls is not list:
            _adopt_parts(m, held)
    return maybe_new(m, held)


def _adopt_parts(m: "Machine", held: list[object]) -> None:
    """C code may have given a new object a container of its own since it was made."""
    for index in range(len(held)):
        if type(held[index]) in (list, dict, set) and getrefcount(held[index]) == _ONE_OWNER:
            m.record.new[id(held[index])] = held[index]


def maybe_new(m: "Machine", values: list[object]) -> list[object]:
    is_new = map(m.record.new.__contains__, map(id, values))
    carries = map(_CARRIERS.__contains__, map(id, map(type, values)))
    return list(compress(values, map(or_, is_new, carries)))


class Search:
    """Goes out from one group of roots after another, and keeps a path to each object."""

    def __init__(self, m: "Machine", into_frames: bool = True) -> None:
        self.m = m
        self.into_frames = into_frames
        self.paths: dict[int, ReferencePath] = {}
        self.held: dict[int, list[object]] = {}

    def extend(self, roots: Iterable[object], wanted: set[int] | None = None) -> None:
        """Take the ids of what is found out of `wanted`, and stop once that is empty."""
        m, paths, before = self.m, self.paths, len(self.paths)
        pending: deque[ReferencePath] = deque((root, None) for root in roots)
        while pending and (wanted is None or wanted):
            path = pending.popleft()
            key = id(path[0])
            if key not in paths:
                paths[key] = path
                if wanted is not None:
                    wanted.discard(key)
                is_closed = not self.into_frames and type(path[0]) is FrameType
                held = self.held[key] = [] if is_closed else held_by(m, path[0])
                pending += [(item, path) for item in held]
        m.fuel -= (len(paths) - before) // _STEPS_PER_OBJECT


def in_reach(m: "Machine", roots: Iterable[object], wanted: set[int]) -> set[int]:
    """Which of some objects, given by their ids, can be reached from `roots` or old objects.

    The variables of a traceback's frames do not count.
    """
    missing = set(wanted)
    Search(m, into_frames=False).extend((*roots, *m.state(Heap).lasting(m)), missing)
    return wanted - missing


class Garbage:
    """What is out of reach, with the reference counts that CPython would have for it.

    `dropped` has the references that were just let go of, in order. What hangs on a cycle never
    gets to a count of zero, and is left for the collector as it is in CPython.
    """

    def __init__(self, m: "Machine", roots: Iterable[object], dropped: list[object]) -> None:
        self.heap = heap = m.state(Heap)
        heap.catch_up(m)
        search = Search(m)
        search.extend((*roots, *heap.lasting(m)))
        self.reached = reached = set(search.paths)
        dropped = [value for value in maybe_new(m, dropped) if id(value) not in reached]
        strays = [value for key, value in heap.unfreed.items() if key not in reached]
        search.extend((*dropped, *strays))
        self.held = {
            key: [item for item in search.held[key] if id(item) not in reached]
            for key in search.paths.keys() - reached
        }
        self.counts = Counter(map(id, chain(dropped, *self.held.values())))
        strays = [value for value in strays if id(value) not in self.counts]
        self.counts.update(map(id, strays))
        self.pending = [*reversed(dropped), *reversed(strays)]
        """The references still to be let go of, with the next one last."""
        self.seen_dropping = len(dropped)
        self.guessing = bool(strays)
        """Whether what is being freed was lost unseen, so that its turn is not known."""

    def inside(self, value: object) -> set[int]:
        """The ids of the other garbage that an object holds, at any depth."""
        found, pending = {id(value)}, [value]
        while pending:
            held = {id(item): item for item in self.held[id(pending.pop())]}
            pending += [held[key] for key in held.keys() - found]
            found.update(held)
        return found - {id(value)}

    def release(self) -> Iterator[object]:
        """Each object as its count reaches zero. It is freed when the next one is asked for."""
        pending, counts = self.pending, self.counts
        while pending:
            self.guessing &= len(pending) > self.seen_dropping
            value = pending.pop()
            counts[id(value)] -= 1
            if not counts[id(value)]:
                yield value
                self.heap.unfreed.pop(id(value), None)
                pending += reversed(self.held[id(value)])


class _Noting:
    def __init__(self, order: list[int], number: int) -> None:
        self.order, self.number = order, number

    def __del__(self) -> None:
        self.order.append(self.number)


def frees_last_first(receive: Any) -> bool:
    """Whether this CPython lets go of the second of two arguments before the first."""
    order: list[int] = []
    receive(_Noting(order, 0), _Noting(order, 1))
    return order == [1, 0]


_LAST_VARIABLE_FIRST = frees_last_first(lambda first, second: None)
