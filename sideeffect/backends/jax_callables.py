"""Tells the callables of JAX and its frameworks from the user's, by their code and their types.

Names do not tell: `grad(f)` has the `__module__` of `f`.
"""

import os
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from types import CellType, FrameType, FunctionType, MethodType
from typing import Any

import jax
import numpy as np

from sideeffect.codegen.segment import FILE
from sideeffect.compiler.runtime import is_in_stdlib, is_of
from sideeffect.interpreter.own_code import OUR_FILES

_JAX = os.path.dirname(jax.__file__) + os.sep
FRAMEWORKS = frozenset(("optax", "flax", "equinox"))
LIBRARIES = FRAMEWORKS | {"jax", "jaxlib", "numpy", "chex", "jaxtyping", "einops", "ml_dtypes"}
"""The packages whose functions read nothing that a program changes, other than their arguments."""
_PURE_PARTS = frozenset(
    "ad_checkpoint custom_derivatives dtypes flatten_util image lax nn numpy ops random scipy "
    "third_party".split()
)
_MIXED_PARTS = ("api", "core", "debugging", "experimental")
_PURE_NAMES = frozenset(
    "grad value_and_grad vmap jacfwd jacrev jacobian hessian jvp vjp linearize jit typeof "
    "named_call eval_shape debug_print odeint".split()
)
_IMPURE_NAMES = frozenset(
    "load save savez fromfile set_printoptions get_printoptions printoptions".split()
)
_OVER_TREES = frozenset(
    prefix + name
    for name in (
        *"map leaves flatten unflatten structure reduce transpose all broadcast".split(),
        *("map_with_path", "leaves_with_path", "flatten_with_path", "keystr"),
    )
    for prefix in ("", "tree_")
)
CUSTOM_DERIVATIVES = (jax.custom_jvp, jax.custom_vjp)
JITTED = type(jax.jit(id))
_DESCRIBERS = (np.dtype, np.iinfo, np.finfo, jax.numpy.iinfo, jax.numpy.finfo)
_NUMBERS = frozenset(map(id, (bool, int, float, complex)))
_ONLY_READ = frozenset(
    "shape dtype ndim size weak_type _item tolist __len__ __bool__ __int__ __float__ __index__ "
    "__array__ __format__ __str__ __repr__ __hash__ __instancecheck__ __getattr__ "
    "get_opaque_trace_state".split()
)
_DEEPEST = 12
_DIFFERENTIATES = re.compile(r"grad|jac|hessian|^jvp|^vjp|^linearize", re.IGNORECASE)
_CACHES_TRACES = re.compile(r"remat|checkpoint|jit|custom|scan|loop", re.IGNORECASE)


class Role(Enum):
    """What a callable is to the backend."""

    USERS = auto()
    """It is traced, or follows the ordinary rules."""
    COMPUTES = auto()
    """A pure function of arrays, or a transformation of one."""
    WALKS_TREES = auto()
    ACTS = auto()
    """Any other part of JAX, such as its configuration, devices and debugging prints."""


def _in_jax(value: object) -> bool:
    if type(value) is FunctionType:
        return value.__code__.co_filename.startswith(_JAX)
    return str(type(value).__module__).partition(".")[0] in ("jax", "jaxlib")


def is_description(value: Any) -> bool:
    """Whether it is an immutable object that describes arrays or trees: a dtype and the like."""
    if is_of(value, type):
        return id(value) in _NUMBERS or issubclass(value, np.generic) or _in_jax(value)
    kinds = (*_DESCRIBERS, jax.tree_util.PyTreeDef, jax.tree_util.DictKey)
    more = (jax.tree_util.SequenceKey, jax.tree_util.GetAttrKey)
    if type(value) in (*more, jax.tree_util.FlattenedIndexKey, jax.ShapeDtypeStruct) or issubclass(
        type(value), kinds
    ):
        return True
    return _in_jax(value) and (is_of(value, Enum) or "KeyTy" in type(value).__name__)


def is_unraveller(value: Any) -> bool:
    """Whether it is the function that `ravel_pytree` gives, which holds only shapes and types."""
    is_partial = type(value).__name__ == "HashablePartial" and _in_jax(value)
    return is_partial and value.f.__name__ == "unravel_pytree"


def role_of(callee: Any) -> Role:
    kind = type(callee)
    if kind is JITTED or kind in CUSTOM_DERIVATIVES or kind is jax.numpy.ufunc:
        return Role.COMPUTES
    if is_unraveller(callee):
        return Role.COMPUTES
    if is_of(callee, type) and (
        callee in _DESCRIBERS or (_in_jax(callee) and is_description(callee))
    ):
        return Role.COMPUTES
    if not _in_jax(callee):
        return Role.USERS
    if kind is not FunctionType:
        return Role.USERS if is_of(callee, partial) else Role.ACTS
    while type(inner := callee.__dict__.get("__wrapped__")) is FunctionType and _in_jax(inner):
        callee = inner
    if inner is not None and not _in_jax(inner):
        return Role.COMPUTES  # a transformation of the user's function
    part = callee.__code__.co_filename.removeprefix(_JAX).removeprefix("_src" + os.sep)
    part = part.partition(os.sep)[0].removesuffix(".py")
    name = callee.__code__.co_name
    if part == "example_libraries":
        return Role.USERS
    if part in ("tree", "tree_util"):
        return Role.WALKS_TREES if name in _OVER_TREES else Role.ACTS
    is_wrapper = inner is not None and part != "experimental"
    is_pure = name in _PURE_NAMES or is_wrapper if part in _MIXED_PARTS else part in _PURE_PARTS
    return Role.COMPUTES if is_pure and name not in _IMPURE_NAMES else Role.ACTS


