"""Putting differences back, or making them again: as writes of a record, and generated code."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sideeffect.codegen.restore import generate_restore
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import MISSING, Op, Write, const
from sideeffect.record.record import Record
from sideeffect.rules import Registry
from sideeffect.snapshot.containers import Entries
from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.facets import ORDER, WHOLE, Facet, Finalized, Move, Store

_GENERATED = Location("<sideeffect>", 1)


class Obstacle(NamedTuple):
    """Why a difference cannot be moved: it is `stale`, or else there is no way to."""

    difference: Difference
    stale: bool


def _moved_parts(difference: Difference, forward: bool) -> set[Hashable]:
    """The parts of the owner that are not as the move expects to find them."""
    facet, owner = difference.facet, difference.owner
    expected = difference.before if forward else difference.after
    now = list(facet.one(owner))
    if not facet.sees(now):
        return {WHOLE}
    return {delta.part for delta in facet.compare(owner, expected, now)}


def _needs_the_dead(move: Move) -> bool:
    needed = move.values if move.delta.part is WHOLE else (move.delta.key, move.value)
    return any(type(each) is Finalized for each in needed)


def obstacles(differences: Iterable[Difference], *, forward: bool = False) -> list[Obstacle]:
    """Those that cannot be put back or, with `forward`, be made again on the old state."""
    found = []
    moved: dict[tuple[int, Facet], set[Hashable]] = {}
    for difference in differences:
        owner, facet, part = difference.slot
        if (owner, facet) not in moved:
            moved[owner, facet] = _moved_parts(difference, forward)
        parts = moved[owner, facet]
        if part in parts or WHOLE in parts or (part is WHOLE and parts):
            found.append(Obstacle(difference, stale=True))
        elif _needs_the_dead(move := difference.move(forward)) or facet.stores(move) is None:
            found.append(Obstacle(difference, stale=False))
    return found


def _stores(differences: Iterable[Difference], forward: bool) -> Iterator[tuple[Difference, Store]]:
    """Keys are put in order last, once for each dict that gets one back."""
    arranged: dict[int, tuple[Difference, Store]] = {}
    for difference in {each.slot: each for each in differences}.values():
        facet, move = difference.facet, difference.move(forward)
        delta = move.delta
        inserts = (delta.old if forward else delta.new) is MISSING
        if isinstance(facet, Entries) and (inserts or delta.part is ORDER):
            if id(move.owner) not in arranged:
                arranged[id(move.owner)] = difference, facet.arranging(move)
        if delta.part is not ORDER or not isinstance(facet, Entries):
            yield from ((difference, store) for store in facet.stores(move) or ())
    yield from arranged.values()


def writes_of(differences: Iterable[Difference], *, forward: bool = False) -> list[Write]:
    """The writes that put differences back or make them again. Their inputs are constants."""
    return [_write(difference, store) for difference, store in _stores(differences, forward)]


def _write(difference: Difference, store: Store) -> Write:
    inputs = tuple(map(const, store.inputs))
    owner = const(difference.owner) if store.op is Op.MUTATE else inputs[0]
    via = None if store.via is None else tuple(map(const, store.via))
    at = difference.stack[0] if difference.stack else _GENERATED
    return Write(store.op, inputs, store.detail, at, None, owner, id(difference.owner), via=via)


def restore_code(
    differences: Iterable[Difference], registry: Registry, *, forward: bool = False
) -> Callable[[], None]:
    """The generated function that moves differences, from the present state."""
    record = Record(registry)
    for write in writes_of(differences, forward=forward):
        record.add(write)
    name = "redo" if forward else "undo"
    return generate_restore(name, _GENERATED.file, record.writes_to_old(), {})[0]


def restore(
    differences: Sequence[Difference], registry: Registry, *, forward: bool = False
) -> list[Obstacle]:
    """Put back, or with `forward` make again, all that have no obstacle. Returns the obstacles.

    If a write fails or is interrupted, the others are taken back, and the error is raised.
    """
    left = obstacles(differences, forward=forward)
    stuck = {obstacle.difference for obstacle in left}
    free = [difference for difference in differences if difference not in stuck]
    try:
        restore_code(free, registry, forward=forward)()
    except BaseException:
        unmoved = {obstacle.difference for obstacle in obstacles(free, forward=not forward)}
        restore_code(
            [each for each in free if each not in unmoved], registry, forward=not forward
        )()
        raise
    return left
