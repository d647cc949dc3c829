"""Exact dicts and sets under plain keys, and exact lists and strings.

Each function gives None, having changed nothing, to leave the call to the general case.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import MISSING, Node, Op, const
from sideeffect.interpreter import handlers
from sideeffect.interpreter.boundary.costs import weigh_result
from sideeffect.interpreter.boundary.glances import LARGE
from sideeffect.interpreter.boundary.natives import has_plain_key
from sideeffect.interpreter.frames import FAST_PATHS, Frame, handles
from sideeffect.interpreter.language.instance_checks import quick_check
from sideeffect.interpreter.memory import BUILTINS, INSERTS, LOCAL, PLAIN, is_immutable
from sideeffect.record.containers import SetLog
from sideeffect.record.logs import DictLog

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_CALL, _ITEM, _MUTATE, _SET_ITEM = Op.CALL, Op.ITEM, Op.MUTATE, Op.SET_ITEM
_DEL_ITEM, _UNARY = Op.DEL_ITEM, Op.UNARY
_APPEND, _ADD, _GET, _POP = map(const, (list.append, set.add, dict.get, dict.pop))
_CONTAINS = {kind: const(vars(kind)["__contains__"]) for kind in (dict, set, str)}
_LIST, _POP_ITEM = const(list), const(list.pop)
_NEXT, _OVER_DICT = const(next), const(dict.__iter__)
_LENGTHS = {id(kind): const(kind.__len__) for kind in (list, dict, tuple, str)}
_BOUNDS = frozenset((id(int), id(type(None))))
_WORD = 16
"""About what one more item takes, with its undo."""


def _keyed(m: "Machine", mapping: Node, key: Node) -> DictLog | None:
    target, kind = mapping.value, type(key.value)
    if type(target) is not dict or target is BUILTINS:
        return None
    if kind is not str and kind is not int and not (kind is tuple and is_immutable(key.value)):
        return None
    log = m.record.logs.get(id(target))
    if type(log) is not DictLog:  # a call of `dict_log` takes longer to find it
        log = m.record.dict_log(target, mapping)
    return log if log.plain or has_plain_key(m, log, key.value) else None


def _members(m: "Machine", owner: Node, key: Node) -> SetLog | None:
    kind = type(key.value)
    if type(owner.value) is not set:
        return None
    if kind is not str and kind is not int and not (kind is tuple and is_immutable(key.value)):
        return None
    log = m.record.log_of(owner.value, owner)
    return log if type(log) is SetLog and (log.plain or has_plain_key(m, log, key.value)) else None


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
    elif type(target) is str and type(index) is slice:
        if _BOUNDS.issuperset(map(id, map(type, (index.start, index.stop)))) and index.step is None:
            r[op.dst] = m.node(_ITEM, text := target[index], (owner, key), None)
            return weigh_result(m, text)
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
    _store(m, r[op.owner], r[op.key], r[op.src])


def _store(m: "Machine", owner: Node, key: Node, node: Node) -> None:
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
        return m.set_item(owner, key, node)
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
    target = mapping.value
    if (log := _keyed(m, mapping, key)) is not None:
        log.read_set[key.value] = None
    elif (members := _members(m, mapping, key)) is not None:
        members.read_key(key.value)
    elif type(target) is not str or type(key.value) is not str:
        return handlers.contains(m, frame, op)
    inputs = (_CONTAINS[type(target)], _current(m, mapping), key)
    found = m.node(_CALL, key.value in target, inputs, ())
    r[op.dst] = m.unary("not", found) if op.negate else found


@handles(ins.Collect, FAST_PATHS)
def collect(m: "Machine", frame: Frame, op: ins.Collect) -> None:
    r = frame.registers
    if op.how == "put" and _keyed(m, r[op.into], r[op.items[0]]) is not None:
        return _store(m, r[op.into], r[op.items[0]], r[op.items[1]])
    add = _append if op.how == "append" else _add if op.how == "add" else None
    if add is None or add(m, [r[op.into], r[op.items[0]]]) is None:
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


def truth(m: "Machine", node: Node) -> bool:
    value = node.value
    kind = type(value)
    if kind is list or kind is dict or kind is tuple:
        node = _len(m, [node]) or node
    if value is None:
        return False
    if type(node.value) is not int and kind is not str:
        return m.truth(node)
    if not m.record.is_thin:
        m.node(_UNARY, bool(value), (node,), "bool")
    return bool(value)


@handles(ins.Branch, FAST_PATHS)
def branch(m: "Machine", frame: Frame, op: ins.Branch) -> int | None:
    node = frame.registers[op.src]
    verdict = node.value
    if verdict is not True and verdict is not False:
        verdict = truth(m, node)
    return op.target if verdict is op.when else None


def _list(m: "Machine", args: list[Node]) -> Node | None:
    """The keys of a dict."""
    if len(args) != 1 or type(args[0].value) is not dict or args[0].value is BUILTINS:
        return None
    [node] = args
    m.record.dict_log(node.value, node).whole = True
    keys = list(node.value)
    m.record.new[id(keys)] = keys
    weigh_result(m, keys)
    return m.node(_CALL, keys, (_LIST, _current(m, node)), ())


def _pop_item(m: "Machine", args: list[Node]) -> Node | None:
    if not 1 <= len(args) <= 2 or type(args[0].value) is not list:
        return None
    owner, index = args[0], args[1].value if len(args) == 2 else -1
    target = owner.value
    if type(index) is not int or not -len(target) <= index < len(target):
        return None
    log = m.record.list_log(target, owner)
    log.save("pop", (index,))
    value, traits = target.pop(index), 0 if log.old else LOCAL
    write = m.write_value(_MUTATE, (_POP_ITEM, *args), (), owner, id(target), MISSING, traits)
    write.value = value
    return write


def _add(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 2 or (log := _members(m, *args)) is None or args[1].value in args[0].value:
        return None
    owner, key = args
    log.save_key(key.value, False)
    owner.value.add(key.value)
    m.room -= _WORD
    traits = 0 if log.old else LOCAL
    return m.write_value(_MUTATE, (_ADD, owner, key), (), owner, id(owner.value), MISSING, traits)


def _isinstance(m: "Machine", args: list[Node]) -> Node | None:
    return quick_check(m, *args) if len(args) == 2 else None


def iterate_dict(m: "Machine", args: list[Node]) -> Node | None:
    if len(args) != 1 or type(args[0].value) is not dict or args[0].value is BUILTINS:
        return None
    [node] = args
    if len(node.value) > LARGE:
        return None
    m.record.dict_log(node.value, node).whole = True
    iterator = iter(node.value)
    m.record.new[id(iterator)] = iterator
    return m.node(_CALL, iterator, (_OVER_DICT, _current(m, node)), ())


def _next(m: "Machine", args: list[Node]) -> Node | None:
    """The first key of a dict, straight after `iter`."""
    if len(args) != 1 or args[0] is not m.nodes[-1] or _OVER_DICT not in args[0].inputs:
        return None
    [node] = args
    if node.op is not _CALL or len(node.inputs[1].value) > LARGE:
        return None
    if (key := next(node.value, MISSING)) is MISSING:
        return None
    return m.known.get(id(key)) or m.node(_CALL, key, (_NEXT, node), ())


FUNCTIONS: dict[int, Callable[["Machine", list[Node]], Node | None]] = {
    id(list.append): _append,
    id(dict.get): _get,
    id(dict.pop): _pop,
    id(len): _len,
    id(iter): iterate_dict,
    id(next): _next,
    id(list): _list,
    id(list.pop): _pop_item,
    id(set.add): _add,
    id(isinstance): _isinstance,
}
