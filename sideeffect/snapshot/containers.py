"""The facets of dicts, namespaces, lists, sets and tuples."""

import builtins
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import is_not
from types import ModuleType
from typing import Any

from sideeffect.graph.nodes import MISSING, Op
from sideeffect.graph.preview import ATOM_IDS, fields_of, instance_dict, preview
from sideeffect.graph.printer import show_attribute
from sideeffect.record.kinds import Kind
from sideeffect.record.logs import items_of
from sideeffect.rules.looks import values_changed
from sideeffect.snapshot.facets import (
    ORDER,
    WHOLE,
    Delta,
    Facet,
    Move,
    Reading,
    Store,
    Values,
    calling,
    differing,
    gather,
    identical,
    same,
    token,
)

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_FEW = 8
"""The most items of a list that are reported one by one, or that a text shows in full."""
_MOST_SORTED = 1000
_Entry = tuple[Any, object, object]
"""A key, its old value and its new value."""


def _halves(values: Values) -> tuple[Values, Values]:
    middle = len(values) // 2
    return values[:middle], values[middle:]


def _shared_length(then: Values, now: Values) -> int:
    return next(compress(count(), map(is_not, then, now)), min(len(then), len(now)))


def changed_entries(then: Values, now: Values) -> tuple[list[_Entry], bool]:
    """The entries in which two dicts differ, and whether the keys that both have are reordered."""
    (old_keys, olds), (new_keys, news) = _halves(then), _halves(now)
    start = _shared_length(old_keys, new_keys)
    entries = [(old_keys[at], olds[at], news[at]) for at in differing(olds[:start], news)]
    before = dict(zip(map(token, old_keys[start:]), count(start)))
    after = dict(zip(map(token, new_keys[start:]), count(start)))
    for key, at in before.items():
        new = news[after[key]] if key in after else MISSING
        if not same(olds[at], new):
            entries.append((old_keys[at], olds[at], new))
    entries += [(new_keys[at], MISSING, news[at]) for key, at in after.items() if key not in before]
    return entries, [key for key in before if key in after] != [k for k in after if k in before]


def _arrange(base: Any, target: Any, keys: Values) -> None:
    """Put those of `keys` that a dict has in their order, and before any others."""
    present = dict(zip(map(token, base.keys(target)), base.keys(target), strict=True))
    wanted = [name for name in map(token, keys) if name in present]
    order = list(dict.fromkeys((*wanted, *present)))
    start = next((at for at, name in enumerate(present) if name != order[at]), len(order))
    for key in map(present.__getitem__, order[start:]):
        if base is OrderedDict:
            base.move_to_end(target, key)
        else:
            dict.__setitem__(target, key, dict.pop(target, key))


class Entries(Facet):
    """A dict: its keys, and then its values."""

    base: Any = dict
    kinds = (Kind.SET_ITEM, Kind.DEL_ITEM)
    lists_order = True

    def one(self, target: Any) -> Iterable[object]:
        return self.read([target]).flat

    def read(self, objects: Sequence[Any]) -> Reading:
        views = zip(map(dict.keys, objects), map(dict.values, objects), strict=True)
        flat, ends = gather(chain.from_iterable(views))
        return Reading(flat, ends[1::2])

    def narrowed(self, then: Values, now: Values) -> tuple[Values, Values]:
        (old_keys, olds), (new_keys, news) = _halves(then), _halves(now)
        start = _shared_length(old_keys, new_keys)
        moved = list(compress(range(start), map(is_not, olds, news)))

        def rest(half: Values) -> Values:
            return [*map(half.__getitem__, moved), *half[start:]]

        return rest(old_keys) + rest(olds), rest(new_keys) + rest(news)

    def spell(self, key: Any) -> str:
        return f"[{preview(key)}]"

    def step(self, target: Any, values: Values, index: int) -> str:
        middle = len(values) // 2
        return ".keys()[*]" if index < middle else self.spell(values[index - middle])

    def counts(self, key: Any, old: object, new: object) -> bool:
        return True

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        entries, reordered = changed_entries(then, now)
        gained = sum(old is MISSING for _, old, _ in entries)
        for key, old, new in entries:
            if self.counts(key, old, new):
                fills = new is not MISSING and (old is MISSING or old is None)
                kind, evicts = self.kinds[new is MISSING], new is MISSING and gained > 0
                part = ("key", token(key))
                yield Delta(kind, part, self.spell(key), old, new, key, fills=fills, evicts=evicts)
        if reordered:
            old, new = _halves(then)[0], _halves(now)[0]
            texts = "", f"keys reordered: {preview(old)} -> {preview(new)}"
            listed = self.lists_order
            yield Delta(Kind.CHANGE, ORDER, "", old, new, None, texts, listed, evicts=True)

    def stores(self, move: Move) -> list[Store]:
        if move.delta.part is ORDER:
            return [self.arranging(move)]
        return [self.store(move, move.delta.key, () if move.value is MISSING else (move.value,))]

    def arranging(self, move: Move) -> Store:
        return calling(_arrange, self.base, move.owner, _halves(move.values)[0])

    def store(self, move: Move, key: Any, value: tuple[object, ...]) -> Store:
        """`value` is empty for a delete."""
        inputs = (move.owner, key, *value)
        method = self.base.__setitem__ if value else self.base.__delitem__
        via = None if type(move.owner) is self.base else (method, *inputs)
        return Store(Op.SET_ITEM if value else Op.DEL_ITEM, inputs, None, via)


