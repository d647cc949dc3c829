"""A baseline that the first release wrote, whose analyser saw less."""

import json
import shutil
from pathlib import Path

import pytest
from scan_projects import write

STORED = Path(__file__).with_name("stored")
OPTION = "--baseline=baseline.json"


@pytest.fixture(autouse=True)
def stored(in_a_project):
    for name in ("depot.py", "baseline.json"):
        shutil.copy(STORED / name, name)


def edit(old, new):
    source = Path("depot.py").read_text()
    assert source.count(old) == 1
    write("depot.py", source.replace(old, new))


def test_unchanged_code_passes_though_more_is_seen(scan):
    before = json.loads(Path("baseline.json").read_text())["files"]["depot.py"]
    assert (scan(OPTION)[0], scan(OPTION, "--suspects")[0]) == (0, 0)
    scan(OPTION, "--update-baseline")
    after = json.loads(Path("baseline.json").read_text())["files"]["depot.py"]
    grown = {name for name, keys in after.items() if not set(keys) <= set(before.get(name, ()))}
    assert grown >= {"Depot.load", "packed", "put", "rename", "smallest", "wipe"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return sum(prices)", "return prices.pop()"),
        ("return sum(prices)", "shutil.rmtree(prices)"),
        ("return sum(prices)", "prices.frobnicate()"),
        ("items.append(1)", "items.append(1); print()"),
        ("    shutil.rmtree(folder)", "    shutil.rmtree(folder)\n    folder.gone = True"),
        ("def total(", "def new(xs):\n    xs.clear()\ndef total("),
    ],
)
def test_a_change_to_the_code_still_fails(scan, old, new):
    edit(old, new)
    status, out, _ = scan(OPTION)
    assert (status, out.endswith("; 1 failure\n")) == (1, True)


def test_a_new_suspect_fails(scan):
    edit("return sum(prices)", "prices.sort()\n    return prices[0]")
    assert scan(OPTION, "--suspects")[0] == 1


def test_updating_one_file_keeps_the_allowance_of_the_others(scan):
    write("other.py", "def f(xs):\n    xs.pop()\n")
    scan(OPTION, "--update-baseline", "other.py")
    assert scan(OPTION)[0] == 0


def test_a_baseline_of_this_release_holds_what_is_now_seen(scan):
    scan(OPTION, "--update-baseline")
    edit("shutil.rmtree(folder)", "shutil.rmtree(folder); open(folder)")
    assert scan(OPTION)[0] == 1


@pytest.mark.parametrize(("filled", "status"), [("self.rows", 0), ("other", 1)])
def test_a_callee_may_fill_an_attribute_that_the_function_sets(scan, filled, status):
    start = f"def start(self, other):\n self.rows = self.rows or []\n fill({filled})\n"
    write("depot.py", f"def fill(rows):\n rows.append(1)\n{start}")
    accepted = {"fill": ["call rows"], "start": ["set_attr self.rows"]}
    write("baseline.json", json.dumps({"version": 1, "files": {"depot.py": accepted}}))
    assert scan(OPTION)[0] == status
