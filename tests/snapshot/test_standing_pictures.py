"""A standing picture sees what a plain one does, though it reads and is retaken far less."""

import collections
import functools
import random
import weakref
from datetime import date

import pytest

from sideeffect.libraries import CATALOG
from sideeffect.libraries.process import is_drawn_from
from sideeffect.snapshot import Picture, Root, Scope
from sideeffect.snapshot.likeness import is_replaced_by_its_like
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


def standing(value, cls=StandingPicture):
    picture = cls(CATALOG.registry(), Scope([__name__]))
    picture.add([Root("x", value)])
    assert not picture.check() and not picture.check()
    return picture


@pytest.mark.parametrize("copies", [2, 100])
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
    ],
)
def test_probes_miss_no_change(make, change, copies):
    x = [make() for _ in range(copies)]
    quick, plain = standing(x), standing(x, Picture)
    exec(change, {"x": x, "Other": Other})
    expected = list(map(str, plain.differences()))
    assert expected and list(map(str, quick.differences())) == expected
    quick.update()
    assert not quick.differences()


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
