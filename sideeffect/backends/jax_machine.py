"""The tracer for `backend="jax"`: arrays are values, and what JAX does to them is the core."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import jax
import numpy as np

from sideeffect.backends.jax_callables import Role, is_description, role_of
from sideeffect.backends.jax_evaluation import evaluate
from sideeffect.backends.jax_operations import ARRAYS, Array, Expression, Step
from sideeffect.backends.jax_trees import Trees, branches, mapped, paired
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, FALSE, TRUE, Node, Op, Write, const
from sideeffect.graph.operators import UNARY
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.language.calls import NO_KWARGS
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.language.operators import FUNCTIONS
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.rules import Args, Kwargs, Rule, Use

_TEXTS = (str, repr, ascii, format, str.format, str.__mod__)
_WALKERS = (list, tuple, sorted)
_TREE_METHODS = frozenset(("unflatten", "flatten_up_to"))
_CONFIG = const(jax.config, "jax.config")


class JaxTracing(Tracing):
    pins_keys = True

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.operations: set[Node] = set()
        self.waiting: set[Node] = set()
        """The nodes that have no real value until the core has run."""
        self.shaped: set[Node] = set()
        self.expressions: dict[Node, Expression] = {}
        """What is only of use once more is done to it, such as `x.at` or `grad(f)`."""
        self.differentiating: list[int] = []

    # Arrays as values

    def is_array(self, node: Node) -> bool:
        return type(node.value) in ARRAYS

    def is_value(self, node: Node) -> bool:
        return self.is_array(node) or node in self.operations or super().is_value(node)

    def belongs_in_core(self, node: Node) -> bool:
        return node in self.operations

    def example(self, node: Node) -> object:
        return Array.of(node.value) if self._has_shape(node) else node.value

    def _has_shape(self, node: Node) -> bool:
        return self.is_array(node) or is_of(node.value, np.ndarray | np.generic)

    def has_finalizer(self, value: object) -> bool:
        return type(value) not in ARRAYS and super().has_finalizer(value)

    def add(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        node = super().add(op, value, inputs, detail)
        if op is not Op.BUILD or detail is str:
            if type(value) is Array or not self.waiting.isdisjoint(inputs):
                self.waiting.add(node)
        return node

    def node(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        """The same arithmetic is done once, as each number passed to JAX costs microseconds."""
        # A zero constant is left out, as 0.0 equals -0.0.
        is_arithmetic = op is Op.BINARY and type(value) is float
        if is_arithmetic and not all(node.op is Op.CONST for node in inputs):
            if all(node.op is not Op.CONST or node.value for node in inputs):
                return self.once(op, value, inputs, detail)
        return super().node(op, value, inputs, detail)

    def array(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object) -> Node:
        node = self.add(op, value, inputs, detail)
        self.typed.add(node)
        self.shaped.add(node)
        self.waiting.add(node)
        return node

    def operation(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object) -> Node:
        self.pin(self.field(_CONFIG, "x64_enabled"))
        node = self.array(op, value, inputs, detail)
        self.operations.add(node)
        return node

    def unfinished(self, expression: Expression) -> Node:
        node = self.foreign(Expression, "function")
        self.expressions[node] = expression
        return node

    def guard_array(self, node: Node) -> None:
        value = node.value
        self.type_of(node)
        if node not in self.shaped and self._has_shape(node) and node.op is not Op.CONST:
            self.shaped.add(node)
            self.holds(self.field(node, "shape"), "==", const(value.shape))
            self.holds(self.field(node, "dtype"), "==", const(value.dtype, str(value.dtype)))
            if hasattr(value, "weak_type"):
                self.test(self.field(node, "weak_type"))

    def type_of(self, node: Node) -> Any:
        if node in self.expressions:
            return type(self.type_of)
        kind = super().type_of(node)
        return node.value.kind if kind is Array else kind

    def test(self, node: Node) -> bool:
        if node in self.waiting:
            self.needs_value("this")
        return super().test(node)

    def needs_value(self, what: str) -> NoReturn:
        self.refuse(
            Code.ARRAY_VALUE_NEEDED,
            f"{what} needs the value of an array, which is not known until JAX has run",
            "Keep the array as it is, use jnp.where or lax.cond, or let `jit` break here.",
        )

    def refuse_writes(self, start: int) -> None:
        """JAX runs a callback a number of times that is its own business."""
        new = set(self.nodes[start:])
        copies = {place.copy for place in self.places.values()}
        for node in self.nodes[start:]:
            if isinstance(node, Write):
                if not (node.traits & LOCAL and (node.owner in new or node.owner in copies)):
                    self.at, self.site = node.location, node.site
                    self.refuse(
                        Code.WRITE_UNDER_TRANSFORM,
                        "a function that JAX transforms has a side effect",
                        "Return the value (has_aux=True, or from scan), and store it outside.",
                    )

    def _apply(self, function: Callable[..., object], *operands: Node) -> Node:
        return evaluate(self, Expression(const(function), (Step(operands),)))

    # Operators

    def _is_jax(self, node: Node) -> bool:
        return self.is_array(node) or node in self.expressions

    def binary(self, symbol: str, left: Node, right: Node) -> Node:
        if symbol == "%" and type(left.value) is str:
            if (text := self._text(str.__mod__, (left, right), {})) is not None:
                return text
        if not (self.is_array(left) or self.is_array(right)):
            return super().binary(symbol, left, right)
        if not all(map(self._is_operand, (left, right))):
            return self._by_method(symbol, left, right)
        if symbol.endswith("=") and type(left.value) is np.ndarray:
            self.needs_value("a change to a NumPy array")
        return self._apply(FUNCTIONS[symbol.rstrip("=")], left, right)

    def _is_operand(self, node: Node) -> bool:
        kind = type(node.value)
        return kind in ATOMS or kind in ARRAYS or issubclass(kind, np.ndarray | np.generic)

    def _by_method(self, symbol: str, left: Node, right: Node) -> Node:
        """The user's own class may take an array as the other operand."""
        if self.is_array(left) or self.shape_of(left).fixed:
            self.unguarded(f"uses `{symbol}` on an array and another kind of object")
        self.type_of(right)
        return super().binary(symbol, left, right)

    def compare(self, symbol: str, left: Node, right: Node) -> Node:
        described = any(
            is_description(node.value) and type(node.value) is not type for node in (left, right)
        )
        if described or self.is_array(left) or self.is_array(right):
            return self._apply(FUNCTIONS[symbol], left, right)
        return super().compare(symbol, left, right)

    def unary(self, symbol: str, operand: Node) -> Node:
        if self.is_array(operand) and symbol in UNARY:
            return self._apply(getattr(operator, UNARY[symbol]), operand)
        return super().unary(symbol, operand)

    def truth(self, node: Node) -> bool:
        if self.is_array(node):
            self.needs_value("a branch")
        return super().truth(node)

    def length(self, node: Node) -> Node:
        return self._apply(len, node) if self.is_array(node) else super().length(node)

    def contains(self, container: Node, item: Node) -> Node:
        if self.is_array(container) or self.is_array(item):
            self.needs_value("`in`")
        return super().contains(container, item)

    def iterate(self, node: Node) -> Node:
        if not self.is_array(node):
            return super().iterate(node)
        self.spend(sum(node.value.shape[:1]))
        return self.virtual(iter(()), iter(self.elements(self._apply(tuple, node))))

    def get_item(self, owner: Node, key: Node) -> Node:
        if self._is_jax(owner):
            indexing = self._expression(owner).then(Step(name="__getitem__"))
            return evaluate(self, indexing.then(Step((key,))))
        if not self.is_input(owner) and any(type(x) is Array for x in branches(owner.value) or ()):
            self._pin_key(key)
        return super().get_item(owner, key)

    def set_item(self, owner: Node, key: Node, value: Node | None) -> None:
        if self.is_new(owner) and value is not None and self.is_array(value):
            self._pin_key(key)
        super().set_item(owner, key, value)

    def _pin_key(self, key: Node) -> None:
        """The core can only use an array from a new container if it is known which one that is."""
        if type(key.value) in (str, int):
            self.pin(key)

    def _expression(self, node: Node) -> Expression:
        return self.expressions.get(node) or Expression(node)

    def get_attr(self, owner: Node, name: str) -> Node:
        found = self.find_attr(owner, name, required=True)
        assert found is not None
        return found

    def find_attr(self, owner: Node, name: str, required: bool = False) -> Node | None:
        described = is_description(owner.value) and type(owner.value) is not type
        if not (self._is_jax(owner) or described):
            return super().find_attr(owner, name, required)
        if self.is_array(owner):
            self.guard_array(owner)
            if name == "__class__":
                return const(self.type_of(owner))
            if not required and not hasattr(self.type_of(owner), name):
                return None
            if name in ("shape", "dtype"):
                return const(getattr(owner.value, name))
        elif described and not required and not hasattr(self.pin(owner), name):
            return None
        expression = self._expression(owner).then(Step(name=name))
        if type(owner.value) is jax.tree_util.PyTreeDef and name in _TREE_METHODS:
            return self.unfinished(expression)
        return evaluate(self, expression)

    def set_attr(self, owner: Node, name: str, value: Node | None) -> None:
        if self._is_jax(owner):
            self.unguarded("assigns to an attribute of an array")
        super().set_attr(owner, name, value)

    # Calls

    def call(self, callee: Node, args: Args = (), kwargs: Kwargs = NO_KWARGS) -> Node:
        if callee in self.expressions:
            root, steps = expression = self.expressions[callee]
            if type(root.value) is jax.tree_util.PyTreeDef:
                return self._walk_trees(getattr(self.pin(root), steps[0].name), args, kwargs)
            return evaluate(self, expression.then(Step(args, dict(kwargs))))
        function, given = callee, args
        while function.op is Op.METHOD:
            function, given = function.inputs[0], (function.inputs[1], *given)
        role = role_of(function.value)
        if role is Role.ACTS:
            name = getattr(function.value, "__name__", name_of_type(type(function.value)))
            self.unguarded(f"calls JAX's `{name}`, which is not a pure function of arrays")
        if role is Role.WALKS_TREES:
            return self._walk_trees(self.pin(function), given, kwargs)
        if role is Role.COMPUTES:
            return evaluate(self, Expression(function, (Step(given, dict(kwargs)),)))
        handler = _BUILTINS.get(id(function.value))
        result = handler(self, self.pin(function), given, kwargs) if handler and given else None
        return result or super().call(callee, args, kwargs)

    def native(
        self, function: Any, rule: Rule, args: Sequence[Node], kwargs: Mapping[str, Node]
    ) -> Node:
        uses = (*map(rule.use, range(len(args))), *map(rule.use, kwargs))
        for use, node in zip(uses, (*args, *kwargs.values()), strict=True):
            if self.is_array(node) and use is not Use.KEEP:
                self.needs_value(f"`{function.__name__}`")
        if args and any(function is walker for walker in _WALKERS):
            if type(args[0].value) is dict or args[0] in self.views:
                args = (self.iterate(args[0]), *args[1:])  # so that its arrays stay in sight
        return super().native(function, rule, args, kwargs)

    def _walk_trees(self, function: Callable[..., object], args: Args, kwargs: Kwargs) -> Node:
        """JAX's own function runs on containers whose leaves are nodes. Nothing is computed."""
        trees = Trees(self)
        has_callback = any(word in function.__name__ for word in ("map", "reduce"))

        def leaf(node: Node) -> object:
            if type(node.value) is jax.tree_util.PyTreeDef:
                return self.pin(node)
            if type(node.value) not in ARRAYS and not jax.tree_util.all_leaves([node.value]):
                self.unguarded(
                    f"walks a {name_of_type(type(node.value))}, a pytree of its own kind"
                )
            return node

        def callback(node: Node, then: Callable[[Node], object]) -> Callable[..., object]:
            return lambda *items: then(self.call(node, [trees.close(x, const) for x in items]))

        values = [
            callback(node, lambda result: result)
            if has_callback and not index
            else trees.open(node, leaf)
            for index, node in enumerate(args)
        ]
        named = {
            name: callback(node, self.truth)
            if name == "is_leaf" and node.value
            else trees.open(node, leaf)
            for name, node in kwargs.items()
        }
        try:
            result = function(*values, **named)
        except Exception as error:
            self.unguarded(f"calls `{function.__name__}`, which fails ({str(error)[:200]})")
        return trees.close(result, const)

    def _text(self, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
        """Text that shows arrays is made after the core has run."""
        if args and is_of(args[0].value, np.dtype) and all(map(self.is_fixed, args)) and not kwargs:
            return self._apply(function, *args)
        if not any(map(self._may_hold_array, (*args, *kwargs.values()))):
            return None
        trees = Trees(self)
        given = [trees.open(node) for node in (*args, *kwargs.values())]
        found = [leaf for leaf, _ in paired(given, given) if leaf is not None]
        if not any(map(self.is_array, found)):
            return None
        if not all(self.is_array(node) or type(node.value) in ATOMS for node in found):
            self.unguarded("formats arrays together with objects of other kinds")
        trees.passed.clear()
        inputs = [trees.close(tree, const) for tree in given]
        values = mapped(self._sample, given)
        try:
            text = function(
                *values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True))
            )
        except Exception:
            self.unguarded("formats an array in a way that fails")
        node = self.add(Op.CALL, text, (const(function), *inputs), tuple(kwargs))
        self.typed.add(node)
        self.waiting.add(node)
        return node

    def _may_hold_array(self, node: Node) -> bool:
        return self.is_array(node) or is_of(node.value, tuple | list | dict)

    def _sample(self, node: Node | None) -> Any:
        if node is None or not self.is_array(node):
            return node and node.value
        self.guard_array(node)
        numeric = isinstance(node.value.dtype, np.dtype)
        return np.zeros(node.value.shape[:1], node.value.dtype if numeric else np.uint32)

    def _isinstance(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        if len(args) != 2 or not (self.is_array(args[0]) or args[1].value is jax.Array):
            return None
        if self.type_of(args[1]) is tuple:
            return None
        if self.pin(args[1]) is jax.core.Tracer:
            self.unguarded("asks whether an array is a tracer")
        return TRUE if issubclass(self.type_of(args[0]), args[1].value) else FALSE

    def _abs(self, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
        return self._apply(function, *args) if self.is_array(args[0]) and not kwargs else None

    def _sum(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        if (
            kwargs
            or len(args) > 2
            or not (self.is_virtual(args[0]) or self._may_hold_array(args[0]))
        ):
            return None
        items, total = drain(self, args[0]), args[1] if len(args) > 1 else const(0)
        if not any(map(self.is_array, (*items, total))):
            return super().call(const(sum), (self.build(list, items), total))
        for item in items:
            total = self.binary("+", total, item)
        return total


_BUILTINS: dict[int, Callable[[JaxTracing, object, Args, Kwargs], Node | None]] = {
    **dict.fromkeys(map(id, _TEXTS), JaxTracing._text),
    **dict.fromkeys(map(id, (abs, divmod, round)), JaxTracing._abs),
    id(isinstance): JaxTracing._isinstance,
    id(sum): JaxTracing._sum,
}
