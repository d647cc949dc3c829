"""Paths in the user's names, such as `self.items` or `table['a']`, for the objects of a trace."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from sideeffect.graph.nodes import ATOMS, Node, Op
from sideeffect.graph.preview import name_of_type, preview
from sideeffect.graph.printer import METHOD_TYPES, global_name, show_constant

_STEPS = (Op.INPUT, Op.GLOBAL, Op.CELL, Op.ATTR, Op.ITEM)
_LOOK_UPS = frozenset(("get", "pop", "setdefault"))
_LONGEST = 12
_SEARCHED = 100_000


class Paths:
    """An object goes by the first path that led to it. A long path keeps only its ends."""

    def __init__(self, nodes: Sequence[Node], born: dict[int, object]) -> None:
        self.born = born
        self.first: dict[int, Node] = {}
        self.texts: dict[Node, str] = {}
        self.members: dict[int, dict[int, str]] = {}
        for node in nodes:
            if type(node.value) not in ATOMS and self._is_step(node):
                self.first.setdefault(id(node.value), node)

    def _is_step(self, node: Node) -> bool:
        if node.op in (Op.CALL, Op.MUTATE):
            callee = node.inputs[0].value
            return (
                type(callee) in METHOD_TYPES
                and callee.__name__ in _LOOK_UPS
                and issubclass(callee.__objclass__, dict)
                and len(node.inputs) > 2
            )
        if node.op in (Op.ATTR, Op.ITEM):
            owner = node.inputs[0].value
            hidden = id(owner) in self.born or (
                type(owner) is tuple and id(owner) not in self.first
            )
            return not hidden or node.inputs[0].op is Op.CONST
        return node.op in _STEPS

    def of(self, node: Node) -> str:
        if node not in self.texts:
            self.texts[node] = self._spell(node)
        return self.texts[node]

    def _spell(self, node: Node) -> str:
        steps: list[str] = []
        while len(steps) < _LONGEST:
            node = self.first.get(id(node.value), node) if node.op is not Op.INPUT else node
            if node in self.texts and steps and len(self.texts[node]) < 200:
                return self.texts[node] + "".join(reversed(steps))
            if node.op in (Op.INPUT, Op.GLOBAL, Op.CELL, Op.CONST) or not self._is_step(node):
                return self._root(node) + "".join(reversed(steps))
            if node.op is Op.ATTR:
                steps.append(f".{node.detail}")
                node = node.inputs[0]
            else:
                *_, node, key = node.inputs[:3] if node.op is not Op.ITEM else node.inputs
                steps.append(f"[{preview(key.value)}]")
        return ".." + "".join(reversed(steps))

    def _root(self, node: Node) -> str:
        if node.op is Op.CONST:
            return show_constant(node)
        if node.op is Op.GLOBAL:
            return global_name(node)
        if node.op in (Op.INPUT, Op.CELL):
            return str(node.detail)
        return self._search(node) or f"<{name_of_type(type(node.value))}>"

    def _search(self, node: Node) -> str | None:
        """Look for the value in the containers that its node was computed from."""
        pending, seen = deque(node.inputs), set()
        while pending and len(seen) < 50:
            source = pending.popleft()
            if source in seen or type(source.value) in ATOMS:
                continue
            seen.add(source)
            if id(source.value) in self.first and source.value is not node.value:
                if id(source.value) not in self.members:
                    self.members[id(source.value)] = dict(islice(_members(source.value), _SEARCHED))
                if (step := self.members[id(source.value)].get(id(node.value))) is not None:
                    return self.of(source) + step
            pending += source.inputs
        return None


def _members(container: object) -> Iterator[tuple[int, str]]:
    kind = type(container)
    if issubclass(kind, dict):
        for key, value in dict.items(container):  # type: ignore[arg-type]
            if type(value) not in ATOMS:
                yield id(value), f"[{preview(key)}]"
    for base in (list, tuple, deque, set, frozenset):
        if issubclass(kind, base):
            for index, value in enumerate(base.__iter__(container)):  # type: ignore[arg-type]
                yield id(value), "[*]" if base in (set, frozenset) else f"[{index}]"
