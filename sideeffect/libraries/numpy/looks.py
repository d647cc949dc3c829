"""How a picture sees NumPy's arrays, by their contents, and its global state."""

from collections.abc import Iterator
from operator import is_
from sys import modules
from typing import Any, NamedTuple

from sideeffect.graph.preview import full_name, preview
from sideeffect.libraries.process import is_drawn_from
from sideeffect.rules.looks import (
    Change,
    Content,
    Look,
    Setting,
    UnseenError,
    another_state,
    named,
    values_changed,
    was_there,
)
from sideeffect.rules.names import c_base

_PLAIN = (bool, int, float, complex, str, bytes)


class Saved(NamedTuple):
    """`data` is the bytes in C order or, where the array holds objects or texts, a list of them."""

    data: Any
    shape: tuple[int, ...]
    dtype: Any
    writeable: bool = True

    def array(self) -> Any:
        """A new array of these values."""
        numpy = modules["numpy"]
        if type(self.data) is list:
            is_objects = self.dtype.kind == "O"
            make = numpy.fromiter if is_objects else numpy.array
            return make(self.data, self.dtype).reshape(self.shape)
        if not self.data:
            return numpy.empty(self.shape, self.dtype)
        return numpy.frombuffer(self.data, self.dtype).reshape(self.shape).copy()


def _plain(target: object) -> Any:
    base = c_base(target, "numpy.ndarray")
    return target if type(target) is base else base.view(target, base)


def save(target: object) -> Saved:
    array = owner = _plain(target)
    while issubclass(type(owner), type(array)):
        owner = type(array).base.__get__(owner)
    if full_name(type(owner)) == "mmap.mmap":
        raise UnseenError  # to read a mapping that has been closed or cut short would crash
    data = array.ravel().tolist() if array.dtype.hasobject else array.tobytes()
    return Saved(data, array.shape, array.dtype, array.flags.writeable)


def matches(target: object, saved: Saved) -> bool:
    array = _plain(target)
    if (array.shape, array.dtype, array.flags.writeable) != saved[1:]:
        return False
    if type(saved.data) is list:
        return all(map(is_, array.ravel().tolist(), saved.data))
    if array.flags.c_contiguous and array.size:
        return bool(saved.data.startswith(array.reshape(-1).view("uint8")))  # copies nothing
    return bool(array.tobytes() == saved.data)


def _alike(old: Any, new: Any) -> bool:
    if type(old) is tuple and type(new) is tuple:
        return len(old) == len(new) and all(map(_alike, old, new))
    is_plain = type(old) is type(new) and any(type(old) is cls for cls in _PLAIN)
    return old is new or (is_plain and repr(old) == repr(new))


