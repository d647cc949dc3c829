"""Holds `watch` and `capture` together, on generated programs."""

from hypothesis import given

import sideeffect
from programs import World, assert_same, programs
from sideeffect.graph.preview import instance_dict
from sideeffect.record.effects import write_of
from sideeffect.record.logs import real_dict


def watch_in(world, function):
    """The real call, of a function that is given the arguments and is at home in the program."""
    with world.printing():
        return sideeffect.watch(function, *world.arguments)


def net_change(run):
    return sorted(
        (effect.kind, effect.target, effect.old_text, effect.new_text) for effect in run.effects
    )


def commit_of(world):
    """A function that looks like `main` to `watch`, and that commits a dry run of it instead."""
    with world.printing():
        capture = sideeffect.capture(world.main, *world.arguments)

    def commit(*args, _capture=capture):
        return _capture.commit()

    commit.__wrapped__ = world.main
    return commit


@given(programs())
def test_watch_finds_the_net_change_of_a_capture_and_its_commit(program):
    real, dry = World(program), World(program)
    before = real.state()
    watched, committed = watch_in(real, real.main), watch_in(dry, commit_of(dry))
    assert_same(real.state(), dry.state())
    assert net_change(watched) == net_change(committed)
    for effect in watched.effects:
        if effect.kind == "set_global" and effect.target.isidentifier():
            assert vars(real.module)[effect.target] is effect.new
    if not watched.effects:
        watched.undo()  # for a new order of attributes, which is not listed
        assert_same(before, real.state())


@given(programs())
def test_a_watched_call_is_the_plain_call_and_undo_restores_the_start(program):
    plain, world = World(program), World(program)
    before = world.state()
    plain.call(plain.main)
    run = watch_in(world, world.main)
    world.outcomes.append(("raised", run.exception) if run.exception else ("returned", run.result))
    assert_same(plain.picture(), world.picture())
    run.undo()
    assert_same(before, world.state())


def places_of(value):
    """The ids of an object and of the dict that has its attributes."""
    return {id(value), id(real_dict(value) if isinstance(value, type) else instance_dict(value))}


@given(programs())
def test_each_object_that_watch_finds_changed_is_the_target_of_a_listed_effect(program):
    """They are matched by identity, as one object may go by several names."""
    world = World(program)
    with world.printing():
        capture = sideeffect.capture(world.main, *world.arguments)
    owners = [write_of(effect).owner.value for effect in capture.effects]
    listed = set().union(*map(places_of, owners)) - {id(None)}
    run = watch_in(world, world.main)
    changed = [each for each in run._found.differences if each.listed]
    assert [str(each) for each in changed if listed.isdisjoint(places_of(each.owner))] == []
