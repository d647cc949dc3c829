"""The tracer's decisions about values, each of which becomes a guard."""

from collections.abc import Callable, Hashable, Sequence
from operator import getitem
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    TracebackType,
)
from typing import Any, NoReturn

from sideeffect.compiler.runtime import is_of
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.graph.preview import name_of_type
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.graph.raising import SAFE_ON_NUMBERS, SAFE_OPERATORS
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.interpreter.language.calls import COMPILED
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.shapes import FIXED_SHAPES, Shape
from sideeffect.rules.stubs import code_of

_TYPE, _MRO = const(type), type.__dict__["__mro__"]
_LOADS = frozenset((Op.ATTR, Op.GLOBAL, Op.CELL, Op.ITEM))
_SELF_TYPED = frozenset((Op.CONST, Op.BUILD, Op.METHOD, Op.UNARY, Op.FOREIGN))
_BY_VALUE = frozenset((int, str, bytes))
_ALLOCATORS = (CellType, FunctionType, TracebackType, super, object.__new__)
_NEVER_RAISE = SAFE_OPERATORS | {"not", "bool"}
"""Operators that cannot fail on two ints, or on two floats."""
_DESCRIPTORS = frozenset(
    (FunctionType, classmethod, staticmethod, property, MemberDescriptorType, GetSetDescriptorType)
)
_PINNED_IN_CLASSES = _DESCRIPTORS | {type(None), *METHOD_TYPES}
"""The tracer tells these apart without asking. None switches a special method off."""


def _number_of(node: Node) -> object:
    if node.op is not Op.CONST:
        return node
    return (type(node.value), node.value) if type(node.value) in ATOMS else id(node.value)


def can_fold(value: object, inputs: Sequence[Node]) -> bool:
    """Each NaN is a new one, which containers tell from all others."""
    is_nan = type(value) in (float, complex) and value != value
    return not is_nan and all(node.op is Op.CONST for node in inputs)


