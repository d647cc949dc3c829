"""Weak references, `typing`, `compile`, and the rules as a whole."""

import collections.abc
import csv
import functools
import hashlib
import importlib.util
import io
import os
import re
import socket
import sqlite3
import subprocess
import sys
import textwrap
import typing
import weakref

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code


class Thing(list):
    __hash__ = object.__hash__

    def method(self):
        self.append("called")


def test_a_first_capture_reports_no_import_and_loads_no_library():
    program = """
import sys, math, importlib.metadata, sideeffect  # the search for entry points needs metadata
assert not any(name.endswith((".models.scopes", ".libraries.os")) for name in sys.modules)
before = set(sys.modules)
effects = sideeffect.capture(lambda: max([math.sqrt(4)])).effects
print(effects, {"json", "logging", "decimal", "numpy", "pickle"} & (set(sys.modules) - before))
"""
    root = os.path.dirname(os.path.dirname(sideeffect.__file__))
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert done.stdout == "() set()\n", done.stderr


def test_weak_containers():
    def fn(thing, keyed, valued, members):
        keyed[thing] = 1
        valued["a"] = thing
        members.add(thing)
        weakref.WeakMethod(thing.method)()()
        return list(keyed.items()), list(valued.values()), thing in members, list(members)

    agrees(
        fn,
        lambda: (
            Thing(),
            weakref.WeakKeyDictionary(),
            weakref.WeakValueDictionary(),
            weakref.WeakSet(),
        ),
        lambda thing, *tables: (thing, *map(list, tables)),
    )


def test_a_proxy_writes_to_its_referent():
    def fn(thing):
        proxy = weakref.proxy(thing)
        proxy.append(1)
        proxy.name = "x"
        proxy[0] += 1
        return len(proxy), [0] + proxy, 2 in proxy, str(proxy), weakref.ref(thing)() is thing

    assert len(agrees(fn, lambda: (Thing(),))) == 3


def test_single_dispatch():
    @functools.singledispatch
    def visit(value, log):
        log.append("other")

    visit.register(list, lambda value, log: log.append("list"))
    effects = agrees(lambda log: (visit(Thing(), log), visit(1, log)), lambda: ([],))
    assert effects == ["log.append('list')", "log.append('other')"]


def test_typing():
    def fn():
        item = typing.TypeVar("item", bound=int)

        class Box(typing.Generic[item]):
            content: "list[item] | None"

        hints = typing.get_type_hints(Box, localns={"item": item})
        return item.__module__, repr(Box[int]), repr(hints), repr(typing.ParamSpec("P").args)

    assert agrees(fn) == []


NEW_SYNTAX = [
    """
    def f[T: log.append(1) or int, U: (str, bytes), *Ts, **P](x: T): pass
    class C[V]: pass
    type Alias[W] = list[W]
    first = f.__type_params__[0]
    return repr((f.__type_params__, first.__bound__, C[int], Alias.__value__, Alias.__module__))
    """,
    """
    def f[T = int](): pass
    return f.__type_params__[0].__default__
    """,
    """
    template = t"a{log!r:>{3}}{1}"
    return repr(template), template.values[0] is log, repr(t"")
    """,
]


@pytest.mark.parametrize("body", NEW_SYNTAX)
def test_type_parameters_and_templates(body):
    space = {"__name__": __name__}
    try:
        exec("def fn(log):" + textwrap.indent(body, " "), space)
    except SyntaxError:
        pytest.skip("this CPython lacks the syntax")
    agrees(space["fn"], lambda: ([],))


def test_compile_inherits_future_imports():
    space = {"__name__": __name__}
    exec(
        "from __future__ import annotations\n"
        "def fn(): return [compile('x: y', '', 'exec', 0, no).co_flags for no in (0, 1)]",
        space,
    )
    assert len(set(space["fn"]())) == 2
    agrees(space["fn"])


def test_the_outside_is_refused_before_it_is_touched(tmp_path):
    path = tmp_path / "file"
    database = sqlite3.connect(":memory:")
    for fn in (
        lambda: os.mkfifo(path),
        lambda: subprocess.run([sys.executable, "-c", f"open({str(path)!r}, 'w')"]),
        lambda: sqlite3.connect(path),
        lambda: database.execute("create table t (x)"),
        socket.socket,
    ):
        assert refusal(fn).code in (Code.BARRIER, Code.FINALIZER)
    assert not path.exists()
    assert database.execute("select * from sqlite_master").fetchall() == []
    database.close()


