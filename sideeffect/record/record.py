"""The ordered record of one call: its nodes and writes, with the caches that go with them."""

from collections.abc import Collection
from gc import get_referents
from sys import getrefcount
from types import CellType
from typing import Any

from sideeffect.graph.graph import needed_by
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import ATOMS, Node, Op, Trait, Write
from sideeffect.graph.preview import full_name, mro_of
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.journal import Journal
from sideeffect.record.logs import ClassLog, DictLog, MemberLog
from sideeffect.record.states import STATES
from sideeffect.rules.log import Log, StateLog

_LOGS: dict[int, type[Log]] = {id(dict): DictLog, id(list): ListLog, id(set): SetLog}
_STORES = (Op.SET_ATTR, Op.SET_GLOBAL, Op.SET_CELL, Op.SET_ITEM)
_CHANGED = Op.CHANGED
CELL_CONTENTS = CellType.__dict__["cell_contents"]


class Record:
    """Writes go through to the real objects; `journal` takes them back.

    Invariants:
    - `writes` is the subsequence of `nodes` that changes something.
    - A log's cache holds a node only if it is in `nodes` or is a constant. Logs are keyed by
      the object, not by the node, and attributes are keyed by the instance's dict.
    - `new` holds only objects that did not exist before the call. One that is missing from it
      is undone and replayed like any other, which costs time and is still right.
    """

    __slots__ = (
        "by_state",
        "changed",
        "journal",
        "logs",
        "members",
        "new",
        "nodes",
        "replaced",
        "writes",
    )

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.writes: list[Write] = []
        self.journal = Journal()
        self.logs: dict[int, Any] = {}
        self.members: dict[int, MemberLog] = {}
        self.new: dict[int, object] = {}
        self.changed: dict[int, Node] = {}
        """For each mutated container, its last write, or the node for its contents since."""
        self.replaced: dict[Node, Node] = {}
        """From the node for a container's new contents back to the container's own."""
        self.by_state: dict[int, Log] = {}
        """Objects whose writes cannot be replayed one by one: a commit puts their last state."""

    def keep(self, log: Log) -> None:
        if log.old:
            self.journal.logs.append(log)

    def dict_log(self, space: dict[Any, Any], node: Node) -> DictLog:
        log: DictLog | None = self.logs.get(id(space))
        if log is None:
            log = self.logs[id(space)] = DictLog(space, node, id(space) not in self.new)
            if log.old:
                self.journal.logs.append(log)
        return log

    def list_log(self, items: list[Any], node: Node) -> ListLog:
        log: ListLog | None = self.logs.get(id(items))
        if log is None:
            log = self.logs[id(items)] = ListLog(items, node, id(items) not in self.new)
            if log.old:
                self.journal.logs.append(log)
        return log

    def class_log(self, cls: type, node: Node) -> ClassLog:
        log: ClassLog | None = self.logs.get(id(cls))
        if log is None:
            log = self.logs[id(cls)] = ClassLog(cls, node, id(cls) not in self.new)
            self.keep(log)
        return log

    def member_log(self, node: Node) -> MemberLog:
        target = node.value
        log = self.members.get(id(target))
        if log is None:
            log = self.members[id(target)] = MemberLog(target, node, id(target) not in self.new)
            self.keep(log)
        return log

    def log_of(self, target: object, node: Node) -> Log | None:
        """The log of a container's contents, or None if its type has none."""
        log: Log | None = self.logs.get(id(target))
        if log is not None:
            return log
        old = id(target) not in self.new
        for base in mro_of(type(target)):
            if kind := _LOGS.get(id(base)):
                log = kind(target, node, old)
                break
            if state := STATES.get(full_name(base)):
                if state.root is not None and (root := state.root(target)) is not target:
                    return self.log_of(root, node)
                log = StateLog(target, node, old, state)
                break
        else:
            return None
        self.logs[id(target)] = log
        self.keep(log)
        return log

    def adopt(self, box: list[Any]) -> None:
        """Find the new objects in a result, which only the one-item `box` may refer to here.

        An object that nothing else refers to is new: had the call taken it out of an older
        one, the journal would be holding it. The same goes for what only a new object holds.
        """
        if getrefcount(box[0]) > 2:
            return
        pending = [box[0]]
        while pending:
            parent = pending.pop()
            self.new[id(parent)] = parent
            children = get_referents(parent)
            if not ATOMS.issuperset(map(type, children)):
                pending += [
                    children[index]
                    for index in range(len(children))
                    if getrefcount(children[index]) == 3 and type(children[index]) not in ATOMS
                ]

    def add(self, write: Write) -> None:
        self.nodes.append(write)
        self.writes.append(write)
        self.changed[write.place] = write

    def retract(self) -> Write:
        """Take the last write out again. It must be output, which has changed nothing yet."""
        write = self.writes.pop()
        index = next(i for i in range(len(self.nodes) - 1, -1, -1) if self.nodes[i] is write)
        del self.nodes[index]
        return write

    def current(self, node: Node, location: Location) -> Node:
        """The node for a container's present contents."""
        last = self.changed.get(id(node.value))
        if last is None:
            return node
        if last.op is not _CHANGED:
            last = Node(_CHANGED, node.value, (node, last), None, location)
            self.nodes.append(last)
            self.changed[id(node.value)] = last
            self.replaced[last] = node
        return last

    def source(self, node: Node) -> Node:
        """The container that a node of new contents stands for, which a commit mutates."""
        return self.replaced.get(node, node)

    def keep_alive(self) -> set[Node]:
        """The nodes that the effects need."""
        return needed_by(write for write in self.writes if not write.traits & Trait.LOCAL)

    def mark(self) -> int:
        return len(self.nodes)

    def reset(self, mark: int) -> None:
        """Forget all that was recorded after `mark`. The objects are the journal's business."""
        self.drop(set(self.nodes[mark:]))

    def drop(self, doomed: Collection[Node]) -> None:
        """Forget some nodes and all that is computed from them, and rebuild the caches."""
        gone = set(doomed)
        for node in self.nodes:
            if not gone.isdisjoint(node.inputs):
                gone.add(node)
        self.nodes[:] = [node for node in self.nodes if node not in gone]
        self.writes[:] = [write for write in self.writes if write not in gone]
        self.replaced = {new: old for new, old in self.replaced.items() if new not in gone}
        self.changed = {write.place: write for write in self.writes}
        for version in self.replaced:
            if self.changed.get(id(version.value)) is version.inputs[1]:
                self.changed[id(version.value)] = version
        self._rebuild_caches()

    def _rebuild_caches(self) -> None:
        """Loads are forgotten, as the next one adds a node again; stores are entered in order."""
        for log in (*self.logs.values(), *self.members.values()):
            if isinstance(log, DictLog | MemberLog):
                log.nodes.update(dict.fromkeys(log.nodes))
        for write in self.writes:
            log, key = self._slot(write)
            if log is not None:
                log.nodes[key] = write.inputs[-1] if write.op in _STORES else None

    def _slot(self, write: Write) -> tuple[DictLog | MemberLog | None, object]:
        if write.op in (Op.MUTATE, Op.OUTPUT) or not write.traits & Trait.PLAIN:
            return None, None
        if write.place < 0:
            members = self.members[-write.place]
            name = "cell_contents" if write.op in (Op.SET_CELL, Op.DEL_CELL) else write.detail
            return members, next(key for key in members.nodes if key.__name__ == name)
        log = self.logs.get(write.place)
        key = write.inputs[1].value if write.op in (Op.SET_ITEM, Op.DEL_ITEM) else write.detail
        return (log, key) if isinstance(log, DictLog) else (None, None)
