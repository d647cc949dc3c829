"""The tracer for `backend="jax"`: arrays are values, and what JAX does to them is the core."""

import math
import operator
import random
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np

from sideeffect.backends.jax_attempt import Kind
from sideeffect.backends.jax_callables import (
    JITTED,
    Role,
    is_description,
    is_users,
    module_of,
    role_of,
)
from sideeffect.backends.jax_evaluation import evaluate
from sideeffect.backends.jax_host import HOST_CALLS, HOST_METHODS, as_number, text
from sideeffect.backends.jax_logging import defers_record
from sideeffect.backends.jax_nodes import Trees
from sideeffect.backends.jax_operations import (
    ARRAYS,
    REF,
    Array,
    Expression,
    Step,
    Unfinished,
    read_reference,
    write_reference,
)
from sideeffect.backends.jax_trees import fields_of, is_module
from sideeffect.backends.jax_values import ArrayValues
from sideeffect.backends.jax_windows import through_window
from sideeffect.compiler.runtime import is_of
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node, Op, const
from sideeffect.graph.operators import UNARY
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.frames import Program
from sideeffect.interpreter.language.calls import NO_KWARGS, SUSPENDS
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.language.operators import FUNCTIONS
from sideeffect.interpreter.signals import Barrier, Retry
from sideeffect.rules import Args, Kwargs, Rule, Use

_WALKERS = (list, tuple, sorted)
_TREE_METHODS = frozenset(("unflatten", "flatten_up_to"))
_GIVEN_TO_JAX = ("optax", "flax.linen", "flax.nnx", "flax.core", "flax.traverse", "equinox")
"""JAX runs the functions of these modules whole, so their code needs no guards."""
_TRACEABLE = (
    "optax",
    "flax.core.frozen_dict",
    *(f"flax.nnx.{name}" for name in "nn helpers variablelib statelib rnglib training".split()),
    *(f"equinox.{name}" for name in "nn _module._prebuilt _filters _update".split()),
)
"""Where that fails, these can be traced instead. The others keep state between their functions."""
_SHOWS_OR_SAVES = re.compile(
    r"display|print|format|repr|__str__|tabulate|summary|visual|seriali|debug|progress"
)
_ALWAYS_TRACED = frozenset(
    "__getattribute__ __getattr__ __iter__ __len__ __enter__ __exit__ __hash__ __bool__ "
    "__instancecheck__ items keys values".split()
)
_DRAWS_OFTEN = (random.Random.sample.__code__, random.Random.shuffle.__code__)
"""These draw until a number suits them, so hardly any two calls take the same way."""


