"""From a trace to a segment's graph: cut it, keep what is needed, and put the writes last."""

from collections.abc import Iterable, Sequence
from io import TextIOWrapper

from sideeffect.compiler import runtime
from sideeffect.compiler.aliasing import guard_aliasing
from sideeffect.compiler.places import LARGEST_COPY
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.tracing import ABSENT, Tracing
from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.graph.raising import SAFE_OPS
from sideeffect.interpreter.memory import LOCAL
from sideeffect.record.record import Record

_CANNOT_RAISE = SAFE_OPS | {Op.FOREIGN}


class Escapes(Exception):
    """The segment would have to make a value that only the tracer can."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def diagnostic(self) -> Diagnostic:
        what = self.node.detail if self.node.op is Op.FOREIGN else "object"
        return self._diagnostic(
            f"the {what} made here is needed as an object, and only its steps can be compiled",
            "Use it up in a loop, or make a list of it.",
        )

    def _diagnostic(self, message: str, hint: str, code: Code = Code.NOT_COMPILABLE) -> Diagnostic:
        return Diagnostic(code, message, (self.node.location,), hint, component="jit")


class TooEarly(Escapes):
    """A node needs a value that is only known once the core has run."""

    def diagnostic(self) -> Diagnostic:
        return self._diagnostic(
            "this depends on the value of an array, which is not known until the core has run",
            "Keep the array as it is, or let `jit` break here.",
            Code.ARRAY_VALUE_NEEDED,
        )


class TooLarge(Escapes):
    """The segment would have to copy a large container in every run."""

    def diagnostic(self) -> Diagnostic:
        return self._diagnostic(
            f"every call would copy a container of more than {LARGEST_COPY:,} items here",
            "CPython does this step faster. With strict=True it is compiled all the same.",
        )


def is_restored(node: Node) -> bool:
    return isinstance(node, Write) and not node.traits & LOCAL


def plan(
    m: Tracing, name: str, outputs: Sequence[Node], *, raises: bool = False, cut: int | None = None
) -> Graph:
    """The whole trace, or the part before the mark `cut`, which takes the rest back for good."""
    record, is_cut = m.record, cut is not None
    if cut is not None:
        record.reset(cut)
        kept = set(m.nodes)
        m.numbered = {number: node for number, node in m.numbered.items() if node in kept}
    mark = record.mark()
    restore = record.merge_stores(_runs(record))
    for node in m.parameters:
        if node.value is not ABSENT.value and node.detail not in m.stars:
            if is_cut or node not in m.typed:
                m.test(m.add(Op.BINARY, False, (node, ABSENT), "is"))
    for write in restore:
        if write.op is Op.OUTPUT and is_of(write.owner.value, TextIOWrapper):
            for text in write.inputs[2:]:
                m.add(Op.CALL, None, (const(runtime.check_text), write.owner, text), ())
    for node in m.nodes[:mark]:
        if node.op is Op.CALL and node.inputs[0].value is id and not m.is_input(node.inputs[1]):
            m.add(Op.CALL, node.value, node.inputs, ())  # keeps it, or another could get its `id`
    m.add_last_guards()
    alive = record.keep_alive((*outputs, *roots(m, m.nodes)), restore, m.size_guards)
    end = record.mark()
    guard_aliasing(m, mark, alive, is_cut)
    if guards := roots(m, m.nodes[end:]):
        alive |= record.keep_alive(guards, (), m.size_guards)
    nodes = [node for node in m.nodes if node in alive]
    for node in nodes:
        if node.op is Op.FOREIGN and not m.is_stand_in(node):
            raise Escapes(node)
        if node in m.size_guards and not m.size_guards[node].detail[0]:
            raise TooLarge(node)
    for node in alive.difference(nodes):
        if node.op is not Op.CONST or id(node.value) in m.new_nodes:
            raise Escapes(m.new_nodes.get(id(node.value), node))
    return Graph(name, [*nodes, *restore], tuple(outputs), raises)


def roots(m: Tracing, nodes: Iterable[Node]) -> list[Node]:
    """Guards, and all that may raise: that is a guard too."""
    sure = m.sure
    return [
        node
        for node in nodes
        if node.op not in _CANNOT_RAISE and node not in sure and not is_restored(node)
    ]


def _runs(record: Record) -> dict[Write, Write]:
    """From the first of the stores to one slot to the last, and from any other write to itself.

    Output, and any other write to the same object, ends such a run.
    """
    runs: dict[Write, Write] = {}
    firsts: dict[int, dict[object, Write]] = {}
    for write in record.writes_to_old():
        first = write
        if (slot := record.slot_of(write)) is not None:
            first = firsts.setdefault(write.place, {}).setdefault(slot[1], write)
        elif write.op is Op.OUTPUT:
            firsts.clear()
        else:
            firsts.pop(write.place, None)
        runs[first] = write
    return runs