class OrderedEntries(Entries):
    """An `OrderedDict`, which keeps its order apart from the dict's."""

    base = OrderedDict

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(self._pairs, objects))

    def _pairs(self, target: Any) -> Iterable[object]:
        if not dict.__len__(target):
            return ()
        try:
            return chain.from_iterable(zip(*items_of(target), strict=True))
        except (KeyError, RuntimeError):  # changed just now, or behind its back
            return super().read([target]).flat


class Namespace(Entries):
    """The dict that holds an object's attributes. Those in `hidden` are passed over."""

    kinds = (Kind.SET_ATTR, Kind.DEL_ATTR)
    lists_order = False

    def __init__(self, hidden: Iterable[str] = ()) -> None:
        self.hidden = frozenset(hidden)

    def _hides(self, key: object) -> bool:
        return type(key) is str and key in self.hidden

    def leads_to(self, reading: Reading) -> Reading:
        if not self.hidden:
            return reading
        flat, start = reading.flat.copy(), 0
        for end in reading.ends:
            middle = (start + end) // 2
            for at in compress(count(middle), map(self._hides, flat[start:middle])):
                flat[at] = None
            start = end
        return Reading(flat, reading.ends)

    def spell(self, key: Any) -> str:
        return show_attribute(key) if type(key) is str else f".__dict__[{preview(key)}]"

    def counts(self, key: Any, old: object, new: object) -> bool:
        return not self._hides(key)

    def store(self, move: Move, key: Any, value: tuple[object, ...]) -> Store:
        if type(key) is not str:
            return super().store(move, key, value)
        via = (dict.__setitem__ if value else dict.__delitem__, move.owner, key, *value)
        return Store(Op.SET_ATTR if value else Op.DEL_ATTR, (move.holder, *value), key, via)


class Globals(Namespace):
    """A module's globals. A first import, which gives a package an attribute, is no change."""

    kinds = (Kind.SET_GLOBAL, Kind.DEL_GLOBAL)

    def counts(self, key: Any, old: object, new: object) -> bool:
        if old is MISSING and type(key) is str and issubclass(type(new), ModuleType):
            name = (instance_dict(new) or {}).get("__name__")
            if type(name) is str and name.endswith(f".{key}"):
                return False
        return not self._hides(key)

    def store(self, move: Move, key: Any, value: tuple[object, ...]) -> Store:
        if type(key) is not str:
            return super().store(move, key, value)
        return Store(Op.SET_GLOBAL if value else Op.DEL_GLOBAL, (move.owner, *value), key)


class ClassAttributes(Namespace):
    """The dict of a class, which is written through the class so that CPython's caches follow."""

    def counts(self, key: Any, old: object, new: object) -> bool:
        made_by_reading = old is MISSING and key in ("__annotations__", "__annotate_func__")
        return not (made_by_reading or self._hides(key))

    def store(self, move: Move, key: Any, value: tuple[object, ...]) -> Store:
        via = (type.__setattr__ if value else type.__delattr__, move.holder, key, *value)
        return Store(Op.SET_ATTR if value else Op.DEL_ATTR, (move.holder, *value), key, via)


class _Surface(Namespace):
    """A namespace of another package, in which only a patch counts."""

    leads_on = False
    chunk_size = 16  # A module has a hundred names or so.

    def reread(self, objects: Sequence[Any], then: Reading) -> Reading:
        """Passes over new values that cannot count: pytest gives `warnings` two in each test."""
        now = self.read(objects)
        if now.ends != then.ends:
            return now
        for at in compress(count(), map(is_not, then.flat, now.flat)):
            index = bisect_right(now.ends, at)
            start = now.ends[index - 1] if index else 0
            key_at = at - (now.ends[index] - start) // 2
            if key_at < start or self.watches(now.flat[key_at]):
                return now
        return then

    def leads_to(self, reading: Reading) -> Reading:
        return Reading([], [0] * len(reading.ends))

    def watches(self, key: object) -> bool:
        is_public = type(key) is str and (not key.startswith("_") or key.endswith("__"))
        return is_public and not self._hides(key)

    def counts(self, key: Any, old: object, new: object) -> bool:
        return old is not MISSING and old is not None and self.watches(key)

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        return (delta for delta in super().compare(target, then, now) if delta.listed)


class ModuleSurface(_Surface, Globals):
    """The globals of a module outside the scope."""


class Builtins(ModuleSurface):
    """The builtins, where a new name counts too, as it is a global of every module."""

    def watches(self, key: object) -> bool:
        return key != "_" and not self._hides(key)

    def counts(self, key: Any, old: object, new: object) -> bool:
        return self.watches(key)


