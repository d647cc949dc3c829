"""Writes that another thread or an import made, during a dry run, to objects that the call wrote.

The undo must not erase those. The record tells what the call left in each place, and whatever else
is there now is another's. It is kept. If the call's own write cannot be told apart from it, that
write is not taken back, and the place is reported.
"""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import chain, filterfalse, repeat, tee
from operator import is_
from typing import Any

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.nodes import ATOMS, MISSING, Op, Write, call_stack
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.journal import Change
from sideeffect.record.logs import DictLog, MemberLog, read_member
from sideeffect.record.paths import Paths
from sideeffect.record.record import Record
from sideeffect.rules.holds import listed
from sideeffect.rules.log import Log, Replay, StateLog, carry_out, first_difference

_STORES = (Op.SET_ATTR, Op.SET_GLOBAL, Op.SET_CELL)
_LOADS = (Op.ATTR, Op.GLOBAL)
_DELETES = (Op.DEL_ATTR, Op.DEL_GLOBAL, Op.DEL_CELL)
_ITEM_METHODS = {Op.SET_ITEM: "__setitem__", Op.DEL_ITEM: "__delitem__"}
_BY_KEY = ("__setitem__", "__delitem__", "pop", "setdefault", "move_to_end")
_EXTENDS = ("extend", "__iadd__")
_BY_INDEX = ("__setitem__", "__delitem__", "pop", "insert")
_BY_ITSELF = ("pop", "clear", "reverse")
_has_gil: Callable[[], bool] = getattr(sys, "_is_gil_enabled", lambda: True)

Step = tuple[str, list[Any], Write]
"""A write as the name of a method, and the arguments after the target."""


def _step(write: Write) -> Step:
    values = [node.value for node in write.inputs]
    if write.op in _STORES:
        return "__setitem__", [write.detail, values[1]], write
    if write.op in _DELETES:
        return "__delitem__", [write.detail], write
    if write.op in _ITEM_METHODS:
        return _ITEM_METHODS[write.op], values[1:], write
    is_method = not write.detail and hasattr(values[0], "__objclass__")
    return values[0].__name__ if is_method else "", values[2:], write


def _written(record: Record) -> list[tuple[Log, list[Write]]]:
    places: defaultdict[int, list[Write]] = defaultdict(list)
    for write in record.writes:
        places[write.place].append(write)
    logs = [(record.logs.get(at) or record.members.get(-at), at) for at in places]
    return [(log, places[at]) for log, at in logs if log and log.old]


def _is_same(expected: Sequence[object], items: Sequence[object]) -> bool:
    return len(expected) == len(items) and all(map(is_, expected, items))


# Dicts and fields


def _left_in(steps: list[Step]) -> dict[object, object]:
    """The last value of each plain key, as far as the writes tell."""
    left: dict[object, object] = {}
    for method, args, write in steps:
        if method not in _BY_KEY or not _is_plain(args[0]):
            left.clear()
        elif method == "setdefault":
            left[args[0]] = write.value
        elif method != "move_to_end":
            left[args[0]] = args[1] if method == "__setitem__" else MISSING
    return left


def _is_as_cached(log: DictLog) -> bool:
    """Whether each written key has what the call stored. This is quick, and may be False in error.

    A load of the same name may have replaced the stored node with one for another's value.
    """
    if log.copy is not None:
        return False
    for key in log.saved:
        node = log.nodes.get(key)
        if node is None or node.value is not dict.get(log.target, key, MISSING):
            return False
        if node.op in _LOADS and node.detail == key:
            return False
    return True


def _check_dict(record: Record, log: DictLog, steps: list[Step]) -> str | None:
    lost = None
    left = {} if log.target is sys.modules else _left_in(steps)  # a second import is refused
    for key, value in left.items():
        now = dict.get(log.target, key, MISSING)
        if now is not value and now is not log.original(key):
            log.saved[key] = now
            lost = log.part(key)
    if log.copy is not None and all(method in _BY_KEY for method, _, _ in steps):
        keys = [args[0] for _, args, _ in steps]
        if type(log.target) is dict and not log.may_run_code() and all(map(_is_plain, keys)):
            _put_keys_back(record, log, keys)
        elif not _only_these_differ(log, keys):
            _keep_other_entries(log, steps)
    return lost


