"""Finalizers run when CPython runs them, once, and never for a dry run that is dropped."""

import collections
import contextlib
import contextvars
import copy
import functools
import gc
import io
import pickle
import traceback
import weakref

import pytest

import sideeffect
from sideeffect import capture

LOG = []
VARIABLE = contextvars.ContextVar("VARIABLE", default=None)


class Noisy:
    def __init__(self, name, inner=None):
        self.name, self.inner = name, inner

    def __del__(self):
        LOG.append(self.name)

    def tell(self):
        LOG.append("told")


class Plain:
    def tell(self, reference=None):
        LOG.append("told")


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.collect(0)
    gc.enable()
    LOG.clear()


def taken():
    events = LOG.copy()
    LOG.clear()
    return events


def in_step(fn):
    """The events of a commit are those of the plain call, and a dropped dry run has none."""

    def test():
        expected = fn(), taken()
        assert expected[1], "the case does nothing"
        capture(fn)
        assert taken() == []
        assert (capture(fn).commit(), taken()) == expected

    test.__name__ = fn.__name__
    return test


def mark(value="mark"):
    LOG.append(value)
    return value


@in_step
def test_a_temporary_dies_within_its_expression():
    mark(Noisy("a").name + mark("b"))
    Noisy("c").tell()
    Noisy("d")
    mark()


@in_step
def test_rebinding_and_del():
    x = y = Noisy("a")
    x = Noisy("b")
    mark()
    del y
    mark()
    x = Noisy("c")
    mark(x.name)


@in_step
def test_variables_die_in_cpythons_order():
    def inner(argument):
        first, second = Noisy("first"), Noisy("second")  # noqa: F841
        return Noisy("result")

    inner(Noisy("argument"))
    mark()
    max(Noisy("x"), Noisy("y"), Noisy("z"), key=lambda each: 0)


@in_step
def test_an_argument_belongs_to_the_callee():
    def inner(argument):
        del argument
        mark()

    class Holder:
        def __init__(self, argument):
            del argument
            mark()

    inner(Noisy("function"))
    Holder(Noisy("class"))


@in_step
def test_containers_let_go_in_their_own_order():
    items = [Noisy(n) for n in "abc"]
    table = {n: Noisy(n) for n in "def"}
    pair = Noisy("g", Noisy("h")), Noisy("i")
    items.pop(0)
    mark()
    items.clear()
    table["e"] = None
    mark()
    del table, pair
    mark()


@in_step
def test_what_c_code_collects_stays_alive():
    kept = tuple(Noisy(n) for n in "ab"), sorted(map(Noisy, "dc"), key=lambda each: each.name)
    first, second = (Noisy(n) for n in "ef")
    mark()
    del kept, first, second
    for each in map(Noisy, "gh"):
        mark(each.name * 2)


@in_step
def test_closures_partials_and_methods_hold():
    def make(held):
        return lambda: held

    holders = [make(Noisy("cell")), functools.partial(print, Noisy("partial")), Noisy("self").tell]
    while holders:
        mark()
        holders.pop()


@in_step
def test_a_generator_holds_its_variables():
    def steps():
        held = Noisy("held")
        yield Noisy("yielded")
        try:
            yield held.name
        finally:
            mark("finally")

    generator = steps()
    next(generator)
    mark(next(generator))
    del generator
    mark()


@in_step
def test_a_traceback_holds_its_frames():
    def fail():
        held = Noisy("held")  # noqa: F841
        raise ValueError(Noisy("temporary").name)

    try:
        fail()
    except ValueError:
        mark()
    try:
        fail()
    except ValueError as error:
        traceback.clear_frames(error.__traceback__)
        mark()


@in_step
def test_what_leaves_the_stack_goes_in_turn():
    class Manager(Noisy):
        def __enter__(self):
            pass

        def __exit__(self, *_):
            return True

    each = Noisy("replaced")
    for each in [None, Noisy("not reached")]:  # noqa: B007
        break
    each, _ = mark(), len([Noisy("operand")])  # noqa: F841
    with Manager("manager"):
        raise ValueError(Noisy("raised"))


@in_step
def test_a_value_that_is_popped_where_paths_join_dies_there():
    tell = mark
    [each for each in (Noisy("first"), Noisy("last"))]
    Noisy("a") if tell else Noisy("b")
    tell()


@in_step
def test_a_finalizer_drops_what_it_holds():
    class Owner(Noisy):
        def __del__(self):
            self.inner = None
            mark(Noisy("its own").name * 2)

    Owner("owner", Noisy("inner"))
    mark()


@in_step
def test_an_object_that_comes_back_is_finalized_once():
    saved = []

    class Phoenix(Noisy):
        def __del__(self):
            saved.append(self)
            mark("saved")

    Phoenix("phoenix", Noisy("inner"))
    mark(saved[0].name)
    saved.clear()
    mark()


@in_step
def test_a_finalizer_sees_the_state_of_its_moment():
    state = {"loud": True}

    class Shy:
        def __del__(self):
            if state["loud"]:
                mark("loud")

    Shy()
    state["loud"] = False


@in_step
def test_copies_are_finalized_too():
    copy.copy(Noisy("copied"))
    mark()
    copy.deepcopy(Noisy("deep"))
    mark()


@in_step
def test_a_context_variable_and_a_cache_hold():
    token = VARIABLE.set(Noisy("variable"))
    mark()
    VARIABLE.reset(token)
    mark()
    cached("a")
    mark()
    cached("b")
    mark()
    cached.cache_clear()
    mark()


