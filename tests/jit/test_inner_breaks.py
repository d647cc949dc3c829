"""Segments that begin and end inside loops, `with` blocks and callees, on every CPython."""

import contextlib
import threading

import pytest

import sideeffect
from sideeffect.compiler.tracing import Tracing

LOCK = threading.Lock()


def pause(log):
    with LOCK:
        log.append("paused")
    if len(log) > 20:
        raise KeyError(len(log))
    return len(log)


def nested_loops(log, count, helper):
    for n, letter in enumerate("abc"):
        for _ in range(count):
            log.append(letter)
            if n == 1:
                continue
            LOCK.locked()
        else:
            log.append(helper(log))
    return n


def until_full(log, count, helper):
    while len(log) < count * 3:
        last = helper(log)
        log.append(last)
    return helper is pause


def in_blocks(log, count, helper):
    for n in range(count * 4):
        try:
            with contextlib.suppress(ZeroDivisionError):
                log.append(pause(log) + helper(log))
                log.append(1 // (n - 1))
        except KeyError as error:
            return error.args
        finally:
            log.append([helper(log[:1]) for _ in range(2)])
    return None


def in_expressions(log, count, helper):
    def again(n):
        return pause(log) + n * count

    n = "outer"
    log.append(max(count if count % 2 else 7, LOCK.locked(), helper(log[:1]), key=abs))
    log.extend([again(n) for n in range(count) if not LOCK.locked()])
    log.append({"n": n, **{m: LOCK.locked() or m for m in "ab"}, "k": f"{LOCK.locked()}{n}"})
    with contextlib.nullcontext(LOCK.locked()) as locked:
        log.append((locked, LOCK.locked(), count or helper))
    return again(1) + again(2)


class Temporary:
    def __init__(self, log):
        self.log = log
        LOCK.locked()

    def __del__(self):
        self.log.append("dropped")


def with_a_temporary(log, count, helper):
    Temporary(log).log.append(count)
    return helper(log)


@pytest.mark.parametrize(
    "function", [nested_loops, until_full, in_blocks, in_expressions, with_a_temporary]
)
def test_a_function_does_what_it_does_in_cpython(function, monkeypatch):
    monkeypatch.setattr(Tracing, "breaks_anywhere", True)
    compiled = sideeffect.jit(function)
    for count in (2, 1, 3, 2, 0):
        want, got = [], []
        assert (compiled(got, count, pause), got) == (function(want, count, pause), want)
    assert "\npause: " in compiled.explain()
    assert "segment 2," in compiled.explain().partition("\npause: ")[0]