def differing(then: Saved, now: Saved) -> Any:
    """The flat indexes at which two arrays of one shape and type differ. NaN is like NaN."""
    numpy = modules["numpy"]
    if type(then.data) is list:
        pairs = enumerate(zip(then.data, now.data, strict=True))
        return [at for at, (old, new) in pairs if old is not new and not _alike(old, new)]
    if then.data == now.data:
        return []
    size = then.dtype.itemsize
    word = next(word for word in (8, 4, 2, 1) if size % word == 0)
    old, new = (numpy.frombuffer(each.data, f"u{word}") for each in (then, now))
    unlike = old != new
    return numpy.flatnonzero(unlike if size == word else unlike.reshape(-1, size // word).any(1))


def item(saved: Saved, at: int) -> object:
    """The value at a flat index."""
    if type(saved.data) is list:
        return saved.data[at]
    return modules["numpy"].frombuffer(saved.data, saved.dtype)[at].item()


def _index(shape: tuple[int, ...], at: int) -> str:
    return f"[{', '.join(map(str, modules['numpy'].unravel_index(at, shape))) or '()'}]"


def changes(then: Saved, now: Saved) -> Iterator[Change]:
    if then.dtype != now.dtype:
        yield Change(".dtype", then.dtype, now.dtype, (str(then.dtype), str(now.dtype)))
    if then.shape != now.shape:
        yield Change(".shape", then.shape, now.shape)
    if then.writeable != now.writeable:
        yield Change(".flags.writeable", then.writeable, now.writeable)
    if then.dtype == now.dtype and len(then.data) == len(now.data):
        if len(moved := differing(then, now)):
            at = int(moved[0])
            first = f"{_index(now.shape, at)} {preview(item(then, at))} -> {preview(item(now, at))}"
            count = int(modules["numpy"].prod(now.shape))
            texts = values_changed(len(moved), count, "value", first)
            yield Change("", _shown(then), _shown(now), texts)


def _shown(saved: Saved) -> Any:
    """The values as an array, which shares the saved bytes and so is read-only."""
    if type(saved.data) is list:
        return saved.array()
    return modules["numpy"].frombuffer(saved.data, saved.dtype).reshape(saved.shape)


def _can_put(target: object, saved: Saved) -> bool:
    array = _plain(target)
    has_room = array.size == modules["numpy"].prod(saved.shape) and array.dtype == saved.dtype
    is_own = array.flags.writeable or saved.writeable
    return bool(has_room and is_own and (array.shape == saved.shape or array.flags.c_contiguous))


def _put(target: object, saved: Saved) -> None:
    ndarray = c_base(target, "numpy.ndarray")
    if ndarray.shape.__get__(target) != saved.shape:
        ndarray.resize(target, saved.shape, refcheck=False)  # of the same size, so nothing moves
    if not _plain(target).flags.writeable:
        ndarray.setflags(target, write=True)
    _plain(target)[...] = saved.array()
    if not saved.writeable:
        ndarray.setflags(target, write=False)


_ARRAY = Content(
    save,
    changes,
    _put,
    _can_put,
    matches,
    size=lambda target: int(_plain(target).nbytes),
    held=lambda saved: saved.data if type(saved.data) is list else (),
    step=lambda saved, at: _index(saved.shape, at),
)


def _flat(state: Any) -> object:
    if type(state) is dict:
        return tuple((name, _flat(part)) for name, part in state.items())
    return state.tobytes() if full_name(type(state)) == "numpy.ndarray" else state


def _draws(then: object, now: object) -> Iterator[Change]:
    if _flat(then) != _flat(now):
        yield Change("", then, now, another_state(then, now))


def _legacy(target: object) -> Any:
    return c_base(target, "numpy.random.mtrand.RandomState")


def _bits(generator: object) -> Any:
    return c_base(generator, "numpy.random._generator.Generator").bit_generator.__get__(generator)


def _global_generator() -> list[Any]:
    found = getattr(modules.get("numpy.random.mtrand"), "_rand", None)
    return [] if found is None else [found]


def _global_state() -> dict[str, object]:
    states = (each.get_state(legacy=False) for each in _global_generator())
    return dict(zip(["numpy.random.get_state()"], map(_flat, states), strict=False))


def _set_global_state(_: object, flat: Any) -> None:
    state = dict(flat)
    inner = dict(state["state"])
    key = modules["numpy"].frombuffer(inner["key"], "uint32")
    _global_generator()[0].set_state({**state, "state": {**inner, "key": key}})


def _twister(flat: Any) -> tuple[int, ...]:
    inner = dict(dict(flat)["state"])
    return (*memoryview(inner["key"]).cast("I"), inner["pos"])


def _is_drawn_from(old: Any, new: Any) -> bool:
    are_twisters = {dict(each)["bit_generator"] for each in (old, new)} == {"MT19937"}
    return are_twisters and is_drawn_from(_twister(old), _twister(new))


LOOKS = {
    "numpy.*": Look(),
    "numpy.ndarray": Look(_ARRAY),
    "numpy.random.Generator": Look(
        Content(
            lambda generator: _bits(generator).state,
            _draws,
            lambda generator, state: setattr(_bits(generator), "state", state),
        )
    ),
    "numpy.random.RandomState": Look(
        Content(
            lambda target: _legacy(target).get_state(target, legacy=False),
            _draws,
            lambda target, state: _legacy(target).set_state(target, state),
        )
    ),
    "numpy.random.bit_generator.BitGenerator": Look(
        Content(lambda bits: bits.state, _draws, lambda bits, state: setattr(bits, "state", state))
    ),
    **named("numpy.flatiter numpy.nditer numpy.broadcast", Look(closed=True)),
    "numpy._ArrayFunctionDispatcher": Look(covers="__dict__"),
    "numpy.ma.MaskedArray": Look(caches="_fill_value _sharedmask"),
}
SETTINGS = (
    Setting(
        _global_state,
        str,
        _set_global_state,
        counts=was_there,
        is_routine=_is_drawn_from,
        texts=another_state,
        covers=_global_generator,
    ),
)
