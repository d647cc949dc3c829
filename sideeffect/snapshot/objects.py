"""The facets of instances: their fields, the contents that a description saves, and settings."""

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from gc import get_referents
from itertools import chain, compress, filterfalse, repeat
from operator import is_not
from types import CellType, MemberDescriptorType
from typing import Any

from sideeffect.graph.nodes import MISSING, Op
from sideeffect.graph.preview import preview
from sideeffect.graph.printer import show_attribute
from sideeffect.record.kinds import Kind
from sideeffect.record.logs import CLASS, Descriptor, read_member
from sideeffect.rules.log import State, carry_out
from sideeffect.rules.looks import Change, Content, Setting
from sideeffect.snapshot.containers import Namespace
from sideeffect.snapshot.facets import (
    UNNAMED,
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
    same,
    store_kind,
)

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

BYTES_PER_VALUE = 8
_NO_PART = object()
_CONTENT_COST = 200
"""About how many references could be compared in the time of one call to a description."""


class Fields(Facet):
    """What C descriptors give access to: the class, slots, a cell's contents, `__dict__`.

    With `namespace`, the last descriptor gives the dict of attributes, which is read by that facet.
    """

    def __init__(self, descriptors: Sequence[Descriptor], namespace: Namespace | None) -> None:
        self.descriptors = descriptors
        self.namespace = namespace

    def one(self, target: Any) -> Iterable[object]:
        return [read_member(descriptor, target) for descriptor in self.descriptors]

    def read(self, objects: Sequence[Any]) -> Reading:
        width = len(self.descriptors)
        columns = [_column(descriptor, objects) for descriptor in self.descriptors]
        flat = list(chain.from_iterable(zip(*columns, strict=True)))
        return Reading(flat, list(range(width, len(flat) + 1, width)))

    def step(self, target: Any, values: Values, index: int) -> str:
        return show_attribute(self.descriptors[index].__name__)

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        for at in differing(then, now):
            old, new, step = then[at], now[at], self.step(target, then, at)
            kind = store_kind(step, new)
            if type(target) is CellType:
                kind = Kind.DEL_CELL if new is MISSING else Kind.SET_CELL
            fills = new is not MISSING and (old is MISSING or old is None)
            delta = Delta(kind, at, step, old, new, at, fills=fills)
            spaces = self.namespace if at == len(then) - 1 else None
            if spaces is None or not all(issubclass(type(each), dict) for each in (old, new)):
                yield delta
                continue
            # Users think of the attributes, and not of the dict that has been swapped.
            yield delta._replace(listed=False)
            for each in spaces.compare(new, list(spaces.one(old)), list(spaces.one(new))):
                yield each._replace(part=at, key=at)

    def stores(self, move: Move) -> list[Store] | None:
        descriptor, value = self.descriptors[move.delta.key], move.values[move.delta.key]
        owner, name = move.owner, descriptor.__name__
        if type(owner) is CellType:
            is_set = value is not MISSING
            inputs = (owner, value) if is_set else (owner,)
            return [Store(Op.SET_CELL if is_set else Op.DEL_CELL, inputs, name)]
        if value is MISSING:
            return [Store(Op.DEL_ATTR, (owner,), name, (descriptor.__delete__, owner))]
        return [Store(Op.SET_ATTR, (owner, value), name, (descriptor.__set__, owner, value))]


def _column(descriptor: Descriptor, objects: Sequence[Any]) -> Values:
    if descriptor is CLASS:
        return list(map(type, objects))
    try:
        return list(map(descriptor.__get__, objects, map(type, objects)))
    except (AttributeError, ValueError, TypeError):  # some are empty
        return [read_member(descriptor, target) for target in objects]


def is_slot(member: object, cls: type) -> bool:
    return type(member) is MemberDescriptorType and member.__objclass__ is cls


class Referents(Facet):
    """All that the garbage collector says a C object refers to. It only leads on."""

    changes = False

    def one(self, target: Any) -> Iterable[object]:
        return get_referents(target)


class Opaque(Facet):
    """The part of an object that cannot be looked into."""

    changes = False

    def one(self, target: Any) -> Iterable[object]:
        return ()

    def sees(self, values: Values) -> bool:
        return False


