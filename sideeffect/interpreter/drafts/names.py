"""Globals, cells, and the attributes of plain instances and of modules."""

from operator import setitem
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, cast

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import MISSING, Node, Op
from sideeffect.interpreter.drafts.calls import call_function, recall_call
from sideeffect.interpreter.drafts.draft import NOT_PLAIN, Draft, Met, Space, Undo, UnfitError
from sideeffect.interpreter.drafts.recall import Recall, recalls
from sideeffect.interpreter.fast_paths.names import FGET, METHODS, OVERRIDABLE, find_in_class
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.record.record import CELL_CONTENTS
from sideeffect.record.redirects import STREAM_METHODS


def _store(d: Draft, undo: Undo, owner: object, space: Space, name: str, value: object) -> None:
    old = space.get(name, MISSING)
    undo.append((space.pop, name, None) if old is MISSING else (setitem, space, name, old))
    space[name] = value
    d.note_write(undo is d.undo, owner, old, value)


def load_builtin(d: Draft, function: Any, name: str) -> object:
    """For a name that is not among the globals. The general handler recalls both."""
    if function.__builtins__ is not BUILTINS:
        raise UnfitError
    d.tape += (MISSING, value := BUILTINS[name])
    return value


def store_global(d: Draft, space: Space, name: str, value: object) -> None:
    _store(d, d.undo, space, space, name, value)


@recalls(ins.StoreGlobal)
def _recall_store_global(m: Recall, frame: Frame, op: ins.StoreGlobal) -> None:
    space = frame.globals
    m.store_name(Op.SET_GLOBAL, space, space.value, op.name, frame.registers[op.src])


def store_cell(d: Draft, cell: CellType, value: object) -> None:
    old = cell.cell_contents
    d.undo.append((CELL_CONTENTS.__set__, cell, old))
    cell.cell_contents = value
    d.note_write(True, cell, old, value)


@recalls(ins.StoreCell)
def _recall_store_cell(m: Recall, frame: Frame, op: ins.StoreCell) -> None:
    r, name = frame.registers, frame.program.routine.names[op.cell]
    m.store_field(Op.SET_CELL, r[op.cell], CELL_CONTENTS, name, r[op.src])


def load_attr(d: Draft, met: Met, owner: Any, name: str) -> object:
    if met is NOT_PLAIN:
        if name not in METHODS.get(id(type(owner)), ()):
            return _in_module(d, owner, name)
        d.tape.append(value := getattr(owner, name))
        return value
    in_class = met[1].get(name, MISSING)
    if in_class is not MISSING and id(type(in_class)) not in OVERRIDABLE:
        if type(in_class) is not property or "__getattr__" in met[1]:
            raise UnfitError
        d.tape.append(getter := in_class.fget)
        return call_function(d, getter, (owner,))
    d.tape.append(value := met[0].get(name, MISSING))
    if value is not MISSING:
        return value
    if in_class is MISSING or name in STREAM_METHODS:
        raise UnfitError
    if type(in_class) is FunctionType:
        d.tape.append(in_class := MethodType(in_class, owner))
    return in_class


def _in_module(d: Draft, owner: object, name: str) -> object:
    if type(owner) is not ModuleType or name == "write":
        raise UnfitError
    d.use_as_space(space := owner.__dict__)
    d.tape += (space, value := space[name])
    return value


@recalls(ins.LoadAttr)
def _recall_load_attr(m: Recall, frame: Frame, op: ins.LoadAttr) -> None:
    frame.registers[op.dst] = _recall_attr(m, frame.registers[op.owner], op.name)


def _recall_attr(m: Recall, owner: Node, name: str) -> Node | None:
    if id(owner.value) not in m.draft.instances:
        if (methods := METHODS.get(id(type(owner.value)))) is None:
            return m.load(Op.ATTR, owner, m.take(), name)
        return m.node(Op.METHOD, m.take(), (methods[name], owner), name)
    space, shape = m.instance(owner)
    in_class = m.lookup(shape, name)
    if in_class is not None and type(in_class.value) is property:
        find_in_class(m, shape, "__getattr__")
        return recall_call(m, cast(Node, m.load_member(in_class, FGET, "fget")), [owner], {})
    if (own := m.load(Op.ATTR, owner, space, name)) is not None:
        return own
    if in_class is not None and type(in_class.value) is FunctionType:
        return m.node(Op.METHOD, m.take(), (in_class, owner), name)
    return in_class


def store_attr(d: Draft, met: Met, owner: object, name: str, value: object) -> None:
    if met is NOT_PLAIN or id(type(met[1].get(name))) not in OVERRIDABLE:
        raise UnfitError
    _store(d, met[2], owner, met[0], name, value)


@recalls(ins.StoreAttr)
def _recall_store_attr(m: Recall, frame: Frame, op: ins.StoreAttr) -> None:
    owner = frame.registers[op.owner]
    space, shape = m.instance(owner)
    m.lookup(shape, op.name)
    m.store_name(Op.SET_ATTR, owner, space, op.name, frame.registers[op.src])
