"""Globals, and the attributes of plain instances and of the builtin containers."""

from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import TYPE_CHECKING, Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, const
from sideeffect.interpreter import handlers
from sideeffect.interpreter.fast_paths.calls import call_simply
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles
from sideeffect.interpreter.language.attributes import name_failure
from sideeffect.interpreter.memory import BUILTINS, INSERTS, LOCAL, PLAIN, Instance
from sideeffect.interpreter.shapes import Shape
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.logs import DictLog

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_ATTR, _GLOBAL, _METHOD, _SET_ATTR = Op.ATTR, Op.GLOBAL, Op.METHOD, Op.SET_ATTR
_FIELDS = (GetSetDescriptorType, MemberDescriptorType)
FGET = property.__dict__["fget"]
_UNSEEN = const(None)
OVERRIDABLE = frozenset(map(id, (*ATOMS, FunctionType, tuple, list, dict, set, frozenset)))
"""A class attribute of such a type, like a field's default, gives way to the instance's own."""
BUILTINS_NODE = const(BUILTINS, "")
METHODS = {
    id(kind): {
        name: const(method)
        for name, method in vars(kind).items()
        if type(method) is MethodDescriptorType
    }
    for kind in (list, dict, set, str)
}


def is_plain(shape: Shape) -> bool:
    """Whether its instances keep their attributes in a dict, with no hook in between."""
    getter: Any = None
    for base, space, fixed in shape.bases:
        if fixed:
            if base is not object and base is not SimpleNamespace:
                return False
        elif "__getattribute__" in space or "__setattr__" in space:
            return False
        if getter is None and "__dict__" in space:
            getter = space["__dict__"]
            if type(getter) not in _FIELDS or getter.__objclass__ is not base:
                return False
    if getter is None or getter.__name__ != "__dict__":
        return False
    shape.get_dict = getter.__get__
    if not shape.fixed:
        shape.asked += ("__getattribute__", "__setattr__")
    return True


def instance(m: "Machine", owner: Node) -> Instance | None:
    target = owner.value
    if (found := m.instances.get(id(target))) is not None:
        m.instances[owner] = found
        return found
    shape: Any = m.shapes.get(id(type(target))) or m.shape(type(target))
    if shape.plain is None:
        shape.plain = is_plain(shape)
    if not shape.plain:
        return None
    record = m.record
    space = m.space_of(owner, shape) if id(target) in record.new else shape.get_dict(target)
    if type(space) is not dict or space is BUILTINS:
        return None
    log = record.logs.get(place := id(space))
    if log is None:  # as `dict_log`, which a call would make dearer
        log = record.logs[place] = DictLog(space, owner, place not in record.new)
        if log.old:
            record.journal.logs.append(log)
    if log.node is owner and not log.attributes:
        log.attributes = True
        if log.old:
            log.get_dict = shape.get_dict
    found = (space, log.nodes, shape.found, log, shape, target)
    m.instances[owner] = m.instances[id(target)] = found
    return found


def find_in_class(m: "Machine", shape: Shape, name: str) -> Node | None:
    """Find a name in a class or its bases. Quick where it is absent or a plain method."""
    found = None
    for _, space, _ in shape.bases:
        if name in space or shape.fixed:
            if type(space.get(name)) is not FunctionType:
                return m.lookup(shape, name)
            found = const(space[name])
            break
    shape.asked.append(name)
    shape.found[name] = found
    return found


