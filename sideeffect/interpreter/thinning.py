"""Lets go of the values of a long call that no effect needs.

The start of a call is recorded in full. After that the record is *thin*: it lists the writes to old
objects, and the first way to each old object, which names it. Nodes may still be in registers and
caches when they are dropped, so each is cut off from the values that it was computed from.
"""

from _weakref import getweakrefcount
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from gc import get_referents
from sys import getrefcount
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import TYPE_CHECKING

from sideeffect.graph.location import NOWHERE
from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, Op, Write, const
from sideeffect.interpreter.boundary.reads import GENERATORS
from sideeffect.interpreter.language.reachability import Heap
from sideeffect.interpreter.memory import LOCAL
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.logs import DictLog, MemberLog
from sideeffect.rules.log import StateLog

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

FULL_NODES = 100_000
"""A record becomes thin at so many nodes, or when it holds this share of the memory limit."""
FULL_SHARE = 8
BATCH = 5_000
"""So many nodes or new objects are worth a sweep."""
_BYTES_PER_LOOK = 512
"""Looking at one new object again is worth it for so many bytes of large values."""
_MOST_SOURCES = 4
_CONST, _METHOD, _MAKE = Op.CONST, Op.METHOD, Op.MAKE
_LOADS = (Op.ATTR, Op.GLOBAL, Op.CELL, Op.ITEM)
_CARRIERS = (tuple, frozenset, slice, MethodType, BuiltinMethodType)
"""These may be new without being known to be."""
_LOOKED_INTO = (super, FunctionType, *GENERATORS)
"""The tracer finds the parts of these among the inputs of their nodes."""
_TABLE = {0: 0}
_VIEWS = (_TABLE.keys(), _TABLE.values(), _TABLE.items())
_CONTAINERS: tuple[Iterable[object], ...] = ([], (), set(), "", b"", range(0), deque(), {}, *_VIEWS)
_DIE_QUIETLY = {
    *map(type, _CONTAINERS),
    *map(type, map(iter, _CONTAINERS)),
    *(object, int, float, frozenset, defaultdict, OrderedDict, CellType, FunctionType, super),
    *(enumerate, zip, reversed, slice),
}
_PLAIN_LOGS = (DictLog, ListLog, SetLog, StateLog, MemberLog)


def computed_from() -> None:
    """Stands in the graph for the steps that were let go."""


SUMMARY = const(computed_from)


def is_due(m: "Machine") -> bool:
    """Finalizers that are watched for, and rehearsals, go by positions in the whole record."""
    if m.observed or m.record.aside or m.wants_all or not m.fast_paths:
        return False
    memory = m.settings.limits.memory
    if (thinning := m.thinning) is None:
        return len(m.nodes) > FULL_NODES or m.room < memory - memory // FULL_SHARE
    return len(m.nodes) > thinning.swept + BATCH or thinning.is_worth_freeing(m)


