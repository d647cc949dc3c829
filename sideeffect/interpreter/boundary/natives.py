"""Calls of C code, as their rules allow: prepare each argument, call, and record."""

from collections import OrderedDict, deque
from collections.abc import Callable, Mapping, Sequence
from gc import get_referents
from itertools import repeat
from types import FunctionType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, Write, const
from sideeffect.graph.preview import full_name, name_of_type, preview
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callbacks import (
    Feed,
    Trampoline,
    asks_again,
    expect,
    guarded,
    is_quiet,
)
from sideeffect.interpreter.boundary.costs import NATIVE_COST, charge_range, size_of, weigh_result
from sideeffect.interpreter.boundary.iterables import is_iterable
from sideeffect.interpreter.boundary.reads import VIEWS, admit, c_bases, read_all
from sideeffect.interpreter.memory import BUILTINS, INSERTS, LOCAL, PLAIN, QUIET, is_immutable
from sideeffect.record.containers import SetLog
from sideeffect.record.logs import DictLog
from sideeffect.record.twins import TwinLog
from sideeffect.rules import Action, Fact, Rule, Use
from sideeffect.rules.holds import listed
from sideeffect.rules.log import Log, StateLog

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_SMALL = 256
_KEYED = frozenset(
    ["__getitem__", "get", "__contains__", "__setitem__", "__delitem__", "pop", "setdefault"]
)
_KEYED_IN_SETS = frozenset(("__contains__", "add", "discard", "remove"))
_SETS_UP = ("__init__", "__setstate__")
"""Special methods that have `Fact.RESHAPES` whatever their class."""
_SAVED_WHOLE = (list, dict, set, deque, bytearray, OrderedDict)
"""The types whose logs save all that even a reshaping can change."""
_RESHAPES = Fact.RESHAPES
_ITEM_WRITES = {("__setitem__", 3): Op.SET_ITEM, ("__delitem__", 2): Op.DEL_ITEM}
_COPIES: dict[type, Callable[[Any], Any]] = {
    kind: kind for kind in (list, dict, set, deque, bytearray)
}
_REPEATS = ("__mul__", "__rmul__", "__imul__")


