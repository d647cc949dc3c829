"""Every case in cases/ and workloads.py, through `capture`, `jit` and strict `jit`."""

import sys
from pathlib import Path

import pytest

import sideeffect
from conformance.oracle import Verdict, World, case_names, native
from conformance.snapshot import first_difference

HERE = Path(__file__).parent
CASES = {
    f"{path.stem}:{name}": (path, name)
    for path in [*sorted(HERE.glob("cases/*.py")), HERE / "workloads.py"]
    for name in case_names(path)
}
BARRIERS = {case for case in CASES if case.startswith("barriers:")}

REFUSED_BY_CAPTURE = set()
"""The cases, other than barriers, that `capture` is known to refuse."""


def check_untouched(world, before):
    if (after := world.picture()) != before:
        raise Verdict("leak", first_difference(before, after))


def commit_without_rerun(capture, fn):
    original = getattr(fn, "__func__", fn).__code__
    entered = []
    previous = sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code))
    try:
        return capture.commit()
    finally:
        sys.setprofile(previous)
        if any(code is original for code in entered):
            raise Verdict("rerun", "commit() ran the original function")


def through_capture(world):
    def call(*args):
        before = world.picture()
        try:
            capture = sideeffect.capture(world.fn, *args)
        except sideeffect.CaptureError as error:
            check_untouched(world, before)
            raise Verdict("refused", str(error)) from None
        except Exception as error:
            raise Verdict("crash", repr(error)) from error
        check_untouched(world, before)
        return commit_without_rerun(capture, world.fn)

    return call


def through_jit(world, strict=False):
    compiled = sideeffect.jit(world.fn, strict=strict)

    def call(*args):
        before = world.picture()
        try:
            return compiled(*args)
        except sideeffect.CaptureError as error:
            check_untouched(world, before)
            raise Verdict("refused", str(error)) from None

    call.stats = compiled.stats
    return call


def refusal_of(case, through, **options):
    """Why the case was refused, or None if it matched CPython. Anything else fails the test."""
    expected = native(*CASES[case])
    world = World(*CASES[case])
    try:
        got = world.play(through(world, **options))
    except Verdict as verdict:
        if verdict.kind == "refused":
            return verdict.detail
        raise AssertionError(f"{verdict.kind}: {verdict.detail}") from verdict
    for number, (want, have) in enumerate(zip(expected, got, strict=True)):
        if want != have:
            pytest.fail(f"round {number}: {first_difference(want, have)}")
    return None


@pytest.mark.parametrize("case", CASES)
def test_capture(case):
    refusal = refusal_of(case, through_capture)
    if case in REFUSED_BY_CAPTURE:
        assert refusal is not None, "it works now: take it off the list"
    elif case not in BARRIERS:
        assert refusal is None


@pytest.mark.parametrize("case", CASES)
def test_jit(case):
    assert refusal_of(case, through_jit) is None


@pytest.mark.parametrize("case", CASES)
def test_strict_jit_is_right_or_refuses(case):
    refusal = refusal_of(case, through_jit, strict=True)
    assert refusal is None or not case.startswith("workloads:")


def test_strict_jit_takes_and_replays_most_cases():
    ordinary = [case for case in CASES if case not in BARRIERS]
    taken = replayed = 0
    for case in ordinary:
        world = World(*CASES[case])
        call = through_jit(world, strict=True)
        try:
            world.play(call)
        except Verdict:
            continue
        taken += 1
        replayed += call.stats().replays > 0
    assert taken >= 0.8 * len(ordinary)
    assert replayed >= 0.7 * len(ordinary)


def test_the_oracle_passes_a_plain_call_and_fails_a_repeated_one():
    def twice(world):
        return lambda *args: [world.fn(*args), world.fn(*args)][0]

    assert refusal_of("workloads:case_tiny", lambda world: world.fn) is None
    with pytest.raises(pytest.fail.Exception, match="round 0"):
        refusal_of("workloads:case_tiny", twice)
