import contextlib
import io
import warnings

import pytest
from library_checks import agrees

import sideeffect


def inner(level):
    warnings.warn("old", DeprecationWarning, stacklevel=level)


class OddIndex:
    def __index__(self):
        return True  # noqa: PLE0305 (which C code warns of)


def from_c():
    return [1, 2][OddIndex()]


SOURCES = pytest.mark.parametrize("warn", [lambda: inner(1), lambda: inner(2), from_c])


@SOURCES
def test_a_warning_is_output_from_the_programs_line(warn):
    [effect] = agrees(warn)
    assert effect.startswith("warnings: ")


@SOURCES
@pytest.mark.parametrize("action", ["error", "ignore", "always", "default", "once", "module"])
def test_filters_inside_the_call(warn, action):
    def fn():
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter(action)
            for _ in range(2):
                warn()
        return [(w.category, str(w.message), w.filename, w.lineno) for w in seen]

    assert agrees(fn) == []


@SOURCES
def test_the_callers_error_filter_raises_at_once(warn):
    def fn(items):
        warn()
        items.append(1)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        capture = sideeffect.capture(fn, [])
    assert (type(capture.exception), capture.effects) == (DeprecationWarning, ())


@SOURCES
def test_a_dry_run_does_not_use_up_a_warning_that_shows_once(warn):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        first, second = (sideeffect.capture(lambda: (warn(), warn())) for _ in range(2))
        assert (len(first.effects), seen) == (1, [])
        first.commit()
        assert len(seen) == 1
        second.commit()
        warn()
        assert len(seen) == 1


def test_a_filter_that_would_now_raise_makes_the_commit_stale():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        capture = sideeffect.capture(inner, 1)
        warnings.simplefilter("error")
        with pytest.raises(sideeffect.CaptureError, match="STALE"):
            capture.commit()


def test_the_call_can_read_the_callers_record():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        capture = sideeffect.capture(lambda: (inner(1), len(seen)))
        assert (capture.result, seen) == ((None, 1), [])
        capture.commit()
        assert len(seen) == 1


def test_the_call_can_read_what_goes_to_stderr():
    def fn():
        with contextlib.redirect_stderr(io.StringIO()) as stream:
            warnings.showwarning("text", UserWarning, __file__, 1)
        return stream.getvalue()

    agrees(fn)


@pytest.mark.parametrize(
    "fn",
    [
        lambda: warnings.warn("text", int, 1),
        lambda: warnings.warn("text", stacklevel="far"),
        lambda: warnings.warn(ResourceWarning("instance"), stacklevel=1),
        lambda: warnings.warn_explicit("text", UserWarning, "file.py", 3),
        lambda: compile("1 is 1", "source.py", "eval") and None,
    ],
)
def test_other_ways_to_warn(fn):
    agrees(fn)


def test_warnings_from_c_at_several_lines():
    def fn():
        [1, 2][OddIndex()]
        (1, 2)[OddIndex()]
        compile("1 is 1", "source.py", "eval")
        "ab"[OddIndex()]

    assert [effect.partition(":")[0] for effect in agrees(fn)] == ["warnings"] * 4
