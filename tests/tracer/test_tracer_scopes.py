"""Names, `exec`, exceptions and patterns."""

import builtins
import collections
import sys
import traceback

import pytest
from differential import as_cpython, attempt, refused

import sideeffect


@as_cpython
def test_exec_and_eval_check_their_arguments():
    cell = 1
    closed = (lambda: cell).__code__

    def f():
        return [
            attempt(eval, closed),
            attempt(exec, closed),
            attempt(eval, ()),
            attempt(eval, "1", []),
            attempt(eval, "1", {}, 5),
            attempt(exec, "1", closure=()),
            attempt(lambda: eval("x", globals={"x": 1})),
            attempt(eval, bytearray(b" 1 + 1")),
            attempt(eval, "x", {}, collections.UserDict(x=2)),
            attempt(eval, "1 +").msg,
        ]

    return f


@as_cpython
def test_exec_with_a_closure():
    count = 0

    def bump():
        nonlocal count
        count += 1

    return lambda: exec(bump.__code__, {}, closure=bump.__closure__)


@as_cpython
def test_exec_writes_to_an_older_namespace():
    space = {"__builtins__": {"len": len}, "xs": [1]}

    def f():
        exec("xs.append(len(xs))\ny = [x for x in xs]\ndef g(): return y\nz = g()\ndel g", space)

    return f


@as_cpython
def test_locals():
    def f(a=1):
        b = [a]
        first = dict(locals())
        del a
        return first, sorted(locals()), (lambda: (b, dir()))()

    return f


@as_cpython
def test_builtins_are_patched_for_a_while():
    def f():
        original, builtins.len = len, lambda _: "patched"
        builtins.extra = 1
        try:
            return len([]), extra, sorted([2, 1])  # noqa: F821
        finally:
            builtins.len = original
            del builtins.extra

    return f


@as_cpython
def test_context_and_cause():
    stored = KeyError("stored")

    def chain():
        try:
            try:
                {}["missing"]
            finally:
                attempt(int, "x")
                raise stored
        except KeyError as error:
            try:
                raise ValueError from None
            except ValueError:
                raise error from error.__context__

    def through_c():
        try:
            raise OSError
        except OSError:
            return sorted([1, 2], key=lambda _: chain())

    return lambda: (attempt(chain), attempt(through_c))


@as_cpython
def test_except_star():
    log = []

    def split():
        try:
            raise ExceptionGroup(
                "all", [KeyError(1), ExceptionGroup("in", [OSError(2), EOFError()])]
            )
        except* KeyError as group:
            log.append(group.exceptions)
            raise ValueError("new") from None
        except* OSError:
            raise

    def naked():
        try:
            raise KeyError(1)
        except* KeyError as group:
            log.append(group.__traceback__ is None)
            raise

    return lambda: (repr(attempt(split)), repr(attempt(naked)))


@as_cpython
def test_patterns():
    class Point:
        __match_args__ = ("x", "y")
        x = y = 0

    counts = collections.defaultdict(int, a=1)

    def kind(subject):
        match subject:
            case {"missing": _}:
                return "never"
            case {"a": int(a), **rest}:
                return a, rest
            case Point(0, y=y) | [y, *_]:
                return y
            case str() | None:
                return "plain"
            case Point(1, 2, 3) | int(1, 2):
                return "never"

    subjects = (counts, Point(), collections.deque([4]), "text", None, 5)
    return lambda: [attempt(kind, subject) for subject in subjects]


@as_cpython
def test_calls_with_stars():
    def g(a, /, b=2, *rest, c, **named):
        return a, b, rest, c, named

    def f():
        return [
            g(1, a=0, c=3),
            g(*"abc", **collections.UserDict(c=1, d=2)),
            attempt(lambda: g(1, **dict(c=1), c=2)),
            attempt(lambda: g(*5)),
            attempt(lambda: g(**5)),
            attempt(lambda: g(**{1: 2})),
            attempt(g, 1, 2, b=2),
        ]

    return f


