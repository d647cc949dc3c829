"""Exact dicts and sets under plain keys, and exact lists, tuples and strings."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, Op, const
from sideeffect.interpreter.boundary.glances import LARGE
from sideeffect.interpreter.drafts.draft import Draft, UnfitError
from sideeffect.interpreter.drafts.recall import Recall, recalls
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.memory import PLAIN, is_immutable
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.logs import DictLog

MOST_KEYS = 512
"""A draft looks at all keys of a dict or a set, to be sure that a look-up runs no code."""
_LOGGED = (list, dict, set)


def _dict_log(d: Draft, mapping: dict[Any, Any]) -> DictLog:
    log: DictLog | None = d.logs.get(place := id(mapping))
    if log is None:
        if place in d.spaces or mapping is sys.modules:
            raise UnfitError
        log = d.logs[place] = DictLog(mapping, NONE, place not in d.new)
    return log


def _check_keys(log: DictLog | SetLog) -> None:
    keys = log.target
    if len(keys) > MOST_KEYS:
        raise UnfitError
    if not (ATOMS.issuperset(map(type, keys)) or all(map(is_immutable, keys))):
        raise UnfitError
    log.plain = True


def _check_key(key: object) -> None:
    kind = type(key)
    if kind is not str and kind is not int and not (kind is tuple and is_immutable(key)):
        raise UnfitError


def _keyed(d: Draft, mapping: object, key: object) -> DictLog:
    """The log of a dict, in which this key now counts as read."""
    if type(mapping) is not dict:
        raise UnfitError
    if type(key) is not str and type(key) is not int:
        _check_key(key)
    log: DictLog | None = d.logs.get(id(mapping))
    if log is None or not log.plain:
        _check_keys(log := _dict_log(d, mapping))
    log.read_set[key] = None
    return log


def _members(d: Draft, members: object, key: object) -> SetLog:
    _check_key(key)
    if type(members) is not set:
        raise UnfitError
    log: SetLog | None = d.logs.get(place := id(members))
    if log is None:
        log = d.logs[place] = SetLog(members, NONE, place not in d.new)
        _check_keys(log)
    return log


def _listed(d: Draft, items: object, index: object = 0) -> ListLog:
    if type(items) is not list or type(index) is not int:
        raise UnfitError
    log: ListLog | None = d.logs.get(place := id(items))
    if log is None:
        log = d.logs[place] = ListLog(items, NONE, place not in d.new)
    return log


def _recall_read(m: Recall, container: Node) -> Node:
    """The node for what a container holds now."""
    if type(container.value) in _LOGGED:
        m.container_log(container)
    return m.now(container)


def _recall_cached(m: Recall, mapping: Node, key: Node, value: object) -> Node | None:
    node: Node | None = m.container_log(mapping).nodes.get(key.value)
    return node if node is not None and node.value is value else None


def _recall_mutate(m: Recall, callee: Node, args: list[Node]) -> Node:
    log = m.container_log(args[0])
    return m.add_write(log, Op.MUTATE, (callee, *args), (), args[0], 0)


def _recall_call(m: Recall, callee: Node, args: list[Node]) -> Node:
    return m.node(Op.CALL, m.take(), (callee, _recall_read(m, args[0]), *args[1:]), ())


# Items


def load_item(d: Draft, owner: Any, key: Any) -> object:
    if type(owner) is dict:
        _keyed(d, owner, key)
    elif (type(owner) is not tuple and type(owner) is not str) or type(key) is not int:
        _listed(d, owner, key).read_index(key)
    d.tape.append(value := owner[key])
    return value


@recalls(ins.LoadItem)
def _recall_load_item(m: Recall, frame: Frame, op: ins.LoadItem) -> None:
    r = frame.registers
    owner, key, value = r[op.owner], r[op.key], m.take()
    cached = _recall_cached(m, owner, key, value) if type(owner.value) is dict else None
    r[op.dst] = cached or m.node(Op.ITEM, value, (_recall_read(m, owner), key), None)


def store_item(d: Draft, owner: Any, key: Any, value: object) -> None:
    log: DictLog | ListLog
    if type(owner) is dict:
        log, old = _keyed(d, owner, key), owner.get(key, MISSING)
        if log.old and key not in log.saved and log.copy is None:
            log.saved[key] = old
    else:
        log, old = _listed(d, owner, key), owner[key]
        log.save("__setitem__", (key,))
    owner[key] = value
    d.note_write(log.old, owner, old, key, value)


def _recall_store(m: Recall, owner: Node, key: Node, value: Node) -> None:
    log = m.container_log(owner)
    if is_keyed := type(log) is DictLog:
        log.nodes[key.value] = value
    m.add_write(log, Op.SET_ITEM, (owner, key, value), None, owner, PLAIN * is_keyed)


@recalls(ins.StoreItem)
def _recall_store_item(m: Recall, frame: Frame, op: ins.StoreItem) -> None:
    r = frame.registers
    _recall_store(m, r[op.owner], r[op.key], r[op.src])


def delete_item(d: Draft, owner: Any, key: object) -> None:
    log = _keyed(d, owner, key)
    log.save_key(key, True)
    d.note_write(log.old, owner, owner.pop(key), key)


@recalls(ins.DeleteItem)
def _recall_delete_item(m: Recall, frame: Frame, op: ins.DeleteItem) -> None:
    owner, key = frame.registers[op.owner], frame.registers[op.key]
    log = m.container_log(owner)
    log.nodes[key.value] = None
    m.add_write(log, Op.DEL_ITEM, (owner, key), None, owner, PLAIN)


def contains(d: Draft, container: Any, key: object) -> bool:
    if type(container) is dict:
        _keyed(d, container, key)
    elif type(container) is not str or type(key) is not str:
        _members(d, container, key).read_key(key)
    d.tape.append(found := key in container)
    return found


@recalls(ins.Contains)
def _recall_contains(m: Recall, frame: Frame, op: ins.Contains) -> None:
    r = frame.registers
    method = const(vars(type(r[op.container].value))["__contains__"])
    found = _recall_call(m, method, [r[op.container], r[op.item]])
    r[op.dst] = m.unary("not", found) if op.negate else found


# Displays


def new_list(d: Draft, items: list[object]) -> object:
    d.new[id(items)] = items
    d.tape.append(items)
    return items


def new_dict(d: Draft, keys: tuple[object, ...], values: tuple[object, ...]) -> object:
    if not ATOMS.issuperset(map(type, keys)):
        raise UnfitError
    d.tape.append(made := dict(zip(keys, values, strict=True)))
    d.new[id(made)] = made
    return made


def new_text(d: Draft, parts: tuple[str, ...]) -> str:
    d.weigh(sum(map(len, parts)))
    d.tape.append(text := "".join(parts))
    return text


@recalls(ins.Build)
def _recall_build(m: Recall, frame: Frame, op: ins.Build) -> None:
    r = frame.registers
    r[op.dst] = m.node(Op.BUILD, m.take(), tuple(r[item] for item in op.items), op.kind)


@recalls(ins.Collect)
def _recall_collect(m: Recall, frame: Frame, op: ins.Collect) -> None:
    args = [frame.registers[each] for each in (op.into, *op.items)]
    if op.how == "put":
        _recall_store(m, *args)
    else:
        _recall_mutate(m, const(list.append), args)


# Loops


class Loop:
    """In a draft's register in place of an iterator. `log` is None for what has no read set."""

    __slots__ = ("count", "iterator", "log")

    def __init__(self, iterator: Iterator[object], log: ListLog | None) -> None:
        self.iterator = iterator
        self.log = log
        self.count = 0


