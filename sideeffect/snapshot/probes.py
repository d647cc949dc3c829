"""Probes: each tells that a chunk has not changed, several times faster than reading it again.

Where some bytes of an object must change with it, a probe compares those through windows. Otherwise
it collects the references in a few calls to C, and compares their addresses.
A probe costs more than a reading to make, so it pays only where a picture is checked many times.
"""

import builtins
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import string_at
from dataclasses import dataclass
from functools import cache, reduce
from gc import get_referents
from itertools import chain
from operator import iadd
from types import CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

from sideeffect.record.logs import CLASS
from sideeffect.snapshot.chunks import Chunk, without_atoms
from sideeffect.snapshot.containers import (
    ClassAttributes,
    Entries,
    Globals,
    Items,
    Members,
)
from sideeffect.snapshot.facets import identical
from sideeffect.snapshot.objects import Contents, Fields, Settings
from sideeffect.snapshot.plans import POINTER, layout
from sideeffect.snapshot.windows import (
    HEADER,
    LENGTH_END,
    VERSION_END,
    Windows,
    has_own_table,
    joined_windows,
    on_objects,
    on_tables,
)

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_FEW = 256
_END = (object(),)
"""Follows each object, so that a value cannot pass to the next one unnoticed."""
_SELF_CONTAINED = {
    id(FunctionType): FunctionType.__weakrefoffset__,  # What follows changes with mere use.
    **{id(cls): cls.__basicsize__ for cls in (CellType, property, staticmethod, classmethod)},
}
"""C types whose instances have every field that a picture reads in their first so many bytes."""


class Probe(NamedTuple):
    """Three ways to look at objects, and what each gave when the probe was made.

    An address stands for an object only while that lives. The chunk's reading sees to that for
    what the windows show, and the probe keeps the rest alive.
    """

    windows: Windows = Windows()
    traversed: tuple[object, ...] = ()
    referents: tuple[object, ...] = ()
    iterated: tuple[Iterable[object], ...] = ()
    items: tuple[object, ...] = ()

    def passes(self) -> bool:
        """True if the objects are as they were when it was made. False says nothing."""
        windows, traversed, referents, iterated, items = self
        return (
            windows.are_unchanged()
            and (not traversed or _are(referents, get_referents(*traversed)))
            and (not iterated or _are(items, reduce(iadd, iterated, [])))
        )


_NEVER_PASSES = Probe(iterated=(_END,), items=(object(),))


def joined(probes: Sequence[Probe]) -> Probe:
    """One that passes exactly when all of these do."""
    windows, *others = zip(*probes, strict=True)
    return Probe(joined_windows(windows), *(tuple(chain.from_iterable(each)) for each in others))


def probe_for(chunk: Chunk) -> Probe | None:
    """None if there is no quicker way than to read the chunk."""
    facet, objects = chunk.facet, chunk.objects
    if type(facet) is Settings:
        return _of_setting(facet.setting.sources)
    if isinstance(facet, Entries) and facet.base is dict:
        is_of_instances = not isinstance(facet, Globals | ClassAttributes)  # as any other may be
        return _of_dicts(objects, is_of_instances)
    if type(facet) is Contents and facet.content.kept_in is not None:
        return _of_contents(list(map(facet.content.kept_in, objects)))
    if isinstance(facet, Fields):
        return _of_fields(chunk, facet.descriptors)
    return _of_referents(objects) if isinstance(facet, Items | Members) else None


def _of_bytes(objects: Sequence[object], end: int, start: int = HEADER) -> Probe:
    return Probe(on_objects(objects, end, start))


def _of_own_bytes(value: object) -> Probe:
    return _of_bytes([value], layout(type(value), "__basicsize__"))


def _of_referents(objects: Sequence[object]) -> Probe:
    ended = tuple([part for each in objects for part in (each, _END)])
    return Probe(traversed=ended, referents=tuple(get_referents(*ended)))