class JaxTracing(ArrayValues):
    def _apply(self, function: Callable[..., object], *operands: Node) -> Node:
        return evaluate(self, Expression(const(function), (Step(operands),)))

    # Operators

    def _is_jax(self, node: Node) -> bool:
        return self.is_array(node) or type(node.value) in (Unfinished, REF)

    def binary(self, symbol: str, left: Node, right: Node) -> Node:
        if symbol == "%" and type(left.value) is str:
            if (made := text(self, str.__mod__, (left, right), {})) is not None:
                return made
        if not (self.is_array(left) or self.is_array(right)):
            return super().binary(symbol, left, right)
        if not all(map(self._is_operand, (left, right))):
            return self._by_method(symbol, left, right)
        if not self.is_array(left) and is_module(left.value):
            return self._by_method(symbol, left, right)
        if symbol.endswith("=") and type(left.value) is np.ndarray:
            self.needs_value("a change to a NumPy array")
        return self._apply(FUNCTIONS[symbol.rstrip("=")], left, right)

    def _is_operand(self, node: Node) -> bool:
        kind = type(node.value)
        if kind in ATOMS or kind in ARRAYS or issubclass(kind, np.ndarray | np.generic):
            return True
        return is_module(node.value) and hasattr(kind, "__jax_array__")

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
        if (box := self.references.get(owner)) is not None:
            return self._apply(read_reference, self.get_item(box, _FIRST), key)
        if self._is_jax(owner):
            root, steps = expression = self._expression(owner)
            if self.is_array(root) and steps in ((), (Step(name="at"),)):
                if (window := through_window(self, root, key, bool(steps))) is not None:
                    return evaluate(self, window)
            return evaluate(self, expression.then(Step(name="__getitem__")).then(Step((key,))))
        if not self.is_input(owner) and type(owner.value) in (dict, list, tuple):
            if any(map(_holds_result, (fields_of(owner.value) or {}).values())):
                self._pin_key(key)
        return super().get_item(owner, key)

    def set_item(self, owner: Node, key: Node, value: Node | None) -> None:
        if (box := self.references.get(owner)) is not None and value is not None:
            old = self.get_item(box, _FIRST)
            self.set_item(box, _FIRST, self._apply(write_reference, old, key, value))
            return
        if type(owner.value) is REF and value is not None:
            self._apply(operator.setitem, owner, key, value)
            return
        if self.is_new(owner) and value is not None and self.is_array(value):
            self._pin_key(key)
        super().set_item(owner, key, value)

    def _pin_key(self, key: Node) -> None:
        """The core can only use an array from a new container if it is known which one that is."""
        if type(key.value) in (str, int):
            self.pin(key)

    def _expression(self, node: Node) -> Expression:
        if type(node.value) is not Unfinished:
            return Expression(node)
        return self.origin(node).value.expression  # type: ignore[no-any-return]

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
            if name in ("ndim", "size"):
                return const((len if name == "ndim" else math.prod)(owner.value.shape))
        elif described and not required and not hasattr(self.pin(owner), name):
            return None
        expression = self._expression(owner).then(Step(name=name))
        is_of_tree = type(owner.value) is jax.tree_util.PyTreeDef and name in _TREE_METHODS
        if is_of_tree or (self.is_array(owner) and name in HOST_METHODS):
            return self.unfinished(expression)
        return evaluate(self, expression)

    def set_attr(self, owner: Node, name: str, value: Node | None) -> None:
        if self._is_jax(owner):
            self.unguarded("assigns to an attribute of an array")
        super().set_attr(owner, name, value)

    # Calls

    def call(self, callee: Node, args: Args = (), kwargs: Kwargs = NO_KWARGS) -> Node:
        if type(callee.value) is Unfinished:
            return self._go_on(self._expression(callee), args, kwargs)
        function, given = callee, args
        while function.op is Op.METHOD:
            function, given = function.inputs[0], (function.inputs[1], *given)
        handler = _BUILTINS.get(id(function.value))
        if handler and given and (result := handler(self, self.pin(function), given, kwargs)):
            return result
        role = role_of(function.value)
        if role is Role.ACTS:
            name = getattr(function.value, "__name__", name_of_type(type(function.value)))
            self.unguarded(f"calls JAX's `{name}`, which is not a pure function of arrays")
        if role is Role.WALKS_TREES:
            return self._walk_trees(Expression(function), self.pin(function), given, kwargs)
        if role is Role.COMPUTES:
            return self._go_on(Expression(function), given, kwargs)
        return super().call(callee, args, kwargs)

    def _go_on(self, expression: Expression, args: Args, kwargs: Kwargs) -> Node:
        root, steps = expression
        if type(root.value) is jax.tree_util.PyTreeDef:
            method = getattr(self.pin(root), steps[0].name)
            return self._walk_trees(expression, method, args, kwargs)
        if self.is_array(root) and len(steps) == 1 and steps[0].name in HOST_METHODS:
            if args or kwargs:
                self.needs_value(f"`{steps[0].name}`")
            return HOST_METHODS[steps[0].name](self, root)
        kind = Kind.FRAMEWORK if module_of(root.value) else Kind.JAX
        if type(root.value) is JITTED and is_users(root.value):
            kind = Kind.JITTED
        return evaluate(self, expression.then(Step(args, dict(kwargs))), kind)

    def enter(self, callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Node:
        """A framework's function is one operation if it can be. If not, its code is traced."""
        code, module = program.code, module_of(callee.value)
        if defers_record(self, callee, code, args, kwargs):
            return NONE
        if code in _DRAWS_OFTEN:
            self.unguarded(f"calls `{code.co_name}`, which takes another way in each call")
        if (
            not module.startswith(_GIVEN_TO_JAX)
            or code.co_name in _ALWAYS_TRACED
            or code.co_flags & SUSPENDS
            or self.is_new(callee)
            or (code.co_name == "__init__" and args and not is_module(args[0].value))
        ):
            return super().enter(callee, program, args, kwargs)
        if _SHOWS_OR_SAVES.search(f"{module}.{code.co_name}"):
            self.unguarded(f"calls `{code.co_name}`, which needs real arrays")
        made = self.recordings
        try:
            return self._go_on(Expression(callee), args, kwargs)
        except Barrier as barrier:
            if isinstance(barrier, Retry) or self.recordings != made:
                raise
            if not module.startswith(_TRACEABLE):
                raise
            first = barrier
        try:
            return super().enter(callee, program, args, kwargs)
        except Barrier as barrier:
            raise (
                barrier if isinstance(barrier, Retry) or module.startswith("optax") else first
            ) from None

    def native(
        self, function: Any, rule: Rule, args: Sequence[Node], kwargs: Mapping[str, Node]
    ) -> Node:
        if getattr(function, "__module__", None) == "math":
            args = [as_number(self, float, node) if self.is_array(node) else node for node in args]
        uses = (*map(rule.use, range(len(args))), *map(rule.use, kwargs))
        for use, node in zip(uses, (*args, *kwargs.values()), strict=True):
            if self.is_array(node) and use is not Use.KEEP:
                self.needs_value(f"`{function.__name__}`")
        if args and any(function is walker for walker in _WALKERS):
            if type(args[0].value) is dict or args[0] in self.views:
                args = (self.iterate(args[0]), *args[1:])  # so that its arrays stay in sight
        return super().native(function, rule, args, kwargs)

    def _walk_trees(
        self, expression: Expression, function: Callable[..., object], args: Args, kwargs: Kwargs
    ) -> Node:
        """JAX's own function runs on containers whose leaves are nodes. Nothing is computed."""
        trees = Trees(self)
        has_callback = any(word in function.__name__ for word in ("map", "reduce"))

        def leaf(node: Node, _: object) -> object:
            if is_description(node.value) and not is_of(node.value, type | np.dtype):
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
        shapes = [x for x in (*values, getattr(function, "__self__", None)) if is_description(x)]
        if trees.classes or any(map(_has_classes, shapes)):  # their own code needs real leaves
            return evaluate(self, expression.then(Step(args, dict(kwargs))), Kind.TREES)
        try:
            result = function(*values, **named)
        except Exception as error:
            self.unguarded(f"calls `{function.__name__}`, which fails ({str(error)[:200]})")
        return trees.close(result, const)

    def _device_put(self, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
        return self._apply(function, *args) if len(args) == 1 and not kwargs else None

    def _new_ref(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        """While it is only indexed, it is a variable that holds an array."""
        if len(args) != 1 or kwargs or not self.is_array(args[0]):
            return None
        with jax.core.eval_context():
            node = self.foreign(jax.new_ref(jax.numpy.zeros(())), "reference")
        self.transient.add(id(node.value))
        self.references[node] = self.build(list, [self._apply(read_reference, *args, const(...))])
        return node

    def _freeze(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        """Any later use of the reference is a break, at which JAX rejects it."""
        if len(args) != 1 or kwargs or args[0] not in self.references or self.callbacks:
            return None
        return self.get_item(self.references.pop(args[0]), _FIRST)

    def _named_scope(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        """It only labels operations for a profiler."""
        return const(_NO_SCOPE) if self.type_of(args[0]) is str else None

    def _isinstance(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        if len(args) != 2 or not (self.is_array(args[0]) or args[1].value is jax.Array):
            return None
        if not issubclass(self.type_of(args[1]), type):
            return None
        if self.pin(args[1]) is jax.core.Tracer and self.callbacks:
            self.unguarded("asks whether an array is a tracer")
        return TRUE if issubclass(self.type_of(args[0]), args[1].value) else FALSE

    def _slice(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        """As if it stood between brackets, where its start may be an input."""
        return self.build(slice, args) if len(args) == 2 and not kwargs else None

    def _abs(self, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
        return self._apply(function, *args) if self.is_array(args[0]) and not kwargs else None

    def _sum(self, _: object, args: Args, kwargs: Kwargs) -> Node | None:
        if (
            kwargs
            or len(args) > 2
            or not (
                self.is_virtual(args[0])
                or is_of(args[0].value, tuple | list | dict)
                or self.is_array(args[0])
            )
        ):
            return None
        items, total = drain(self, args[0]), args[1] if len(args) > 1 else const(0)
        if not any(map(self.is_array, (*items, total))):
            return super().call(const(sum), (self.build(list, items), total))
        for item in items:
            total = self.binary("+", total, item)
        return total


def _holds_result(tree: object) -> bool:
    if type(tree) not in (dict, list, tuple):
        return type(tree) is Array or is_module(tree)
    return any(map(_holds_result, (fields_of(tree) or {}).values()))


def _has_classes(structure: Any) -> bool:
    """Whether it is a tree structure with other containers than Python's own."""
    if type(structure) is not jax.tree_util.PyTreeDef or (data := structure.node_data()) is None:
        return False
    is_plain = issubclass(data[0], dict | list | tuple | type(None))
    return not is_plain or any(map(_has_classes, structure.children()))


_NO_SCOPE, _FIRST = nullcontext(), const(0)
_BUILTINS: dict[int, Callable[[JaxTracing, Any, Args, Kwargs], Node | None]] = {
    **{id(function): handler for function, handler in HOST_CALLS},
    id(jax.device_put): JaxTracing._device_put,
    id(jax.new_ref): JaxTracing._new_ref,
    id(jax.freeze): JaxTracing._freeze,
    id(jax.named_scope): JaxTracing._named_scope,
    **dict.fromkeys(map(id, (abs, divmod, round)), JaxTracing._abs),
    id(isinstance): JaxTracing._isinstance,
    id(slice): JaxTracing._slice,
    id(sum): JaxTracing._sum,
}
