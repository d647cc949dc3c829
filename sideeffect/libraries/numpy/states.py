"""NumPy's types: what its arrays hold, and how to save and put back arrays and generators."""

from collections.abc import Callable, Sequence
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, const
from sideeffect.graph.preview import full_name, mro_of
from sideeffect.libraries.numpy.errors import raise_on_errors
from sideeffect.rules import Attributes, Context, CType, Inert, State
from sideeffect.rules.log import view_of
from sideeffect.rules.names import c_base
from sideeffect.rules.readings import rely_on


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
    contents = array.ravel().tolist() if array.dtype.hasobject else [array.tobytes()]
    return [*contents, array.flags.writeable]


def _fill_ndarray(target: object, state: list[Any]) -> None:
    """A read-only array may have been written before it was frozen, or through an older view."""
    base, (*contents, writeable) = c_base(target, "numpy.ndarray"), state
    if not base.flags.__get__(target).writeable:
        base.setflags(target, write=True)
    numpy, array = modules["numpy"], _plain_array(target)
    if array.dtype.hasobject:
        array.flat = numpy.fromiter(contents, array.dtype, len(contents))
    elif array.tobytes() != contents[0]:
        array[...] = numpy.frombuffer(contents[0], array.dtype).reshape(array.shape)
    if not writeable:
        base.setflags(target, write=False)


_FLAGS = {"writeable": "write", "aligned": "align", "writebackifcopy": "uic"}


def _set_flag(cx: Context, array: Node, name: str, value: Node) -> None:
    """Assigning to `array.flags.writeable` is a call of `array.setflags`."""
    if name not in _FLAGS or "numpy.ndarray" not in map(full_name, mro_of(type(array.value))):
        cx.refuse(Code.OPAQUE_STORE, f"the flag `{name}` is set in a way that cannot be undone")
    cx.call(cx.get_attr(array, "setflags"), (), {_FLAGS[name]: const(cx.truth(value))})


def _layout(target: object) -> object:
    array = _plain_array(target)
    return array.shape, array.strides, array.dtype, array.flags.writeable


def rely_on_layout(cx: Context, array: Node) -> None:
    """The log of an array has only the contents of its base."""
    rely_on(cx, array, _layout, ".shape")


def _number_at(array: Any, index: int | tuple[int, ...]) -> object:
    indexes = index if isinstance(index, tuple) else (index,)
    if len(indexes) != array.ndim or array.dtype.kind not in "biufc":
        raise ValueError("not one number")
    return array.dtype.str, array[indexes].tobytes()


def _objects_in(array: Any) -> Sequence[object]:
    return array.ravel().tolist() if array.dtype.hasobject else ()


def _old_item(array: Any, index: object) -> object:
    if full_name(type(array)) != "numpy.ndarray":
        raise LookupError("a view of a subclass would run its `__array_finalize__`")
    item = array[index]
    return item.copy() if full_name(type(item)) in ("numpy.ndarray", "numpy.void") else item


def is_new_array(array: Any, *sources: Any) -> bool:
    """Whether what NumPy has made of some arguments shares nothing with them."""
    return array.base is None and not any(
        source is array or (type(source) is type(array) and source.dtype.hasobject)
        for source in sources
    )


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
_ATTRIBUTES = Attributes(own_hooks=("__setattr__",))


def _get_gauss(target: object) -> list[object]:
    """All that a `RandomState` keeps beside its bit generator is one spare normal number."""
    state = c_base(target, _LEGACY).get_state(target, legacy=False)
    return [state["has_gauss"], state["gauss"]]


def _put_gauss(target: object, spare: list[object]) -> None:
    base = c_base(target, _LEGACY)
    state = base.get_state(target, legacy=False)
    base.set_state(target, {**state, "has_gauss": spare[0], "gauss": spare[1]})


def _bit_generator(target: object) -> object:
    return c_base(target, _LEGACY)._bit_generator.__get__(target)


TYPES = {
    "numpy.*": CType(attributes=_ATTRIBUTES),
    # Running NumPy's writes again would issue their warnings again.
    "numpy.ndarray": CType(
        State(
            _ndarray_get,
            lambda target, state: ((_fill_ndarray, target, state),),
            replayed=False,
            root=_base_of("numpy.ndarray"),
            item=_number_at,
        ),
        sighted=lambda cx, array: rely_on_layout(cx, const(array)),
        holds=_objects_in,
        sized=True,
        old_item=_old_item,
        attributes=_ATTRIBUTES._replace(in_state=("flat", "real", "imag")),
        inert=Inert(_objects_in, mutable=True, is_new=is_new_array),
        raise_on_warnings=raise_on_errors,
    ),
    "numpy.generic": CType(inert=Inert(has_nans=True), raise_on_warnings=raise_on_errors),
    "numpy._core.multiarray.flagsobj": CType(
        attributes=_ATTRIBUTES._replace(through_source=_set_flag)
    ),
    "numpy.dtype": CType(inert=Inert()),
    "numpy.flatiter": CType(view_of(_base_of("numpy.flatiter"))),
    "numpy.void": CType(view_of(lambda record: record.base)),
    "numpy.random.Generator": CType(view_of(lambda generator: generator.bit_generator)),
    "numpy.random.bit_generator.BitGenerator": CType(
        State(
            lambda target: [_frozen(target.state)],
            lambda target, state: ((setattr, target, "state", _thawed(state[0])),),
            replayed=False,
        ),
    ),
    **{
        f"numpy.random.{name}": CType(attributes=_ATTRIBUTES._replace(in_state=("state",)))
        for name in "MT19937 PCG64 PCG64DXSM Philox SFC64".split()
    },
    "numpy.random.RandomState": CType(
        State(
            _get_gauss,
            lambda target, state: ((_put_gauss, target, state),),
            replayed=False,
            shares=_bit_generator,
        ),
        holds=lambda target: [_bit_generator(target)],
    ),
}
