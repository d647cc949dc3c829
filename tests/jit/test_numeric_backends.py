"""Backends that ask for the operations of NumPy and `math`."""

import copy
import functools
import gc
import math
import operator
import re
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest

import sideeffect
from sideeffect.backends import accepts
from sideeffect.passes import DEFAULT_PASSES, Op

BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "@": operator.matmul,
    ">": operator.gt,
    "<": operator.lt,
    "&": operator.and_,
}
UNARY = {"-": operator.neg, "~": operator.invert}
needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2", reason="promotion depends on values")


class Interpreter:
    """Computes only what the outputs need, from the graph, and checks the types that it shows."""

    def __init__(self):
        self.sizes = []

    def __call__(self, core, example_inputs):
        graph = core.graph
        self.sizes.append(sum(node.op is not Op.INPUT for node in graph.nodes))
        needed = set(graph.outputs)
        for node in reversed(graph.nodes):
            if node in needed:
                needed.update(node.inputs)

        def run(*inputs):
            values = dict(zip(graph.inputs, inputs, strict=True))
            for node in graph.nodes:
                if node in needed and node.op is not Op.INPUT:
                    args = [values.get(each, each.value) for each in node.inputs]
                    values[node] = evaluate(node, args)
                if node in values and kind_of(values[node]) != kind_of(node.value):
                    pytest.fail(f"{kind_of(values[node])} is shown as {kind_of(node.value)}")
            return [values[node] for node in graph.outputs]

        return run


def evaluate(node, args):
    if node.op is Op.CALL:
        split = len(args) - len(node.detail)
        return args[0](*args[1:split], **dict(zip(node.detail, args[split:], strict=True)))
    return (BINARY if node.op is Op.BINARY else UNARY)[node.detail](*args)


def kind_of(value):
    return type(value), getattr(value, "dtype", None), getattr(value, "ndim", None)


def shown(value):
    if type(value) in (tuple, list):
        return [shown(item) for item in value]
    return kind_of(value), repr(value)


def outcome(fn, args):
    args = copy.deepcopy(args)
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        try:
            result = fn(*args)
        except Exception as error:
            result = error
    return shown(result), shown(args), [(str(each.message), each.lineno) for each in issued]


def check(fn, *calls, libraries=("numpy", "math"), tracer=None, strict=False):
    """Compare each call with CPython's, twice. Gives the size of the first core."""
    backend = Interpreter()
    jit = (tracer or sideeffect.Tracer(limits=sideeffect.Limits(variants=16))).jit
    compiled = jit(fn, strict=strict, backend=accepts(*libraries)(backend))
    for args in (*calls, *calls):
        assert outcome(compiled, args) == outcome(fn, args)
    assert compiled.stats().replays
    return backend.sizes[0]


A, B = np.array([1.0, 2.0, 4.0]), np.array([0.5, -1.0, 3.0])
OTHER_OPERANDS = [
    (A.astype("f4"), B.astype("f4")),
    (A.astype("i8"), B.astype("i1")),
    (np.array(2.0), np.array(3.0)),
    (np.ones((3, 3)), B),
    (A.astype(object), B),
    (A, np.ones(4)),
    (A, 2),
    (A, 2**70),
    (A * 1e300, B * 1e300),
    (A * 0, B * 0),
    (np.ones(0), np.ones(0)),
]


