"""The machine that makes the record of a draft."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from types import CodeType, ModuleType
from typing import Any, TypeVar

from sideeffect.graph.instructions import Instruction
from sideeffect.graph.nodes import MISSING, Node, Op, Write, const
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of
from sideeffect.interpreter.drafts.draft import MOST_STEPS, Draft, Shown
from sideeffect.interpreter.fast_paths.names import is_plain
from sideeffect.interpreter.frames import RECALLED, RECALLS, Frame
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import INSERTS, LOCAL, PLAIN
from sideeffect.interpreter.process.patches import CodeLog
from sideeffect.interpreter.settings import RetryState
from sideeffect.interpreter.shapes import Shape
from sideeffect.record.logs import Descriptor, DictLog, MemberLog, real_dict
from sideeffect.rules.log import Log
from sideeffect.rules.readings import Readings

H = TypeVar("H", bound=Callable[["Recall", Frame, Any], int | None])


def recalls(kind: type[Instruction]) -> Callable[[H], H]:
    def register(handler: H) -> H:
        RECALLS[kind] = handler  # type: ignore[assignment]
        return handler

    return register


class Recall(Machine):
    """It neither reads nor writes anything that may have changed since the draft."""

    __slots__ = ("draft", "originals", "positions", "take")

    fast_paths = False

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.settings, RetryState(), None)
        self.mode = RECALLED
        self.draft = draft
        self.registry = self.record.registry = draft.registry
        self.record.new.update(draft.new)
        self.take: Callable[[], Any] = iter(draft.tape).__next__
        self.positions: dict[Node, int] = {}
        """How far each iterator over a list has got."""
        self.originals: defaultdict[Log, dict[Any, object]] = defaultdict(dict)
        """What each name or field held before the call."""

    def between_steps(self) -> None:
        self.fuel = MOST_STEPS

    def compute(
        self, op: Op, function: Callable[..., object], inputs: tuple[Node, ...], detail: object
    ) -> Node:
        return self.node(op, self.take(), inputs, detail)

    # Classes and functions

    def class_of(self, value: object) -> type:
        met = self.draft.instances.get(id(value))
        return type(value) if met is None else met[3][1][0]

    def type_of(self, node: Node) -> Any:
        cls = self.class_of(node.value)
        if not flags_of(cls) & IMMUTABLE_TYPE and id(node.value) not in self.classed:
            self.note_class(node)
        return cls

    def shape(self, cls: type) -> Shape:
        """Until `as_observed`, it looks into the draft's copies of the dicts of classes."""
        is_known = id(cls) in self.shapes
        shape = super().shape(cls)
        if not (is_known or shape.fixed):
            _, order, copies = self.draft.classes[id(cls)]
            spaces = zip(order, [*copies, real_dict(object)], strict=True)
            shape.bases = [(b, space, bool(flags_of(b) & IMMUTABLE_TYPE)) for b, space in spaces]
        return shape

    def open(self, function: Node) -> CodeType:
        self.functions.setdefault(id(function.value), function)
        return self.draft.entered[id(function.value)].code

    def cells(self, function: Node) -> Sequence[Node]:
        return list(map(const, function.value.__closure__, self.open(function).co_freevars))

    # Names and fields

    def instance(self, owner: Node) -> tuple[dict[str, object], Shape]:
        """The dict and the class that a plain instance had."""
        space = self.draft.instances[id(owner.value)][0]
        shape = self.shape(self.class_of(owner.value))
        if shape.plain is None:
            shape.plain = is_plain(shape)
        if id(owner.value) in self.record.new:
            self.record.new[id(space)] = space
        self._space_log(owner, space, shape)
        return space, shape

    def _space_log(self, owner: Node, space: Any, shape: Shape | None = None) -> DictLog:
        if (log := self.record.find_dict_log(space)) is None:
            log = self.record.dict_log(space, owner)
            log.attributes = True
            if log.old and space is not owner.value:
                log.get_dict = (shape or self.shape(ModuleType)).dict_getter()
        return log

    def load(self, op: Op, owner: Node, space: dict[str, object], name: str) -> Node | None:
        return self._load(self._space_log(owner, space), name, op, owner, name)

    def load_member(
        self, owner: Node, descriptor: Descriptor, name: str, op: Op = Op.ATTR
    ) -> Node | None:
        return self._load(self.record.member_log(owner), descriptor, op, owner, name)

    def _load(
        self, log: DictLog | MemberLog, key: Any, op: Op, owner: Node, name: str
    ) -> Node | None:
        value, node = self.take(), log.nodes.get(key)
        log.read_set[key] = None
        self.originals[log].setdefault(key, value)
        if node is None or node.value is not value:
            node = None if value is MISSING else self.node(op, value, (owner,), name)
            log.nodes[key] = node
        return node

    def store_name(self, op: Op, owner: Node, space: object, name: str, value: Node) -> None:
        self._store(self._space_log(owner, space), name, op, owner, name, value)

    def store_field(self, op: Op, owner: Node, field: Descriptor, name: str, value: Node) -> None:
        log = self.record.member_log(owner)
        self.record.slots[self._store(log, field, op, owner, name, value)] = log.nodes, field

    def _store(
        self, log: DictLog | MemberLog, key: Any, op: Op, owner: Node, name: str, value: Node
    ) -> Write:
        write = self.add_write(log, op, (owner, value), name, owner, PLAIN)
        log.read_set[key], log.nodes[key] = None, value
        self.originals[log].setdefault(key, write.old)
        if log.old:
            log.saved.setdefault(key, write.old)
        return write

    # Containers

    def container_log(self, container: Node) -> Any:
        """The draft's own, which joins the record where a trace would have made it."""
        log = self.draft.logs[id(container.value)]
        if id(container.value) not in self.record.logs:
            log.node = container
            if type(log) is DictLog:
                log.nodes.clear()
            self.record.logs[id(container.value)] = log
            self.record.keep(log)
        return log

    def now(self, container: Node) -> Node:
        return self.record.current(container, self.at)

    def add_write(
        self, log: Log, op: Op, inputs: tuple[Node, ...], detail: object, owner: Node, traits: int
    ) -> Write:
        """The write that `Draft.note_write` has put on the tape."""
        old = self.take()
        old, texts = old if type(old) is Shown else (old, None)
        if traits & PLAIN and old is MISSING:
            traits |= INSERTS
        traits |= 0 if log.old else LOCAL
        place = -id(log.target) if type(log) is MemberLog else id(log.target)
        write = Write(op, inputs, detail, self.at, self.site, owner, place, old, traits)
        write.texts = texts
        self.record.add(write)
        return write

    # The end

    def as_observed(self) -> list[list[object]]:
        """What the journal would have remembered at the end of the draft."""
        return list(map(self._as_observed, self.record.journal.logs))

    def _as_observed(self, log: Log) -> list[object]:
        if type(log) is CodeLog:
            return [self.draft.entered[key].code for key in self.functions]
        if type(log) is Readings:
            return [self.class_of(node.value) for node, _, _ in log.target.values()]
        if type(log) is Shape:
            state = [*log.observe()[:-1], self.draft.classes[id(log.target)][1]]
            log.bases = [(base, real_dict(base), fixed) for base, _, fixed in log.bases]
            return state
        if id(log.target) in self.draft.seen:
            return self.draft.seen[id(log.target)]
        state = list(self.originals[log].values())
        if type(log) is DictLog and log.get_dict is not None:
            owner = log.node.value
            state += (
                self.class_of(owner) if id(owner) in self.draft.instances else ModuleType,
                True,
            )
        return state
