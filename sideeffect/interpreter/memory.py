"""The tracer's state, and the primitive reads and writes that all else is built from.

Whatever the tracer decides about a value, it asks through `type_of`, `lookup`, `pin`, `is_` or
`test`, and it reaches the heap only through the loads and stores here and through native calls.
`jit` overrides just these to emit guards, so its guards cover all that a trace relied on.
"""

import builtins
from collections.abc import Callable, Sequence
from sys import getrefcount
from types import CellType, CodeType, FunctionType
from typing import Any, TypeVar, cast

from sideeffect.graph.contrast import previews
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import (
    ATOMS,
    MISSING,
    NONE,
    BlankNode,
    BlankWrite,
    Node,
    Op,
    Trait,
    Write,
    const,
)
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.interpreter.process.patches import OWN_CODE, CodeLog
from sideeffect.interpreter.refusals import Refusals
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.shapes import FIXED_SHAPES, Shape
from sideeffect.record.logs import Cache, Descriptor, DictLog, read_member
from sideeffect.record.record import Record
from sideeffect.rules.context import Context
from sideeffect.rules.readings import rely_on
from sideeffect.rules.stubs import code_of

T = TypeVar("T")
BUILTINS: dict[str, object] = vars(builtins)
LOCAL, QUIET, INSERTS, DONE, PLAIN = map(int, Trait)
DELETES = {Op.SET_ATTR: Op.DEL_ATTR, Op.SET_GLOBAL: Op.DEL_GLOBAL, Op.SET_CELL: Op.DEL_CELL}
CODE, DEFAULTS, KWDEFAULTS = (
    FunctionType.__dict__[name] for name in ("__code__", "__defaults__", "__kwdefaults__")
)
SETTER_ERRORS = (AttributeError, TypeError, ValueError, OverflowError, RuntimeError)
_LONG_TEXT = 256
"""A string longer than this counts towards the memory limit."""
_CLOSURE = 5
"""Where the closure is among the inputs of a node that makes a function."""
_ONE_OWNER = 3
"""The references to a dict that one instance has: that, a box, and `getrefcount`'s argument."""
_PREVIEW_STEPS = 8
"""What it costs to keep the text of a write's mutable values."""
_BUILDERS: dict[type, Callable[[list[Any]], object]] = {
    tuple: tuple,
    list: lambda values: values,
    set: set,
    dict: lambda values: dict(zip(values[::2], values[1::2], strict=True)),
    slice: lambda values: slice(*values),
    str: "".join,
}


Instance = tuple[dict[str, object], Cache, dict[str, Node | None], DictLog, Shape, object]
"""What the fast paths keep of a plain instance: its dict, the caches of that dict's log and of its
class's shape, the log, the shape and itself."""


def is_immutable(value: object) -> bool:
    """Whether a value is sure to look the same later."""
    cls = type(value)
    return cls in ATOMS or value is MISSING or (cls is tuple and ATOMS.issuperset(map(type, value)))  # type: ignore[call-overload]


def _as_logged(descriptor: Descriptor) -> Descriptor:
    """A function's code is read past any stub that a capture has put there."""
    return OWN_CODE if descriptor is CODE else descriptor  # type: ignore[return-value]


