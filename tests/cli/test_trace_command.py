"""`sideeffect trace`, and the demo."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sideeffect.cli import main

ROOT = Path(__file__).parent.parent.parent
CART = """\
import os
from dataclasses import dataclass

print("loading")
cart = [1]

@dataclass
class Meter:
    total: "int" = 0

def add(items, item):
    items.append(item)

def count(meter, rounds):
    for _ in range(rounds):
        meter.total += 1

def stream(items):
    yield items.pop()

def wipe():
    os.system("rm cart.py")

if __name__ == "__main__":
    raise SystemExit("the main block ran")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cart.py").write_text(CART)
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def trace(capsys):
    def trace(*words, status=0):
        path = sys.path.copy()
        assert main(["trace", *words]) == status
        assert sys.path == path
        return capsys.readouterr()

    return trace


def python(*words, **options):
    env = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, *words], env=env, text=True, **options)


@pytest.mark.parametrize("target", ["cart.py", "./cart.py", "cart"])
def test_a_file_or_a_module(trace, target):
    out, err = trace(target, " add(cart, 7)\n")
    assert out.splitlines() == [
        "add (cart.py:11) returned None",
        "#  line  kind  target  old -> new",
        "1  12    call  items   items.append(7)",
        "1 effect: 1 write taken back, no output deferred",
    ]
    assert err == "loading\n"


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        ("add(*[cart], **{'item': 7})", "items.append(7)"),
        ("cart.append(7)", "cart.append(7)"),
        ("cart.append(7)", "cart.append (<call>:1) returned None"),
        ("__import__('heapq').heappush(cart, 7)", "heappush(cart, 7)"),
        ("stream(cart)", "items.pop()"),
        ("add(None, 7)", "raised AttributeError"),
        ("add(cart, '[bold]\\x1b[2J')", "items.append('[bold]\\x1b[2J')"),
    ],
)
def test_calls(trace, call, shown):
    assert shown in trace("cart.py", call).out


def test_the_sections(trace):
    out = trace("cart.py", "count(Meter(), 9)", "--net", "--passes", "--graph", "--restore").out
    effects, net, passes, graph, restore = out.split("\n\n")
    assert "0 -> 9  (9 times)" in effects
    assert net.startswith("Net change: 1 effect of 9") and net.endswith("meter.total  0 -> 9")
    assert sum(int(line.split()[-1]) for line in passes.splitlines()[1:]) == 8
    assert graph.count("meter.total = ") == 9
    assert restore.count("STORE_ATTR") == 1
    assert trace("cart.py", "count(Meter(), 9)", "--all").out.count("set_attr") == 9


def test_json_dot_and_the_page(trace):
    words = ("cart.py", "count(Meter(), 9)")
    data = json.loads(trace(*words, "--format=json", "--net", "--passes", "--html=page.html").out)
    assert (len(data["effects"]), [e["new"] for e in data["net"]]) == (9, ["9"])
    assert sum(step["writes_removed"] for step in data["passes"]) == 8
    assert "meter.total += 1" in Path("page.html").read_text()
    assert trace(*words, "--format=dot").out.startswith('digraph "count" {')


def test_a_refusal(trace):
    out, err = trace("cart.py", "wipe()", "--html=page.html", status=1)
    assert out == "" and "cart.py:22: BARRIER" in err
    assert "BARRIER" in Path("page.html").read_text()
    assert json.loads(trace("cart.py", "wipe()", "--format=json", status=1).out)["diagnostics"]
    out = trace("cart.py", "wipe()", "--tracer", "Tracer(rules={os.system: 'deferred'})").out
    assert "system('rm cart.py')" in out
    assert Path("cart.py").exists()


