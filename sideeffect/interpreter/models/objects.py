"""The attribute functions, descriptors, and the slots that every object has."""

from collections.abc import Callable
from gc import get_referents
from types import MappingProxyType, MethodType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, const
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.boundary.reads import read_attributes
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.language import attributes, exceptions, stand_ins, stores
from sideeffect.interpreter.language.displays import hashes_as_str
from sideeffect.interpreter.language.operators import NOT_IMPLEMENTED, is_implemented
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules import Library, Models
from sideeffect.rules.rule import Use, pure

models = Models()

_KEEPS = pure(rest=Use.KEEP)


def _name(m: Machine, function: Any, name: Node, *others: Node, storing: bool = False) -> str:
    kind = m.type_of(name)
    if not is_subclass(kind, str):
        m.fail(function, others[0], name, *others[1:])
    if kind is not str and (storing or not hashes_as_str(m, name)):
        m.refuse(Code.INTROSPECTION, "an attribute's name is a subclass of str")
    return str.__str__(m.pin(name))


@models.of("builtins", "getattr", guardable=True)
def _getattr(
    m: Machine, function: object, owner: Node, name: Node, default: Node | None = None, /
) -> Node:
    found = m.find_attr(owner, _name(m, function, name, owner), required=default is None)
    return found or default or NONE


@models.of("builtins", "hasattr", guardable=True)
def _hasattr(m: Machine, function: object, owner: Node, name: Node, /) -> Node:
    return FALSE if m.find_attr(owner, _name(m, function, name, owner)) is None else TRUE


@models.of("builtins", "setattr", guardable=True)
def _setattr(m: Machine, function: object, owner: Node, name: Node, value: Node, /) -> Node:
    m.set_attr(owner, _name(m, function, name, owner, value, storing=True), value)
    return NONE


@models.of("builtins", "delattr", guardable=True)
def _delattr(m: Machine, function: object, owner: Node, name: Node, /) -> Node:
    m.set_attr(owner, _name(m, function, name, owner), None)
    return NONE


@models.of("*", "__getattribute__", guardable=True)
def _getattribute(
    m: Machine, function: Callable[..., object], owner: Node, name: Node, /
) -> Node | None:
    finder = attributes.finder_for(m.registry, function)
    if finder is None:
        return None
    found = finder(m, owner, m.shape_of(owner), _name(m, function, name, owner))
    return found or m.fail(function, owner, name)


@models.of("*", "__setattr__ __delattr__", guardable=True)
def _store(
    m: Machine, function: Callable[..., object], owner: Node, name: Node, /, *value: Node
) -> Node | None:
    if not stores.is_ordinary(m.registry, function, m.type_of(owner)):
        return None
    if len(value) != (function.__name__ == "__setattr__"):
        m.fail(function, owner, name, *value)
    text = _name(m, function, name, owner, *value, storing=True)
    stores.store(m, function, owner, m.shape_of(owner), text, value[0] if value else None, False)
    return NONE


@models.of("*", "__get__", guardable=True)
def _get(m: Machine, function: Any, descriptor: Node, owner: Node, cls: Node = NONE, /) -> Node:
    instance = None if m.type_of(owner) is type(None) else owner
    kind = m.pin(cls) if m.type_of(cls) is not type(None) else m.type_of(owner)
    home = function.__objclass__
    binder = attributes.BINDERS.get(id(home))
    if any(c_type.binds for c_type in m.registry.c_types(home)):
        binder = attributes.bind_function
    if (instance is None and cls.value is None) or not is_subclass(type(kind), type):
        binder = None
    if binder is None:
        return m.native(function, _KEEPS, (descriptor, owner, cls), {})
    return binder(m, descriptor, instance, kind, "method")


@models.of("*", "__set__ __delete__", guardable=True)
def _set(m: Machine, function: Any, descriptor: Node, owner: Node, /, *value: Node) -> Node | None:
    home = function.__objclass__
    if (
        len(value) != (function.__name__ == "__set__")
        or full_name(home) == "collections._tuplegetter"
    ):
        m.fail(function, descriptor, owner, *value)
    if home is property:
        name = "fset" if value else "fdel"
        accessor = m.load_member(descriptor, property.__dict__[name], name) or NONE
        if m.type_of(accessor) is type(None):
            m.fail(function, descriptor, owner, *value)
        m.call(accessor, (owner, *value))
    elif id(home) in attributes.BINDERS:
        stores.set_through(m, descriptor, owner, value[0] if value else None)
    else:
        return None
    return NONE


@models.of("builtins.object", "__eq__", guardable=True)
def _equal(m: Machine, _: object, left: Node, right: Node, /) -> Node:
    return TRUE if m.is_(left, right) else NOT_IMPLEMENTED


@models.of("builtins.object", "__ne__", guardable=True)
def _unequal(m: Machine, _: object, left: Node, right: Node, /) -> Node:
    method = m.lookup(m.shape_of(left), "__eq__")
    assert method is not None
    equal = m.call_special(method, left, (right,))
    return m.unary("not", equal) if is_implemented(m, equal) else equal


@models.of("builtins.object", "__reduce__ __reduce_ex__ __getstate__")
def _reduce(m: Machine, _: object, owner: Node, /, *args: Node) -> None:
    """C reads all of the instance's attributes. Log that, and leave the call to the rule."""
    read_attributes(m, owner)
    m.expect(m.type_of(owner), *_PICKLING)


_PICKLING = ("__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__", "items")


@models.of("builtins.dict", "__getitem__", guardable=True)
def _subscript(m: Machine, function: object, mapping: Node, key: Node, /) -> Node:
    missing = m.lookup(m.shape_of(mapping), "__missing__")
    if missing is None:
        return m.native(function, _SUBSCRIPT, (mapping, key), {})
    return m.dict_item(mapping, key) or m.call_special(missing, mapping, (key,))


_SUBSCRIPT = pure(Use.PEEK, Use.SHOW)


@models.of(
    "builtins.mappingproxy",
    "__getitem__ __contains__ __len__ get keys values items copy",
    guardable=True,
)
def _through_proxy(
    m: Machine, function: Callable[..., object], proxy: Node, /, *args: Node
) -> Node:
    mapping = m.make(_referent, proxy)
    if function.__name__ == "get" and len(args) == 1:
        args += (NONE,)
    return m.call(m.get_attr(mapping, function.__name__), args)


def _referent(proxy: MappingProxyType[object, object]) -> object:
    return get_referents(proxy)[0]


@models.of("builtins.list", "__iter__", guardable=True)
def _iterate_list(m: Machine, _: object, items: Node, /) -> Node:
    return m.iterate_list(items)


@models.of("builtins.BaseException", "with_traceback", guardable=True)
def _with_traceback(m: Machine, _: object, error: Node, traceback: Node, /) -> Node:
    stores.set_through(m, const(exceptions.TRACEBACK), error, traceback)
    return error


@models.of("builtins.BaseException", "add_note", guardable=True)
def _add_note(m: Machine, function: Callable[..., object], error: Node, note: Node, /) -> Node:
    if not is_subclass(m.type_of(note), str):
        m.fail(function, error, note)
    return m.call(traced(stand_ins.add_note), (error, note))


@models.of("builtins.method", "__new__", guardable=True)
def _new_method(m: Machine, function: object, /, *args: Node) -> Node | None:
    if function is MethodType and len(args) == 2 and callable(args[0].value):
        if m.type_of(args[0]) and m.type_of(args[1]) is not type(None):
            return attributes.bind_function(m, args[0], args[1], None, "method")
    return None


LIBRARY = Library(models=models)
