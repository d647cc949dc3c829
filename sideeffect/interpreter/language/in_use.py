"""Which objects CPython would not have freed by now, for libraries that ask who holds one."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.reachability import in_reach, value_in

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


class Unplaced(dict[int, object]):
    """By `id`, what C code has given that may be new, and that so may hold new objects."""


def _held_by_frames(m: "Machine", by_callers: bool) -> Iterator[object]:
    frame, at = m.frame, m.at
    while frame is not None:
        routine = frame.program.routine
        registers = {*range(len(routine.names))}
        if not by_callers:
            registers.update(*(op.live for op in routine.instructions if op.location is at))
        if not (by_callers and frame is m.frame):
            nodes = (*map(frame.registers.__getitem__, registers), frame.namespace)
            yield from (value_in(node) for node in nodes if node is not None)
        at = frame.site[0] if frame.site else at
        frame = frame.parent


def _is_collecting(m: "Machine") -> bool:
    """Whether C code or the tracer itself may be holding values, as for `list(generator)`."""
    frame = m.frame
    while frame is not None and not frame.program.code.co_flags & SUSPENDS:
        frame = frame.parent
    return bool(m.reentries) or frame is not None


def in_use(m: "Machine", objects: Iterable[object], *, by_callers: bool = False) -> set[int]:
    keys = set(map(id, objects))
    new = keys & m.record.new.keys()
    if not new or (not by_callers and _is_collecting(m)):
        return keys
    roots = (
        *_held_by_frames(m, by_callers),
        *(node.value for node in m.handling),
        *m.held.values(),
        *m.state(Unplaced).values(),
    )
    return (keys - new) | in_reach(m, roots, new)
