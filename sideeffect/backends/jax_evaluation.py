"""Traces one use of JAX or of a framework: which numbers are operands, and what must be guarded."""

import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from sideeffect.backends.jax_attempt import Attempt, Kind
from sideeffect.backends.jax_callbacks import refuse_write
from sideeffect.backends.jax_operations import ARRAYS, Expression, Token
from sideeffect.backends.jax_reach import Reach
from sideeffect.backends.jax_trees import leaves_of
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Node, Op, const
from sideeffect.graph.preview import name_of_type

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_NEEDS_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)
_STRUCTURAL = tuple(
    f"flax.nnx.{name}"
    for name in "graph statelib pytreelib variablelib module training.opt".split()
) + tuple(f"equinox._{name}" for name in "filters update tree module ad vmap_pmap".split())
"""These modules take models apart and put them together, and call none by themselves."""


class _NeedFixedNumbers(set[tuple[Location, int]]):
    """The calls that can be traced only once, as their callbacks write, and that failed."""


class _NotYetTraced(BaseException):
    """JAX was about to run a function that the user has jitted."""


def evaluate(m: "JaxTracing", expression: Expression, kind: Kind = Kind.JAX) -> Node:
    m.guard_configuration()
    name, where = name_of(expression), (m.at, m.record.mark())
    attempt = Attempt(m, expression, kind)
    if where in m.learnt(_NeedFixedNumbers):
        attempt = Attempt(m, expression, kind, frozenset(attempt.numbers))
    reach = _reach_of(attempt, expression)
    choose = partial(_choose, attempt, expression, where)
    if kind is Kind.JITTED:
        attempt = _as_jax_would(reach, attempt, name, choose)
    else:
        _require_guardable(reach, attempt, name)
        attempt = choose()
    if attempt.error is None and attempt.found:
        attempt = Attempt(m, expression, kind, attempt.fixed, attempt.found)
        attempt.ask()
    if isinstance(attempt.error, _NEEDS_VALUE):
        m.needs_value(f"`{name}`")
    if attempt.error is not None:
        m.refuse(Code.NOT_COMPILABLE, f"JAX cannot trace `{name}`: {_first_line(attempt.error)}")
    if attempt.module.startswith("optax") and not _suits_optax(attempt):
        m.unguarded(f"calls `{name}` with more than arrays")
    if kind is Kind.FRAMEWORK and attempt.outcome == (None, []) and not attempt.trees.classes:
        if not attempt.jaxpr.effects:
            m.unguarded(f"calls `{name}`, which may change a setting of its library")
    if kind is not Kind.JITTED:
        reach.guard()
    if attempt.is_opaque and not attempt.jaxpr.eqns:
        return m.unfinished(expression)
    attempt.finish_operation()
    _check_state(attempt)
    _guard_conversions(attempt, name)
    if any(map(_acts_on_host, attempt.jaxpr.effects)) and m.has_output:
        m.unguarded(f"calls `{name}`, whose effects would come before its earlier output")
    return attempt.emit(name)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _acts_on_host(effect: object) -> bool:
    return not type(effect).__module__.startswith("jax._src.state")


def _choose(first: Attempt, expression: Expression, where: tuple[Location, int]) -> Attempt:
    """A number stays an operand wherever JAX takes that to mean the same. The rest are guarded."""
    m, numbers = first.m, first.numbers

    def fixing(fixed: frozenset[Node]) -> Attempt:
        attempt = Attempt(m, expression, first.kind, fixed)
        attempt.ask()
        return attempt

    def can_replace(attempt: Attempt, reference: Attempt) -> bool:
        return attempt.agrees_with(reference) and all(
            survives(node.value, dtype) for node, dtype in _conversions(attempt) if node in numbers
        )

    first.ask()
    if not numbers or (first.error is None and first.passes_numbers):
        return first
    if first.first_write is not None and not first.found:
        m.learnt(_NeedFixedNumbers).add(where)
        m.retry(Code.NOT_COMPILABLE, "JAX needs the value of a number")
    attempt = fixing(frozenset(numbers))
    if attempt.error is not None or attempt.first_write is not None:
        return attempt
    if can_replace(first, attempt):
        return first
    for node in numbers if len(numbers) > 1 else ():
        other = fixing(attempt.fixed - {node})
        attempt = other if can_replace(other, attempt) else attempt
    return attempt


def _suits_optax(attempt: Attempt) -> bool:
    """Otherwise its Python code is traced, which keeps changing numbers and NumPy as they are."""
    on_host = any(isinstance(node.value, np.ndarray | np.generic) for node in attempt.operands)
    is_plain = not any(type(leaf) is Token for leaf in leaves_of(attempt.outcome))
    return is_plain and not (attempt.fixed or on_host) and bool(attempt.arrays)


# The user's code that runs untraced


def _reach_of(attempt: Attempt, expression: Expression) -> Reach:
    reach, module = Reach(attempt.m), attempt.module
    is_transformed = attempt.calls_back or attempt.kind is Kind.TREES
    is_called = not (is_transformed or module.startswith(("optax", *_STRUCTURAL)))
    is_called |= (
        module.startswith(("equinox._ad", "equinox._vmap", "flax.linen")) and not is_transformed
    )
    for value, trusted in attempt.statics:
        if type(value) is str:
            reach.add_name(value)
        elif is_called or value is expression.root.value or module.startswith(_RUN_FIELDS):
            reach.add(value, trusted)
    reach.finish()
    for cls in attempt.trees.classes:
        reach.add_module_class(cls, is_called or (reach.has_users_code and "optim" not in module))
    reach.finish()
    return reach


