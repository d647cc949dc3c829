"""Variables by name: globals, builtins, cells, and the namespace of a class body or module."""

from typing import TYPE_CHECKING

from sideeffect.graph.nodes import Node, Op, const
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.record import CELL_CONTENTS

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_NAME = NameError.__dict__["name"]


def undefined(m: "Machine", name: str, message: str = "") -> Thrown:
    thrown = m.error(NameError, message or f"name '{name}' is not defined")
    m.note(thrown.node, _NAME, const(name))
    return thrown


def unbound(m: "Machine", frame: Frame, slot: int) -> Thrown:
    name = frame.program.routine.names[slot]
    fault = f"variable '{name}' where it is not associated with a value"
    if slot < frame.program.first_free:
        return m.error(UnboundLocalError, f"cannot access local {fault}")
    return undefined(m, name, f"cannot access free {fault} in enclosing scope")


def load_cell(m: "Machine", frame: Frame, slot: int) -> Node:
    name = frame.program.routine.names[slot]
    found = m.load_member(frame.registers[slot], CELL_CONTENTS, name, Op.CELL)
    if found is None:
        raise unbound(m, frame, slot)
    return found


def find_in(m: "Machine", mapping: Node | None, name: str) -> Node | None:
    """A name in a namespace, which may be any mapping."""
    assert mapping is not None
    if m.type_of(mapping) is dict:
        return m.load(Op.GLOBAL, m.namespace(m.pin(mapping)), mapping.value, name)
    try:
        return m.get_item(mapping, const(name))
    except Thrown as thrown:
        if not m.is_a(thrown.node, KeyError):
            raise
    return None


def find_builtin(m: "Machine", frame: Frame, name: str) -> Node | None:
    if type(frame.builtins) is dict:
        return m.load(Op.GLOBAL, const(frame.builtins, ""), frame.builtins, name)
    return find_in(m, const(frame.builtins), name)


def load_global(m: "Machine", frame: Frame, name: str) -> Node:
    space = frame.globals
    if type(space.value) is dict or frame.namespace is not None:
        found = m.load(Op.GLOBAL, space, space.value, name)
    else:
        found = find_in(m, space, name)
    found = found or find_builtin(m, frame, name)
    if found is None:
        raise undefined(m, name)
    return found


def store_name(m: "Machine", frame: Frame, name: str, value: Node | None) -> None:
    mapping = frame.namespace
    assert mapping is not None
    if type(mapping.value) is not dict or value is None:
        m.set_item(mapping, const(name), value)
    else:
        m.store(Op.SET_GLOBAL, m.namespace(mapping.value), mapping.value, name, value)


def variables(m: "Machine", frame: Frame) -> list[tuple[str, Node | None]]:
    """A function's variables, as `locals()` sees them."""
    code, names = frame.program.code, frame.program.routine.names
    found: dict[str, Node | None] = {}
    for slot, name in enumerate(names):
        node = frame.registers[slot]
        is_cell = slot >= frame.program.first_free or name in code.co_cellvars
        if node is not None and is_cell and type(node.value) is CELL_CONTENTS.__objclass__:
            node = m.load_member(node, CELL_CONTENTS, name, Op.CELL)
        found[name] = found.get(name) or node
    return list(found.items())
