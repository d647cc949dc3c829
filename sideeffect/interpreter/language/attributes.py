"""Loading attributes: `__getattribute__`, descriptors, `super` and `__getattr__`."""

from collections.abc import Callable
from types import (
    BuiltinMethodType,
    ClassMethodDescriptorType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.language.char_hooks import GETTER, has_char_hook
from sideeffect.interpreter.memory import is_immutable
from sideeffect.interpreter.shapes import Shape, is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.libraries.ipython import has_history_writer, history_writer
from sideeffect.record.logs import CLASS
from sideeffect.record.redirects import write
from sideeffect.rules import Registry
from sideeffect.rules.context import Warned
from sideeffect.rules.readings import rely_on
from sideeffect.rules.rule import Use, pure

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

Finder = Callable[["Machine", Node, Shape, str], Node | None]
"""Stands for a C `__getattribute__`. Gives None if the attribute is simply not there."""

OBJECT_GET = object.__dict__["__getattribute__"]
_GETTER = pure(rest=Use.KEEP)
_NAME, _OBJ = AttributeError.__dict__["name"], AttributeError.__dict__["obj"]
_COMPUTED = frozenset(("__annotations__", "__annotate__", "__type_params__", "tb_lineno"))


def get_attr(m: "Machine", owner: Node, name: str) -> Node:
    found = find_attr(m, owner, name, required=True)
    assert found is not None
    return found


def find_attr(m: "Machine", owner: Node, name: str, required: bool = False) -> Node | None:
    """`getattr`. Unless it is `required`, None stands for an AttributeError."""
    shape = m.shape_of(owner)
    getter = m.lookup(shape, "__getattribute__")
    assert getter is not None
    finder = None
    if type(getter.value) is WrapperDescriptorType:
        if getter.value is OBJECT_GET or is_subclass(shape.target, getter.value.__objclass__):
            finder = finder_for(m.registry, m.pin(getter))
    failure = None
    try:
        if finder is None:
            return m.call_special(getter, owner, (const(name),))
        if (found := finder(m, owner, shape, name)) is not None:
            return found
        if shape.fixed and has_char_hook(m.registry, shape.target, GETTER):
            return _ask_char_hook(m, owner, name)
    except Thrown as thrown:
        if not m.is_a(thrown.node, AttributeError):
            raise
        failure = thrown.node
    if (fallback := m.lookup(shape, "__getattr__")) is not None:
        try:
            return m.call_special(fallback, owner, (const(name),))
        except Thrown as thrown:
            if not m.is_a(thrown.node, AttributeError):
                raise
            failure = thrown.node
    if not required:
        return None
    if failure is None:
        m.fail(getattr, owner, const(name))
    name_failure(m, failure, owner, name)
    raise Thrown(failure)


def _ask_char_hook(m: "Machine", owner: Node, name: str) -> Node:
    """What it gives may look new and be a window on its object, as f2py's arrays are."""
    m.unguarded(f"reads an attribute of a {full_name(type(owner.value))}")
    found = m.native(getattr, _GETTER, (owner, const(name)), {})
    m.record.new.pop(id(found.value), None)
    return found


def name_failure(m: "Machine", failure: Node, owner: Node, name: str) -> None:
    """Give an AttributeError what "Did you mean" needs, as a failed load does."""
    if failure.value.name is None and failure.value.obj is None:
        m.note(failure, _NAME, const(name))
        m.note(failure, _OBJ, owner)


def is_data_descriptor(m: "Machine", attribute: Node) -> bool:
    kind = m.type_of(attribute)
    if kind is FunctionType:
        return False
    shape = m.shape(kind)
    return m.lookup(shape, "__set__") is not None or m.lookup(shape, "__delete__") is not None


def _overrides_dict(m: "Machine", attribute: Node | None) -> bool:
    return (
        attribute is not None
        and is_data_descriptor(m, attribute)
        and m.lookup(m.shape_of(attribute), "__get__") is not None
    )


def find_in_instance(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    if name == "write" and has_history_writer(owner.value) and m.is_deferred_stream(owner):
        return m.node(Op.METHOD, history_writer(owner.value), (const(write), owner), name)
    attribute = m.lookup(shape, name)
    if not (_overrides_dict(m, attribute) or _is_past_hidden_dict(m, owner, shape, attribute)):
        space = m.space_of(owner, shape)
        if space is not None and (own := m.load(Op.ATTR, owner, space, name)) is not None:
            return own
    return None if attribute is None else bind(m, attribute, owner, shape.target, name)


def _is_past_hidden_dict(m: "Machine", owner: Node, shape: Shape, method: Node | None) -> bool:
    """Whether a C method is what a load gives, of an object that hides its dict, as a task does."""
    if method is None or type(method.value) is not MethodDescriptorType:
        return False
    try:
        shape.dict_getter()
    except LookupError:
        m.unguarded("calls a method of an object that hides its dict")
        found = OBJECT_GET(owner.value, method.value.__name__)
        return type(found) is BuiltinMethodType and found == method.value.__get__(owner.value)
    return False


def _find_in_module(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    found = find_in_instance(m, owner, shape, name)
    if found is None and (space := m.space_of(owner, shape)) is not None:
        if (fallback := m.load(Op.ATTR, owner, space, "__getattr__")) is not None:
            return m.call(fallback, (const(name),))
    return found


def _find_in_class(m: "Machine", owner: Node, meta: Shape, name: str) -> Node | None:
    of_meta = m.lookup(meta, name)
    if not _overrides_dict(m, of_meta):
        cls = m.pin(owner)
        if (own := m.lookup(m.shape(cls), name)) is not None:
            return bind(m, own, None, cls, name)
    return None if of_meta is None else bind(m, of_meta, owner, meta.target, name)


def _find_in_method(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    attribute = m.lookup(shape, name)
    if attribute is not None:
        return bind(m, attribute, owner, shape.target, name)
    return find_attr(m, m.field(owner, "__func__"), name, required=True)


def _find_in_super(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    start = _SUPER["__self_class__"].__get__(owner.value)
    if name != "__class__" and start is not None:
        if owner.op is Op.MAKE and owner.inputs[0].value is super:
            after, receiver = owner.inputs[1].value, owner.inputs[2]
        else:
            m.unguarded("uses a `super` object that it did not make")
            after = _SUPER["__thisclass__"].__get__(owner.value)
            receiver = m.node(
                Op.ATTR, _SUPER["__self__"].__get__(owner.value), (owner,), "__self__"
            )
        bases = m.shape(start).bases
        rest = next((bases[i + 1 :] for i, base in enumerate(bases) if base[0] is after), [])
        m.lookup(m.shape(start), name)  # logs the name in all of the bases
        if (attribute := m.search(rest, name)) is not None:
            return bind(m, attribute, None if receiver.value is start else receiver, start, name)
    return find_in_instance(m, owner, shape, name)


def _find_in_thread_local(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    if name != "__dict__":
        return find_in_instance(m, owner, shape, name)
    m.unguarded("reads the dict of a thread's own attributes")
    return m.node(Op.ATTR, m.space_of(owner, shape), (owner,), name)


def _find_natively(m: "Machine", owner: Node, shape: Shape, name: str) -> Node | None:
    m.unguarded(f"reads an attribute of a {full_name(shape.target)}")
    getter = m.lookup(shape, "__getattribute__")
    assert getter is not None
    return m.native(getter.value, _GETTER, (owner, const(name)), {})


_SUPER: Any = super.__dict__
_FINDERS: dict[str, Finder] = {
    "builtins.module": _find_in_module,
    "builtins.type": _find_in_class,
    "builtins.method": _find_in_method,
    "builtins.instancemethod": _find_natively,
    "builtins.super": _find_in_super,
    "_thread._local": _find_in_thread_local,
    "types.GenericAlias": _find_natively,
    "types.UnionType": _find_natively,
    "typing.Union": _find_natively,
}
"""For the types of the object model whose `__getattribute__` is not `object`'s."""
_finders: dict[object, Finder | None] = {OBJECT_GET: find_in_instance}
"""By `__getattribute__`, what `_FINDERS` has for it."""


def finder_for(registry: Registry, getter: Any) -> Finder | None:
    """What stands for a C `__getattribute__`, or None if it has to go by its rule."""
    if getter not in _finders:
        _finders[getter] = _FINDERS.get(full_name(getter.__objclass__))
    finder = _finders[getter]
    if finder is None and getter.__name__ == "__getattribute__" and registry.is_ordinary(getter):
        return find_in_instance
    return finder


def has_stored_fields(registry: Registry, home: type) -> bool:
    """Whether a C type's getters give the stored object, so that they can be logged like slots."""
    said = registry.c_type(home).attributes
    return said is not None and said.stored


# Descriptors. `owner` is None when the attribute is read from the class.


def bind(m: "Machine", attribute: Node, owner: Node | None, cls: Any, name: str) -> Node:
    """What a class's attribute gives when it is read: its `__get__`, or itself."""
    kind = m.type_of(attribute)
    binder = BINDERS.get(id(kind))
    if binder is not None:
        return binder(m, attribute, owner, cls, name)
    get = m.lookup(m.shape(kind), "__get__")
    if get is None:
        return attribute
    if type(get.value) is WrapperDescriptorType and owner is not None and owner.value is None:
        m.refuse(Code.INTROSPECTION, "a descriptor of C is bound to None")
    return m.call(get, (attribute, owner or NONE, const(cls)))


def bind_function(m: "Machine", function: Node, owner: Node | None, _: Any, name: str) -> Node:
    if owner is None:
        return function
    if owner.value is None:
        m.refuse(Code.INTROSPECTION, "a function is bound to None")
    return m.node(Op.METHOD, MethodType(function.value, owner.value), (function, owner), name)


def _bind_c_method(m: "Machine", method: Node, owner: Node | None, cls: Any, name: str) -> Node:
    descriptor = m.pin(method)
    if owner is None:
        return method
    if not is_subclass(m.type_of(owner), descriptor.__objclass__):
        m.fail(descriptor.__get__, owner)
    target = owner.value
    # Without the class, `__get__` crashes CPython for a method that takes its defining class.
    value = getattr(None, name) if target is None else descriptor.__get__(target, type(target))
    return m.node(Op.METHOD, value, (method, owner), name)


def _bind_c_classmethod(m: "Machine", method: Node, _: Node | None, cls: Any, name: str) -> Node:
    descriptor = m.pin(method)
    if not is_subclass(cls, descriptor.__objclass__):
        m.fail(descriptor.__get__, NONE, const(cls))
    return m.node(Op.METHOD, descriptor.__get__(None, cls), (method, const(cls)), name)


class _Chained:
    """Older CPythons let `classmethod` wrap another descriptor."""

    probe: Any = classmethod(property(lambda cls: True))  # type: ignore[arg-type]


def _member_of(m: "Machine", holder: Node, base: type, name: str) -> Node:
    found = m.load_member(holder, base.__dict__[name], name)
    assert found is not None
    return found


def _bind_classmethod(m: "Machine", wrapper: Node, _: Node | None, cls: Any, name: str) -> Node:
    function = _member_of(m, wrapper, classmethod, "__func__")
    if m.type_of(function) is not FunctionType and _Chained.probe is True:
        if m.lookup(m.shape_of(function), "__get__") is not None:
            return bind(m, function, const(cls), cls, name)
    if not callable(function.value):
        return m.native(classmethod.__get__, _GETTER, (wrapper, NONE, const(cls)), {})
    return bind_function(m, function, const(cls), cls, name)


def _bind_staticmethod(m: "Machine", wrapper: Node, _: Node | None, __: Any, name: str) -> Node:
    return _member_of(m, wrapper, staticmethod, "__func__")


def _bind_property(m: "Machine", attribute: Node, owner: Node | None, _: Any, name: str) -> Node:
    if owner is None:
        return attribute
    getter = _member_of(m, attribute, property, "fget")
    if m.type_of(getter) is type(None):
        m.fail(property.__get__, attribute, owner)
    return m.call(getter, (owner,))


def _bind_member(m: "Machine", attribute: Node, owner: Node | None, _: Any, name: str) -> Node:
    if owner is None:
        return attribute
    descriptor = m.pin(attribute)
    found = None
    if is_subclass(m.type_of(owner), descriptor.__objclass__):
        found = m.inspect(owner, descriptor) or m.load_member(
            owner, descriptor, descriptor.__name__
        )
    return found or m.fail(descriptor.__get__, owner)


def _bind_getset(m: "Machine", attribute: Node, owner: Node | None, cls: Any, name: str) -> Node:
    if owner is None:
        return attribute
    descriptor = m.pin(attribute)
    home, name = descriptor.__objclass__, descriptor.__name__
    if not is_subclass(m.type_of(owner), home):
        m.fail(descriptor.__get__, owner)
    if descriptor is CLASS:
        return const(m.type_of(owner))
    if name == "__dict__" and home is not type:
        m.space_of(owner, m.shape_of(owner))
    elif not has_stored_fields(m.registry, home) or name in _COMPUTED:
        return m.inspect(owner, descriptor) or m.compute_field(owner, descriptor)
    return _bind_member(m, attribute, owner, cls, name)


def _may_vary(m: "Machine", descriptor: Any) -> bool:
    """Whether a commit should ask a getter again. A running frame has always moved on."""
    home = descriptor.__objclass__
    if home is FrameType or descriptor.__name__ in _COMPUTED:
        return False
    inert = m.registry.c_type(home).inert
    return inert is None or inert.mutable or home is type


def compute_field(m: "Machine", owner: Node, descriptor: Any) -> Node:
    """Run the getter of a C type. Getters are taken to write nothing."""
    before = m.hooks_run, m.state(Warned).count
    result = m.native(GetSetDescriptorType.__get__, _GETTER, (const(descriptor), owner), {})
    is_lasting = is_immutable(result.value) or m.is_old(result.value)
    if is_lasting and before == (m.hooks_run, m.state(Warned).count) and _may_vary(m, descriptor):
        rely_on(m, owner, descriptor.__get__, f".{descriptor.__name__}")
    elif not is_lasting and (sighted := m.registry.c_type(descriptor.__objclass__).sighted):
        sighted(m, owner.value)
    result.op, result.inputs, result.detail = Op.ATTR, (owner,), descriptor.__name__
    return result


BINDERS: dict[int, Callable[["Machine", Node, Node | None, Any, str], Node]] = {
    id(FunctionType): bind_function,
    id(MethodDescriptorType): _bind_c_method,
    id(WrapperDescriptorType): _bind_c_method,
    id(ClassMethodDescriptorType): _bind_c_classmethod,
    id(classmethod): _bind_classmethod,
    id(staticmethod): _bind_staticmethod,
    id(property): _bind_property,
    id(MemberDescriptorType): _bind_member,
    id(GetSetDescriptorType): _bind_getset,
}
