"""Stale and second commits, undo, and the names that a capture gives its inputs."""

import collections
import functools
import textwrap
import types

import pytest

import sideeffect
from conformance.snapshot import snapshot

WORLD = """
import collections, functools

class Base:
    shared = 1
    def method(self): return 1

class Box(Base):
    pass

class Slotted:
    __slots__ = ("x", "y")

def helper(by=1, *, more=2): return by + more

def make():
    cell = 1
    def get(): return cell
    def put(value):
        nonlocal cell
        cell = value
    return get, put

get, put = make()
G, OTHER, out = 1, 1, []
box, slotted = Box(), Slotted()
box.x = box.y = slotted.x = slotted.y = 1
xs, nested, d, s = list(range(20)), [[1]], {"a": 1, "b": 2}, {1, 2}
q, od = collections.deque([1]), collections.OrderedDict(a=1, b=2)
it, bound = iter([1, 2, 3]), functools.partial(helper, more=1)
"""

STALE = [
    ("box.x", "box.x = 2"),
    ("box.x", "box.x = 1.0"),
    ("box.x", "del box.x"),
    ("box.x", "box.__dict__ = {'x': 2}"),
    ("box.x", "box.__class__ = Base"),
    ("box.x", "Box.x = property(lambda self: 2)"),
    ("box.x = 5", "box.x = 2"),
    ("box.x = 5", "Box.__setattr__ = lambda *_: None"),
    ("box.new = 5", "box.new = 2"),
    ("hasattr(box, 'new')", "box.new = 2"),
    ("box.shared", "Base.shared = 2"),
    ("box.shared", "Box.shared = 2"),
    ("box.shared", "box.shared = 2"),
    ("box.method()", "Base.method = lambda self: 2"),
    ("Base.shared = 5", "Base.shared = 2"),
    ("dict(vars(box))", "box.z = 2"),
    ("slotted.x", "slotted.x = 2"),
    ("slotted.x = 5", "del slotted.x"),
    ("G", "G = 2"),
    ("len(xs)", "len = None"),
    ("get()", "put(2)"),
    ("put(5)", "put(2)"),
    ("helper()", "helper.__defaults__ = (2,)"),
    ("helper()", "helper.__kwdefaults__['more'] = 3"),
    ("get(); helper()", "helper.__code__ = (lambda by=1, *, more=2: 0).__code__"),
    ("bound()", "bound.keywords['more'] = 2"),
    ("xs[3]", "xs[3] = -1"),
    ("xs[-1]", "xs.append(0)"),
    ("xs[3] = 5", "xs[3] = -1"),
    ("xs.pop()", "xs[-1] = -1"),
    ("xs[2:4]", "xs[3] = -1"),
    ("len(xs)", "xs.append(0)"),
    ("sum(xs)", "xs[7] = 0"),
    ("[x for x in xs]", "xs.append(0)"),
    ("a, = nested", "nested[0] = []"),
    ("repr(nested)", "nested[0].append(2)"),
    ("nested == [[1]]", "nested[0].append(2)"),
    ("f'{d}'", "d['a'] = 2"),
    ("d['a']", "d['a'] = 2"),
    ("d.get('c')", "d['c'] = 2"),
    ("d['c'] = 5", "d['c'] = 2"),
    ("list(d)", "d['a'] = d.pop('a')"),
    ("dict(**d)", "d['a'] = 2"),
    ("d.update((key, 0) for key in 'a')", "d['b'] = 3"),
    ("3 in s", "s.add(3)"),
    ("s | {5}", "s.add(3)"),
    ("q[0]", "q.appendleft(2)"),
    ("list(od)", "od.move_to_end('a')"),
    ("next(it)", "next(it)"),
]

UNRELATED = [
    ("box.x = box.x + 1", "box.y = 2"),
    ("del box.x", "box.z = 2"),
    ("slotted.x += 1", "slotted.y = 2"),
    ("G", "OTHER = 2"),
    ("G", "G = int('1')"),
    ("xs[3] += 1", "xs[4] = -1"),
    ("xs.append(1)", "xs[4] = -1"),
    ("d['a'] += 1", "d['c'] = 2"),
    ("del d['a']", "d['c'] = 2"),
    ("s.add(5)", "s.add(3)"),
    ("box.method()", "Base.other = 2"),
]


