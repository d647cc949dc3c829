"""JAX's arrays, under a dry run. They never change, and JAX's own operations only make new ones.

Those operations run untraced when they are given only data. A function that the user has given to
`jax.jit` is refused: its Python code runs once for all calls, and its compiled code may print or
use its arguments up.
"""

from collections.abc import Callable, Iterable
from gc import get_referents
from sys import modules
from types import FunctionType, GeneratorType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import dict_of_type, full_name, mro_of, name_of_type
from sideeffect.rules import Args, Attributes, Context, CType, Kwargs, Library, Models, Versions
from sideeffect.rules.looks import Look
from sideeffect.rules.rule import MODELLED, Table, barrier, pure
from sideeffect.rules.stubs import unpatched
from sideeffect.rules.vocabulary import CALL, COPY, KEEP, alike, builds

models = Models()

_VERSIONS = Versions("0.10", "0.12")
_NUMPY = """
    array_constructors array_creation array_methods einsum fft indexing lax_numpy linalg polynomial
    reductions scalar_types setops sorting tensor_contractions ufunc_api ufuncs window_functions
"""
_MODULES = {
    *(f"jax._src.numpy.{name}" for name in _NUMPY.split()),
    *(f"jax._src.lax.{name}" for name in "lax slicing convolution linalg other special".split()),
    *(f"jax._src.scipy.{name}" for name in "linalg signal special".split()),
    *("jax._src.array", "jax._src.nn.functions", "jax._src.random.core", "jax._src.random.prng"),
}
"""Those whose functions compute arrays from arrays."""
_ARRAY, _JITTED = "jaxlib._jax.ArrayImpl", "jaxlib._jax.PjitFunction"
_UNCHANGING = frozenset(
    "jaxlib._jax.ArrayImpl jax._src.random.prng.PRNGKeyArray jax.sharding.Sharding "
    "jaxlib._jax.Device numpy.dtype numpy.generic builtins.type".split()
)
_HOLDERS = frozenset(
    "builtins.list builtins.tuple builtins.dict builtins.slice "
    "jax._src.numpy.array_methods._IndexUpdateHelper "
    "jax._src.numpy.array_methods._IndexUpdateRef".split()
)
_READS_AN_ARRAY = frozenset("aval block_until_ready is_deleted is_ready platform".split())
_OF_TREES = {
    **dict.fromkeys(("flatten", "flatten_with_path"), builds(KEEP, KEEP, CALL)),
    "unflatten": builds(KEEP, COPY),
    **dict.fromkeys(("flatten_up_to", "num_leaves", "num_nodes", "children"), pure(rest=KEEP)),
}
"""These only take containers apart and build them. What they call for a custom node is traced."""
_RUNS = pure(rest=KEEP, trusts=("jax*", "*"))
"""JAX traces and compiles with the help of many other modules."""


def _is_its_own(function: Any) -> bool:
    """Whether this is one of JAX's operations on arrays, in any of the wrappers that it uses."""
    while (kind := full_name(type(function))) != "builtins.function":
        if kind == "jax.numpy.ufunc":
            function = function._func
        elif kind == _JITTED:
            function = function._fun
        elif kind == "jax._src.custom_derivatives.custom_jvp":
            function = function.fun
        else:
            return False
    return function.__globals__.get("__name__") in _MODULES


def _is_data(cx: Context, values: Iterable[object]) -> bool:
    """Whether JAX can call none of the program's code through these. What it reads is logged."""
    pending, seen = list(values), set()
    while pending:
        value: Any = pending.pop()
        if type(value) in ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        kind = full_name(type(value))
        if kind in _HOLDERS:
            pending += get_referents(value)
        elif kind != "numpy.ndarray" or value.dtype.hasobject:
            is_fixed = not _UNCHANGING.isdisjoint(map(full_name, mro_of(type(value))))
            if not (is_fixed or _is_its_own(value)):
                return False
        if (log := cx.log_of(cx.from_c(value))) is not None:
            log.whole = True
    return True


def _finished(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """JAX computes in the background, where it could read a NumPy array after the undo."""
    result = function(*args, **kwargs)
    if type(result) is GeneratorType:
        return iter(modules["jax"].block_until_ready(list(result)))
    for part in result if type(result) in (tuple, list) else (result,):  # type: ignore[attr-defined]
        if full_name(type(part)) == _ARRAY:
            part.block_until_ready()
    return result


def _compute(cx: Context, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    cx.unguarded("computes with JAX")
    if "donate" in kwargs or not _is_data(cx, (node.value for node in (*args, *kwargs.values()))):
        return None
    if (objection := _VERSIONS.objection("jax")) is not None:
        cx.refuse(Code.NO_RULE, objection, "Use `sideeffect.watch`, which makes the real call.")
    return cx.native(_finished, _RUNS, (const(function), *args), kwargs)


@models.override(" ".join(_MODULES), "*")
@models.override("jax._src.api", "device_put device_get block_until_ready")
@models.override("jax._src.custom_derivatives", "custom_jvp.__call__")
def _call_python(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    original: FunctionType = cx.pin(function)
    if original.__name__ in ("__init__", "__setstate__"):
        return None
    return _compute(cx, unpatched(original), args, kwargs)


@models.of(_JITTED, "__call__")
def _call_jitted(cx: Context, _: object, jitted: Node, /, *args: Node, **kwargs: Node) -> Node:
    result = _compute(cx, jitted.value, args, kwargs) if _is_its_own(jitted.value) else None
    return result or cx.refuse(
        Code.BARRIER,
        "a function under `jax.jit` is traced once for all its calls, which cannot be undone",
        'Use `sideeffect.watch`, or `sideeffect.jit` with `backend="jax"`.',
    )


def _name_in(cls: type, method: object) -> str:
    """A method that nanobind has made does not know its own name."""
    for base in mro_of(cls):
        for name, member in dict_of_type(base).items():
            if method is (member.fget if type(member) is property else member):
                return name
    return ""


@models.of("nanobind.nb_method", "__call__")
def _call_method(
    cx: Context, _: object, method: Node, owner: Node = NONE, /, *args: Node, **kwargs: Node
) -> Node | None:
    cls = type(owner.value)
    name = _name_in(cls, method.value)
    if full_name(cls) == _ARRAY and name in _READS_AN_ARRAY:
        return _compute(cx, method.value, (owner, *args), kwargs)
    rule = _OF_TREES.get(name) if name_of_type(cls) in ("PyTreeRegistry", "PyTreeDef") else None
    if rule is None:
        return None
    for tree in args[:1] if "flatten" in name.split("_") else ():
        cx.read_deeply(tree, ())
    return cx.native(method.value, rule, (owner, *args), kwargs)


_RULES: Table = alike(
    f"{_JITTED} nanobind.nb_method",
    {"__call__ __get__": MODELLED, "*": barrier("reaches into a compiled function")},
)
_BINDS = CType(binds=True, attributes=Attributes())

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={_JITTED: _BINDS, "nanobind.nb_method": _BINDS},
    looks={_ARRAY: Look(covers="__dict__")},
)
