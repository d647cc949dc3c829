"""The C types that are saved and put back whole, by name, so that none has to be imported."""

from collections import deque
from collections.abc import Callable
from gc import get_referents
from io import BytesIO, StringIO
from sys import modules
from typing import Any

from sideeffect.graph.preview import full_name, mro_of
from sideeffect.rules.log import Replay, State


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
        return (_refill_bytes, target, state[0]), (base.seek, target, state[1])

    return State(get, put)


def _random_get(target: Any) -> Any:
    return c_base(target, "_random.Random").getstate(target)


def _random_put(target: Any, state: list[Any]) -> Replay:
    return ((c_base(target, "_random.Random").setstate, target, tuple(state)),)


def _unreachable(target: Any, state: list[Any] | None = None) -> Any:
    raise TypeError("a view is logged through the object that it shows")


def _viewed(view: memoryview) -> object:
    try:
        owner = view.obj
    except ValueError:  # released: it shows nothing any more
        return None
    if full_name(type(owner)) == "_io._BytesIOBuffer":
        return next(item for item in get_referents(owner) if issubclass(type(item), BytesIO))
    return owner


def _refill_bytes(target: BytesIO, data: bytes) -> None:
    """`__init__` opens a closed stream again, but fails while there is a view of it."""
    if BytesIO.closed.__get__(target) or len(BytesIO.getvalue(target)) != len(data):
        BytesIO.__init__(target, data)
    else:
        with BytesIO.getbuffer(target) as view:
            view[:] = data


def _base_of(name: str) -> Callable[[Any], object]:
    """For NumPy's views: one step towards the object that owns the memory."""

    def root(view: Any) -> object:
        owner = c_base(view, name).base.__get__(view)
        if full_name(type(owner)).endswith(".DummyArray"):
            owner = vars(owner).get("base")
        return view if owner is None else owner

    return root


def _plain_array(target: Any) -> Any:
    base = c_base(target, "numpy.ndarray")
    return base.view(target, base)


def _ndarray_get(target: Any) -> list[object]:
    array = _plain_array(target)
    return array.ravel().tolist() if array.dtype.hasobject else [array.tobytes()]


def _fill_ndarray(target: Any, state: list[Any]) -> None:
    numpy, array = modules["numpy"], _plain_array(target)
    if array.dtype.hasobject:
        array.flat = numpy.fromiter(state, array.dtype, len(state))
    elif array.tobytes() != state[0]:
        array[...] = numpy.frombuffer(state[0], array.dtype).reshape(array.shape)


def _frozen(state: Any) -> object:
    if type(state) is dict:
        return ("dict", *((key, _frozen(item)) for key, item in state.items()))
    return ("array", *state.tolist()) if hasattr(state, "tolist") else state


def _thawed(state: Any) -> Any:
    if type(state) is not tuple:
        return state
    if state[0] == "dict":
        return {key: _thawed(item) for key, item in state[1:]}
    return modules["numpy"].array(state[1:], "uint64")


_MAXLEN = deque.__dict__["maxlen"].__get__
_ELEMENT = "xml.etree.ElementTree.Element"
_LEGACY = "numpy.random.mtrand.RandomState"


def _queued(target: Any) -> list[object]:
    """The collector sees the items, or a list that ends in them, and then the type."""
    base = c_base(target, "_queue.SimpleQueue")
    inside = get_referents(target)[:-1]
    items = inside[-1] if len(get_referents(base())) > 1 else inside
    return items[len(items) - base.qsize(target) :]


def _refill_queue(target: Any, items: list[object]) -> None:
    base = c_base(target, "_queue.SimpleQueue")
    for _ in range(base.qsize(target)):
        base.get_nowait(target)
    for item in items:
        base.put(target, item)


def _children(target: Any) -> Any:
    return c_base(target, _ELEMENT).__getitem__(target, slice(None))


def _put_children(target: Any, children: list[object]) -> Replay:
    return ((c_base(target, _ELEMENT).__setitem__, target, slice(None), children),)


STATES: dict[str, State] = {
    "collections.deque": State(
        lambda target: [*deque.__iter__(target), _MAXLEN(target)],
        lambda target, state: ((deque.__init__, target, state[:-1], state[-1]),),
    ),
    "builtins.bytearray": State(
        lambda target: [bytes(bytearray.copy(target))],
        lambda target, state: ((bytearray.__setitem__, target, slice(None), state[0]),),
    ),
    "builtins.memoryview": State(_unreachable, _unreachable, root=_viewed),
    "array.array": State(_array_get, _array_put),
    "_io.StringIO": _stream(StringIO, "text"),
    "_io.BytesIO": _stream(BytesIO, "binary"),
    "_queue.SimpleQueue": State(_queued, lambda target, items: ((_refill_queue, target, items),)),
    _ELEMENT: State(_children, _put_children, replayed=False),
    "_random.Random": State(_random_get, _random_put, replayed=False),
    # Running NumPy's writes again would issue their warnings again.
    "numpy.ndarray": State(
        _ndarray_get,
        lambda target, state: ((_fill_ndarray, target, state),),
        replayed=False,
        root=_base_of("numpy.ndarray"),
    ),
    "numpy.flatiter": State(_unreachable, _unreachable, root=_base_of("numpy.flatiter")),
    "numpy.void": State(_unreachable, _unreachable, root=lambda record: record.base),
    "numpy.random._generator.Generator": State(
        _unreachable, _unreachable, root=lambda generator: generator.bit_generator
    ),
    "numpy.random.bit_generator.BitGenerator": State(
        lambda target: [_frozen(target.state)],
        lambda target, state: ((setattr, target, "state", _thawed(state[0])),),
        replayed=False,
    ),
    _LEGACY: State(
        lambda target: [_frozen(c_base(target, _LEGACY).get_state(target, legacy=False))],
        lambda target, state: ((c_base(target, _LEGACY).set_state, target, _thawed(state[0])),),
        replayed=False,
    ),
}


def is_view(value: object) -> bool:
    """Whether a write to it may land in another object's memory, even though it is new."""
    states = (STATES.get(full_name(base)) for base in mro_of(type(value)))
    return any(state and state.root and state.root(value) is not value for state in states)