def world_for(statement):
    module = types.ModuleType("world")
    body = textwrap.indent(f"{statement}\nout.append(1)", "    ")
    exec(f"{WORLD}\ndef f():\n{body}", vars(module))
    return module


def picture(world):
    return snapshot(world, "world")


def refusal_of(action):
    with pytest.raises(sideeffect.CaptureError) as caught:
        action()
    return caught.value.diagnostics[0].code.name


@pytest.mark.parametrize(("statement", "change"), STALE)
def test_a_commit_is_refused_after_a_change_to_what_the_call_used(statement, change):
    world = world_for(statement)
    capture = sideeffect.capture(world.f)
    assert capture.exception is None
    exec(change, vars(world))
    before = picture(world)
    assert refusal_of(capture.commit) == "STALE"
    assert picture(world) == before


@pytest.mark.parametrize(("statement", "change"), UNRELATED)
def test_another_change_is_kept_by_the_commit_and_the_undo(statement, change):
    plain, world = world_for(statement), world_for(statement)
    capture = sideeffect.capture(world.f)
    exec(change, vars(plain))
    exec(change, vars(world))
    before = picture(world)
    plain.f()
    capture.commit()
    assert picture(world) == picture(plain)
    capture.undo()
    assert picture(world) == before


@pytest.mark.parametrize(
    ("statement", "change"),
    [("box.x = 5", "box.x = 6"), ("G", "G = 2"), ("del d['a']", "d['c'] = 3"), ("", "out.clear()")],
)
def test_an_undo_is_refused_after_a_change(statement, change):
    world = world_for(statement)
    capture = sideeffect.capture(world.f)
    capture.commit()
    exec(change, vars(world))
    before = picture(world)
    assert refusal_of(capture.undo) == "STALE"
    assert picture(world) == before


def test_a_commit_and_an_undo_each_happen_once():
    xs = []
    capture = sideeffect.capture(xs.append, 1)
    assert refusal_of(capture.undo) == "NOT_COMMITTED"
    capture.commit()
    assert refusal_of(capture.commit) == "ALREADY_COMMITTED"
    assert xs == [1]
    capture.undo()
    assert refusal_of(capture.undo) == "NOT_COMMITTED"
    assert refusal_of(capture.commit) == "ALREADY_COMMITTED"
    assert xs == []


def test_a_stale_capture_can_be_committed_once_the_change_is_taken_back():
    table = {"n": 1}
    first, second = (sideeffect.capture(table.update, n=n) for n in (2, 3))
    first.commit()
    assert refusal_of(second.commit) == "STALE"
    first.undo()
    second.commit()
    assert table == {"n": 3}


def test_another_dry_run_does_not_make_a_capture_stale():
    cache = collections.OrderedDict(a=1, b=2, c=3)
    cache.move_to_end("a")
    first = sideeffect.capture(lambda: list(cache))
    sideeffect.capture(cache.clear)
    assert first.commit() == ["b", "c", "a"]


def test_an_advanced_iterator_cannot_be_wound_back():
    numbers = iter([1, 2])
    capture = sideeffect.capture(next, numbers)
    assert capture.commit() == 1
    assert refusal_of(capture.undo) == "IRREVERSIBLE"
    assert list(numbers) == [2]


def fill(cart, item):
    cart.append(item)


def decorated(function):
    @functools.wraps(function)
    def wrapper(first, *args):
        return function(first, *args)

    return wrapper


class Filler:
    def __init__(self, cart=None, item=None):
        self.calls = 0
        if cart is not None:
            cart.append(item)

    def __call__(self, cart, item):
        self.calls += 1
        cart.append(item)


@pytest.mark.parametrize(
    ("function", "args", "targets"),
    [
        (decorated(fill), ([], 1), ["cart"]),
        (Filler, ([], 1), ["cart"]),
        (Filler(), ([], 1), ["self.calls", "cart"]),
        (functools.partial(fill, []), (1,), ["cart"]),
        (functools.partial(Filler(), item=1), ([],), ["self.calls", "cart"]),
    ],
)
def test_inputs_are_named_after_the_users_parameters(function, args, targets):
    assert [effect.target for effect in sideeffect.capture(function, *args).effects] == targets
