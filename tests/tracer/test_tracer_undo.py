"""The undo does no harm: to the caller's loops, to what an import did, or when a step fails."""

import array
import collections
import dataclasses
import enum
import sys
import threading
import types
import uuid

import pytest

import sideeffect
from sideeffect import CaptureError

Size = enum.Enum("Size", "XS S M L XL")
Point = dataclasses.make_dataclass("Point", ["x"], frozen=True)
KEYS = [list(Size), [uuid.UUID(int=n) for n in range(5)], list(map(Point, range(5))), "abcde"]
WAYS = pytest.mark.parametrize(
    "way",
    [
        lambda fn: sideeffect.atomic(fn),
        lambda fn: lambda *args: (sideeffect.capture(fn, *args), fn(*args)),
    ],
    ids=["atomic", "dropped"],
)


class Iterating(dict):
    def __iter__(self):
        return super().__iter__()


def add_one(table, key):
    table[key] += 1


@WAYS
@pytest.mark.parametrize("change", [add_one, lambda table, key: table.update([(key, 1)])])
@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.Counter, Iterating])
def test_a_loop_over_a_dict_goes_on(kind, keys, change, way):
    table = kind(dict.fromkeys(keys, 0))
    del table[keys[0]]
    change = add_one if kind is collections.Counter else change
    for key in table:
        way(change)(table, key)
    assert list(table.items()) == [(key, 1) for key in keys[1:]]


@WAYS
@pytest.mark.parametrize(
    "kind", [collections.deque, list, bytearray, lambda xs: array.array("i", xs)]
)
def test_a_loop_over_a_sequence_goes_on(kind, way):
    items = kind([1, 2, 3])
    for index, _ in enumerate(items):
        way(add_one)(items, index)
    assert list(items) == [2, 3, 4]


@WAYS
def test_a_loop_over_a_set_goes_on(way):
    members, seen = set(map(Point, range(200))), []
    members -= set(map(Point, range(20, 200)))
    expected = list(members)
    for member in members:
        way(lambda member: members.add(member))(member)
        seen.append(member)
    assert seen == expected


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Gives a registry, and a function that writes the module `a_plugin`, which imports that."""
    registry = types.ModuleType("a_registry")
    vars(registry).update(names=[], table={"old": 0}, seen=set(), lock=threading.Lock())
    monkeypatch.setitem(sys.modules, "a_registry", registry)
    monkeypatch.syspath_prepend(tmp_path)
    yield (
        registry,
        lambda text: (tmp_path / "a_plugin.py").write_text(f"from a_registry import *\n{text}"),
    )
    sys.modules.pop("a_plugin", None)


def test_what_an_import_registers_stays_and_the_commit_keeps_the_order(plugin):
    registry, write = plugin
    write("with lock: names.append('plugin'); table['plugin'] = 1; seen.add('plugin')")

    def register(name):
        with registry.lock:
            registry.names.append(name)
            registry.table[name] = 1
            registry.seen.add(name)

    def load():
        register("first")
        del registry.table["old"]
        import a_plugin  # noqa: F401

        register("last")

    def state():
        return registry.names, list(registry.table), registry.seen

    capture = sideeffect.capture(load)
    assert state() == (["plugin"], ["old", "plugin"], {"plugin"})
    capture.commit()
    names = ["first", "plugin", "last"]
    assert state() == (names, names, set(names))
    capture.undo()
    assert state() == (["plugin"], ["old", "plugin"], {"plugin"})


def test_an_import_that_overwrites_the_calls_write_is_reported(plugin):
    registry, write = plugin
    write("table['old'] += 10")

    def load():
        registry.table["old"] += 1
        import a_plugin  # noqa: F401

    with pytest.raises(CaptureError, match=r"(?s)NOT_UNDONE.*\['old'\].*`a_plugin` was imported"):
        sideeffect.capture(load)
    assert registry.table == {"old": 11}


def test_a_refusal_reports_an_import_that_ran(plugin):
    registry, write = plugin
    write("names.append('plugin')")

    def load():
        registry.names.append("first")
        import a_plugin  # noqa: F401

        input()

    with pytest.raises(CaptureError, match=r"(?s)BARRIER.*`a_plugin` was imported for real"):
        sideeffect.capture(load)
    assert registry.names == ["plugin"]


def test_one_step_that_fails_does_not_stop_the_rest():
    before, data, after = [], bytearray(b"a"), {}

    def grow():
        before.append(1)
        data.extend(b"bc")
        after["key"] = 1

    capture = sideeffect.capture(grow)
    capture.commit()
    with memoryview(data), pytest.raises(CaptureError, match=r"NOT_UNDONE: `data` .*BufferError"):
        capture.undo()
    assert (before, data, after) == ([], b"abc", {})
