"""scikit-learn. Its compiled code computes on what it is given, and prints if it is `verbose`."""

from collections.abc import Callable
from sys import modules
from typing import Any

from sideeffect.graph.nodes import NONE, Node
from sideeffect.graph.preview import full_name
from sideeffect.rules import (
    Args,
    Contained,
    Context,
    CType,
    Kwargs,
    Library,
    Models,
    State,
    Versions,
)
from sideeffect.rules.helpers import interning, quiet, unless_asked_to_print
from sideeffect.rules.looks import Look, named
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import IGNORES

models = Models()

for _owner, _names, _position in (
    ("linear_model._sag_fast", "sag32 sag64", 20),
    ("linear_model._sgd_fast", "_plain_sgd32 _plain_sgd64", 16),
    ("linear_model._cd_fast", "enet_coordinate_descent_multinomial", 13),
    ("manifold._utils", "_binary_search_perplexity", 2),
    ("manifold._barnes_hut_tsne", "gradient", 7),
    ("neighbors._quad_tree._QuadTree", "__new__", 1),
):
    models.of(f"sklearn.{_owner}", _names)(unless_asked_to_print(_position, "verbose"))


@models.of(
    "sklearn.svm._libsvm sklearn.svm._libsvm_sparse sklearn.svm._liblinear", "set_verbosity_wrap"
)
def _set_verbosity(cx: Context, function: Callable[..., object], /, verbosity: Node) -> Node:
    """Each fit sets this first, so the value that it leaves is never read."""
    unless_asked_to_print(0, "verbosity")(cx, function, verbosity)
    function(0)
    return NONE


@models.override("sklearn._config", "set_config")
def _set_config(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """`config_context`, which every fit enters, puts back all that it sets."""
    is_passing = cx.caller_globals().get("__name__") == "sklearn._config"
    return quiet(cx, function, args, kwargs) if is_passing else None


models.override("sklearn._config", "_get_threadlocal_config")(interning)
models.override("sklearn.utils._param_validation", "make_constraint")(quiet)


@models.of("numpy._core._multiarray_umath", "from_dlpack")
def _move(cx: Context, function: Any, source: Node, /, **kwargs: Node) -> Node | None:
    """scikit-learn tries this on its inputs. Its view of an array would hide the base."""
    is_ours = cx.caller_globals().get("__name__") == "sklearn.utils._array_api"
    if is_ours and cx.special(cx.type_of(source), "__dlpack__") is None:
        cx.fail(function, source, **kwargs)
    if not is_ours or full_name(cx.type_of(source)) != "numpy.ndarray":
        return None
    cx.native(function, IGNORES, (source,), kwargs)  # for its errors
    return cx.call(cx.get_attr(source, "view"))


_RULES: Table = {
    # A fit seeds this generator too, before it draws.
    "sklearn.svm._newrand": {"*": barrier("uses a generator that the whole process shares")},
}
_TREE = "sklearn.tree._tree.Tree"


def _get_tree(tree: Any) -> list[object]:
    state = c_base(tree, _TREE).__getstate__(tree)
    arrays = (state["nodes"], state["values"])
    return [state["max_depth"], state["node_count"], *((a.tobytes(), a.shape) for a in arrays)]


def _put_tree(tree: Any, saved: list[Any]) -> None:
    """With as many nodes as it has, a tree keeps its memory, and so its views stay valid."""
    base, (depth, count, *arrays) = c_base(tree, _TREE), saved
    state = base.__getstate__(tree) | {"max_depth": depth, "node_count": count}
    for name, (data, shape) in zip(("nodes", "values"), arrays, strict=True):
        state[name] = modules["numpy"].frombuffer(data, state[name].dtype).reshape(shape)
    base.__setstate__(tree, state)


def _neighbours(name: str) -> CType:
    """A query counts its steps in the tree."""

    def put(tree: Any, saved: list[object]) -> None:
        c_base(tree, name).__setstate__(tree, tuple(saved))

    def get(tree: Any) -> Any:
        return c_base(tree, name).__getstate__(tree)

    return CType(State(get, lambda tree, saved: ((put, tree, saved),), replayed=False), holds=get)


_TYPES = {
    _TREE: CType(State(_get_tree, lambda tree, saved: ((_put_tree, tree, saved),), replayed=False)),
    **{
        name: _neighbours(name)
        for module in ("_kd_tree", "_ball_tree")
        for name in (f"sklearn.neighbors.{module}.BinaryTree{bits}" for bits in (32, 64))
    },
}

LIBRARY = Library(
    rules=_RULES,
    contained=dict.fromkeys(("sklearn", "_loss"), Contained(makes="numpy.ndarray")),
    versions={"sklearn": Versions("1.8", "1.10")},
    models=models,
    types=_TYPES,
    # Losses and metrics are fixed when they are made.
    looks=named(
        "_loss.* sklearn._loss.* sklearn.linear_model._sgd_fast.* sklearn.metrics._dist_metrics.*",
        Look(),
    ),
)
