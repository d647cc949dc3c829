"""Splits a segment's nodes into the pure core, and what comes before and after it."""

from collections.abc import Sequence
from typing import NamedTuple

from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Write


class Parts(NamedTuple):
    """`before` has the guards and loads. `after` builds new objects from the core's results."""

    before: list[Node]
    core: list[Node]
    after: list[Node]


def partition(m: Tracing, nodes: Sequence[Node]) -> Parts:
    """Nodes that touch what the segment may change keep their order. The rest move freely."""

    def is_ordered(node: Node) -> bool:
        return not all(m.is_input(operand) or m.is_value(operand) for operand in node.inputs)

    def has_views(node: Node) -> bool:
        state = m.registry.state_of(type(node.value))
        return state is not None and state.root is not None

    early: set[Node] = set()
    ordering = False
    for node in reversed(nodes):
        if node.op is Op.GUARD or node in early or (ordering and is_ordered(node)):
            early.add(node)
            early.update(node.inputs)
            ordering = ordering or (node.op is not Op.GUARD and is_ordered(node))
    parts = Parts([], [], [])
    stages: dict[Node, int] = {}
    # A backend's core may read an array, and must not see what is written to it afterwards.
    last_writes = {n.owner: n for n in nodes if isinstance(n, Write) and has_views(n.owner)}
    unfinished: set[Node] = set()
    ordering = False
    for node in nodes:
        if node in last_writes:
            unfinished.add(last_writes[node])
        unfinished.discard(node)
        stage = max((stages.get(operand, 0) for operand in node.inputs), default=0)
        if node not in early and stage < 2 and m.belongs_in_core(node):
            stage = 1
            ordering = ordering or (bool(unfinished) and is_ordered(node))
        elif node not in early and (stage or (ordering and is_ordered(node))):
            stage = 2
            ordering = ordering or is_ordered(node)
        stages[node] = stage
        parts[stage].append(node)
    return parts


def borders(parts: Parts, needed: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """The inputs and the outputs of the core."""
    inside = set(parts.core)
    operands = dict.fromkeys(operand for node in parts.core for operand in node.inputs)
    later = dict.fromkeys([*(operand for node in parts.after for operand in node.inputs), *needed])
    inputs = [node for node in operands if node not in inside and node.op is not Op.CONST]
    return inputs, [node for node in later if node in inside]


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
