"""From a trace to a segment's graph: cut it, keep what is needed, and put the writes last."""

from collections import defaultdict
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
from sideeffect.interpreter.memory import LOCAL

_CANNOT_RAISE = frozenset((Op.BUILD, Op.MAKE, Op.METHOD, Op.FOREIGN))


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

    def _diagnostic(self, message: str, hint: str) -> Diagnostic:
        stack = (self.node.location,)
        return Diagnostic(Code.NOT_COMPILABLE, message, stack, hint, component="jit")


class TooLarge(Escapes):
    """The segment would have to copy a large container in every run."""

    def diagnostic(self) -> Diagnostic:
        return self._diagnostic(
            f"every call would copy a container of more than {LARGEST_COPY:,} items here",
            "CPython does this step faster. With strict=True it is compiled all the same.",
        )


def is_restored(node: Node) -> bool:
    return isinstance(node, Write) and not node.traits & LOCAL


def plan(m: Tracing, name: str, mark: int, outputs: Sequence[Node], raises: bool) -> Graph:
    """The trace up to `mark`. Marks must not grow from one call to the next."""
    is_cut = mark < len(m.nodes)
    del m.nodes[mark:]
    if is_cut:
        kept = set(m.nodes)
        m.numbered = {number: node for number, node in m.numbered.items() if node in kept}
    restore = _last_stores(
        m, [node for node in m.nodes if isinstance(node, Write) and is_restored(node)]
    )
    for node in m.parameters:
        if node.value is not ABSENT.value and node.detail not in m.stars:
            if is_cut or node not in m.typed:
                m.test(m.add(Op.BINARY, False, (node, ABSENT), "is"))
    for write in restore:
        if write.op is Op.OUTPUT and is_of(write.owner.value, TextIOWrapper):
            for text in write.inputs[2:]:
                m.add(Op.CALL, None, (const(runtime.check_text), write.owner, text), ())
    for node in m.nodes[:mark]:
        if node.op is Op.CALL and node.inputs[0].value is id and not m.is_rooted(node.inputs[1]):
            m.add(Op.CALL, node.value, node.inputs, ())  # keeps it, or another could get its `id`
    liveness = _Liveness(m)
    liveness.add((*outputs, *(node for write in restore for node in write.operands())))
    liveness.add(_roots(m, m.nodes))
    end = len(m.nodes)
    guard_aliasing(m, mark, liveness.live, is_cut)
    liveness.add(_roots(m, m.nodes[end:]))
    nodes = [node for node in m.nodes if node in liveness.live]
    for node in nodes:
        if node.op is Op.FOREIGN:
            raise Escapes(node)
        if node in m.size_guards and not m.size_guards[node].detail[0]:
            raise TooLarge(node)
    for node in liveness.live.difference(nodes):
        if node.op is not Op.CONST or id(node.value) in m.fresh:
            raise Escapes(m.fresh.get(id(node.value), node))
    return Graph(name, [*nodes, *restore], tuple(outputs), raises)


def _roots(m: Tracing, nodes: Iterable[Node]) -> list[Node]:
    """Guards, and all that may raise: that is a guard too."""
    sure = m.sure
    return [
        node
        for node in nodes
        if node.op not in _CANNOT_RAISE and node not in sure and not is_restored(node)
    ]


class _Liveness:
    """A new object that is needed needs all its writes. One that is not is never made."""

    def __init__(self, m: Tracing) -> None:
        self.live: set[Node] = set()
        self.writes: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in m.nodes:
            if isinstance(node, Write) and node.traits & LOCAL:
                self.writes[node.owner].append(node)
        for copy, guard in m.size_guards.items():
            self.writes[copy].append(guard)

    def add(self, roots: Iterable[Node]) -> None:
        live, writes, pending = self.live, self.writes, list(roots)
        while pending:
            node = pending.pop()
            if node not in live:
                live.add(node)
                pending += node.inputs
                if node in writes:
                    pending += writes[node]


def _last_stores(m: Tracing, writes: list[Write]) -> list[Write]:
    """Of the stores to one key, keep the first one's position and the last one's value.

    Output, and any other write to the same object, ends such a run.
    """
    kept: list[Write] = []
    runs: dict[int, dict[object, int]] = {}
    for write in writes:
        if write not in m.slots:
            runs = {} if write.op is Op.OUTPUT else runs
            runs.pop(write.place, None)
        elif (
            first := runs.setdefault(write.place, {}).setdefault(m.slots[write], len(kept))
        ) < len(kept):
            kept[first] = _storing(kept[first], write.inputs[-1])
            continue
        kept.append(write)
    return kept


def _storing(write: Write, value: Node) -> Write:
    inputs = (*write.inputs[:-1], value)
    return Write(
        write.op, inputs, write.detail, write.location, write.site, write.owner, write.place
    )
