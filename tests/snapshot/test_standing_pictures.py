"""A standing picture sees what a plain one does, though it reads and is retaken far less."""

import builtins
import collections
import decimal
import functools
import importlib
import logging
import os
import random
import signal
import sys
import threading
import weakref
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sideeffect.libraries import CATALOG
from sideeffect.libraries.process import is_drawn_from
from sideeffect.snapshot import Picture, Root, Scope
from sideeffect.snapshot.likeness import is_replaced_by_its_like
from sideeffect.snapshot.probes import probe_for
from sideeffect.snapshot.restoring import restore
from sideeffect.snapshot.standing import StandingPicture


class Plain:
    def __init__(self, **fields):
        for name, value in fields.items():
            setattr(self, name, value)

    def set(self, value):
        self.a = value


class Other(Plain):
    pass


class Slotted:
    __slots__ = ("a", "b")


def slotted(**fields):
    made = Slotted()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def function():
    count = 0

    def inner(a=1, *, b=2):
        nonlocal count
        count += 1

    return inner


class Both(Slotted):
    """It has slots and a `__dict__`."""


class Pair(collections.namedtuple("Pair", "a b")):
    __slots__ = ()


class OtherPair(Pair):
    __slots__ = ()


class Lazy(property):
    pass


def cached(size, *keys):
    wrapper = functools.lru_cache(size)(lambda key: [key])
    for key in keys:
        wrapper(key)
    return wrapper


def standing(value, cls=StandingPicture, checks=2, process=False):
    picture = cls(CATALOG.registry(), Scope([__name__], uninstalled=False), process=process)
    picture.add([Root("x", value)])
    assert not any(picture.check() for _ in range(checks))
    return picture


@pytest.mark.parametrize(("copies", "checks"), [(2, 2), (2, 20), (300, 20)])
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: {"a": 1}, "x[0]['a'] = 2"),
        (lambda: {"a": 1}, "x[0]['b'] = x[0].pop('a')"),
        (lambda: {"a": 1, "b": 1}, "x[0]['a'] = x[0].pop('a')"),
        (dict, "x[0][1] = 1"),
        (lambda: collections.OrderedDict(a=1, b=1), "x[0].move_to_end('a')"),
        (lambda: [1], "x[1].insert(0, x[0].pop())"),
        (lambda: [1], "x[0][0] = 1.0"),
        (lambda: {1}, "x[0].clear()"),
        (lambda: collections.deque([1, 2]), "x[0].rotate()"),
        (lambda: Plain(a=1), "for n in range(200): x[0].set(n)"),
        (lambda: Plain(a=1), "del x[0].a"),
        (Plain, "x[0].a = 1"),
        (Plain, "x[0].__dict__ = {'a': 1}"),
        (Plain, "x[0].__class__ = Other"),
        (lambda: slotted(a=1), "del x[0].a; x[0].b = 1"),
        (lambda: slotted(a=1, b=2), "x[0].a, x[0].b = 2, 1"),
        (function, "x[0]()"),
        (function, "x[0].__defaults__ = (2,)"),
        (function, "x[0].__kwdefaults__['b'] = 3"),
        (function, "x[0].calls = 1"),
        (lambda: functools.partial(print, end=""), "x[0].keywords['sep'] = ''"),
        (lambda: type("Made", (), {"a": 1}), "x[0].a = 2"),
        (lambda: dict.fromkeys(range(500)), "x[0][499] = 1"),
        (lambda: dict.fromkeys("abcde"), "x[0]['e'] = 1"),
        (lambda: dict.fromkeys("abcde"), "x[0].popitem(); x[0]['f'] = None"),
        (lambda: {"a": 1}, "x[0].clear(); x[0].update(b=1)"),
        (lambda: {"a": 1}, "x[0].update(dict.fromkeys(range(1000)))"),
        (Slotted, "x[0].b = None"),
        (Both, "x[0].a = 1"),
        (Both, "x[0].c = 1"),
        (Both, "x[0].__dict__ = {'c': 1}"),
        (lambda: Pair(1, 2), "x[0].__class__ = OtherPair"),
        (lambda: Lazy(len), "property.__init__(x[0], abs)"),
        (lambda: collections.defaultdict(list), "x[0].default_factory = set"),
        (function, "x[0].__code__ = x[0].__code__.replace(co_name='other')"),
        (function, "x[0].__kwdefaults__ = {'b': 3}"),
        (function, "x[0].__dict__ = {'a': 1}"),
        (lambda: cached(4), "x[0].__dict__ = {'a': 1}"),
        (lambda: cached(4, 1), "x[0](2)"),
        (lambda: cached(4, 1), "x[0].cache_clear(); x[0](1)"),
        (lambda: cached(None, 1), "x[0].cache_clear(); x[0](1)"),
        (lambda: cached(1, 1), "for n in range(60): x[0](n % 2)"),
        (lambda: cached(4, 1, 2), "x[0](1).append(3)"),
        (threading.Lock, "x[0].acquire()"),
        (threading.RLock, "x[0].acquire()"),
        (lambda: random.Random(1), "x[0].random()"),
    ],
)
def test_probes_miss_no_change(make, change, copies, checks):
    x = [make() for _ in range(copies)]
    quick, plain = standing(x, checks=checks), standing(x, Picture)
    exec(change, {"x": x, "Other": Other, "OtherPair": OtherPair})
    expected = list(map(str, plain.differences()))
    assert expected and list(map(str, quick.differences())) == expected
    quick.update()
    assert not quick.differences()