class Thinning:
    """`listed` has the nodes that stay, apart from the writes to old objects, which all do."""

    def __init__(self, m: "Machine") -> None:
        m.record.is_thin = True
        self.listed = set(m.nodes)
        self.firsts: dict[tuple[int, Op], Node] = {}
        """By the `id` of an old object, its first node of each kind."""
        self.swept, self.writes = len(m.nodes), len(m.record.writes)
        self.alive, self.room = len(m.record.new), m.room
        self.new = m.record.new
        self.kept: list[Node] = []

    def sweep(self, m: "Machine") -> None:
        self._sweep_nodes(m)
        m.instances.clear()
        if self.is_worth_freeing(m):
            _Reaper(m).free()
            self.alive, self.room = len(m.record.new), m.room

    def close(self, m: "Machine", outcome: Node) -> Node:
        """Make the graph whole at the end of the call. Gives the outcome's node in it."""
        self._sweep_nodes(m)
        self.kept = m.nodes
        return self._listed(outcome)

    def is_worth_freeing(self, m: "Machine") -> bool:
        count = len(m.record.new)
        enough = min(m.room // FULL_SHARE, (count + BATCH) * _BYTES_PER_LOOK)
        return count > 2 * self.alive + BATCH or self.room - m.room > enough

    def _sweep_nodes(self, m: "Machine") -> None:
        writes, listed = m.record.writes, self.listed
        # The last of the nodes and of the writes may have been retracted since.
        start = max(0, self.swept - 1)
        recorded = {write for write in writes[max(0, self.writes - 1) :] if write.traits & LOCAL}
        kept = self.kept = []
        for node in m.nodes[start:]:
            if node in listed:
                kept.append(node)
            elif isinstance(node, Write) and (not node.traits & LOCAL or node in recorded):
                self._keep_write(node)
            elif type(node.value) in ATOMS:
                _become(node, _CONST, (), None)
                node.location = NOWHERE
            elif node.op is not _METHOD:
                self._drop(node)
        m.nodes[start:] = kept
        self.swept, self.writes = len(m.nodes), len(writes)

    def _is_old(self, node: Node) -> bool:
        if type(node.value) in _CARRIERS:
            if node.op not in _LOADS:
                return False
            is_known = node in self.listed or (id(node.value), node.op) in self.firsts
            return is_known or self._is_old(node.inputs[0])
        return id(node.value) not in self.new and type(node.value) not in ATOMS

    def _drop(self, node: Node) -> None:
        if self._is_old(node):
            first = self._listed(node)
            _become(node, first.op, first.inputs, first.detail)
        elif type(node.value) not in _LOOKED_INTO:
            _become(node, _MAKE, self._summary(node), ())

    def _summary(self, node: Node) -> tuple[Node, ...]:
        """The old objects that a new one came from, where those in it may be found."""
        sources = {id(computed_from): SUMMARY}
        for source in node.inputs:
            is_summary = source.op is _MAKE and source.inputs[0] is SUMMARY
            for each in source.inputs if is_summary else (source,):
                if each.op is not _CONST and len(sources) <= _MOST_SOURCES and self._is_old(each):
                    sources[id(each.value)] = each
        return tuple(sources.values())

    def _listed(self, node: Node) -> Node:
        """A node for the same value that the graph may use from here on."""
        if node.op is _CONST or node in self.listed:
            return node
        if isinstance(node, Write) and not node.traits & LOCAL:
            return node
        is_made = node.op is _MAKE and node.inputs[0] is SUMMARY
        if not (len(node.inputs) > 1 if is_made else self._is_old(node)):
            return const(node.value) if type(node.value) in ATOMS else self._unexplained(node)
        op = Op.CALL if node.op is Op.MUTATE else node.op
        first = self.firsts.get((id(node.value), op))
        if first is None:
            first = self._list(op, node, tuple(map(self._listed, node.inputs)), node.detail)
        return first

    def _unexplained(self, node: Node) -> Node:
        return self.firsts.get((id(node.value), _MAKE)) or self._list(_MAKE, node, (SUMMARY,), ())

    def _list(self, op: Op, like: Node, inputs: tuple[Node, ...], detail: object) -> Node:
        node = self.firsts[id(like.value), op] = Node(op, like.value, inputs, detail, like.location)
        self.listed.add(node)
        self.kept.append(node)
        return node

    def _keep_write(self, write: Write) -> None:
        """Operands that were one node stay so, and those that were two stay two."""
        owner = self._listed(write.owner)
        inputs = []
        for node in write.inputs:
            if node is write.owner:
                node = owner
            elif node.op is not _CONST and (node := self._listed(node)) is owner:
                node = const(node.value)
            inputs.append(node)
        write.owner, write.inputs = owner, tuple(inputs)
        if write.via is not None:
            write.via = tuple(map(self._listed, write.via))
        if write.traits & LOCAL:
            self.listed.add(write)
        self.kept.append(write)


def _become(node: Node, op: Op, inputs: tuple[Node, ...], detail: object) -> None:
    node.op, node.inputs, node.detail = op, inputs, detail
    if isinstance(node, Write):
        node.owner, node.old, node.via = NONE, MISSING, None


class _Reaper:
    """Frees the new objects that only the tracer's tables hold, if no code can tell of their death.

    The reference count decides. Whatever else holds an object, seen or not, keeps it.
    """

    def __init__(self, m: "Machine") -> None:
        self.m = m
        self.new, self.heap = m.record.new, m.state(Heap)
        self.holding = (self.new, m.record.logs, m.record.members, m.walked, m.weights)
        """Each entry in one of these has one reference to its object."""
        self.quiet: dict[int, bool] = {}

    def free(self) -> None:
        m, new, heap = self.m, self.new, self.heap
        self._empty_caches()
        self._free_generators()
        heap.catch_up(m)
        freed = new.keys() - heap.unfreed.keys()
        heap.unfreed.clear()
        pending = [*m.weights, *new]
        while pending:
            key = pending.pop()
            if key in new and self._is_dead(key):
                pending += self._forget(key)
            elif key in m.weights and key not in new and getrefcount(m.weights[key][0]) == _ALONE:
                m.room += m.weights.pop(key)[1]
        heap.unfreed.update((key, value) for key, value in new.items() if key not in freed)
        heap.new_seen = len(new)

    def _empty_caches(self) -> None:
        m, new = self.m, self.new
        for log in (*m.record.logs.values(), *m.record.members.values()):
            if not log.old and type(log) in _PLAIN_LOGS:
                log.node = NONE
                if isinstance(log, DictLog | MemberLog):
                    log.nodes.clear()
        for key in m.functions.keys() & new.keys():
            del m.functions[key]
            m.entered.pop(key, None)
        for key in m.known.keys() & new.keys() - m.generators.keys():
            del m.known[key]
        m.unread[:] = {id(node.value): node for node in m.unread}.values()

    def _free_generators(self) -> None:
        """A finished generator is a real one that has finished too, and needs no state of ours."""
        m = self.m
        for key, state in list(m.generators.items()):
            if state.frame is None and state.parked is None and not state.old and key in m.known:
                is_dropped = getrefcount(m.known[key]) == _ALONE and key in self.new
                if is_dropped and not self._is_noticed(key) and self._count(key) == _OF_GENERATOR:
                    del m.generators[key], m.known[key]
                    self.heap.catch_up(m)
                    self.heap.unfreed.pop(key, None)
                    self._forget(key)
                    self.heap.new_seen = len(self.new)

    def _count(self, key: int) -> int:
        """The references to a new object from outside the tables that only hold it."""
        count = getrefcount(self.new[key]) - 1
        for table in self.holding:
            count -= key in table
        return count - (key in self.heap.unfreed)

    def _is_noticed(self, key: int) -> bool:
        mortals = self.m.mortals
        return getweakrefcount(self.new[key]) > 0 or (mortals is not None and key in mortals.by_id)

    def _is_dead(self, key: int) -> bool:
        if self._count(key):
            return False
        cls = type(self.new[key])
        if id(cls) not in self.quiet:
            self.quiet[id(cls)] = all(
                "__del__" not in space
                and (not fixed or base in _DIE_QUIETLY or self.m.registry.c_type(base).sized)
                for base, space, fixed in self.m.shape(cls).bases
            )
        logs = (self.m.record.logs.get(key), self.m.record.members.get(key))
        is_plain = all(log is None or (type(log) in _PLAIN_LOGS and not log.old) for log in logs)
        return self.quiet[id(cls)] and is_plain and not self._is_noticed(key)

    def _forget(self, key: int) -> list[int]:
        """Gives the ids of what the object held."""
        m = self.m
        held = list(map(id, get_referents(self.new[key])))
        if (cursor := m.cursors.pop(key, None)) is not None:
            held.append(id(cursor.source.value))
        if key in m.weights:
            m.room += m.weights[key][1]
        m.record.changed.pop(key, None)
        m.record.changed.pop(-key, None)
        m.classed.discard(key)
        for table in self.holding:
            table.pop(key, None)
        return held


_ALONE = 2
"""The references to what one entry of a table holds: that, and the argument of `getrefcount`."""
_OF_GENERATOR = 2
"""Its state and its node refer to a generator."""