class NativeCall:
    """One call. `inputs` become what a replay passes: copies of whatever may change later."""

    __slots__ = (
        "by_state",
        "callee",
        "feeds",
        "hooks",
        "idle",
        "inputs",
        "keyed",
        "keywords",
        "log",
        "m",
        "method",
        "old",
        "rule",
        "targets",
    )

    def __init__(
        self,
        m: "Machine",
        callee: Any,
        rule: Rule,
        args: Sequence[Node],
        kwargs: Mapping[str, Node],
    ) -> None:
        self.m = m
        self.callee = callee
        self.rule = rule
        self.method: str = callee.__name__ if type(callee) in METHOD_TYPES else ""
        self.inputs = [*args, *kwargs.values()]
        self.keywords = tuple(kwargs)
        self.targets: list[tuple[Node, Log | None]] = []
        self.feeds: list[tuple[int, Feed]] = []
        self.by_state = not rule.replayed
        self.keyed = self.idle = False
        self.old: object = MISSING

    def run(self) -> Node:
        m, rule, inputs = self.m, self.rule, self.inputs
        count = len(inputs) - len(self.keywords)
        values = [node.value for node in inputs]
        m.fuel -= NATIVE_COST
        for index, key in enumerate((*range(count), *self.keywords)):
            if type(values[index]) not in ATOMS:
                values[index] = _PREPARE[rule.use(key)._name_](self, index, inputs[index])
            elif type(values[index]) is range and rule.use(key) in _ITERATED:
                charge_range(m, values[index])
        targets, hooks = self.targets, m.hooks_run
        last_writes = self._last_writes() if targets else None
        if self.method in _REPEATS and count == 2:
            m.foresee("*", values[0], values[1])
        size = size_of(m, targets[0][0].value) if targets else 0
        kwargs = dict(zip(self.keywords, values[count:], strict=True)) if self.keywords else {}
        if targets:
            self._count_unsure(1)
        shown = {node: preview(node.value) for node, _ in targets} if len(targets) > 1 else {}
        box, error = guarded(m, self.callee, values[:count], kwargs, rule.trusts)
        del values, kwargs
        if error is not None:
            m.check_native_error(error)
        elif type(box[0]) not in ATOMS:
            m.record.adopt(box)
        if box and (type(box[0]) in ATOMS or id(box[0]) in m.record.new):
            weigh_result(m, box[0])
        if targets and (growth := size_of(m, targets[0][0].value) - size) > _SMALL:
            m.weigh_value(targets[0][0].value, 2 * growth)  # the undo takes as much again
        result = None
        failed = error is not None
        if targets and not self.idle and not (failed and Fact.ATOMIC in rule.facts):
            self.by_state |= failed or hooks != m.hooks_run or self._last_writes() != last_writes
            result = self._record(box[0] if box else None, shown)
        if targets and (result is None or not self.by_state):
            self._count_unsure(-1)
        if error is not None:
            raise m.caught(error)
        return result or self._value(box[0])

    def _count_unsure(self, step: int) -> None:
        unsure = self.m.record.unsure
        for _, log in self.targets:
            if log is not None and log.old:
                key = id(log.target)
                unsure[key] = unsure.get(key, 0) + step
                if unsure[key] <= 0:
                    del unsure[key]

    def _last_writes(self) -> list[Node | None]:
        return [self.m.record.changed.get(id(node.value)) for node, _ in self.targets]

    def _value(self, value: object) -> Node:
        m, inputs = self.m, self.inputs
        if self.keyed and self.method in ("__getitem__", "get"):
            cache = m.record.logs[id(inputs[0].value)].nodes
            node: Node | None = cache.get(inputs[1].value)
            if node is not None and node.value is value:
                return node
        operands = tuple(map(m.record.current, inputs, repeat(m.at)))
        if self.method == "__getitem__" and len(operands) == 2:
            return m.node(Op.ITEM, value, operands)
        return m.node(Op.CALL, value, (const(self.callee), *operands), self.keywords)

    def _record(self, value: object, shown: Mapping[Node, str]) -> Node:
        """`shown` is how the targets looked before the call, if it has several."""
        m, inputs = self.m, self.inputs
        for index, feed in self.feeds:
            inputs[index] = m.build(list, feed.taken or ())
            self.by_state |= feed.reads and not all(is_immutable(n.value) for n in feed.taken or ())
        first = None
        for owner, log in self.targets:
            traits = 0 if log is not None and log.old else LOCAL
            if log is not None and log.old and (self.by_state or len(self.targets) > 1):
                m.record.by_state[id(log.target)] = log
                log.whole |= isinstance(log, DictLog | SetLog)  # the commit will refill it
            write = self._write(owner, id(owner.value if log is None else log.target), traits)
            write.value = value
            write.traits |= 0 if first is None else QUIET * (first.owner.value is owner.value)
            m.write(write)
            if shown and write.texts:
                others = map(shown.get, write.inputs[1:], write.texts[1:])
                write.texts = (write.texts[0], *others)
            first = first or write
            if m.record.journal.is_exposed and type(log) is StateLog:
                log.note_left()
        assert first is not None
        if first.op is Op.SET_ITEM and self.keyed:
            m.record.logs[first.place].nodes[inputs[1].value] = inputs[2]
        return first

    def _write(self, owner: Node, place: int, traits: int) -> Write:
        m, inputs = self.m, tuple(self.inputs)
        call = (const(self.callee), *inputs)
        op = _ITEM_WRITES.get((self.method, len(inputs)))
        if op is None:
            return Write(Op.MUTATE, call, self.keywords, m.at, m.site, owner, place, traits=traits)
        if self.keyed:
            traits |= PLAIN | (INSERTS if self.old is MISSING else 0)
        via = None if type(owner.value) is self.callee.__objclass__ else call
        return Write(op, inputs, None, m.at, m.site, owner, place, self.old, traits, via)

    # One method for each use of an argument. Each gives what to pass in its place.

    def keep(self, index: int, node: Node) -> Any:
        return node.value

    def show(self, index: int, node: Node, iterates: bool = False) -> Any:
        if not (self.keyed and index == 1):
            read_all(self.m, node, iterates)
            self._freeze(index, node, looked_into=True)
            if type(node.value) in _COPIES or type(node.value) is tuple:
                self.m.fuel -= len(node.value) >> 6
        return node.value

    def read(self, index: int, node: Node) -> Any:
        return self.show(index, node, iterates=True)

    def _freeze(self, index: int, node: Node, looked_into: bool) -> None:
        """Keep an argument as it is now for the replay of a write, or give up on replaying it."""
        if self.rule.action is not Action.MUTATES or self._only_local():
            return
        value = node.value
        cls = type(value)
        if cls is slice:
            self.by_state |= not is_immutable((value.start, value.stop, value.step))
            return
        if cls not in _COPIES and cls not in (tuple, frozenset):
            self.by_state = True
            return
        self.by_state |= looked_into and not all(map(is_immutable, value))
        if cls in _COPIES and not self.by_state:
            ordered = cls is set and not isinstance(self.inputs[0].value, set)
            copy = list if ordered else _COPIES[cls]
            current = self.m.record.current(node, self.m.at)
            self.inputs[index] = self.m.node(Op.MAKE, copy(value), (const(copy), current), ())
            weigh_result(self.m, self.inputs[index].value)

    def _only_local(self) -> bool:
        return bool(self.targets) and all(log is None or not log.old for _, log in self.targets)

    def peek(self, index: int, node: Node) -> Any:
        m, value = self.m, node.value
        shape = m.shape(type(value))
        if not (shape.fixed or shape.admitted or (index == 0 and self.method)):
            admit(m, shape)
        while not VIEWS.isdisjoint(c_bases(m.shape(type(value)))):
            value = get_referents(value)[0]
        log = m.record.log_of(value, node)
        if value is BUILTINS and m.builtins is not BUILTINS:
            if index or value is not node.value or log is None or not self._is_keyed(log):
                m.refuse(Code.INTROSPECTION, "the builtins are read whole after a change to them")
            log.read_key(self.inputs[1].value)  # type: ignore[attr-defined]
            return m.builtins
        if log is None:
            if not _HAVE_FIELDS.isdisjoint(c_bases(shape)):
                read_all(m, node)
        elif index or value is not node.value:
            log.whole = True
            self._freeze(index, node, looked_into=False)
        elif self._is_keyed(log):
            log.read_key(self.inputs[1].value)  # type: ignore[attr-defined]
        else:
            log.read(self.method, [item.value for item in self.inputs[1:]])
        m.before_reading(value)
        return log.in_use() if type(log) is TwinLog and not index and self.method else node.value

    def _is_keyed(self, log: Log) -> bool:
        """Whether the call touches one key of a dict or set, and finds it without running code."""
        is_dict = isinstance(log, DictLog)
        if len(self.inputs) < 2 or self.keywords or not (is_dict or isinstance(log, SetLog)):
            return False
        if self.method not in (_KEYED if is_dict else _KEYED_IN_SETS):
            return False
        self.keyed = has_plain_key(self.m, log, self.inputs[1].value)  # type: ignore[arg-type]
        if not self.keyed:
            self.by_state = True
        return self.keyed

    def write(self, index: int, node: Node) -> Any:
        m, value = self.m, node.value
        log = m.record.log_of(value, node)
        if log is None and (id(value) not in m.record.new or m.registry.is_view(value)):
            self._refuse_write(node)
        if value is BUILTINS:
            if index or log is None or not self._is_keyed(log):
                self._refuse_write(node)
            value = m.own_builtins()
            self.targets.append((node, log))
            self._save_key(log, value, self.inputs[1].value)
            return value
        reshapes = self.method in _SETS_UP or _RESHAPES in self.rule.facts
        if reshapes and id(value) not in m.record.new:
            if not self.method or self.callee.__objclass__ not in _SAVED_WHOLE:
                self._refuse_write(node)
            self.by_state = True  # it may empty the object before it reads an argument
        m.before_reading(value)
        if isinstance(log, StateLog) and log.state.shares is not None:
            self._write_shared(node, log.state.shares(value))
        self.targets.append((node, log))
        if log is None:
            return value
        args = [item.value for item in self.inputs[1:]]
        if index or log.target is not value:
            log.save("", ())
            self.by_state |= log.target is not value
        elif self._is_keyed(log):
            self._save_key(log, value, args[0])
        elif not self._save_update(log):
            self._note_old_item(value, args)
            if isinstance(log, DictLog | SetLog):
                log.plain = None
            log.save(self.method, args)
        if isinstance(log, StateLog):
            self.by_state |= not log.state.replayed
        elif isinstance(log, SetLog) and self.method == "pop":  # an undo may change its order
            self.by_state = True
        return log.in_use() if type(log) is TwinLog else value

    def _write_shared(self, node: Node, shared: object) -> None:
        """A new object may be a front for an old one. That comes first, to be the one listed."""
        if (log := self.m.record.log_of(shared, node)) is not None:
            log.save("", ())
            self.targets.append((node, log))

    def _refuse_write(self, node: Node) -> None:
        self.m.refuse(
            Code.OPAQUE_STORE,
            f"`{self.callee.__name__}` changes a {describe_type(node.value)} "
            "in a way that cannot be undone",
            "Make the object inside the traced function, or change it after that returns.",
        )

    def _note_old_item(self, target: Any, args: list[Any]) -> None:
        """A copy, if the item is a view that the write would show through."""
        if (self.method, len(args) + 1) not in _ITEM_WRITES or issubclass(type(target), dict):
            return
        home = self.callee.__objclass__
        getter = self.m.registry.c_type(home).old_item or getattr(home, "__getitem__", None)
        parts = args[0] if type(args[0]) is tuple else args[:1]
        if getter is None or not all(map(_is_plain_index, parts)):
            return
        try:
            self.old = getter(target, args[0])
        except (LookupError, TypeError, ValueError, NotImplementedError):
            return

    def _save_key(self, log: Any, target: Any, key: object) -> None:
        method = self.method
        if isinstance(log, SetLog):
            self.idle = set.__contains__(target, key) == (method == "add")
        else:
            self.old = dict.get(target, key, MISSING)
            present = self.old is not MISSING
            self.idle = method != "__setitem__" and present == (method == "setdefault")
        if self.idle:
            log.read_key(key)
        else:
            log.save_key(key, method in ("__delitem__", "pop"))

    def _save_update(self, log: Log) -> bool:
        """Save only the keys that an update by a plain dict or set will touch."""
        if self.method not in ("update", "__ior__") or not isinstance(log, DictLog | SetLog):
            return False
        sources = [node.value for node in self.inputs[1 : len(self.inputs) - len(self.keywords)]]
        kinds = (dict,) if isinstance(log, DictLog) else (set, frozenset, list, tuple)
        if not all(type(s) in kinds and ATOMS.issuperset(map(type, s)) for s in sources):
            return False
        keys = [key for source in (*sources, self.keywords) for key in source]
        if len(keys) > _SMALL or not all(has_plain_key(self.m, log, key) for key in keys):
            return False
        for key in keys:
            log.save_key(key, False)
        return True

    def reorder(self, index: int, node: Node) -> Any:
        value = self.write(index, node)
        log = self.targets[-1][1]
        if log is not None:
            log.save("", ())
        read_all(self.m, node)
        flat = self.method == "remove" and type(value) in _COPIES
        self.by_state |= not (flat and ATOMS.issuperset(map(type, value)))
        return value

    def _iterated(self, index: int, node: Node, reads: bool, nested: bool = False) -> Any:
        value = self.m.for_iteration(node, reads, nested)
        if type(value) is not Feed:
            self._freeze(index, node, reads)
        elif (
            self.rule.action is Action.PURE
            and not nested
            and len(self.inputs) == 1 + bool(self.method)
        ):
            value.may_run_ahead = asks_again(self.callee, self.rule)
        elif self.rule.action is Action.MUTATES and not self._only_local():
            value.taken = []
            self.feeds.append((index, value))
            self.by_state |= nested
        return value

    def copy(self, index: int, node: Node) -> Any:
        return self._iterated(index, node, reads=False)

    def consume(self, index: int, node: Node) -> Any:
        return self._iterated(index, node, reads=True)

    def pairs(self, index: int, node: Node) -> Any:
        m, value = self.m, node.value
        if type(value) is dict and ATOMS.issuperset(map(type, value)):
            m.record.dict_log(value, node).whole = True
            self._freeze(index, node, looked_into=False)
            return value
        self.by_state = True
        shape = m.shape(type(value))
        if m.lookup(shape, "keys") is None and shape.fixed:
            return Feed(m.iterate(node), True, nested=True) if is_iterable(m, value) else value
        for name in ("keys", "__getitem__", "__iter__"):
            found = m.lookup(shape, name)
            if found is not None and type(found.value) in METHOD_TYPES:
                m.resolve(found.value).require(m)
        read_all(m, node)
        return value

    def lazy(self, index: int, node: Node, reads: bool = False, nested: bool = False) -> Any:
        m, value = self.m, node.value
        if nested or (type(value) is list and len(value) > _SMALL):
            return Feed(m.iterate(node), reads, nested) if is_iterable(m, value) else value
        return m.for_iteration(node, reads)

    def lazy_read(self, index: int, node: Node) -> Any:
        return self.lazy(index, node, reads=True)

    def lazy_nested(self, index: int, node: Node) -> Any:
        return self.lazy(index, node, nested=True)

    def call(self, index: int, node: Node) -> Any:
        if not callable(node.value):
            return self.read(index, node)
        self.by_state = True
        self.m.known[id(node.value)] = node
        if type(node.value) is FunctionType and self.method in ("split", "subgroup"):
            expect(self.m, node.value)  # an exception group takes nothing else for a predicate
            return node.value
        return Trampoline(node.value)


