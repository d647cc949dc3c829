"""Asks JAX what one expression would give, and makes its operation.

Nothing is computed: JAX runs the expression on copies whose arrays are tracers. What it changes in
those copies becomes writes of the trace.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import zip_longest
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from sideeffect.backends.jax_callables import (
    LIBRARIES,
    held_by,
    is_description,
    is_unraveller,
    is_users,
    module_of,
    package_of,
    transform_of,
)
from sideeffect.backends.jax_callbacks import NUMBERS, Carried, Recorder
from sideeffect.backends.jax_nodes import Trees
from sideeffect.backends.jax_operations import (
    REF,
    Array,
    Callback,
    Expression,
    Operation,
    Slot,
    Step,
    Token,
    Unfinished,
    only_slots,
    parameters_of,
)
from sideeffect.backends.jax_trees import (
    Fields,
    differences,
    fields_of,
    is_module,
    is_mutable,
    leaves_of,
    mapped,
    paired,
    rebuilt,
)
from sideeffect.compiler.runtime import is_of
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, Write, const
from sideeffect.graph.preview import name_of_type

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_WRAPPERS = ("equinox._ad", "equinox._vmap_pmap", "flax.nnx.transforms.autodiff")
"""The modules whose transformations keep the user's function, in a field or in a closure."""
_LAYERS = ("equinox", "flax.nnx", "flax.linen")
_TAKE_A_FUNCTION = "scan map jvp vmap grad value_and_grad jacfwd jacrev checkpoint jit".split()


class Kind(Enum):
    """Whose callable the root is."""

    JAX = auto()
    TREES = auto()
    """One of `jax.tree`, which leaves Python numbers as they are."""
    JITTED = auto()
    """The user's, but wrapped in `jax.jit`. JAX has it traced once, and keeps that."""
    FRAMEWORK = auto()


