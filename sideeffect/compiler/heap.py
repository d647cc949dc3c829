"""The tracer's loads and stores, led to places instead of to the objects."""

from collections.abc import Callable, Sequence
from io import BytesIO, StringIO
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, TypeVar
from weakref import getweakrefcount

from sideeffect.compiler.guards import Guards
from sideeffect.compiler.mappings import DictPlace, MemberPlace, SetPlace
from sideeffect.compiler.places import Place
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import ATOMS, NONE, TRUE, Node, Op, Write, const
from sideeffect.graph.preview import dict_of_type, mro_of, name_of_type
from sideeffect.interpreter.language.attributes import find_in_instance, finder_for
from sideeffect.interpreter.language.exceptions import CAUSE, SUPPRESS
from sideeffect.interpreter.memory import BUILTINS, CODE, DEFAULTS, KWDEFAULTS, LOCAL, PLAIN, QUIET
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.shapes import Shape, is_subclass
from sideeffect.record.logs import Descriptor, real_dict

P = TypeVar("P", bound=Place)
_PLACES: tuple[tuple[type, type[Place]], ...] = (
    (dict, DictPlace),
    (list, ListPlace),
    (set, SetPlace),
)
_STORED_AS_GIVEN = frozenset((FunctionType, BaseException, CellType))
"""Types whose fields take any value of the right type, and give that value back."""
_OLD_FIELDS = {DEFAULTS: tuple, KWDEFAULTS: dict}


