"""The plugin's settings, its summary, its faults, and the kinds of test that it must live with."""

import json

import pytest

from plugin_runs import run_pytest, write

pytest_plugins = ["pytester"]

APP = """
    STATE = {}
    ITEMS = []
"""
TWO_LEAKS = """
    import app

    def test_one():
        app.STATE["a"] = 1

    def test_two():
        app.ITEMS.append(1)
"""
FOUND = {("test_one", "app.STATE['a']"), ("test_two", "app.ITEMS")}


def test_nothing_is_loaded_without_an_option(tmp_path):
    write(
        tmp_path,
        test_it="""
        import sys, pytest

        @pytest.mark.sideeffect_allow
        def test_it():
            assert "sideeffect" not in sys.modules
        """,
    )
    assert run_pytest(tmp_path, "--strict-markers").status == 0
    assert run_pytest(tmp_path, "--sideeffect=fail", "--sideeffect=off").status == 0


@pytest.mark.parametrize("part", ["sideeffect.rules", "sideeffect.snapshot.restoring"])
def test_a_report_loads_the_tracer_only_for_a_test_that_imports_some_part(tmp_path, part):
    write(
        tmp_path,
        app=APP,
        test_it=f"""
        import sys, app

        def test_leak():
            app.ITEMS.append(1)

        def test_light():
            assert not {{"sideeffect", "bytecode"}} & sys.modules.keys()

        def test_use(request):
            from {part} import __name__
            assert "sideeffect.interpreter" in sys.modules
            import sideeffect

            watcher = request.config.pluginmanager.get_plugin("sideeffect-watcher")
            assert type(watcher) is sideeffect.plugin.watcher.Watcher
            assert len(sideeffect.capture(app.ITEMS.append, 2).effects) == 1

        def test_later_leak():
            app.STATE["a"] = 1
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=report")
    assert (run.status, run.data["faults"]) == (0, [])
    assert run.leaks == {("test_leak", "app.ITEMS"), ("test_later_leak", "app.STATE['a']")}


def test_the_process_is_as_before_after_a_run_inside_it(pytester, monkeypatch):
    import _frozen_importlib as bootstrap

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    before = dict(vars(bootstrap))
    pytester.makepyfile(app=APP, test_it=TWO_LEAKS)
    result = pytester.runpytest_inprocess("-p", "_sideeffect_pytest", "--sideeffect=fail")
    result.assert_outcomes(passed=2, errors=2)
    assert vars(bootstrap) == before


def test_the_json(tmp_path):
    write(tmp_path, app=APP, test_it=TWO_LEAKS)
    data = run_pytest(tmp_path, "--sideeffect-lines").data
    line = {"file": "test_it.py", "line": 4}
    assert (data["version"], data["why"], data["tests"]) == (1, None, 2)
    assert data["leaks"][0] == {
        "test": "test_it.py::test_one",
        "fixture": None,
        "kind": "set_item",
        "target": "app.STATE['a']",
        "old": "<unset>",
        "new": "1",
        "cache_fill": False,
        "location": line,
        "stack": [line],
        "restored": None,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sideeffect-json=."], "is a folder"),
        (["--sideeffect=report", "-o", "sideeffect_packages=my-app"], "'my-app' is not a name"),
        (["--sideeffect-why=test_two"], "Did you mean test_it.py::test_two?"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    write(tmp_path, app=APP, test_it=TWO_LEAKS)
    run = run_pytest(tmp_path, *options)
    assert run.status == pytest.ExitCode.USAGE_ERROR and message in run.output


def test_the_summary_gathers_tests_keys_and_cache_fills(tmp_path):
    write(
        tmp_path,
        app=APP + "    _cache = {}",
        test_it="""
        import app, pytest

        @pytest.mark.parametrize("n", range(30))
        def test_many(n):
            app.ITEMS.append(n)
            app.STATE[n] = app._cache[n] = "\\x1b[2J"
        """,
    )
    lines = run_pytest(tmp_path, "--sideeffect=report", "-q").output.splitlines()
    assert lines[-7:-1] == [
        " sideeffect: 30 of 30 tests left state changed ".center(80, "="),
        r"app.STATE[0]: <unset> -> '\x1b[2J'  (and 29 more in app.STATE[*])",
        "    by test_it.py::test_many[0], and 29 more tests",
        "app.ITEMS: [] -> [0]",
        "    by test_it.py::test_many[0], and 29 more tests",
        "30 tests filled 1 cache (-v lists them)",
    ]
    assert "app._cache[0]" in run_pytest(tmp_path, "--sideeffect=report", "-v").output


def test_many_attributes_are_one_entry_only_if_the_same_test_set_them(tmp_path):
    write(
        tmp_path,
        app="",
        test_it="""
        import app, pytest

        def test_all_at_once():
            app.a = app.b = app.c = app.d = 1

        @pytest.mark.parametrize("name", "wxyz")
        def test_one(name):
            setattr(app, name, 2)
        """,
    )
    lines = run_pytest(tmp_path, "--sideeffect=report", "-q").output.splitlines()
    assert [line for line in lines if line.startswith("app.")] == [
        "app.a: <unset> -> 1  (and 3 more in app.*)",
        *(f"app.{name}: <unset> -> 2" for name in "wxyz"),
    ]
    assert "app.d: " in run_pytest(tmp_path, "--sideeffect=report", "-v").output


def test_patterns_and_the_marker_allow_leaks(tmp_path):
    write(
        tmp_path,
        app=APP,
        test_it="""
        import app, pytest

        def test_ignored():
            app.STATE["log_a"] = app.STATE["b"] = 1

        @pytest.mark.sideeffect_allow("app.ITEMS")
        def test_some():
            app.ITEMS.append(1)
            app.ITEMS2 = 1

        @pytest.mark.sideeffect_allow
        def test_any():
            app.STATE["c"] = 1

        def test_they_stay():
            assert (app.STATE, app.ITEMS) == ({"log_a": 1, "c": 1}, [1])
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=restore", "-o", 'sideeffect_ignore=app.STATE["log*"]')
    assert run.leaks == {("test_ignored", "app.STATE['b']"), ("test_some", "app.ITEMS2")}
    assert run.status == 0


def test_installed_code_is_watched_if_named_or_installed_from_the_project(tmp_path):
    site = tmp_path / "venv" / "site-packages"
    (info := site / "app-1.dist-info").mkdir(parents=True)
    write(site, app=APP)
    write(tmp_path, test_it=TWO_LEAKS)

    def leaks(*options):
        return run_pytest(tmp_path, "--sideeffect=report", *options, path=[site]).leaks

    assert leaks() == set()
    assert leaks("-o", "sideeffect_packages=app") == FOUND
    (info / "METADATA").write_text("Name: app\nVersion: 1\n")
    (info / "RECORD").write_text("app.py,,\n")
    (info / "direct_url.json").write_text(json.dumps({"url": tmp_path.as_uri(), "dir_info": {}}))
    assert leaks() == FOUND


def test_a_wider_fixture_answers_for_what_it_leaves(tmp_path):
    write(
        tmp_path,
        app=APP,
        test_a="""
        import app, pytest

        @pytest.fixture(scope="module")
        def untidy():
            app.STATE["left"] = 1

        @pytest.fixture(scope="module")
        def tidy():
            app.ITEMS.append("mine")
            yield
            app.ITEMS.remove("mine")

        @pytest.fixture(scope="session")
        def lasting():
            app.STATE["lasting"] = 1

        def test_first(untidy, tidy, lasting):
            pass

        def test_last():
            app.ITEMS.append(1)
        """,
        test_b="""
        import app

        def test_after():
            assert (app.STATE, app.ITEMS) == ({"lasting": 1}, [])
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=report")
    assert run.leaks == {("test_last", "app.ITEMS"), ("test_a.py", "app.STATE['left']")}
    assert "by the fixture untidy of test_a.py" in run.output
    assert run_pytest(tmp_path, "--sideeffect=restore").status == 0


def test_a_failure_or_an_expected_one_excuses_no_leak(tmp_path):
    write(
        tmp_path,
        app=APP,
        test_it="""
        import app, pytest

        @pytest.mark.xfail
        def test_expected():
            app.STATE["a"] = 1
            assert False

        @pytest.mark.skip
        def test_skipped():
            pass
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=fail")
    assert (run.status, run.failed) == (1, {"test_expected"})


def test_the_thread_of_a_pool_is_a_leak_unless_the_pool_was_shut_down(tmp_path):
    write(
        tmp_path,
        test_it="""
        from concurrent.futures import ThreadPoolExecutor

        POOLS = [ThreadPoolExecutor(1, name) for name in ("shut", "open")]

        def test_shut():
            POOLS[0].submit(int).result()
            POOLS[0].shutdown()

        def test_open():
            POOLS[1].submit(int).result()
        """,
    )
    leaks = run_pytest(tmp_path, "--sideeffect=report").leaks
    assert {leak for leak in leaks if leak[1].startswith("thread")} == {
        ("test_open", "thread 'open_0'")
    }


def test_the_idle_thread_of_a_pool_that_only_awaits_collection_is_no_leak(tmp_path):
    write(
        tmp_path,
        conftest="import gc; gc.disable()",
        test_it="""
        import time
        from concurrent.futures import ThreadPoolExecutor

        def in_a_cycle(name):
            pool = ThreadPoolExecutor(1, name)
            pool.cycle = pool
            return pool

        def test_idle():
            in_a_cycle("idle").submit(int).result()

        def test_busy():
            in_a_cycle("busy").submit(lambda: time.sleep(1.5))
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=report")
    assert run.leaks == {("test_busy", "thread 'busy_0'")}
    assert "thread 'idle_0'" in [each["target"] for each in run.data["leaks"]]


def test_a_thread_that_came_and_went_gives_no_line_to_its_starter(tmp_path):
    write(
        tmp_path,
        app=APP,
        conftest="""
        import pytest

        @pytest.fixture(scope="session", autouse=True)
        def blind_clocks():
            from sideeffect.snapshot.lines import _Crowd

            _Crowd._read = lambda self: (0, 0, 0, 0)
        """,
        test_it="""
        import functools, threading, app

        def test_it():
            worker = threading.Thread(target=functools.partial(app.ITEMS.append, 1))
            worker.start(); worker.join()
        """,
    )
    (leak,) = run_pytest(tmp_path, "--sideeffect-lines").data["leaks"]
    assert (leak["target"], leak["location"]) == ("app.ITEMS", None)


def test_a_librarys_lazy_class_attribute_is_a_cache_fill_and_a_patch_is_not(tmp_path):
    write(
        tmp_path,
        test_it="""
        from string import Template

        def test_use():
            assert Template("$a").substitute(a=1) == "1"

        def test_patch():
            Template.pattern = None
        """,
    )
    assert run_pytest(tmp_path, "--sideeffect=report").leaks == {
        ("test_patch", "string.Template.pattern")
    }


def test_hooks_between_tests_are_not_charged_to_them(tmp_path):
    write(
        tmp_path,
        app=APP,
        conftest="import app\ndef pytest_runtest_logfinish(nodeid): app.ITEMS.append(nodeid)",
        test_it="def test_a(): pass\ndef test_b(): pass",
    )
    assert run_pytest(tmp_path, "--sideeffect=fail").status == 0


def test_an_import_warns_of_the_line_that_it_would_without_the_plugin(tmp_path):
    write(
        tmp_path,
        old="import warnings\nwarnings.warn('old', stacklevel=2)",
        test_it="""
        def test_it(recwarn):
            import old
            assert recwarn[0].filename == __file__
        """,
    )
    assert run_pytest(tmp_path, "--sideeffect=fail").status == 0


def test_unittest_classes_and_doctests(tmp_path):
    write(
        tmp_path,
        app=APP,
        test_it='''
        import asyncio, unittest, app

        class Cases(unittest.TestCase):
            """
            >>> app.STATE["doc"] = 1
            """
            @classmethod
            def setUpClass(cls):
                cls.rows = []
                app.STATE["class"] = 1
                cls.addClassCleanup(app.STATE.pop, "class")

            def setUp(self):
                self.own = []

            def test_a_clean(self):
                self.own.append(1)

            def test_b_leaks(self):
                with self.subTest():
                    self.rows.append(1)

            def test_c_victim(self):
                self.assertEqual(self.rows, [])

        class Waiting(unittest.IsolatedAsyncioTestCase):
            async def test_waits(self):
                await asyncio.sleep(0)
                app.ITEMS.append(1)
        ''',
    )
    why = "--sideeffect-why=test_it.py::Cases::test_c_victim"
    run = run_pytest(tmp_path, "--doctest-modules", "--sideeffect-lines", why)
    assert run.leaks == {
        ("test_it.Cases", "app.STATE['doc']"),
        ("test_b_leaks", "test_it.Cases.rows"),
        ("test_waits", "app.ITEMS"),
    }
    assert run.data["why"]["location"] == {"file": "test_it.py", "line": 21}
    assert run.failed == {"test_c_victim"}


def test_pytest_asyncio(tmp_path):
    pytest.importorskip("pytest_asyncio")
    write(
        tmp_path,
        app=APP,
        test_it="""
        import asyncio, app, pytest, pytest_asyncio

        pytestmark = pytest.mark.asyncio(loop_scope="module")

        @pytest_asyncio.fixture(scope="module", loop_scope="module")
        async def rows():
            yield []

        async def test_clean(rows):
            await asyncio.gather(asyncio.sleep(0), asyncio.sleep(0.001))

        async def test_leaks(rows):
            await asyncio.sleep(0)
            rows.append(1)

        @pytest.mark.asyncio(loop_scope="function")
        async def test_own_loop():
            await asyncio.sleep(0)
        """,
    )
    run = run_pytest(tmp_path, "-p", "pytest_asyncio.plugin", "--sideeffect-lines")
    assert (run.leaks, run.status) == ({("test_leaks", "rows")}, 0)
    assert run.data["leaks"][0]["location"]["line"] == 14


def test_xdist(tmp_path):
    pytest.importorskip("xdist")
    write(tmp_path, app=APP, test_it=TWO_LEAKS)
    run = run_pytest(tmp_path, "-p", "xdist.plugin", "-n2", "--sideeffect=fail")
    assert (run.leaks, run.failed) == (FOUND, {"test_one", "test_two"})
    assert "2 of 2 tests left state changed" in run.output


def test_coverage_is_the_same_and_lines_are_found(tmp_path):
    pytest.importorskip("pytest_cov")
    write(tmp_path, app=APP, test_it=TWO_LEAKS)
    cover = ["-p", "pytest_cov.plugin", "--cov=.", "--cov-fail-under=100"]
    run = run_pytest(tmp_path, *cover, "--sideeffect-lines")
    assert (run.leaks, run.status) == (FOUND, 0)
    assert [leak["location"]["line"] for leak in run.data["leaks"]] == [4, 7]


def test_random_order(tmp_path):
    pytest.importorskip("pytest_randomly")
    write(tmp_path, app=APP, test_it=TWO_LEAKS + "\n    def test_clean(): pass")
    run = run_pytest(tmp_path, "-p", "pytest_randomly", "--sideeffect=report")
    assert (run.leaks, run.status) == (FOUND, 0)


def test_a_fault_of_ours_is_a_warning_and_later_tests_are_watched(tmp_path):
    write(
        tmp_path,
        app=APP,
        test_it=TWO_LEAKS,
        conftest="""
        from sideeffect.plugin.judge import Judge

        def broken(*_):
            Judge.leaks = usual
            raise KeyError("ours")

        usual, Judge.leaks = Judge.leaks, broken
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=report", "-Werror")
    assert (run.status, run.leaks) == (0, {("test_two", "app.ITEMS")})
    assert "PytestWarning: sideeffect met a fault of its own" in run.output


def test_globals_that_a_library_is_known_to_generate_are_cache_fills(tmp_path):
    pytest.importorskip("networkx")
    write(
        tmp_path,
        test_it="""
        from networkx.utils import decorators

        def test_compiles():
            assert decorators.argmap(abs, 0)(lambda n: n)(-1) == 1

        def test_leaks():
            decorators.extra = abs
        """,
    )
    run = run_pytest(tmp_path, "--sideeffect=report", "-o", "sideeffect_packages=networkx")
    assert run.leaks == {("test_leaks", "networkx.utils.decorators.extra")}
    assert any(".argmap_abs_" in leak["target"] for leak in run.data["leaks"])