@functools.lru_cache(1)
def cached(name):
    return Noisy(name)


@in_step
def test_a_stream_closes_as_it_is_dropped():
    class Stream(io.RawIOBase):
        def close(self):
            mark("closed")
            super().close()

    Stream()
    with Stream():
        mark()


@in_step
def test_a_text_layer_flushes_and_closes_its_buffer():
    class Buffer(io.BytesIO):
        def close(self):
            mark(self.getvalue())

    plain = io.BytesIO()
    io.TextIOWrapper(plain, "ascii").write("a")
    io.TextIOWrapper(Buffer(), "ascii").write("b")
    mark(plain.closed)


def test_a_file_that_is_dropped_is_written_at_once(tmp_path):
    def fn(path):
        open(path, "w").write("text")
        return path.read_text()

    with pytest.warns(ResourceWarning, match="unclosed file") as warned:
        dry = capture(fn, tmp_path / "new")
        assert (dry.result, list(tmp_path.iterdir())) == ("text", [])
        dry.commit()
    assert (len(warned), (tmp_path / "new").read_text()) == (1, "text")


@in_step
def test_weak_references_die_with_their_object():
    thing = Noisy("thing")
    first = weakref.ref(thing, lambda dead: mark(("first", dead())))
    second = weakref.ref(thing, lambda dead: mark("second"))  # noqa: F841
    weakref.ref(thing, lambda dead: mark("never"))
    proxy = weakref.proxy(thing)
    mark((first().name, proxy.name, first.__callback__.__name__))
    del thing
    with contextlib.suppress(ReferenceError):
        mark(proxy.name)
    return first()


@in_step
def test_weak_tables_lose_their_entries():
    thing = Plain()
    tables = weakref.WeakSet([thing]), weakref.WeakKeyDictionary({thing: 1})
    tables += (weakref.WeakValueDictionary(a=thing),)
    method = weakref.WeakMethod(thing.tell, lambda dead: mark("method"))
    mark(list(map(len, tables)))
    del thing
    mark((list(map(len, tables)), method()))


@in_step
def test_finalize():
    thing = Plain()
    automatic, early = weakref.finalize(thing, mark, "auto"), weakref.finalize(thing, mark, "early")
    weakref.finalize(thing, mark, "detached").detach()
    early()
    del thing
    mark((automatic.alive, early.alive))


def test_an_object_that_c_code_makes():
    data = pickle.dumps(Noisy("loaded"))
    taken()
    capture(lambda: [pickle.loads(data).name, mark()]).commit()
    assert taken() == ["loaded", "mark"]


def leave_noisy(home):
    home.append(Noisy("survivor"))


def leave_finalize(home):
    home.append(Plain())
    weakref.finalize(home[0], mark, "survivor")


def leave_reference(home):
    home.append(Plain())
    home[0].reference = weakref.ref(home[0], lambda dead: mark("survivor"))


@pytest.mark.parametrize("leave", [leave_noisy, leave_finalize, leave_reference])
def test_a_survivor_is_finalized_only_after_a_commit(leave):
    home = []
    capture(leave, home)
    undone = capture(leave, home)
    undone.commit()
    undone.undo()
    del undone
    gc.collect(0)
    assert (taken(), home) == ([], [])
    sideeffect.atomic(leave)(home)
    assert taken() == []
    home.clear()
    assert taken() == ["survivor"]


def test_a_refused_call_finalizes_nothing():
    with pytest.raises(sideeffect.CaptureError):
        capture(lambda: (Noisy("made"), input()))
    gc.collect(0)
    assert taken() == []


def test_a_cycle_is_left_for_the_collector():
    def fn():
        first = Noisy("cycle", Noisy("inner"))
        first.again = first
        del first
        mark()

    capture(fn).commit()
    assert taken() == ["mark"]
    gc.collect(0)
    assert sorted(taken()) == ["cycle", "inner"]


def test_an_escaping_exception_keeps_the_variables():
    def fn():
        held = Noisy("held")  # noqa: F841
        raise ValueError

    try:
        capture(fn).commit()
    except ValueError:
        gc.collect(0)
        assert taken() == []
    gc.collect(1)
    assert taken() == ["held"]


def test_a_dead_object_stays_dead_after_the_commit():
    done = capture(lambda: weakref.ref(Plain()))
    assert done.commit()() is None


def test_only_a_finalize_that_is_left_is_an_effect():
    assert capture(lambda: weakref.finalize(Plain(), int)).effects == ()
    assert len(capture(weakref.finalize, Plain, int).effects) == 1


class Failing:
    def __del__(self):
        raise ValueError


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (lambda: Failing() and None, "raises an exception"),
        (lambda: collections.deque((Noisy(n) for n in "abc"), 0), "not known"),
    ],
)
def test_what_cannot_be_timed_or_shown_is_refused(fn, reason):
    with pytest.raises(sideeffect.CaptureError, match=f"FINALIZER.*{reason}") as caught:
        capture(fn)
    assert caught.value.diagnostics[0].location.file == __file__
    assert taken() == []


def test_many_objects():
    def fn():
        kept = []
        for n in range(200):
            kept.append(Noisy(n))
            Noisy(-n)

    fn()
    expected = taken()
    capture(fn).commit()
    assert taken() == expected
