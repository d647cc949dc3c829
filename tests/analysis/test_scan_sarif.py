"""SARIF, against its schema and what GitHub asks of it."""

import json
from pathlib import Path

import pytest
from scan_projects import write

from sideeffect.analysis.scan import sarif

SCHEMA = Path(__file__).with_name("stored") / "sarif-2.1.0-rtm.5.json"
CHAIN = """
def put(d):
    "😀é"; d['k'] = 1
def outer(d, job):
    return len(d), put(d), job.run()
"""


def run_of(scan, *options):
    (run,) = json.loads(scan("--format=sarif", *options)[1])["runs"]
    return run


@pytest.mark.parametrize("options", [[], ["--suspects"], ["--check"]])
def test_it_meets_the_schema(scan, options):
    jsonschema = pytest.importorskip("jsonschema")
    write("a b.py", "import sideeffect" + CHAIN.replace("def outer", "@sideeffect.pure\ndef outer"))
    write("broken.py", b"\xff\xfe")
    document = json.loads(scan("--format=sarif", *options)[1])
    assert document["runs"][0]["results"]
    jsonschema.validate(document, json.loads(SCHEMA.read_text()))


def test_every_rule_has_descriptions_and_help(scan):
    for rule in run_of(scan)["tool"]["driver"]["rules"]:
        texts = [rule[key]["text"] for key in ("shortDescription", "fullDescription", "help")]
        assert all(0 < len(text) <= 1024 for text in texts)


def test_a_flow_leads_from_the_call_to_the_write_with_columns_in_utf16(scan):
    write("a.py", CHAIN)
    (flow,) = run_of(scan)["results"][1]["codeFlows"]
    shown = []
    for step in flow["threadFlows"][0]["locations"]:
        region = step["location"]["physicalLocation"]["region"]
        units = CHAIN.split("\n")[region["startLine"] - 1].encode("utf-16-le")
        span = units[2 * region["startColumn"] - 2 : 2 * region["endColumn"] - 2]
        shown.append(span.decode("utf-16-le"))
    assert shown == ["put(d)", "d['k']"]


def test_fingerprints_differ_and_survive_a_move(scan):
    def fingerprints(source):
        write("a.py", source)
        return [
            each["partialFingerprints"]["primaryLocationLineHash"]
            for each in run_of(scan)["results"]
        ]

    source = CHAIN + "def twice(d):\n    d.pop()\n    d.pop()\n"
    found = fingerprints(source)
    assert len(set(found)) == len(found) == 5
    assert fingerprints("\n\n" + source) == found


def test_results_are_capped_and_that_is_said(scan, monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 2)
    write("a.py", CHAIN)
    run = run_of(scan)
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert [len(each["stacks"][0]["frames"]) for each in run["results"]] == [1, 1]
    assert "only 2 of 3 results" in note["message"]["text"]
