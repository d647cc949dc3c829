"""`sideeffect trace` in a process of its own, with real streams and files beside the target."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

APP = """\
import sys
from sys import stdout
import bytecode, json, html
print("loading")
def run(xs):
    print(1, file=sys.stderr)
    print(2)
    stdout.write("3")
    xs.append(bytecode.MINE + json.MINE + html.MINE)
"""


@pytest.mark.parametrize("inside", [False, True])
def test_streams_and_siblings_keep_their_names(tmp_path, inside):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    for name in ("bytecode", "json", "html"):
        (folder / f"{name}.py").write_text("MINE = 1\n")
    arguments = [folder / "app.py", "run([])", "--format", "json", "--html", "out.html"]
    done = subprocess.run(
        [sys.executable, "-m", "sideeffect", "trace", *arguments],
        cwd=folder if inside else tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.stderr == "loading\n"
    effects = json.loads(done.stdout)["effects"]
    assert [each["target"] for each in effects] == ["sys.stderr", "sys.stdout", "sys.stdout", "xs"]
    assert effects[-1]["new"] == "xs.append(3)"
