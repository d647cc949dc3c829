"""Places that go by key: dicts, sets, the attributes of an instance, and slots."""

from collections import OrderedDict
from functools import partial
from typing import TYPE_CHECKING, Any

from sideeffect.compiler import runtime
from sideeffect.compiler.places import ANY, UNKNOWN, Place
from sideeffect.compiler.runtime import CFunction, is_of
from sideeffect.graph.nodes import FALSE, MISSING, TRUE, Node, Op, Write, const
from sideeffect.interpreter.memory import DELETES, LOCAL
from sideeffect.record.logs import Descriptor, read_member

if TYPE_CHECKING:
    from sideeffect.compiler.heap import Heap

ABSENT = const(MISSING, "MISSING")


class KeyedPlace(Place):
    """While the place is `complete`, `entries` has the whole contents, in order."""

    kind: Any

    def __init__(self, m: "Heap", node: Node, value: Any, is_new: bool) -> None:
        super().__init__(m, node, value, is_new)
        self.complete = False

    def forget(self) -> None:
        super().forget()
        self.complete = False

    def _name(self, key: Node) -> object:
        """What another place would have to use, for their being one object to matter."""
        return key.value if self.m.is_fixed(key) else ANY

    def entry(self, key: Node) -> Node | None:
        self.touch(self._name(key))
        if self.direct and not self.m.is_fixed(key):
            return UNKNOWN
        if self.entries and not self.direct:
            self.relate(key)
        return self.entries.get(key.value, None if self.complete else UNKNOWN)

    def has(self, key: Node) -> Node:
        entry = self.entry(key)
        return self.base_has(key) if entry is UNKNOWN else FALSE if entry is None else TRUE

    def base_has(self, key: Node) -> Node:
        m, base = self.m, self.base
        if type(base.value) is not self.kind:
            return m.ask(self.kind.__contains__, base, key, repeatable=not self.direct)
        node = (m.add if self.direct else m.once)(
            Op.BINARY, key.value in base.value, (key, base), "in"
        )
        m.sure.add(node)
        return node

    def enter(self, key: Node, value: Node | None) -> None:
        if not self.direct:
            self.relate(key)
        elif not self.m.is_fixed(key):
            self.forget()
            return
        if value is None and self.complete:
            del self.entries[key.value]
        else:
            self.entries[key.value] = value

    def growth(self) -> list[int]:
        """For each key that was written: 1 if it is new, -1 if it has gone, or 0."""
        return [
            (value is not None) - self.m.test(self.base_has(self.keys[key][0]))
            for key, value in self.entries.items()
        ]

    def size(self) -> Node:
        m = self.m
        self.touch()
        if self.complete:
            return const(len(self.entries))
        size = m.ask(self.kind.__len__, self.base, repeatable=not self.direct)
        added = 0 if self.direct else sum(self.growth())
        return m.binary("+", size, const(added)) if added else size


class SetPlace(KeyedPlace):
    kind = set
    group = "set"

    def put(self, function: CFunction, member: Node) -> None:
        self.enter(member, TRUE if function is set.add else None)
        self.moves += 1
        self.change(function, member, key=self._name(member))


