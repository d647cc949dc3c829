"""Writes that could get past a dry run: through windows, C code ruled pure, and keywords."""

import bisect
import codecs
import collections
import io
import os
import subprocess
import sys
import warnings

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code
from sideeffect.rules import Library, Models
from sideeffect.rules.keywords import parameters_of
from sideeffect.rules.rule import VALUE, mutates, pure
from sideeffect.rules.vocabulary import CALL


@pytest.mark.parametrize(
    "fn",
    [
        lambda table: codecs.charmap_encode("ab", "strict", table),
        lambda table: codecs.charmap_decode(b"ab", "strict", table),
        lambda table: "ab".translate(table),
        lambda table: "%(a)s" % table,  # noqa: UP031
        lambda table: "{a}".format_map(table),
    ],
)
def test_a_table_that_fills_itself(fn):
    assert agrees(fn, lambda: (collections.defaultdict(int),))


def test_slots_from_the_callers_iterator_are_refused():
    names = iter(["a", "b"])
    assert refusal(lambda: type("A", (), {"__slots__": names})).code is Code.FOREIGN_ITERATOR
    assert list(names) == ["a", "b"]


def test_slots_from_a_new_iterator():
    agrees(lambda: hasattr(type("A", (), {"__slots__": (name for name in "ab")}), "b"))


def run(source, *options):
    done = subprocess.run([sys.executable, *options, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_audit_event_is_output():
    run("""if True:
        import sys, sideeffect
        events = []
        sys.addaudithook(lambda event, args: event == "mine" and events.append(args))
        capture = sideeffect.capture(lambda: sys.audit("mine", 1))
        assert (events, [effect.kind for effect in capture.effects]) == ([], ["output"])
        capture.commit()
        assert events == [(1,)]
    """)


def put(table, key):
    table[key] = 1


@pytest.mark.parametrize(
    "options",
    [
        {"rules": {put: "mutates"}},
        {"rules": {put: ("mutates", "table")}},
        {"libraries": [Library(python_rules={__name__: {"put": mutates()}})]},
    ],
)
@pytest.mark.parametrize("fn", [lambda d: put(key="a", table=d), lambda d: put(d, "a")])
def test_a_declaration_holds_by_position_and_by_keyword(options, fn):
    table = {}
    capture = sideeffect.Tracer(**options).capture(fn, table)
    assert (table, [effect.target for effect in capture.effects]) == ({}, ["d"])
    capture.commit()
    assert table == {"a": 1}


@pytest.mark.parametrize(
    "rules", [{}, {bisect.insort: "mutates"}, {bisect.insort: ("mutates", "a")}]
)
@pytest.mark.parametrize("fn", [lambda a: bisect.insort(x=2, a=a), lambda a: bisect.insort(a, 2)])
def test_c_code_that_takes_keywords(rules, fn):
    items = [1, 3]
    capture = sideeffect.Tracer(rules=rules).capture(fn, items)
    assert (items, len(capture.effects)) == ([1, 3], 1)
    capture.commit()
    assert items == [1, 2, 3]


def test_a_position_that_cannot_be_found_is_refused():
    def fill(**named):
        named["table"]["a"] = 1

    table = {}
    with pytest.raises(sideeffect.CaptureError, match="goes by position"):
        sideeffect.Tracer(rules={fill: "mutates"}).capture(lambda: fill(table=table))
    assert table == {}


def test_the_parameters_of_c_callables():
    assert parameters_of(bisect.insort) == ("a", "x", "lo", "hi")
    assert parameters_of(str.split) == (None, "sep", "maxsplit")
    assert parameters_of(io.BytesIO) == ("initial_bytes",)
    assert parameters_of(io.BytesIO.__init__) == (None, "initial_bytes")


def test_a_text_stream_subclass_with_an_argument_of_its_own():
    class Named(io.TextIOWrapper):
        def __init__(self, buffer, name, **options):
            super().__init__(buffer, **options)

    capture = sideeffect.capture(lambda: Named(io.BytesIO(b"a"), name="x", encoding="utf8").read())
    assert capture.result == "a"


def test_a_new_decoder_over_the_callers():
    inner = io.IncrementalNewlineDecoder(None, True)
    outer = refusal(lambda: io.IncrementalNewlineDecoder(inner, True).decode("\r"))
    assert (outer.code, inner.getstate()) == (Code.OPAQUE_STORE, (b"", 0))


# The tracer's own errors


def test_an_error_about_a_proxy_is_not_the_programs():
    library = Library(rules={"builtins": {"abs": pure(CALL)}})
    with pytest.raises(sideeffect.CaptureError, match="UNTRACED_CALLBACK"):
        sideeffect.Tracer(libraries=[library]).capture(lambda: abs(len))


def test_an_exception_of_the_tracers_is_not_the_programs():
    from sideeffect.interpreter.models.warnings import _ProbeWarning

    models = Models()

    @models.of("builtins", "chr")
    def _chr(cx, function, number, /):
        return cx.native(_throw, VALUE._replace(trusts=("*",)), (), {})

    def _throw():
        raise _ProbeWarning

    def tolerant():
        try:
            return chr(1)
        except Exception:
            return "swallowed"

    with pytest.raises(sideeffect.CaptureError, match="UNKNOWN"):
        sideeffect.Tracer(libraries=[Library(models=models)]).capture(tolerant)


@pytest.mark.skipif(not hasattr(warnings, "_get_filters"), reason="needs context-aware warnings")
def test_context_aware_warnings():
    source = """if True:
        import warnings, sideeffect
        def tolerant():
            try:
                warnings.warn("old", DeprecationWarning)
            except DeprecationWarning:
                return "handled"
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            capture = sideeffect.capture(tolerant)
            assert capture.result == "handled", capture.exception
            warnings.simplefilter("ignore")
            try:
                capture.commit()
            except sideeffect.CaptureError as error:
                assert "STALE" in str(error)
            else:
                raise SystemExit("the filters have changed")
    """
    run(source, "-X", "context_aware_warnings=1")


@pytest.mark.skipif(not hasattr(warnings, "_get_filters"), reason="needs context-aware warnings")
def test_all_of_the_warnings_tests_with_context_aware_warnings():
    tests = os.path.join(os.path.dirname(__file__), "test_library_warnings.py")
    source = f"import pytest; raise SystemExit(pytest.main(['-pno:cacheprovider', {tests!r}]))"
    run(source, "-X", "context_aware_warnings=1")


def test_a_c_type_with_attribute_hooks_that_python_cannot_see():
    blas = pytest.importorskip("scipy.linalg.blas")
    routine = blas.dgemm
    assert refusal(lambda: setattr(routine, "mine", 1)).code is Code.OPAQUE_STORE
    assert not hasattr(routine, "mine")
    routine.mine = 2
    try:
        capture = sideeffect.capture(lambda: (routine.mine, hasattr(routine, "other")))
        assert capture.result == (2, False)
    finally:
        del routine.mine