_RUN_FIELDS = ("optax", "flax.nnx.training", "flax.nnx.transforms", "equinox._module")
"""The modules that call the functions which they find among their arguments."""


def _require_guardable(reach: Reach, attempt: Attempt, name: str) -> None:
    m = attempt.m
    if attempt.module.startswith("optax"):
        own = Reach(m)
        for value, trusted in attempt.statics:
            own.add(value, trusted)
        if own.has_users_code:
            m.unguarded(f"lets `{name}` call a function of its own")
    if reach.acts:
        m.unguarded(f"lets `{name}` run code that uses `{reach.acts}`")
    if reach.writes:
        m.unguarded(f"lets `{name}` run code that may change `{reach.writes}`")
    if clash := reach.clash():
        m.unguarded(f"has changed `{clash}`, and lets `{name}` run code that reads it")


def _as_jax_would(
    reach: Reach, attempt: Attempt, name: str, choose: Callable[[], Attempt]
) -> Attempt:
    """JAX runs a jitted function's Python code at its first call, on the state as it is then.

    The writes of this segment are still to come. If that could tell, CPython makes the first call.
    """
    m, function = attempt.m, attempt.root.value
    clash = reach.clash(with_reads=bool(reach.writes)) or (reach.acts if m.has_output else "")
    if not clash:
        return choose()
    own = Reach(m)
    own.add(function)
    own.finish()
    entries = own.codes

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code in entries:
            raise _NotYetTraced

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        return choose()
    except _NotYetTraced:
        m.provisional.append(function._cache_size)
    finally:
        sys.setprofile(previous)
    m.refuse(
        Code.NOT_COMPILABLE,
        f"JAX has yet to trace the jitted `{name}`, which uses `{clash}`, as this call has done",
        f"Pass `{clash}` as an argument, or call `{name}` once beforehand.",
    )


# Values that JAX treats differently when it knows them


def _conversions(attempt: Attempt) -> list[tuple[Node, Any]]:
    """The operands from Python and NumPy that JAX narrows first, with the types that they become.

    Eager JAX converts them in one step. A callback may do anything with an array of 64-bit ints.
    """
    found = []
    targets: dict[object, list[Any]] = {}
    for equation in reversed(attempt.jaxpr.eqns):
        if equation.primitive.name in ("convert_element_type", "copy"):
            (source,), (result,) = equation.invars, equation.outvars
            later = targets.get(id(result), []) if result.aval.dtype == source.aval.dtype else []
            targets.setdefault(id(source), []).extend((result.aval.dtype, *later))
    for node, variable in zip(attempt.operands, attempt.jaxpr.invars, strict=False):
        if type(node.value) in ARRAYS:
            continue
        own, narrow = np.asarray(node.value).dtype, variable.aval.dtype
        is_number = not isinstance(node.value, np.ndarray | np.generic)
        dtypes = targets.get(id(variable), [])
        if attempt.calls_back and not is_number:
            dtypes = [np.dtype(float)]
        for dtype in dict.fromkeys(dtypes) if own != narrow or is_number else ():
            is_wide = own.kind in "iu" and not is_number
            if dtype != narrow and (is_wide or dtype.kind in "iub"):
                found.append((node, dtype))
    return found


def survives(value: Any, dtype: Any) -> bool:
    """Whether narrowing a value first makes no difference to what it converts to."""
    wide = np.asarray(value)
    if type(value) in (int, float) and dtype.kind in "iu":
        if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            return False
    with np.errstate(all="ignore"):
        narrow = wide.astype(jax.dtypes.canonicalize_dtype(wide.dtype))
        return bool(np.array_equal(narrow.astype(dtype), wide.astype(dtype)))


def _guard_conversions(attempt: Attempt, name: str) -> None:
    m = attempt.m
    for node, dtype in _conversions(attempt):
        if type(node.value) is int and dtype.kind in "iu":
            limits = np.iinfo(dtype)
            fits = range(max(limits.min, -(2**63)), limits.max + 1)
            is_safe = m.test(m.add(Op.BINARY, node.value in fits, (node, const(fits)), "in"))
        else:
            is_safe = m.test(m.ask(survives, node, const(dtype, str(dtype))))
        if not is_safe:
            m.unguarded(f"passes `{name}` a value that does not fit JAX's 32 bits")
    if "pow" in name and any(np.dtype(array.dtype).kind in "iu" for array in attempt.arrays):
        for node in attempt.numbers:
            if not m.test(m.compare(">=", node, const(0))):
                m.unguarded("raises integers to a negative power")


def _check_state(attempt: Attempt) -> None:
    """Only JAX can tell whether a stored array differs across the batch of a `vmap`."""
    if attempt.operation.state:
        assert attempt.first_write is not None
        try:
            jax.eval_shape(partial(attempt.operation), *attempt.abstract_operands())
        except jax.errors.UnexpectedTracerError:
            refuse_write(attempt.m, attempt.first_write, "stores an array that has no single value")
        except Exception as error:
            refuse_write(attempt.m, attempt.first_write, f"stores an array: {_first_line(error)}")


def name_of(expression: Expression) -> str:
    names = [step.name for step in expression.steps if step.name and step.name != "__getitem__"]
    root = expression.root.value
    if names or type(root) in ARRAYS:
        return names[-1] if names else "getitem"
    name = getattr(root, "__name__", None)
    return name if type(name) is str else name_of_type(type(root))
