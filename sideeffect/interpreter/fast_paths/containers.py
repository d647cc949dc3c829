"""Exact dicts under plain keys, and exact lists.

Each function gives None, having changed nothing, to leave the call to the general case.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import MISSING, Node, Op, const
from sideeffect.interpreter import handlers
from sideeffect.interpreter.boundary.natives import has_plain_key
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles
from sideeffect.interpreter.memory import BUILTINS, INSERTS, LOCAL, PLAIN
from sideeffect.record.logs import DictLog

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_CALL, _ITEM, _MUTATE, _SET_ITEM = Op.CALL, Op.ITEM, Op.MUTATE, Op.SET_ITEM
_DEL_ITEM = Op.DEL_ITEM
_APPEND, _CONTAINS, _GET, _POP = map(const, (list.append, dict.__contains__, dict.get, dict.pop))
_NEXT, _OVER_DICT, _RANGE = map(const, (next, dict.__iter__, range))
_LENGTHS = {id(kind): const(kind.__len__) for kind in (list, dict, tuple, str)}
_WORD = 16
"""About what one more item takes, with its undo."""


def _keyed(m: "Machine", mapping: Node, key: Node) -> DictLog | None:
    target, kind = mapping.value, type(key.value)
    if type(target) is not dict or (kind is not str and kind is not int) or target is BUILTINS:
        return None
    log = m.record.logs.get(id(target))
    if type(log) is not DictLog:  # a call of `dict_log` takes longer to find it
        log = m.record.dict_log(target, mapping)
    return log if log.plain or has_plain_key(m, log, key.value) else None


def _current(m: "Machine", node: Node) -> Node:
    return m.record.current(node, m.at) if id(node.value) in m.record.changed else node


@handles(ins.LoadItem, FAST_PATHS)
def load_item(m: "Machine", frame: Frame, op: ins.LoadItem) -> None:
    r = frame.registers
    owner, key = r[op.owner], r[op.key]
    target, index = owner.value, key.value
    if (type(target) is list or type(target) is tuple) and type(index) is int:
        if -len(target) <= index < len(target):
            if type(target) is list:
                m.record.list_log(target, owner).read_index(index)
            r[op.dst] = m.node(_ITEM, target[index], (_current(m, owner), key), None)
            return
    elif (log := _keyed(m, owner, key)) is not None and index in target:
        value, node = target[index], log.nodes.get(index)
        if node is None or node.value is not value:
            log.read_set[index] = None
            node = m.node(_ITEM, value, (_current(m, owner), key), None)
        r[op.dst] = node
        return
    handlers.load_item(m, frame, op)


@handles(ins.StoreItem, FAST_PATHS)
def store_item(m: "Machine", frame: Frame, op: ins.StoreItem) -> None:
    r = frame.registers
    owner, key, node = r[op.owner], r[op.key], r[op.src]
    target, index = owner.value, key.value
    if (log := _keyed(m, owner, key)) is not None:
        old = target.get(index, MISSING)
        traits = PLAIN | INSERTS if old is MISSING else PLAIN
        if log.old and log.copy is None:
            log.saved.setdefault(index, old)
        log.read_set[index] = None
        log.nodes[index] = node
        is_old = log.old
    elif type(target) is list and type(index) is int and -len(target) <= index < len(target):
        items = m.record.list_log(target, owner)
        items.save("__setitem__", (index,))
        old, traits, is_old = target[index], 0, items.old
    else:
        return handlers.store_item(m, frame, op)
    target[index] = node.value
    traits |= 0 if is_old else LOCAL
    m.write_value(_SET_ITEM, (owner, key, node), None, owner, id(target), old, traits)


@handles(ins.DeleteItem, FAST_PATHS)
def delete_item(m: "Machine", frame: Frame, op: ins.DeleteItem) -> None:
    owner, key = frame.registers[op.owner], frame.registers[op.key]
    if (log := _keyed(m, owner, key)) is None or key.value not in owner.value:
        return handlers.delete_item(m, frame, op)
    log.save_key(key.value, True)
    old, traits = owner.value.pop(key.value), PLAIN if log.old else PLAIN | LOCAL
    m.write_value(_DEL_ITEM, (owner, key), None, owner, id(owner.value), old, traits)


@handles(ins.Contains, FAST_PATHS)
def contains(m: "Machine", frame: Frame, op: ins.Contains) -> None:
    r = frame.registers
    mapping, key = r[op.container], r[op.item]
    if (log := _keyed(m, mapping, key)) is None:
        return handlers.contains(m, frame, op)
    log.read_set[key.value] = None
    found = m.node(_CALL, key.value in mapping.value, (_CONTAINS, _current(m, mapping), key), ())
    r[op.dst] = m.unary("not", found) if op.negate else found


@handles(ins.Collect, FAST_PATHS)
def collect(m: "Machine", frame: Frame, op: ins.Collect) -> None:
    r = frame.registers
    if op.how != "append" or _append(m, [r[op.into], r[op.items[0]]]) is None:
        handlers.collect(m, frame, op)


def _append(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 2 or type(args[0].value) is not list:
        return None
    owner, node = args
    target = owner.value
    log = m.record.list_log(target, owner)
    if log.old:
        log.save_from(len(target))
    target.append(node.value)
    m.room -= _WORD
    traits = 0 if log.old else LOCAL
    return m.write_value(_MUTATE, (_APPEND, owner, node), (), owner, id(target), MISSING, traits)


def _get(m: "Machine", args: list[Node]) -> Node | None:
    if not 2 <= len(args) <= 3 or (log := _keyed(m, args[0], args[1])) is None:
        return None
    mapping, key = args[0].value, args[1].value
    value = mapping.get(key, args[2].value if len(args) == 3 else None)
    node = log.nodes.get(key)
    if node is None or node.value is not value:
        log.read_set[key] = None
        node = m.node(_CALL, value, (_GET, *[_current(m, each) for each in args]), ())
    return node


def _pop(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 2 or (log := _keyed(m, args[0], args[1])) is None:
        return None
    owner, key = args
    target = owner.value
    if key.value not in target:
        return None
    log.save_key(key.value, True)
    value, traits = target.pop(key.value), 0 if log.old else LOCAL
    write = m.write_value(_MUTATE, (_POP, owner, key), (), owner, id(target), MISSING, traits)
    write.value = value
    return write


def _len(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 1 or (method := _LENGTHS.get(id(type(args[0].value)))) is None:
        return None
    [node] = args
    target = node.value
    if type(target) is list:
        m.record.list_log(target, node).sized = True
    elif type(target) is dict:
        if target is BUILTINS:
            return None
        m.record.dict_log(target, node).sized = True
    return m.node(_CALL, len(target), (method, _current(m, node)), ())


def _range(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 1 or type(args[0].value) is not int:
        return None
    return m.node(_CALL, range(args[0].value), (_RANGE, args[0]), ())


def _iter(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 1 or type(args[0].value) is not dict or args[0].value is BUILTINS:
        return None
    [node] = args
    m.record.dict_log(node.value, node).whole = True
    iterator = iter(node.value)
    m.record.new[id(iterator)] = iterator
    return m.node(_CALL, iterator, (_OVER_DICT, _current(m, node)), ())


def _next(m: "Machine", args: list[Node]) -> Node | None:
    """The first key of a dict, straight after `iter`."""
    if len(args) != 1 or args[0] is not m.nodes[-1] or _OVER_DICT not in args[0].inputs:
        return None
    [node] = args
    if node.op is not _CALL or (key := next(node.value, MISSING)) is MISSING:
        return None
    return m.known.get(id(key)) or m.node(_CALL, key, (_NEXT, node), ())


FUNCTIONS: dict[int, Callable[["Machine", list[Node]], Node | None]] = {
    id(list.append): _append,
    id(dict.get): _get,
    id(dict.pop): _pop,
    id(len): _len,
    id(iter): _iter,
    id(next): _next,
    id(range): _range,
}