class ClassSurface(_Surface, ClassAttributes):
    """The attributes of a class outside the scope."""


def spliced(then: Values, now: Values) -> tuple[int, Values, Values]:
    """Where two sequences first differ, and what each has between there and their common end."""
    shorter = min(len(then), len(now))
    start = next(iter(differing(then, now)), shorter)
    tail = next(iter(differing(then[start:][::-1], now[start:][::-1])), shorter - start)
    return start, then[start : len(then) - tail], now[start : len(now) - tail]


def _sequence_texts(then: Values, now: Values, moved: list[int]) -> tuple[str, str] | None:
    if max(len(then), len(now)) <= _FEW:
        return None
    if len(then) == len(now):
        if sorted(map(id, then)) == sorted(map(id, now)):
            return "", f"{len(now):,} items reordered"
        first = f"[{moved[0]}] {preview(then[moved[0]])} -> {preview(now[moved[0]])}"
        return values_changed(len(moved), len(now), "item", first)
    start, lost, gained = spliced(then, now)
    return "", f"{len(then):,} -> {len(now):,} items: {_traffic(lost, gained)} at {start:,}"


def _traffic(lost: Values, gained: Values) -> str:
    parts = (("lost", lost), ("gained", gained))
    return ", ".join(f"{verb} {preview(items)}" for verb, items in parts if items)


class Items(Facet):
    """A list. A few replaced items are stores, and anything else is one change to the whole."""

    def one(self, target: Any) -> Iterable[object]:
        return list.__iter__(target)

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(list.__iter__, objects))

    def step(self, target: Any, values: Values, index: int) -> str:
        return f"[{index}]"

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        moved = differing(then, now)
        if len(then) == len(now) and len(moved) <= _FEW:
            if not moved or sorted(id(then[at]) for at in moved) != sorted(
                id(now[at]) for at in moved
            ):
                for at in moved:
                    yield Delta(Kind.SET_ITEM, at, f"[{at}]", then[at], now[at], at, evicts=True)
                return
        texts = _sequence_texts(then, now, moved)
        yield Delta(Kind.CHANGE, WHOLE, "", then[:], now[:], None, texts, evicts=bool(now))

    def stores(self, move: Move) -> list[Store]:
        is_whole = move.delta.part is WHOLE
        key, value = (slice(None), move.values) if is_whole else (move.delta.key, move.value)
        inputs = (move.owner, key, value)
        via = None if type(move.owner) is list else (list.__setitem__, *inputs)
        return [Store(Op.SET_ITEM, inputs, None, via)]


class Queue(Items):
    """A deque."""

    def one(self, target: Any) -> Iterable[object]:
        return deque.__iter__(target)

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(deque.__iter__, objects))

    def stores(self, move: Move) -> list[Store]:
        if move.delta.part is WHOLE:
            return [
                calling(deque.clear, move.owner),
                calling(deque.extend, move.owner, move.values),
            ]
        return [calling(deque.__setitem__, move.owner, move.delta.key, move.value)]


def _without(members: Values, others: Values) -> Values:
    known: set[Hashable] = set(map(token, others))
    return [member for member in members if token(member) not in known]


def _in_order(members: Values) -> Values:
    """So that a text does not depend on how a set happens to be laid out."""
    return sorted(members, key=preview) if len(members) <= _MOST_SORTED else members


def _braces(members: Values) -> str:
    return f"{{{preview(_in_order(members))[1:-1]}}}" if members else "set()"


class Members(Facet):
    """A set."""

    def one(self, target: Any) -> Iterable[object]:
        return set.__iter__(target)

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(set.__iter__, objects))

    def step(self, target: Any, values: Values, index: int) -> str:
        return "[*]"

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        if identical(then, now):
            return
        lost, gained = _without(then, now), _without(now, then)
        if not (lost or gained):
            return
        if max(len(then), len(now)) <= _FEW:
            texts = _braces(then), _braces(now)
        else:
            moved = _traffic(_in_order(lost), _in_order(gained))
            texts = "", f"{len(then):,} -> {len(now):,} members: {moved}"
        old, new = _as_set(then), _as_set(now)
        yield Delta(Kind.CHANGE, WHOLE, "", old, new, None, texts, fills=not lost)

    def stores(self, move: Move) -> list[Store]:
        now = list(self.one(move.owner))
        return [
            calling(set.difference_update, move.owner, _without(now, move.values)),
            calling(set.update, move.owner, _without(move.values, now)),
        ]


def _as_set(members: Values) -> set[object] | Values:
    """A set of them if they are atoms, or else a list, as hashing one could run its code."""
    return set(members) if all(id(type(each)) in ATOM_IDS for each in members) else members[:]


class Frozen(Facet):
    """A tuple or a frozenset."""

    changes = False

    def __init__(self, base: Any) -> None:
        self.base = base

    def read(self, objects: Sequence[Any]) -> Reading:
        return gather(map(self.base.__iter__, objects))

    def step(self, target: Any, values: Values, index: int) -> str:
        if names := fields_of(target):
            return show_attribute(names[index])
        return f"[{index}]" if self.base is tuple else "[*]"
