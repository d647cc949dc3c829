"""Values and graphs as text."""

import ast
import collections
import datetime
import decimal
import enum
import pathlib
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sideeffect
from conformance.oracle import World, case_names
from sideeffect import report
from sideeffect.graph.preview import WIDTH, preview

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED")


class Slotted:
    __slots__ = ("a", "unset")

    def __init__(self):
        self.a = 1


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (list(range(1000)), "[0, 1, 2, 3, 4, 5, 6, 7, ... 992 more]"),
        ("x" * 1000, "'" + "x" * (WIDTH - 4) + "..."),
        (1 << 100_000, "<int of 100001 bits>"),
        ([[[[[1]]]]], "[[[[...]]]]"),
        (Point(1, [2]), "Point(x=1, y=[2])"),
        (Colour.RED, "Colour.RED"),
        (Slotted(), "Slotted(a=1)"),
        (collections.Counter("aa"), "Counter({'a': 2})"),
        (set(), "set()"),
        (KeyError("k"), "KeyError('k')"),
        (decimal.Decimal("1.50"), "Decimal('1.50')"),
        (pathlib.PurePosixPath("a") / "b", "PurePosixPath('a/b')"),
        (re.compile("a+"), "re.compile('a+')"),
        (
            datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
            "datetime.datetime(2020, 1, 2, 0, 0, tzinfo=<timezone>)",
        ),
        (type("\x1b[2J", (), {})(), "<\\x1b[2J>"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values(value, text):
    assert preview(value) == text


def test_arrays():
    numpy = pytest.importorskip("numpy")
    assert preview(numpy.arange(3)) == "array([0, 1, 2])"
    assert preview(numpy.zeros((30, 2))) == "<ndarray float64[30, 2]>"


@given(st.recursive(st.none() | st.integers(-99, 99) | st.text(max_size=2), st.lists, max_leaves=4))
def test_a_small_value_is_its_repr(value):
    text = preview(value, depth=10)
    assert text == repr(value) or "..." in text
    assert len(text) <= WIDTH


def watched(base, calls, *args):
    """An instance whose every hook, and every hook of whose class, notes that it ran."""

    def hooks(parent, names):
        def hook(name):
            def run(*args):
                calls.append(name)
                return getattr(parent, name)(*args)

            return run

        return {name: hook(name) for name in names.split() if getattr(parent, name, None)}

    shared = "__repr__ __str__ __format__ __eq__ __hash__ __getattribute__"
    meta = type("Meta", (type,), hooks(type, shared))
    others = "__iter__ __len__ __getitem__ __bool__ __index__ items keys values"
    return meta("Watched", (base,), hooks(base, f"{shared} {others}"))(*args)


@pytest.mark.parametrize(
    ("base", "args"),
    [
        (object, ()),
        *((base, ([(1, 2)],)) for base in (list, tuple, set, dict, collections.OrderedDict)),
        *((base, ("1",)) for base in (str, int, float, decimal.Decimal, Exception)),
        (collections.deque, ([1],)),
        (datetime.date, (2020, 1, 2)),
    ],
)
def test_no_report_runs_the_users_code(base, args):
    calls = []
    value = watched(base, calls, *args)

    def keep(holder, value):
        holder.a = [value, {1: value}]
        return value

    capture = sideeffect.capture(keep, Slotted(), value)
    calls.clear()
    texts = [preview(value), preview(type(value)), str(capture), str(capture.graph)]
    texts += [report.to_json(capture), report.to_dot(capture), report.to_html(capture)]
    assert calls == []
    assert all("Watched" in text for text in texts[:3])


def test_a_graph_prints_like_python():
    def step(v1, table):
        table[v1] = (-2) ** v1
        return table.pop("k", Colour.RED)

    lines = str(sideeffect.capture(step, 2, {"k": 1}).graph).splitlines()
    assert [line.partition("#")[0].strip() for line in lines[:3]] == [
        "def step(v1, table):",
        "v2 = (-2) ** v1",
        "table[v1] = v2",
    ]


CASES = Path(__file__).parent.parent / "conformance" / "cases"


@pytest.mark.parametrize("path", sorted(CASES.glob("*.py")), ids=lambda path: path.stem)
def test_every_conformance_case_can_be_reported(path):
    captures = []

    def dry_run(*args):
        try:
            captures.append(sideeffect.capture(world.fn, *args))
        except sideeffect.CaptureError as error:
            assert error.diagnostics[0].code.name in report.to_html(error)
            return
        ast.parse(str(captures[-1].graph))
        assert str(captures[-1]).splitlines()[-1] in report.to_html(captures[-1])
        report.to_dot(captures[-1])

    for name in case_names(path):
        world = World(path, name)
        dry_run(*world.inputs(2))
    assert captures or path.stem == "barriers"
