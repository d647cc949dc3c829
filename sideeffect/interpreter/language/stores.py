"""Storing and deleting attributes: `__setattr__`, descriptors, instances and classes."""

from types import GetSetDescriptorType, MemberDescriptorType, MethodType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any, NoReturn

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.interpreter.boundary.callees import assign_in_contained
from sideeffect.interpreter.boundary.natives import describe_type
from sideeffect.interpreter.language.attributes import has_stored_fields, is_data_descriptor
from sideeffect.interpreter.language.char_hooks import SETTER, has_char_hook
from sideeffect.interpreter.memory import CODE, PLAIN, QUIET, SETTER_ERRORS
from sideeffect.interpreter.shapes import Shape, is_subclass
from sideeffect.record.logs import CLASS
from sideeffect.rules import Contained, Registry
from sideeffect.rules.names import is_c_type
from sideeffect.rules.rule import Use, mutates

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

CAUSE, SUPPRESS = (BaseException.__dict__[name] for name in ("__cause__", "__suppress_context__"))
_SETTER = mutates(Use.KEEP, Use.WRITE, Use.KEEP)
_FILLER = mutates(Use.KEEP, Use.WRITE, Use.READ)
_OF_CLASSES = frozenset(("__name__", "__qualname__", "__doc__", "__module__"))


def set_attr(m: "Machine", owner: Node, name: str, value: Node | None) -> None:
    """`setattr` or, with no value, `delattr`."""
    shape = m.shape_of(owner)
    slot = "__delattr__" if value is None else "__setattr__"
    setter = m.lookup(shape, slot)
    assert setter is not None
    wrapper = m.pin(setter) if type(setter.value) is WrapperDescriptorType else None
    if wrapper and wrapper.__name__ == slot and is_ordinary(m.registry, wrapper, shape.target):
        store(m, setter.value, owner, shape, name, value, direct=True)
    else:
        m.call_special(setter, owner, _arguments(const(name), value))


def _arguments(first: Node, value: Node | None) -> tuple[Node, ...]:
    return (first,) if value is None else (first, value)


def is_ordinary(registry: Registry, setter: Any, cls: type) -> bool:
    """Whether a C `__setattr__` or `__delattr__` is known to be `object`'s or `type`'s."""
    home = setter.__objclass__
    return is_subclass(cls, home) and (home is object or registry.is_ordinary(setter))


def store(
    m: "Machine",
    setter: Any,
    owner: Node,
    shape: Shape,
    name: str,
    value: Node | None,
    direct: bool,
) -> None:
    """What such a `setter` does. `direct`: the program reached it by plain assignment."""
    args = (owner, *_arguments(const(name), value))
    is_class = is_subclass(shape.target, type)
    if is_class != (setter.__objclass__ is type) or (is_class and m.shape(m.pin(owner)).fixed):
        m.fail(setter, *args)
    if name == "__dict__" and full_name(setter.__objclass__) == "_thread._local":
        m.fail(setter, *args)
    attribute = m.lookup(shape, name)
    if attribute is not None and is_data_descriptor(m, attribute):
        set_through(m, attribute, owner, value, direct and name)
        return
    via = None if direct else (const(setter), *args)
    if is_class:
        if value is None and m.search(m.shape(owner.value).bases[:1], name) is None:
            m.fail(setter, *args)
        m.store_class(owner, name, value, via)
        return
    space = m.space_of(owner, shape)
    if space is None or (value is None and m.load(Op.ATTR, owner, space, name) is None):
        if direct and has_char_hook(m.registry, shape.target, SETTER):
            _refuse_setter(m, owner, name)
        m.fail(setter, *args)
    m.store(Op.SET_ATTR, owner, space, name, value, via)


def set_through(
    m: "Machine", attribute: Node, owner: Node, value: Node | None, spelled: str | bool = False
) -> None:
    """Store through a data descriptor. `spelled` is the name that plain assignment would use."""
    kind = m.type_of(attribute)
    if kind is MemberDescriptorType or kind is GetSetDescriptorType:
        descriptor = m.pin(attribute)
        _set_field(m, descriptor, owner, value, direct=spelled == descriptor.__name__)
        return
    name = "__delete__" if value is None else "__set__"
    method = m.lookup(m.shape(kind), name)
    if method is None:
        raise m.error(AttributeError, name)
    m.call_special(method, attribute, _arguments(owner, value))