def rules_in(hint):
    return eval(re.search(r"Tracer\(rules=(\{.*?\})\)", hint)[1])


def test_the_hint_for_output_works(tmp_path):
    with open(tmp_path / "file", "w", buffering=1) as file:

        def fn(lines):
            file.write("a\n")
            os.write(file.fileno(), lines)
            lines += b"late"

        rules = {}
        for _ in range(2):
            with pytest.raises(sideeffect.CaptureError) as caught:
                sideeffect.Tracer(rules=rules).capture(fn, bytearray(b"b"))
            rules |= rules_in(caught.value.diagnostics[0].hint)
        assert set(rules) == {io.TextIOWrapper.write, os.write}
        capture = sideeffect.Tracer(rules=rules).capture(fn, bytearray(b"b"))
        assert (tmp_path / "file").read_text() == ""
        capture.commit()
    assert (tmp_path / "file").read_text() == "a\nb"


def test_the_hint_for_a_pure_function_works():
    resource = globals()["resource"] = pytest.importorskip("resource")
    diagnostic = refusal(resource.getpagesize)
    assert diagnostic.code is Code.NO_RULE
    tracer = sideeffect.Tracer(rules=rules_in(diagnostic.hint))
    assert tracer.capture(resource.getpagesize).result == resource.getpagesize()


def test_a_function_declared_to_mutate():
    tracer = sideeffect.Tracer(rules={socket.socket.recv_into: ("mutates", 1)})
    buffer = bytearray(4)
    near, far = socket.socketpair()
    with near, far:
        far.send(b"data")
        capture = tracer.capture(lambda: near.recv_into(buffer, 4, socket.MSG_PEEK))
        assert (buffer, len(capture.effects)) == (bytes(4), 1)
        assert (capture.commit(), buffer) == (4, b"data")


def test_settings_of_the_process():
    def fn():
        csv.field_size_limit(3)
        csv.register_dialect("semicolons", delimiter=";")
        sys.set_int_max_str_digits(700)
        os.environ["SIDEEFFECT_TEST"] = "1"
        return list(csv.reader(["a;b"], "semicolons")), os.getenv("SIDEEFFECT_TEST")

    def look():
        child = subprocess.run("echo $SIDEEFFECT_TEST", shell=True, capture_output=True).stdout
        return csv.field_size_limit(), csv.list_dialects(), sys.get_int_max_str_digits(), child

    before = look()
    capture = sideeffect.capture(fn)
    assert (look(), len(capture.effects)) == (before, 4)
    assert capture.commit() == ([["a", "b"]], "1")
    committed = look()
    capture.undo()
    assert (committed, look()) == ((3, [*before[1], "semicolons"], 700, b"1\n"), before)


@pytest.mark.parametrize("name", ["sha256", "blake2b"])
def test_the_callers_hash_is_updated_at_the_commit(name):
    def fn(digest, data):
        digest.update(data)
        data[0] = 0
        return digest.hexdigest()

    digest = hashlib.new(name, b"a")
    capture = sideeffect.capture(fn, digest, bytearray(b"b"))
    assert digest.digest() == hashlib.new(name, b"a").digest()
    assert capture.commit() == digest.hexdigest() == hashlib.new(name, b"ab").hexdigest()
    with pytest.raises(sideeffect.CaptureError, match=r"(?s)IRREVERSIBLE.*a copy of that"):
        capture.undo()


def test_directories_are_read(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "b.txt").touch()
    assert (
        agrees(lambda: (list(os.walk(tmp_path)), [p.name for p in tmp_path.rglob("*.txt")])) == []
    )


def test_a_protocol_with_data_members_under_an_abc():
    @typing.runtime_checkable
    class Named(collections.abc.Sized, typing.Protocol):
        name: str

    def fn():
        class Plain:
            pass

        return isinstance(Plain(), collections.abc.Sized), isinstance(Plain(), Named)

    assert sideeffect.capture(fn).result == (False, False)


@pytest.mark.parametrize("name", ["colorsys", "no_such_module", "_symtable", "__hello__", "json"])
def test_a_module_is_looked_for_and_not_loaded(name):
    def origin():
        spec = importlib.util.find_spec(name)
        return spec and spec.origin

    loaded = name in sys.modules
    capture = sideeffect.capture(origin)
    assert (capture.result, name in sys.modules) == (origin(), loaded)
