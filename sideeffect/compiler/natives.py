"""Calls of C code that are not modelled: generated code makes the same call, on the same state."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from gc import get_referents
from sys import getrefcount
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.guards import can_fold
from sideeffect.compiler.inert import COMPARING_HOOKS, HOOKS, WALKING_HOOKS, Inspection, children_of
from sideeffect.compiler.places import Place, copier_of
from sideeffect.compiler.runtime import is_of
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.graph.preview import full_name, mro_of, name_of_type
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.costs import weigh_result
from sideeffect.interpreter.boundary.reads import VIEWS
from sideeffect.interpreter.memory import is_immutable
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules import Action, Fact, Rule, Use
from sideeffect.rules.rule import Result

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_CONTAINERS = (list, dict, set, deque)
_READS_ATTRIBUTES = frozenset("__dir__ __getstate__ __reduce__ __reduce_ex__ __replace__".split())
_CHOOSES_ITS_TYPE = (OSError, BaseExceptionGroup)
_FOLDED = (len, range, str, format, int, float, min, max, abs)
_FIXED_BY_LANGUAGE = ("__len__", "__contains__")
"""Special methods that have `Fact.FIXED_TYPE` whatever their class."""
_OWNED = frozenset(
    ("builtins.BaseException", "types.SimpleNamespace", "functools.partial", "builtins.object")
)


def _hooks_of(rule: Rule) -> frozenset[str]:
    """The special methods that a callable may use on what it reads."""
    if Fact.ONLY_INDEXES in rule.facts:
        return WALKING_HOOKS
    return COMPARING_HOOKS if Fact.ONLY_COMPARES in rule.facts else HOOKS


def _adopt_if_new(m: "JitMachine", place: Place) -> None:
    """Whether a library gives a new object may depend on more than types: the first write asks."""
    node, cls = place.node, type(place.value)
    inert = m.registry.c_type(cls).inert
    if inert and inert.is_new and node.op is Op.CALL and id(node.value) in m.transient:
        maker = (m.registry.name_of(node.inputs[0].value) or ("",))[0]
        is_own = maker.partition(".")[0] == full_name(cls).partition(".")[0]
        if is_own and m.test(m.ask(inert.is_new, node, *node.inputs[1:])):
            m.note_new(node)
            place.is_new = place.direct = True


class NativeCall:
    """`inputs` is what the call is given now, and `replay` what a restore gives it later."""

    def __init__(
        self,
        m: "JitMachine",
        function: Any,
        rule: Rule,
        args: Sequence[Node],
        kwargs: Mapping[str, Node],
    ) -> None:
        self.m = m
        self.function = function
        self.rule = rule
        self.home = function.__objclass__ if type(function) in METHOD_TYPES else None
        owner, self.name = m.registry.name_of(function) or ("", "")
        self.title = owner if is_of(function, type) else self.name
        self.keywords = tuple(kwargs)
        self.given = [*args, *kwargs.values()]
        self.uses = [rule.use(key) for key in (*range(len(args)), *kwargs)]
        self.inputs = list(self.given)
        self.replay = list(self.given)
        self.hooks = _hooks_of(rule)
        self.target: Place | None = None
        self.contents: list[object] = []
        """What an old target held before the call."""
        self.was_empty = False
        """Whether the target is a list that had no item to give."""
        self.replayable = True
        self.ran_ahead = False
        """Whether an iterator has been advanced further than a call that fails would."""

    def run(self) -> Node:
        m = self.m
        if self.name in _READS_ATTRIBUTES and self.given:
            shape = m.shape_of(self.given[0])
            if not shape.fixed or m.space_of(self.given[0], shape) is not None:
                m.unguarded(f"calls `{self.name}`, which reads all the attributes of an object")
        for index, use in enumerate(self.uses):
            if use in (Use.COPY, Use.CONSUME, Use.PAIRS):
                self.given[index] = self.inputs[index] = self._as_container(self.given[index], use)
        order = sorted(range(len(self.uses)), key=lambda index: self.uses[index] not in _WRITES)
        for index in order:
            node, use = self.given[index], self.uses[index]
            if use is Use.KEEP:
                if self.home not in _CONTAINERS:
                    m.type_of(node)
            elif m.type_of(node) not in ATOMS:
                m.before_reading(node.value)
                self.inputs[index] = _PREPARE.get(use, NativeCall.refuse)(self, index, node)
        box, error = m.evaluate(self.function, self.inputs, self.keywords, self.rule.trusts)
        if error is not None:
            had_no_item = self.was_empty and self.rule.result is Result.ITEM
            is_whole = had_no_item or Fact.ATOMIC in self.rule.facts
            if self.ran_ahead or (self.target is not None and not is_whole):
                m.unguarded(f"calls `{self.title}`, which fails half way")
            raise m.raising(error, self.function, self.inputs, self.keywords)
        return self._value(box) if self.target is None else self._write(self.target, box[0])

    def _as_container(self, node: Node, use: Use) -> Node:
        m = self.m
        cls = m.type_of(node)
        if (
            cls in ATOMS
            or node in m.views
            or (m.iterates_natively(node) and not m.is_virtual(node))
        ):
            return node
        mutates = self.rule.action is Action.MUTATES
        is_mapping = use is Use.PAIRS and m.lookup(m.shape(cls), "keys") is not None
        drains, lists_first = Fact.DRAINS in self.rule.facts, Fact.LISTS_FIRST in self.rule.facts
        if not drains or is_mapping or (mutates and not m.is_new(self.given[0])):
            m.unguarded(f"passes `{self.title}` a {name_of_type(cls)} to iterate")
        looks = use is not Use.COPY and not lists_first
        start = len(m.nodes)
        try:
            items = list(m.items_for_c(node))
        except Thrown:
            if looks or mutates:
                m.unguarded(f"passes `{self.title}` an iterator that fails")
            raise
        if looks and not all(is_immutable(item.value) for item in items):
            if m.has_written(start, own_too=True):
                m.unguarded(f"changes things while `{self.title}` looks at them")
        self.ran_ahead |= bool(items) and not lists_first
        return m.build(list, items)

    # One method for each use of an argument. Each gives what to pass in its place.

    def refuse(self, index: int, node: Node) -> Node:
        self.m.unguarded(
            f"passes `{self.title}` a {name_of_type(type(node.value))} to call or keep"
        )

    def _is_own_method(self, index: int) -> bool:
        if index or self.home is None or self.name == "copy":
            return False
        inert = self.m.registry.c_type(self.home).inert
        return inert is not None and inert.ignores_overrides

    def _current(self, index: int, node: Node) -> Node:
        """A container as it is now. What it holds is left alone."""
        m = self.m
        if node in m.views:
            return m.current_view(node)
        if (
            not self._is_own_method(index)
            and not children_of(m, type(node.value), WALKING_HOOKS)[1]
        ):
            if is_of(node.value, BaseException | slice):
                return Inspection(m, node).guarded(copies_do=False)
            return node
        if not m.is_new(node) and copier_of(m.registry, type(node.value)) is None:
            return node
        view = m.place(node).view()
        if type(view.value) is not type(node.value) and not self._is_own_method(index):
            m.unguarded(f"passes C code a {name_of_type(type(node.value))} that it has changed")
        return view

    def peek(self, index: int, node: Node) -> Node:
        current = self._current(index, node)
        self._keep_for_replay(index, current)
        return current

    def read(self, index: int, node: Node) -> Node:
        m, use = self.m, self.uses[index]
        if node in m.views:
            current = m.current_view(node)
            Inspection(m, m.build_from(list, current), self.hooks).guarded(copies_do=False)
            self._keep_for_replay(index, current, deep=True)
            return current
        if use is Use.CONSUME and type(node.value) in (dict, defaultdict):  # only its keys
            current = self.peek(index, node)
            Inspection(m, m.build_from(list, current), self.hooks).guarded(copies_do=False)
            return current
        inspection = Inspection(m, node, self.hooks)
        copies_do = self.rule.result is Result.VALUE and self.rule.action is not Action.MUTATES
        passed = inspection.guarded(copies_do)
        if passed.value is not node.value:
            is_flat = is_of(node.value, (set, bytearray))
            whole = copies_do or use not in (Use.READ, Use.SHOW) or is_flat
            if not whole or type(passed.value) is not type(node.value):
                m.unguarded(f"passes C code a {name_of_type(type(node.value))} that it has changed")
        if use in (Use.READ, Use.SHOW) and not is_of(node.value, set):
            self.replayable &= not (inspection.mutable or inspection.holds_mutable)
        elif inspection.mutable or inspection.holds_mutable:
            self._keep_for_replay(index, passed, inspection.holds_mutable)
        return passed

    def pairs(self, index: int, node: Node) -> Node:
        if type(node.value) is dict:
            return self.peek(index, node)
        if type(node.value) in (list, tuple) and self.m.is_new(node) and node.op is Op.BUILD:
            rows = self.m.elements(node)
            if all(row.op is Op.BUILD and type(row.value) is tuple for row in rows):
                if all(self.m.type_of(key) in ATOMS for row in rows for key in row.inputs[:1]):
                    return self.peek(index, node)
        return self.read(index, node)

    def _keep_for_replay(self, index: int, current: Node, deep: bool = False) -> None:
        if self.target is None or self.target.is_new:
            return
        kind = type(current.value)
        self.replayable &= not deep
        if kind in (tuple, frozenset):
            self.replay[index] = current
        elif full_name(kind) in VIEWS or (kind is set and not is_of(self.target.value, set)):
            self.replay[index] = self.m.build_from(list, current)
        elif (copier := copier_of(self.m.registry, kind)) is not None:
            self.replay[index] = self.m.build_from(copier, current)
        else:
            self.replayable = False

    def write(self, index: int, node: Node) -> Node:
        m = self.m
        if self.target is not None or (self.name == "pop" and is_of(node.value, set)):
            m.unguarded(f"calls `{self.title}` on a {name_of_type(type(node.value))}")
        place = m.place(node)
        if not place.is_new:
            _adopt_if_new(m, place)
        if not self._is_own_method(index) and self.name != "__init__":
            children_of(m, type(node.value))
        sets_up = self.name in ("__init__", "__setstate__") or not self.rule.replayed
        if sets_up and not place.is_new:
            m.unguarded(f"sets up a {name_of_type(type(node.value))} that it did not make")
        self.target = place
        if place.is_new:
            m.forget_fields(node)
        target = place.for_any_change()
        self.was_empty = type(target.value) is list and not target.value
        if not place.is_new and Fact.DROPS_NOTHING not in self.rule.facts:
            self.contents = get_referents(target.value)
        return target

    def reorder(self, index: int, node: Node) -> Node:
        passed = self.write(index, node)
        inspection = Inspection(self.m, passed, self.hooks)
        inspection.guarded(copies_do=False)
        self.replayable &= not inspection.holds_mutable
        return passed

    # Results

    def _value(self, box: list[object]) -> Node:
        m, function, inputs = self.m, self.function, self.inputs
        is_new = getrefcount(box[0]) == 2
        value = box[0]
        cls = type(value)
        if cls in ATOMS:
            weigh_result(m, value)
            if function in _FOLDED and can_fold(value, inputs):
                if all(type(node.value) in ATOMS for node in inputs):
                    return const(value)
        elif inputs and value is inputs[0].value and self.name in ("__iter__", "__enter__"):
            m.add(Op.CALL, value, (const(function), *inputs), self.keywords)
            return self.given[0]  # and not its copy
        elif (
            (m.is_c_iterator(value) and copier_of(m.registry, cls) is None)
            or full_name(cls) in VIEWS
            or cls is memoryview
        ):
            if any(use is not Use.KEEP for use in self.uses):
                m.unguarded(f"calls `{self.title}`, whose result goes on reading its arguments")
        if self.name == "__getitem__" and type(inputs[0].value) is self.home:
            node = m.add(Op.ITEM, value, tuple(inputs))
        elif self.rule.action is Action.OBSERVES:
            node = m.in_order(const(function), inputs, self.keywords, value)
        else:
            node = m.add(Op.CALL, value, (const(function), *inputs), self.keywords)
        is_fixed = Fact.FIXED_TYPE in self.rule.facts or self.name in _FIXED_BY_LANGUAGE
        if is_fixed or (function is cls and cls not in _CHOOSES_ITS_TYPE):
            m.typed.add(node)
        if is_new and cls not in ATOMS:
            m.transient.add(id(value))
            if self._always_makes(cls):
                if self.home not in _CONTAINERS:
                    m.type_of(node)
                m.note_new(node)
        return node

    def _always_makes(self, cls: type) -> bool:
        if self.rule.result not in (Result.CONTAINER, Result.VALUE):
            if self.name != "__getitem__" or type(self.inputs[1].value) is not slice:
                return False
        if self.name == "__new__" and not is_of(self.function, type):
            self.m.pin(self.inputs[0])
        first = next(base for base in mro_of(cls) if self.m.shape(base).fixed)
        owned = full_name(first) in _OWNED or issubclass(cls, BaseException)
        return owned or copier_of(self.m.registry, first) is not None

    def _write(self, place: Place, value: object) -> Node:
        m = self.m
        done = place.emit(self.function, self.inputs, self.keywords, local=True)
        done.value = value
        if Fact.CANNOT_RAISE in self.rule.facts:
            if (
                all(type(node.value) is not int or m.is_fixed(node) for node in self.inputs[1:2])
                or self.uses[1] is Use.KEEP
            ):
                m.sure.add(done)
        if not place.is_new:
            kept = {*map(id, get_referents(place.base.value))}
            for item in self.contents:
                if id(item) not in kept:
                    place.let_go(item)
            self._restore(place)
        if value is place.base.value and self.name.startswith("__i"):
            return m.record.source(place.base)
        if value is None and done in m.sure:
            return NONE
        return const(value) if value is NotImplemented else done

    def _restore(self, place: Place) -> None:
        target = self.m.record.source(place.base)
        if self.replayable:
            args = [
                target if use in _WRITES else node
                for node, use in zip(self.replay, self.uses, strict=True)
            ]
            place.emit(self.function, args, self.keywords, local=False)
        elif is_of(place.value, list):
            contents = self.m.build_from(list, place.base)
            place.emit(list.__setitem__, (target, const(slice(None)), contents), local=False)
        else:
            self.m.unguarded(f"calls `{self.title}` with what may change before the restore")


_WRITES = (Use.WRITE, Use.REORDER)
_PREPARE = {
    Use.PEEK: NativeCall.peek,
    Use.COPY: NativeCall.peek,
    Use.READ: NativeCall.read,
    Use.SHOW: NativeCall.read,
    Use.CONSUME: NativeCall.read,
    Use.PAIRS: NativeCall.pairs,
    Use.WRITE: NativeCall.write,
    Use.REORDER: NativeCall.reorder,
}