def _set_field(
    m: "Machine", descriptor: Any, owner: Node, value: Node | None, direct: bool
) -> None:
    home, name = descriptor.__objclass__, descriptor.__name__
    function = type(descriptor).__delete__ if value is None else type(descriptor).__set__
    args = (const(descriptor), *_arguments(owner, value))
    if not is_subclass(m.type_of(owner), home):
        m.fail(function, *args)
    is_slot = type(descriptor) is MemberDescriptorType
    if descriptor.__objclass__ is MethodType:  # its fields are all read-only
        m.fail(function, *args)
    if not (
        is_slot
        or name == "__dict__"
        or home is object
        or has_stored_fields(m.registry, home)
        or (home is type and name in _OF_CLASSES)
    ):
        _set_computed_field(m, function, descriptor, args)
        return
    if descriptor is CODE and id(owner.value) in m.patched:
        m.refuse(Code.INTROSPECTION, "the code of a function that C code calls is replaced")
    if name in ("__class__", "__dict__", "__code__") or home is type:
        m.unguarded(f"assigns to `{name}`")
    if name == "__class__" and value is not None and id(owner.value) in m.record.new:
        m.check_finalizer(value)
    first_class = m.record.member_log(owner).saved.get(CLASS, home)
    if not is_subclass(first_class, home):
        m.refuse(Code.OPAQUE_STORE, f"`{name}` is set on an object whose class has been replaced")
    if descriptor is CAUSE:
        # Setting the cause sets this too, so the undo must put it back last.
        m.store_member(
            owner,
            SUPPRESS,
            m.get_attr(owner, SUPPRESS.__name__),
            SUPPRESS.__name__,
            traits=QUIET,
            direct=False,
        )
    op = Op.SET_CELL if name == "cell_contents" else Op.SET_ATTR
    if op is Op.SET_CELL:
        name, direct = owner.detail if owner.op is Op.CONST and owner.detail else name, True
    try:
        m.store_member(owner, descriptor, value, name, op, PLAIN if is_slot else 0, direct)
    except SETTER_ERRORS as error:
        if from_signal(error):
            raise
    else:
        if home is type:
            m.forget_shapes()
        return
    m.fail(function, *args)


def _set_computed_field(
    m: "Machine", function: Any, descriptor: Any, args: tuple[Node, ...]
) -> None:
    owner = args[1]
    m.unguarded(f"assigns to `{descriptor.__name__}`")
    said = m.registry.c_type(descriptor.__objclass__).attributes
    if said is not None and descriptor.__name__ in said.in_state:
        m.native(function, _FILLER, args, {})
        return
    contained = m.registry.containment(m.registry.owner_of(descriptor.__objclass__))
    if isinstance(contained, Contained) and _is_seen(m, owner, descriptor.__objclass__):
        assign_in_contained(m, function, contained, args)
        return
    if id(owner.value) not in m.record.new:
        _refuse_setter(m, owner, descriptor.__name__)
    if said is not None and said.through_source is not None:
        origin = _origin(m, owner)
        if origin.op is not Op.ATTR or len(args) == 2:
            _refuse_setter(m, owner, descriptor.__name__)
        said.through_source(m, origin.inputs[0], descriptor.__name__, args[2])
        return
    if _may_be_window(m, owner, descriptor.__objclass__):
        _refuse_setter(m, owner, descriptor.__name__)
    try:
        m.native(function, _SETTER, args, {})
    finally:
        if descriptor.__objclass__ is type:
            m.forget_shapes()


def _is_seen(m: "Machine", owner: Node, home: type) -> bool:
    """Whether a picture would show what a setter of a contained type does to this object."""
    return not m.is_old(owner.value) or m.registry.state_of(home) is not None


def _origin(m: "Machine", node: Node) -> Node:
    """The first node of a new object, which tells what made it."""
    return next((other for other in m.nodes if other.value is node.value), node)


def _may_be_window(m: "Machine", owner: Node, home: type) -> bool:
    """Whether a new object may only show an older one: unknown C code, not its class, gave it."""
    if not is_c_type(home) or m.registry.owner_of(home) in m.registry.rules:
        return False
    origin = _origin(m, owner)
    return origin.op is not Op.CALL or origin.inputs[0].value is not type(owner.value)


def _refuse_setter(m: "Machine", owner: Node, name: str) -> NoReturn:
    m.refuse(
        Code.OPAQUE_STORE,
        f"assigning to `{name}` of a {describe_type(owner.value)} "
        "runs C code that cannot be undone",
        "Make the assignment after the traced function returns.",
    )
