"""Decorators that turn a case into a test of `capture` against CPython.

A case builds some state and returns a function of no arguments that works on it. The state is
found through that function's cells, so a case needs no module of its own.
"""

import collections.abc
import contextlib
import io
import itertools

import pytest

import sideeffect
from conformance.snapshot import snapshot
from programs import assert_same


class Run:
    def __init__(self, case):
        self.fn = case()
        self.home = case.__module__
        self.outcomes = []
        self.stdout = io.StringIO()

    def picture(self):
        return snapshot((self.fn, tuple(self.outcomes), self.stdout.getvalue()), self.home)

    def call(self, fn):
        with contextlib.redirect_stdout(self.stdout):
            try:
                result = fn()
                if isinstance(result, collections.abc.Iterator):
                    result = list(itertools.islice(result, 100))
                self.outcomes.append(("returned", result))
            except sideeffect.CaptureError:
                raise
            except BaseException as error:
                self.outcomes.append(("raised", error))

    def capture(self):
        before = self.picture()
        try:
            with contextlib.redirect_stdout(self.stdout):
                return sideeffect.capture(self.fn)
        finally:
            assert_same(before, self.picture())


def _named_after(case, test):
    test.__name__, test.__doc__ = case.__name__, case.__doc__
    return test


def as_cpython(case):
    """Twice over: the capture changes nothing, and its commit does what the plain call does."""

    def test():
        plain, traced = Run(case), Run(case)
        for turn in range(2):
            plain.picture()  # looking creates instance dicts, which some C code can tell
            plain.call(plain.fn)
            if turn == 0:
                assert plain.outcomes[0][0] == "returned", plain.outcomes[0]
            traced.call(traced.capture().commit)
            assert_same(plain.picture(), traced.picture())

    return _named_after(case, test)


def refused(code):
    """The capture is refused with this code and a line, and changes nothing."""

    def decorate(case):
        def test():
            with pytest.raises(sideeffect.CaptureError) as caught:
                Run(case).capture()
            (diagnostic,) = caught.value.diagnostics
            assert diagnostic.code.name == code, diagnostic
            assert diagnostic.location.line > 0

        return _named_after(case, test)

    return decorate


def attempt(function, *args, **kwargs):
    """For a case: what a call returns or raises."""
    try:
        return function(*args, **kwargs)
    except BaseException as error:
        return error
