"""Between the tracer's nodes and the real containers and modules that JAX takes and gives."""

from collections import OrderedDict
from collections.abc import Callable
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any

from sideeffect.backends.jax_callables import FRAMEWORKS, package_of
from sideeffect.backends.jax_trees import (
    Fields,
    fields_of,
    is_module,
    is_named_tuple,
    is_trace_state,
    rebuilt,
    slots_of,
)
from sideeffect.graph.nodes import NONE, Node, Op, const

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

Leaf = Callable[[Node, type | None], Any]
"""Gives what stands for a leaf. It is told the class of the innermost module around that."""


class Trees:
    """Converts for one call. What JAX hands back untouched is the node that it was."""

    def __init__(self, m: "JaxTracing", opens_modules: bool = True) -> None:
        self.m = m
        self.opens_modules = opens_modules
        self.passed: dict[int, tuple[object, Node]] = {}
        self.classes: dict[type, None] = {}
        """Those of the modules that were opened."""
        self.given: dict[Node, object] = {}
        """What stands for some nodes, in place of a copy."""
        self._opened: dict[int, Any] = {}
        self._size = 0

    def stands_for(self, thing: object, node: Node) -> object:
        self.passed[id(thing)] = (thing, node)
        return thing

    def node_for(self, thing: object) -> Node | None:
        return self.passed[id(thing)][1] if id(thing) in self.passed else None

    def fields(self, node: Node) -> dict[Any, Node] | None:
        """As `fields_of`, for what a node holds at this point of the trace, with its guards."""
        m, kind = self.m, self.m.type_of(node)
        if kind is dict or kind is OrderedDict:
            return {key.value: value for key, value in m.entries(node)}
        if kind is slice:
            names = ("start", "stop", "step")
            if node.op is Op.BUILD:
                return dict(zip(names, (*node.inputs, NONE), strict=False))
            if node.op is Op.CONST:
                return {name: const(getattr(node.value, name)) for name in names}
            return {name: m.field(node, name) for name in names}
        if kind is tuple or kind is list or is_named_tuple(kind):
            return dict(enumerate(m.elements(node)))
        if not (self.opens_modules and is_module(node.value)):
            return None
        self.classes[kind] = None
        return {} if is_trace_state(kind) else self._attributes(node)

    def _attributes(self, node: Node) -> dict[Any, Node]:
        m, shape = self.m, self.m.shape_of(node)
        slots = {slot: self._load_slot(node, slot) for slot in slots_of(shape.target)}
        found: dict[Any, Node] = {slot: item for slot, item in slots.items() if item is not None}
        if (space := m.space_of(node, shape)) is not None:
            found |= {key.value: item for key, item in m.entries(m.attributes(node, space).own)}
        return found

    def _load_slot(self, node: Node, slot: Any) -> Node | None:
        """Nobody redefines a slot of a framework's class, so that needs no guards."""
        kind: Any = type(node.value)
        is_plain = kind.__getattribute__ is object.__getattribute__
        if is_plain and package_of(kind) in FRAMEWORKS and getattr(kind, slot.__name__) is slot:
            return self.m.members(node).find(slot, slot.__name__, Op.ATTR, simple=True)
        return self.m.load_member(node, slot, slot.__name__)

    def open(
        self, node: Node, leaf: Leaf = lambda node, _: node, within: type | None = None
    ) -> Any:
        """Real containers and modules with the shape of a node's value, which is guarded."""
        m, number = self.m, id(node.value)
        if node in self.given:
            return self.given[node]
        if (fields := self.fields(node)) is None:
            self._size += 1
            m.allow_for_tree(self._size)
            return None if node.value is None else leaf(node, within)
        kind = type(node.value)
        if number in self._opened and not issubclass(kind, tuple | slice):
            if self._opened[number] is None:
                m.unguarded("passes JAX a structure that contains itself")
            return self._opened[number]
        self._opened[number] = None
        if kind in self.classes:
            within = kind
        tree = rebuilt(kind, {key: self.open(item, leaf, within) for key, item in fields.items()})
        self._opened[number] = tree
        return self.stands_for(tree, node)

    def close(self, tree: Any, leaf: Callable[[Any], Node]) -> Node:
        """The node for what JAX has made."""
        if (known := tree if isinstance(tree, Node) else self.node_for(tree)) is not None:
            return known
        if (fields := fields_of(tree)) is None:
            return NONE if tree is None else leaf(tree)
        node = self._build(type(tree), {k: self.close(x, leaf) for k, x in fields.items()})
        self.stands_for(tree, node)
        return node

    def _build(self, kind: type, fields: Fields) -> Node:
        m = self.m
        if kind is dict or kind is OrderedDict:
            new = m.build(dict, [x for key, item in fields.items() for x in (const(key), item)])
            return new if kind is dict else m.call(const(OrderedDict), (new,))
        if is_named_tuple(kind):
            items = m.build(tuple, list(fields.values()))
            return m.call(const(tuple.__new__), (const(kind), items))
        if kind in (tuple, list, slice):
            return m.build(kind, list(fields.values()))
        if is_trace_state(kind):
            return m.note_new(m.make(kind))
        instance = m.make(object.__new__, const(kind))
        for key, item in fields.items():
            self.put(instance, key, item)
        return instance

    def put(self, owner: Node, key: Any, value: Node | None) -> None:
        """Set a field or, with no value, delete it, past any `__setattr__`."""
        m = self.m
        if type(key) is MemberDescriptorType:
            m.store_member(owner, key, value, key.__name__, direct=False)
        elif isinstance(owner.value, dict | list):
            m.set_item(owner, const(key), value)
        else:
            space = m.space_of(owner, m.shape_of(owner))
            assert space is not None
            m.attributes(owner, space).put(const(key), value)