def _put_keys_back(record: Record, log: DictLog, keys: list[object]) -> None:
    """Undo a delete in one step, as what others store even meanwhile must stay."""
    target, merged = log.target, dict(log.copy or ())
    originals = {key: log.original(key) for key in keys}
    inserted = [key for key, value in originals.items() if value is MISSING]
    steps: Replay
    if _has_gil():
        gone = chain(inserted, filterfalse(target.__contains__, merged.keys() - originals.keys()))
        merge = (merged.update, target), (merged.update, originals)
        steps = *merge, (deque, map(merged.pop, gone), 0), (target.clear,), (target.update, merged)
    else:  # nothing is one step, so each key moves to the end alone, and a newer value wins
        kept = {key: value for key, value in originals.items() if value is not MISSING}
        present = [*merged, *filterfalse(merged.__contains__, target.copy())]
        order, moved = tee(filter(target.__contains__, present))
        steps = (
            (target.update, kept),
            (deque, map(target.pop, inserted, repeat(None)), 0),
            (deque, map(target.setdefault, order, map(target.pop, moved)), 0),
        )
    carry_out((*steps, (record.journal.left_alone.add, log)))


def _only_these_differ(log: DictLog, keys: list[object]) -> bool:
    """A quick answer, for a dict and plain keys. It may be False in error."""
    if type(log.copy) is not dict or not all(map(_is_plain, keys)):
        return False
    then, now = log.copy.copy(), dict.copy(log.target)
    for key in keys:
        then.pop(key, None)
        now.pop(key, None)
    return _is_same([*then, *then.values()], [*now, *now.values()])


def _is_plain(key: object) -> bool:
    return type(key) in ATOMS or (type(key) is tuple and all(map(_is_plain, key)))


def _keep_other_entries(log: DictLog, steps: list[Step]) -> None:
    """Bring the copy up to date. A key with code of its own is told by identity or by its value."""
    keys = [args[0] for _, args, _ in steps]
    plain = {key for key in keys if _is_plain(key)}
    others = [step for step in steps if not _is_plain(step[1][0])]
    values = {id(value) for _, args, write in others for value in (*args[1:], write.value)}
    deletes = any(method == "__delitem__" for method, _, _ in others)
    named = set(map(id, keys))

    def is_ours(key: object, then: object, now: object) -> bool:
        if id(key) in named or (_is_plain(key) and key in plain):
            return True
        if _is_plain(key) and not others:
            return False
        if now is MISSING:
            return deletes or id(then) in values or not _is_plain(key)
        return id(now) in values or (not _is_plain(key) and bool(plain))

    assert log.copy is not None
    before = list(log.copy.items() if isinstance(log.copy, dict) else log.copy)
    present = {id(key): (key, value) for key, value in list(dict.items(log.target))}
    merged, differs = [], False
    for key, then in before:
        now = present.pop(id(key), (key, MISSING))[1]
        is_theirs = now is not then and not is_ours(key, then, now)
        differs |= is_theirs
        if not is_theirs or now is not MISSING:
            merged.append((key, now if is_theirs else then))
    added = [(key, now) for key, now in present.values() if not is_ours(key, MISSING, now)]
    if differs or added:
        log.copy = merged + added


def _check_fields(record: Record, log: MemberLog, steps: list[Step]) -> str | None:
    lost = None
    left: dict[object, object] = {}
    for _, args, write in steps:
        if (slot := record.slots.get(write)) is None:
            left.clear()
        else:
            left[slot[1]] = args[1] if len(args) > 1 else MISSING
    for field, old in list(log.saved.items()):
        value = left.get(field, old)
        if field in left and (value is not None or field.__name__ == "cell_contents"):
            now = read_member(field, log.target)
            if now is not old and first_difference([value], [now]) is not None:
                del log.saved[field]
                lost = log.describe(list(log.read_set).index(field))
    return lost