@pytest.mark.parametrize(
    ("change", "target"),
    [
        ("sys.path.append('x')", "sys.path"),
        ("sys.path = [*sys.path, 'x']", "sys.path"),
        ("sys.argv[0] = 'x'", "sys.argv"),
        ("sys.modules['standing_stub'] = 1", "sys.modules['standing_stub']"),
        ("os.environ['STANDING'] = '1'", "os.environ['STANDING']"),
        ("random.random()", "random.getstate()"),
        ("random._inst.gauss_next = 0.5", "random.getstate()"),
        ("decimal.getcontext().prec = 5", "decimal.getcontext().prec"),
        ("decimal.getcontext().traps[decimal.Inexact] = True", "decimal.getcontext().traps"),
        ("decimal.setcontext(decimal.Context(prec=5))", "decimal.getcontext().prec"),
        ("signal.signal(signal.SIGTERM, print)", "signal.getsignal(signal.SIGTERM)"),
        ("old.setLevel(5)", "logging.getLogger('standing').level"),
        ("old.propagate = False", "logging.getLogger('standing').propagate"),
        ("old.addFilter(len)", "logging.getLogger('standing').filters"),
        ("old.handlers[0] = logging.Handler()", "logging.getLogger('standing').handlers"),
        ("old.getChild('new').setLevel(5)", "logging.getLogger('standing.new').level"),
        ("logging.disable(5)", "logging.getLogger().manager.disable"),
        ("sys.breakpointhook = print", "sys.breakpointhook"),
        ("builtins._standing = 1", "builtins._standing"),
    ],
)
def test_probes_miss_no_change_to_the_process(change, target, monkeypatch):
    old = logging.getLogger("standing")
    monkeypatch.setattr(old, "handlers", [logging.Handler()])
    picture = standing([], checks=20, process=True)
    modules = (builtins, decimal, logging, os, random, signal, sys)
    exec(change, {"old": old, **{each.__name__: each for each in modules}})
    found = picture.differences()
    restore(found, picture.registry)
    assert target in [each.target for each in found]
    assert not picture.differences()


def test_a_setting_is_followed_to_a_new_copy_of_its_module(monkeypatch):
    picture = standing([], checks=20, process=True)
    monkeypatch.delitem(sys.modules, "random")
    again = importlib.import_module("random")
    for _ in range(20):
        picture.update()
    again.random()
    assert [each.target for each in picture.differences()] == ["random.getstate()"]


def test_a_quiet_picture_is_checked_in_a_few_calls():
    x = [type(f"Made{n}", (), {})() for n in range(500)]
    picture, calls = standing(x, checks=20), []
    before = sys.getprofile()
    sys.setprofile(lambda _, event, __: calls.append(event))
    try:
        changed = picture.check()
    finally:
        sys.setprofile(before)
    assert not changed and len(picture.chunks) > 500 > calls.count("call")


