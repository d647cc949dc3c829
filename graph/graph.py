"""A trace as a list of nodes in program order."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.graph.printer import show_graph

_ARITY = {
    op: count
    for count, names in enumerate(
        (
            "input const",
            "global attr cell unary guard del_attr del_global del_cell",
            "item binary method changed set_attr set_global set_cell del_item",
            "set_item",
        )
    )
    for op in map(Op, names.split())
}
_CALLS = (Op.CALL, Op.MAKE, Op.MUTATE, Op.OUTPUT)
_WRITES = {op for op in Op if op.startswith(("set_", "del_"))} | {Op.MUTATE, Op.OUTPUT}


class Graph:
    """Every input of a node is a constant or stands before it.

    `outputs` is what the call returns or, if `raises`, the exception that it raises.

    A graph is `evaluated` if it stands for one call that has been made: every node has its value
    for good, new objects are in their last state, and all that remains is to replay the writes
    to old ones. Any other graph is code, to be run on other values.
    """

    __slots__ = ("evaluated", "name", "nodes", "outputs", "raises")

    def __init__(
        self,
        name: str,
        nodes: list[Node],
        outputs: tuple[Node, ...] = (),
        raises: bool = False,
        *,
        evaluated: bool = False,
    ) -> None:
        self.evaluated = evaluated
        self.name = name
        self.nodes = nodes
        self.outputs = outputs
        self.raises = raises

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def __str__(self) -> str:
        return show_graph(self.name, self.nodes, self.outputs, self.raises)

    def __repr__(self) -> str:
        return f"<graph of {self.name}: {len(self.nodes)} nodes>"

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.op is Op.INPUT]

    @property
    def writes(self) -> list[Write]:
        return [node for node in self.nodes if isinstance(node, Write)]

    def with_nodes(self, nodes: Iterable[Node]) -> "Graph":
        """A copy with other nodes. Graphs share nodes, so a node is never edited."""
        return Graph(self.name, list(nodes), self.outputs, self.raises, evaluated=self.evaluated)

    def edit(self, changes: Mapping[Node, Node | None]) -> "Graph":
        """A graph in which each key of `changes` is replaced by its value, or removed for None.

        Nodes that used a replaced node use the new one. In an evaluated graph, what was computed
        from a removed node goes too, and a write that needs a value from either, or from further
        down, gets it as a constant. In another graph, removing a node that is in use is a fault.
        """
        if not changes:
            return self.with_nodes(self.nodes)
        now: dict[Node, Node] = {}

        def current(node: Node) -> Node:
            if node.op is Op.CONST:
                return node
            return now.get(node) or (const(node.value) if self.evaluated else node)

        nodes = []
        for old in self.nodes:
            node = changes.get(old, old)
            if node is None:
                continue
            moved = [n for n in _uses(node) if n.op is not Op.CONST and now.get(n) is not n]
            if moved:
                if self.evaluated and not (isinstance(node, Write) or all(map(now.get, moved))):
                    continue
                node = _with_uses(node, current)
            now[old] = node
            if node.op is not Op.CONST and (node is old or node not in now):
                nodes.append(node)
        graph = self.with_nodes(nodes)
        graph.outputs = tuple(map(current, self.outputs))
        return graph

    def check(self) -> None:
        """Raise CaptureError, which shows the graph around the fault, if it is malformed."""
        defined: set[Node] = set()
        for index, node in enumerate(self.nodes):
            if fault := _fault(node, defined):
                raise self._invalid(fault, index)
            defined.add(node)
        if not all(node.op is Op.CONST or node in defined for node in self.outputs):
            raise self._invalid("an output is not in the graph", len(self.nodes) - 1)

    def _invalid(self, fault: str, index: int) -> CaptureError:
        near = self.nodes[max(0, index - 3) : index + 1]
        note = show_graph(self.name, near, (), raises=False)
        stack = tuple(node.location for node in near[-1:])
        message = f"the graph of {self.name} is malformed at node {index}: {fault}"
        return CaptureError([Diagnostic(Code.INVALID_GRAPH, message, stack, notes=(note,))])


def _uses(node: Node) -> tuple[Node, ...]:
    return node.inputs + node.via if isinstance(node, Write) and node.via else node.inputs


def _with_uses(node: Node, change: Callable[[Node], Node]) -> Node:
    new = {used: change(used) for used in _uses(node)}.__getitem__
    inputs = tuple(map(new, node.inputs))
    if not isinstance(node, Write):
        return Node(node.op, node.value, inputs, node.detail, node.location)
    write = with_inputs(node, inputs, node.via and tuple(map(new, node.via)))
    write.owner = new(node.owner) if node.owner in node.inputs else change(node.owner)
    return write


def with_inputs(write: Write, inputs: tuple[Node, ...], via: tuple[Node, ...] | None) -> Write:
    """A copy of a write, with other inputs."""
    at, site, owner = write.location, write.site, write.owner
    new = Write(
        write.op, inputs, write.detail, at, site, owner, write.place, write.old, write.traits, via
    )
    new.value, new.texts = write.value, write.texts
    return new


def _fault(node: Node, defined: set[Node]) -> str:
    if node in defined:
        return "it is listed twice"
    if (node.op in _WRITES) != isinstance(node, Write):
        return f"{node.op} is not an operation of a {type(node).__name__}"
    if len(node.inputs) != _ARITY.get(node.op, len(node.inputs)):
        return f"{node.op} takes {_ARITY[node.op]} inputs, not {len(node.inputs)}"
    if node.op in _CALLS and len(node.inputs) <= len(node.detail):
        return "a call lacks its callee or a keyword's value"
    for operand in _uses(node):
        if operand.op is not Op.CONST and operand not in defined:
            return f"it uses {operand!r}, which does not stand before it"
    return ""


def needed_by(roots: Iterable[Node]) -> set[Node]:
    """`roots` and all that they are computed from."""
    found = set(roots)
    pending = list(found)
    while pending:
        node = pending.pop()
        for operand in _uses(node):
            if operand not in found:
                found.add(operand)
                pending.append(operand)
    return found
