"""Probes: each tells that a chunk has not changed, several times faster than reading it again.

Where an object's own few bytes must change with it, a probe compares those, and touches nothing
that the object refers to. Otherwise it collects the references in a few calls to C, and compares
their addresses. Only the memory of objects that the chunk keeps alive is read, and none is written.
A probe costs more than a reading to make, so it pays only where a picture is checked many times.
"""

import builtins
from collections.abc import Callable, Iterable, Sequence
from ctypes import c_char, string_at
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from gc import get_referents
from operator import iadd
from types import CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from sideeffect.record.logs import CLASS
from sideeffect.rules.names import is_c_type
from sideeffect.snapshot.chunks import Chunk
from sideeffect.snapshot.containers import (
    ClassAttributes,
    Entries,
    Globals,
    Items,
    Members,
)
from sideeffect.snapshot.facets import identical
from sideeffect.snapshot.objects import Fields, Settings

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

Probe = Callable[[], bool]
"""True if the objects are as they were when it was made. False says nothing."""

_FEW = 64
_END = (object(),)
"""Follows each object, so that a value cannot pass to the next one unnoticed."""
_SELF_CONTAINED = set(map(id, (FunctionType, CellType, property, staticmethod, classmethod)))
"""C types whose instances have, in their own bytes, every field that a picture reads."""


def probe_for(chunk: Chunk, last: Probe | None) -> Probe | None:
    """None if there is no quicker way than to read the chunk. `last` is for the same objects."""
    facet, objects = chunk.facet, chunk.objects
    if isinstance(last, _Bytes):
        return replace(last, then=b"".join(last.windows))
    if isinstance(facet, Entries) and facet.base is dict:
        is_of_instances = not isinstance(facet, Globals | ClassAttributes)  # as any other may be
        return _of_dicts(objects, is_of_instances)
    if type(facet) is Settings and facet.setting.copies is not None:
        return _of_dicts([facet.setting.copies], is_of_instances=False)
    if isinstance(facet, Fields) and _is_self_contained(objects):
        return _of_bytes(objects, type(objects[0]))
    if isinstance(facet, Items | Members) or (isinstance(facet, Fields) and _is_traversed(chunk)):
        ended = [part for each in objects for part in (each, _END)]
        return _comparing(partial(get_referents, *ended))
    return None


def _is_self_contained(objects: Sequence[object]) -> bool:
    classes = set(map(id, map(type, objects)))
    return len(classes) == 1 and classes <= _SELF_CONTAINED


@dataclass(frozen=True, slots=True)
class _Bytes:
    """`objects` keeps alive the memory that the `windows` are on."""

    objects: Sequence[object]
    windows: list[Any]
    then: bytes

    def __call__(self) -> bool:
        return b"".join(self.windows) == self.then


def _of_bytes(objects: Sequence[object], cls: type) -> Probe:
    """Compares the part of each object that a C type lays out, after the count of references."""
    start = object.__basicsize__
    window = c_char * (cls.__basicsize__ - start)
    windows = [window.from_address(address + start) for address in sorted(map(id, objects))]
    return _Bytes(objects[:], windows, b"".join(windows))


@cache
def _dicts_have_versions(of_instances: bool) -> bool:
    """Whether each store changes a dict's own bytes, as it does where PEP 509 holds."""
    holder: Any = type("Holder", (), {})()
    holder.value = None
    space = vars(holder) if of_instances else {"value": None}
    for _ in range(100):  # so that the stores are specialised
        is_same = _of_bytes([space], dict)
        if of_instances:
            holder.value = object()
        else:
            space["value"] = object()
        if is_same():
            return False
    return True


def _of_dicts(dicts: Sequence[Any], is_of_instances: bool) -> Probe:
    """The collector is not shown keys that are strings. Most functions have an empty dict."""
    if _dicts_have_versions(is_of_instances):
        return _of_bytes(dicts, dict)
    empty = [dict.keys(each) for each in dicts if not dict.__len__(each)]
    filled = filter(dict.__len__, dicts)
    views = [view for each in filled for view in (dict.keys(each), dict.values(each), _END)]
    if len(empty) + len(views) // 3 != len(dicts):  # Another thread is at work.
        return lambda: False
    is_same = _comparing(lambda: reduce(iadd, views, []))
    return lambda: not any(empty) and is_same()


def _is_traversed(chunk: Chunk) -> bool:
    """Whether the collector is shown each field. It is not shown an empty slot."""
    assert isinstance(chunk.facet, Fields)
    shown = {id(None), *map(id, get_referents(*chunk.objects))}
    is_plain = all(map(_is_plain, chunk.facet.descriptors))
    return is_plain and shown.issuperset(map(id, chunk.reading.flat))


def _is_plain(descriptor: Any) -> bool:
    if descriptor is CLASS:
        return True
    if (
        type(descriptor) is not GetSetDescriptorType
        and type(descriptor) is not MemberDescriptorType
    ):
        return False
    owner = descriptor.__objclass__
    return descriptor.__name__ == "__dict__" or not is_c_type(owner) or owner is partial


def _comparing(collect: Callable[[], Sequence[object]]) -> Probe:
    """`then` keeps the objects alive, so that no other can come to have the address of one."""
    then = tuple(collect())
    if len(then) <= _FEW:
        return lambda: identical(then, collect())
    addresses = _addresses(then)
    return lambda: _addresses(collect()) == addresses and len(then) > 0


def _addresses(objects: Iterable[object]) -> bytes:
    """A tuple's items follow its header in memory."""
    row = tuple(objects)
    return string_at(id(row) + tuple.__basicsize__, len(row) * tuple.__itemsize__)
