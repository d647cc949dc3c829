"""The passes that drop what nothing needs: writes to scratch objects, and unused values."""

from collections import defaultdict

from sideeffect.graph.graph import Graph, needed_by
from sideeffect.graph.nodes import Node, Op, Trait, Write
from sideeffect.graph.raising import SAFE_ON_NUMBERS, SAFE_OPERATORS, SAFE_OPS
from sideeffect.passes.facts import is_atom

_LOCAL = int(Trait.LOCAL)


def liveness(graph: Graph) -> Graph:
    """Drop the writes to new objects that never escape, and the nodes that only they needed."""
    if not graph.evaluated:
        return graph
    writes = graph.writes
    escaped = _escaped(graph, writes)
    scratch = [w for w in writes if w.traits & _LOCAL and id(w.owner.value) not in escaped]
    if not scratch:
        return graph
    theirs = needed_by(scratch)
    owners = {write.owner for write in scratch}
    theirs.update(node for node in graph.nodes if node.op is Op.METHOD and node.inputs[1] in owners)
    graph = graph.edit(dict.fromkeys(scratch))
    return _without(graph, {node for node in graph.nodes if node in theirs and _is_value(node)})


def _escaped(graph: Graph, writes: list[Write]) -> set[int]:
    """The objects that the result, an old object or output may refer to.

    An object may hold whatever it was made from, and whatever was written to it.
    """
    holds: defaultdict[int, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if not is_atom(node.value):
            holds[id(node.value)] += node.inputs
    pending = list(graph.outputs)
    for write in writes:
        holder = holds[id(write.owner.value)] if write.traits & _LOCAL else pending
        holder += write.inputs
    escaped = set()
    while pending:
        identity = id(pending.pop().value)
        escaped.add(identity)
        pending += holds.pop(identity, ())
    return escaped


def dead_nodes(graph: Graph) -> Graph:
    """Drop the values that nothing uses, unless computing them can raise."""
    return _without(graph, {node for node in graph.nodes if _cannot_raise(node)})


def _is_value(node: Node) -> bool:
    return not (isinstance(node, Write) or node.op is Op.INPUT or node.op is Op.GUARD)


def _cannot_raise(node: Node) -> bool:
    if node.op is not Op.BINARY:
        return node.op in SAFE_OPS
    left, right = (type(operand.value) for operand in node.inputs)
    numbers = left is right and (left is int or left is float)
    return node.detail in SAFE_OPERATORS or (numbers and node.detail in SAFE_ON_NUMBERS)


def _without(graph: Graph, spare: set[Node]) -> Graph:
    """Without those of the `spare` nodes that no other needs."""
    needed = needed_by([*graph.outputs, *(node for node in graph.nodes if node not in spare)])
    return graph.with_nodes(node for node in graph.nodes if node in needed)
