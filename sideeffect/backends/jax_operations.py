"""One use of JAX as one node of the core: what it is given, and how it is run again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from sideeffect.backends.jax_callables import CUSTOM_DERIVATIVES, rewired
from sideeffect.backends.jax_trees import mapped, paired
from sideeffect.graph.nodes import Node

_ARRAY, _KEYS = type(jax.numpy.zeros(())), type(jax.random.key(0))


@dataclass(frozen=True, slots=True)
class Array:
    """The value of a node whose array only the core computes."""

    shape: tuple[int, ...]
    dtype: Any
    weak_type: bool

    @classmethod
    def of(cls, value: Any) -> "Array":
        return cls(tuple(value.shape), value.dtype, getattr(value, "weak_type", False))

    @property
    def kind(self) -> type:
        return _KEYS if jax.dtypes.issubdtype(self.dtype, jax.dtypes.prng_key) else _ARRAY

    def zeros(self) -> object:
        if self.weak_type:
            return jax.lax.full(self.shape, np.zeros((), self.dtype).item())
        return jax.numpy.zeros(self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


ARRAYS = (Array, _ARRAY, _KEYS)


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


@dataclass(frozen=True, slots=True)
class Slot:
    """In a template: an operand, or a result."""

    index: int


class Token:
    """In a template: an object that JAX can only pass on to a callback."""


class Recording(NamedTuple):
    """One call of a callback. `function` takes its parameters, and then the operands at `free`."""

    parameters: object
    free: Sequence[int]
    function: Callable[..., Sequence[object]]
    result: object


class Callback:
    """In a template: a function of the user's, with a recording for each kind of arguments."""

    def __init__(self) -> None:
        self.recordings: dict[object, Recording] = {}

    def replay(self, operands: Sequence[Any], given: Any) -> Any:
        recording = self.recordings[signature(given)]
        found = [value for slot, value in paired(recording.parameters, given) if type(slot) is Slot]
        results = recording.function(*found, *(operands[index] for index in recording.free))
        return mapped(
            lambda leaf: results[leaf.index] if type(leaf) is Slot else leaf, recording.result
        )


def signature(given: object) -> object:
    leaves = jax.tree.leaves(given)
    return tuple((leaf.shape, leaf.dtype) for leaf in leaves if isinstance(leaf, jax.Array))


class Operation:
    """An expression with no node left in it. Calling it with its operands gives its arrays."""

    def __init__(self, root: object, steps: Sequence[Step]) -> None:
        self.root = root
        self.steps = steps
        self.inner: dict[int, Callback] = {}
        """By `id`, the user's functions inside the root or another of JAX's callables."""
        self.result: object = None

    def __call__(self, *operands: Any) -> Any:
        def fill(leaf: object) -> object:
            if type(leaf) is Callback:
                # A new function every time, as JAX caches traces by identity.
                return lambda *args, **kwargs: leaf.replay(operands, (args, kwargs))
            return operands[leaf.index] if type(leaf) is Slot else leaf

        value = self.run(lambda template: mapped(fill, template))
        found = [item for slot, item in paired(self.result, value) if type(slot) is Slot]
        return found[0] if type(self.result) is Slot else found

    def run(self, fill: Callable[[Any], Any], differentiate: bool = False) -> Any:
        value = fill(self.root)
        if self.inner:
            value = rewired(value, lambda function: fill(self.inner[id(function)]))
        for step in self.steps:
            if step.name:
                value = getattr(value, step.name)
                continue
            args, kwargs = fill(tuple(step.args)), fill(step.kwargs)
            if differentiate and type(value) in CUSTOM_DERIVATIVES:
                _visit_rules(value, args, kwargs)
            value = value(*args, **kwargs)
        return value


def _visit_rules(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """JAX calls a custom derivative's rules only if it is differentiated, which it may be later."""
    moving = [i for i, arg in enumerate(args) if i not in function.nondiff_argnums]

    def primal(*values: object) -> object:
        changed = dict(zip(moving, values, strict=True))
        return function(*(changed.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    result, back = jax.vjp(primal, *(args[i] for i in moving))
    back(result)
