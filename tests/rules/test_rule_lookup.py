"""Finding a callable's name and rule."""

import builtins
import collections
import datetime
import decimal
import functools
import hashlib
import heapq
import io
import itertools
import os
import random
import re
import socket
import sqlite3
import sys
import time
import types
import weakref

import pytest
from described import chooser_for, name_of, rule_for, rule_named

from sideeffect.rules import Action, Result, Use


class Stack(list):
    def append(self, item):
        raise AssertionError


class Impostor:
    __module__ = "builtins"
    __new__ = list.__new__
    append = list.append


Impostor.__name__ = Impostor.__qualname__ = "list"
ORDERED = collections.OrderedDict()

NAMES = [
    (len, "builtins len"),
    (open, "_io open"),
    (list, "builtins.list __new__"),
    (list.append, "builtins.list append"),
    (list.__len__, "builtins.list __len__"),
    (Stack().__len__, "builtins.list __len__"),
    (super(Stack, Stack()).append, "builtins.list append"),
    (Stack.__new__, "builtins.list __new__"),
    (ORDERED.pop, "collections.OrderedDict pop"),
    (ORDERED.get, "builtins.dict get"),
    (super(collections.OrderedDict, ORDERED).pop, "builtins.dict pop"),
    (collections.defaultdict.fromkeys, "builtins.dict fromkeys"),
    (collections.OrderedDict.fromkeys, "collections.OrderedDict fromkeys"),
    (vars(dict)["fromkeys"], "builtins.dict fromkeys"),
    (str.maketrans, "builtins.str maketrans"),
    (bytearray.maketrans, "builtins.bytearray maketrans"),
    (Stack.mro, "builtins.type mro"),
    (Stack.__init_subclass__, "builtins.object __init_subclass__"),
    (None.__dir__, "builtins.object __dir__"),
    (sys.__dir__, "builtins.module __dir__"),
    (re.compile("a").match, "re.Pattern match"),
    (random.random, "_random.Random random"),
    (heapq.heappush, "_heapq heappush"),
    (decimal.getcontext, "_decimal getcontext"),
    (iter(collections.deque()).__next__, "collections._deque_iterator __next__"),
    ((int | str).__or__, "types.UnionType __or__"),
]


@pytest.mark.parametrize(("function", "name"), NAMES, ids=[name for _, name in NAMES])
def test_names(function, name):
    assert name_of(function) == tuple(name.split())
    assert rule_for(function) is not None


@pytest.mark.parametrize(
    "thing", [Stack, Stack().append, Impostor, functools.partial(len), 3, None]
)
def test_what_is_not_a_c_callable_has_no_name_and_no_rule(thing):
    assert (name_of(thing), rule_for(thing), chooser_for(thing)) == (None, None, None)


def test_looking_up_runs_none_of_the_users_code():
    ran = []

    def hook(*arguments):
        ran.append(arguments[1:])
        raise RuntimeError

    hooks = dict.fromkeys(["__getattribute__", "__hash__", "__eq__", "__bool__", "__iter__"], hook)
    watched = type("Meta", (type,), hooks)("Watched", (dict,), hooks)
    instance = watched()
    methods = [dict.pop.__get__(instance), vars(dict)["fromkeys"].__get__(None, watched)]
    found = [name_of(thing) for thing in (watched, instance, *methods)]
    rules = [rule_for(thing) is not None for thing in (watched, instance, *methods)]
    chooser_for(bytes)([instance])
    chooser_for(bool)([instance])
    assert ran == []
    assert found == [None, None, ("builtins.dict", "pop"), ("builtins.dict", "fromkeys")]
    assert rules == [False, False, True, True]


def test_looking_up_survives_patched_builtins():
    expected = rule_for(list), rule_for([].pop)
    namespace = vars(builtins)
    saved = {name: namespace[name] for name in ("next", "any", "issubclass", "type")}
    namespace.update(dict.fromkeys(saved))
    try:
        found = rule_for(list), rule_for([].pop)
    finally:
        namespace.update(saved)
    assert found == expected


