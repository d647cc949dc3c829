"""`sideeffect run`, against `python` on the same script."""

import gzip
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from library.file_checks import tree_of

ROOT = Path(__file__).parent.parent.parent
SCRIPT = """\
import argparse, atexit, logging, os, sys
from pathlib import Path

logging.basicConfig(filename="run.log", level=logging.INFO, format="%(message)s")
parser = argparse.ArgumentParser()
parser.add_argument("--end", default="")
parser.add_argument("--commit", action="store_true")
options = parser.parse_args()
print(__name__, options, os.path.basename(sys.argv[0]), "é")
logging.info("started")
out = open("out.txt", "w")
out.write("never closed\\n")
print("careful", file=sys.stderr)
atexit.register(logging.info, "ended")
eval(options.end or "0")
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("job.py").write_text(SCRIPT, "utf-8")


def python(*words, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)
    return done.returncode, done.stdout, done.stderr


def run(*words, **options):
    return python("-m", "sideeffect", "run", *words, **options)


def test_a_preview_shows_output_and_files_and_changes_nothing():
    before = tree_of(".")
    status, out, err = run("--diff", "job.py", "--commit", "--end=sys.exit(3)")
    assert (status, err, tree_of(".")) == (3, "", before)
    assert "Would print:\n    __main__ Namespace(end='sys.exit(3)', commit=True) job.py é\n" in out
    assert "Would print to standard error:\n    careful\n" in out
    assert "create_file  run.log  created, +2" in out
    assert "+++ b/out.txt\n@@ -0,0 +1 @@\n+never closed\n" in out
    assert "would exit with status 3" in out


@pytest.mark.parametrize(
    "words",
    [
        ("job.py",),
        ("job.py", "--end=1/0"),
        ("job.py", "--bad"),
        # With -m, free-threaded CPython loses the text that a file left open has not flushed.
        ("-m", "job", "--end=out.flush(), exit('no')"),
    ],
)
def test_a_commit_does_what_python_does(words):
    expected = python("-B", *words), tree_of(".")
    for name in ("run.log", "out.txt"):
        Path(name).unlink(missing_ok=True)
    assert (run("--commit", *words), tree_of(".")) == expected


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_confirm_asks_on_a_terminal(answer, status):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    found, out, err = run("--confirm", "job.py", stdin=theirs)
    os.close(ours)
    os.close(theirs)
    assert (found, Path("out.txt").exists()) == (status, not status)
    assert "Would change 2 paths" in out
    assert "Commit? [y/N]" in err


def test_a_refusal_names_the_line_and_a_rule_defers():
    Path("job.py").write_text("import os\nos.remove('job.py')\nos.system('true')\n")
    status, _, err = run("--commit", "job.py")
    assert (status, "job.py:3: BARRIER" in err, Path("job.py").exists()) == (1, True, True)
    assert "called from" not in err
    out = run("--format=json", "--tracer", "Tracer(rules={os.system: 'deferred'})", "job.py")[1]
    assert [effect["kind"] for effect in json.loads(out)["effects"]] == ["del_file", "output"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "give a script"),
        (("absent.py",), "cannot read absent.py: No such file"),
        (("-m", "absent"), "no such module"),
        (("broken.py",), "broken.py:1: SyntaxError"),
        (("--confirm", "job.py"), "asks on a terminal"),
    ],
)
def test_bad_input(words, message, capsys):
    from sideeffect.cli import main

    Path("broken.py").write_text("def")
    assert main(["run", *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "source",
    [b"\xef\xbb\xbfprint('\xc3\xa9')\r\n", b"#!/bin/python\n# coding: latin-1\nprint('\xe9')"],
)
def test_a_script_as_editors_save_it(source):
    Path("job.py").write_bytes(source)
    assert run("--commit", "job.py") == (0, "é\n", "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_bytes_go_to_standard_output(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    Path("job.py").write_text("import sys\nsys.stdout.buffer.write(b'raw')")
    assert run("--commit", "job.py") == (0, "raw", "")


def test_trace_shows_a_diff_too(capsys):
    from sideeffect.cli import main

    Path("saver.py").write_text("def save(text):\n    with open('x', 'w') as f: f.write(text)")
    assert main(["trace", "saver.py", "save('new')", "--diff"]) == 0
    assert "+++ b/x\n@@ -0,0 +1 @@\n+new\n" in capsys.readouterr().out


def test_the_readme_shows_the_preview_of_the_example():
    shutil.copytree(ROOT / "examples/migration", "examples/migration")
    out = run("migrate.py", "data", cwd="examples/migration")[1]
    assert f"$ sideeffect run migrate.py data\n{out}" in (ROOT / "README.md").read_text("utf-8")
    assert run("--commit", "migrate.py", "data", cwd="examples/migration")[0] == 0
    assert "email" in json.loads(Path("examples/migration/data/shop.json").read_text())


ENDING = """\
import logging.handlers, signal, tempfile, weakref, zipfile

class Saver:
    def __del__(self, open=open):
        with open(NAME, "w") as file:
            file.write("saved")

def numbers():
    try:
        yield 1
    finally:
        print("generator")

NAME, saver, started = "saved", Saver(), numbers()
next(started)
weakref.finalize(saver, print, "finalize")
folder, file = tempfile.TemporaryDirectory(dir="."), tempfile.NamedTemporaryFile(dir=".")
archive = zipfile.ZipFile("a.zip", "w")
archive.writestr(zipfile.ZipInfo("a"), "b")
target = logging.FileHandler("held.log", delay=True)
logging.root.addHandler(logging.handlers.MemoryHandler(9, target=target))
logging.warning("held back")
print(signal.signal(signal.SIGTERM, print), signal.getsignal(signal.SIGTERM))
print(signal.signal(signal.SIGTERM, signal.SIG_IGN), signal.getsignal(signal.SIGTERM))
"""


def test_what_a_script_does_as_it_exits_is_previewed():
    Path("job.py").write_text(ENDING)
    names = ["a.zip", "held.log", "saved"]
    status, out, err = run("--format=json", "job.py")
    assert (status, err) == (0, "")
    effects = json.loads(out)["effects"]
    assert sorted(each["target"] for each in effects if each["kind"].startswith("create")) == names
    expected = python("-B", "job.py"), tree_of(".")
    for name in names:
        Path(name).unlink()
    assert (run("--commit", "job.py"), tree_of(".")) == expected


@pytest.mark.parametrize(("mode", "data"), [("wt", "text"), ("wb", b"text")])
def test_the_layers_of_a_stream_that_is_left_open_are_closed_from_the_outside(mode, data):
    Path("job.py").write_text(f"import gzip\nf = gzip.open('a.gz', {mode!r})\nf.write({data!r})\n")
    assert run("--commit", "job.py") == (0, "", "")
    assert gzip.decompress(Path("a.gz").read_bytes()) == b"text"
