"""The rules against the real callables, over every small mix of sample arguments."""

import array
import collections
import datetime
import decimal
import hashlib
import importlib
import inspect
import io
import itertools
import random
import re
import struct
import types

import pytest
from described import chooser_for, name_of, rule_for
from rule_probes import RUN_NATIVELY, Function, Spy, Stream, faults, quiet

from sideeffect.rules import Use
from sideeffect.rules.rule import VALUE, pure

SPIES = [Stream, Function, lambda: [Spy(), Spy()], lambda: 1]
SAMPLES = [*SPIES, lambda: "a", lambda: bytearray(b"ab"), lambda: {1: 2}, lambda: {1, 5}]

RECEIVERS = {
    "list": lambda: [3, 1, 2],
    "list of spies": lambda: [Spy(), Spy()],
    "tuple": lambda: (3, 1),
    "dict": lambda: {1: 3, "a": 4},
    "keys": lambda: {1: 3}.keys(),
    "items": lambda: {1: 3}.items(),
    "mappingproxy": lambda: types.MappingProxyType({1: 3}),
    "set": lambda: {1, 3},
    "frozenset": lambda: frozenset({1, 3}),
    "deque": lambda: collections.deque([3, 1]),
    "OrderedDict": lambda: collections.OrderedDict({1: 3, "a": 4}),
    "defaultdict": lambda: collections.defaultdict(list, {1: 3}),
    "str": lambda: "banana",
    "bytes": lambda: b"ab",
    "bytearray": lambda: bytearray(b"\1ab"),
    "memoryview": lambda: memoryview(bytearray(b"ab")),
    "array": lambda: array.array("h", [3, 1]),
    "int": lambda: 3,
    "float": lambda: 1.5,
    "range": lambda: range(3),
    "list_iterator": lambda: iter([1, 2]),
    "StringIO": lambda: io.StringIO("a\nb"),
    "BytesIO": lambda: io.BytesIO(b"a\nb"),
    "Pattern": lambda: re.compile("a"),
    "Match": lambda: re.match("(?P<a>a)(b)?", "a"),
    "Struct": lambda: struct.Struct("b"),
    "Decimal": lambda: decimal.Decimal("1.5"),
    "Context": decimal.Context,
    "datetime": lambda: datetime.datetime(2020, 1, 2),
    "hash": hashlib.sha256,
    "Random": lambda: random.Random.__base__(1),
    "exception": lambda: KeyError(1),
    "group": lambda: BaseExceptionGroup("", [KeyboardInterrupt()]),
}
MODULES = (
    "builtins itertools collections _heapq _bisect _operator _functools math _struct _csv _json "
    "_codecs binascii array"
).split()
METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


def argument_lists(longest):
    for size in range(longest + 1):
        yield from itertools.product(SAMPLES if size < 3 else SPIES, repeat=size)


def unpacks_details(cls):
    return isinstance(cls, type) and issubclass(cls, SyntaxError)


def all_faults(function, receiver=(), longest=3):
    if rule_for(function).action not in RUN_NATIVELY and not chooser_for(function):
        return set()
    rule = None if chooser_for(function) else rule_for(function)
    return {
        (*name_of(function), fault)
        for makers in argument_lists(longest)
        for fault in faults(function, [make() for make in (*receiver, *makers)], rule=rule)
    }


@pytest.mark.parametrize("name", RECEIVERS)
def test_methods_do_what_their_rules_say(name):
    make = RECEIVERS[name]
    methods = [
        member
        for cls in type(make()).__mro__[:-1]
        for member in vars(cls).values()
        if isinstance(member, METHODS)
    ]
    assert methods
    with quiet():
        found = set().union(*(all_faults(method, [make], 2) for method in methods))
    assert sorted(found) == []


@pytest.mark.parametrize("name", MODULES)
def test_functions_and_constructors_do_what_their_rules_say(name):
    exported = [f for f in vars(importlib.import_module(name)).values() if name_of(f)]
    assert exported
    with quiet():
        found = set().union(*map(all_faults, exported))
    # SyntaxError unpacks its details and also keeps them, so they are READ and get no proxy.
    found -= {(*name_of(cls), "iterates 1") for cls in exported if unpacks_details(cls)}
    assert sorted(found) == []


@pytest.mark.parametrize("name", MODULES)
def test_a_keyword_is_used_as_its_position_is(name):
    special = set(Use) - {Use.READ, Use.SHOW, Use.KEEP, Use.PEEK}
    wrong = []
    for function in filter(name_of, vars(importlib.import_module(name)).values()):
        rule = rule_for(function)
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            continue
        for position, parameter in enumerate(parameters):
            uses = {rule.use(position), rule.use(parameter.name)}
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and uses & special:
                wrong += [(name_of(function), parameter.name)] * (len(uses) - 1)
    assert wrong == []


def test_keyword_only_callbacks():
    bisect = importlib.import_module("bisect")
    calls = [(f, [[1, 2]]) for f in (sorted, max, min, list.sort, itertools.groupby)]
    calls += [(f, [[1, 2], 1]) for f in (bisect.bisect_left, bisect.insort_right)]
    for function, arguments in calls:
        key = Function()
        assert [*faults(function, arguments, {"key": key})] == []
        assert "called" in key.seen


@pytest.mark.parametrize(
    ("function", "arguments", "rule", "fault"),
    [
        (list.append, lambda: [[], 1], VALUE, "changes 0"),
        (sum, lambda: [Stream()], VALUE, "iterates 0"),
        (map, lambda: [Function(), [1]], pure(), "calls 0"),
        (repr, lambda: [Spy()], pure(Use.KEEP), "reads 0"),
        (set, lambda: [[Spy()]], pure(Use.COPY), "reads the items of 0"),
        (dict.get, lambda: [{}, 1, []], VALUE, "returns 2"),
        (str.encode, lambda: ["a", "cp1252"], VALUE, "runs code of encodings.cp1252"),
    ],
)
def test_the_probe_catches_a_wrong_rule(function, arguments, rule, fault):
    assert fault in [*faults(function, arguments(), rule=rule)]
