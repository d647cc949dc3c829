"""`scan --suspects`, and the filters of a listing."""

import json
import re
import sys
from pathlib import Path

import pytest
from scan_projects import write

from sideeffect.analysis.scan.suspects import CHECKS

SAMPLE = (Path(__file__).with_name("samples") / "suspects.py").read_text()
MEDIAN = "def median(values):\n    values.sort()\n    return values[0]\n"
ROOTS = """
    seen = []
    class Box:
        def put(self, item): self.item = item
    def push(xs): xs.append(1)
    def note(x): seen.append(x); print(x)
    def size(xs): return len(xs)
    def call(x): x.run()
"""


def suspects(scan, *arguments):
    status, out, _ = scan("--suspects", "--format=json", *arguments)
    found = [(each["code"], each["line"]) for each in json.loads(out)["suspects"]]
    assert status == bool(found)
    return found


@pytest.mark.parametrize(
    "saved_as", [str.encode, lambda s: s.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_exactly_the_marked_lines_are_suspects(scan, saved_as):
    write("a.py", saved_as(SAMPLE))
    marks = [re.search(rf"# ({'|'.join(CHECKS)})$", line) for line in SAMPLE.splitlines()]
    expected = [(mark[1], line) for line, mark in enumerate(marks, 1) if mark]
    assert {code for code, _ in expected} == set(CHECKS)
    assert suspects(scan) == expected


def test_a_suspect_has_a_code_a_sentence_and_its_line(scan):
    write("a.py", MEDIAN)
    assert scan("--suspects") == (
        1,
        "a.py:2: changed-argument: `median` returns a result, and also changes its caller's "
        "`values`.\n    values.sort()\n1 function in 1 file: 1 suspect\n",
        "",
    )


def test_settings_choose_and_ignore(scan):
    write("a.py", MEDIAN)
    write("pyproject.toml", "[tool.sideeffect]\nsuspects = true\n")
    assert [
        scan(*given)[0] for given in ([], ["--no-suspects"], ["--ignore=changed-argument"])
    ] == [1, 0, 0]
    write("pyproject.toml", '[tool.sideeffect]\nignore = ["changed-argument"]\n')
    assert suspects(scan) == []
    write("pyproject.toml", '[tool.sideeffect]\nignore = ["changed"]\n')
    status, _, error = scan()
    assert (status, "mutable-default" in error) == (2, True)


def test_a_baseline_accepts_the_present_suspects_and_no_more(scan):
    write("a.py", MEDIAN)
    scan("--update-baseline")
    option = "--baseline=sideeffect-baseline.json"
    write("a.py", "def push(xs):\n    xs.append(1)\n" + MEDIAN)
    assert suspects(scan, option) == []
    write("a.py", MEDIAN.replace("(values)", "(values=[])"))
    assert suspects(scan, option) == [("mutable-default", 2)]


def test_a_marked_function_is_still_checked(scan):
    write("a.py", "import sideeffect\n@sideeffect.pure\ndef f():\n    print()\n")
    status, out, _ = scan("--suspects", "--check")
    assert (status, "but marked pure" in out, scan("--suspects")[0]) == (1, True, 0)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--verdict=pure"], ["size"]),
        (["--verdict=pure,unknown"], ["size", "call"]),
        (["--root=self"], ["Box.put"]),
        (["--root=argument", "--root=global"], ["push", "note"]),
        (["--root=outside", "--verdict=unknown"], []),
    ],
)
def test_filters(scan, verdicts, options, names):
    write("a.py", ROOTS)
    assert re.findall(r"(?m)^a.py:\d+: ([\w.]+)", scan(*options)[1]) == names
    assert list(verdicts(*options)) == [f"a.py:{name}" for name in names]


def test_a_root_leaves_out_the_other_effects(scan):
    write("a.py", ROOTS)
    out = scan("--root=global")[1]
    assert ("call seen" in out, "print" in out) == (True, False)


@pytest.mark.parametrize(
    ("count", "is_terminal", "points"), [(2, True, False), (60, True, True), (60, False, False)]
)
def test_a_long_listing_on_a_terminal_ends_with_a_pointer(
    scan, monkeypatch, count, is_terminal, points
):
    write("a.py", MEDIAN * count)
    monkeypatch.setenv("LINES", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    assert ("--suspects" in scan()[1].splitlines()[-1]) == points