@handles(ins.LoadAttr, FAST_PATHS)
def load_attr(m: "Machine", frame: Frame, op: ins.LoadAttr) -> None:
    r, name = frame.registers, op.name
    owner = r[op.owner]
    if (known := m.instances.get(owner)) is None:
        target = owner.value
        if (methods := METHODS.get(id(type(target)))) is not None and name in methods:
            r[op.dst] = m.node(_METHOD, getattr(target, name), (methods[name], owner), name)
            return
        if (known := instance(m, owner)) is None:
            r[op.dst] = _in_module(m, owner, name) or m.get_attr(owner, name)
            return
    space, cache, found, log, shape, _ = known
    if (in_class := found.get(name, _UNSEEN)) is _UNSEEN:
        in_class = find_in_class(m, shape, name)
    if in_class is None or id(type(in_class.value)) in OVERRIDABLE:
        if name in space:
            value = space[name]
            node = cache.get(name)
            if node is None or node.value is not value:
                log.read_set[name] = None
                node = cache[name] = m.node(_ATTR, value, (owner,), name)
            r[op.dst] = node
            return
        if in_class is not None:
            log.read_set[name] = None
            if type(in_class.value) is FunctionType:
                method = MethodType(in_class.value, owner.value)
                in_class = m.node(_METHOD, method, (in_class, owner), name)
            r[op.dst] = in_class
            return
    elif type(in_class.value) is property and find_in_class(m, shape, "__getattr__") is None:
        if (result := _get_property(m, in_class, owner, name)) is not None:
            r[op.dst] = result
            return
    handlers.load_attr(m, frame, op)


def _in_module(m: "Machine", owner: Node, name: str) -> Node | None:
    target = owner.value
    if type(target) is not ModuleType or name.startswith("__") or name == "write":
        return None
    return m.load(_ATTR, owner, target.__dict__, name)


def _get_property(m: "Machine", attribute: Node, owner: Node, name: str) -> Node | None:
    getter = m.load_member(attribute, FGET, "fget")
    try:
        return getter and call_simply(m, getter, [owner])
    except Thrown as thrown:
        if m.is_a(thrown.node, AttributeError):
            name_failure(m, thrown.node, owner, name)
        raise


@handles(ins.StoreAttr, FAST_PATHS)
def store_attr(m: "Machine", frame: Frame, op: ins.StoreAttr) -> None:
    r, name = frame.registers, op.name
    owner = r[op.owner]
    known = m.instances.get(owner) or instance(m, owner)
    if known is None:
        return handlers.store_attr(m, frame, op)
    space, cache, found, log, shape, _ = known
    if (in_class := found.get(name, _UNSEEN)) is _UNSEEN:
        in_class = find_in_class(m, shape, name)
    if in_class is not None and id(type(in_class.value)) not in OVERRIDABLE:
        return handlers.store_attr(m, frame, op)
    node = r[op.src]
    old = space.get(name, MISSING)
    traits = PLAIN | INSERTS if old is MISSING else PLAIN
    if not log.old:
        traits |= LOCAL
    elif log.copy is None:
        log.saved.setdefault(name, old)
    log.read_set[name] = None
    cache[name] = node
    space[name] = node.value
    m.write_value(_SET_ATTR, (owner, node), name, owner, id(space), old, traits)


@handles(ins.LoadGlobal, FAST_PATHS)
def load_global(m: "Machine", frame: Frame, op: ins.LoadGlobal) -> None:
    name = op.name
    owner = frame.globals
    space = owner.value
    log = m.space_logs.get(owner) or _log_of(m, owner)
    if log is not None and name not in space and frame.builtins is m.builtins is BUILTINS:
        log.read_set[name] = None
        owner = BUILTINS_NODE
        space = BUILTINS
        log = m.space_logs.get(owner) or _log_of(m, owner)
    if log is None or name not in space:
        return handlers.load_global(m, frame, op)
    node = log.nodes.get(name)
    if node is None or node.value is not space[name]:
        log.read_set[name] = None
        node = log.nodes[name] = m.node(_GLOBAL, space[name], (owner,), name)
    frame.registers[op.dst] = node


def _log_of(m: "Machine", owner: Node) -> DictLog | None:
    if type(owner.value) is not dict or (owner.value is BUILTINS and owner is not BUILTINS_NODE):
        return None
    log = m.space_logs[owner] = m.attribute_log(_GLOBAL, owner, owner.value)
    return log