@pytest.mark.parametrize(
    ("cls", "action", "uses"),
    [
        (list, Action.PURE, (Use.COPY,)),
        (tuple, Action.PURE, (Use.COPY,)),
        (collections.defaultdict, Action.PURE, (Use.KEEP, Use.PAIRS)),
        (filter, Action.PURE, (Use.CALL, Use.LAZY_READ)),
        (KeyError, Action.PURE, (Use.KEEP,)),
        (random.Random.__base__, Action.OBSERVES, (Use.SHOW,)),
        (type, Action.MODELLED, ()),
        (weakref.ref, Action.MODELLED, ()),
        (io.FileIO, Action.BARRIER, ()),
    ],
)
def test_a_constructors_positions_start_at_its_first_argument(cls, action, uses):
    rule = rule_for(cls)
    assert (rule.action, tuple(map(rule.use, range(len(uses))))) == (action, uses)


def test_a_constructor_returns_the_object_and_not_what_init_does():
    assert rule_for(list).result is Result.CONTAINER


def test_a_type_with_no_table_has_only_its_inert_slots():
    reader = pytest.importorskip("_pickle").Unpickler
    assert rule_for(reader.__sizeof__).use(0) is Use.SHOW
    assert [rule_for(f) for f in (reader, reader.load, reader.__init__)] == [None] * 3
    assert rule_named("builtins.list", "shuffle") is None
    assert rule_named("math", "__call__") is None


def test_exceptions_fall_back_on_the_base():
    base = rule_named("builtins.BaseException", "__init__")
    assert rule_named("builtins.OSError", "__init__") == rule_for(KeyError.__init__) == base


BARRIERS = [
    *(open, input, breakpoint, time.sleep, os.remove, os.system, os.putenv, sys.settrace),
    *(io.BufferedWriter.write, io.TextIOWrapper.read, socket.socket.send, sqlite3.connect),
    *(sqlite3.Connection, sqlite3.Cursor.execute, socket.SocketType),
]


def test_the_outside_is_observed_or_barred():
    assert [f for f in BARRIERS if rule_for(f).action is not Action.BARRIER] == []
    reads = (time.time, os.stat, os.getcwd, os.urandom, datetime.datetime.now, datetime.date.today)
    assert {rule_for(f).action for f in reads} == {Action.OBSERVES}
    assert rule_for(hashlib.sha256().update).action is Action.MUTATES


@pytest.mark.parametrize(
    "method",
    [len, list.__len__, list.__getitem__, dict.get, dict.__contains__, set.__contains__, dict.keys],
)
def test_a_constant_time_read_does_not_walk_its_container(method):
    rule = rule_for(method)
    assert rule.action is Action.MODELLED if method is len else rule.use(0) is Use.PEEK


@pytest.mark.parametrize(
    ("function", "arguments", "position", "use"),
    [
        (max, [iter(())], 0, Use.CONSUME),
        (max, [(1,), (2,)], 0, Use.READ),
        (list.__setitem__, [[], 0, iter(())], 2, Use.KEEP),
        (list.__setitem__, [[], slice(0), iter(())], 2, Use.COPY),
        (bytes, [itertools.repeat(0, 3)], 0, Use.CONSUME),
        (bytes, [memoryview(b"")], 0, Use.READ),
        (bytes, [], 0, Use.READ),
        (bytearray, [iter(())], 0, Use.CONSUME),
        (reversed, [{}], 0, Use.PEEK),
        (reversed, [Stack()], 0, Use.READ),
        (BaseExceptionGroup.split, [None, ValueError], 1, Use.KEEP),
        (BaseExceptionGroup.split, [None, lambda error: True], 1, Use.CALL),
    ],
)
def test_choosers(function, arguments, position, use):
    assert chooser_for(function)(arguments).use(position) is use


def test_formatting_bytes_is_pure_unless_it_could_fill_a_mapping():
    choose = chooser_for(bytes.__mod__)
    assert choose([b"%d", 1]).action is Action.PURE
    assert choose([b"%(a)d", collections.defaultdict(int)]).action is Action.MODELLED


def test_a_subscript_that_could_fill_its_mapping_is_modelled():
    filling = collections.defaultdict(int)
    for mapping, action in (({}, Action.PURE), (filling, Action.MODELLED)):
        for subject in (mapping, types.MappingProxyType(mapping)):
            assert chooser_for(type(subject).__getitem__)([subject, 1]).action is action