@needs_numpy_2
@pytest.mark.parametrize(
    ("fn", "size"),
    [
        (lambda a, b: a * b + a * 2, 3),
        (lambda a, b: -(1 - a) / abs(b), 4),
        (lambda a, b: np.where(~(a > b) & (0 < b), np.sqrt(a), np.exp(b)), 7),
        (lambda a, b: (a * b).sum() / 2 + np.sum(a + b), 6),
        (lambda a, b: (a**2 + b).max(axis=0, keepdims=True) * 2, 4),
        (lambda a, b: 1 - 0.5 * (a * b) > 2 / (1j * a).sum(), 7),
        (lambda a, b: np.mean((a - b) ** 2) + np.std(a * 2, axis=0), 6),
        (lambda a, b: a / math.sqrt((a * b).sum()), 4),
        (lambda a, b: (0 < a * b) & (1 < 2 * a.sum()), 6),
        (lambda a, b: a @ b + np.dot(a, b), 3),
        (lambda a, b: (a[1:] - a[:-1]) * 2, 2),
        (lambda a, b: (a * b).clip(0, 1) + 1, 3),
        (lambda a, b: [a + b, a + b, a], 2),
        (lambda a, b: (a / b, None)[1], 1),
    ],
)
def test_array_operations_are_in_the_core(fn, size):
    assert check(fn, (A, B), *OTHER_OPERANDS) == size
    assert check(fn, (A, B), strict=True) == size
    assert check(fn, (A, B), tracer=sideeffect.Tracer(passes=DEFAULT_PASSES)) == size


def swing(x, speed):
    for _ in range(200):
        speed -= math.sin(x) * 0.01
        x += speed**2
    return x


def test_a_float_loop_is_in_the_core():
    assert check(swing, (1.0, 0.0), (2, 0.5), (math.inf, 0.0), libraries=["math"]) == 1000


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, y: math.sqrt(x) + y,
        lambda x, y: (math.log(x), y)[1],
        lambda x, y: x**y + 1,
        lambda x, y: x**0.5 * y,
        lambda x, y: x**-2 + 2**y + 2.0**y,
        lambda x, y: max(x, y) + min(x, y) + abs(x) + round(y),
        lambda x, y: math.floor(x) + math.exp(y),
    ],
)
def test_math_gives_what_cpython_does(fn):
    pairs = [(4.0, 2.0), (-1.0, 0.5), (0.0, -1.0), (2.0, 1e9), (2, 3), (2, -3), (2, 3.0), (3, 2.0)]
    assert check(fn, *pairs)


def test_an_error_of_math_reaches_the_handler_after_the_effects_before_it():
    def root(log, x):
        log.append("start")
        try:
            log.append(math.sqrt(x) * 2)
        except ValueError:
            log.append("negative")

    assert check(root, ([], 4.0), ([], -1.0), strict=True) == 2


def written_later(a, b):
    work = a.copy()
    first = work * 2
    work[0] = 100
    return first, work * 2


def written_under_a_view(a, b):
    work = a + b
    tail = work[1:]
    first = tail * 2
    work += 1
    return first + tail


def written_after_a_guard(a, b):
    work = a + b
    first = work * 2
    if work[0] > 0:
        np.multiply(work, b, out=work)
    return first, work + 1


def written_as_bytes(a, b):
    data = bytearray(3)
    first = np.frombuffer(data, "u1") + a
    data[0] = 7
    return first


def reshaped(a, b):
    work = a + b
    first = work.sum(axis=0)
    work.resize((3, 1), refcheck=False)
    return first, work.sum(axis=0) + 1


def argument_written(a, b):
    first = a * b
    a[0] = 9
    return first + b * 2


def errors_ignored(a, b):
    with np.errstate(all="ignore"):
        quiet = a / (b * 0)
    return quiet + 1


def branches(a, b):
    return a * 2 if (a * b).sum() > 0 else b * 2


@needs_numpy_2
@pytest.mark.parametrize(
    "fn",
    [
        written_later,
        written_under_a_view,
        written_after_a_guard,
        written_as_bytes,
        reshaped,
        argument_written,
        errors_ignored,
        branches,
    ],
)
def test_an_operation_sees_its_operands_as_they_were(fn):
    backend = accepts("numpy")(Interpreter())
    compiled = sideeffect.jit(fn, backend=backend)
    for args in 2 * [(A, B), (A, A), (B, -A)]:
        assert outcome(compiled, args) == outcome(fn, args)


@needs_numpy_2
def test_operations_after_the_last_write_are_in_the_core():
    def shifted(a, b):
        work = a + b
        work[0] = 0
        return work * b + 1

    assert check(shifted, (A, B), strict=True) == 2


