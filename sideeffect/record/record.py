"""The ordered record of one call: its nodes and writes, with the caches that go with them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from gc import get_referents
from sys import getrefcount
from types import CellType
from typing import Any

from sideeffect.graph.graph import with_inputs
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, Trait, Write
from sideeffect.graph.preview import mro_of
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.journal import Journal
from sideeffect.record.logs import Cache, ClassLog, DictLog, MemberLog
from sideeffect.record.sharing import Shared
from sideeffect.record.twins import TwinLog
from sideeffect.rules import Registry
from sideeffect.rules.holds import is_alone
from sideeffect.rules.log import Log, StateLog

_LOGS: dict[int, type[Log]] = {id(dict): DictLog, id(list): ListLog, id(set): SetLog}
_STORES = frozenset((Op.SET_ATTR, Op.SET_GLOBAL, Op.SET_CELL, Op.SET_ITEM))
_ITEMS = frozenset((Op.SET_ITEM, Op.DEL_ITEM))
_LOCAL, _PLAIN = int(Trait.LOCAL), int(Trait.PLAIN)
_CHANGED = Op.CHANGED
CELL_CONTENTS = CellType.__dict__["cell_contents"]


Slot = tuple[Cache, object]
"""One attribute, global, cell or item: the cache of its place, and its key there."""


class Record:
    """What a trace has computed and written, under `capture` and under `jit`.

    Under `capture` writes go through to the real objects, and `journal` takes them back. Under
    `jit` they go to a shadow heap, whose places get their caches from `new_cache`.

    Invariants:
    - `writes` is the subsequence of `nodes` that changes something, until the record `is_thin`.
    - A cache holds a node only if it is or was in `nodes`, or is a constant. Logs are keyed by
      the object, not by the node, and attributes are keyed by the instance's dict.
    - `new` holds only objects that did not exist before the call. One that is missing from it
      is undone and replayed like any other, which costs time and is still right.
    """

    __slots__ = (
        "aside",
        "by_state",
        "caches",
        "changed",
        "is_thin",
        "journal",
        "logs",
        "members",
        "new",
        "nodes",
        "registry",
        "replaced",
        "shared",
        "slots",
        "unsure",
        "writes",
    )

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.nodes: list[Node] = []
        self.writes: list[Write] = []
        self.is_thin = False
        """Whether the call has gone on so long that writes to new objects are left out."""
        self.journal = Journal()
        self.aside: list[tuple[int, list[object]]] = []
        """For each mark that was made `apart`: its position, and the tables from before it."""
        self.logs: dict[int, Any] = {}
        self.members: dict[int, MemberLog] = {}
        self.new: dict[int, object] = {}
        self.shared = Shared()
        self.changed: dict[int, Node] = {}
        """For each mutated container, its last write, or the node for its contents since."""
        self.replaced: dict[Node, Node] = {}
        """From a node that the trace used in place of a container, back to the container's own."""
        self.caches: list[Cache] = []
        """Those that belong to no log."""
        self.slots: dict[Write, Slot] = {}
        """The slot of each store that does not itself name a key of a logged dict."""
        self.by_state: dict[int, Log] = {}
        """Objects whose writes cannot be replayed one by one: a commit puts their last state."""
        self.unsure: dict[int, int] = {}
        """By object: how many native calls have changed it in ways that `writes` do not tell."""

    def keep(self, log: Log) -> None:
        if log.old:
            self.journal.logs.append(log)

    def dict_log(self, space: dict[Any, Any], node: Node) -> DictLog:
        log = self.logs.get(id(space))
        if not isinstance(log, DictLog):
            log = self.logs[id(space)] = DictLog(space, node, id(space) not in self.new)
            if log.old:
                self.journal.logs.append(log)
        return log

    def find_dict_log(self, owner: object) -> DictLog | None:
        """The log of a dict or a class, if the call has touched it."""
        log = self.logs.get(id(owner))
        return log if isinstance(log, DictLog) else None

    def list_log(self, items: list[object], node: Node) -> ListLog:
        log = self.logs.get(id(items))
        if not isinstance(log, ListLog):
            log = self.logs[id(items)] = ListLog(items, node, id(items) not in self.new)
            if log.old:
                self.journal.logs.append(log)
        return log

    def class_log(self, cls: type, node: Node) -> ClassLog:
        log = self.logs.get(id(cls))
        if not isinstance(log, ClassLog):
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
        kind = _LOGS.get(id(type(target)))
        if kind is not None or (state := self.registry.state_of(type(target))) is None:
            kind = kind or next(filter(None, map(_LOGS.get, map(id, mro_of(type(target))))), None)
            if kind is None:
                return None
            log = kind(target, node, old)
        else:
            if state.root is not None and (root := state.root(target)) is not target:
                return self.log_of(root, node)
            if state.twin and old and self.journal.holds and not is_alone():
                log = TwinLog(target, node, state, self.journal.holds)
            else:
                log = StateLog(target, node, old, state)
        self.logs[id(target)] = log
        self.keep(log)
        return log

    def adopt(self, box: list[object]) -> None:
        """Find the new objects in a result, which only the one-item `box` may refer to here.

        An object that nothing else refers to is new: had the call taken it out of an old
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

    # The order of writes

    def add(self, write: Write) -> None:
        self.nodes.append(write)
        if self.is_thin and write.traits & _LOCAL:
            self.changed[write.place] = NONE
        else:
            self.writes.append(write)
            self.changed[write.place] = write

    def put_first(self, write: Write) -> None:
        """Move a write ahead of all others. Its operands must be constants."""
        for order in (self.nodes, self.writes):
            order.remove(write)
            order.insert(0, write)

    def retract(self) -> Write:
        """Take the last write out again. It must be output, which has changed nothing yet."""
        write = self.writes.pop()
        index = next(i for i in range(len(self.nodes) - 1, -1, -1) if self.nodes[i] is write)
        del self.nodes[index]
        return write

    # Replaced nodes

    def current(self, node: Node, location: Location) -> Node:
        """The node for a container's present contents."""
        last = self.changed.get(id(node.value))
        if last is None or self.is_thin:
            return node
        if last.op is not _CHANGED:
            last = Node(_CHANGED, node.value, (node, last), None, location)
            self.nodes.append(last)
            self.changed[id(node.value)] = last
            self.replaced[last] = node
        return last

    def replace(self, container: Node, copy: Node) -> None:
        """Note that the trace will work on `copy` in place of `container`."""
        self.replaced[copy] = container

    def source(self, node: Node) -> Node:
        """What the restore code mutates where the trace used a copy or a later version."""
        return self.replaced.get(node, node)

    # The caches

    def new_cache(self) -> Cache:
        cache: Cache = {}
        self.caches.append(cache)
        return cache

    def slot_of(self, write: Write) -> Slot | None:
        """None for a write that may change any part of its place."""
        slot = self.slots.get(write)
        if slot is None and write.traits & _PLAIN:
            log = self.logs.get(write.place)
            if isinstance(log, DictLog):
                return log.nodes, write.inputs[1].value if write.op in _ITEMS else write.detail
        return slot

    def merge_stores(self, runs: Mapping[Write, Write]) -> list[Write]:
        """The writes of the restore code, with one store for each run of stores to a slot.

        `runs` leads, in order, from the first write of each run to the last, which may be the same.
        The store keeps the position of the first, as that fixes the order of a dict. The last store
        to a slot gets its value from the cache. An earlier one, which output or another write may
        look at, gets the value with which its run ended.
        """
        merged = []
        later: defaultdict[int, set[object]] = defaultdict(set)
        overwritten: set[int] = set()  # places whose caches may tell of a later write to the whole
        for first, last in reversed(list(runs.items())):
            slot = self.slot_of(first)
            if slot is None:
                overwritten.add(first.place)
            if slot is None or first.place in overwritten or slot[1] in later[first.place]:
                merged.append(first if first is last else _storing(first, last.inputs[-1]))
                continue
            cache, key = slot
            later[first.place].add(key)
            if first.op in _STORES and (node := cache.get(key)) is not None:
                merged.append(_storing(first, node))
            else:  # a delete, or a later write that failed has emptied the cache
                merged += (first,) if first is last else (last, first)
        return merged[::-1]

    # Keep-alive

    def keep_alive(
        self,
        needed: Iterable[Node] = (),
        restore: Iterable[Write] | None = None,
        companions: Mapping[Node, Node] | None = None,
    ) -> set[Node]:
        """The nodes that code must compute before its first store, to have all that it needs.

        That is `needed` and the operands of `restore`, by default of all writes to old objects.
        A new object needs all its writes, and its entry in `companions`. One that nothing needs is
        never made.
        """
        follow: defaultdict[Node, list[Node]] = defaultdict(list)
        for write in self.writes:
            if write.traits & _LOCAL:
                follow[write.owner].append(write)
        for node, companion in (companions or {}).items():
            follow[node].append(companion)
        if restore is None:
            restore = self.writes_to_old()
        pending = [*needed, *(node for write in restore for node in write.operands())]
        alive: set[Node] = set()
        while pending:
            node = pending.pop()
            if node not in alive:
                alive.add(node)
                pending += node.inputs
                if node in follow:
                    pending += follow[node]
        return alive

    def writes_to_old(self) -> list[Write]:
        """Output is among them."""
        return [write for write in self.writes if not write.traits & _LOCAL]

    # Taking back

    def mark(self, apart: bool = False) -> int:
        """The present position, for `reset`.

        With `apart`, what follows has writes, logs and caches of its own, and finds nothing new.
        """
        if apart:
            self.aside.append((len(self.nodes), [getattr(self, name) for name in _TABLES]))
            blank = Record(self.registry)
            for name in _TABLES:
                setattr(self, name, getattr(blank, name))
        return len(self.nodes)

    def reset(self, mark: int) -> None:
        """Forget all that was recorded after `mark`.

        The objects are the business of the journal or the shadow heap. Read sets stay, as what
        follows may depend on what was read.
        """
        if not self.aside or self.aside[-1][0] != mark:
            return self.drop(self.nodes[mark:])
        del self.nodes[mark:]
        for name, table in zip(_TABLES, self.aside.pop()[1], strict=True):
            setattr(self, name, table)
        return None

    def drop(self, nodes: Iterable[Node]) -> None:
        """Forget some nodes, which none of the others may use."""
        gone = set(nodes)
        self.nodes[:] = [node for node in self.nodes if node not in gone]
        self.writes[:] = [write for write in self.writes if write not in gone]
        self.slots = {write: slot for write, slot in self.slots.items() if write not in gone}
        self.replaced = {node: own for node, own in self.replaced.items() if node not in gone}
        self.changed = {write.place: write for write in self.writes}
        for node in self.replaced:
            if node.op is _CHANGED and self.changed.get(id(node.value)) is node.inputs[1]:
                self.changed[id(node.value)] = node
        self._refill_caches()

    def _refill_caches(self) -> None:
        """Loads are forgotten, as the next one adds a node again; stores are entered in order."""
        logs = (*self.logs.values(), *self.members.values())
        caches = [log.nodes for log in logs if isinstance(log, DictLog | MemberLog)]
        for cache in (*caches, *self.caches):
            cache.clear()
        for write in self.writes:
            if (slot := self.slot_of(write)) is not None:
                cache, key = slot
                cache[key] = write.inputs[-1] if write.op in _STORES else None


_TABLES = sorted({*Record.__slots__} - {"aside", "journal", "nodes", "registry"})


def _storing(write: Write, value: Node) -> Write:
    if write.inputs[-1] is value:
        return write
    return with_inputs(write, (*write.inputs[:-1], value), write.via and (*write.via[:-1], value))
