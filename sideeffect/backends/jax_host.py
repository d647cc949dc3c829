"""Takes values out of arrays, once the core has run: numbers, text, lists and NumPy arrays.

The trace goes on with a made-up value of the right type. Only a decision on that is a break.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from sideeffect.backends.jax_callables import is_description
from sideeffect.backends.jax_evaluation import evaluate
from sideeffect.backends.jax_nodes import Trees
from sideeffect.backends.jax_operations import ARRAY, Array, Expression, Step
from sideeffect.backends.jax_trees import leaves_of, mapped
from sideeffect.compiler.runtime import is_of
from sideeffect.graph.nodes import ATOMS, Node, const
from sideeffect.rules import Args, Kwargs, Use
from sideeffect.rules.rule import pure

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_PURE_NUMPY = pure(rest=Use.KEEP, trusts=("numpy*",))
_UNREMARKABLE = 0.618
"""A float at which arithmetic is unlikely to fail."""


def _sample(m: "JaxTracing", node: Node) -> Any:
    m.guard_array(node)
    shape, dtype = node.value.shape, node.value.dtype
    if not isinstance(dtype, np.dtype):
        m.needs_value("taking a key out of its array")
    return np.full(shape, 1 if dtype.kind in "iub" else _UNREMARKABLE, dtype)


def _taken(m: "JaxTracing", function: Any, node: Node, on_sample: Callable[[Any], object]) -> Node:
    sample = _sample(m, node)
    try:
        value = on_sample(sample)
    except (TypeError, ValueError):
        m.needs_value(f"`{function.__name__}`")
    result = m.deferred(function, value, (node,))
    if type(value) not in ATOMS:
        m.transient.add(id(value))
    if function is not int:  # which rejects a NaN
        m.sure.add(result)
    return result


def as_number(m: "JaxTracing", kind: type, node: Node) -> Node:
    if node.value.shape or (kind is not complex and np.iscomplexobj(_sample(m, node))):
        m.needs_value(f"`{kind.__name__}`")
    return _taken(m, kind, node, kind)


def _number(m: "JaxTracing", kind: type, args: Args, kwargs: Kwargs) -> Node | None:
    is_plain = len(args) == 1 and not kwargs and m.is_array(args[0])
    return as_number(m, kind, args[0]) if is_plain else None


def _to_numpy(m: "JaxTracing", function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    is_plain = len(args) == 1 and not kwargs and m.is_array(args[0])
    return _taken(m, function, args[0], np.array) if is_plain else None


def _from_numbers(m: "JaxTracing", function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    """Given only numbers, these functions of NumPy are pure, though their code cannot be traced."""
    for node in (*args, *kwargs.values()):
        if m.type_of(node) not in ATOMS and not is_of(node.value, np.number):
            if not is_description(node.value):
                return None
            m.pin(node)
    return m.native(function, _PURE_NUMPY, args, kwargs)


def _wait_for(m: "JaxTracing", node: Node) -> Node:
    m.type_of(node)
    m.deferred(jax.block_until_ready, None, (node,))
    return node


def _for_each_array(m: "JaxTracing", function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    if len(args) != 1 or kwargs:
        return None
    trees = Trees(m, opens_modules=function is jax.block_until_ready)
    tree = trees.open(args[0])
    leaves = [leaf for leaf in leaves_of(tree) if leaf is not None]
    if function is jax.block_until_ready:
        for leaf in filter(m.is_array, leaves):
            _wait_for(m, leaf)
        return args[0]
    if not all(map(m.is_array, leaves)):
        return None
    copy = jax.tree.map(lambda leaf: _taken(m, function, leaf, np.array), tree)
    return trees.close(copy, const)


def text(m: "JaxTracing", function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    if args and is_of(args[0].value, np.dtype) and all(map(m.is_fixed, args)) and not kwargs:
        return evaluate(m, Expression(const(function), (Step(args),)))
    nodes = (*args, *kwargs.values())
    if not any(m.is_array(node) or is_of(node.value, tuple | list | dict) for node in nodes):
        return None
    trees = Trees(m, opens_modules=False)
    given = [trees.open(node) for node in nodes]
    found = [leaf for leaf in leaves_of(given) if leaf is not None]
    if not any(map(m.is_array, found)):
        return None
    if not all(m.is_array(node) or type(node.value) in ATOMS for node in found):
        m.unguarded("formats arrays together with objects of other kinds")
    trees.passed.clear()
    inputs = [trees.close(tree, const) for tree in given]
    values = mapped(partial(_shown, m), given)
    try:
        made = function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
    except Exception:
        m.unguarded("formats an array in a way that fails")
    return m.deferred(function, made, inputs, tuple(kwargs))


def _shown(m: "JaxTracing", node: Node | None) -> Any:
    if node is None or not m.is_array(node):
        return node and node.value
    m.guard_array(node)
    is_numeric = Array.of(node.value).kind is ARRAY
    return np.zeros(node.value.shape[:1], node.value.dtype if is_numeric else np.uint32)


HOST_METHODS: dict[str, Callable[["JaxTracing", Node], Node]] = {
    "item": lambda m, node: _taken(m, ARRAY.item, node, np.ndarray.item),
    "tolist": lambda m, node: _taken(m, ARRAY.tolist, node, np.ndarray.tolist),
    "block_until_ready": _wait_for,
}
HOST_CALLS: list[tuple[object, Callable[["JaxTracing", Any, Args, Kwargs], Node | None]]] = [
    *((function, text) for function in (str, repr, ascii, format, str.format, str.__mod__)),
    *((kind, _number) for kind in (bool, int, float, complex)),
    *((function, _to_numpy) for function in (np.asarray, np.array)),
    *((f, _from_numbers) for f in (np.eye, np.identity, np.linspace, np.clip, np.round)),
    *((function, _for_each_array) for function in (jax.block_until_ready, jax.device_get)),
]