@needs_numpy_2
def test_a_dtype_that_depends_on_a_value_is_not_taken_for_granted():
    check(lambda a, n: (a**n).sum(), (A > 1, 2), (A > 1, 3))
    check(lambda a, n: np.where(a > 1, n, n) + 1, (A, 2), (A, 2**63), (A, 2**70))
    check(lambda a, n: a.sum(n) + 1, (np.ones((2, 2)), 0), (np.ones((2, 2)), None))


@needs_numpy_2
def test_error_settings_are_obeyed():
    compiled = sideeffect.jit(lambda a, b: a / b, backend=accepts("numpy")(Interpreter()))
    compiled(A, B)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        compiled(A, B * 0)
    with np.errstate(divide="ignore"):
        assert np.isinf(compiled(A, B * 0)).all()


@needs_numpy_2
def test_a_backend_gets_only_what_it_asks_for():
    def both(a, x):
        return a * a + 1, math.sin(x) * 2

    assert check(both, (A, 1.0), libraries=["numpy"]) == 3
    assert check(both, (A, 1.0), libraries=["math"]) == 2
    assert check(both, (A, 1.0)) == 4
    plain = Interpreter()
    accepts("numpy", "math")(plain)
    sideeffect.jit(both, backend=plain)(A, 1.0)
    assert plain.sizes == [1]


@needs_numpy_2
def test_methods_and_partials_can_ask():
    class Asking(Interpreter):
        __call__ = compile = accepts("numpy")(Interpreter.__call__)

    asking = Asking()
    for backend in asking, asking.compile, functools.partial(asking):
        compiled = sideeffect.jit(lambda a: a * a + 1, backend=backend)
        compiled(A)
        assert "core: 2 array operations" in str(compiled.explain())
    assert asking.sizes == [2, 2, 2]


@needs_numpy_2
def test_the_tutorials_backend_gives_what_numpy_does():
    pytest.importorskip("numba")
    page = (Path(__file__).parents[2] / "docs" / "jit.md").read_text("utf-8")
    tutorial, fused = {}, []
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), tutorial)

    @accepts("numpy")
    def backend(core, example_inputs):
        run = tutorial["fuse"](core, example_inputs)
        fused.append(run is not core)
        return run

    def blend(a, b):
        return 0.1 * (1 - a * b) + 1 / (1 / b), a * -3

    compiled = sideeffect.Tracer(limits=sideeffect.Limits(variants=16)).jit(blend, backend=backend)
    for args in (A, B), *OTHER_OPERANDS:
        assert outcome(compiled, args) == outcome(blend, args)
    assert fused[0]


def test_no_array_is_kept_alive():
    compiled = sideeffect.jit(lambda a: a * 2, backend=accepts("numpy")(lambda core, _: core))
    array = np.ones(3)
    reference = weakref.ref(array)
    compiled(array)
    del array
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("names", [(), ("torch",), (Interpreter,), (["numpy"],)])
def test_bad_names_are_refused(names):
    with pytest.raises(ValueError, match='@accepts\\("math"\\)'):
        accepts(*names)


@pytest.mark.parametrize("when", ["compiled", "run", "run again"])
def test_a_backends_exception_is_the_cause(when):
    error, calls = KeyError("no kernel"), []

    def backend(core, example_inputs):
        def run(*inputs):
            calls.append(inputs)
            if when == "run" or len(calls) > 1:
                raise error
            return core(*inputs)

        if when == "compiled":
            raise error
        return run

    compiled = sideeffect.jit(lambda x: x + 1, strict=True, backend=backend)
    if when == "run again":
        assert compiled(1) == 2
    with pytest.raises(sideeffect.CaptureError, match="no kernel") as caught:
        compiled(1)
    assert caught.value.__cause__ is error


def test_explain_names_the_exception_of_a_backends_code():
    compiled = sideeffect.jit(lambda x: x + 1, backend=lambda *_: lambda x: {}["no kernel"])
    assert compiled(1) == 2
    assert "no kernel" in str(compiled.explain())
