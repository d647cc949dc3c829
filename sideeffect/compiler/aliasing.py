"""Guards that what the trace took to be different objects, or different keys, still are.

They come last, as only the whole segment shows which pairs could tell.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import combinations

from sideeffect.compiler import runtime
from sideeffect.compiler.heap import Heap
from sideeffect.compiler.mappings import DictPlace
from sideeffect.compiler.places import ANY, Place
from sideeffect.graph.nodes import Node, Op, const

_MOST_PAIRS = 8
"""Past this, one set is cheaper than a test of each pair."""


def guard_aliasing(m: Heap, mark: int, live: Collection[Node]) -> None:
    """`live` has the nodes that the segment needs. A new object that is not among them is never
    made."""
    groups: defaultdict[Hashable, list[Place]] = defaultdict(list)
    for place in m.places.values():
        if _before(place.read, mark) and (not place.born or place.node in live):
            groups[place.group].append(place)
            if _before(place.written, mark):
                keys = [node for node, position in place.keys.values() if position <= mark]
                _guard_distinct(m, keys, "==")
    for places in groups.values():
        if all(place.born or m.is_rooted(place.node) for place in places):
            places = [place for place in places if not place.born]
        clashing = _clashing(places, mark)
        nodes = [p.untyped() if isinstance(p, DictPlace) else p.node for p in clashing]
        _guard_distinct(m, nodes, "is")


def _before(uses: dict[object, int], mark: int) -> list[object]:
    return [key for key, position in uses.items() if position <= mark]


def _clashing(places: list[Place], mark: int) -> list[Place]:
    """The places for which it matters that they are not another."""
    users: defaultdict[object, list[Place]] = defaultdict(list)
    writers: defaultdict[object, list[Place]] = defaultdict(list)
    for place in places:
        for key in _before(place.read, mark):
            users[key].append(place)
        for key in _before(place.written, mark):
            writers[key].append(place)
    if ANY in writers:
        return places
    found = {id(place) for key in writers if len(users[key]) > 1 for place in users[key]}
    if writers and ANY in users:
        found.update(id(place) for each in (users[ANY], *writers.values()) for place in each)
    return [place for place in places if id(place) in found]


def _guard_distinct(m: Heap, nodes: list[Node], same: str) -> None:
    varying = [node for node in nodes if node.op is not Op.CONST]
    if len(varying) * (2 * len(nodes) - len(varying) - 1) // 2 <= _MOST_PAIRS:
        for left, right in _pairs(nodes, varying):
            m.test(m.add(Op.BINARY, False, (left, right), same))
    elif same == "is":
        m.test(m.ask(runtime.all_distinct, *nodes, settled=False))
    else:
        size = m.ask(len, m.add(Op.BUILD, {node.value for node in nodes}, tuple(nodes), set))
        m.test(m.add(Op.BINARY, True, (size, const(len(nodes))), "=="))


def _pairs(nodes: list[Node], varying: list[Node]) -> Iterable[tuple[Node, Node]]:
    yield from combinations(varying, 2)
    yield from ((node, other) for node in varying for other in nodes if other.op is Op.CONST)
