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


def guard_aliasing(m: Heap, mark: int, live: Collection[Node], is_cut: bool) -> None:
    """`live` has the nodes that the segment needs. A new object that is not among them is never
    made."""
    groups: defaultdict[Hashable, list[Place]] = defaultdict(list)
    for place in m.places.values():
        if _before(place.read, mark) and (not place.is_new or place.node in live):
            groups[place.group].append(place)
            if _before(place.written, mark):
                keys = [node for node, position in place.keys.values() if position <= mark]
                _guard_distinct(m, keys, "==")
    for places in groups.values():
        if all(place.is_new or m.is_input(place.node) for place in places):
            places = [place for place in places if not place.is_new]
        clashing = _clashing(places, mark)
        if len(clashing) > _MOST_PAIRS and not is_cut and (floats := _telling(m, clashing)):
            _guard_distinct(m, floats, "==")
            continue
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


def _telling(m: Heap, places: list[Place]) -> list[Node]:
    """One float attribute of each instance, if no two are equal.

    Their dicts must then be different too, which this shows at a fraction of the cost. Floats that
    differ once seldom meet, and if they do, the next trace looks at the dicts.
    """
    if not all(isinstance(p, DictPlace) and p.is_attributes and not p.is_new for p in places):
        return []
    owners = {place.node: place.value for place in places}
    loads: defaultdict[str, dict[Node, Node]] = defaultdict(dict)
    for node in m.nodes:
        if node.op is Op.ATTR and type(node.value) is float and node in m.typed:
            if dict.get(owners.get(node.inputs[0], {}), node.detail) is node.value:  # not a slot
                loads[node.detail][node.inputs[0]] = node
    for found in loads.values():
        if len({node.value for node in found.values()}) == len(places):
            return list(found.values())
    return []


def _guard_distinct(m: Heap, nodes: list[Node], same: str) -> None:
    varying = [node for node in nodes if node.op is not Op.CONST]
    if len(varying) * (2 * len(nodes) - len(varying) - 1) // 2 <= _MOST_PAIRS:
        for left, right in _pairs(nodes, varying):
            m.test(m.add(Op.BINARY, False, (left, right), same))
    elif same == "is":
        m.test(m.ask(runtime.all_distinct, *nodes, repeatable=False))
    else:
        size = m.ask(len, m.add(Op.BUILD, {node.value for node in nodes}, tuple(nodes), set))
        m.test(m.add(Op.BINARY, True, (size, const(len(nodes))), "=="))


def _pairs(nodes: list[Node], varying: list[Node]) -> Iterable[tuple[Node, Node]]:
    yield from combinations(varying, 2)
    yield from ((node, other) for node in varying for other in nodes if other.op is Op.CONST)
