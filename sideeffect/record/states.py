"""The C types that are saved and put back whole, by name, so that none has to be imported."""

from collections import deque
from io import BytesIO, StringIO
from typing import Any

from sideeffect.graph.preview import full_name, mro_of
from sideeffect.record.logs import Replay, State


def c_base(value: object, name: str) -> Any:
    """The base class of `value` that has this full name."""
    return next(base for base in mro_of(type(value)) if full_name(base) == name)


def _array_get(target: Any) -> list[object]:
    return [c_base(target, "array.array").tobytes(target)]


def _array_put(target: Any, state: list[Any]) -> Replay:
    base = c_base(target, "array.array")
    items = base(base.typecode.__get__(target))
    items.frombytes(state[0])
    return ((base.__setitem__, target, slice(None), items),)


def _stream(base: Any, mode: str) -> State:
    def get(target: Any) -> list[object]:
        if base.closed.__get__(target):
            return []
        return [base.getvalue(target), base.tell(target), *newline(target)]

    def newline(target: Any) -> list[object]:
        return [base.__getstate__(target)[1]] if mode == "text" else []

    def put(target: Any, state: list[Any]) -> Replay:
        if not state:
            return ((base.close, target),)
        # `__init__` opens a closed stream again, and `__setstate__` translates no newline.
        if mode == "text":
            whole = (state[0], state[2], state[1], None)
            return (base.__init__, target), (base.__setstate__, target, whole)
        return (base.__init__, target, state[0]), (base.seek, target, state[1])

    return State(get, put)


def _random_get(target: Any) -> Any:
    return c_base(target, "_random.Random").getstate(target)


def _random_put(target: Any, state: list[Any]) -> Replay:
    return ((c_base(target, "_random.Random").setstate, target, tuple(state)),)


def _unreachable(target: Any, state: list[Any] | None = None) -> Any:
    raise TypeError("a view is logged through the object that it shows")


def _viewed(view: memoryview) -> object:
    try:
        return view.obj
    except ValueError:  # released: it shows nothing any more
        return None


STATES: dict[str, State] = {
    "collections.deque": State(
        deque.__iter__,
        lambda target, items: ((deque.clear, target), (deque.extend, target, items)),
    ),
    "builtins.bytearray": State(
        lambda target: [bytes(bytearray.copy(target))],
        lambda target, state: ((bytearray.__setitem__, target, slice(None), state[0]),),
    ),
    "builtins.memoryview": State(_unreachable, _unreachable, root=_viewed),
    "array.array": State(_array_get, _array_put),
    "_io.StringIO": _stream(StringIO, "text"),
    "_io.BytesIO": _stream(BytesIO, "binary"),
    "_random.Random": State(_random_get, _random_put, replayed=False),
}


def is_view(value: object) -> bool:
    """Whether a write to it may land in another object's memory, so that being new proves nothing."""
    states = (STATES.get(full_name(base)) for base in mro_of(type(value)))
    return any(state and state.root and state.root(value) is not value for state in states)
