"""Traces one use of JAX, and makes its operation.

Tracing computes no array: JAX is asked only for shapes and types. A function that JAX calls back
is traced like any other code, so what it reads is guarded or becomes an input. JAX itself only
ever runs the graph that this gives.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from sideeffect.backends.jax_callables import is_description, rewired
from sideeffect.backends.jax_operations import (
    ARRAYS,
    Array,
    Callback,
    Expression,
    Operation,
    Recording,
    Slot,
    Step,
    Token,
    signature,
)
from sideeffect.backends.jax_trees import Trees, branches, like, mapped
from sideeffect.codegen.segment import generate_core
from sideeffect.compiler.partition import as_graph
from sideeffect.compiler.runtime import is_of
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, Op, const
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_NUMBERS = (int, float, complex)
_NEEDS_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


class _Attempt:
    """Asks JAX about an expression. Python numbers become operands, unless they are `static`."""

    def __init__(self, m: "JaxTracing", expression: Expression, static: set[Node]) -> None:
        self.m = m
        self.static = static
        self.trees = Trees(m)
        self.operands: dict[Node, int] = {}
        self.numbers: list[Node] = []
        self.origins: dict[int, Node] = {}
        """By the `id` of a template's leaf: the node that it stands for."""
        self.kept: list[object] = []
        self.calls_back = False
        self.error: Exception | None = None
        root = expression.root
        steps = [
            Step(
                [self.trees.open(node, self._leaf) for node in step.args],
                {name: self.trees.open(node, self._leaf) for name, node in step.kwargs.items()},
                step.name,
            )
            for step in expression.steps
        ]
        self.operation = Operation(self._leaf(root) if m.is_array(root) else m.pin(root), steps)
        if not m.is_array(root):
            rewired(root.value, self._adopt)
        self.arrays: list[Array] = []
        self.outcome: Any = None
        self._evaluate(root.value)

    def _adopt(self, function: Any) -> Any:
        callback = self.operation.inner.setdefault(id(function), Callback())
        self._remember(callback, const(function))
        return function

    def _remember(self, leaf: object, node: Node) -> object:
        self.origins[id(leaf)] = node
        self.kept.append(leaf)
        self.calls_back |= type(leaf) is Callback
        return leaf

    def _slot(self, node: Node) -> Slot:
        return Slot(self.operands.setdefault(node, len(self.operands)))

    def _leaf(self, node: Node) -> Any:
        m, kind = self.m, type(node.value)
        if (
            m.is_array(node)
            or kind is np.ndarray
            or (is_of(node.value, np.generic) and not m.is_fixed(node))
        ):
            m.guard_array(node)
            return self._slot(node)
        if kind in _NUMBERS and not m.is_fixed(node):
            if node in self.static:
                return node.value
            self.numbers += [] if node in self.numbers else [node]
            return self._remember(self._slot(node), node)
        if kind in ATOMS or is_description(node.value) or is_of(node.value, np.generic):
            return m.pin(node)
        if callable(node.value) or node in m.expressions:
            return self._remember(Callback(), node)
        if not jax.tree_util.all_leaves([node.value]):
            m.unguarded(f"passes JAX a {name_of_type(kind)}, which is a pytree of its own kind")
        return self._remember(Token(), node)

    def _evaluate(self, root: object) -> None:
        m = self.m
        differentiate = self.calls_back and id(root) not in m.differentiating

        def run(*operands: object) -> None:
            result = self.operation.run(lambda tree: self._fill(tree, operands), differentiate)
            self.outcome = self._outline(result)

        m.differentiating.append(id(root))
        try:
            jax.eval_shape(run, *(_abstract(node.value) for node in self.operands))
        except Exception as error:
            self.error = error
        finally:
            m.differentiating.pop()
            self.trees.passed.clear()
        if any(type(leaf) is Token for leaf in self.kept) and not self.calls_back:
            kind = next(type(self.origins[id(x)].value) for x in self.kept if type(x) is Token)
            m.unguarded(f"passes JAX a {name_of_type(kind)}")

    def _fill(self, template: object, operands: Sequence[object]) -> object:
        trees, items = self.trees, branches(template)
        if items is not None:
            tree = like(template, [self._fill(item, operands) for item in items])
            origin = trees.passed.get(id(template))
            return tree if origin is None else trees.stands_for(tree, origin[1])
        value = template
        if type(template) is Slot:
            value = operands[template.index]
        elif type(template) is Callback:
            value = lambda *args, **kwargs: self._record(template, (args, kwargs))  # noqa: E731
        origin_node = self.origins.get(id(template))
        return value if origin_node is None else trees.stands_for(value, origin_node)

    def _outline(self, tree: object) -> object:
        """A result with slots for its arrays, and nodes for what JAX has only passed through."""
        if id(tree) in self.trees.passed:
            return self.trees.passed[id(tree)][1]
        if (items := branches(tree)) is not None:
            return like(tree, [self._outline(item) for item in items])
        if isinstance(tree, jax.Array):
            self.arrays.append(Array.of(tree))
            return Slot(len(self.arrays) - 1)
        is_static = type(tree) in ATOMS or is_description(tree) or isinstance(tree, np.generic)
        return tree if is_static else Token()

    def _record(self, callback: Callback, given: object) -> object:
        m, trees = self.m, self.trees
        start, outer = len(m.nodes), self.arrays
        self.arrays = []
        pattern = self._outline(given)
        parameters = [m.array(Op.FOREIGN, array, (), "array") for array in self.arrays]
        self.arrays = outer
        args, kwargs = trees.close(pattern, lambda leaf: self._node(leaf, parameters)).inputs
        named = {key.value: value for key, value in m.entries(kwargs)}
        try:
            result = m.call(self.origins[id(callback)], m.elements(args), named)
        except Thrown:
            m.unguarded("raises an exception inside a function that JAX transforms")
        m.refuse_writes(start)
        outputs: list[Node] = []

        def output(node: Node) -> object:
            if not m.is_array(node) and (m.is_fixed(node) or type(node.value) not in _NUMBERS):
                if type(node.value) not in ATOMS:
                    m.unguarded(f"returns a {name_of_type(type(node.value))} to JAX")
                return m.pin(node)
            m.guard_array(node)
            outputs.append(node)
            return Slot(len(outputs) - 1)

        template = Trees(m).open(result, output)
        recording = self._lift(start, _without_nodes(pattern), parameters, outputs, template)
        callback.recordings[signature(given)] = recording

        def like_output(leaf: object) -> object:
            if type(leaf) is not Slot:
                return leaf
            node = outputs[leaf.index]
            if m.is_array(node):
                return Array.of(node.value).zeros()
            return trees.stands_for(jax.lax.full((), type(node.value)()), node)

        return mapped(like_output, template)

    def _lift(
        self,
        start: int,
        pattern: object,
        parameters: list[Node],
        outputs: list[Node],
        template: object,
    ) -> Recording:
        """Move the array operations since `start` into a function of their own."""
        m = self.m
        inside = [node for node in m.nodes[start:] if node in m.operations]
        bound = {*parameters, *inside}
        used = (*(operand for node in inside for operand in node.inputs), *outputs)
        free = [n for n in dict.fromkeys(used) if n not in bound and n.op is not Op.CONST]
        graph = as_graph(m, "callback", inside, [*parameters, *free], outputs)
        for node in inside:
            m.operations.remove(node)
            node.op, node.detail = Op.FOREIGN, "array"
        indexes = [self._slot(node).index for node in free]
        return Recording(pattern, indexes, generate_core(graph), template)

    def _node(self, leaf: object, arrays: Sequence[Node]) -> Node:
        if type(leaf) is Token:
            self.m.unguarded("gets an object from JAX that is neither an array nor a container")
        return arrays[leaf.index] if type(leaf) is Slot else const(leaf)

    def agrees_with(self, other: "_Attempt") -> bool:
        same = self.error is None and self.arrays == other.arrays
        return same and repr(self.outcome) == repr(other.outcome)

    def emit(self, expression: Expression, name: str) -> Node:
        m, operation = self.m, self.operation
        if type(self.outcome) is Token:
            return m.unfinished(expression)
        for node in self.static:
            m.pin(node)
        operation.result = _without_nodes(self.outcome)
        call = (const(operation, name), *self.operands)
        arrays: list[Node] = []
        if type(self.outcome) is Slot:
            arrays = [m.operation(Op.CALL, self.arrays[0], call, ())]
        elif self.arrays:
            several = m.operation(Op.CALL, tuple(self.arrays), call, ())
            arrays = [
                m.operation(Op.ITEM, a, (several, const(i)), None)
                for i, a in enumerate(self.arrays)
            ]
        return self.trees.close(self.outcome, lambda leaf: self._node(leaf, arrays))


