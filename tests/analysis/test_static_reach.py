"""How far the analyser sees: dependencies, the outside, callbacks, rules, and where it stops."""

import sys

import pytest
from scan_projects import write

import sideeffect
import sideeffect.analysis

VENDOR = """
    import sys
    sys.exit("it was imported")
    from ._fast import crunch

    def size(rows): return len(rows)
    def drop(rows): rows.pop()

    class Sink:
        def take(self, row): pass
        def done(self): pass
    class Bin(Sink):
        def take(self, row): row.clear()
"""


@pytest.fixture
def vendor(tmp_path, monkeypatch, in_a_project):
    write("installed/vendor/__init__.py", VENDOR)
    monkeypatch.syspath_prepend(tmp_path / "installed")


def summary_of(source):
    space = {"__name__": "reach"}
    exec(source, space)
    return sideeffect.analyze(space["f"])


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("import vendor; vendor.size(x)", "pure"),
        ("import vendor; vendor.drop(x)", "effects"),
        ("import vendor; vendor.crunch(x)", "unknown"),
        ("import mailbox; mailbox.NoSuchMailboxError(x)", "pure"),
        ("import nowhere", "unknown"),
    ],
)
def test_source_is_followed_without_importing_it(vendor, verdicts, body, verdict):
    imported = set(sys.modules)
    write("app/a.py", f"def f(x): {body}")
    assert verdicts("app") == {"app/a.py:f": verdict}
    assert summary_of(f"def f(x): {body}").verdict == verdict
    assert (set(sys.modules) - imported).isdisjoint({"vendor", "mailbox"})


def test_a_dependency_has_its_overrides(vendor, verdicts):
    write("app/a.py", "import vendor\ndef f(sink: vendor.Sink, row): sink.take(row)")
    write("app/b.py", "import vendor\ndef f(sink: vendor.Sink): sink.done()")
    assert verdicts("app") == {"app/a.py:f": "effects", "app/b.py:f": "unknown"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return open(x).read()", ["output io"]),
        ("import pathlib; pathlib.Path(x).read_text()", ["output pathlib"]),
        ("import os; os.system(x)", ["output os"]),
        ("import os; os.readv(0, [x])", ["output os", "call x"]),
        ("import shutil; shutil.rmtree(x)", ["output shutil"]),
        ("import subprocess; subprocess.run(x)", ["output subprocess"]),
        ("import socket; socket.gethostbyname(x)", ["output socket"]),
        ("x.sendall(b'')", ["call x"]),
    ],
)
def test_files_sockets_and_processes_are_effects(body, expected):
    summary = summary_of(f"def f(x): {body}")
    found = [f"{effect.kind} {effect.target}" for effect in summary.effects]
    assert (summary.verdict, found) == ("effects", expected)


def test_a_callback_that_is_the_only_unknown_is_said_to_be():
    source = "def each(rows, job):\n    for row in rows: job(row)\n    rows.clear()\n"
    summary = summary_of(source + "def f(rows, job): each(rows, job)")
    assert str(summary).startswith("f: unknown, only through its callback\n")
    assert [(u.call, "callback" in u.reason) for u in summary.unknowns] == [("job()", True)]
    assert [effect.target for effect in summary.effects] == ["rows"]
    assert "only" not in str(summary_of(source + "def f(rows, job): each(rows, job); rows.run()"))
    assert summary_of(source + "def f(rows): each(rows, len)").verdict == "effects"


CLASSES = """
class Meter:
    def reading(self): return 1
    def tick(self): self.count = 1
class Fast(Meter):
    def reading(self): self.read = True
TABLE = {"a": lambda x: x.append(1), "b": lambda x: x}
import functools
push = functools.partial(list.append, [])
def put(into, item): into.append(item)
put_one, put_away = functools.partial(put, item=1), functools.partial(put, into=[])
def given(first=None, second=[]): second.append(1)
"""


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("def f(x):\n if isinstance(x, int): x += 1", "pure"),
        ("def f(x):\n if not isinstance(x, int): x += x", "unknown"),
        ("def f(x: int):\n if isinstance(x, list): x.append(1)", "effects"),
        ("def f(x):\n if isinstance(x, Meter): x.reading()", "effects"),
        (
            "def g(x):\n if isinstance(x, dict): x[1]\nfrom collections import defaultdict\n"
            "def f(x: defaultdict): g(x)",
            "effects",
        ),
        ("def f(x): TABLE[x](x)", "effects"),
        ("def f(x): push(x)", "effects"),
        ("def f(*x): put([], *x)", "pure"),
        ("def f(x, *y): put(*y, x)", "effects"),
        ("def f(x): put(*([],), *(x,))", "pure"),
        ("def f(x):\n row = [[], x]\n row.reverse()\n put(*row)", "effects"),
        ("def f(x): put_one(x)", "effects"),
        ("def f(x): put_one([])", "pure"),
        ("def f(x): put_away(item=x)", "effects"),
        ("def f(x): put_away(item=x, into=[])", "pure"),
        ("def f(x): put_away.keywords.clear()", "unknown"),
        ("def f(x): TABLE[x]([])", "unknown"),
        ("def f(x):\n named = {}\n if x: named['second'] = []\n given(**named)", "effects"),
        ("def f(x: Meter, name): return getattr(x, name)", "pure"),
        ("def f(x: Meter, name): getattr(x, name)()", "unknown"),
        ("def f(x: Meter, name): getattr(x, name).append(1)", "effects"),
    ],
)
def test_what_is_known_of_an_object_never_hides_a_change(verdicts, source, verdict):
    write("a.py", CLASSES + source)
    assert (verdicts()["a.py:f"], summary_of(CLASSES + source).verdict) == (verdict, verdict)