def _check_set(record: Record, log: SetLog, steps: list[Step]) -> str | None:
    """Plain members are undone one by one. Of the rest, keep what the call did not add."""
    if log.copy is not None and all(method == "add" for method, _, _ in steps):
        known = {*map(id, log.copy), *(id(args[0]) for _, args, _ in steps)}
        log.copy.update([item for item in set.copy(log.target) if id(item) not in known])
    return None


# Lists and deques


def _additions(steps: list[Step], methods: tuple[str, ...] = ("append",)) -> list[object] | None:
    """The items that the call added, if it did nothing else."""
    added: list[object] = []
    for method, args, _ in steps:
        if method in methods:
            added.append(args[-1])
        elif method in _EXTENDS and type(args[0]) in (list, tuple):
            added += args[0]
        else:
            return None
    return added


def _take_out(record: Record, log: Log, base: Any, start: int, added: list[object]) -> str | None:
    """Remove these items by their indexes, so that what is appended even meanwhile stays."""
    target = log.target
    if base is list:
        tail = list.__getitem__(target, slice(start, None))
        if _is_same(added, tail):
            removal = (list.__delitem__, target, slice(start, start + len(added)))
            carry_out((removal, (record.journal.left_alone.add, log)))
            return None
    else:
        tail = listed(deque.__iter__, target)[start:]
    counts, indexes = Counter(map(id, added)), []
    for index, item in enumerate(tail, start):
        if counts[id(item)]:
            counts[id(item)] -= 1
            indexes.append(index)
    removals = [(base.__delitem__, target, index) for index in reversed(indexes)]
    carry_out((*removals, (record.journal.left_alone.add, log)))
    return None if len(indexes) == len(added) else ""


def _expected_tail(log: ListLog, steps: list[Step]) -> list[object] | None:
    """The items from the floor on, by a replay of the writes. None if that cannot be done."""
    floor, tail = log.floor or 0, log.saved_tail()
    for method, args, write in steps:
        if method in _BY_INDEX and args:
            index = args[0]
            if type(index) is not int:
                return None
            if 0 <= index < floor or (method == "__setitem__" and index < -len(tail)):
                continue
            args = [index - floor if index >= 0 else index, *args[1:]]
        elif method not in _BY_ITSELF and _additions([(method, args, write)]) is None:
            return None
        try:
            getattr(tail, method)(*args)
        except IndexError:
            return None
    return tail


def _check_items(log: ListLog, steps: list[Step]) -> str | None:
    """For a list that the call did not resize."""
    lost, items = None, log.target
    stores: list[Any] = [args for method, args, _ in steps if method == "__setitem__"]
    if any(type(index) is not int or index < 0 for index, _ in stores):
        return None
    left: dict[int, object] = dict(stores)
    for index, value in left.items():
        now = list.__getitem__(items, index) if index < list.__len__(items) else MISSING
        if now is not value and now is not log.saved.get(index, now):
            del log.saved[index]
            lost = f"[{index}]"
    return lost


def _check_list(record: Record, log: ListLog, steps: list[Step]) -> str | None:
    if log.floor is None:
        return _check_items(log, steps)
    if (added := _additions(steps)) is not None:
        return _take_out(record, log, list, log.first_size(), added)
    if (expected := _expected_tail(log, steps)) is None:
        return None
    tail = list.__getitem__(log.target, slice(log.floor, None))
    if list.__len__(log.target) >= log.floor and _is_same(expected, tail[: len(expected)]):
        log.tails = [(log.floor, log.saved_tail() + tail[len(expected) :])]
        return None
    if (added := _additions(steps, ("append", "insert"))) is not None:
        return _take_out(record, log, list, log.floor, added)
    record.journal.left_alone.add(log)
    return ""


def _check_state(record: Record, log: StateLog, steps: list[Step]) -> str | None:
    if type(log.target) is deque and log.target.maxlen is None and log.copy is not None:
        if id(log.target) not in record.unsure and (added := _additions(steps)) is not None:
            return _take_out(record, log, deque, len(log.copy) - 1, added)
    if not log.is_overtaken():
        return None
    record.journal.left_alone.add(log)
    return ""