class Memory(Refusals):
    """Reads and writes go to the real objects, and each write is saved for the undo first."""

    # With more attributes than CPython's shared keys hold, only slots keep their loads fast.
    __slots__ = (
        "builtins functions held instances nodes record registry retry_state shapes space_logs "
        "spaces traits classed unread walked wants_all weights shows_effects"
    ).split()

    def __init__(self, settings: Settings, retry_state: RetryState) -> None:
        super().__init__(settings)
        self.retry_state = retry_state
        self.registry = settings.catalog.registry()
        self.record = Record(self.registry)
        self.nodes = self.record.nodes
        self.shapes: dict[int, Shape] = {}
        self.functions: dict[int, Node] = {}
        self.record.journal.logs.append(CodeLog(self.functions, NONE, True))
        self.space_logs: dict[Node, DictLog] = {}
        """What the fast paths keep of a namespace."""
        self.instances: dict[Node | int, Instance] = {}
        """By the node of each, and by its `id`."""
        self.spaces: dict[int, Node] = {}
        self.classed: set[int] = set()
        """The ids of the instances whose class has been noted."""
        self.traits = 0
        """Given to every write, as QUIET is while a log record passes through its handlers."""
        self.walked: dict[int, object] = {}
        """The objects that C code may have read whole, and whose contents are logged."""
        self.unread: list[Node] = []
        """What has been put into those since."""
        self.held: dict[int, object] = {}
        """New objects that deferred output will look at, and that so must not change."""
        self.builtins = BUILTINS
        """Becomes a copy at the program's first write, as the tracer itself needs the real ones."""
        self.shows_effects = True
        """Whether a write needs the text of its mutable values."""
        self.wants_all = False
        """Whether the record must stay whole for now, however long the call goes on."""
        self.weights: dict[int, tuple[object, int]] = {}
        """By `id`, the large values of a thin record, each with the bytes counted for it."""

    def in_full(self, work: Callable[[], T]) -> T:
        """Trace some work and let go of nothing, for code that will look at what it has added."""
        record = self.record
        before = self.wants_all, record.is_thin
        self.wants_all, record.is_thin = True, False
        try:
            return work()
        finally:
            self.wants_all, record.is_thin = before

    def weigh_value(self, value: object, size: int) -> None:
        """Account for a large value, or for its growth."""
        if self.record.is_thin:
            self.weights[id(value)] = value, size + self.weights.get(id(value), (value, 0))[1]
        self.weigh(size)

    # Decisions

    def type_of(self, node: Node) -> Any:
        cls = type(node.value)
        if not flags_of(cls) & IMMUTABLE_TYPE and id(node.value) not in self.classed:
            self.note_class(node)
        return cls

    def note_class(self, node: Node) -> None:
        """The call relies on the class of this instance, which an assignment could change."""
        self.classed.add(id(node.value))
        rely_on(cast(Context, self), node, type, ".__class__")

    def pin(self, node: Node) -> Any:
        """The value, which the trace now depends on."""
        return node.value

    def is_(self, node: Node, other: Node) -> bool:
        return node.value is other.value

    def test(self, node: Node) -> bool:
        """The outcome of a branch on a bool."""
        return node.value  # type: ignore[no-any-return]

    def shape(self, cls: type) -> Shape:
        shape = self.shapes.get(id(cls)) or FIXED_SHAPES.get(id(cls))
        if shape is None:
            shape = Shape(cls, id(cls) not in self.record.new)
            if not shape.bases:  # its metaclass's `mro` is still running
                return shape
            if shape.fixed:
                FIXED_SHAPES[id(cls)] = shape
            else:
                self.shapes[id(cls)] = shape
                self.record.keep(shape)
        return shape

    def shape_of(self, node: Node) -> Shape:
        return self.shape(self.type_of(node))

    def lookup(self, shape: Shape, name: str) -> Node | None:
        """A name in a class or its bases, as it is stored there."""
        found = shape.found.get(name, shape)
        if found is shape:
            if not shape.fixed:
                shape.asked.append(name)
            found = shape.found[name] = self.search(shape.bases, name)
        return found  # type: ignore[return-value]

    def search(
        self, bases: Sequence[tuple[type, dict[str, object], bool]], name: str
    ) -> Node | None:
        for base, space, fixed in bases:
            if name in space:
                value = space[name]
                if fixed or type(value) is FunctionType:
                    return const(value)
                log = self.record.find_dict_log(base)
                stored = None if log is None else log.nodes.get(name)
                if stored is not None and stored.value is value:
                    return stored
                return self.node(Op.ATTR, value, (const(base),), name)
        return None

    # Values

    def node(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        node: Node = BlankNode()
        node.op = op
        node.value = value
        node.inputs = inputs
        node.detail = detail
        node.location = self.at
        self.nodes.append(node)
        return node

    def foreign(self, value: object, what: str, *inputs: Node) -> Node:
        return self.node(Op.FOREIGN, value, inputs, what)

    def make(self, function: Callable[..., object], *args: Node) -> Node:
        """Call a function that cannot fail, and that reads and runs nothing that could change."""
        box = [function(*[arg.value for arg in args])]
        if type(box[0]) not in ATOMS:
            self.record.adopt(box)
        return self.node(Op.MAKE, box[0], (const(function), *args), ())

    def field(self, owner: Node, name: str) -> Node:
        """An attribute of a C type that is fixed when the object is made."""
        return self.node(Op.ATTR, getattr(owner.value, name), (owner,), name)

    def build(self, kind: type, items: Sequence[Node]) -> Node:
        """A display. A set's members and a dict's keys must be atoms."""
        value = _BUILDERS[kind]([item.value for item in items])
        if kind in (list, dict, set):
            self.record.new[id(value)] = value
        elif kind is str and len(value) > _LONG_TEXT:  # type: ignore[arg-type]
            self.weigh_value(value, len(value))  # type: ignore[arg-type]
        return self.node(Op.BUILD, value, tuple(items), kind)

    def elements(self, node: Node) -> Sequence[Node]:
        """The items of an exact tuple or list."""
        if type(node.value) is tuple:
            if node.op is Op.BUILD:
                return node.inputs
            if node.op is Op.CONST:
                return [const(item) for item in node.value]
        elif log := self.record.log_of(node.value, node):
            log.whole = True
            node = self.record.current(node, self.at)
        self.fuel -= len(node.value)
        return [self.node(Op.ITEM, item, (node, const(i))) for i, item in enumerate(node.value)]

    def entries(self, node: Node) -> list[tuple[Node, Node]]:
        """The keys and values of an exact dict."""
        self.record.dict_log(node.value, node).whole = True
        self.fuel -= len(node.value)
        source = self.record.current(node, self.at)
        keys = [(const(key), value) for key, value in node.value.items()]
        return [(key, self.node(Op.ITEM, value, (source, key))) for key, value in keys]

    # Functions

    def namespace(self, space: dict[str, object]) -> Node:
        """The node for a module's globals. The first one asked for goes without a name."""
        node = self.spaces.get(id(space))
        if node is None:
            name = dict.get(space, "__name__") if self.spaces else ""
            node = self.spaces[id(space)] = const(space, name if type(name) is str else "globals")
        return node

    def open(self, function: Node) -> CodeType:
        """The code of a function that is about to be called."""
        self.functions.setdefault(id(function.value), function)
        return code_of(function.value)

    def cells(self, function: Node) -> Sequence[Node]:
        if function.op is Op.MAKE and function.inputs[0].value is FunctionType:
            return self.elements(function.inputs[_CLOSURE])
        names = code_of(function.value).co_freevars
        return list(map(const, function.value.__closure__, names))

    def new_cell(self, value: Node | None, name: str) -> Node:
        cell = self.make(CellType)
        if value is not None:
            self.store_member(cell, CellType.__dict__["cell_contents"], value, name, Op.SET_CELL)
        return cell

    # The heap

    def space_of(self, owner: Node, shape: Shape) -> dict[str, object] | None:
        """An instance's own dict."""
        try:
            get_dict = shape.dict_getter()
        except LookupError as error:
            self.refuse(Code.OPAQUE_STORE, f"class {error} hides the dict of its instances")
        if get_dict is None:
            return None
        box = [get_dict(owner.value)]
        new = self.record.new
        if id(owner.value) in new and getrefcount(box[0]) == _ONE_OWNER:
            new[id(box[0])] = box[0]
        return box[0]  # type: ignore[no-any-return]

    def attribute_log(self, op: Op, owner: Node, space: dict[str, object]) -> DictLog:
        log = self.record.dict_log(space, owner)
        if log.node is owner and not log.attributes:
            log.attributes = True
            if log.old and space is not owner.value:
                log.get_dict = self.shape(type(owner.value)).dict_getter()
        return log

    def load(self, op: Op, owner: Node, space: dict[str, object], name: str) -> Node | None:
        """An attribute or a global. A load after a store gives the stored node, and adds none."""
        log = self.attribute_log(op, owner, space)
        log.read_set[name] = None
        cache = log.nodes
        value = dict.get(self.builtins if space is BUILTINS else space, name, MISSING)
        node = cache.get(name)
        if node is None or node.value is not value:
            node = cache[name] = None if value is MISSING else self.node(op, value, (owner,), name)
        return node

    def store(
        self,
        op: Op,
        owner: Node,
        space: dict[str, object],
        name: str,
        value: Node | None,
        via: tuple[Node, ...] | None = None,
    ) -> None:
        """Set an attribute or a global, or with no value delete one that is there."""
        log = self.attribute_log(op, owner, space)
        log.save_key(name, value is None)
        target = self.own_builtins() if space is BUILTINS else space
        old = dict.get(target, name, MISSING)
        if value is None:
            dict.__delitem__(target, name)
        else:
            dict.__setitem__(target, name, value.value)
        log.nodes[name] = value
        self.stored(op, owner, name, value, id(space), old, PLAIN | (0 if log.old else LOCAL), via)

    def own_builtins(self) -> dict[str, object]:
        """The builtins, to be written to."""
        if self.builtins is BUILTINS:
            self.builtins = BUILTINS.copy()
        return self.builtins

    def store_class(
        self, owner: Node, name: str, value: Node | None, via: tuple[Node, ...] | None
    ) -> None:
        cls = owner.value
        log = self.record.class_log(cls, owner)
        log.save_key(name, value is None)
        old = log.target.get(name, MISSING)
        if value is None:
            type.__delattr__(cls, name)
        else:
            type.__setattr__(cls, name, value.value)
        log.nodes[name] = value
        for shape in self.shapes.values():
            shape.forget(name)
        if name in ("__getattribute__", "__setattr__"):
            self.instances.clear()
        traits = PLAIN | (0 if log.old else LOCAL)
        self.stored(Op.SET_ATTR, owner, name, value, id(cls), old, traits, via)

    def load_member(
        self, owner: Node, descriptor: Descriptor, name: str, op: Op = Op.ATTR
    ) -> Node | None:
        """A slot, a cell's contents or another field that C keeps. None if it is empty."""
        log = self.record.member_log(owner)
        descriptor = _as_logged(descriptor)
        log.read_set[descriptor] = None
        cache = log.nodes
        value = read_member(descriptor, owner.value)
        node = cache.get(descriptor)
        if node is None or node.value is not value:
            node = None if value is MISSING else self.node(op, value, (owner,), name)
            cache[descriptor] = node
        return node

    def store_member(
        self,
        owner: Node,
        descriptor: Descriptor,
        value: Node | None,
        name: str,
        op: Op = Op.SET_ATTR,
        traits: int = PLAIN,
        direct: bool = True,
    ) -> None:
        """Raises what the descriptor raises, unwrapped. `direct`: `owner.name = ...` would do."""
        log = self.record.member_log(owner)
        key = _as_logged(descriptor)
        old = read_member(descriptor, owner.value)
        log.read_set[key] = None
        first = log.old and descriptor not in log.saved
        if first:
            log.saved[descriptor] = old
        try:
            if value is None:
                descriptor.__delete__(owner.value)
            else:
                descriptor.__set__(owner.value, value.value)
        except SETTER_ERRORS as error:
            if first and not from_signal(error):  # the undo would be turned down too
                del log.saved[descriptor]
            raise
        log.nodes[key] = value
        if name == "__class__" or name == "__dict__":
            self.instances.clear()
        via = None
        if not direct:
            via = (const(descriptor.__delete__), owner) if value is None else None
            via = via or (const(descriptor.__set__), owner, value)  # type: ignore[assignment]
        traits |= 0 if log.old else LOCAL
        write = self.stored(op, owner, name, value, -id(owner.value), old, traits, via)
        if traits & PLAIN:
            self.record.slots[write] = (log.nodes, key)

    def stored(
        self,
        op: Op,
        owner: Node,
        name: str,
        value: Node | None,
        place: int,
        old: object,
        traits: int,
        via: tuple[Node, ...] | None,
    ) -> Write:
        op, inputs = (DELETES[op], (owner,)) if value is None else (op, (owner, value))
        if old is MISSING:
            traits |= INSERTS
        write = Write(op, inputs, name, self.at, self.site, owner, place, old, traits, via)
        self.write(write)
        return write

    def write_value(
        self,
        op: Op,
        inputs: tuple[Node, ...],
        detail: object,
        owner: Node,
        place: int,
        old: object,
        traits: int,
    ) -> Write:
        """Make and record a write quickly. Only the owner and the last input may be mutable."""
        write: Write = BlankWrite()
        write.op = op
        write.inputs = inputs
        write.detail = detail
        write.location = self.at
        write.site = self.site
        write.owner = owner
        write.place = place
        write.old = old
        write.traits = traits
        write.value = write.via = write.texts = None
        if (
            (type(inputs[-1].value) in ATOMS and (old is MISSING or type(old) in ATOMS))
            or traits & LOCAL
            or not self.shows_effects
        ) and not (self.traits or self.held or self.record.shared or place in self.walked):
            record = self.record
            self.nodes.append(write)
            if record.is_thin and traits & LOCAL:
                record.changed[place] = NONE
            else:
                record.writes.append(write)
                record.changed[place] = write
        else:
            self.write(write)
        return write

    def write(self, write: Write) -> None:
        """Add a write that has been carried out to the record."""
        write.traits |= self.traits
        if self.record.shared:
            self.record.shared.review(write)
        self.record.add(write)
        self.fuel -= 1
        if self.held and id(write.owner.value) in self.held:
            self.refuse(
                Code.NOT_RESTORABLE,
                "an object is changed after it was passed to a deferred call, which would see that",
                "Pass the call a copy.",
            )
        if write.place in self.walked:
            self.unread += [node for node in write.inputs if type(node.value) not in ATOMS]
        if not write.traits & (LOCAL | QUIET) and self.shows_effects:
            shown = write.inputs[1:]
            values = [MISSING if node is write.owner else node.value for node in shown]
            if not (is_immutable(write.old) and all(map(is_immutable, values))):
                self.fuel -= _PREVIEW_STEPS
                write.texts = previews(write.old, values)