def iterate(d: Draft, source: Any) -> Iterator[object]:
    if type(source) is dict and len(source) <= LARGE:
        _dict_log(d, source).whole = True
    elif type(source) is not list and type(source) is not tuple and type(source) is not range:
        raise UnfitError
    iterator: Iterator[object] = iter(source)
    d.tape.append(iterator)
    d.new[id(iterator)] = iterator
    return iterator


def start_loop(d: Draft, source: object) -> Loop:
    if type(source) is dict and sys.exception() is not None:
        raise UnfitError  # the StopIteration at its end would get a context
    return Loop(iterate(d, source), _listed(d, source) if type(source) is list else None)


def recall_iterate(m: Recall, source: Node) -> Node:
    method = const(type(source.value).__iter__)
    if type(source.value) is not list:
        return _recall_call(m, method, [source])
    m.container_log(source)
    node = m.node(Op.MAKE, m.take(), (method, source), ())
    m.positions[node] = 0
    return node


@recalls(ins.GetIter)
def _recall_get_iter(m: Recall, frame: Frame, op: ins.GetIter) -> None:
    frame.registers[op.dst] = recall_iterate(m, frame.registers[op.src])


@recalls(ins.ForIter)
def _recall_for_iter(m: Recall, frame: Frame, op: ins.ForIter) -> int | None:
    r = frame.registers
    iterator = r[op.iterator]
    if (value := m.take()) is MISSING:
        if type(iterator.inputs[1].value) is dict:
            m.caught(StopIteration())
        return op.target
    if (index := m.positions.get(iterator)) is None:
        r[op.dst] = m.node(Op.CALL, value, (const(next), iterator), ())
    else:
        m.positions[iterator] = index + 1
        r[op.dst] = m.node(Op.ITEM, value, (m.now(iterator.inputs[1]), const(index)), None)
    return None


