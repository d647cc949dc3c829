"""Keys of dicts and sets, which generated code may hash and compare as often as it likes."""

from types import FunctionType, MemberDescriptorType
from typing import TYPE_CHECKING

from sideeffect.compiler.inert import KEY_HOOKS, Inspection
from sideeffect.graph.nodes import ATOMS, NONE, Node
from sideeffect.interpreter.shapes import Shape

if TYPE_CHECKING:
    from sideeffect.compiler.heap import Heap

_NOT_FIELDS = frozenset(("hash", "NotImplemented", "__class__"))


def require_key(m: "Heap", key: Node) -> bool:
    """Guard that a dict can look a key up, and that nobody could tell. False if it is no key."""
    shape = m.shape_of(key)
    if shape.target not in ATOMS:
        if (m.lookup(shape, "__hash__") or NONE).value is None:
            return False
        if (names := _fields_of_dataclass(m, shape)) is not None:
            return all(require_key(m, _sealed_field(m, key, name)) for name in names)
        if not Inspection(m, key, KEY_HOOKS).is_immutable():
            return False
        try:
            hash(key.value)
        except TypeError:
            return False
    if not any(each.inert and each.inert.has_nans for each in m.registry.c_types(shape.target)):
        return True
    is_number = bool(key.value == key.value)  # a NaN is found only by its identity
    m.holds(key, "==", key, is_number)
    return is_number


def _fields_of_dataclass(m: "Heap", shape: Shape) -> list[str] | None:
    """What `__hash__` and `__eq__` read, if `dataclasses` has written both."""
    names: list[str] = []
    for hook in sorted(KEY_HOOKS):
        method = m.lookup(shape, hook) or NONE
        if type(method.value) is not FunctionType:
            return None
        code = m.open(method)
        if code.co_filename != "<string>" or not code.co_qualname.startswith("__create_fn__."):
            return None
        names += (name for name in code.co_names if name not in _NOT_FIELDS)
    return list(dict.fromkeys(names))


def _sealed_field(m: "Heap", key: Node, name: str) -> Node:
    """A field that the real object has now, and will still have in the restore."""
    shape = m.shape_of(key)
    default = m.lookup(shape, name) or NONE
    space = m.space_of(key, shape)
    is_slot = type(default.value) is MemberDescriptorType
    place = m.members(key) if is_slot or space is None else m.attributes(key, space)
    is_plain = m.looks_up_plainly(key) and (is_slot or m.type_of(default) in ATOMS)
    if not is_plain or m.class_stores or (place.written and not place.is_new):
        m.unguarded(f"uses a key whose field `{name}` it computes or has changed")
    place.sealed = True
    field = None if m.lookup(shape, "__getattr__") else m.find_attr(key, name)
    return field or m.unguarded(f"uses a key that may have no field `{name}`")
