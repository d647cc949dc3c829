"""The passes that merge writes: to lists and dicts, and to attributes, globals and cells.

A commit replays only writes, so only the replay of another write can see one. A later write is
folded into an earlier one if all that is replayed between them is confined to other places, or
to other keys of the same. No finalizer or weak reference's callback can run in between, as a
capture keeps every value that was stored or overwritten.
"""

from collections import deque
from collections.abc import Hashable, Sequence

from sideeffect.graph.graph import Graph, with_inputs
from sideeffect.graph.nodes import MISSING, Node, Op, Trait, Write, const
from sideeffect.graph.preview import preview
from sideeffect.libraries import CATALOG
from sideeffect.passes.facts import Call, is_confined, key_of, method_call
from sideeffect.rules import Registry

_LOCAL, _INSERTS, _DONE, _PLAIN = map(int, (Trait.LOCAL, Trait.INSERTS, Trait.DONE, Trait.PLAIN))
_LISTING = int(Trait.QUIET | Trait.DONE)
_ITEMS = frozenset((Op.SET_ITEM, Op.DEL_ITEM, Op.MUTATE))
_CELLS = frozenset((Op.SET_CELL, Op.DEL_CELL))
_NAMES = _CELLS | {Op.SET_ATTR, Op.DEL_ATTR, Op.SET_GLOBAL, Op.DEL_GLOBAL}
_DELETES = frozenset((Op.DEL_ATTR, Op.DEL_GLOBAL, Op.DEL_CELL, Op.DEL_ITEM, Op.MUTATE))
_ADDS: dict[tuple[type, str], object] = {
    (list, "append"): list.extend,
    (list, "extend"): list.extend,
    (list, "__iadd__"): list.extend,
    (deque, "append"): deque.extend,
    (set, "add"): set.update,
}
"""Methods that add items, each with the one that adds many at once."""


def merge_changes(graph: Graph, registry: Registry | None = None) -> Graph:
    """Make one `extend` of a run of appends, less those popped, and one store for each key."""
    return _merged(graph, _ITEMS, registry)


def dead_stores(graph: Graph, registry: Registry | None = None) -> Graph:
    """Give the first store to a name the last value; leave nothing of a name that came and went."""
    return _merged(graph, _NAMES, registry)


def _merged(graph: Graph, ops: frozenset[Op], registry: Registry | None) -> Graph:
    """A pass that is called by hand has no `registry`, and goes by the installed descriptions."""
    if not graph.evaluated:
        return graph
    return graph.edit(_Merger(graph.writes, ops, registry or CATALOG.registry()).changes())


def net_runs(writes: Sequence[Write], registry: Registry) -> dict[Write, Write]:
    """What both passes leave of the writes of an evaluated graph, found without its other nodes.

    Each leads to the last store of the run that it begins, or else to itself. The record gives
    the stores their values: see `Record.merge_stores`.
    """
    merger = _Merger(writes, _ITEMS | _NAMES, registry)
    runs = {}
    for write in writes:
        if write in merger.removed or write.traits & _LOCAL:
            continue
        run = merger.grown.get(write)
        if not isinstance(run, _Additions):
            runs[write] = write if run is None else run.last
        elif (extension := run.merged()) is not None:
            runs[extension] = extension
    return runs


class _Additions:
    """Items that have been added to one container, which `first` is to add all at once."""

    __slots__ = ("first", "floor", "items", "method")

    def __init__(self, first: Write, method: object) -> None:
        self.first = first
        self.method = method
        self.items: list[object] = []
        self.floor = 0
        """A store by index may have reached this many of the items, so a `pop` cancels no more."""

    def merged(self) -> Write | None:
        first = self.first
        if not self.items:
            return None
        write = with_inputs(
            first, (const(self.method), first.owner, const(tuple(self.items))), None
        )
        write.texts = None
        return write


class _Stores:
    """The stores to one name, key or index since it was last deleted."""

    __slots__ = ("first", "last", "manner")

    def __init__(self, first: Write, manner: object) -> None:
        self.first = self.last = first
        self.manner = manner

    def merged(self) -> Write:
        """The first store fixes the order in a dict, and which of equal keys goes in."""
        first, last = self.first, self.last
        value = last.inputs[-1]
        write = with_inputs(
            first, (*first.inputs[:-1], value), first.via and (*first.via[:-1], value)
        )
        if first.texts or last.texts:
            before = first.texts or (preview(first.old), *map(_text, first.inputs[1:]))
            write.texts = (*before[:-1], last.texts[-1] if last.texts else _text(value))
        return write


