"""Tells JAX's callables from the user's, by their code and their types.

Names do not tell: `grad(f)` has the `__module__` of `f`.
"""

import os
import sysconfig
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import jax
import numpy as np

from sideeffect.compiler.runtime import is_of

_JAX = os.path.dirname(jax.__file__) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep
_STDLIB = sysconfig.get_path("stdlib") + os.sep
_PURE_PARTS = frozenset(
    "ad_checkpoint custom_derivatives dtypes image lax nn numpy ops random scipy "
    "third_party".split()
)
_PURE_NAMES = frozenset(
    "grad value_and_grad vmap jacfwd jacrev jacobian hessian jvp jit typeof named_call".split()
)
_IMPURE_NAMES = frozenset(
    "load save savez fromfile set_printoptions get_printoptions printoptions".split()
)
_OVER_TREES = frozenset(
    prefix + name
    for name in "map map_with_path leaves flatten unflatten structure reduce transpose".split()
    for prefix in ("", "tree_")
)
CUSTOM_DERIVATIVES = (jax.custom_jvp, jax.custom_vjp)
_JITTED = type(jax.jit(id))
_DESCRIBERS = (np.dtype, np.iinfo, np.finfo, jax.numpy.iinfo, jax.numpy.finfo)
_NUMBERS = frozenset(map(id, (bool, int, float, complex)))
_DEEPEST = 12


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
    if type(value) in more or issubclass(type(value), kinds):
        return True
    return _in_jax(value) and (is_of(value, Enum) or "KeyTy" in type(value).__name__)


def role_of(callee: Any) -> Role:
    kind = type(callee)
    if kind is _JITTED or kind in CUSTOM_DERIVATIVES or kind is jax.numpy.ufunc:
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
    if part in ("tree", "tree_util"):
        return Role.WALKS_TREES if name in _OVER_TREES else Role.ACTS
    is_pure = (
        name in _PURE_NAMES or inner is not None if part in ("api", "core") else part in _PURE_PARTS
    )
    return Role.COMPUTES if is_pure and name not in _IMPURE_NAMES else Role.ACTS


def _is_users(value: object) -> bool:
    """Whether calling it runs Python code that is neither JAX's nor of a library below JAX."""
    if type(value) is MethodType:
        return _is_users(value.__func__)
    if type(value) is partial:
        return _is_users(value.func)
    if type(value) is FunctionType:
        file = value.__code__.co_filename
        is_stdlib = file.startswith((_STDLIB, "<frozen")) and "-packages" not in file
        return not (is_stdlib or file.startswith((_JAX, _NUMPY)))
    call = None if is_of(value, type) else getattr(type(value), "__call__", None)  # noqa: B004
    return type(call) is FunctionType and _is_users(call)


def rewired(value: Any, replace: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of one of JAX's callables, with each of the user's that it holds replaced.

    It is the callable itself if that holds none. A jitted function is left as it is.
    """
    if _is_users(value):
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