@pytest.mark.parametrize(
    ("source", "words", "message"),
    [
        ("", ["absent.py", "f()"], "cannot read absent.py: No such file"),
        ("", ["absent.module", "f()"], "no such file or module: absent.module"),
        ("", [".", "f()"], "cannot read .: "),
        ("\ndef f(:", ["bad.py", "f()"], "cannot load bad.py:2: SyntaxError"),
        ("\0", ["bad.py", "f()"], "null bytes"),
        (
            "import absent",
            ["bad", "f()"],
            "bad.py:1: ModuleNotFoundError: No module named 'absent'",
        ),
        ("raise SystemExit('a\\nb')", ["bad.py", "f()"], "bad.py:1: SystemExit: a b"),
        ("", ["bad.py", "1 + 2"], "'1 + 2' is not a call"),
        ("", ["bad.py", "f(1"], "'f(1' is not a call"),
        ("", ["bad.py", ""], "'' is not a call"),
        ("", ["bad.py", "f()"], "cannot evaluate f: NameError"),
        ("f = 1", ["bad.py", "f()"], "f is not callable"),
        ("f = len", ["bad.py", "f(1 / 0)"], "cannot evaluate the arguments: ZeroDivisionError"),
        ("f = len", ["bad.py", "f([])", "--html=no/page.html"], "cannot write no/page.html"),
        ("f = len", ["bad.py", "f([])", "--html=bad.py"], "in the place of Python source"),
        ("f = len", ["bad.py", "f([])", "--tracer=1"], "must give a sideeffect.Tracer"),
        ("f = len", ["bad.py", "f([])", "--format=dot", "--net"], "shows the graph alone"),
    ],
)
def test_bad_input_gets_one_line(trace, source, words, message):
    Path("bad.py").write_text(source)
    out, err = trace(*words, status=2)
    [line] = err.splitlines()
    assert out == "" and line.startswith("sideeffect trace: ") and message in line
    assert Path("bad.py").read_text() == source


@pytest.mark.parametrize("name", ["json.py", "__main__.py", "my script.v2.py", "tool"])
def test_a_file_with_any_name(trace, name):
    Path("scripts").mkdir()
    Path("scripts", "sibling.py").write_text("ITEM = 7")
    Path("scripts", name).write_text(f"from sibling import ITEM\n{CART}")
    assert "items.append(7)" in trace(f"scripts/{name}", "add(cart, ITEM)").out
    assert sys.modules["json"] is json


def test_a_file_in_a_package(trace):
    Path("src/parcel").mkdir(parents=True)
    Path("src/parcel/__init__.py").write_text("ITEM = 7")
    Path("src/parcel/inner.py").write_text(f"from . import ITEM\n{CART}")
    assert "items.append(7)" in trace("src/parcel/inner.py", "add(cart, ITEM)").out


@pytest.mark.parametrize(
    ("head", "encoding"), [("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")]
)
def test_source_is_read_as_python_reads_it(trace, head, encoding):
    Path("cart.py").write_text(f"{head}{CART}ITEM = 'é'", encoding, newline="\r\n")
    assert "items.append('é')" in trace("cart.py", "add(cart, ITEM)").out


def test_piped_output_is_plain_and_loads_neither_rich_nor_the_analyser():
    words = ("-X", "importtime", "-m", "sideeffect", "trace", "cart.py", "add(cart, '\\u20ac')")
    done = python(*words, env={"PYTHONIOENCODING": "ascii"})
    assert "items.append('\\u20ac')" in done.stdout and "\x1b" not in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sideeffect.report" in imported
    assert imported.isdisjoint({"rich", "sideeffect.analysis"})


def test_a_terminal_gets_colour_but_no_markup():
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    words = ("-m", "sideeffect", "trace", "cart.py", "add(cart, '[red]:smile:')")
    assert python(*words, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": ""}).returncode == 0
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "\x1b[1m" in shown and "items.append('[red]:smile:')" in shown


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "sideeffect", "trace", "cart.py", "add(cart, 7)", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "loading\n")


def test_the_demo():
    out = python(str(ROOT / "examples" / "demo.py"), check=True).stdout
    counters = [line for line in out.splitlines() if line.startswith("ORDERS = ")]
    assert counters == ["ORDERS = 41", "ORDERS = 41", "ORDERS = 42", "ORDERS = 41"]
    assert "shop.stock['tea']  10 -> 8" in out and "STORE_GLOBAL" in out


def test_watch_makes_the_real_call_and_gives_the_net_change(capsys):
    assert main(["trace", "--watch", "--format=json", "cart.py", "count(Meter(), 3)"]) == 0
    effects = json.loads(capsys.readouterr().out)["effects"]
    assert [(e["target"], e["old"], e["new"]) for e in effects] == [("meter.total", "0", "3")]
