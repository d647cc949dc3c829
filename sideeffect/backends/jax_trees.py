"""Between nodes and the nested containers that JAX takes and gives."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import NONE, Node, Op, const

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def branches(tree: Any) -> list[object] | None:
    """What a container holds, or None for a leaf."""
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        return list(tree.values())
    if kind is slice:
        return [tree.start, tree.stop, tree.step]
    return list(tree) if kind is tuple or kind is list or is_named_tuple(kind) else None


def like(tree: Any, items: list[Any]) -> object:
    """A container of the same kind, with other contents."""
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        return kind(zip(tree, items, strict=True))
    if kind is slice:
        return slice(*items)
    return items if kind is list else tuple.__new__(kind, items)


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """Unlike JAX's own, this keeps the order of a dict."""
    items = branches(tree)
    return (
        function(tree) if items is None else like(tree, [mapped(function, item) for item in items])
    )


def paired(pattern: Any, tree: Any) -> Iterator[tuple[Any, object]]:
    """Each leaf of `pattern`, with what `tree` has in its place."""
    items = branches(pattern)
    if items is None:
        yield pattern, tree
        return
    others = [tree[key] for key in pattern] if isinstance(pattern, dict) else branches(tree)
    for item, other in zip(items, others or (), strict=True):
        yield from paired(item, other)


class Trees:
    """Converts for one call. A container that JAX hands back untouched is the node that it was."""

    def __init__(self, m: "JaxTracing") -> None:
        self.m = m
        self.passed: dict[int, tuple[object, Node]] = {}

    def stands_for(self, thing: object, node: Node) -> object:
        self.passed[id(thing)] = (thing, node)
        return thing

    def open(self, node: Node, leaf: Callable[[Node], Any] = lambda node: node) -> Any:
        """Real containers with the shape of a node's value, which is guarded."""
        m, kind = self.m, self.m.type_of(node)
        m.spend(1)
        tree: Any
        if kind is dict or kind is OrderedDict:
            tree = kind((key.value, self.open(value, leaf)) for key, value in m.entries(node))
        elif kind is slice:
            parts = [m.field(node, name) for name in ("start", "stop", "step")]
            if node.op in (Op.BUILD, Op.CONST):
                parts = (
                    [*node.inputs, NONE][:3]
                    if node.inputs
                    else list(map(const, branches(node.value) or ()))
                )
            tree = slice(*[self.open(part, leaf) for part in parts])
        elif kind is tuple or kind is list or is_named_tuple(kind):
            tree = like(node.value, [self.open(item, leaf) for item in m.elements(node)])
        else:
            return None if node.value is None else leaf(node)
        return self.stands_for(tree, node)

    def close(self, tree: Any, leaf: Callable[[object], Node]) -> Node:
        """The node for what JAX has made."""
        m = self.m
        if id(tree) in self.passed:
            return self.passed[id(tree)][1]
        items = branches(tree)
        if items is None:
            return NONE if tree is None else tree if isinstance(tree, Node) else leaf(tree)
        nodes, kind = [self.close(item, leaf) for item in items], type(tree)
        if kind is dict or kind is OrderedDict:
            new = m.build(
                dict, [part for pair in zip(map(const, tree), nodes, strict=True) for part in pair]
            )
            return new if kind is dict else m.call(const(OrderedDict), (new,))
        if is_named_tuple(kind):
            return m.call(const(tuple.__new__), (const(kind), m.build(tuple, nodes)))
        return m.build(kind, nodes)
