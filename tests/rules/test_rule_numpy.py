"""NumPy's rules against NumPy."""

import itertools
import types

import pytest
from described import name_of, rule_for
from rule_probes import faults, quiet

from sideeffect.rules import Action, Use

np = pytest.importorskip("numpy")

ALL_TAKES_NO_DTYPE = np.lib.NumpyVersion(np.__version__) >= "2.6.0"
SAMPLES = [lambda: None, lambda: 0, lambda: np.array([9, 7]), lambda: np.array([1, 0])]


def square():
    return np.array([[4, 3], [2, 1]])


def all_faults(function, first):
    if rule_for(function).action is Action.BARRIER:
        return set()
    return {
        (*name_of(function), fault)
        for size in range(4)
        for makers in itertools.product(SAMPLES, repeat=size)
        for fault in faults(function, [make() for make in (first, *makers)])
    }


def test_array_methods_write_only_where_their_rules_say():
    kinds = (types.MethodDescriptorType, types.WrapperDescriptorType)
    methods = [method for method in vars(np.ndarray).values() if isinstance(method, kinds)]
    with quiet():
        assert sorted(set().union(*(all_faults(method, square) for method in methods))) == []


def test_functions_write_only_where_their_rules_say():
    functions = (
        *(np.add, np.negative, np.divmod, np.matmul, np.dot, np.concatenate, np.copyto, np.putmask),
        *(np.where, np.inner, np.vdot, np.array, np.asarray, np.lexsort, np.shares_memory),
    )
    with quiet():
        assert sorted(set().union(*(all_faults(function, square) for function in functions))) == []


@pytest.mark.parametrize(
    ("function", "before"),
    [
        (np.ufunc.reduce, [np.add, square(), 0, None]),
        (np.ufunc.accumulate, [np.add, [1, 2], 0, None]),
        (np.ufunc.reduceat, [np.add, [1, 2, 3], [0, 1], 0, None]),
        (np.ndarray.trace, [np.ones((2, 2, 2), int), 0, 0, 1, None]),
        (np.ndarray.all, [square(), 0] if ALL_TAKES_NO_DTYPE else [square(), 0, None]),
        (np.divmod, [[5, 6], 4, None]),
    ],
)
def test_a_late_positional_output_is_a_write(function, before):
    out = np.array([-1, -1])
    function(*before, out)
    assert -1 not in out
    rule = rule_for(function)
    assert rule.use(len(before)) is rule.use("out") is Use.WRITE


def test_at_writes_its_array():
    assert [*faults(np.ufunc.at, [np.add, np.array([1, 2]), [0], 1])] == []
    assert rule_for(np.add.at).use(1) is Use.WRITE


def test_a_dispatcher_goes_by_its_implementation():
    assert name_of(np.concatenate) == ("numpy._core._multiarray_umath", "concatenate")
    assert name_of(np.sum) == ("numpy", "sum")
    assert rule_for(np.sum).action is rule_for(np.linalg.norm).action is Action.MODELLED


def test_a_ufunc_around_an_unknown_function_is_denied():
    assert rule_for(np.frompyfunc([].append, 1, 1)) is None


def test_drawing_a_random_number_writes_to_the_generator():
    assert rule_for(np.random.RandomState.rand).use(0) is Use.WRITE
