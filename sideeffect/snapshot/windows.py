"""Windows on CPython's memory, through which objects are compared without touching what they hold.

Only memory that is surely in use is read, and none is written. An object's own bytes are, while it
is kept alive. A dict's table is freed when it grows, so that is read only behind two guards: that
the dict still has a table at the same address, and that this is still of the same size. The guards
and the read are one call to C, during which no other thread runs.
"""

import builtins
from collections.abc import Iterable, Sequence
from ctypes import c_char
from functools import cache
from itertools import chain, takewhile
from operator import eq
from struct import Struct, calcsize
from typing import Any, NamedTuple

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

HEADER = object.__basicsize__
"""An object starts with its count of references, and its class comes last in this header."""
LENGTH_END = HEADER + calcsize("n")
"""A dict's length follows the header, and then comes its version, where it has one."""
VERSION_END = LENGTH_END + calcsize("Q")

# These follow `PyDictObject` and `PyDictKeysObject`, in a build for 64 bits that has the GIL.
_POINTERS = Struct("PP")
"""A dict ends with the addresses of its table, and of its values if it keeps those apart."""
_SHAPE, _SHAPE_START = Struct("BBB"), 8
"""Of a table: the logarithms of its slots and of the bytes of its index, and its kind of keys."""
_INDEX_START = 32
_ENTRY_SIZES = (24, 16)
"""By kind: any keys, which go with their hashes, or only strings."""

_join = b"".join
_Stage = tuple[Any, ...]


class Windows(NamedTuple):
    """Windows in three stages, each of which guards the next, and what each stage has shown."""

    viewed: tuple[object, ...] = ()
    """The objects, which must be kept alive."""
    stages: tuple[_Stage, ...] = ((), (), ())
    images: tuple[bytes, ...] = (b"", b"", b"")

    def are_unchanged(self) -> bool:
        return all(map(eq, map(_join, self.stages), self.images))


def joined_windows(parts: Sequence[Windows]) -> Windows:
    viewed, stages, images = zip(*parts, strict=True)
    return Windows(
        tuple(chain.from_iterable(viewed)),
        tuple(tuple(chain.from_iterable(each)) for each in zip(*stages, strict=True)),
        tuple(map(_join, zip(*images, strict=True))),
    )


@cache
def _window(size: int) -> Any:
    return c_char * size


def on_objects(objects: Iterable[object], end: int, start: int = HEADER) -> Windows:
    """On the bytes between two offsets in each object."""
    viewed = tuple(sorted(objects, key=id))
    first = tuple(map(_window(end - start).from_address, map(start.__add__, map(id, viewed))))
    return Windows(viewed, (first, (), ()), (_join(first), b"", b""))


def has_own_table(target: dict[Any, Any]) -> bool:
    """Whether `on_tables` will do. An instance's dict may share the table of its class."""
    if not _are_tables_as_expected():
        return False
    _, values = _POINTERS.unpack(_window(_POINTERS.size).from_address(id(target) + VERSION_END))
    return not values


def on_tables(dicts: Sequence[dict[Any, Any]]) -> Windows | None:
    """On the keys and values of some dicts. None if another thread is changing them."""
    viewed, (own, *_), (image, *_) = on_objects(dicts, dict.__basicsize__, VERSION_END)
    tables = [table for table, values in _POINTERS.iter_unpack(image) if not values]
    of_shapes = tuple(_window(_SHAPE.size).from_address(each + _SHAPE_START) for each in tables)
    shapes = _guarded_image([own], [image], of_shapes)
    if shapes is None or len(tables) < len(viewed):
        return None
    of_entries = tuple(
        _window(size).from_address(table + start)
        for table, (start, size) in zip(
            tables, map(_extent, _SHAPE.iter_unpack(shapes)), strict=True
        )
    )
    entries = _guarded_image([own, of_shapes], [image, shapes], of_entries)
    if entries is None:
        return None
    return Windows(viewed, (own, of_shapes, of_entries), (image, shapes, entries))


def _extent(shape: tuple[int, ...]) -> tuple[int, int]:
    """Where a table's entries start, and their size. It has room for two in three of its slots."""
    slots, index, kind = shape
    return _INDEX_START + (1 << index), (2 << slots) // 3 * _ENTRY_SIZES[kind]


def _guarded_image(guards: list[_Stage], images: list[bytes], stage: _Stage) -> bytes | None:
    """What a stage shows, unless its guards no longer show their images."""
    steps = chain(map(eq, map(_join, guards), images), zip(map(_join, [stage])))
    last = list(takewhile(bool, steps))[len(guards) :]
    return last[0][0] if last else None


@cache
def _are_tables_as_expected() -> bool:
    """Each step reads only what the one before has shown to be there."""
    if (HEADER, dict.__basicsize__) != (16, VERSION_END + _POINTERS.size):
        return False
    samples: list[dict[Any, object]] = [{"a": object()}, {n: object() for n in range(200)}]
    return all(map(_is_table_as_expected, samples))


def _is_table_as_expected(sample: dict[Any, object]) -> bool:
    table, _ = _POINTERS.unpack(on_objects([sample], dict.__basicsize__, VERSION_END).images[0])
    shape = _SHAPE.unpack(_window(_SHAPE.size).from_address(table + _SHAPE_START))
    if shape[-1] >= len(_ENTRY_SIZES):
        return False
    if dict.__basicsize__ + sum(_extent(shape)) != sample.__sizeof__():
        return False
    windows = on_tables([sample])
    pairs = (_POINTERS.pack(id(key), id(value)) for key, value in sample.items())
    return windows is not None and all(pair in windows.images[-1] for pair in pairs)