class Guards(Machine):
    """Every node means the same when it is computed from the state before the segment.

    Guards are nodes too, in the order of the decisions, so a trace can be cut at any point.
    """

    fast_paths = False

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.fuel = settings.limits.unroll
        self.typed: set[Node] = set()
        """Whose exact type is guarded, or follows from what is."""
        self.pinned: set[Node] = set()
        self.sure: set[Node] = set()
        """Loads, operators and calls that cannot raise, and so may go if nothing needs them."""
        self.old_nodes: set[Node] = set()
        """Reached from inputs and constants by loads alone, and so sure to be old."""
        self.new_nodes: dict[int, Node] = {}
        """By `id`, the objects that every run of the segment makes anew."""
        self.transient: set[int] = set()
        """By `id`, other objects that a run makes anew. No guard can ask for one of these."""
        self.numbered: dict[object, Node] = {}
        self.opened: set[object] = set()
        self.callee = NONE
        """The function that was opened last."""
        self.just_typed: tuple[Node, Node] | None = None
        """The last node whose type was guarded, with the guard, unless a cut could follow it."""

    def unguarded(self, what: str) -> NoReturn:
        ending = "; no guard can cover that" if ", " in what else ", which no guard can cover"
        self.refuse(
            Code.NOT_COMPILABLE,
            f"the function {what}{ending}",
            "Move this out of the compiled function, or let `jit` break here (strict=False).",
        )

    def refill_step_budget(self) -> NoReturn:
        unroll = self.settings.limits.unroll
        self.refuse(
            Code.UNROLL_LIMIT,
            f"the trace is longer than {unroll:,} steps",
            f"Compile the body of the loop instead, or use Limits(unroll={unroll * 10:_}).",
        )

    # Nodes

    def node(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        is_text = op is Op.BUILD and detail is str
        if (is_text or op in (Op.BINARY, Op.UNARY, Op.ITEM)) and can_fold(value, inputs):
            return const(value)
        is_test = op is Op.BINARY and detail in ("is", "is not")
        if is_test and (inputs[0] is inputs[1] or self._must_differ(*inputs)):
            return const(value)
        return self.add(op, value, inputs, detail)

    def add(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        node = Node(op, value, inputs, detail, self.at)
        self.nodes.append(node)
        if op is Op.INPUT or (op in _LOADS and self.is_input(inputs[0])):
            self.old_nodes.add(node)
        elif op is Op.METHOD or (op is Op.BUILD and inputs and detail is not str):
            self.transient.add(id(value))
        elif op in (Op.BINARY, Op.UNARY):
            if detail != "**":
                self.typed.add(node)
            if detail in _NEVER_RAISE or (detail in SAFE_ON_NUMBERS and _are_like_numbers(inputs)):
                self.sure.add(node)
        return node

    def once(self, op: Op, value: object, inputs: tuple[Node, ...], detail: Hashable) -> Node:
        """A node that cannot change in the course of a segment, and so is computed only once."""
        number = (op, detail, *map(_number_of, inputs))
        node = self.numbered.get(number)
        if node is None:
            node = self.numbered[number] = self.add(op, value, inputs, detail)
        return node

    def ask(self, function: Callable[..., Any], *args: Node, repeatable: bool = True) -> Node:
        """Call a function that cannot fail, and whose result always has the same type.

        It is `repeatable` if asking again would give the same answer.
        """
        value = function(*[node.value for node in args])
        node = (self.once if repeatable else self.add)(Op.MAKE, value, (const(function), *args), ())
        self.typed.add(node)
        return node

    def check(self, otherwise: str, function: Callable[..., object], *args: Node) -> Node:
        """Call a function whose failure is a miss. `otherwise` says what a failure now means."""
        try:
            value = function(*[node.value for node in args])
        except Exception as error:
            if from_signal(error):
                raise
            self.unguarded(otherwise)
        return self.add(Op.CALL, value, (const(function), *args), ())

    def make(self, function: Callable[..., object], *args: Node) -> Node:
        if function is object.__new__ and type(args[0].value) is not type:  # it may turn abstract
            if (number := (function, _number_of(args[0]))) not in self.opened:
                self.opened.add(number)
                self.check("makes an instance of an abstract class", function, *args)
        node = self.add(
            Op.MAKE, function(*[arg.value for arg in args]), (const(function), *args), ()
        )
        if function in _ALLOCATORS or is_of(node.value, BaseException):
            return self.note_new(node)
        return node

    def note_new(self, node: Node) -> Node:
        """Note that a node gives a new object of the same type in every run."""
        self.typed.add(node)
        self.old_nodes.discard(node)
        self.new_nodes[id(node.value)] = node
        self.record.new[id(node.value)] = node.value
        return node

    def build(self, kind: type, items: Sequence[Node]) -> Node:
        node = super().build(kind, items)
        return self.note_new(node) if kind in (list, dict, set) else node

    def compute(
        self, op: Op, function: Callable[..., object], inputs: tuple[Node, ...], detail: object
    ) -> Node:
        node = super().compute(op, function, inputs, detail)
        if function is getitem:
            self.typed.add(node)
        return node

    def field(self, owner: Node, name: str) -> Node:
        return self.once(Op.ATTR, getattr(owner.value, name), (owner,), name)

    def is_input(self, node: Node) -> bool:
        return node.op is Op.CONST or node in self.old_nodes

    def is_typed(self, node: Node) -> bool:
        return node.op in _SELF_TYPED or node in self.typed

    def is_fixed(self, node: Node) -> bool:
        return node.op is Op.CONST or node in self.pinned

    def is_new(self, node: Node) -> bool:
        return self.new_nodes.get(id(node.value)) is node

    # Decisions

    def test(self, node: Node) -> bool:
        if not self.is_fixed(node):
            self.pinned.add(node)
            self.nodes.append(Node(Op.GUARD, None, (node,), (node.value, ""), self.at))
        return node.value  # type: ignore[no-any-return]

    def holds(self, left: Node, operator: str, right: Node, outcome: bool = True) -> None:
        """Guard a comparison that runs no code of the user's."""
        if left.op is not Op.CONST or right.op is not Op.CONST or operator == "in":
            node = self.once(Op.BINARY, outcome, (left, right), operator)
            self.test(node)

    def type_of(self, node: Node) -> Any:
        kind = type(node.value)
        if node.op not in _SELF_TYPED and node not in self.typed:
            self.typed.add(node)
            if node.value is None:
                self.holds(node, "is", NONE)
            else:
                self.holds(self.add(Op.MAKE, kind, (_TYPE, node), ()), "is", const(kind))
                self.just_typed = (node, self.nodes[-1])
        return kind

    def pin(self, node: Node) -> Any:
        value = node.value
        if self.is_fixed(node):
            return value
        if type(value) in _BY_VALUE:
            self.type_of(node)
            self.holds(node, "==", const(value))
        elif type(value) in (float, complex, range):
            self.type_of(node)
            self.holds(self.ask(repr, node), "==", const(repr(value)))
        elif node.op is Op.BUILD and type(value) is tuple:
            for item in node.inputs:
                self.pin(item)
        elif id(value) in self.new_nodes or id(value) in self.transient or node.op is Op.FOREIGN:
            self.unguarded(f"depends on which {name_of_type(type(value))} it has just made")
        else:
            if self.just_typed == (node, self.nodes[-1]):  # this guard says more
                self.sure.add(self.nodes[-1])
            name = node.detail if node.op is Op.GLOBAL and type(value) is ModuleType else None
            self.holds(node, "is", const(value, name and f"module_{name}"))
        self.pinned.add(node)
        self.typed.add(node)
        return value

    def is_(self, node: Node, other: Node) -> bool:
        same = node.value is other.value
        if node is not other and not self._must_differ(node, other):
            self.holds(node, "is", other, same)
        return same

    def _must_differ(self, node: Node, other: Node) -> bool:
        if (
            self.is_typed(node)
            and self.is_typed(other)
            and type(node.value) is not type(other.value)
        ):
            return True
        return any(
            self.is_new(new) and (self.is_input(old) or self.is_new(old))
            for new, old in ((node, other), (other, node))
        )

    # Classes and functions

    def shape(self, cls: type) -> Shape:
        if (shape := self.shapes.get(id(cls)) or FIXED_SHAPES.get(id(cls))) is not None:
            return shape
        shape = super().shape(cls)
        if shape.fixed:
            return shape
        if not all(type(name) is str for _, space, _ in shape.bases for name in space):
            self.unguarded("uses a class that has a key which is not a string")
        # CPython refuses new `__bases__` for a class whose only base is `object`.
        if len(shape.bases) != 2:
            plain = type(cls) is type
            order = (
                self.field(const(cls), "__mro__") if plain else self.ask(_MRO.__get__, const(cls))
            )
            self.holds(order, "is", const(order.value, f"mro_of_{name_of_type(cls)}"))
        return shape

    def search(
        self, bases: Sequence[tuple[type, dict[str, object], bool]], name: str
    ) -> Node | None:
        for base, space, fixed in bases:
            if not fixed:
                if (found := self.find_in_class(base, space, name)) is not None:
                    return found
            elif name in space:
                return const(space[name])
        return None

    def class_dict(self, cls: type, space: dict[str, object]) -> Node:
        return const(space, f"vars({name_of_type(cls)})")

    def find_in_class(self, cls: type, space: dict[str, object], name: str) -> Node | None:
        holder = self.class_dict(cls, space)
        if name not in space:
            self.holds(const(name), "in", holder, False)
            return None
        node = self.once(Op.ITEM, space[name], (holder, const(name)), None)
        return const(self.pin(node)) if type(node.value) in _PINNED_IN_CLASSES else node

    def open(self, function: Node) -> CodeType:
        """A closure or an argument is guarded by its parts, so that the guard does not hold it."""
        self.callee, value = function, function.value
        code = code_of(value)
        if code.co_filename == COMPILED or self.is_new(function):
            return code
        source = function.inputs[0] if function.op in _LOADS else function
        if value.__closure__ is None and self.is_fixed(source):
            self.pin(function)
        if self.is_fixed(function):
            function = const(value)
        if (number := _number_of(function)) not in self.opened:
            self.opened.add(number)
            label = f"code_of_{code.co_name.strip('<>')}"
            self.holds(self.field(function, "__code__"), "is", const(code, label))
            if function.op is not Op.CONST:
                for name in ("__globals__", "__builtins__"):
                    self.holds(self.field(function, name), "is", const(getattr(value, name), name))
        return code

    def cells(self, function: Node) -> Sequence[Node]:
        if self.is_fixed(function) or self.is_new(function):
            return super().cells(function)
        closure = self.field(function, "__closure__")
        return [
            self.once(Op.ITEM, cell, (closure, const(index)), None)
            for index, cell in enumerate(closure.value)
        ]

    def receiver_of(self, method: Node, descriptor: Any) -> Node:
        """Bound C methods are equal when they are one function, bound to one object."""
        receiver = self.field(method, "__self__")
        self.type_of(receiver)
        again = self.add(
            Op.METHOD, method.value, (const(descriptor), receiver), descriptor.__name__
        )
        self.holds(method, "==", again)
        return receiver


def _are_like_numbers(operands: tuple[Node, ...]) -> bool:
    kind = type(operands[0].value)
    return kind in (int, float) and type(operands[-1].value) is kind
