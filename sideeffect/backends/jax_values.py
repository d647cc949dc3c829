"""What the tracer knows of arrays: their guards, and the values that wait for the core."""

from collections.abc import Callable, Sequence
from io import IOBase
from operator import attrgetter
from types import FrameType, FunctionType
from typing import Any, NoReturn

import numpy as np
from jax._src import config

from sideeffect.backends.jax_callables import enters_jax, held_by, is_users
from sideeffect.backends.jax_callbacks import State, States
from sideeffect.backends.jax_operations import (
    ARRAY,
    ARRAYS,
    Array,
    Deferred,
    Expression,
    Unfinished,
    is_operation,
    operation_of,
)
from sideeffect.compiler import runtime
from sideeffect.compiler.places import Place
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, Op, Write, const
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.record import CELL_CONTENTS

_GUARDED_ALONE = 8
"""So many arrays get guards of their own, which `explain` can name. One guard covers the rest."""
_STEPS_PER_LEAF = 400
"""What a segment may spend beyond `Limits.unroll`, for each leaf of the largest tree."""
_STRUCTURAL = frozenset(
    map(id, (runtime.all_atoms, len, list.__len__, dict.__len__, dict.keys, dict.__contains__))
)
"""What these say of a container does not depend on the values in it."""
_aval = attrgetter("aval")
_OPTIONS = (config.default_prng_impl, config.legacy_prng_key, config.debug_nans, config.debug_infs)
"""Those that `jax.jit` does not tell its own traces apart by."""
_value = attrgetter("value")


def configuration() -> tuple[object, ...]:
    """All of JAX's options that could change a result."""
    return *map(_value, _OPTIONS), config.trace_context()


def are_arrays(*arrays: object) -> bool:
    return {*map(type, arrays)} == {ARRAY}


def have_shapes(shapes: list[object], *arrays: object) -> bool:
    return list(map(_aval, arrays)) == shapes


