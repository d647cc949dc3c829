"""Pillow, as a picture sees it: images by their mode, size, palette and pixels."""

from collections.abc import Iterator
from sys import modules
from typing import Any, NamedTuple

from sideeffect.graph.preview import full_name, preview
from sideeffect.rules import Library
from sideeffect.rules.looks import Change, Content, Look, UnseenError, values_changed


class _Saved(NamedTuple):
    """`image` is a copy, and `data` its bytes."""

    image: Any
    data: bytes


def _field(target: object) -> str:
    """The attribute with the pixels. Pillow 11 put a property in front of it."""
    return "_im" if "_im" in object.__getattribute__(target, "__dict__") else "im"


def _core(target: object) -> Any:
    """An image that `Image.open` has not read yet has none, and to read it would change it."""
    space = object.__getattribute__(target, "__dict__")
    core = space.get(_field(target))
    if space.get("tile") or not full_name(type(core)).endswith("ImagingCore"):
        raise UnseenError
    return core


def _wrapped(core: Any) -> Any:
    return modules["PIL.Image"].Image()._new(core)


def _save(target: object) -> _Saved:
    image = _wrapped(_core(target).copy())
    image.palette = None  # or `tobytes` would write an empty one over the core's
    return _Saved(image, image.tobytes())


def _pixels(then: _Saved, now: _Saved) -> Iterator[int]:
    """The positions, row by row, of the pixels that differ."""
    old, new = then.image.im, now.image.im
    width, height = old.size
    stride = len(then.data) // height
    for row in range(height):
        span = slice(row * stride, (row + 1) * stride)
        if then.data[span] != now.data[span]:
            box = (0, row, width, row + 1)
            pairs = enumerate(zip(old.crop(box), new.crop(box), strict=True), row * width)
            yield from (at for at, (before, after) in pairs if before != after)


def _changes(then: _Saved, now: _Saved) -> Iterator[Change]:
    old, new = then.image, now.image
    if old.mode != new.mode:
        yield Change(".mode", old.mode, new.mode)
    if old.size != new.size:
        yield Change(".size", old.size, new.size)
    elif old.mode == new.mode and then.data != now.data and (moved := list(_pixels(then, now))):
        point = divmod(moved[0], old.width)[::-1]
        first = f"{point} {preview(old.im.getpixel(point))} -> {preview(new.im.getpixel(point))}"
        texts = values_changed(len(moved), old.width * old.height, "pixel", first)
        yield Change("", old, new, texts)


def _put(target: object, saved: _Saved) -> None:
    """Into the same memory if that fits, as a drawing context or a pixel accessor may hold it."""
    space, core, old = object.__getattribute__(target, "__dict__"), _core(target), saved.image.im
    if (core.mode, core.size) == (old.mode, old.size) and core.mode != "P":
        core.paste(old, (0, 0, *old.size))
    else:
        space[_field(target)] = old.copy()
    space["_size"] = old.size
    space["_mode" if "_mode" in space else "mode"] = old.mode


def _size(target: object) -> int:
    width, height = _core(target).size
    return int(8 * width * height)


LIBRARY = Library(
    looks={
        "PIL.Image.Image": Look(
            Content(_save, _changes, _put, size=_size),
            covers="im _im _size _mode mode readonly _readonly pyaccess",
            caches="_exif",
        ),
        # What reading the file, on first use, leaves behind.
        "PIL.ImageFile.ImageFile": Look(
            covers="fp _fp tile map decoderconfig decodermaxblock _exclusive_fp png _text "
            "_PngImageFile__idat _PngImageFile__prepare_idat"
        ),
        "PIL.ImagePalette.ImagePalette": Look(caches="dirty _colors rawmode"),
    }
)