class DictPlace(KeyedPlace):
    """If the dict was reached as an instance's attributes, `node` is that instance."""

    kind = dict
    group = "dict"

    def __init__(self, m: "Heap", node: Node, value: Any, is_new: bool) -> None:
        super().__init__(m, node, value, is_new)
        self.is_attributes = node.value is not value
        self._own = None if self.is_attributes else node
        self._route = m.route_to_dict(node) if self.is_attributes else None
        if is_new and self.is_attributes:
            self.complete = node.inputs[0].value is object.__new__
        elif is_new and node.op is Op.BUILD and all(map(m.is_fixed, node.inputs[::2])):
            keys, values = node.inputs[::2], node.inputs[1::2]
            self.entries.update(zip((key.value for key in keys), values, strict=True))
            self.complete = True

    @property
    def own(self) -> Node:
        if self._own is None:
            self._own = self.m.dict_of(self.node, self.value, self._route)
            if self.is_new:
                self.m.note_new(self._own)
            self.m.type_of(self._own)
        return self._own

    def untyped(self) -> Node:
        """The dict, for a guard on its identity. It adds no guard, so it serves a cut trace."""
        return (
            self.m.dict_of(self.node, self.value, self._route) if self.is_attributes else self.node
        )

    def prepare_copy(self) -> None:
        m = self.m
        if type(self.value) is OrderedDict:
            self.require_atom_keys()
        elif type(self.value) is not dict:
            start = m.lookup(m.shape(type(self.value)), "__iter__")
            if start is None or m.pin(start) is not dict.__iter__:
                m.unguarded("changes a dict that has an `__iter__` of its own")

    def require_atom_keys(self) -> None:
        """An OrderedDict hashes its keys again to walk them."""
        m = self.m
        if not m.test(m.ask(runtime.all_atoms, m.ask(dict.keys, self.base), repeatable=False)):
            m.unguarded("walks an OrderedDict whose keys are not plain values")

    def find(self, key: Node, op: Op = Op.ITEM, simple: bool = False) -> Node | None:
        """`simple` says that a plain attribute load would look nowhere but in this dict."""
        m, entry = self.m, self.entry(key)
        if entry is not UNKNOWN:
            return entry
        contents = self.copy.value if self.direct and self.copy is not None else self.value
        value = dict.get(contents, key.value, MISSING)
        add = m.add if self.direct else m.once
        if value is MISSING:
            m.test(self.base_has(key))
            return None
        if contents is self.value and simple and self.is_attributes:
            return add(Op.ATTR, value, (self.node,), key.value)
        if type(self.base.value) is not dict:
            m.test(self.base_has(key))
            return self.base_get(key, ABSENT)
        if op is Op.GLOBAL and self.base.op is Op.CONST:
            return add(op, value, (self.base,), key.value)
        return add(Op.ITEM, value, (self.base, key), None)

    def base_get(self, key: Node, default: Node) -> Node:
        m, base = self.m, self.base
        value = dict.get(base.value, key.value, default.value)
        node = m.add(Op.MAKE, value, (const(dict.get), base, key, default), ())
        if m.is_input(base) and m.is_input(default):
            m.old_nodes.add(node)
        if id(value) in m.generators:  # which the tracer knows by its `id`, without asking
            m.type_of(node)
        return node

    def put(
        self, key: Node, value: Node | None, op: Op = Op.SET_ITEM, owner: Node | None = None
    ) -> None:
        """Store a key, or delete one that is there. With `owner`, by a plain assignment to it."""
        m, entry = self.m, self.entry(key)
        again = partial(self.put, key, op=op, owner=owner)
        m.before_store(self, key.value, partial(self.find, key), again)
        if entry is not None:
            contents = self.copy.value if self.direct and self.copy is not None else self.value
            self.let_go(dict.get(contents, key.value) if entry is UNKNOWN else entry.value)
        self.enter(key, value)
        self.moves += value is None
        base: Any = OrderedDict if is_of(self.value, OrderedDict) and owner is None else dict
        function, args = (
            (base.__delitem__, (key,)) if value is None else (base.__setitem__, (key, value))
        )
        if owner is None:
            write = self.change(function, *args, key=self._name(key))
        else:
            write = self._assign(function, args, DELETES[op] if value is None else op, owner)
        if write is not None and value is not None and (m.is_fixed(key) or not self.direct):
            self.note_store(write, key.value)

    def _assign(
        self, function: CFunction, args: tuple[Node, ...], op: Op, owner: Node
    ) -> Write | None:
        m, name = self.m, args[0].value
        self.note_write(name)
        if self.is_new:
            function(self.value, *[node.value for node in args])
        elif self.direct:
            self.apply(function, args)
        else:
            self.pending.append((function, args))
        inputs = (owner, *args[1:])
        write = Write(
            op, inputs, name, m.at, m.site, self.node, id(self), traits=LOCAL * self.is_new
        )
        m.add_write(write)
        m.sure.add(write)
        return None if self.is_new else write

    def keeps_its_keys(self) -> bool:
        """Whether the object as it was still has the right keys, in the right order."""
        return not self.direct and not self.moves and not any(self.growth())


class MemberPlace(Place):
    """The slots and other C fields of an object, and the contents of a cell."""

    group = "members"

    def find(self, descriptor: Descriptor, name: str, op: Op, simple: bool) -> Node | None:
        m = self.m
        self.touch(descriptor)
        if descriptor in self.entries:
            return self.entries[descriptor]
        value = read_member(descriptor, self.value)
        add = m.add if self.is_new else m.once
        if simple and value is not MISSING:
            return add(op, value, (self.node,), name)
        node = add(Op.MAKE, value, (const(read_member), const(descriptor, name), self.node), ())
        if m.is_input(self.node):
            m.old_nodes.add(node)
        return None if m.is_(node, ABSENT) else node

    def put(
        self, descriptor: Descriptor, value: Node | None, name: str, op: Op, direct: bool
    ) -> None:
        m = self.m
        again = partial(self.put, descriptor, name=name, op=op, direct=direct)
        m.before_store(self, descriptor, partial(self.find, descriptor, name, op, False), again)
        self.note_write(descriptor)
        old = self.entries.get(descriptor, UNKNOWN)
        self.let_go(read_member(descriptor, self.value) if old is UNKNOWN else old and old.value)
        inputs = (self.node,) if value is None else (self.node, value)
        method = descriptor.__delete__ if value is None else descriptor.__set__
        if self.is_new:
            method(*[node.value for node in inputs])
        self.entries[descriptor] = value
        via = None if direct else (const(method), *inputs)
        op = DELETES[op] if value is None else op
        write = Write(
            op, inputs, name, m.at, m.site, self.node, id(self), MISSING, LOCAL * self.is_new, via
        )
        m.add_write(write)
        m.sure.add(write)
        if direct and value is not None and not self.is_new:
            self.note_store(write, descriptor)
