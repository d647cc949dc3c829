"""One use of JAX as one node of the core: what it is given, and how it is run again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import Signature
from types import FunctionType
from typing import Any, NamedTuple

import jax
import numpy as np

from sideeffect.backends.jax_callables import CUSTOM_DERIVATIVES, Transform, rewired
from sideeffect.backends.jax_loops import Carrier
from sideeffect.backends.jax_trees import fields_of, mapped, paired, put
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op

ARRAY, _KEYS = type(jax.numpy.zeros(())), type(jax.random.key(0))


@dataclass(frozen=True, slots=True)
class Array:
    """The value of a node whose array only the core computes. Each such node has its own."""

    shape: tuple[int, ...]
    dtype: Any
    weak_type: bool

    @classmethod
    def of(cls, value: Any) -> "Array":
        return cls(tuple(value.shape), value.dtype, getattr(value, "weak_type", False))

    @property
    def kind(self) -> type:
        return _KEYS if jax.dtypes.issubdtype(self.dtype, jax.dtypes.prng_key) else ARRAY

    def canonical(self) -> "Array":
        """As JAX takes it, which narrows NumPy's 64-bit types unless it is told not to."""
        dtype = jax.dtypes.canonicalize_dtype(self.dtype, allow_extended_dtype=True)
        return Array(self.shape, dtype, self.weak_type)

    def zeros(self) -> object:
        if self.weak_type:
            return jax.lax.full(self.shape, np.zeros((), self.dtype).item())
        return jax.numpy.zeros(self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


ARRAYS = (Array, ARRAY, _KEYS)
REF = type(jax.new_ref(jax.numpy.zeros(())))


def read_reference(contents: Any, key: object) -> object:
    return jax.new_ref(contents)[key]


def write_reference(contents: Any, key: object, value: object) -> object:
    """What a reference with these contents holds after an assignment."""
    reference = jax.new_ref(contents)
    reference[key] = value
    return jax.freeze(reference)


class Step(NamedTuple):
    """A call, or with a `name` the load of an attribute."""

    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    name: str = ""


class Expression(NamedTuple):
    """`root`, and what is done to it in turn: `grad` `(f)` `(x)`, or `x` `.sum` `()`."""

    root: Node
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Expression":
        return Expression(self.root, (*self.steps, step))


class Unfinished:
    """The value of a node that is only of use once more is done to it: `x.at`, or `grad(f)`."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression


class Deferred:
    """A function of real arrays, such as `float`. It is called once the core has run."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self.function(*args, **kwargs)


@dataclass(frozen=True, slots=True)
class Slot:
    """In a template: an operand, or a result."""

    index: int


@dataclass(frozen=True, slots=True)
class Given:
    """In the template of a callback's result: a part of its parameters, by the `id` of that."""

    number: int


class Token:
    """In a template: an object that JAX can only pass on to a callback."""


class Recording(NamedTuple):
    """One call of a callback.

    `function` takes the arrays in `parameters`, the first `carried` arrays of the state,
    and the operands at `free`. `result` is a template of three things: what the callback returns,
    the values for `changes` to its parameters, and by index the new arrays of the state.
    """

    parameters: object
    carried: int
    free: Sequence[int]
    function: Callable[..., Sequence[object]]
    result: object
    changes: Sequence[tuple[Given, object]]

    def finish(self, given: object, arrays: Sequence[object]) -> tuple[object, dict[int, Any]]:
        real = {id(part): other for part, other in paired(self.parameters, given)}

        def fill(leaf: object) -> object:
            if type(leaf) is Given:
                return real[leaf.number]
            return arrays[leaf.index] if type(leaf) is Slot else leaf

        value, changed, written = mapped(fill, self.result)
        for (owner, key), item in zip(self.changes, changed, strict=True):
            put(fill(owner), key, item)
        return value, written


class Callback:
    """In a template: a function of the user's, with its recordings for each kind of arguments."""

    def __init__(self) -> None:
        self.recordings: defaultdict[object, list[Recording]] = defaultdict(list)
        self.parameters: Signature | None = None
        """Some libraries choose the arguments that they pass by these."""

    def as_function(self, run: Callable[[object], object]) -> Callable[..., object]:
        """A new function every time, as JAX caches traces by identity."""
        function: Any = lambda *args, **kwargs: run((args, kwargs))  # noqa: E731
        function.__signature__ = self.parameters
        return function  # type: ignore[no-any-return]


def parameters_of(function: FunctionType) -> Signature | None:
    """None if any has a default, which a library might fill in."""
    if function.__defaults__ or function.__kwdefaults__ or function.__dict__:
        return None
    bare = FunctionType(function.__code__, {}, closure=function.__closure__)
    return Signature.from_callable(bare)


def signature(given: object) -> object:
    def describe(part: Any) -> object:
        if isinstance(part, jax.Array):
            return part.shape, part.dtype
        return part if type(part) in ATOMS and part == part else type(part)

    return tuple(describe(part) for part, _ in paired(given, given))


def only_slots(template: object, made: dict[int, Any] | None = None) -> object:
    """A copy of a template that keeps nothing of the trace alive."""
    return mapped(lambda leaf: leaf if type(leaf) is Slot else None, template, made)


def pick(template: object, tree: object) -> list[object]:
    """What a tree has where its template has slots, in their order."""
    found = {slot.index: item for slot, item in paired(template, tree) if type(slot) is Slot}
    return [found[index] for index in range(len(found))]


class Operation:
    """An expression with no node left in it. Calling it with its operands gives its arrays.

    `state` describes the arrays that its callbacks store, each with the operand that it starts as
    if it is carried through a loop. The others leave `grad` or `vmap` as they do when run eagerly.
    """

    def __init__(self, transform: Transform) -> None:
        self.transform = transform
        self.call: Any = None
        """A template of the root and the steps."""
        self.inner: dict[int, Callback] = {}
        """By `id`, the user's functions inside the root."""
        self.state: list[tuple[Array, int | None]] = []
        self.changes: list[tuple[int, object]] = []
        """The fields that it sets, each with the `id` of its owner in the template."""
        self.result: object = None
        """A template of the value, of those of `changes`, and of the state in the end."""
        self.is_single = False
        """Whether it gives one array, and not a list of them."""
        self.has_effects = False
        self.size = 0
        """How many of JAX's primitive operations it stands for."""

    def __call__(self, *operands: Any) -> Any:
        found = pick(self.result, self._outcome(operands))
        return found[0] if self.is_single else found

    def linear_part(self) -> Callable[..., object]:
        """From the operands of `vjp` or `linearize` to the function that it gives.

        That repeats the forward pass, which XLA merges with the first one where it can.
        """
        compiled = jax.jit(lambda *operands: self._outcome(operands)[0][1])
        return lambda *operands: compiled(*operands)

    def _outcome(self, operands: Sequence[Any]) -> tuple[Any, list[object], list[object]]:
        state = [_start(array, start, operands) for array, start in self.state]
        turns: Counter[object] = Counter()

        def replay(callback: Callback, given: object) -> object:
            kind = signature(given)
            recordings = callback.recordings[kind]
            recording = recordings[turns[callback, kind] % len(recordings)]
            turns[callback, kind] += 1
            arrays = recording.function(
                *pick(recording.parameters, given),
                *state[: recording.carried],
                *(operands[index] for index in recording.free),
            )
            value, written = recording.finish(given, arrays)
            if self.transform is Transform.DIFFERENTIATES:
                written = jax.lax.stop_gradient(written)
            for index, array in written.items():
                state[index] = array
            return value

        def fill(leaf: object) -> object:
            if type(leaf) is Callback:
                return leaf.as_function(partial(replay, leaf))
            return operands[leaf.index] if type(leaf) is Slot else leaf

        made: dict[int, Any] = {}
        root, steps = mapped(fill, self.call, made)
        if state and self.transform is Transform.STAGES:
            root = Carrier(state).version_of(root)
        value = self.run((root, steps), fill)
        state = [array.copy() for array in state]  # at which JAX rejects a tracer that has leaked
        changed = [(fields_of(made[owner]) or {}).get(key, MISSING) for owner, key in self.changes]
        return value, changed, state

    def run(self, call: Any, fill: Callable[[Any], Any], differentiate: bool = False) -> Any:
        value, steps = call
        if self.inner:
            value = rewired(value, lambda function: fill(self.inner[id(function)]))
        for args, kwargs, name in steps:
            if name:
                value = getattr(value, name)
                continue
            if differentiate and type(value) in CUSTOM_DERIVATIVES:
                _visit_rules(value, args, kwargs)
            value = value(*args, **kwargs)
        return value


def _start(array: Array, index: int | None, operands: Sequence[Any]) -> Any:
    if index is None:
        return array.zeros()
    keeps_type = array.weak_type or array.kind is not ARRAY
    return operands[index] if keeps_type else jax.numpy.asarray(operands[index], array.dtype)


def operation_of(node: Node) -> Operation | None:
    callee = node.inputs[0].value if node.op is Op.CALL else None
    return callee if type(callee) is Operation else None


def is_operation(node: Node) -> bool:
    """Whether it calls an operation, or takes one of the arrays that such a call gives."""
    return operation_of(node.inputs[0] if node.op is Op.ITEM else node) is not None


def _visit_rules(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """JAX calls a custom derivative's rules only if it is differentiated, which it may be later."""
    moving = [i for i, arg in enumerate(args) if i not in function.nondiff_argnums]

    def primal(*values: object) -> object:
        changed = dict(zip(moving, values, strict=True))
        return function(*(changed.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    result, back = jax.vjp(primal, *(args[i] for i in moving))
    back(result)