@given(st.lists(st.tuples(st.integers(0, 59), st.integers(0, 3), st.integers(0, 20)), max_size=25))
def test_batches_miss_no_change_as_they_form_and_break(steps):
    x = [type(f"Made{n}", (), {})() for n in range(60)]
    picture = standing(x)
    for at, value, checks in steps:
        had = vars(x[at]).get("a")
        if value == 3 and type(had) is list:
            had.append(1)
        else:
            x[at].a = [] if value == 3 else value
        expected = [] if had == value else [f"x[{at}].a"]
        assert [each.target for each in picture.differences()] == expected
        picture.update()
        assert not any(picture.check() for _ in range(checks))


def test_checks_go_on_while_another_thread_resizes_a_dict():
    x, stop = {"table": {"a": 1}}, threading.Event()

    def churn():
        while not stop.is_set():
            x["table"].update(dict.fromkeys(range(20_000)))
            x["table"].clear()
            x["table"]["a"] = 1

    picture, thread = standing(x, checks=20), threading.Thread(target=churn)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    thread.start()
    try:
        for _ in range(200):
            probe = probe_for(picture.chunks[-1])
            probe.passes()
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)
    x["table"]["a"] = 2
    assert not probe.passes()
    assert [each.target for each in picture.differences()] == ["x['table']['a']"]


def test_what_an_update_takes_in_is_checked():
    x = []
    picture = standing(x)
    for count in range(3):
        x.append({})
        picture.update()
        picture.check()
        x[count]["a"] = 1
        assert [each.target for each in picture.differences()] == [f"x[{count}]['a']"]
        picture.update()


def test_an_object_adrift_is_confirmed_by_the_path_that_is_left():
    moved, dropped = {}, {}
    x = {"moved": moved, "dropped": dropped, "deep": [[moved]]}
    picture = standing(x)
    walk = picture.walk
    del x["moved"], x["dropped"]
    picture.update()
    assert picture.walk is walk
    moved["a"] = dropped["a"] = 1
    found = picture.differences()
    picture.update()
    confirmed = {each.target: picture.confirmed(each) for each in found}
    assert confirmed["x['dropped']['a']"] is None
    assert confirmed["x['moved']['a']"].target == "x['deep'][0][0]['a']"


def test_an_update_lets_go_of_what_would_be_missed():
    x = {"a": [Plain()]}
    picture, reference = standing(x), weakref.ref(x["a"][0])
    del x["a"]
    picture.update()
    assert reference() is None


@pytest.mark.parametrize(
    ("old", "new", "is_alike"),
    [
        ({"a": [1, {2}]}, {"a": [1, {2}]}, True),
        (Plain(a=[1]), Plain(a=[1]), True),
        (date(2000, 1, 1), date(2000, 1, 1), True),
        (Plain(a=[1]), Other(a=[1]), False),
        ({"a": 1, "b": 1}, {"b": 1, "a": 1}, False),
        ([1], [1.0], False),
        ([date(2000, 1, 1)], [date(2000, 1, 2)], False),
        (object(), object(), False),
        (Plain, Other, False),
        (lambda: 1, lambda: 2, False),
    ],
)
def test_likeness(old, new, is_alike):
    x = {"key": old}
    picture = standing(x)
    x["key"] = new
    (difference,) = picture.differences()
    assert is_replaced_by_its_like(difference, picture.plans, {}) is is_alike


@pytest.mark.parametrize("draws", [1, 400, 50_000])
def test_draws_are_told_from_seeds(draws):
    generator = random.Random(1)
    before = generator.getstate()[1]
    generator.randbytes(8 * draws)
    assert is_drawn_from(before, generator.getstate()[1])
    assert not is_drawn_from(before, random.Random(2).getstate()[1])


def test_names_stay_right_as_a_dict_grows_and_shifts():
    x = {"table": {}, "fixed": {"deep": {}}}
    picture = standing(x)
    for count in range(20):
        x["table"][count] = {}
        x["table"][count // 2] = {}
        if count % 5 == 4:
            del x["table"][next(iter(x["table"]))]
        picture.update()
        for each in (*x["table"].values(), x["fixed"]["deep"]):
            each["a"] = count
        expected = {f"x['table'][{key}]['a']" for key in x["table"]} | {"x['fixed']['deep']['a']"}
        assert {each.target for each in picture.differences()} == expected
        picture.update()
