from functools import partial

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code

np = pytest.importorskip("numpy")

WRITES = [
    "a[1, 2] = 7",
    "a[a > 3] = 0",
    "a += 1",
    "a[0] *= a[1]",
    "a.T[1:][0] = 5",
    "a.reshape(-1).view('u1')[7] = 1",
    "a.fill(2)",
    "a.flat[4] = 9",
    "a[:].real = 4",
    "a.real = 4",
    "a.flat = [1, 2]",
    "np.add(a, 1, out=a)",
    "np.add(a, 1, a)",
    "np.negative(a, out=(a,))",
    "np.divmod(a, 2, out=(a, np.empty_like(a)))",
    "np.add.at(a, (0, [1, 1]), 1)",
    "np.cumsum(a, axis=1, out=a)",
    "np.clip(a, 1, 2, out=a)",
    "np.copyto(a, 3)",
    "np.fill_diagonal(a, -1)",
    "np.put(a, [0], [5])",
    "np.matmul(np.eye(3), a.copy(), out=a)",
    "a[::-1].sort(axis=0)",
    "np.nan_to_num(a / a, copy=False); a[0] = 1",
    "a /= 0",
    "memoryview(a).cast('B')[7] = 1",
    "np.lib.stride_tricks.as_strided(a, (2,), (8,))[1] = 8",
    "np.median(a[::-1], axis=0, overwrite_input=True)",
    "np.apply_along_axis(lambda row: row.fill(1) or 0, 1, a)",
    "for row in a: row -= row.mean()",
    "np.random.default_rng(1).shuffle(a)",
]
READS = [
    "a.sum(), a.mean(axis=0), a.std(), a.max(), a.argmax(), a @ a.T",
    "np.linalg.norm(a), np.linalg.solve(np.eye(3), a), np.linalg.svd(a)[1]",
    "np.concatenate([a, a]), np.stack([a, a]), np.unique(a % 3), np.where(a > 2, a, 0)",
    "np.linspace(0, 1, 3), np.zeros_like(a), np.full(2, 1.5), np.percentile(a, 30)",
    "np.einsum('ij,kj', a, a), np.histogram(a, 3), np.allclose(a, a), np.fft.fft(a[0])",
    "str(a), repr(a), f'{a[0, 1]:.2f}', a.tolist(), float(a[1, 1]), a.dtype.name",
    "np.mean(a[:0]), np.sqrt(-a)",
    "np.broadcast_to(a, (2, 3, 4)), list(np.ndindex(2, 2)), [float(x) for x in np.nditer(a)]",
    "np.cumsum([1, 2]), np.take((5, 6), 1), np.squeeze([[1]]), np.issubdtype(a.dtype, 'f8')",
    "np.take(a, 'x')",
    "[isinstance(x, np.dtype) for x in (a, a.dtype, 1)], issubclass(type(a.dtype), np.dtype)",
    "a[9]",
    "a + np.ones(7)",
    "np.vectorize(lambda x: x + 1)(a)",
    "np.ma.masked_less(a, 3).sum(), np.pad(a, 1), np.diff(a), np.isin(a, [1])",
    "np.random.default_rng(0).normal(size=2), np.random.RandomState(0).choice(5, 2)",
]


def function(body):
    space = {"np": np, "__name__": __name__}
    exec(f"def fn(a):\n {body}", space)
    return space["fn"]


def view_of_a_base():
    return (np.arange(16.0).reshape(4, 4)[1:],)


@pytest.mark.parametrize("body", WRITES)
def test_a_write_lands_in_the_base_at_the_commit(body):
    assert agrees(function(body), view_of_a_base, lambda a: a.base)


@pytest.mark.parametrize("expression", READS)
def test_a_computation_has_no_effect(expression):
    effects = agrees(function(f"return {expression}"), view_of_a_base)
    assert [effect for effect in effects if not effect.startswith("warnings: ")] == []


def test_arrays_of_objects_records_and_buffers():
    def fn(objects, records, data):
        objects[0].append(1)
        objects[1] = objects[0]
        records[0]["x"] = 3
        np.frombuffer(data, "u1")[1] = 4
        return objects[1] is objects[0]

    def make():
        return np.array([[], None], object), np.zeros(2, [("x", "i4")]), bytearray(2)

    agrees(fn, make, lambda objects, *rest: (list(objects), *rest))


def test_methods_of_the_objects_in_an_array_are_traced():
    class Counted:
        count = 0

        def __add__(self, other):
            self.count += 1
            return other

    def fn(objects):
        return objects + 1

    assert agrees(fn, lambda: (np.array([Counted()]),), lambda objects: vars(objects[0]))


def test_a_change_to_what_was_read_is_stale():
    [a] = view_of_a_base()
    capture = sideeffect.capture(np.sum, a)
    a[0, 0] = -1
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_random_numbers_are_drawn_again_after_a_dry_run(request):
    request.addfinalizer(partial(np.random.set_state, np.random.get_state()))

    def fn(generator):
        return generator.integers(9, size=3), np.random.rand(), np.random.randn()

    def make():
        np.random.seed(3)
        return (np.random.default_rng(3),)

    agrees(fn, make, lambda generator: (generator.bit_generator.state, np.random.get_state()))


def test_errstate():
    def fn(a):
        with np.errstate(divide="raise"):
            return 1 / (a * 0)

    assert agrees(fn, view_of_a_base, lambda a: np.geterr()) == []


def test_what_cannot_be_undone_is_refused(tmp_path):
    class Foreign:
        def __array_function__(self, *args):
            return 0

    a = np.zeros(3)
    assert refusal(lambda: a.resize(5, refcheck=False)).code is Code.OPAQUE_STORE
    assert refusal(np.nditer, a, [], [["readwrite"]]).code is Code.OPAQUE_STORE
    assert refusal(np.sum, Foreign()).code is Code.UNTRACED_CALLBACK
    mapped = np.memmap(tmp_path / "mapped", "u1", "w+", shape=2)
    assert refusal(lambda: mapped[:].fill(1)).code is Code.OPAQUE_STORE
    assert (a.shape, mapped[0]) == ((3,), 0)
