"""The generated programs are fit to test with. Only CPython runs them here."""

import collections

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import World, assert_same, changes, programs


@given(programs(), st.lists(changes(), max_size=3))
def test_two_worlds_run_alike_and_share_nothing(program, between):
    first, second = World(program), World(program)
    start = second.picture()
    for world in first, second:
        assert_same(start, world.picture())
        world.call(world.main)
        for change in between:
            world.change(change)
            world.call(world.main)
    assert_same(first.picture(), second.picture())


def test_most_programs_do_something_and_some_raise():
    seen = collections.Counter()

    @given(programs())
    def run(program):
        world = World(program)
        before = world.state()
        world.call(world.main)
        seen.update({"all": 1, "changed": world.state() != before, world.outcomes[0][0]: 1})

    run()
    assert seen["changed"] > 0.6 * seen["all"]
    assert seen["returned"] > 0.5 * seen["all"]
    assert seen["raised"] > 0.05 * seen["all"]


@pytest.mark.parametrize(
    "change", ["d['x'] = d.pop('x')", "a.x = 1.0", "a.items = [*a.items]", "note(1)", "Box.y = 0"]
)
def test_a_picture_shows_small_differences(change):
    world = World("main = None; ys = a.items")
    before = world.picture()
    world.change(change)
    with pytest.raises(AssertionError):
        assert_same(before, world.picture())
