"""Holds each option to the labels in `leaky/suite.py`."""

import ast
import shutil
from pathlib import Path

import pytest

from plugin_runs import run_pytest, write

SOURCE = Path(__file__).with_name("leaky")
BODY = ast.parse((SOURCE / "suite.py").read_text("utf-8")).body
TESTS = {node.name: ast.get_docstring(node) for node in BODY if isinstance(node, ast.FunctionDef)}
LEAKS = {name: word for name, word in TESTS.items() if name.startswith("test_leak_")}
VICTIMS = {name.replace("leak", "victim") for name in LEAKS}
CACHE_FILL = "test_leak_cache_under_a_patch"


@pytest.fixture
def project(tmp_path):
    shutil.copytree(SOURCE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "suite.py").rename(tmp_path / "test_suite.py")
    write(tmp_path)
    return tmp_path


def named(run):
    """By test, the entry for the target that its label names."""
    found = {}
    for leak in run.data["leaks"]:
        test = leak["test"].rpartition("::")[2]
        if LEAKS.get(test, "\0") in leak["target"] and leak["cache_fill"] == (test == CACHE_FILL):
            found[test] = leak
    return found


def test_the_labels_hold_without_the_plugin(project):
    assert run_pytest(project).failed == VICTIMS
    assert run_pytest(project, "-k", "not test_leak_").failed == set()


def test_report_names_each_leak_and_changes_no_outcome(project):
    run = run_pytest(project, "--sideeffect=report")
    assert named(run).keys() == LEAKS.keys()
    assert [leak for leak in run.leaks if leak[0].startswith("test_clean_")] == []
    assert (run.failed, run.data["faults"]) == (VICTIMS, [])
    summary = run.output.partition("= sideeffect:")[2].partition("short test summary")[0]
    assert len(summary.splitlines()) <= 24 and "more targets (-v lists them)" in summary


def test_lines_are_those_that_made_the_leaks(project):
    run = run_pytest(project, "--sideeffect-lines")
    assert run.failed == VICTIMS
    lines = {
        test: (project / at["file"]).read_text().splitlines()[at["line"] - 1]
        for test, leak in named(run).items()
        if (at := leak["location"])
    }
    assert {test for test, line in lines.items() if line.endswith("# leak")} == LEAKS.keys()


def test_restore_cures_the_victims_or_says_that_it_cannot(project):
    run = run_pytest(project, "--sideeffect=restore")
    stuck = {test for test, leak in named(run).items() if not leak["restored"]}
    assert stuck == {"test_leak_context_variable", "test_leak_counter"}
    assert run.failed == {test.replace("leak", "victim") for test in stuck}
    assert "shop.NUMBERS: count(1) -> count(2)  (NOT put back)" in run.output


def test_fail_fails_the_tests_that_leak(project):
    run = run_pytest(project, "--sideeffect=fail", "-k", "not test_victim_")
    assert run.failed == LEAKS.keys() - {CACHE_FILL}
    assert "State was left changed:\n  shop.mode: 'live' -> 'test'\n" in run.output


@pytest.mark.parametrize("kind", ["closure", "cache_under_a_patch", "session_fixture", "handler"])
def test_why_finds_the_cause_in_a_few_runs(project, kind):
    run = run_pytest(project, f"--sideeffect-why=test_suite.py::test_victim_{kind}")
    why = run.data["why"]
    assert why["test"] == f"test_suite.py::test_leak_{kind}"
    assert LEAKS[f"test_leak_{kind}"] in why["target"]
    assert run.failed == VICTIMS
    assert int(run.data["verdict"][-1].split()[4]) <= 12
