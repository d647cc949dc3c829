"""A library is described from outside the package: by an entry point, or to a `Tracer`."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import sideeffect
from sideeffect.rules import Library
from sideeffect.rules.rule import OUTPUT, barrier

POSTBOX = """
import os
from resource import getpagesize


def send(fd, text):
    os.write(fd, text.encode())


def pages(size):
    return -(-size // getpagesize())
"""
DESCRIPTION = """
from sideeffect.rules import Library
from sideeffect.rules.rule import OUTPUT, VALUE

LIBRARY = Library(
    rules={"resource": {"getpagesize": VALUE}},
    python_rules={"postbox": {"send": OUTPUT}},
)
"""
PROGRAM = """
import sideeffect


def ship(log, text):
    import postbox

    log.append(postbox.pages(len(text)))
    postbox.send(1, text)


def dry_run_and_commit(tracer):
    log = []
    capture = tracer.capture(ship, log, "sent;")
    print([str(effect.kind) for effect in capture.effects], log, end=";", flush=True)
    capture.commit()
    print(log)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "postbox.py").write_text(POSTBOX)
    (tmp_path / "postbox_rules.py").write_text(DESCRIPTION)
    (tmp_path / "program.py").write_text(PROGRAM)
    root = Path(sideeffect.__file__).parent.parent
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(root)])}

    def run(code, entry_point=None):
        if entry_point:
            info = tmp_path / "postbox_rules-1.dist-info"
            info.mkdir(exist_ok=True)
            (info / "METADATA").write_text("Name: postbox-rules\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[sideeffect.libraries]\n{entry_point}\n")
        command = [sys.executable, "-c", f"from program import *\n{textwrap.dedent(code)}"]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + "".join(done.stderr.splitlines()[-1:] if done.returncode else [])

    return run


ENTRY_POINT = "postbox = postbox_rules:LIBRARY"


def test_without_a_description_the_call_is_refused(run):
    code = """
    try:
        dry_run_and_commit(sideeffect)
    except sideeffect.CaptureError as error:
        print(error.diagnostics[0].code.name)
    """
    assert run(code) == "NO_RULE\n"


def test_capture_uses_an_entry_point(run):
    said = run("import postbox; dry_run_and_commit(sideeffect)", ENTRY_POINT)
    assert said == "['call', 'output'] [];sent;[1]\n"


def test_a_description_is_loaded_when_the_traced_call_imports_its_package(run):
    code = """
    import sys
    sideeffect.capture(len, ())
    assert "postbox_rules" not in sys.modules
    dry_run_and_commit(sideeffect)
    """
    assert run(code, ENTRY_POINT) == "['call', 'call', 'output'] [];sent;[1]\n"


def test_capture_uses_a_tracers_description(run):
    code = """
    import postbox, postbox_rules
    dry_run_and_commit(sideeffect.Tracer(libraries=[postbox_rules.LIBRARY]))
    """
    assert run(code) == "['call', 'output'] [];sent;[1]\n"


@pytest.mark.parametrize(
    ("value", "cause"),
    [("postbox_rules:NOTHING", "AttributeError"), ("postbox_rules:VALUE", "is a Rule, not a")],
)
def test_a_broken_entry_point_is_named(run, value, cause):
    said = run("import postbox; dry_run_and_commit(sideeffect)", f"postbox = {value}")
    assert said.startswith(f"ImportError: the entry point `{value}`")
    assert cause in said


def shout(text):
    return text.upper()


def test_a_description_reaches_only_its_own_tracer():
    rules = {"builtins.str": {"upper": barrier("is too loud")}}
    with pytest.raises(sideeffect.CaptureError, match="is too loud"):
        sideeffect.Tracer(libraries=[Library(rules=rules)]).capture(shout, "a")
    assert sideeffect.capture(shout, "a").result == "A"


def test_a_python_function_can_be_a_barrier():
    library = Library(python_rules={__name__: {"shout": barrier("wakes the street")}})
    with pytest.raises(sideeffect.CaptureError, match="wakes the street"):
        sideeffect.Tracer(libraries=[library]).capture(lambda: shout("a"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Library(rules={"math.sqrt": OUTPUT}), "by owner and then by name"),
        (lambda: Library(rules={"math": {"sqrt": "pure"}}), "math.sqrt is 'pure', not a Rule"),
        (lambda: sideeffect.Tracer(libraries=["numpy"]), "must be a sideeffect.rules.Library"),
    ],
)
def test_a_malformed_description_is_rejected(make, message):
    with pytest.raises(TypeError, match=message):
        make()
