"""The logs of lists and sets, which save only the parts that a call touches."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from sideeffect.graph.nodes import MISSING, Node
from sideeffect.record.logs import DictLog
from sideeffect.rules.log import Log, Replay, carry_out


class _Items:
    """The contents of an instance of a subclass of list, past any methods of that class."""

    def __init__(self, target: list[object]) -> None:
        self.target = target

    def __len__(self) -> int:
        return list.__len__(self.target)

    def __getitem__(self, key: Any) -> Any:
        return list.__getitem__(self.target, key)


class ListLog(Log):
    """A list: single items, and everything from `floor` on, are saved as they were.

    `reach` is how far a loop has read from the start.
    """

    __slots__ = ("floor", "indexes", "reach", "saved", "sized", "tails")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        self.target = target
        self.node = node
        self.old = old
        self.whole = self.sized = False
        self.reach = 0
        self.indexes: set[int] = set()
        self.saved: dict[int, object] = {}
        self.floor: int | None = None
        self.tails: list[tuple[int, list[object]]] = []

    def read_index(self, key: object) -> int | None:
        """Note that an index is read; None if it is not a plain index within bounds."""
        if type(key) is not int:
            return None
        size = list.__len__(self.target)
        self.sized = self.sized or not 0 <= key < size
        if not -size <= key < size:
            return None
        self.indexes.add(key % size)
        return key % size

    def _span(self, key: object) -> range | None:
        if type(key) is not slice:
            return None
        if not {type(key.start), type(key.stop), type(key.step)} <= {int, type(None)}:
            return None
        self.sized = True
        return range(*key.indices(list.__len__(self.target))) if key.step != 0 else range(0)

    def read(self, method: str, args: Sequence[object]) -> None:
        key = args[0] if method == "__getitem__" and args else None
        if method == "__len__":
            self.sized = True
        elif type(key) is int:
            self.read_index(key)
        elif (span := self._span(key)) is not None and 4 * len(span) < list.__len__(self.target):
            self.indexes.update(span)
        else:
            self.whole = True

    def save(self, method: str, args: Sequence[object]) -> None:
        if self.old:
            start = self._first_moved(method, args)
            if start is not None:
                self.save_from(start)

    def _first_moved(self, method: str, args: Sequence[object]) -> int | None:
        """Save the one item that the method replaces, or say from where on it may change items."""
        size = list.__len__(self.target)
        key = args[0] if args else -1
        if method in ("append", "extend", "__iadd__"):
            return size
        if method == "__setitem__" and type(key) is int:
            if (index := self.read_index(key)) is not None:
                self.save_item(index)
            return None
        if method in ("pop", "insert", "__delitem__") and type(key) is int:
            return max(0, key + size) if key < 0 else min(key, size)
        if method in ("__setitem__", "__delitem__") and (span := self._span(key)) is not None:
            return max(0, min(span.start, span.stop))
        return 0

    def save_item(self, index: int) -> None:
        if index not in self.saved and (self.floor is None or index < self.floor):
            self.saved[index] = list.__getitem__(self.target, index)

    def save_from(self, start: int) -> None:
        self.sized = True
        if self.floor is None or start < self.floor:
            self.tails.append((start, list.__getitem__(self.target, slice(start, self.floor))))
            self.floor = start

    def saved_tail(self) -> list[object]:
        tail = []
        for _, items in reversed(self.tails):
            tail += items
        return tail

    def first_size(self) -> int:
        """The length at the first save. A call that failed may have put `floor` below it."""
        start, items = self.tails[0]
        return start + len(items)

    def save_anew(self) -> None:
        if self.floor is not None:
            self.tails = [(self.floor, list.__getitem__(self.target, slice(self.floor, None)))]

    def undo(self) -> None:
        if self.tails:
            list.__setitem__(self.target, slice(self.tails[-1][0], None), self.saved_tail())
        for index, value in self.saved.items():
            list.__setitem__(self.target, index, value)

    def observe(self) -> list[object]:
        target = self.target
        if self.whole:
            return list.copy(target)
        items = target if type(target) is list else _Items(target)
        size = len(items)
        state = []
        for index in self.indexes:
            state.append(items[index] if index < size else MISSING)
        state += items[: self.reach]
        if self.floor is not None:
            state += items[self.floor :]
        if self.sized:
            state.append(size)
        return state

    def describe(self, index: int) -> str:
        return (
            f"[{list(self.indexes)[index]}]" if not self.whole and index < len(self.indexes) else ""
        )

    def final_state(self) -> Replay:
        start = self.floor if self.floor is not None else list.__len__(self.target)
        tail = list.__getitem__(self.target, slice(start, None))
        items = [
            (list.__setitem__, self.target, index, list.__getitem__(self.target, index))
            for index in self.saved
            if index < start
        ]
        return *items, (list.__setitem__, self.target, slice(start or None, None), tail)


class _Probe:
    """Finds the member of a set that equals a key: `1.0` is not `1` when it is put back."""

    def __init__(self, key: object) -> None:
        self.key = key
        self.found: object = MISSING

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        if other is self.key or other == self.key:
            self.found = other
        return self.found is not MISSING


def _member(target: Any, key: object) -> object:
    if not set.__contains__(target, key):
        return MISSING
    probe = _Probe(key)
    return probe.found if set.__contains__(target, probe) else key


def _put_members(target: Any, members: set[object]) -> None:
    """A set that has them already is left alone, so that a loop over it goes on."""
    if set(map(id, members)) != set(map(id, set.__iter__(target))):
        carry_out(((set.clear, target), (set.update, target, members)))


class SetLog(Log):
    """A set, logged member by member as a dict is by key."""

    __slots__ = ("copy", "keys", "plain", "probes", "saved", "sized")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.sized = False
        self.plain: bool | None = None
        self.probes = 0
        self.keys: dict[object, None] = {}
        self.saved: dict[object, object] = {}
        self.copy: set[object] | None = None

    def read_key(self, key: object) -> None:
        self.keys[key] = None

    def save_key(self, key: object, deleting: bool) -> None:
        if self.old and self.copy is None and key not in self.saved:
            self.keys[key] = None
            self.saved[key] = _member(self.target, key)

    read = DictLog.read

    def save(self, method: str, args: Sequence[object]) -> None:
        self.whole = True
        if self.old and self.copy is None:
            self.copy = set(self.target)

    def undo(self) -> None:
        target = self.target
        if self.copy is not None:
            _put_members(target, self.copy)
        for key, member in self.saved.items():
            if _member(target, key) is not member:
                set.discard(target, key)
                if member is not MISSING:
                    set.add(target, member)

    def observe(self) -> list[object]:
        if self.whole:
            return sorted(set.__iter__(self.target), key=id)
        state: list[object] = list(map(set.__contains__, repeat(self.target), self.keys))
        return [*state, set.__len__(self.target)] if self.sized else state

    def final_state(self) -> Replay:
        return ((_put_members, self.target, set(self.target)),)