_CHECKS: dict[type, Callable[[Record, Any, list[Step]], str | None]] = {
    DictLog: _check_dict,
    MemberLog: _check_fields,
    SetLog: _check_set,
    ListLog: _check_list,
    StateLog: _check_state,
}


def spare_others_writes(record: Record) -> list[Change]:
    """Before the undo: make it keep what others wrote. Gives what it then cannot take back."""
    lost = []
    for log, writes in _written(record):
        if (
            log not in record.journal.left_alone
            and (part := _check(record, log, writes)) is not None
        ):
            lost.append(Change(log.node, part))
    return lost


def _check(record: Record, log: Log, writes: list[Write]) -> str | None:
    kind = DictLog if isinstance(log, DictLog) else type(log)
    if kind not in _CHECKS or (isinstance(log, DictLog) and _is_as_cached(log)):
        return None
    is_sure = id(log.target) not in record.unsure or kind in (StateLog, MemberLog)
    if is_sure and isinstance(log, ListLog) and log.floor is not None:
        added = [write.inputs[-1].value for write in writes if write.inputs[0].value is list.append]
        if len(added) == len(writes):  # the commonest case, without the cost of steps
            return _take_out(record, log, list, log.first_size(), added)
    steps = [] if kind is StateLog and type(log.target) is not deque else list(map(_step, writes))
    if is_sure or (kind is not ListLog and _names_its_keys(steps)):
        return _CHECKS[kind](record, log, steps)
    return None


def not_undone(record: Record, paths: Paths, component: str) -> Diagnostic:
    """The error for what the journal has lost, at the last write to the first such object."""
    lost = dict.fromkeys(record.journal.lost)
    causes = [
        f"`{change.path(paths)}` was not taken back, as "
        + (f"that raised {change.error}" if change.error else "other code changed it meanwhile")
        for change in lost
    ]
    first = next(iter(lost)).node
    writes = [write for write in record.writes if write.owner.value is first.value]
    stack = call_stack(writes[-1].location, writes[-1].site) if writes else (first.location,)
    notes = (*causes[1:], "All else was taken back.")
    return Diagnostic(Code.NOT_UNDONE, causes[0], stack, notes=notes, component=component)


def _names_its_keys(steps: list[Step]) -> bool:
    return all(method in (*_BY_KEY, "add") for method, _, _ in steps)


class ImportWatch:
    """Made just before an import, to tell which of the objects that the call wrote it changes."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.before = [
            (log, list(map(_step, writes)), _contents(log))
            for log, writes in _written(record)
            if type(log) in (DictLog, ListLog, SetLog, StateLog) and log.target is not sys.modules
        ]

    def settle(self) -> bool:
        """Have the commit put each such object as the call and the import left it, in their order.

        True if there is any.
        """
        record, found = self.record, False
        for log, steps, then in self.before:
            if first_difference(then, _contents(log)) is None:
                continue
            is_keyed = isinstance(log, DictLog | SetLog) and _names_its_keys(steps)
            if isinstance(log, StateLog):
                log.overtaken = True
            elif id(log.target) in record.unsure and not is_keyed:
                record.journal.left_alone.add(log)
                record.journal.lost.append(Change(log.node, ""))
            if isinstance(log, DictLog) and is_keyed and not _has_inserts(steps):
                continue
            if not isinstance(log, SetLog):
                record.by_state[id(log.target)] = log
                log.whole |= isinstance(log, DictLog)
                found = True
        return found


def _has_inserts(steps: list[Step]) -> bool:
    return any(method != "__setitem__" or write.old is MISSING for method, _, write in steps)


def _contents(log: Log) -> list[object]:
    if isinstance(log, DictLog):
        return [*dict.keys(log.target), *dict.values(log.target)]
    if isinstance(log, ListLog):
        return [] if log.floor is None else list.__getitem__(log.target, slice(log.floor, None))
    return list(set.__iter__(log.target)) if isinstance(log, SetLog) else log.observe()
