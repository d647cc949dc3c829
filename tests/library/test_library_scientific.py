"""Dry runs of SciPy, scikit-learn and JAX's arrays."""

import pytest
from contained_checks import as_watched, holds
from library_checks import refusal

np = pytest.importorskip("numpy")


@pytest.fixture
def scipy():
    for name in "fft linalg optimize sparse spatial special stats".split():
        pytest.importorskip(f"scipy.{name}")
    return pytest.importorskip("scipy")


@pytest.fixture
def sklearn():
    for name in "linear_model neighbors preprocessing svm tree".split():
        pytest.importorskip(f"sklearn.{name}")
    return pytest.importorskip("sklearn")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def matrix():
    return (np.asfortranarray([[4.0, 1.0], [1.0, 3.0]]),)


def test_lapack_overwrites_the_callers_array(scipy):
    def factor(a):
        return scipy.linalg.lu_factor(a, overwrite_a=True)[1]

    holds(factor, matrix)
    assert as_watched(factor, matrix)


@pytest.mark.parametrize(
    "compute",
    [
        lambda sp, a: sp.linalg.solve(a, a[0]),
        lambda sp, a: sp.fft.fft(a),
        lambda sp, a: sp.special.gamma(a),
        lambda sp, a: sp.sparse.csr_array(a) @ a[0],
        lambda sp, a: sp.stats.rankdata(a),
        lambda sp, a: sp.spatial.KDTree(a).query([0.0, 0.0]),
    ],
)
def test_scipy_only_reads(scipy, compute):
    assert holds(lambda a: compute(scipy, a), matrix) == []


def test_an_array_over_memory_that_cannot_be_saved_is_refused(scipy):
    borrowed = np.from_dlpack(matrix()[0])
    found = refusal(lambda: scipy.linalg.lu_factor(borrowed, overwrite_a=True))
    assert found.code.name == "OPAQUE_STORE"


def test_a_sparse_matrix_is_sorted_in_place(scipy):
    def make():
        return (scipy.sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 2)),)

    effects = holds(lambda m: m.sort_indices(), make, lambda m: (m.data, m.indices))
    assert {"m.data", "m.indices"} <= {effect.partition(":")[0] for effect in effects}


def test_an_objective_is_traced_and_may_change_its_own_argument(scipy):
    def solve(calls):
        def shifted(x):
            calls.append(float(x[0]))
            return x - 2.0

        return scipy.optimize.fsolve(shifted, [0.0]).tolist()

    effects = holds(solve, lambda: ([],))
    assert effects
    assert all(effect.startswith("calls.append") for effect in effects)


def test_what_scipy_keeps_or_prints_is_a_barrier(scipy):
    def loud():
        scipy.optimize.minimize(lambda x: x[0] ** 2, [1.0], method="TNC", options={"disp": True})

    assert refusal(lambda: scipy.special.seterr(all="raise")).code.name == "BARRIER"
    assert "prints" in refusal(loud).message


X, Y = [[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]


def fitted_parts(model):
    return sorted(vars(model)), model.predict(X) if hasattr(model, "n_features_in_") else None


@pytest.mark.parametrize(
    "make",
    [
        lambda sk: sk.linear_model.LinearRegression(),
        lambda sk: sk.tree.DecisionTreeClassifier(random_state=0),
        lambda sk: sk.svm.SVC(random_state=0),
    ],
)
def test_a_fit_changes_only_the_model(sklearn, make):
    effects = holds(
        lambda model: model.fit(X, Y).predict(X), lambda: (make(sklearn),), fitted_parts
    )
    assert effects
    assert all(effect.startswith("model.") for effect in effects)


def test_a_tree_that_was_fitted_before_predicts_and_can_be_changed(sklearn):
    def make():
        return (sklearn.tree.DecisionTreeClassifier(random_state=0).fit(X, Y),)

    def move_the_split(model):
        model.tree_.threshold[0] = 2.5
        return model.predict(X)

    assert holds(lambda model: model.predict(X), make, fitted_parts) == []
    assert holds(move_the_split, make, fitted_parts)


def test_a_query_counts_its_steps_in_the_tree(sklearn):
    def make():
        return (sklearn.neighbors.KDTree(X),)

    assert holds(lambda tree: tree.query(X)[1], make, lambda tree: tree.__getstate__()[4:11])


def test_a_verbose_fit_is_a_barrier(sklearn):
    for model in (sklearn.svm.SVC(verbose=True), sklearn.linear_model.SGDClassifier(verbose=1)):
        assert "prints" in refusal(model.fit, X, Y).message


def test_a_step_on_jax_arrays(jax):
    def step(state):
        state["params"] = jax.tree.map(lambda w: w - 0.1 * jax.nn.relu(w), state["params"])
        weights = state["params"]["w"].at[0].set(5.0).block_until_ready()
        state["log"].append([float(each) for each in weights])

    def make():
        return ({"params": {"w": jax.numpy.arange(3.0)}, "log": []},)

    effects = holds(step, make, lambda state: (state["params"]["w"].tolist(), state["log"]))
    assert len(effects) == 2


def test_jax_reads_a_numpy_array_as_the_dry_run_has_it(jax):
    def total(a):
        a[0] = 5.0
        return jax.numpy.sum(a).item()

    holds(total, lambda: (np.zeros(2),))


def test_what_could_change_a_jax_array_or_a_compilation_is_refused(jax):
    traces, array = [], jax.numpy.ones(2)
    jitted = jax.jit(lambda x: traces.append(1) or x)
    assert refusal(jitted, array).code.name == "BARRIER"
    assert refusal(lambda: array.delete()).code.name == "NO_RULE"
    assert (traces, array.is_deleted()) == ([], False)
