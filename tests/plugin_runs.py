"""Runs pytest in a new process with the plugin, whether or not sideeffect is installed."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent


class Run(NamedTuple):
    status: int
    output: str
    failed: set[str]
    data: dict

    @property
    def leaks(self):
        """The test and target of each that is no cache fill."""
        loud = (leak for leak in self.data["leaks"] if not leak["cache_fill"])
        return {(leak["test"].rpartition("::")[2], leak["target"]) for leak in loud}


def write(folder, **modules):
    (folder / "pytest.ini").touch()
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(source).lstrip("\n"), "utf-8")


def run_pytest(folder, *options, path=()):
    """Only the plugins that the options name are loaded besides ours."""
    junit, report = folder / "junit.xml", folder / "report.json"
    junit.unlink(missing_ok=True)
    report.unlink(missing_ok=True)
    asked = any(option.startswith("--sideeffect") for option in options)
    first = [f"--junitxml={junit}", *[f"--sideeffect-json={report}"] * asked]
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT, *path))),
        "PYTEST_PLUGINS": "_sideeffect_pytest",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "COLUMNS": "80",
    }
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *first, *options],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
    failed = {case.get("name") for case in cases if {"failure", "error"} & {p.tag for p in case}}
    data = json.loads(report.read_text("utf-8")) if report.exists() else {}
    return Run(done.returncode, done.stdout + done.stderr, failed, data)