class Contents(Facet):
    """What a description saves of an object. Its one value is the copy, or none if that failed."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self.leads_on = content.held is not None

    def one(self, target: Any) -> Iterable[object]:
        try:
            return [self.content.save(target)]
        except Exception:  # half built, closed, or of a version that the description does not fit
            return []

    def reread(self, objects: Sequence[Any], then: Reading) -> Reading:
        olds = [then.of(index) for index in range(len(objects))]
        news = list(map(self._again, objects, olds))
        return (
            then if all(old is new for old, new in zip(olds, news, strict=True)) else gather(news)
        )

    def _again(self, target: Any, then: Values) -> Values:
        if not then:
            return then
        matches = self.content.matches
        try:
            if matches is not None and matches(target, then[0]):
                return then
            now = self.content.save(target)
            return [now] if any(True for _ in self.content.changes(then[0], now)) else then
        except Exception:
            return []

    def weight(self, target: Any) -> int:
        try:
            size = self.content.size(target) if self.content.size else 0
        except Exception:
            size = 0
        return _CONTENT_COST + size // BYTES_PER_VALUE

    def leads_to(self, reading: Reading) -> Reading:
        held = self.content.held
        saved = map(reading.of, range(len(reading.ends)))
        return gather(held(each[0]) if each and held else () for each in saved)

    def step(self, target: Any, values: Values, index: int) -> str:
        return self.content.step(values[0], index) if self.content.step else UNNAMED

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        if not (then and now) or then[0] is now[0]:
            return
        for step, old, new, texts in self.content.changes(then[0], now[0]):
            is_store = step and not (texts and not texts[0])
            kind = store_kind(step, new) if is_store else Kind.CHANGE
            yield Delta(kind, WHOLE, step, old, new, None, texts, is_cache=self.content.is_cache)

    def stores(self, move: Move) -> list[Store] | None:
        put, can_put = self.content.put, self.content.can_put
        if put is None or (can_put is not None and not can_put(move.owner, move.values[0])):
            return None
        return [calling(put, move.owner, move.values[0])]

    def sees(self, values: Values) -> bool:
        return bool(values)


def content_of(state: State) -> Content:
    """For a type that has a `State` and no `Look`."""

    def changes(then: Values, now: Values) -> Iterator[Change]:
        if len(then) != len(now) or differing(then, now):
            old, new = (then[0], now[0]) if len(then) == len(now) == 1 else (then, now)
            texts = ("", "its state changed") if preview(old) == preview(new) else None
            yield Change("", old, new, texts)

    return Content(
        lambda target: list(state.get(target)),
        changes,
        lambda target, saved: carry_out(state.put(target, saved)),
        held=lambda saved: saved,
    )


def _moved_keys(then: Mapping[Any, object], now: Mapping[Any, object]) -> list[Any]:
    """The keys that only one has, or that have another object for their value."""
    later = map(now.get, then, repeat(_NO_PART))
    replaced = compress(then, map(is_not, then.values(), later))
    return [*replaced, *filterfalse(then.__contains__, now)]


class Settings(Facet):
    """Some state of the process. Its one value is what the setting has read, or none."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.leads_on = setting.followed
        self.per_thread = setting.per_thread
        self.outside = setting.outside

    def one(self, target: Any) -> Iterable[object]:
        try:
            return [self.setting.read()]
        except Exception:  # the program has replaced what it reads
            return []

    def reread(self, objects: Sequence[Any], then: Reading) -> Reading:
        now: Values = [*self.one(self)]
        if now and then.flat:
            old, new = then.flat[0], now[0]
            if old is new or same((*old, *old.values()), (*new, *new.values())):
                return then
        return Reading(now, [len(now)]) if now or then.flat else then

    def weight(self, target: Any) -> int:
        return _CONTENT_COST + 4 * sum(map(len, self.one(target)))  # type: ignore[arg-type]

    def leads_to(self, reading: Reading) -> Reading:
        return gather([reading.flat[0].values() if reading.flat and self.setting.followed else ()])

    def step(self, target: Any, values: Values, index: int) -> str:
        return self.setting.target(list(values[0])[index])

    def compare(self, target: Any, then: Values, now: Values) -> Iterator[Delta]:
        if not (then and now):
            return
        setting, (olds,), (news,) = self.setting, then, now
        for key in _moved_keys(olds, news):
            old = olds[key] if key in olds else setting.absent(key)
            new = news[key] if key in news else setting.absent(key)
            if not same(old, new) and (setting.counts is None or setting.counts(key, old, new)):
                step = setting.target(key)
                texts = setting.texts(old, new) if setting.texts else None
                is_store = not step.endswith(")") and not (texts and not texts[0])
                kind = store_kind(step, new) if is_store else Kind.CHANGE
                yield Delta(Kind.START if self.outside else kind, key, step, old, new, key, texts)

    def stores(self, move: Move) -> list[Store] | None:
        put, can_put = self.setting.put, self.setting.can_put
        if put is None or (can_put is not None and not can_put(move.delta.key, move.value)):
            return None
        return [calling(put, move.delta.key, move.value)]

    def is_routine(self, delta: Delta) -> bool:
        return self.setting.is_routine(delta.old, delta.new)

    def sees(self, values: Values) -> bool:
        return bool(values)