def test_a_guess_from_the_package_never_gives_pure(verdicts):
    write("shop/__init__.py", "class Till:\n    def net_total(self): return 1")
    write("shop/a.py", "def f(till): till.net_total()\ndef g(till): print(till.net_total())")
    assert list(verdicts("shop").values()) == ["pure", "unknown", "effects"]


def test_the_annotation_of_an_attribute_counts(verdicts):
    source = "class A:\n  def __init__(self) -> None:\n    self.all: list[Meter] = []\n"
    write("a.py", source + "  def f(self): self.all[0].net()\nclass Meter:\n  def net(self): pass")
    assert verdicts()["a.py:A.f"] == "pure"


def opaque(first, second):
    first.frobnicate(second)


def caller(left, right):
    opaque(second=right, first=left)


@pytest.mark.parametrize(
    ("rule", "targets"),
    [
        ("pure", []),
        ("mutates", ["left"]),
        (("mutates", 1), ["right"]),
        (("mutates", "second"), ["right"]),
    ],
)
def test_analyze_takes_rules(rule, targets):
    for summary in (
        sideeffect.analyze(caller, rules={opaque: rule}),
        sideeffect.analyze(caller, rules={f"{__name__}.opaque": rule}),
        sideeffect.Tracer(rules={opaque: rule}).analyze(caller),
    ):
        assert ([effect.target for effect in summary.effects], summary.unknowns) == (targets, ())
    assert sideeffect.analyze(caller).verdict == "unknown"


def test_a_bad_rule_is_named():
    with pytest.raises(ValueError, match='must be "pure"'):
        sideeffect.analyze(caller, rules={opaque: "clean"})
    with pytest.raises(TypeError, match="not for 3"):
        sideeffect.analyze(caller, rules={3: "pure"})


@pytest.mark.parametrize(
    ("line", "call", "verdict"),
    [
        ('"vendor.drop" = "pure"', "vendor.drop(x)", "pure"),
        ('vendor.crunch = ["mutates", 0]', "vendor.crunch(x)", "effects"),
        ('"vendor.Bin.take" = "pure"', "vendor.Bin().take(x)", "pure"),
        ('vendor = "contained"', "vendor.crunch(x)", "effects"),
        ('"absent.send" = "deferred"', "absent.send(x)", "effects"),
        ('"absent.size" = "pure"', "size(x)", "pure"),
    ],
)
def test_settings_give_rules(vendor, verdicts, line, call, verdict):
    write("app/a.py", f"import absent, vendor\nfrom absent import size\ndef f(x): {call}")
    assert verdicts("app")["app/a.py:f"] != verdict
    write("pyproject.toml", f"[tool.sideeffect.rules]\n{line}\n")
    assert verdicts("app")["app/a.py:f"] == verdict


@pytest.mark.parametrize(
    ("line", "cause"), [('f = "clean"', 'must be "pure"'), ('"a b" = "pure"', "dotted")]
)
def test_a_bad_rule_in_the_settings_is_named(scan, line, cause):
    write("pyproject.toml", f"[tool.sideeffect.rules]\n{line}\n")
    status, _, error = scan()
    assert (status, cause in error, "pyproject.toml" in error) == (2, True, True)


def test_past_the_work_limit_the_functions_own_effects_are_still_listed(monkeypatch):
    monkeypatch.setattr(sideeffect.analysis, "MAX_SECONDS", 0)
    summary = summary_of("def g(x): return x\ndef f(x): g(x); x.append(1)")
    assert [each.reason for each in summary.unknowns] == ["the work limit was reached"]
    assert [each.target for each in summary.effects] == ["x"]
