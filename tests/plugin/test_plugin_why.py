"""`--sideeffect-why` where the cause is hard to tell, and where there is none."""

import textwrap

import pytest

from plugin_runs import run_pytest, write


def ask(folder, source, *options):
    head = "import gc, os, pathlib, pytest, app\n"
    modules = {"app": "STATE = {}\nITEMS = []", "extension": "import app\napp.STATE['e'] = 1"}
    write(folder, **modules, test_it=head + textwrap.dedent(source))
    run = run_pytest(folder, "--sideeffect-why=test_it.py::test_victim", *options)
    assert run.data["faults"] == []
    return run


CAUSES = {
    "one of many appends": """
        @pytest.mark.parametrize("n", range(10))
        def test_before(n): app.ITEMS.append(n)
        def test_cause(): app.ITEMS.append("bad")
        @pytest.mark.parametrize("n", range(10))
        def test_after(n): app.ITEMS.append(n)
        def test_victim(): assert "bad" not in app.ITEMS
    """,
    "the last to spoil it": """
        def test_spoils(): app.STATE["a"] = "bad"
        def test_mends(): app.STATE["a"] = "good"
        def test_cause(): app.STATE["a"] = "bad"
        def test_victim(): assert app.STATE.get("a") != "bad"
    """,
    "a fixture of the last test in its module": """
        @pytest.fixture(scope="module")
        def rows():
            yield []
            print("torn down")
        def test_cause(rows): rows.append(1)
        def test_victim(rows): assert not rows
    """,
    "read by a fixture that the victim is the first to need": """
        @pytest.fixture(scope="session")
        def mode(): assert "MODE" not in os.environ
        def test_cause(): os.environ["MODE"] = "x"
        def test_victim(mode): pass
    """,
    "another test's fixture": """
        @pytest.fixture(scope="session")
        def mode(): os.environ["MODE"] = "x"
        def test_cause(mode): pass
        def test_victim(): assert "MODE" not in os.environ
    """,
    "an import": """
        def test_other(): app.ITEMS.append(1)
        def test_cause(): import extension
        def test_victim(): assert not app.STATE
    """,
    "a victim that leaks too": """
        def test_cause(): app.ITEMS.append(1)
        def test_victim():
            app.ITEMS.append(2)
            assert app.ITEMS == [2]
        def test_after(): assert app.ITEMS == [1, 2]
    """,
}


@pytest.mark.parametrize("source", CAUSES.values(), ids=CAUSES)
def test_the_cause_is_named(tmp_path, source):
    run = ask(tmp_path, source)
    assert run.data["why"]["test"] == "test_it.py::test_cause"
    assert run.failed == {"test_victim"}


def test_two_changes_that_only_fail_together(tmp_path):
    source = """
        def test_first(): app.STATE["a"] = 1
        def test_other(): app.STATE["z"] = 1
        def test_second(): app.STATE["b"] = 1
        def test_victim(): assert not {"a", "b"} <= app.STATE.keys()
    """
    run = ask(tmp_path, source, "-x")
    assert run.data["why"]["target"] == "app.STATE['b']"
    assert (
        "It takes this too: app.STATE['a']: <unset> -> 1, by test_it.py::test_first" in run.output
    )


def test_only_the_victim_is_run_again(tmp_path):
    source = """
        def note(text):
            with open("runs", "a") as file: file.write(text)
        def test_cause(): note("c"); app.ITEMS.append(1)
        def test_victim(): note("v"); assert not app.ITEMS
        def test_after(): note("a")
    """
    assert "1 failed, 2 passed" in ask(tmp_path, source).output
    assert (tmp_path / "runs").read_text() == "cvvva"


VERDICTS = {
    "It did not fail in this run": "def test_victim(): pass",
    "It fails alone too": "def test_other(): app.ITEMS.append(1)\ndef test_victim(): assert False",
    "It passes alone, but no change that was seen": """
        def test_cause(): gc.disable()
        def test_victim(): assert gc.isenabled()
    """,
    "It did not fail in the same way": """
        def test_victim():
            was_there = os.path.exists("file")
            pathlib.Path("file").touch()
            assert was_there
    """,
}


@pytest.mark.parametrize("verdict", VERDICTS)
def test_it_says_when_there_is_no_cause(tmp_path, verdict):
    run = ask(tmp_path, VERDICTS[verdict])
    assert run.data["why"] is None and verdict in run.output