def _text(node: Node) -> str:
    return preview(node.value)


class _Merger:
    """One sweep over some writes, which merges those whose operation is among `ops`.

    `additions` and `stores` hold, for each place, the runs that a later write may still join.
    """

    def __init__(self, writes: Sequence[Write], ops: frozenset[Op], registry: Registry) -> None:
        self.ops = ops
        self.removed: set[Write] = set()
        self.additions: dict[int, _Additions] = {}
        self.stores: dict[int, dict[Hashable, _Stores]] = {}
        self.grown: dict[Write, _Additions | _Stores] = {}
        """The runs of more than one write, by their first."""
        writes = [write for write in writes if not write.traits & _LOCAL]
        written = {write.place for write in writes}
        for write in writes:
            call = method_call(write) if write.op in _ITEMS else None
            if is_confined(write, call, written, registry):
                self.take(write, call)
            elif write.traits & _DONE:  # not replayed, so it sees nothing
                self.end(write.place)
            else:
                self.additions, self.stores = {}, {}

    def changes(self) -> dict[Node, Node | None]:
        """From a write to the one that stands for its run, or to None if it goes."""
        changes: dict[Node, Node | None] = dict.fromkeys(self.removed)
        changes.update((first, run.merged()) for first, run in self.grown.items())
        return changes

    def end(self, place: int) -> None:
        self.additions.pop(place, None)
        self.stores.pop(place, None)

    def join(self, run: _Additions | _Stores, write: Write) -> None:
        self.grown[run.first] = run
        self.removed.add(write)

    def take(self, write: Write, call: Call | None) -> None:
        if call is None:
            if write.op in _NAMES:
                self.keyed(write, None if write.op in _CELLS else write.detail, _setter(write))
            else:
                self.end(write.place)
        elif write.traits & _DONE and not (write.traits & _PLAIN or call.method == "append"):
            self.end(write.place)  # it may have failed, and its arguments may have changed since
        elif write.traits & _PLAIN or (call.method == "pop" and issubclass(call.home, dict)):
            self.keyed(write, key_of(call.args[0].value), call.home)
        elif call.method == "setdefault":
            pass  # it is a write only if its key was absent, and such a key has no run
        elif write.op not in self.ops:
            self.end(write.place)
        elif (method := _ADDS.get((call.home, call.method))) is not None:
            self.add(write, call, method)
        elif call.home is list and call.method == "pop" and self.unadd(write, call):
            pass
        elif call.home is list and call.method == "__setitem__" and _is_index(call.args[0].value):
            if (run := self.additions.get(write.place)) is not None:
                run.floor = len(run.items)
            self.keyed(write, call.args[0].value, list)
        else:
            self.end(write.place)

    def keyed(self, write: Write, key: Hashable, setter: object) -> None:
        """A store to one key, or its deletion."""
        if key is MISSING:  # it may equal any other
            self.end(write.place)
            return
        runs = self.stores.setdefault(write.place, {})
        run = runs.pop(key, None)
        if write.op not in self.ops:
            return
        manner = (id(setter), write.traits & _LISTING, write.op in _ITEMS)
        if run is not None and run.manner != manner:
            run = None
        if write.op not in _DELETES:
            runs[key] = run or _Stores(write, manner)
            if run is not None:
                run.last = write
                self.join(run, write)
        elif run is not None:
            self.grown.pop(run.first, None)
            self.removed.add(run.first)
            if run.first.traits & _INSERTS:
                self.removed.add(write)

    def add(self, write: Write, call: Call, method: object) -> None:
        run = self.additions.get(write.place)
        if run is None or (run.first.traits ^ write.traits) & _LISTING:
            run = self.additions[write.place] = _Additions(write, method)
        else:
            self.join(run, write)
        value = call.args[0].value
        run.items += value if call.method in ("extend", "__iadd__") else (value,)

    def unadd(self, write: Write, call: Call) -> bool:
        """Let a `pop` take back the last addition, if that is what it removes."""
        run = self.additions.get(write.place)
        if (
            run is None
            or len(run.items) == run.floor
            or (run.first.traits ^ write.traits) & _LISTING
        ):
            return False
        if call.args and not (type(call.args[0].value) is int and call.args[0].value == -1):
            return False
        run.items.pop()
        self.join(run, write)
        return True


def _is_index(value: object) -> bool:
    """A negative one names the same item as some other."""
    return type(value) is int and value >= 0


def _setter(write: Write) -> object:
    """The descriptor of a slot that assignment would not reach: two slots may share a name."""
    return None if write.via is None else getattr(write.via[0].value, "__self__", None)
