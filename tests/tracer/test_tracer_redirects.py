"""A commit or an undo under another standard stream than the dry run had."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

import sideeffect


def report(items):
    items.append(1)
    print("items", items, flush=True)
    sys.stderr.writelines(["a", "b"])


def test_output_goes_to_the_streams_of_the_commit():
    items, first, out, err = [], io.StringIO(), io.StringIO(), io.StringIO()
    with redirect_stdout(first):
        capture = sideeffect.capture(report, items)
    with redirect_stdout(out), redirect_stderr(err):
        capture.commit()
    assert (first.getvalue(), out.getvalue(), err.getvalue()) == ("", "items [1]\n", "ab")
    capture.undo()
    assert items == []


def test_other_changes_are_still_stale():
    items = []
    capture = sideeffect.capture(report, items)
    items.append(0)
    with redirect_stdout(io.StringIO()), pytest.raises(sideeffect.CaptureError, match="`items`"):
        capture.commit()


def test_a_stream_that_was_passed_in_keeps_its_output():
    first, second = io.StringIO(), io.StringIO()
    with redirect_stdout(first):
        capture = sideeffect.capture(lambda file: (print(1, file=file), print(2)), first)
    with redirect_stdout(second):
        capture.commit()
    assert (first.getvalue(), second.getvalue()) == ("1\n", "2\n")


def silenced():
    with redirect_stdout(None):
        print(1)


@pytest.mark.parametrize(
    "function",
    [
        lambda: sys.stdout,
        lambda: [sys.stdout.write],
        lambda: sys.stdout.isatty(),
        lambda: sys.stdout is sys.__stdout__,
        lambda: print(1) or sys.stdout.getvalue(),
        silenced,
    ],
)
def test_any_other_use_of_the_stream_is_stale(function):
    with redirect_stdout(io.StringIO()):
        capture = sideeffect.capture(function)
    with pytest.raises(sideeffect.CaptureError, match=r"STALE: `sys\.stdout`"):
        capture.commit()
