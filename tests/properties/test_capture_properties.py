"""The promises of `capture`, on generated programs. None of them may be refused."""

import contextlib

from hypothesis import given

import sideeffect
from programs import World, assert_same, programs


def capture_in(world):
    with world.printing():
        return sideeffect.capture(world.main, *world.arguments)


@given(programs())
def test_a_capture_changes_nothing(program):
    world = World(program)
    before = world.picture()
    capture = capture_in(world)
    assert_same(before, world.picture())
    del capture
    assert_same(before, world.picture())


@given(programs())
def test_capture_then_commit_equals_the_plain_call(program):
    plain, world = World(program), World(program)
    for _ in range(2):
        plain.call(plain.main)
        commit = capture_in(world).commit
        world.call(lambda *_, commit=commit: commit())
        assert_same(plain.picture(), world.picture())


@given(programs())
def test_commit_then_undo_equals_the_start(program):
    world = World(program)
    before = world.state()
    capture = capture_in(world)
    raised = () if capture.exception is None else type(capture.exception)
    with world.printing():
        with contextlib.suppress(raised):
            capture.commit()
        capture.undo()
    assert_same(before, world.state())