class Heap(Guards):
    spares_copies = False
    """Whether a break is better than a copy of a large container."""
    pins_keys = False
    """Whether a loop over a dict depends on which strings its keys are."""

    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.places: dict[int, Place] = {}
        """By the `id` of the object, negated for its members."""
        self.tuples: dict[Node, Sequence[Node]] = {}
        """The items of the named tuples that the segment makes."""
        self.size_guards: dict[Node, Node] = {}
        """For a private copy, the guard that it is small. That stays only if the copy does."""
        self.class_stores: set[str] = set()
        self.effects = 0

    def add_write(self, write: Write) -> None:
        self.record.add(write)
        self.effects += not write.traits & LOCAL

    def before_store(
        self,
        place: Place,
        key: object,
        load: Callable[[], Node | None],
        store: Callable[[Node], None],
    ) -> None:
        """One slot of a place is about to be set. The two functions read it and set it."""

    def place(self, node: Node) -> Place:
        """The place of a container's contents."""
        cls = self.type_of(node)
        kind = next((kind for base, kind in _PLACES if is_subclass(cls, base)), Place)
        return self._place(kind, node, node.value, id(node.value))

    def place_as(self, kind: type[P], node: Node) -> P:
        """The place of a container that is known to have one of this kind."""
        place = self.place(node)
        assert isinstance(place, kind)
        return place

    def _place(self, kind: type[Place], node: Node, value: object, number: int) -> Place:
        place = self.places.get(number)
        if place is None:
            first = self.new_nodes.get(id(node.value), node)
            if self.is_fixed(first) and first.op is not Op.CONST and value is node.value:
                first = const(value, first.detail if first.op is Op.GLOBAL else None)
            place = self.places[number] = kind(self, first, value, self.is_new(first))
        if place.node.value is not node.value:
            if value is not node.value:
                node = self.dict_of(node, value, self.route_to_dict(node))
            self.is_(node, place.own)
        elif not (self.is_fixed(node) and self.is_fixed(place.node)):
            self.is_(node, place.node)
        return place

    def members(self, node: Node) -> MemberPlace:
        if self.is_fixed(node) and node.op is not Op.CONST:
            node = const(node.value)
        is_new = -id(node.value) not in self.places
        place = self._place(MemberPlace, node, node.value, -id(node.value))
        assert isinstance(place, MemberPlace)
        maker = place.node.inputs[0].value if place.node.op is Op.MAKE else None
        if is_new and maker is FunctionType:
            place.entries.update({DEFAULTS: place.node.inputs[4], KWDEFAULTS: NONE})
        return place

    # Attributes and globals

    def looks_up_plainly(self, owner: Node) -> bool:
        getter = self.lookup(self.shape_of(owner), "__getattribute__")
        return (
            getter is not None
            and getter.op is Op.CONST
            and type(getter.value) is type(object.__getattribute__)
            and finder_for(self.registry, getter.value) is find_in_instance
        )

    def route_to_dict(self, owner: Node) -> object:
        """What gives an instance's dict, or None if `__dict__` does."""
        shape = self.shape_of(owner)
        getter: Any = shape.dict_getter()
        first = next(space["__dict__"] for _, space, _ in shape.bases if "__dict__" in space)
        return None if self.looks_up_plainly(owner) and first is getter.__self__ else getter

    def dict_of(self, owner: Node, space: object, route: object) -> Node:
        if route is None:
            node = self.once(Op.ATTR, space, (owner,), "__dict__")
        else:
            node = self.once(Op.MAKE, space, (const(route, "vars"), owner), ())
            if self.is_input(owner):
                self.old_nodes.add(node)
        self.sure.add(node)
        return node

    def space_of(self, owner: Node, shape: Shape) -> dict[str, object] | None:
        space = super().space_of(owner, shape)
        if space is not None and not any("__dict__" in names for _, names, _ in shape.bases):
            self.unguarded(f"uses an attribute of a {name_of_type(shape.target)}")
        return space

    def attributes(self, owner: Node, space: dict[str, object]) -> DictPlace:
        if type(owner.value) is ModuleType and not self.is_new(owner):
            self.pin(owner)
            owner = self.namespace(space)
        place = self._place(DictPlace, owner, space, id(space))
        assert isinstance(place, DictPlace)
        return place

    def load(self, op: Op, owner: Node, space: dict[str, object], name: str) -> Node | None:
        place = self.attributes(owner, space)
        if not place.is_attributes or place.node.value is not owner.value:
            return place.find(const(name), Op.GLOBAL)
        shape = self.shape_of(owner)
        simple = (
            name in space
            and name not in self.class_stores
            and self.looks_up_plainly(owner)
            and self.lookup(shape, name) is None
            and self.lookup(shape, "__getattr__") is None
        )
        return place.find(const(name), op, simple)

    def store(
        self,
        op: Op,
        owner: Node,
        space: dict[str, object],
        name: str,
        value: Node | None,
        via: tuple[Node, ...] | None = None,
    ) -> None:
        if space is BUILTINS:
            self.unguarded("changes the builtins")
        if type(space) is not dict:
            self.unguarded("stores a name in a subclass of dict")
        place = self.attributes(owner, space)
        if op is Op.SET_ATTR and via is None and name not in self.class_stores:
            place.put(
                const(name), value, op, place.node if place.node.value is owner.value else owner
            )
        else:
            place.put(const(name), value)

    def find_in_class(self, cls: type, space: dict[str, object], name: str) -> Node | None:
        place = self.places.get(id(space))
        if place is not None and name in place.entries:
            return place.entries[name]
        return super().find_in_class(cls, space, name)

    def store_class(
        self, owner: Node, name: str, value: Node | None, via: tuple[Node, ...] | None
    ) -> None:
        if name.startswith("__") and name.endswith("__"):
            self.unguarded(f"assigns to `{name}` of a class")
        cls = const(self.pin(owner))
        space = real_dict(cls.value)
        place = self.place_as(DictPlace, self.class_dict(cls.value, space))
        setter = type.__delattr__ if value is None else type.__setattr__
        place.put(const(name), value, Op.SET_ATTR, cls)
        if via is not None:
            write = self.record.writes[-1]
            write.via = (const(setter), cls, const(name), *write.inputs[1:])
            self.record.slots.pop(write, None)
        self.class_stores.add(name)
        for shape in self.shapes.values():
            shape.forget(name)

    # Slots, cells and other fields of C

    def load_member(
        self, owner: Node, descriptor: Descriptor, name: str, op: Op = Op.ATTR
    ) -> Node | None:
        if descriptor.__name__ == "__dict__" and not is_subclass(type(owner.value), type):
            space = self.space_of(owner, self.shape_of(owner))
            if space is not None:
                return self.attributes(owner, space).own
        if descriptor is CODE:
            return const(self.open(owner))
        place = self.members(owner)
        simple = op is Op.CELL or (
            descriptor not in place.entries and self._finds(owner, descriptor)
        )
        return place.find(descriptor, name, op, simple)

    def _finds(self, owner: Node, descriptor: Descriptor) -> bool:
        """Whether a plain load of the descriptor's name goes to it, and nowhere else."""
        shape, name = self.shape_of(owner), descriptor.__name__
        return (
            name not in self.class_stores
            and self.looks_up_plainly(owner)
            and (self.lookup(shape, name) or NONE).value is descriptor
            and self.lookup(shape, "__getattr__") is None
        )

    def store_member(
        self,
        owner: Node,
        descriptor: Descriptor,
        value: Node | None,
        name: str,
        op: Op = Op.SET_ATTR,
        traits: int = PLAIN,
        direct: bool = True,
    ) -> None:
        home, place = descriptor.__objclass__, self.members(owner)
        is_slot = is_of(descriptor, MemberDescriptorType) and "__slots__" in dict_of_type(home)
        if value is None and is_slot and self.load_member(owner, descriptor, name) is None:
            raise AttributeError(name)
        if not (is_slot or home is CellType or traits & QUIET):
            kind = None if value is None else self.type_of(value)
            fits = place.is_new or kind in (_OLD_FIELDS.get(descriptor, False), type(None))
            known = home in _STORED_AS_GIVEN and (place.is_new or descriptor in _OLD_FIELDS)
            if value is None or not (fits and known) or (name == "args" and kind is not tuple):
                self.unguarded(f"assigns to `{name}` of a {name_of_type(type(owner.value))}")
        place.put(descriptor, value, name, op, direct and name not in self.class_stores)
        if descriptor is CAUSE:
            place.entries[SUPPRESS] = TRUE

    # Whole containers

    def elements(self, node: Node) -> Sequence[Node]:
        if is_subclass(type(node.value), tuple):
            if node.op is Op.BUILD:
                return node.inputs
            if node.op is Op.CONST:
                return [const(item) for item in tuple.__iter__(node.value)]
            if node in self.tuples:
                return self.tuples[node]
            exact = self.type_of(node) is tuple
            count = self.pin(self.ask(len if exact else tuple.__len__, node))
            self.spend(count)
            return [self.tuple_item(node, const(index)) for index in range(count)]
        place = self.place_as(ListPlace, node)
        count = self.pin(place.size())
        self.spend(count)
        return [place.at(const(index)) for index in range(count)]

    def tuple_item(self, node: Node, index: Node) -> Node:
        value = tuple.__getitem__(node.value, index.value)
        if self.is_fixed(index) and (node.op in (Op.BUILD, Op.CONST) or node in self.tuples):
            return const(value) if node.op is Op.CONST else self.elements(node)[index.value]
        if type(node.value) is tuple:
            return self.once(Op.ITEM, value, (node, index), None)
        item = self.once(Op.CALL, value, (const(tuple.__getitem__), node, index), ())
        if self.is_input(node):
            self.old_nodes.add(item)
        return item

    def entries(self, node: Node) -> list[tuple[Node, Node]]:
        place = self.place_as(DictPlace, node)
        place.touch()
        if place.complete:
            return [
                (const(key), value) for key, value in place.entries.items() if value is not None
            ]
        source = place.own if place.keeps_its_keys() else place.view()
        listed = self.ask(tuple, source, repeatable=source is place.own and not place.is_new)
        if self.pins_keys and all(type(key) is str for key in listed.value):
            self.holds(listed, "==", const(listed.value))
            listed = const(listed.value)
        keys = [const(self.pin(key)) for key in self.elements(listed)]
        if not all(type(key.value) in (str, int) for key in keys):
            self.unguarded("unpacks a dict whose keys are not names")
        return [(key, place.find(key) or NONE) for key in keys]

    def has_finalizer(self, value: object) -> bool:
        """Whether anything could notice that it is dropped. Classes always have weak references."""
        cls = type(value)
        if cls in ATOMS or cls is StringIO or cls is BytesIO or is_subclass(cls, type):
            return False
        if id(value) in self.generators or any(value is stream for stream in self.streams):
            return False
        return getweakrefcount(value) > 0 or any("__del__" in dict_of_type(c) for c in mro_of(cls))