class Attempt:
    """Python numbers become operands, unless they are `fixed` or are settings of a layer."""

    def __init__(
        self,
        m: "JaxTracing",
        expression: Expression,
        kind: Kind,
        fixed: frozenset[Node] = frozenset(),
        carried: Carried | None = None,
    ) -> None:
        self.m, self.kind, self.fixed = m, kind, fixed
        self.root = expression.root
        self.module = module_of(self.root.value)
        self.trees = Trees(m)
        self.operands: dict[Node, int] = {}
        self.numbers: list[Node] = []
        self.statics: list[tuple[object, bool]] = []
        """The objects that JAX is given as they are, and whether each is a library's own field."""
        self.origins: dict[int, Node] = {}
        """By the `id` of a template's leaf: the node that it stands for."""
        self.leaves: list[object] = []
        self.carried: Carried = carried or {}
        self.found: Carried = {}
        """The slots that a callback under `scan` or its kin has been seen to assign."""
        self.exported: list[Node] = []
        self.first_write: Write | None = None
        self.arrays: list[Array] = []
        self.outcome: Any = None
        """A template of the value, and of the values of `changes`."""
        self.changes: list[tuple[Node, object]] = []
        self.is_opaque = False
        """Whether the value is of no use but to go on with, as `grad(f)` is."""
        self.jaxpr: Any = None
        self.error: Exception | None = None
        self.tracers: dict[Node, object] = {}
        """While JAX runs: what it has been given for each of the arrays."""
        self.operation = Operation(transform_of(self.root.value))
        for state, array in self.carried.values():
            assert state.before is not None
            self.operation.state.append((array, self.slot(m.operand(state.before)).index))
        steps = tuple(self._open_step(step, not n) for n, step in enumerate(expression.steps))
        self.operation.call = (self._open_root(), steps)

    @property
    def calls_back(self) -> bool:
        return any(type(leaf) is Callback for leaf in self.leaves)

    @property
    def passes_numbers(self) -> bool:
        """Whether JAX hands on a number that it does not compute with."""
        return self.calls_back or self.kind is Kind.TREES

    # From nodes to templates

    def _open_root(self) -> object:
        m, root = self.m, self.root
        if m.is_array(root):
            return self._leaf(root, None)
        held: dict[int, Node] = {}
        if self.kind is Kind.JAX or self.module in _WRAPPERS:
            held = m.pin_wrapper(root)
        else:
            m.pin(root)
        for number, node in held.items():
            self.operation.inner[number] = self._remember(Callback(), node)
        if not held and self.kind in (Kind.FRAMEWORK, Kind.JITTED):
            self.statics.append((root.value, False))
        return root.value

    def _open_step(self, step: Step, is_first: bool) -> Step:
        args = [
            self._remember(Callback(), node)
            if is_first and not index and self._is_transformed(node)
            else self.trees.open(
                node, self._leaf, object if self._is_filtered(node, index) else None
            )
            for index, node in enumerate(step.args)
        ]
        kwargs = {name: self.trees.open(node, self._leaf) for name, node in step.kwargs.items()}
        return Step(tuple(args), kwargs, step.name)

    def _is_filtered(self, node: Node, index: int) -> bool:
        """Whether Equinox may differentiate the arrays in it, and so tells them from numbers."""
        is_plain = type(node.value) in (*NUMBERS, dict, list, tuple)
        return self.module == "equinox._ad" and index < 2 and is_plain

    def _is_transformed(self, node: Node) -> bool:
        """Whether it is a module that stands where a function does, as in `vmap(model)(x)`."""
        takes_one = getattr(self.root.value, "__name__", "") in _TAKE_A_FUNCTION
        return (
            self.kind is Kind.JAX and takes_one and callable(node.value) and is_module(node.value)
        )

    def _remember(self, leaf: Any, node: Node) -> Any:
        if type(leaf) is Callback and type(node.value) is FunctionType:
            leaf.parameters = parameters_of(node.value)
        self.origins[id(leaf)] = node
        self.leaves.append(leaf)
        return leaf

    def slot(self, node: Node) -> Slot:
        return Slot(self.operands.setdefault(node, len(self.operands)))

    def static(self, node: Node, within: type | None = None) -> object:
        """An object that is guarded to be this very one."""
        for part in node.inputs if node.op is Op.METHOD else (node,):
            self.m.pin(part)
        if type(node.value) not in ATOMS:
            self.trees.stands_for(node.value, node)
        self.statics.append((node.value, within is not None and package_of(within) in LIBRARIES))
        return node.value

    def may_change(self, node: Node, within: type | None) -> bool:
        """Whether it is a number that should be an operand. Those of a layer are its settings."""
        if type(node.value) not in NUMBERS or self.m.is_fixed(node):
            return False
        if within is None:
            return True
        is_layer = any(base.__module__.startswith(_LAYERS) for base in within.__mro__)
        return not is_layer and self.kind is not Kind.FRAMEWORK

    def _leaf(self, node: Node, within: type | None) -> Any:
        m, value, kind = self.m, node.value, type(node.value)
        is_exact = within is not None or self.kind is Kind.TREES
        is_host = kind is np.ndarray or (is_of(value, np.generic) and not m.is_fixed(node))
        if m.is_array(node) or (is_host and not is_exact):
            return self.slot(m.operand(node))
        if self.may_change(node, within):
            if node in self.fixed:
                return value
            self.numbers += [] if node in self.numbers else [node]
            return self._remember(self.slot(m.operand(node)), node)
        if is_of(value, np.generic) and not m.is_fixed(node):
            m.holds(node, "==", const(value))
            return value
        if kind in ATOMS or kind is REF or is_description(value) or is_of(value, np.generic):
            return self.static(node)
        if self._is_callback(node, within):
            return self._remember(Callback(), node)
        if not (is_exact and kind in (np.ndarray, set)) and not jax.tree_util.all_leaves([value]):
            m.unguarded(f"passes JAX a {name_of_type(kind)}, which is a pytree of its own kind")
        if within is not None or (self.kind is not Kind.JAX and not m.is_new(node)):
            return self.static(node, within)
        return self._remember(Token(), node)

    def _is_callback(self, node: Node, within: type | None) -> bool:
        value = node.value
        if type(value) is Unfinished or not callable(value):
            return type(value) is Unfinished
        if self.kind is Kind.JITTED or self.module.startswith("flax.linen"):
            return False
        is_made = not self.m.is_input(node) and not self.m.is_fixed(node)
        if within is not None:
            return within.__module__ in _WRAPPERS and (is_made or is_users(value))
        return self.kind is not Kind.FRAMEWORK or is_made or bool(held_by(value))

    # Asking JAX

    def ask(self) -> None:
        m, number = self.m, id(self.root.value)
        differentiate = self.calls_back and number not in m.differentiating
        tokens = [self.origins[id(leaf)] for leaf in self.leaves if type(leaf) is Token]
        if tokens and not self.calls_back:
            m.unguarded(f"passes JAX a {name_of_type(type(tokens[0].value))}")
        m.differentiating.append(number)
        try:
            run = jax.make_jaxpr(lambda *operands: self._run(operands, differentiate))
            self.jaxpr = run(*self.abstract_operands()).jaxpr
        except Exception as error:
            self.error = error
        finally:
            m.differentiating.pop()
            self.trees.passed.clear()
            self.tracers.clear()

    def abstract_operands(self) -> list[object]:
        return [
            jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) if type(x) is Array else x
            for x in (node.value for node in self.operands)
        ]

    def _run(self, operands: Sequence[object], differentiate: bool) -> None:
        trees, nodes = self.trees, list(self.operands)

        def fill(leaf: object) -> object:
            value = leaf
            if type(leaf) is Slot:
                value = operands[leaf.index]
                if self.m.is_array(nodes[leaf.index]):
                    self.tracers[nodes[leaf.index]] = value
                if not self.passes_numbers:
                    return value
            elif type(leaf) is Callback:
                value = leaf.as_function(lambda given: Recorder(self, leaf, given).run())
            origin = self.origins.get(id(leaf))
            return value if origin is None else trees.stands_for(value, origin)

        made: dict[int, Any] = {}
        call = mapped(fill, self.operation.call, made)
        before: dict[int, tuple[Node, Fields]] = {}
        for number, copy in made.items():
            if number in trees.passed:
                trees.stands_for(copy, node := trees.passed[number][1])
                if is_mutable(copy):
                    before[number] = (node, fields_of(copy) or {})
        value = self.operation.run(call, fill, differentiate)
        changed = []
        for number, (node, fields) in before.items():
            if type(made[number]) is list and len(made[number]) != len(fields):
                self.m.unguarded("lets a library change the length of a list")
            for key, item in differences(fields, fields_of(made[number]) or {}).items():
                self.operation.changes.append((number, key))
                self.changes.append((node, key))
                changed.append(item)
        self.is_opaque = callable(value) or type(value).__name__.startswith(("_Index", "Window"))
        given = {id(tracer): node for node, tracer in self.tracers.items()}
        self.outcome = self.outline((value, changed), self.arrays, given)
        self.is_opaque &= Token in map(type, leaves_of(self.outcome)) and not changed

    def outline(self, tree: object, arrays: list[Array], given: dict[int, Node]) -> object:
        """A template with slots for the arrays, and nodes for what JAX has only passed through."""
        made: dict[int, object] = {}

        def outlined(part: Any) -> object:
            if (node := self.trees.node_for(part) or given.get(id(part))) is not None:
                return node
            if id(part) not in made:
                if (fields := fields_of(part)) is not None:
                    made[id(part)] = rebuilt(
                        type(part), {k: outlined(x) for k, x in fields.items()}
                    )
                elif isinstance(part, jax.Array):
                    arrays.append(Array.of(part))
                    return Slot(len(arrays) - 1)
                else:
                    return part if _is_constant(part) else Token()
            return made[id(part)]

        return outlined(tree)

    def agrees_with(self, other: "Attempt") -> bool:
        if self.error is not None or (self.arrays, self.changes) != (other.arrays, other.changes):
            return False
        mine, theirs = (_summary(attempt.outcome) for attempt in (self, other))
        return all(a is b or (type(a) is type(b) and a == b) for a, b in zip_longest(mine, theirs))

    # From templates to nodes

    def node_for(self, leaf: object, arrays: Sequence[Node]) -> Node:
        if type(leaf) is Token:
            self.m.unguarded("gets an object from JAX that is neither an array nor a container")
        return arrays[leaf.index] if type(leaf) is Slot else const(leaf)

    def finish_operation(self) -> None:
        operation, count = self.operation, len(self.arrays)
        written = [Slot(count + index) for index in range(len(operation.state))]
        operation.result = (*only_slots(self.outcome), written)  # type: ignore[misc]
        operation.is_single = count == 1 and not written
        operation.size += len(self.jaxpr.eqns)
        operation.has_effects |= bool(self.jaxpr.effects)

    def emit(self, name: str) -> Node:
        m, operation = self.m, self.operation
        for node in self.fixed:
            m.pin(node)
        call = (const(operation, name), *self.operands)
        shapes = [*self.arrays, *(array for array, _ in operation.state)]
        arrays: list[Node] = []
        if operation.is_single:
            arrays = [m.array(Op.CALL, shapes[0], call, ())]
        elif shapes or operation.has_effects:
            several = m.add(Op.CALL, tuple(shapes), call, ())
            own = shapes[: len(shapes) - len(self.exported)]
            arrays = [m.array(Op.ITEM, a, (several, const(i)), None) for i, a in enumerate(own)]
            self._release(several, len(own))
        for (state, _), node in zip(self.carried.values(), arrays[len(self.arrays) :], strict=True):
            state.store(node)
        value, changed = self.outcome
        if self.root.value is jax.vjp or self.root.value is jax.linearize:
            if operation.has_effects:
                m.unguarded(f"passes `{name}` a function that has effects in JAX")
            linear = Expression(const(operation.linear_part(), name), (Step((*self.operands,)),))
            value = (value[0], m.unfinished(linear), *value[2:])

        def close(tree: object) -> Node:
            return self.trees.close(tree, lambda leaf: self.node_for(leaf, arrays))

        result, items = close(value), [None if x is MISSING else close(x) for x in changed]
        for (owner, key), item in zip(self.changes, items, strict=True):
            self.trees.put(owner, key, item)
        return result

    def _release(self, several: Node, first: int) -> None:
        """The arrays that a callback has stored become results of the operation."""
        if exported := set(self.exported):
            self.m.nodes[:] = [node for node in self.m.nodes if node not in exported]
        for index, node in enumerate(self.exported, first):
            node.op, node.inputs, node.detail = Op.ITEM, (several, const(index)), None
            self.m.nodes.append(node)


def _is_constant(value: Any) -> bool:
    """Whether an object that a library gives will be the same, or as good, in every call."""
    kind = type(value)
    if kind in ATOMS or value is MISSING or kind in (frozenset, ModuleType):
        return True
    if is_of(value, type | Enum | np.generic) or is_description(value) or is_unraveller(value):
        return True
    if kind is FunctionType:
        return "<" not in value.__code__.co_qualname and value.__closure__ is None
    is_sentinel = package_of(kind) in LIBRARIES - {"jax", "jaxlib", "numpy"} or kind is object
    return is_sentinel and not callable(value) and not getattr(value, "__dict__", None)


def _summary(template: object) -> list[object]:
    parts = (part for part, _ in paired(template, template))
    return [x if fields_of(x) is None and type(x) is not Token else type(x) for x in parts]