class ArrayValues(Tracing):
    pins_keys = True
    uses_stand_ins = True
    breaks_anywhere = True

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.origins: dict[int, Node] = {}
        """By the `id` of a stand-in, the node that made it."""
        self.waiting: set[Node] = set()
        """The nodes whose values are made up, or hold such, as they depend on those of arrays."""
        self.shaped: set[Node] = set()
        self.differentiating: list[int] = []
        self.callbacks: list[int] = []
        """Where in the trace each of the running callbacks began."""
        self.stores: list[States] = []
        """The slots that each of those has set, if JAX may run it any number of times."""
        self.provisional: list[Callable[[], int]] = []
        """The segment holds only while these give what they give now."""
        self.references: dict[Node, Node] = {}
        """For each `jax.Ref` that the segment has made, a new list that has its array."""
        self.recordings = 0
        """How many callbacks have been traced."""
        self.has_output = self.has_logged = False
        self._in_bulk: dict[Node, None] = {}
        self._arrays_seen = self._largest_tree = 0
        self._snapshots: dict[Node, Node] = {}
        self._is_configured = False

    # What the backend is given

    def is_array(self, node: Node) -> bool:
        return type(node.value) in ARRAYS

    def has_shape(self, node: Node) -> bool:
        return self.is_array(node) or is_of(node.value, np.ndarray | np.generic)

    def is_value(self, node: Node) -> bool:
        return self.is_array(node) or is_operation(node) or super().is_value(node)

    def belongs_in_core(self, node: Node) -> bool:
        return is_operation(node)

    def is_stand_in(self, node: Node) -> bool:
        return node.op is Op.FOREIGN and node.detail == "array"

    def is_pending(self, node: Node) -> bool:
        return node.op is Op.CALL and type(node.inputs[0].value) is Deferred

    def has_effects(self, node: Node) -> bool:
        return (operation := operation_of(node)) is not None and operation.has_effects

    def count_operations(self, nodes: Sequence[Node]) -> int:
        return sum(max(1, each.size) for each in map(operation_of, nodes) if each is not None)

    @staticmethod
    def is_array_operation(frame: FrameType) -> bool:
        return enters_jax(frame)

    def example(self, node: Node) -> object:
        return Array.of(node.value) if self.has_shape(node) else node.value

    def has_finalizer(self, value: object) -> bool:
        is_jax = type(value) in ARRAYS or type(value).__module__.startswith("jax")
        return not is_jax and super().has_finalizer(value)

    def allow_for_tree(self, leaves: int) -> None:
        """A larger model takes a longer trace, though no loop is longer than it has to be."""
        if leaves > self._largest_tree:
            self.fuel += (leaves - self._largest_tree) * _STEPS_PER_LEAF
            self._largest_tree = leaves

    # Nodes

    def add(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        node = super().add(op, value, inputs, detail)
        if not self.waiting.isdisjoint(inputs) and self._depends_on_values(node):
            self.waiting.add(node)
        return node

    def _depends_on_values(self, node: Node) -> bool:
        callee = node.inputs[0].value if node.op in (Op.CALL, Op.MAKE) else None
        if callee is type or (node.op is Op.BINARY and node.detail in ("is", "is not")):
            return False
        if any(
            not is_of(n.value, list | dict | tuple) and not self.is_new(n)
            for n in self.waiting.intersection(node.inputs)
        ):
            return True
        is_key = node.op is Op.BINARY and node.detail == "in" and is_of(node.inputs[1].value, dict)
        return not (self.is_array(node) or is_key or id(callee) in _STRUCTURAL)

    def add_write(self, write: Write) -> None:
        super().add_write(write)
        self.has_output |= write.op is Op.OUTPUT
        if write.traits & LOCAL:
            if not self.waiting.isdisjoint(write.inputs):
                self.waiting.update((write, write.owner))
            if is_of(write.owner.value, np.ndarray):
                self._snapshots.clear()

    def before_reading(self, value: object) -> None:
        if self.has_logged and is_of(value, IOBase):
            self.unguarded("uses a stream that an earlier log record may go to")
        super().before_reading(value)

    def before_store(
        self,
        place: Place,
        key: object,
        load: Callable[[], Node | None],
        store: Callable[[Node], None],
    ) -> None:
        for states in self.stores:
            if (place, key) not in states:
                states[place, key] = State(load(), load, store)

    def node(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        """The same arithmetic is done once, as each number passed to JAX costs microseconds."""
        # A zero constant is left out, as 0.0 equals -0.0.
        is_arithmetic = op is Op.BINARY and type(value) is float
        if is_arithmetic and not all(node.op is Op.CONST for node in inputs):
            if all(node.op is not Op.CONST or node.value for node in inputs):
                return self.once(op, value, inputs, detail)
        return super().node(op, value, inputs, detail)

    def array(self, op: Op, like: Array, inputs: tuple[Node, ...], detail: object) -> Node:
        node = self.add(op, Array(like.shape, like.dtype, like.weak_type), inputs, detail)
        self.typed.add(node)
        self.origins[id(node.value)] = node
        return node

    def unfinished(self, expression: Expression) -> Node:
        """Generated code takes the steps themselves, in case the program keeps what they give."""
        node = expression.root
        for args, kwargs, name in expression.steps:
            call = (node, *args, *kwargs.values())
            op, inputs, detail = (Op.ATTR, (node,), name) if name else (Op.CALL, call, (*kwargs,))
            node = self.add(op, Unfinished(expression), inputs, detail)
            self.sure.add(node)
            self.old_nodes.discard(node)
        self.typed.add(node)
        self.transient.add(id(node.value))
        self.origins[id(node.value)] = node
        return node

    def deferred(
        self, function: Any, sample: object, args: Sequence[Node], names: tuple[str, ...] = ()
    ) -> Node:
        """A call on real arrays, once the core has run. Until then, `sample` stands for it."""
        if any(map(self.is_inner, args)):
            self.needs_value(f"`{function.__name__}` in a function that JAX transforms")
        callee = const(Deferred(function), function.__name__)
        node = self.add(Op.CALL, sample, (callee, *args), names)
        self.typed.add(node)
        self.waiting.add(node)
        return node

    def is_inner(self, node: Node) -> bool:
        """Whether it is, or holds, an array of a running callback. Eager JAX has a tracer."""
        if self.callbacks and type(node.value) is Array:
            return self.origin(node) in self.nodes[self.callbacks[0] :]
        return node.op is Op.BUILD and any(map(self.is_inner, node.inputs))

    def origin(self, node: Node) -> Node:
        """The node that made a stand-in, which may since have passed through a container."""
        first = self.origins[id(node.value)]
        if first is not node:
            self.holds(node, "is", first)
        return first

    def operand(self, node: Node) -> Node:
        """What the core takes for an array or a number."""
        if node in self.waiting:
            self.needs_value("this")
        if type(node.value) is Array:
            return self.origin(node)
        self.guard_array(node)
        if type(node.value) is not np.ndarray:
            return node
        if node not in self._snapshots:  # the core runs later, and JAX may read later still
            copy = self.add(Op.CALL, node.value.copy(), (const(np.ndarray.copy), node), ())
            self.sure.add(copy)
            self.typed.add(copy)
            self.shaped.add(copy)
            self._snapshots[node] = self._snapshots[copy] = copy
        return self._snapshots[node]

    # Guards

    def type_of(self, node: Node) -> Any:
        kind = type(node.value)
        if kind is Array or kind is Unfinished:
            self.origin(node)
            return node.value.kind if kind is Array else FunctionType
        if kind is ARRAY and node not in self.typed and self.is_input(node):
            self._arrays_seen += 1
            if self._arrays_seen > _GUARDED_ALONE and node.op not in (Op.INPUT, Op.CONST):
                self.typed.add(node)
                self._in_bulk[node] = None
        return super().type_of(node)

    def guard_array(self, node: Node) -> None:
        value = node.value
        self.type_of(node)
        if node in self.shaped or type(value) is Array or not self.has_shape(node):
            return
        self.shaped.add(node)
        if node not in self._in_bulk and node.op is not Op.CONST:
            self.holds(self.field(node, "shape"), "==", const(value.shape))
            self.holds(self.field(node, "dtype"), "==", const(value.dtype, str(value.dtype)))
            if type(value) is ARRAY:
                self.test(self.field(node, "weak_type"))

    def add_last_guards(self) -> None:
        self.waiting.clear()  # the guards on aliasing that follow can wait for the core
        kept = set(self.nodes)
        arrays = [node for node in self._in_bulk if node in kept]
        if arrays:
            self.test(self.ask(are_arrays, *arrays, repeatable=False))
        if shaped := [node for node in arrays if node in self.shaped]:
            shapes = const([node.value.aval for node in shaped], "shapes")
            self.test(self.ask(have_shapes, shapes, *shaped, repeatable=False))
        for function in self.provisional:
            now = self.ask(function, repeatable=False)
            self.test(self.add(Op.BINARY, True, (now, const(now.value)), "=="))

    def guard_configuration(self) -> None:
        if not self._is_configured:
            self._is_configured = True
            now = self.ask(configuration)
            self.holds(now, "==", const(now.value, "as_traced"))
            if config.debug_nans.value or config.debug_infs.value:
                self.unguarded("runs while JAX checks each operation for NaNs or infinities")

    def pin_wrapper(self, node: Node) -> dict[int, Node]:
        """Guard one of JAX's callables. Gives the user's functions inside it, by their `id`.

        One in a variable may have been made just before a break, and is guarded by its parts.
        """
        if node.op is not Op.INPUT or type(node.value) is not FunctionType:
            inner = [] if is_users(self.pin(node)) else held_by(node.value)
            return {id(function): const(function) for function in inner}
        found: dict[int, Node] = {}
        pending, seen = [node], set()
        for part in pending:
            if id(part.value) in seen and type(part.value) is FunctionType:
                continue
            seen.add(id(part.value))
            if is_users(part.value):
                found[id(part.value)] = part
            elif self.type_of(part) is FunctionType and part.value.__closure__:
                self.open(part)
                loads = (
                    self.load_member(x, CELL_CONTENTS, "cell", Op.CELL) for x in self.cells(part)
                )
                pending += filter(None, loads)
            elif type(part.value) in (tuple, list):
                pending += self.elements(part)
            elif type(part.value) is dict:
                pending += (item for _, item in self.entries(part))
            else:
                found |= {id(function): const(function) for function in held_by(self.pin(part))}
        return found

    # Values that are not known yet

    def needs_value(self, what: str) -> NoReturn:
        self.refuse(
            Code.ARRAY_VALUE_NEEDED,
            f"{what} needs the value of an array, which is not known until JAX has run",
            "Keep the array as it is, use jnp.where or lax.cond, or let `jit` break here.",
        )

    def test(self, node: Node) -> bool:
        if node in self.waiting:
            self.needs_value("a branch" if type(node.value) in ATOMS else "this")
        return super().test(node)

    def pin(self, node: Node) -> Any:
        if node in self.waiting or type(node.value) is Array:
            self.needs_value("this")
        return super().pin(node)

    def raising(
        self, error: BaseException, function: Any, args: Sequence[Node], keywords: tuple[str, ...]
    ) -> Thrown:
        if any(node in self.waiting or type(node.value) is Array for node in args):
            self.needs_value("this")
        return super().raising(error, function, args, keywords)