def first_key(d: Draft, mapping: object) -> object:
    """`next(iter(mapping))`."""
    if type(mapping) is not dict:
        raise UnfitError
    d.tape.append(key := next(iterate(d, mapping)))
    return key


# Methods and functions


def length(d: Draft, container: Any) -> int:
    if type(container) is dict:
        _dict_log(d, container).sized = True
    elif type(container) is not tuple and type(container) is not str:
        _listed(d, container).sized = True
    d.tape.append(size := len(container))
    return size


def recall_length(m: Recall, _: Node, args: list[Node]) -> Node:
    return _recall_call(m, const(type(args[0].value).__len__), args)


def append(d: Draft, items: Any, value: object) -> None:
    log = _listed(d, items)
    if log.old:
        log.save_from(len(items))
    items.append(value)
    d.note_write(log.old, items, MISSING, MISSING, value)


def _add(d: Draft, members: Any, key: object) -> None:
    log = _members(d, members, key)
    if key in members:
        raise UnfitError
    log.save_key(key, False)
    members.add(key)
    d.tape.append(MISSING)


def _get(d: Draft, mapping: Any, key: object, default: object = None) -> object:
    _keyed(d, mapping, key)
    d.tape.append(value := mapping.get(key, default))
    return value


def _recall_get(m: Recall, callee: Node, args: list[Node]) -> Node:
    value = m.take()
    cached = _recall_cached(m, args[0], args[1], value)
    return cached or m.node(Op.CALL, value, (callee, *map(m.now, args)), ())


def _pop_key(d: Draft, mapping: Any, key: object) -> object:
    _keyed(d, mapping, key).save_key(key, True)
    d.tape += (MISSING, value := mapping.pop(key))
    return value


def _pop_item(d: Draft, items: Any, index: Any = -1) -> object:
    _listed(d, items, index).save("pop", (index,))
    d.tape += (MISSING, value := items.pop(index))
    return value


def _recall_pop(m: Recall, callee: Node, args: list[Node]) -> Node:
    write = _recall_mutate(m, callee, args)
    write.value = m.take()
    if type(args[0].value) is dict:
        m.container_log(args[0]).nodes[args[1].value] = None
    return write


Recaller = Callable[[Recall, Node, list[Node]], Node]
STEPS: dict[object, tuple[Callable[..., object], Recaller]] = {
    len: (length, recall_length),
    list.append: (append, _recall_mutate),
    list.pop: (_pop_item, _recall_pop),
    set.add: (_add, _recall_mutate),
    dict.get: (_get, _recall_get),
    dict.pop: (_pop_key, _recall_pop),
}
"""For each C callable: its step, which takes the same arguments, and its recall."""