@as_cpython
def test_two_stars_ask_for_keys_once():
    log = []

    class Lazy:
        def __getattr__(self, name):
            log.append(name)
            return getattr(self.source, name) if name != "source" else None

        def __getitem__(self, key):
            return 1

    mapping = Lazy()
    mapping.source = {"a": 0}
    return lambda: [
        attempt(spread, source)
        for spread in (lambda x: {**x}, lambda x: dict(**x))
        for source in (mapping, Lazy(), [("a", 1)])
    ]


@as_cpython
def test_a_frame_shows_the_line_that_it_has_got_to():
    def finished():
        frame = sys._getframe()
        return frame

    def f():
        frame = sys._getframe()
        first = frame.f_lineno
        return first, frame.f_lineno, finished().f_lineno

    return f


@as_cpython
def test_the_frames_of_a_traceback():
    def fail(count):
        twice = 2 * count
        raise ValueError(twice)

    def f():
        outer = attempt(fail, 2).__traceback__
        frame = outer.tb_next.tb_frame
        return dict(frame.f_locals), frame.f_code is fail.__code__, frame.f_back is outer.tb_frame

    return f


@refused("INTROSPECTION")
def test_the_last_line_of_a_frame_that_has_ended():
    return lambda: attempt(int, "x").__traceback__.tb_frame.f_lineno


def test_a_module_that_is_imported_twice_is_refused(tmp_path, monkeypatch):
    (tmp_path / "imported_twice.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def f():
        for _ in range(2):
            __import__("imported_twice")
            del sys.modules["imported_twice"]

    with pytest.raises(sideeffect.CaptureError, match="NOT_RESTORABLE"):
        sideeffect.capture(f)
    del sys.modules["imported_twice"]  # the first import stays


def places(error):
    entries = traceback.extract_tb(error.__traceback__)
    return [(e.filename, e.name, e.lineno, e.colno, e.end_colno, e.line) for e in entries]


class Failing:
    def __lt__(self, other):
        return self.missing

    @property
    def value(self):
        return sorted([self, self])


def failing_generator():
    yield Failing().value


def fails_deep_down():
    try:
        return sum(item for item in failing_generator())
    finally:
        pass


def test_a_traceback_shows_the_programs_lines_and_none_of_ours():
    expected = places(attempt(fails_deep_down))
    capture = sideeffect.capture(fails_deep_down)
    assert len(expected) == 6
    assert places(capture.exception) == expected[1:]
    assert places(attempt(capture.commit))[1:] == expected[1:]


def test_a_traceback_can_be_shown_by_pytest():
    with pytest.raises(AttributeError) as caught:
        sideeffect.capture(fails_deep_down).commit()
    assert "return self.missing" in str(caught.getrepr(showlocals=True, funcargs=True))


def test_the_callers_exception_is_the_context():
    try:
        raise KeyError("outer")
    except KeyError as outer:
        assert sideeffect.capture(sys.exception).result is outer
        assert sideeffect.capture(lambda: 1 / 0).exception.__context__ is outer
        assert sideeffect.capture(lambda: [].pop()).exception.__context__ is outer


def test_system_exit_is_an_outcome():
    xs = []
    capture = sideeffect.capture(lambda: (xs.append(1), sys.exit(3)))
    assert (xs, capture.exception.code) == ([], 3)
    with pytest.raises(SystemExit):
        capture.commit()
    assert xs == [1]


@refused("BARRIER")
def test_no_except_clause_swallows_a_refusal():
    log = []

    def f():
        log.append(1)
        for _ in range(2):
            try:
                sorted([1], key=lambda _: input())
            except BaseException:
                log.append(2)

    return f


@pytest.mark.skipif(sys.version_info < (3, 13), reason="f_locals is a snapshot here")
def test_a_write_through_f_locals_is_refused():
    def fn():
        x = 1
        try:
            sys._getframe().f_locals["x"] = 2
        except Exception:
            pass
        return x

    with pytest.raises(sideeffect.CaptureError, match="INTROSPECTION"):
        sideeffect.capture(fn)
