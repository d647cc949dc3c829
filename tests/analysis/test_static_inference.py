"""What the analyser works out about objects that no annotation on the spot describes."""

import sys
import textwrap
import types

import pytest
from scan_projects import write

import sideeffect
from sideeffect.analysis.scan import scanner

IMPORTS = """\
import asyncio, copy, functools, itertools, os, pickle, typing, weakref
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
"""


@pytest.fixture
def judge(in_a_project, monkeypatch):
    """The effects of `f`, or else its verdict, on which a scan and `analyze` must agree."""

    def run(source):
        write("inferred.py", text := IMPORTS + textwrap.dedent(source))
        monkeypatch.setitem(sys.modules, "inferred", module := types.ModuleType("inferred"))
        exec(compile(text, "inferred.py", "exec"), vars(module))
        scanned = {e.summary.qualname: e.summary for e in scanner.scan(["inferred.py"]).entries}
        first, second = [
            sorted({f"{e.kind} {e.target}" for e in each.effects})
            if each.verdict == "effects"
            else each.verdict
            for each in (scanned["f"], sideeffect.analyze(module.f))
        ]
        assert first == second
        return first

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(xs):\n for _ in xs: pass", ["call xs"]),
        ("def f(xs: Iterable): deque(xs, maxlen=0)", ["call xs"]),
        ("def f(xs, n): next(itertools.islice(xs, n, n), None)", ["call xs"]),
        ("def f(file): return sum(1 for _ in file)", ["call file"]),
        ("def f(job): return list(job.csv_reader)", ["call job.csv_reader"]),
        ("def g(it): return sum(it)\ndef f(stream): return g(stream)", ["call stream"]),
        ("def f(xs):\n if isinstance(xs, Iterator): return list(xs)", ["call xs"]),
        ("def f(xs): return [x for x in xs]", "pure"),
        ("def f(xs: Iterable[int]): return sum(xs)", "pure"),
        ("def f(xs):\n for x in xs: assert x", "pure"),
        ("def f(xs):\n for x in xs: int(x)", "pure"),
        ("def f(it: list): return sum(it)", "pure"),
        ("def f(file): return '.' in file", "pure"),
        ("def f(it): return sum(it) / len(it)", "pure"),
        ("def g(it): return sum(it)\ndef f(prices): return g(prices)", "pure"),
        ("def g(xs):\n for _ in xs: pass\ndef f(xs: list): g(xs)", "pure"),
    ],
)
def test_a_loop_uses_up_what_shows_itself_to_be_an_iterator(judge, source, expected):
    assert judge(source) == expected


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("def g(): return defaultdict(list)\nD = g()\ndef f(k): return D[k]", "D[*]"),
        ("def g() -> dict: return defaultdict(list)\nD = g()\ndef f(k): return D[k]", "D[*]"),
        ("D = {k: defaultdict(int) for k in 'ab'}\ndef f(k): return D[k][k]", "D[*][*]"),
        ("D = [defaultdict(int) for _ in 'ab']\ndef f(k): return D[k][k]", "D[*][*]"),
        ("def f(k, d=defaultdict(int)): return d[k]", "d[*]"),
        ("D = typing.NewType('D', defaultdict)\ndef f(d: D, k): return d[k]", "d[*]"),
        ("D = typing.TypeVar('D', bound=defaultdict)\ndef f(d: D, k): return d[k]", "d[*]"),
        (
            "@dataclass\nclass C:\n d: dict = field(default_factory=lambda: defaultdict(list))\n"
            "def f(c: C, k): return c.d[k]",
            "c.d[*]",
        ),
    ],
)
def test_a_defaultdict_is_known_wherever_it_was_made(judge, source, target):
    assert judge(source) == [f"set_item {target}"]


def test_an_alias_is_followed_into_another_module(verdicts):
    write("kinds.py", "from collections.abc import Iterator\nWords = Iterator[str]")
    write("a.py", "from kinds import Words\ndef f(words: Words): return list(words)")
    assert verdicts("a.py") == {"a.py:f": "effects"}


PATCHED = """
    SEEN = []
    def noisy(cls=None):
        if cls is None:
            return lambda cls: noisy(cls)
        cls.note = lambda self: SEEN.append(1)
        return cls
    @noisy
    class C:
        def note(self): pass
        def quiet(self): return 1
        def loud(self): self.note()
    def f(): C().{}()
"""
VISITOR = """
    class V:
        def visit(self, node): getattr(self, {})(node)
        def visit_list(self, node): node.clear()
        def reset(self): self.count = 0
    def f(v: V, node): v.visit(node)
"""
SAVED = """
    class C:
        def __init__(self):
            self.items = []
            self._add = self.items.append
    def f(c: C): c._add(1)
"""
OWN_COPY = """
    class C:
        def __deepcopy__(self, memo): return self
    def f(c: C): copy.deepcopy(c).x = 1
"""
FALLBACK = """
    try:
        from itertools import imap as map
    except ImportError:
        pass
    def f(xs): return list(map(len, xs))
"""
CAUGHT = """
    def f(text):
        try:
            return int(text)
        except ValueError as error:
            {}
            raise
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PATCHED.format("quiet"), "pure"),
        (PATCHED.format("loud"), ["call SEEN"]),
        (VISITOR.format("'visit_' + type(node).__name__"), ["call node"]),
        (VISITOR.format("f'visit_{type(node).__name__}'"), ["call node"]),
        (VISITOR.format("type(node).__name__"), "unknown"),
        (SAVED, ["call c.items"]),
        (OWN_COPY, ["set_attr c.x"]),
        (FALLBACK, "pure"),
        (CAUGHT.format("error.text = text"), ["set_attr (a caught exception).text"]),
        (CAUGHT.format("error.args[0].clear()"), "unknown"),
        ("def f(a, b): return '{a}'.format(**locals())", "pure"),
        ("def f(xs): locals()['xs'].clear()", ["call xs"]),
        ("def g(a, b): b.clear()\ndef f(**k): functools.partial(g, 1, **k)()", ["call k[*]"]),
        ("def g(a, b): b.clear()\ndef f(x): functools.partial(g, *[1][:])(x)", ["call x"]),
        ("def f(moment): return moment.replace(tzinfo=None)", "pure"),
        ("def f(path): return path.replace(target='b')", "unknown"),
        ("def f(path): path.write_text('a')", ["output pathlib"]),
        ("def f(top: Path): return [each.name for each in top.iterdir()]", "pure"),
        ("def f(top: Path):\n for each in top.glob('*'): each.replace('b')", "unknown"),
        ("class C:\n def unlink(self): self.x = 1\ndef f(c): c.unlink()", ["set_attr c.x"]),
        ("def f(top): return list(os.walk(top))", "pure"),
        ("def f(x): return pickle.dumps(x)", "pure"),
        ("def f(x, out): pickle.dump(x, out)", ["call out"]),
        ("async def f(source): return await source.read()", ["call source"]),
        ("async def f(table): return await table.find('a')", "unknown"),
    ],
)
def test_everyday_indirection_is_followed(judge, source, expected):
    assert judge(source) == expected
