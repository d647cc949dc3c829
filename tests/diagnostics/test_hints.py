"""A hint offers only rules that can be true, in a spelling that works as pasted."""

import importlib
import io
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import xml.parsers.expat

import pytest

import sideeffect
from sideeffect.rules.spelling import spelling_of


def hint_of(fn, tracer=sideeffect):
    with pytest.raises(sideeffect.CaptureError) as caught:
        tracer.capture(fn)
    return caught.value.diagnostics[0].hint


def pasted(text):
    return eval(text, {"Tracer": sideeffect.Tracer, **sys.modules})


@pytest.mark.parametrize(
    "fn", [os.pipe, input, socket.socket, os.fork, lambda: sqlite3.connect(":memory:")]
)
def test_deferring_is_not_offered_for_what_gives_a_result(fn):
    assert "deferred" not in hint_of(fn)


def test_the_offer_to_defer_works_as_pasted():
    line = re.search(r"Tracer\(.*\)", hint_of(lambda: time.sleep(0)))[0]
    assert [effect.kind for effect in pasted(line).capture(lambda: time.sleep(0)).effects] == [
        "output"
    ]


@pytest.mark.parametrize("opener", [open, io.FileIO, tempfile.TemporaryFile])
def test_deferring_what_opens_a_file_is_refused(opener, tmp_path):
    path = tmp_path / "data"
    path.write_text("precious")

    def save():
        try:
            with opener(path, "w") as file:
                file.write("new")
        except (TypeError, AttributeError):
            pass

    with pytest.raises(sideeffect.CaptureError, match="deferred"):
        sideeffect.Tracer(rules={opener: "deferred"}).capture(save)
    assert path.read_text() == "precious"


def test_mutates_is_offered_only_for_an_argument_that_can_be_saved():
    parser = xml.parsers.expat.ParserCreate()
    assert '"mutates"' not in hint_of(lambda: parser.Parse("<a/>"))
    assert '"mutates"' not in hint_of(lambda: xml.parsers.expat.ErrorString(1))


def test_the_offer_of_pure_works_as_pasted():
    def fn():
        return xml.parsers.expat.ErrorString(1)

    line = re.search(r"Tracer\(.*\}\)", hint_of(fn))[0]
    assert pasted(line).capture(fn).result == fn()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("os", "write"),
        ("sqlite3", "Connection.commit"),
        ("socket", "socket.sendall"),
        ("pickle", "Pickler"),
        ("scipy.linalg.blas", "dgemm"),
        ("scipy.special", "erf"),
        ("scipy.spatial", "cKDTree.query"),
    ],
)
def test_a_spelling_names_the_callable(module, name):
    pytest.importorskip(module)
    function = eval(name, vars(importlib.import_module(module)))
    assert pasted(spelling_of(function)) is function


@pytest.mark.parametrize("source", ["from time import sleep", "from time import sleep, time"])
def test_a_hint_works_on_the_command_line(source, tmp_path):
    script = tmp_path / "napping.py"
    script.write_text(f"{source}\ndef nap():\n    sleep(0)\n")
    command = [sys.executable, "-m", "sideeffect", "trace", str(script), "nap()"]
    refused = subprocess.run(command, capture_output=True, text=True)
    line = re.search(r"Tracer\(.*\)", refused.stdout + refused.stderr)[0]
    done = subprocess.run([*command, "--tracer", line], capture_output=True, text=True)
    assert (done.returncode, "sleep(0)" in done.stdout) == (0, True), done.stderr
