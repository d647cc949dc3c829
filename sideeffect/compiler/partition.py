"""Splits a segment's nodes into the pure core, and what comes before and after it.

Guards and the core's inputs often go through a container that also holds a result of the core.
Such a container is made twice: before the core with stand-ins for the results, which shows all
that does not depend on their values, and after it with the results themselves.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from itertools import dropwhile
from typing import NamedTuple

from sideeffect.compiler import runtime
from sideeffect.compiler.plan import Escapes, TooEarly, roots
from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Write, const


class Parts(NamedTuple):
    """`before` has the guards and loads. `after` builds new objects from the core's results.

    `arguments` has, for each of the core's `inputs`, the node in `before` that gives it.
    """

    before: list[Node]
    core: list[Node]
    after: list[Node]
    inputs: list[Node]
    arguments: list[Node]
    outputs: list[Node]


class Flow:
    """What leads to what. A new object stands for itself together with all its writes."""

    def __init__(self, m: Tracing, nodes: Sequence[Node]) -> None:
        self.users: defaultdict[Node, list[Node]] = defaultdict(list)
        self.writes: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in nodes:
            for operand in node.operands():
                self.users[operand].append(node)
            if isinstance(node, Write) and node.owner.op is not Op.CONST:
                self.writes[node.owner].append(node)
                self.users[node].append(node.owner)
                self.users[node.owner].append(node)
        self.changing: set[Node] = set()
        """The objects that are written to, and those that may hold or show one."""
        for node in nodes:
            if node in self.writes or not (
                m.is_value(node) or m.is_input(node) or self.changing.isdisjoint(node.inputs)
            ):
                self.changing.add(node)

    def following(self, start: Iterable[Node], end: Collection[Node] = ()) -> set[Node]:
        """Some nodes and all that depends on them, other than through `end`."""
        return _closure(start, lambda node: [n for n in self.users[node] if n not in end])

    def late(self, core: Collection[Node], more: Iterable[Node] = ()) -> set[Node]:
        """All that follows the core. An object that it reads is changed after the core too."""

        def neighbours(node: Node) -> list[Node]:
            read = () if node in core else self.changing.intersection(node.operands())
            return [*self.users[node], *read]

        return _closure((*core, *more), neighbours)

    def needed_for(self, start: Iterable[Node], ends: Callable[[Node], bool]) -> set[Node]:
        return _closure(
            start, lambda node: () if ends(node) else (*node.operands(), *self.writes.get(node, ()))
        )


def _closure(start: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found: set[Node] = set()
    pending = list(start)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += neighbours(node)
    return found


def partition(m: Tracing, nodes: Sequence[Node], needed: Sequence[Node]) -> Parts:
    """`needed` is what the restore takes. Raises Escapes if no core can have all that it must."""
    flow = Flow(m, nodes)
    core = {node for node in nodes if m.belongs_in_core(node)}
    if m.uses_stand_ins:
        pending = [*filter(m.is_pending, nodes), *_last_observations(m, flow, nodes, core)]
        late = flow.late({*core, *filter(m.is_stand_in, nodes)}, pending)
        by_value = flow.following(pending, core)
    else:
        core = _movable(flow, nodes, core)
        late = by_value = flow.late(core)
    if m.keeps_errors:
        needed = [*needed, *(node for node in core if not flow.users[node])]
    inside = [node for node in nodes if node in core]
    operands = dict.fromkeys(operand for node in inside for operand in node.inputs)
    inputs = [node for node in operands if node not in core and node.op is not Op.CONST]
    for node in inside:
        if any(n not in core and (n in by_value or m.is_stand_in(n)) for n in node.inputs):
            raise TooEarly(node)

    def is_given(node: Node) -> bool:
        return node in core or node not in late or m.is_stand_in(node)

    checks = [node for node in roots(m, nodes) if not is_given(node)]
    later = flow.needed_for((*needed, *by_value.intersection(checks)), is_given)
    earlier = flow.needed_for((*inputs, *(n for n in checks if n not in later)), is_given)
    after = [node for node in nodes if node in later and node in late and node not in core]
    _check_after(m, inside, after, by_value)
    twins = {node: const(node.value) for node in earlier & late if is_given(node)}
    before = [
        twins.setdefault(node, _twin(node, twins)) if node in late else node
        for node in nodes
        if node not in late or (node in earlier and not is_given(node))
    ]
    arguments = [twins.get(node, node) for node in inputs]
    return Parts(before, inside, after, inputs, arguments, [n for n in inside if n in later])


def _movable(flow: Flow, nodes: Sequence[Node], wanted: set[Node]) -> set[Node]:
    """With no stand-ins, the core can have nothing that a guard needs, or that comes after it."""
    guards = (node for node in nodes if node.op is Op.GUARD)
    core = wanted - flow.needed_for(guards, lambda _: False)
    return core - flow.following(flow.late(core) - core)


def _check_after(
    m: Tracing, core: Sequence[Node], after: Sequence[Node], by_value: Collection[Node]
) -> None:
    """A miss after a core that has effects would repeat them."""
    for node in after:
        if m.is_stand_in(node):
            raise Escapes(node)
    if any(map(m.has_effects, core)):
        for node in roots(m, after):
            if node in by_value and node.inputs[0].value is not runtime.check_text:
                raise TooEarly(node)


def _twin(node: Node, twins: dict[Node, Node]) -> Node:
    twin = copy(node)
    twin.inputs = tuple(twins.get(operand, operand) for operand in node.inputs)
    if isinstance(twin, Write) and twin.via is not None:
        twin.via = tuple(twins.get(operand, operand) for operand in twin.via)
    return twin


def _last_observations(
    m: Tracing, flow: Flow, nodes: Sequence[Node], core: Collection[Node]
) -> list[Node]:
    """The looks at a clock that follow some of the core. They wait for it, if they can."""
    rest = dropwhile(lambda node: node not in core, nodes)
    clocks: list[Node] = [n for n in rest if isinstance(n, Write) and n.owner.op is Op.CONST]
    is_free = flow.following(clocks).isdisjoint(core) and not any(map(m.has_effects, core))
    return clocks if is_free else []


def as_graph(
    m: Tracing, name: str, nodes: Sequence[Node], inputs: Sequence[Node], outputs: Sequence[Node]
) -> Graph:
    """Some nodes as a graph of their own, which shares none with the trace."""
    twins: dict[Node, Node] = {}
    for number, node in enumerate(inputs):
        label = node.detail if node.op in _NAMED and node.detail.isidentifier() else "value"
        twins[node] = Node(Op.INPUT, m.example(node), (), f"{label}_{number}", node.location)
    for node in nodes:
        operands = tuple(twins.get(operand, operand) for operand in node.inputs)
        twins[node] = Node(node.op, m.example(node), operands, node.detail, node.location)
    return Graph(name, list(twins.values()), tuple(twins.get(node, node) for node in outputs))


_NAMED = (Op.INPUT, Op.ATTR, Op.GLOBAL, Op.CELL)