_PREPARE = {use.name: getattr(NativeCall, use.name.lower()) for use in Use}
_ITERATED = (Use.COPY, Use.CONSUME)
_HAVE_FIELDS = frozenset(("types.SimpleNamespace", "builtins.BaseException"))


def _is_plain_index(key: Any) -> bool:
    if type(key) is slice:
        return is_immutable((key.start, key.stop, key.step))
    return type(key) is int or key is Ellipsis


def has_plain_key(m: "Machine", log: DictLog | SetLog, key: object) -> bool:
    """Whether a look-up runs no `__hash__` or `__eq__`, of the key or of one it collides with."""
    base: Any = dict if isinstance(log, DictLog) else set
    if log.plain is None:
        # One look at all keys spares a probe for each, and is taken once the probes cost as much.
        log.probes += 1
        if base.__len__(log.target) <= _SMALL * log.probes:
            keys = listed(base.__iter__, log.target)
            log.plain = ATOMS.issuperset(map(type, keys)) or all(map(is_immutable, keys))
    if not is_immutable(key):
        log.plain = False  # the key may be about to go in
    elif log.plain:
        return True
    if issubclass(type(key), set):  # a set looks it up as a frozenset
        return False
    return is_quiet(m, base.__contains__, log.target, key)


def describe_type(value: object) -> str:
    cls = type(value)
    return name_of_type(cls) if full_name(cls).startswith("builtins.") else full_name(cls)
