"""NumPy's new objects that show older ones, and its handling of floating-point errors."""

import io
import warnings

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code

np = pytest.importorskip("numpy")


def function(source):
    space = {"np": np, "__name__": __name__}
    exec(f"def fn(a):\n    {source}", space)
    return space["fn"]


def look(a):
    return a.tolist(), a.flags.writeable


@pytest.mark.parametrize(
    "source",
    [
        "a.flags.writeable = False",
        "a[0] = 1; a.flags.writeable = False",
        "a.flags.writeable = False; a[0] = 1",
        "flags = [a.flags]; flags.pop().writeable = 0",
        "a.setflags(write=False)",
        "v = a[:]; a.flags.writeable = False; v[0] = 1",
        "np.broadcast(a, 1).iters[0][0] = 1",
        "a.data[0] = 1.0",
        "np.frombuffer(a.data)[1] = 2",
        "np.lib.stride_tricks.as_strided(a, (1,))[0] = 3",
        "a.view([('x', 'f8')])[0]['x'] = 3",
    ],
)
def test_a_write_through_a_window_is_listed(source):
    assert agrees(function(source), lambda: (np.zeros(2),), look)


@pytest.mark.parametrize(
    "source",
    [
        "v = a.view(); v.flags.writeable = False; return v.flags.writeable",
        "b = a.copy(); b.flags.writeable = False; return b.flags.writeable",
        "return np.broadcast_to(a, (2, 2)).tolist()",
    ],
)
def test_the_flags_of_a_new_array_are_no_effect(source):
    assert agrees(function(source), lambda: (np.zeros(2),), look) == []


def test_a_view_of_a_frozen_array():
    def make():
        base = np.zeros(2)
        view = base[:]
        base.flags.writeable = False
        return (view,)

    assert agrees(function("a[0] = 1"), make, lambda a: (look(a), look(a.base)))


@pytest.mark.parametrize("source", ["a.flags.writeable = False", "a.flags.aligned = False"])
def test_the_flags_of_an_old_view_are_refused(source):
    view = np.zeros(2)[:]
    assert refusal(function(source), view).code is Code.OPAQUE_STORE
    assert view.flags.writeable and view.flags.aligned


def test_freezing_an_array_makes_a_write_to_it_stale():
    a = np.zeros(2)
    capture = sideeffect.capture(function("a[0] = 1"), a)
    a.flags.writeable = False
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


@pytest.mark.parametrize(
    "source",
    [
        "return np.random.RandomState(a).rand()",
        "return np.random.RandomState(a).randn()",
        "return np.random.Generator(a).random()",
        "return np.random.default_rng(a).random()",
        "r, g = np.random.RandomState(a), np.random.Generator(a); return g.random(), r.randn()",
        "a.state = np.random.PCG64(5).state",
    ],
)
def test_a_generator_over_the_callers_bits(source):
    assert agrees(function(source), lambda: (np.random.PCG64(1),), lambda bits: bits.state)


def test_two_old_generators_over_the_same_bits():
    def make():
        bits = np.random.PCG64(1)
        return np.random.RandomState(bits), np.random.Generator(bits)

    def fn(legacy, modern):
        legacy.get_state(legacy=False)
        return modern.random(), legacy.randn(), modern.random()

    assert len(agrees(fn, make, lambda legacy, _: legacy.get_state(legacy=False))) == 3


@pytest.mark.parametrize("maker", ["default_rng(1)", "RandomState(1)"])
def test_a_generator_of_its_own_is_no_effect(maker):
    assert agrees(function(f"return np.random.{maker}.normal()"), lambda: (0,)) == []


def test_an_unseeded_generator():
    assert sideeffect.capture(lambda: np.random.default_rng().random()).effects == ()


@pytest.mark.parametrize("mode", ["log", "call"])
def test_an_error_handler_is_traced(mode):
    def fn(stream, seen):
        with np.errstate(divide=mode, call=stream if mode == "log" else seen.__setitem__):
            return (np.ones(1) / 0).tolist()

    assert agrees(fn, lambda: (io.StringIO(), {}), lambda stream, seen: (stream.getvalue(), seen))


def test_printing_an_error_is_refused(capfd):
    with np.errstate(divide="print"):
        assert sideeffect.capture(lambda: np.ones(1) / 2).result == 0.5
        assert refusal(lambda: np.ones(1) / 0).code is Code.BARRIER
    assert capfd.readouterr() == ("", "")


def test_changed_settings_are_an_effect():
    with np.errstate(divide="warn"):
        capture = sideeffect.capture(lambda: np.seterr(divide="raise"))
        assert (np.geterr()["divide"], len(capture.effects)) == ("warn", 1)
        capture.commit()
        assert np.geterr()["divide"] == "raise"
        capture.undo()
        assert np.geterr()["divide"] == "warn"


@pytest.mark.parametrize(
    "source",
    [
        "return 'yes' if (1 / a)[0] > 5 else 'no'",
        "return 'yes' if np.log(a).sum() < -5 else 'no'",
        "b = a.copy(); b /= a; return 'yes' if b[0] == 1 else 'no'",
        "return (1 / a[0]).item()",
    ],
)
def test_jit_issues_each_warning_once(source):
    def outcomes(fn):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            results = [fn(np.array([x])) for x in (1.0, 0.0, 0.1, 0.0, 1.0, 0.0)]
        return results, [str(each.message) for each in seen], np.geterr()

    assert outcomes(sideeffect.jit(function(source))) == outcomes(function(source))
