"""A library is described from outside the package: by an entry point, or to a `Tracer`."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import sideeffect
from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OUTPUT, VALUE, barrier, mutates

POSTBOX = """
import os
from resource import getpagesize


def send(fd, text):
    os.write(fd, text.encode())


def stamp(letter):
    letter.stamp()


def pages(size):
    return -(-size // getpagesize())
"""
DESCRIPTION = """
from sideeffect.rules import Library
from sideeffect.rules.rule import OUTPUT, VALUE, mutates

LIBRARY = Library(
    rules={"resource": {"getpagesize": VALUE}},
    python_rules={"postbox": {"send": OUTPUT, "stamp": mutates()}},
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


def analyse(tracer):
    summary = tracer.analyze(ship)
    print(summary.verdict, [(str(effect.kind), effect.target) for effect in summary.effects])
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
CAPTURED = "['call', 'output'] [];sent;[1]\n"
ANALYSED = "effects [('call', 'log'), ('output', 'postbox')]\n"


def test_without_a_description_the_call_is_refused(run):
    code = """
    try:
        dry_run_and_commit(sideeffect)
    except sideeffect.CaptureError as error:
        print(error.diagnostics[0].code.name)
    """
    assert run(code) == "NO_RULE\n"


def test_capture_and_analyze_use_an_entry_point(run):
    said = run("import postbox; dry_run_and_commit(sideeffect); analyse(sideeffect)", ENTRY_POINT)
    assert said == CAPTURED + ANALYSED


def test_without_a_description_the_verdict_is_unknown(run):
    assert run("import postbox; analyse(sideeffect)").startswith("unknown ")


def test_a_description_is_loaded_when_the_traced_call_imports_its_package(run):
    code = """
    import sys
    sideeffect.capture(len, ())
    assert "postbox_rules" not in sys.modules
    dry_run_and_commit(sideeffect)
    """
    assert run(code, ENTRY_POINT) == "['call', 'call', 'output'] [];sent;[1]\n"


def test_capture_and_analyze_use_a_tracers_description(run):
    code = """
    import postbox, postbox_rules
    tracer = sideeffect.Tracer(libraries=[postbox_rules.LIBRARY])
    dry_run_and_commit(tracer)
    analyse(tracer)
    """
    assert run(code) == CAPTURED + ANALYSED


SHOP = """
import postbox
from postbox import send, stamp

def by_attribute(text): postbox.send(1, text)
def by_name(text): send(1, text)
def by_position(letter): stamp(letter)
def by_keyword(letter): stamp(letter=letter)
def undescribed(): postbox.burn()
"""
SCAN = "from sideeffect.cli import main; print(main(['scan', '--format=json', 'shop.py']) or '')"


@pytest.mark.parametrize("has_source", [True, False])
def test_scan_uses_an_entry_point(run, tmp_path, has_source):
    (tmp_path / "shop.py").write_text(SHOP)
    if not has_source:
        (tmp_path / "postbox.py").unlink()
    functions = json.loads(run(SCAN, ENTRY_POINT))["functions"]
    by_keyword = "effects" if has_source else "unknown"
    assert [each["verdict"] for each in functions] == [*["effects"] * 3, by_keyword, "unknown"]


def test_scan_names_a_broken_entry_point(run, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    code = f"import sys; sys.stderr = sys.stdout; {SCAN}"
    said = run(code, "postbox = postbox_rules:NOTHING")
    assert "the entry point `postbox_rules:NOTHING`" in said
    assert "Traceback" not in said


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


def test_no_analysis_sees_the_description_of_another():
    loud = sideeffect.Tracer(libraries=[Library(rules={"builtins.str": {"upper": barrier("x")}})])
    verdicts = [each.analyze(shout).verdict for each in (sideeffect, loud, sideeffect, loud)]
    assert verdicts == ["pure", "unknown", "pure", "unknown"]


def remember(cache, key):
    cache[key] = True


def look_up(cache):
    remember(key="a", cache=cache)


@pytest.mark.parametrize("name", ["remember", "*"])
def test_only_the_analyser_takes_a_static_rule_at_its_word(name):
    tracer = sideeffect.Tracer(libraries=[Library(static=Static({__name__: {name: VALUE}}))])
    assert sideeffect.analyze(look_up).verdict == "effects"
    assert tracer.analyze(look_up).verdict == "pure"
    assert [effect.kind for effect in tracer.capture(look_up, {}).effects] == ["set_item"]


def test_a_rule_for_a_position_holds_for_its_keyword():
    library = Library(python_rules={__name__: {"remember": mutates()}})
    effects = sideeffect.Tracer(libraries=[library]).analyze(look_up).effects
    assert [(effect.target, effect.method) for effect in effects] == [("cache", "remember")]


def test_a_rule_that_depends_on_the_arguments_is_not_taken_for_its_usual_case():
    library = Library(python_rules={__name__: {"remember": VALUE.unless(bool, mutates())}})
    assert sideeffect.Tracer(libraries=[library]).analyze(look_up).verdict == "effects"


def test_a_python_function_can_be_a_barrier():
    library = Library(python_rules={__name__: {"shout": barrier("wakes the street")}})
    with pytest.raises(sideeffect.CaptureError, match="wakes the street"):
        sideeffect.Tracer(libraries=[library]).capture(lambda: shout("a"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Library(rules={"math.sqrt": OUTPUT}), "by owner and then by name"),
        (lambda: Library(rules={"math": {"sqrt": "pure"}}), "math.sqrt is 'pure', not a Rule"),
        (lambda: Library(static={"math": {}}), "must be a sideeffect.rules.Static"),
        (lambda: Library(static=Static({"math": {"sqrt": "pure"}})), "not a Rule"),
        (lambda: sideeffect.Tracer(libraries=["numpy"]), "must be a sideeffect.rules.Library"),
    ],
)
def test_a_malformed_description_is_rejected(make, message):
    with pytest.raises(TypeError, match=message):
        make()