def _of_fields(chunk: Chunk, descriptors: Sequence[Any]) -> Probe | None:
    """An object's bytes have its class and its slots. A `__dict__` may be kept outside them."""
    objects, cls = chunk.objects, type(chunk.objects[0])
    if any(type(each) is not cls for each in objects):
        return None
    if id(cls) in _SELF_CONTAINED:
        return _of_bytes(objects, _SELF_CONTAINED[id(cls)])
    last = descriptors[-1]
    has_dict = type(last) is GetSetDescriptorType and last.__name__ == "__dict__"
    others = [each for each in descriptors[: len(descriptors) - has_dict] if each is not CLASS]
    if any(type(each) is not MemberDescriptorType for each in others):
        return None
    end = layout(cls, "__basicsize__") if others else HEADER
    probes = [_of_bytes(objects, end, HEADER - POINTER)]
    if has_dict and (at := layout(cls, "__dictoffset__")) > 0:
        probes.append(_of_bytes(objects, at + POINTER, at))
    elif has_dict:
        shown, width = _of_referents(objects), len(descriptors)
        dicts = chunk.reading.flat[width - 1 :: width]
        if not set(map(id, shown.referents)).issuperset(map(id, (cls, *dicts))):
            return None
        probes = [*probes, shown] if others else [shown]
    return joined(probes)


def _of_contents(stores: list[object]) -> Probe | None:
    if any(type(each) is dict for each in stores) and not _dicts_have_versions(False):
        return None
    return joined(list(map(_of_own_bytes, stores)))


@dataclass(frozen=True, slots=True)
class _Sources:
    """A view of which objects hold a setting at present."""

    find: Callable[[], Iterable[object]]

    def __iter__(self) -> Iterator[object]:
        try:
            return iter([*self.find(), *_END])
        except Exception:  # the program has replaced what it reads
            return iter([object()])


def _of_setting(find: Callable[[], Iterable[object]] | None) -> Probe | None:
    if find is None:
        return None
    view = _Sources(find)
    found = tuple(view)
    probes = [Probe(iterated=(view,), items=found)]
    for each in without_atoms(found[:-1]):
        if issubclass(type(each), dict):
            probes.append(_of_dicts([each], is_of_instances=False))
        elif issubclass(type(each), list):
            probes.append(_of_referents([each]))
        else:
            probes.append(_of_own_bytes(each))
    return joined(probes)


@cache
def _dicts_have_versions(of_instances: bool) -> bool:
    """Whether each store changes a dict's own bytes, as it does where PEP 509 holds."""
    holder: Any = type("Holder", (), {})()
    holder.value = None
    space = vars(holder) if of_instances else {"value": None}
    for _ in range(100):  # so that the stores are specialised
        probe = _of_bytes([space], VERSION_END)
        if of_instances:
            holder.value = object()
        else:
            space["value"] = object()
        if probe.passes():
            return False
    return True


def _of_dicts(dicts: Sequence[Any], is_of_instances: bool) -> Probe:
    """Most functions have an empty dict. The collector is not shown keys that are strings."""
    if _dicts_have_versions(is_of_instances):
        return _of_bytes(dicts, VERSION_END)
    empty: list[object] = []
    tabled: list[Any] = []
    views: list[Iterable[object]] = []
    for each in dicts:
        if not dict.__len__(each):
            empty.append(each)
        elif has_own_table(each):
            tabled.append(each)
        else:
            views += dict.keys(each), dict.values(each), _END
    lengths, tables = on_objects(empty, LENGTH_END), on_tables(tabled) if tabled else Windows()
    if tables is None or any(lengths.images[0]):  # Another thread is at work.
        return _NEVER_PASSES
    items: list[object] = reduce(iadd, views, [])
    return Probe(joined_windows([lengths, tables]), iterated=tuple(views), items=tuple(items))


def _are(then: tuple[object, ...], now: list[object]) -> bool:
    if len(then) <= _FEW:
        return identical(then, now)
    return _addresses(then) == _addresses(tuple(now))


def _addresses(row: tuple[object, ...]) -> bytes:
    """A tuple's items follow its header in memory."""
    return string_at(id(row) + tuple.__basicsize__, len(row) * tuple.__itemsize__)
