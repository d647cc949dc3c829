"""How to save and put back NumPy's arrays and random generators."""

from collections.abc import Callable
from sys import modules
from typing import Any

from sideeffect.graph.preview import full_name
from sideeffect.rules import CType, State
from sideeffect.rules.log import view_of
from sideeffect.rules.names import c_base


def _base_of(name: str) -> Callable[[Any], object]:
    """For NumPy's views: one step towards the object that owns the memory."""

    def root(view: object) -> object:
        owner = c_base(view, name).base.__get__(view)
        if full_name(type(owner)).endswith(".DummyArray"):
            owner = vars(owner).get("base")
        return view if owner is None else owner

    return root


def _plain_array(target: object) -> Any:
    base = c_base(target, "numpy.ndarray")
    return base.view(target, base)


def _ndarray_get(target: object) -> list[object]:
    array = _plain_array(target)
    return array.ravel().tolist() if array.dtype.hasobject else [array.tobytes()]


def _fill_ndarray(target: object, state: list[Any]) -> None:
    numpy, array = modules["numpy"], _plain_array(target)
    if array.dtype.hasobject:
        array.flat = numpy.fromiter(state, array.dtype, len(state))
    elif array.tobytes() != state[0]:
        array[...] = numpy.frombuffer(state[0], array.dtype).reshape(array.shape)


def _frozen(state: object) -> object:
    if type(state) is dict:
        return ("dict", *((key, _frozen(item)) for key, item in state.items()))
    return ("array", *state.tolist()) if hasattr(state, "tolist") else state


def _thawed(state: object) -> object:
    if type(state) is not tuple:
        return state
    if state[0] == "dict":
        return {key: _thawed(item) for key, item in state[1:]}
    return modules["numpy"].array(state[1:], "uint64")


_LEGACY = "numpy.random.mtrand.RandomState"


TYPES = {
    # Running NumPy's writes again would issue their warnings again.
    "numpy.ndarray": CType(
        State(
            _ndarray_get,
            lambda target, state: ((_fill_ndarray, target, state),),
            replayed=False,
            root=_base_of("numpy.ndarray"),
        )
    ),
    "numpy.flatiter": CType(view_of(_base_of("numpy.flatiter"))),
    "numpy.void": CType(view_of(lambda record: record.base)),
    "numpy.random.Generator": CType(view_of(lambda generator: generator.bit_generator)),
    "numpy.random.bit_generator.BitGenerator": CType(
        State(
            lambda target: [_frozen(target.state)],
            lambda target, state: ((setattr, target, "state", _thawed(state[0])),),
            replayed=False,
        )
    ),
    "numpy.random.RandomState": CType(
        State(
            lambda target: [_frozen(c_base(target, _LEGACY).get_state(target, legacy=False))],
            lambda target, state: ((c_base(target, _LEGACY).set_state, target, _thawed(state[0])),),
            replayed=False,
        )
    ),
}
