"""SciPy. Its compiled code computes on the arrays that it is given, but for what is listed here."""

from sideeffect.graph.nodes import Node
from sideeffect.rules import Args, Contained, Context, Kwargs, Library, Models, Versions
from sideeffect.rules.helpers import quiet, unless_asked_to_print
from sideeffect.rules.looks import Look, named
from sideeffect.rules.rule import EVERYTHING, OBSERVES, Rule, Table, barrier, pure
from sideeffect.rules.vocabulary import SHOW

models = Models()

_RULES: Table = {
    "scipy.special._ufuncs": {
        "geterr": OBSERVES,
        "seterr": barrier("changes how SciPy treats errors"),
    },
    "scipy.interpolate._dfitpack": {"surfit_smth surfit_lsq": barrier("prints from Fortran")},
}
_CONTAINED: dict[str, Contained | Rule] = {
    "scipy": Contained(makes="numpy.ndarray"),
    # It loads a table into its cache at its first use, which must not be cut short.
    "scipy.stats._sobol": Contained(trusts=EVERYTHING),
    # It calls the backend of `scipy.fft`. All that chooses a backend is left with no rule.
    "uarray._Function": Contained(),
    "builtins.SuperLU": Contained(),
    "scipy.io._fast_matrix_market": barrier("uses files from threads of its own"),
    "scipy.odr": barrier("may write reports to files"),
    "_odrpack": barrier("may write reports to files"),
    "scipy.optimize._highspy": barrier("keeps a pool of threads, and may write a log"),
    "scipy.stats._biasedurn._PyStochasticLib3": barrier("sets a generator for the whole process"),
    "scipy.stats._unuran": barrier("sets a generator and an error stream for the whole process"),
}
_UNCHANGING = """
    scipy.spatial._ckdtree.cKDTree scipy.spatial._ckdtree.cKDTreeNode builtins.SuperLU
    uarray._Function
"""

for _owner, _name, _position, _keyword in (
    ("_moduleTNC", "tnc_minimize", 6, "messages"),
    ("_direct", "direct", 4, "disp"),
    ("_trlib._trlib.TRLIBQuadraticSubproblem", "__init__", 8, "disp"),
):
    models.of(f"scipy.optimize.{_owner}", _name)(unless_asked_to_print(_position, _keyword))


@models.override("scipy.linalg.blas", "_get_funcs")
def _find_routines(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """It labels each routine that it finds with the module and the type, which never differ."""
    return cx.untraced(function, pure(rest=SHOW, trusts=("scipy.linalg*", "numpy*")), args, kwargs)


models.override("scipy.linalg.blas", "_memoize_get_funcs.<locals>.getter")(quiet)

LIBRARY = Library(
    rules=_RULES,
    contained=_CONTAINED,
    versions={"scipy": Versions("1.16", "1.18")},
    models=models,
    looks=named(_UNCHANGING, Look()),
)
