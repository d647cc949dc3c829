"""`watch` and `watching`: what they find, how they name it, and what they leave alone."""

import array
import asyncio
import collections
import contextvars
import dataclasses
import decimal
import functools
import gc
import io
import json
import logging
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
from xml.etree import ElementTree

import pytest

import sideeffect
from sideeffect import MISSING, CaptureError, Limits, Tracer, watch, watching
from sideeffect.libraries.process import idle_pool_of, is_ending
from sideeffect.report import table, to_html, to_json
from sideeffect.testing import assert_unchanged

COUNT = 0
_patterns = {}
REGISTRY = {}
MODE = contextvars.ContextVar("mode")


@dataclasses.dataclass
class Box:
    item: object = None


class Slots:
    __slots__ = ("a", "b")


class Plugins:
    names = ()


def changes(run):
    return [str(effect) for effect in run.effects if not effect.cache_fill]


def reinserted(x):
    x["a"] = x.pop("a")


CASES = {
    "item": (lambda: {"a": 1}, lambda x: x.update(a=2), "x['a']: 1 -> 2"),
    "deleted": (lambda: {"a": 1, "b": 2}, lambda x: x.pop("a"), "x['a']: 1 -> <unset>"),
    "key type": (lambda: {"a": 1}, lambda x: x.update(a=True), "x['a']: 1 -> True"),
    "order": (lambda: {"a": 1, "b": 2}, reinserted, "x: keys reordered: ['a', 'b'] -> ['b', 'a']"),
    "ordered": (
        lambda: collections.OrderedDict(a=1, b=2),
        lambda x: x.move_to_end("a"),
        "x: keys reordered: ['a', 'b'] -> ['b', 'a']",
    ),
    "default": (lambda: collections.defaultdict(list), lambda x: x[1], "x[1]: <unset> -> []"),
    "nested": (lambda: ([Box([1])],), lambda x: x[0][0].item.clear(), "x[0][0].item: [1] -> []"),
    "sorted": (lambda: [2, 1], lambda x: x.sort(), "x: [2, 1] -> [1, 2]"),
    "long": (
        lambda: list(range(99)),
        lambda x: x.insert(5, "a"),
        "x: 99 -> 100 items: gained ['a'] at 5",
    ),
    "set": (lambda: {1}, lambda x: x.add(2), "x: {1} -> {1, 2}"),
    "deque": (lambda: collections.deque([1], 1), lambda x: x.append(2), "x[0]: 1 -> 2"),
    "slot": (Slots, lambda x: setattr(x, "b", 1), "x.b: <unset> -> 1"),
    "swapped dict": (Box, lambda x: setattr(x, "__dict__", {"item": 1}), "x.item: None -> 1"),
    "user dict": (collections.UserDict, lambda x: x.update(a=1), "x['a']: <unset> -> 1"),
    "bytes": (lambda: bytearray(b"a"), lambda x: x.extend(b"b"), "x: b'a' -> b'ab'"),
    "array": (lambda: array.array("B", [1]), lambda x: x.append(2), r"x: b'\x01' -> b'\x01\x02'"),
    "stream": (lambda: io.StringIO("ab"), lambda x: x.read(), "x: position 0 -> 2"),
    "closed": (lambda: io.BytesIO(b"a"), lambda x: x.close(), "x.closed: False -> True"),
    "iterator": (lambda: iter([1, 2]), lambda x: next(x), "x: advanced"),
    "lock": (threading.Lock, lambda x: x.acquire(), "x: unlocked -> locked"),
    "local": (threading.local, lambda x: setattr(x, "a", 1), "x.a: <unset> -> 1"),
    "xml": (
        lambda: ElementTree.fromstring("<a><b/></a>"),
        lambda x: x[0].set("k", "v"),
        "x[0].attrib['k']: <unset> -> 'v'",
    ),
    "random": (lambda: random.Random(1), lambda x: x.random(), "x: drawn from or seeded"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_named_and_undone(name):
    make, change, expected = CASES[name]
    value = make()
    with watching(x=value) as both:
        run = watch(change, value)
        run.undo()
    assert (changes(run), changes(both)) == ([expected], [])
    assert not [target for target in run.unseen if target.startswith("x")]


def test_what_is_put_back_or_equal_is_nothing():
    def patch(row):
        row["n"] = int("1000")
        with mock.patch.dict(REGISTRY, a=1), mock.patch("json.dumps"), mock.patch("builtins.len"):
            row["state"] = "busy"
        row["state"] = "new"

    assert changes(watch(patch, {"state": "new", "n": 1000})) == []


def test_self_closure_defaults_globals_and_classes_go_by_their_names():
    total, seen = 0, []

    class Cart(Box):
        def add(self, item, log=[]):  # noqa: B006
            global COUNT
            nonlocal total
            self.item = item
            total += 1
            seen.append(item)
            log.append(item)
            COUNT += 1
            Plugins.names = ("csv",)

    run = watch(Cart().add, "pen")
    run.undo()
    assert [(effect.kind, effect.target) for effect in run.effects] == [
        ("set_attr", "self.item"),
        ("set_cell", "total"),
        ("change", "seen"),
        ("change", "log"),
        ("set_global", "COUNT"),
        ("set_attr", "Plugins.names"),
    ]
    assert (total, seen, COUNT, Plugins.names) == (0, [], 0, ())


def test_a_callbacks_closure_goes_by_its_variables():
    items = []
    run = watch(lambda box: box.item(1), Box(lambda n: items.append(n)))
    assert changes(run) == ["box.item.<closure>.items: [] -> [1]"]


def test_another_package_is_watched_for_patches_or_whole_if_named(monkeypatch):
    module = types.ModuleType("installed")
    vars(module).update(__file__="/site-packages/installed.py", rows=[])
    monkeypatch.setitem(sys.modules, "installed", module)

    def meddle():
        sys.modules["installed"].rows.append(1)
        json.dumps = None

    for tracer, more in ((Tracer(), []), (Tracer(modules=["installed"]), ["installed.rows"])):
        run = tracer.watch(meddle)
        run.undo()
        assert [effect.target for effect in run.effects] == [*more, "json.dumps"]


def test_a_worker_is_waited_for_only_after_the_shutdown_of_its_pool():
    real_join = threading.Thread.join
    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(threading.current_thread).result()
        while idle_pool_of(worker) is not pool:
            real_join(worker, 0.001)
        with mock.patch.object(threading.Thread, "join", autospec=True) as join:
            assert not is_ending(worker)
            assert not join.called
            join.side_effect = lambda thread, _: real_join(thread)
            pool.shutdown(wait=False)
            assert is_ending(worker)


def test_other_decimal_contexts_do_not_hide_the_current_one():
    def meddle():
        decimal.getcontext().prec = 5
        others[0].set(decimal.Context(prec=6))

    def run():
        for variable in others:
            variable.set(decimal.Context(prec=9))
        return {effect.target for effect in watch(meddle).effects}

    others = [contextvars.ContextVar(f"other{n}") for n in range(50)]
    assert contextvars.Context().run(run) == {
        "decimal.getcontext().prec",
        "ContextVar('other0').get()",
    }


def test_the_process_is_watched_and_put_back(tmp_path):
    def meddle():
        os.environ["WATCHED"] = "1"
        os.chdir(tmp_path)
        sys.path.append("nowhere")
        sys.modules["pretended"] = mock.Mock()
        sys.stdin = io.StringIO()
        logging.getLogger("watched.app").setLevel(10)
        warnings.filterwarnings("ignore", "watched")
        random.seed(1)
        MODE.set("b")
        decimal.getcontext().prec = 5
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    token = MODE.set("a")
    with watching() as both:
        run = watch(meddle)
        run.undo()
    MODE.reset(token)
    assert changes(both) == []
    assert {effect.target for effect in run.effects if not effect.cache_fill} == {
        "os.environ['WATCHED']",
        "os.getcwd()",
        "sys.path",
        "sys.modules['pretended']",
        "sys.stdin",
        "logging.getLogger('watched.app').level",
        "warnings.filters",
        "random.getstate()",
        "ContextVar('mode').get()",
        "decimal.getcontext().prec",
        "signal.getsignal(signal.SIGTERM)",
    }


def test_files_are_net_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("kept", "moved", "gone", "edited"):
        (tmp_path / name).write_text(name)

    def work(folder):
        (folder / "new").write_text("a")
        (folder / "scratch").write_text((folder / "kept").read_text())
        os.remove("scratch")
        os.rename("moved", "there")
        os.remove("gone")
        (folder / "edited").write_text("EDITED")
        os.mkdir("folder")

    assert [
        (effect.kind, effect.target)
        for effect in watch(work, tmp_path).effects
        if not effect.cache_fill
    ] == [
        ("create_file", "new"),
        ("move_file", "moved"),
        ("del_file", "gone"),
        ("write_file", "edited"),
        ("create_dir", "folder"),
    ]


def test_processes_connections_and_threads_are_effects():
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait, name="worker")

    def start(address):
        subprocess.run([sys.executable, "-SIc", ""], check=True)
        socket.create_connection(address).close()
        thread.start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        run = watch(start, server.getsockname())
    stop.set()
    thread.join()
    started = [effect.target.split()[0] for effect in run.effects if effect.kind == "start"]
    assert started == ["process", "connection", "thread"]


def test_an_exception_is_kept_by_a_call_and_passes_through_a_block():
    def fail(rows):
        rows.append(1)
        raise SystemExit(3)

    run = watch(fail, rows := [])
    assert (run.result, run.exception.code, changes(run)) == (None, 3, ["rows: [] -> [1]"])
    with pytest.raises(SystemExit), watching(rows=rows) as block:
        with pytest.raises(RuntimeError, match="once it has ended"):
            _ = block.effects
        fail(rows)
    assert changes(block) == ["rows: [1] -> [1, 1]"]


def test_a_block_works_in_a_coroutine():
    async def main(order):
        with watching(order=order) as run:
            await asyncio.sleep(0)
            order["paid"] = True
        return run

    (effect,) = asyncio.run(main({})).effects
    assert (effect.old, effect.new) == (MISSING, True)
    assert effect.location.line == main.__code__.co_firstlineno + 3


@pytest.mark.parametrize("engine", [watch, sideeffect.capture])
def test_a_body_that_has_not_run_is_mentioned(engine):
    def numbers(rows):
        yield rows.pop()

    run = engine(numbers, [1])
    assert table(run).endswith("the body of the generator has not run")
    assert "has not run" in repr(run)
    assert json.loads(to_json(run))["body_not_run"]


class Report:
    def __init__(self):
        self._cache, self._items, self.cache_size = {}, {}, None

    @functools.cached_property
    def total(self):
        return 1


@pytest.mark.parametrize("engine", [watch, sideeffect.capture])
def test_cache_fills_need_evidence_and_fold_to_one_line(engine):
    def fill(report, cache):
        report._cache["a"] = _patterns["a"] = report.total
        report._items["a"] = REGISTRY["a"] = report.cache_size = cache["a"] = 1

    run = engine(fill, Report(), {})
    _patterns.clear()
    REGISTRY.clear()
    fills = {effect.target for effect in run.effects if effect.cache_fill}
    assert fills == {"report.total", "report._cache['a']", "_patterns['a']"}
    assert len(run.effects) == 7
    assert len([line for line in table(run).splitlines() if "cache_fill" in line]) == 1


def test_what_cannot_be_looked_into_is_said():
    database = sqlite3.connect(":memory:")
    run = watch(lambda db: db.execute("create table t (a)").close(), database)
    with pytest.raises(AssertionError, match="cannot be looked into: db"):
        assert_unchanged(lambda db: None, database)
    database.close()
    assert run.unseen[0] == json.loads(to_json(run))["unseen"][0] == "db"
    assert "no effects; could not look into db" in table(run).splitlines()[-1]
    assert "Could not look into db" in to_html(run)


def test_past_the_limit_the_rest_is_unseen():
    tracer = Tracer(limits=Limits(picture=100))
    run = tracer.watch(lambda few, many: (few.pop(), many.pop()), [1], list(range(500)))
    assert (changes(run), run.unseen[0]) == (["few: [1] -> []"], "many")


def test_a_large_global_is_unseen_unless_code_names_it():
    space = {"__name__": "script", "idle": [0] * 20_000, "used": [0] * 20_000}
    exec("def bump():\n    used[7] += 1", space)
    run = watch(space["bump"])
    assert (changes(run), run.unseen) == (["used[7]: 0 -> 1"], ("idle",))
    assert Tracer(modules=["script"]).watch(space["bump"]).unseen == ()


def test_undo_refuses_with_nothing_changed():
    row = {"a": 1, "b": 1}
    run = watch(lambda row: row.update(a=2, b=2), row)
    row["b"] = 3
    with pytest.raises(CaptureError, match=r"`row\['b'\]` has changed again"):
        run.undo()
    assert row == {"a": 2, "b": 3}
    row.update(b=2, c=1)
    run.undo()
    assert row == {"a": 1, "b": 1, "c": 1}
    with pytest.raises(CaptureError, match="undone before"):
        run.undo()

    run = watch(lambda row, numbers: row.update(a=next(numbers)), row, (n for n in (7, 8)))
    with pytest.raises(CaptureError, match="`numbers` cannot be put back"):
        run.undo()
    assert row["a"] == 7


def test_a_picture_runs_none_of_the_users_code():
    calls = []

    def hook(name, result):
        return lambda *_: calls.append(name) or result

    results = {"__eq__": False, "__hash__": 1, "__repr__": "", "__len__": 0, "__getattribute__": 0}
    hooks = {name: hook(name, result) for name, result in {**results, "__iter__": 0}.items()}
    meta = type("Meta", (type,), hooks)
    values = [meta("Nosy", (base,), hooks)() for base in (object, dict, list, set, tuple, int, str)]
    holder = {"keys": dict.fromkeys(values[:1]), "members": set(values[:1]), "values": values}
    calls.clear()
    run = watch(lambda holder: [each.clear() for each in holder.values()], holder)
    assert (len(changes(run)), table(run).count("\n"), calls) == (3, 5, [])


def test_the_picture_goes_with_the_call():
    rows = [Box(), Box()]
    kept = weakref.ref(rows[1])
    gc.disable()
    try:
        run = watch(lambda rows: setattr(rows[0], "item", 1), rows)
        del rows[1]
        assert (kept(), len(run.effects)) == (None, 1)
    finally:
        gc.enable()


def test_an_object_that_the_call_drops_is_finalized():
    class Handle:
        def __init__(self, log):
            self.log = log

        def __del__(self):
            self.log.append("closed")

    def close(box, log):
        box.item = None
        return list(log)

    box = Box([Box(Handle(log := []))])
    run = watch(close, box, log)
    assert (run.result, [effect.target for effect in run.effects]) == (
        ["closed"],
        ["box.item", "log"],
    )
    with pytest.raises(CaptureError, match=r"`box\.item` cannot be put back"):
        run.undo()


def test_an_object_with_a_finalizer_can_be_taken_out_and_put_back():
    def swap(box):
        held, box.item = box.item, None
        box.item = held

    box = Box(Box())
    weakref.finalize(box.item, int)
    assert changes(watch(swap, box)) == []


def test_assert_unchanged_returns_raises_and_runs_bodies():
    async def pay(order):
        await asyncio.sleep(0)
        order["paid"] = True

    assert assert_unchanged(lambda report: print(report.total) or 7, Report()) == 7
    assert assert_unchanged(lambda rows: (row for row in rows), [1]) == [1]
    with pytest.raises(ZeroDivisionError):
        assert_unchanged(lambda: 1 / 0)
    with pytest.raises(AssertionError, match=r"pay made 1 change\n.*\n.*order\['paid'\]"):
        assert_unchanged(pay, {})


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="watch needs a callable, not int"):
        watch(1)
    with pytest.raises(TypeError, match="each of `modules` must be a name"):
        Tracer(modules=[json])


def test_a_new_environment_variable_is_no_cache_fill_in_a_dry_run():
    def configure():
        os.environ["SIDEEFFECT_NEW"] = "1"

    assert [effect.cache_fill for effect in sideeffect.capture(configure).effects] == [False]
