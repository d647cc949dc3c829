"""The place of a list, whose length need not be known to append to it or to pop from it."""

from functools import partial
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.places import Place
from sideeffect.graph.nodes import Node, Op, const

if TYPE_CHECKING:
    from sideeffect.compiler.heap import Heap

_ZERO, _LAST = const(0), const(-1)


class ListPlace(Place):
    """The contents are the list as it was, with `entries` stored, less `cut`, and then `tail`.

    While the place is `complete`, `tail` is all of it.
    """

    group = "list"

    def __init__(self, m: "Heap", node: Node, value: Any, is_new: bool) -> None:
        super().__init__(m, node, value, is_new)
        self.complete = is_new and node.op is Op.BUILD
        self.tail: list[Node] = list(node.inputs) if self.complete else []
        self.cut = 0

    def forget(self) -> None:
        super().forget()
        self.complete = False
        self.tail, self.cut = [], 0

    def length(self) -> int:
        """As it is in this run. Whoever acts on it has to guard that."""
        if self.direct:
            return list.__len__(self.base.value)
        return list.__len__(self.value) - self.cut + len(self.tail)

    def reaches(self, index: Node) -> bool:
        length = self.length()
        return -length <= index.value < length  # type: ignore[no-any-return]

    def _base_size(self, added: int) -> Node:
        m, base = self.m, self.base
        measure = len if type(base.value) is list else list.__len__
        size = m.ask(measure, base, repeatable=not self.direct)
        return m.once(Op.BINARY, size.value + added, (size, const(added)), "+") if added else size

    def size(self) -> Node:
        self.touch()
        if self.complete:
            return const(len(self.tail))
        return self._base_size(0 if self.direct else len(self.tail) - self.cut)

    def _base_item(self, index: Node) -> Node:
        m, base = self.m, self.base
        value = list.__getitem__(base.value, index.value)
        add = m.add if self.direct else m.once
        if type(base.value) is list:
            return add(Op.ITEM, value, (base, index), None)
        return add(Op.CALL, value, (const(list.__getitem__), base, index), ())

    def _locate(self, index: Node) -> int | Node:
        """An offset in the tail, or the node for a position in the list as it was."""
        m = self.m
        if m.is_fixed(index) and -len(self.tail) <= index.value < 0:
            return len(self.tail) + index.value  # type: ignore[no-any-return]
        if m.test(m.compare("<", index, _ZERO)):
            index = m.binary("+", index, self.size())
            m.holds(index, ">=", _ZERO)
        kept = self._base_size(-self.cut)
        if m.test(m.compare("<", index, kept)):
            self.relate(index)
            return index
        return m.pin(m.binary("-", index, kept))  # type: ignore[no-any-return]

    def at(self, index: Node) -> Node:
        """An item, at an int that `reaches` one."""
        self.touch()
        if self.complete and self.m.is_fixed(index):
            return self.tail[index.value]  # type: ignore[no-any-return]
        if self.direct or not self.written:
            return self._base_item(index)
        found = self._locate(index)
        if isinstance(found, int):
            return self.tail[found]
        return self.entries.get(found.value) or self._base_item(found)

    def put(self, index: Node, value: Node) -> None:
        m = self.m
        m.before_store(self, index.value, partial(self.at, index), partial(self.put, index))
        found: int | Node | None = None
        if self.complete and m.is_fixed(index):
            found = index.value
        elif self.direct:
            self._base_item(index)  # guards the bounds
            self.forget()
        else:
            found = self._locate(index)
        if isinstance(found, int):
            self.tail[found] = value
        elif found is not None:
            self.let_go(list.__getitem__(self.value, found.value))
            self.entries[found.value] = value
        write = self.change(list.__setitem__, index, value)
        if write is not None and isinstance(found, Node):
            self.note_store(write, found.value)

    def append(self, value: Node) -> None:
        if self.complete or not self.direct:
            self.tail.append(value)
        self.change(list.append, value)

    def pop(self) -> Node:
        """The last item, of a list that has one."""
        value = self.at(_LAST)
        self.let_go(value.value)
        if self.tail:
            self.tail.pop()
        elif not self.direct:
            self.cut += 1
        self.change(list.pop)
        return value
