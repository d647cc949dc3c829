"""Holds a capture against the plain call."""

import contextlib
import io
import warnings

import pytest

import sideeffect
from conformance.snapshot import first_difference, snapshot


def _outcome(call):
    try:
        return "returned", call()
    except sideeffect.CaptureError:
        raise
    except Exception as error:
        return "raised", type(error), str(error)


@contextlib.contextmanager
def _watched():
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        yield lambda: (
            printed.getvalue(),
            [(w.category, str(w.message), w.filename, w.lineno) for w in warned],
        )


def agrees(fn, make=tuple, look=lambda *args: args):
    """Check `fn(*make())`: a dry run changes nothing, a commit does what CPython does, and an undo
    takes that back. `look` gives the state of the arguments. Returns the effects, as text."""

    def picture(*roots):
        return snapshot(roots, fn.__module__)

    args = make()
    with _watched() as output:
        expected = picture(_outcome(lambda: fn(*args)), look(*args), output())
    args = make()
    before = picture(look(*args))
    with _watched() as output:
        sideeffect.capture(fn, *args)
        capture = sideeffect.capture(fn, *args)
        assert (picture(look(*args)), output()) == (before, ("", []))
        got = picture(_outcome(capture.commit), look(*args), output())
        assert got == expected, first_difference(expected, got)
        capture.undo()
        assert picture(look(*args)) == before
    return [str(effect) for effect in capture.effects]


def refusal(fn, *args):
    """The diagnostic with which a call is refused."""
    with pytest.raises(sideeffect.CaptureError) as caught:
        sideeffect.capture(fn, *args)
    return caught.value.diagnostics[0]