def _without_nodes(tree: object) -> object:
    return mapped(lambda leaf: leaf if type(leaf) is Slot else None, tree)


def _abstract(value: object) -> object:
    if type(value) is Array:
        return jax.ShapeDtypeStruct(value.shape, value.dtype, weak_type=value.weak_type)
    return value


def evaluate(m: "JaxTracing", expression: Expression) -> Node:
    """A number stays an operand wherever JAX takes that to mean the same. The rest are guarded."""
    attempt = _Attempt(m, expression, set())
    numbers = attempt.numbers
    if numbers and (attempt.error is not None or not attempt.calls_back):
        flexible, attempt = attempt, _Attempt(m, expression, set(numbers))
        if attempt.error is None and flexible.agrees_with(attempt):
            attempt = flexible
        elif attempt.error is None and len(numbers) > 1:
            for node in numbers:
                other = _Attempt(m, expression, attempt.static - {node})
                attempt = other if other.agrees_with(attempt) else attempt
    name = _name_of(expression)
    if isinstance(attempt.error, _NEEDS_VALUE):
        m.needs_value(f"`{name}`")
    if attempt.error is not None:
        why = str(attempt.error).strip().partition("\n")[0][:200]
        m.refuse(Code.NOT_COMPILABLE, f"JAX cannot trace `{name}`: {why}")
    return attempt.emit(expression, name)


def _name_of(expression: Expression) -> str:
    names = [step.name for step in expression.steps if step.name and step.name != "__getitem__"]
    root = expression.root.value
    if names or type(root) in ARRAYS:
        return names[-1] if names else "getitem"
    name = getattr(root, "__name__", None)
    return name if type(name) is str else name_of_type(type(root))