def enters_jax(frame: FrameType) -> bool:
    """Whether a frame is a call of a function of arrays, from outside JAX and outside a core."""
    code, caller = frame.f_code, frame.f_back
    if caller is None or not code.co_filename.startswith(_JAX) or code.co_name in _ONLY_READ:
        return False
    outer = caller.f_code
    is_inside = outer.co_filename.startswith((_JAX, FILE, *OUR_FILES)) or is_in_stdlib(outer)
    return not is_inside and "tree" not in os.path.basename(code.co_filename)


def package_of(value: Any) -> str:
    """The top package of a class, or of a function's code."""
    name = value.__globals__.get("__name__") if type(value) is FunctionType else value.__module__
    return str(name).partition(".")[0]


def is_users(value: Any) -> bool:
    """Whether calling it runs Python code that is of none of the libraries, nor of Python's own."""
    if type(value) is MethodType:
        return is_users(value.__func__) or type(value.__func__) is JITTED
    if type(value) is partial:
        return is_users(value.func)
    if type(value) is JITTED:
        return bool(held_by(value.__wrapped__))
    if type(value) is FunctionType:
        return not (package_of(value) in LIBRARIES or is_in_stdlib(value.__code__))
    call = None if is_of(value, type) else getattr(type(value), "__call__", None)  # noqa: B004
    return type(call) is FunctionType and is_users(call)


def held_by(value: object) -> list[Any]:
    """The user's callables inside one of JAX's, or the callable itself if it is the user's."""
    found: list[Any] = []

    def note(function: object) -> object:
        found.append(function)
        return function

    rewired(value, note)
    return found


def layers_of(function: object) -> Iterator[FunctionType]:
    """A function and those that it wraps, as long as they are not the user's."""
    while type(function) is FunctionType and not is_users(function):
        yield function
        function = function.__dict__.get("__wrapped__")


def module_of(function: object) -> str:
    """The module of a framework that a function comes from, or an empty string."""
    found = [layer for layer in layers_of(function) if package_of(layer) in FRAMEWORKS]
    return found[-1].__globals__["__name__"] if found else ""


class Transform(Enum):
    """How JAX runs the function that a callable is given."""

    DIFFERENTIATES = auto()
    """Exactly once in each call."""
    MAPS = auto()
    """Exactly once in each call, on a whole batch."""
    STAGES = auto()
    """Only to see what it computes, as often or as seldom as JAX likes."""


def transform_of(function: object) -> Transform:
    names = [layer.__code__.co_qualname for layer in layers_of(function)]
    if not any(map(_CACHES_TRACES.search, names)):
        if any(map(_DIFFERENTIATES.search, names)):
            return Transform.DIFFERENTIATES
        if any("vmap" in name.lower() for name in names):
            return Transform.MAPS
    return Transform.STAGES


def rewired(value: Any, replace: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of one of JAX's callables, with each of the user's that it holds replaced.

    It is the callable itself if that holds none. The inside of a jitted function is left alone.
    """
    if is_users(value):
        return replace(value)
    kind = type(value)
    parts: list[Any] = []
    if kind is FunctionType:
        parts = [_contents(cell) for cell in value.__closure__ or ()]
    elif kind in CUSTOM_DERIVATIVES:
        parts = [item for name, item in vars(value).items() if not name.startswith("_")]
    elif kind is partial:
        parts = [value.func, value.args, tuple(value.keywords.values())]
    elif kind is tuple or kind is list:
        parts = list(value)
    if depth == _DEEPEST:
        return value
    new = [part if part is value else rewired(part, replace, depth + 1) for part in parts]
    if all(old is now for old, now in zip(parts, new, strict=True)):
        return value
    if kind is FunctionType:
        cells = tuple(CellType() if part is _EMPTY else CellType(part) for part in new)
        twin = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
        twin.__kwdefaults__ = value.__kwdefaults__
        return twin
    if kind is partial:
        return partial(new[0], *new[1], **dict(zip(value.keywords, new[2], strict=True)))
    if kind in CUSTOM_DERIVATIVES:
        twin = object.__new__(kind)
        vars(twin).update(vars(value))
        vars(twin).update(zip((n for n in vars(value) if not n.startswith("_")), new, strict=True))
        return twin
    return kind(new)


_EMPTY = object()


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _EMPTY
