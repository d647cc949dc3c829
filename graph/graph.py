"""A trace as a list of nodes in program order."""

from collections.abc import Iterable, Iterator

from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.nodes import Node, Op, Write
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


class Graph:
    """Every input of a node is a constant or stands before it.

    `outputs` is what the call returns or, if `raises`, the exception that it raises.
    """

    __slots__ = ("name", "nodes", "outputs", "raises")

    def __init__(
        self,
        name: str,
        nodes: list[Node],
        outputs: tuple[Node, ...] = (),
        raises: bool = False,
    ) -> None:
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
        """The same call, with other nodes. Graphs share nodes, so a node is never edited."""
        return Graph(self.name, list(nodes), self.outputs, self.raises)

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


def _fault(node: Node, defined: set[Node]) -> str:
    if node in defined:
        return "it is listed twice"
    if len(node.inputs) != _ARITY.get(node.op, len(node.inputs)):
        return f"{node.op} takes {_ARITY[node.op]} inputs, not {len(node.inputs)}"
    if node.op in _CALLS and len(node.inputs) <= len(node.detail):
        return "a call lacks its callee or a keyword's value"
    for operand in (*node.inputs, *node.operands()):
        if operand.op is not Op.CONST and operand not in defined:
            return f"it uses {operand!r}, which does not stand before it"
    return ""


def needed_by(roots: Iterable[Node]) -> set[Node]:
    """`roots` and all that they are computed from."""
    found = set(roots)
    pending = list(found)
    while pending:
        node = pending.pop()
        for operand in node.inputs + node.operands() if isinstance(node, Write) else node.inputs:
            if operand not in found:
                found.add(operand)
                pending.append(operand)
    return found
